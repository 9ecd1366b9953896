"""Comparing numbers in bulk, a chunk at a time."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from onnxmodel.ir import arrays, storage
from onnxmodel.ir.arrays import Array
from onnxmodel.ir.blob import MemoryBlob
from onnxmodel.ir.tensor import Tensor


class Tolerance(NamedTuple):
    rtol: float
    atol: float


def chunks(tensor: Tensor) -> Iterator[Array]:
    left = tensor.size
    for chunk in storage.raw_values(tensor).chunks():
        count = min(left, len(chunk) * 8 // tensor.dtype.bits)
        yield arrays.from_raw(MemoryBlob(chunk), tensor.dtype, count)
        left -= count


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
