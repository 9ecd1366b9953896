"""The arrays of other libraries, such as torch, as numpy arrays. None of those is imported."""

from __future__ import annotations

import ctypes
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
    except AttributeError:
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


class _Head(ctypes.Structure):
    """The start of DLPack's `DLTensor`."""

    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device", ctypes.c_int32 * 2),
        ("rank", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
    )


class _Export:
    """A capsule that is already made, in the form that `np.from_dlpack` takes."""

    def __init__(self, capsule: object) -> None:
        self.capsule = capsule

    def __dlpack__(self, **_: object) -> Any:
        return self.capsule


def _by_bits(given: Any) -> Array:
    """Tell numpy that the elements are unsigned integers, and then view them as what they are."""
    capsule = given.__dlpack__()
    signature = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    pointer_of = signature(("PyCapsule_GetPointer", ctypes.pythonapi))
    head = _Head.from_address(pointer_of(capsule, b"dltensor"))
    dtype = _EXTRA_TYPES.get(head.code)
    if dtype is None or dtype.bits != head.bits:
        raise TypeError(f"ONNX has no data type for {getattr(given, 'dtype', 'its elements')}")
    head.code = _UNSIGNED
    bits: Array = np.from_dlpack(_Export(capsule))
    return bits.view(dtype.numpy())
