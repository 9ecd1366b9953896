"""What `Tensor.from_numpy` is given, as an array, without numpy's silent surprises."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import numpy.typing as npt

from onnxmodel.ir.data_types import DataType
from onnxmodel.ir.elements import foreign_arrays
from onnxmodel.ir.elements.arrays import Array


def is_array(given: object) -> bool:
    """Whether it has `__array__` or DLPack, as a `Tensor` does too. A numpy scalar is no array."""
    kind = type(given)
    has_values = hasattr(kind, "__array__") or hasattr(kind, "__dlpack__")
    return has_values and not isinstance(given, np.generic)


def as_array(given: Any, dtype: DataType | None) -> Array:
    """The values in `dtype`, or in their own type. An array that has it is not copied."""
    if not isinstance(given, np.ndarray) and is_array(given):
        given = foreign_arrays.to_numpy(given)
    if dtype is None:
        # numpy would pad every string to the longest, and drop trailing NULs.
        is_text = not isinstance(given, np.ndarray) and _starts_with_text(given)
        return np.asarray(given, object if is_text else None)
    if isinstance(given, np.ndarray) and given.dtype == dtype.numpy():
        return np.asarray(given)
    if dtype._facts.is_integer:
        return _integers(given, dtype)
    if dtype._facts.kind == "float" and dtype.bits <= 8:
        return _small_floats(given, dtype)
    return np.asarray(given, dtype.numpy())


def _starts_with_text(given: object) -> bool:
    for _ in range(64):  # numpy's highest rank; a list may contain itself
        if isinstance(given, str | bytes) or not isinstance(given, Sequence) or not given:
            break
        given = given.tolist() if isinstance(given, memoryview) else given[0]
    if isinstance(given, np.ndarray):
        return given.dtype.kind in "SU"
    return isinstance(given, str | bytes)


def _integers(given: npt.ArrayLike, dtype: DataType) -> Array:
    """Fractions are cut off, as in numpy, but nothing wraps around."""
    if isinstance(given, np.ndarray) and given.dtype.kind == "V":
        given = given.astype(np.float32)  # old ml_dtypes cannot cast between its own types
    with np.errstate(invalid="ignore"):
        _check_range(given, dtype)  # first, since numpy 1 would warn and wrap
        return np.asarray(given, dtype.numpy())


def _check_range(given: npt.ArrayLike, dtype: DataType) -> None:
    source = np.asarray(given)
    if source.dtype.kind == "f" and isinstance(given, Sequence):
        source = np.asarray(given, object)  # large integers may have been rounded
    if source.dtype.kind in "SUTO":
        source = np.array([int(item) for item in source.flat], object)
    if not source.size:
        return
    lowest = -(1 << dtype.bits - 1) if dtype._facts.kind == "int" else 0
    for extreme in (source.real.min(), source.real.max()):
        is_finite = isinstance(extreme, int) or np.isfinite(extreme)
        if not is_finite or not lowest <= int(extreme) < lowest + (1 << dtype.bits):
            raise OverflowError(f"{extreme} is out of bounds for {dtype}")


def _small_floats(given: npt.ArrayLike, dtype: DataType) -> Array:
    """Numbers beyond the type's range become its largest, as in ONNX's `Cast`."""
    import ml_dtypes

    source = np.asarray(given)
    if source.dtype != np.float32:
        source = source.astype(np.float64)
    limits = ml_dtypes.finfo(dtype.numpy())  # type: ignore[no-untyped-call]
    lowest, highest = float(limits.min), float(limits.max)
    if lowest > 0 and (source < 0).any():
        raise OverflowError(f"{dtype} has no negative numbers")
    if dtype.bits < 8 and np.isnan(source).any():
        raise OverflowError(f"{dtype} has no NaN")
    return np.asarray(np.clip(source, lowest, highest), dtype.numpy())
