"""Comparing numbers in bulk, a piece at a time."""

from __future__ import annotations

import math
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


class Errors(NamedTuple):
    """How many elements differ, how many of those pairs hold a NaN, and the worst of the rest."""

    total: int
    with_nan: int
    largest: float

    @property
    def max_error(self) -> float:
        return math.nan if self.with_nan else self.largest

    def describe(self, size: int) -> str:
        counted, bound = f"{self.total} of {size} values differ", f"by at most {self.largest:.6g}"
        if not self.with_nan:
            return f"{counted}, {bound}"
        rest = f" and the rest {bound}" if self.total > self.with_nan else ""
        return f"{counted}, {self.with_nan} with NaN{rest}"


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


def summarize(a: Iterable[Array], b: Iterable[Array], tolerance: Tolerance) -> Errors:
    """How two runs of pieces differ. A NaN is counted apart, or it would hide every other error."""
    total, with_nan, largest = 0, 0, 0.0
    for x, y in zip(a, b, strict=True):
        if x.tobytes() != y.tobytes():
            with np.errstate(all="ignore"):
                errors = _errors(x, y, tolerance)
            total += len(errors)
            with_nan += int(np.count_nonzero(np.isnan(errors)))
            largest = float(np.nanmax(errors, initial=largest))
    return Errors(total, with_nan, largest)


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
