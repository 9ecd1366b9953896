"""Comparing numbers in bulk, a chunk at a time."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from onnxmodel.ir.blob import MemoryBlob
from onnxmodel.ir.data_types import facts_of
from onnxmodel.ir.elements import arrays, storage
from onnxmodel.ir.elements.arrays import Array
from onnxmodel.ir.tensor import Tensor

_ELEMENTS = 1 << 16  # in a chunk of two types; they fill whole bytes at any width


class Tolerance(NamedTuple):
    rtol: float
    atol: float


def chunks(tensor: Tensor) -> Iterator[Array]:
    left = tensor.size
    for chunk in storage.raw_values(tensor).chunks():
        count = min(left, len(chunk) * 8 // tensor.dtype.bits)
        yield arrays.from_raw(MemoryBlob(chunk), tensor.dtype, count)
        left -= count


def share_a_type(a: Tensor, b: Tensor) -> bool:
    """Whether tensors of different data types can be compared exactly, as float64."""
    ours, theirs = facts_of(a.dtype), facts_of(b.dtype)
    if ours.is_integer and theirs.is_integer:
        return min(a.dtype.bits, b.dtype.bits) <= 32
    return ours.kind == theirs.kind == "float"


def wide_chunks(tensor: Tensor) -> Iterator[Array]:
    """The values as float64, in chunks whose lengths do not depend on the data type."""
    data, bits = storage.raw_values(tensor).opened(), tensor.dtype.bits
    for start in range(0, tensor.size, _ELEMENTS):
        stop = min(start + _ELEMENTS, tensor.size)
        chunk = MemoryBlob(data.read(start * bits // 8, (stop * bits + 7) // 8))
        with np.errstate(invalid="ignore"):
            values = arrays.from_raw(chunk, tensor.dtype, stop - start).astype(np.float64)
        yield np.where(np.isnan(values), np.nan, values)  # each type has NaNs of its own


def summarize(a: Iterable[Array], b: Iterable[Array], tolerance: Tolerance) -> tuple[int, float]:
    """How many elements differ, and by how much at most."""
    count, largest = 0, 0.0
    for x, y in zip(a, b, strict=True):
        if x.tobytes() != y.tobytes():
            with np.errstate(all="ignore"):
                errors = _errors(x, y, tolerance)
            count += len(errors)
            largest = float(np.max(errors, initial=largest))
    return count, largest


def _errors(x: Array, y: Array, tolerance: Tolerance) -> Array:
    """The absolute differences that count. With no tolerance, any change of bits does."""
    changed = (x.view(np.uint8) != y.view(np.uint8)).reshape(len(x), -1).any(axis=1)
    x, y = x[changed], y[changed]
    wide = np.complex128 if x.dtype.kind == "c" else np.float64
    if x.dtype.kind in "iu":  # subtract first, since a float cannot hold every int64
        larger, smaller = np.maximum(x, y).astype(np.uint64), np.minimum(x, y).astype(np.uint64)
        errors = (larger - smaller).astype(wide)
    else:
        errors = np.abs(x.astype(wide) - y.astype(wide))
    if not any(tolerance):
        return np.asarray(errors)
    x, y = x.astype(wide), y.astype(wide)
    close = np.isfinite(errors) & (errors <= tolerance.atol + tolerance.rtol * np.abs(y))
    return np.asarray(errors[~(close | (np.isnan(x) & np.isnan(y)))])
