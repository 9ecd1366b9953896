"""Comparing numbers in bulk, a piece at a time."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from onnxmodel.ir.data_types import facts_of
from onnxmodel.ir.elements import arrays
from onnxmodel.ir.elements.arrays import Array
from onnxmodel.ir.tensor import Tensor


class Tolerance(NamedTuple):
    rtol: float
    atol: float


def share_a_type(a: Tensor, b: Tensor) -> bool:
    """Whether tensors of different data types can be compared exactly, as float64."""
    ours, theirs = facts_of(a.dtype), facts_of(b.dtype)
    if ours.is_integer and theirs.is_integer:
        return min(a.dtype.bits, b.dtype.bits) <= 32
    return ours.kind == theirs.kind == "float"


def wide_pieces(tensor: Tensor) -> Iterator[Array]:
    """`arrays.pieces` as float64."""
    for piece in arrays.pieces(tensor):
        with np.errstate(invalid="ignore"):
            values = piece.astype(np.float64)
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
