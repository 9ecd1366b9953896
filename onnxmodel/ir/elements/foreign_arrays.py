"""The arrays of other libraries, such as torch, as numpy arrays. None of those is imported."""

from __future__ import annotations

from typing import Any

import numpy as np

from onnxmodel.ir.data_types import DataType
from onnxmodel.ir.elements.arrays import Array

_HOST_DEVICES = 1, 3, 11  # DLPack's codes for the CPU, and for CUDA's and ROCm's pinned memory
_UNSIGNED = 1
# DLPack's codes for the types that numpy does not take from it.
_EXTRA_TYPES = {
    4: DataType.BFLOAT16,
    10: DataType.FLOAT8E4M3FN,
    11: DataType.FLOAT8E4M3FNUZ,
    12: DataType.FLOAT8E5M2,
    13: DataType.FLOAT8E5M2FNUZ,
    14: DataType.FLOAT8E8M0,
}


def to_numpy(given: Any) -> Array:
    """The values of an object with `__array__` or DLPack, sharing its memory where that can be."""
    if not hasattr(given, "__dlpack__"):
        return np.asarray(given)
    _require_host(given)
    # torch gives out no tensor that has a gradient, or a pending change of sign.
    for method in ("detach", "resolve_conj", "resolve_neg"):
        if hasattr(type(given), method):
            given = getattr(given, method)()
    for convert in (_by_array_method, np.from_dlpack, _by_bits):
        try:
            return convert(given)
        except (TypeError, BufferError, RuntimeError) as error:
            refusal = error
    raise TypeError(f"cannot take the values of this {type(given).__name__}: {refusal}")


def _require_host(given: Any) -> None:
    try:
        is_on_host = given.__dlpack_device__()[0] in _HOST_DEVICES
    except (AttributeError, TypeError):  # as from Arrow, for a type that DLPack lacks
        return
    except (ValueError, RuntimeError, BufferError):  # a device that DLPack has no code for
        is_on_host = False
    if not is_on_host:
        where = f"the device '{given.device}'" if hasattr(given, "device") else "another device"
        raise TypeError(f"the array is on {where}; move it to the CPU first, as with .cpu()")


def _by_array_method(given: Any) -> Array:
    if not hasattr(given, "__array__"):
        raise TypeError("it has no __array__")
    return np.asarray(given)


class _Export:
    """A capsule that is already made, in the form that `np.from_dlpack` takes."""

    def __init__(self, capsule: object) -> None:
        self.capsule = capsule

    def __dlpack__(self, **_: object) -> Any:
        return self.capsule


def _by_bits(given: Any) -> Array:
    """Tell numpy that the elements are unsigned integers, and then view them as what they are."""
    import ctypes  # which not every Python has

    capsule = given.__dlpack__()
    signature = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    pointer_of = signature(("PyCapsule_GetPointer", ctypes.pythonapi))
    # A DLTensor starts with a pointer and three int32. Then come its type's code and bits.
    address = pointer_of(capsule, b"dltensor") + ctypes.sizeof(ctypes.c_void_p) + 12
    code, width = (ctypes.c_uint8.from_address(address + at) for at in range(2))
    dtype = _EXTRA_TYPES.get(code.value)
    if dtype is None or dtype.bits != width.value:
        raise TypeError(f"ONNX has no data type for {getattr(given, 'dtype', 'its elements')}")
    code.value = _UNSIGNED
    bits: Array = np.from_dlpack(_Export(capsule))
    return bits.view(dtype.numpy())
