"""How far two results lie apart, and how far they may.

An element agrees if its error is at most `atol + rtol * abs(expected)`. No fixed `atol` suits both
logits and probabilities, so by default it is a share of the array's *magnitude*: the size of a
typical element. Two rules then correct that default:

- Where the slices of an array differ much in size, an element must also agree within its own.
- In a narrow type, one element in a thousand may be a *stray*: off by a few times the tolerance.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from attrs import evolve, frozen

from onnxmodel.ir.data_types import DataType, facts_of
from onnxmodel.ir.elements.arrays import Array
from onnxmodel.running.values import type_of
from onnxmodel.views import text

# Each leaves room for the rounding of a deep model, and little more.
_USUAL = {
    DataType.DOUBLE: 1e-9,
    DataType.FLOAT: 1e-4,
    DataType.FLOAT16: 2e-2,
    DataType.BFLOAT16: 1e-1,
}
_NARROWER = 0.25
_LEAST_MAGNITUDE = 0.01  # below it, what is left of a cancellation would count as a result
# A few roundings to a narrow type add up badly, so one element in many gets more room.
_STRAYS_ONE_IN, _STRAY_ROOM = 1000, 3
_LEAST_FILL = 9e3  # just under the 10,000 of the mildest mask in use
_PIECE = 1 << 18  # elements that are compared at a time, since each takes several float64


class Tolerance(NamedTuple):
    """`rtol` and `atol` are the caller's. `usual` stands in for those that were not given."""

    dtype: DataType
    usual: float
    rtol: float | None
    atol: float | None

    @property
    def is_for_narrow_type(self) -> bool:
        return self.usual > _USUAL[DataType.FLOAT]

    @property
    def allows_strays(self) -> bool:
        return self.is_for_narrow_type and self.rtol is None and self.atol is None


def tolerance_for(floats: Iterable[DataType], rtol: float | None, atol: float | None) -> Tolerance:
    """That of the narrowest of some types."""
    dtype = max(sorted(floats), key=lambda x: _USUAL.get(x, _NARROWER), default=DataType.FLOAT)
    return Tolerance(dtype, _USUAL.get(dtype, _NARROWER), rtol, atol)


@frozen
class Errors:
    """How one value of the second model differs from that of the first.

    Attributes:
        max_error: The largest absolute difference. It is infinite if only one is NaN, or if the
            two cannot be compared.
        max_relative_error: The largest difference, over the magnitude of the first's element
            plus that of a typical one.
        wrong: How many elements lie outside the tolerance.
        compared: How many there are, less those that are NaN in both.
        mismatch: How the types or shapes differ, if they do.
    """

    max_error: float = 0.0
    max_relative_error: float = 0.0
    wrong: int = 0
    compared: int = 0
    mismatch: str = ""

    @property
    def ok(self) -> bool:
        """Whether the two agree."""
        return not (self.wrong or self.mismatch)

    def __add__(self, other: Errors) -> Errors:
        return Errors(
            max(self.max_error, other.max_error),
            max(self.max_relative_error, other.max_relative_error),
            self.wrong + other.wrong,
            self.compared + other.compared,
            self.mismatch or other.mismatch,
        )

    def __str__(self) -> str:
        if self.mismatch or not self.compared:
            return self.mismatch or "no number to compare"
        errors = f"max error {self.max_error:.3g}, relative {self.max_relative_error:.3g}"
        if self.wrong:
            return f"{errors}; {self.wrong:,} of {self.compared:,} differ"
        return errors


def mismatched(how: str) -> Errors:
    return Errors(math.inf, math.inf, mismatch=how)


def errors_of(first: Any, second: Any, tolerance: Tolerance) -> Errors:
    """Numbers are compared across data types."""
    if isinstance(first, dict) and isinstance(second, dict):
        if first.keys() != second.keys():
            return mismatched("the maps have other keys")
        first, second = (np.array([each[key] for key in first]) for each in (first, second))
    if isinstance(first, list) and isinstance(second, list):
        if len(first) != len(second):
            return mismatched(f"a sequence of {len(first)} became one of {len(second)}")
        pairs = zip(first, second, strict=True)
        start = Errors(compared=0 if first else 1)  # that both are empty counts as a result
        return sum((errors_of(a, b, tolerance) for a, b in pairs), start)
    if first is None and second is None:
        return Errors(compared=1)
    if all(x is not None and not isinstance(x, list | dict) for x in (first, second)):
        a, b = np.asarray(first), np.asarray(second)
        if a.shape == b.shape and _is_text(a) == _is_text(b):
            return _of_arrays(a, b, tolerance)
    return mismatched(" became ".join(text.value_type(type_of(x)) for x in (first, second)))


def _is_text(array: Array) -> bool:
    return DataType(array.dtype) is DataType.STRING


def _of_arrays(a: Array, b: Array, tolerance: Tolerance) -> Errors:
    if _is_text(a):
        wrong = int((a.astype(str) != b.astype(str)).sum())
        distance = math.inf if wrong else 0.0
        return Errors(distance, distance, wrong, a.size)
    is_exact = not any(facts_of(DataType(x.dtype)).kind in ("float", "complex") for x in (a, b))
    slices, a, b = _Slices(a), a.reshape(-1), b.reshape(-1)
    usual = 0 if is_exact else tolerance.usual
    magnitude = _magnitude(a)
    rtol = usual if tolerance.rtol is None else tolerance.rtol
    atol = usual * max(magnitude, _LEAST_MAGNITUDE) if tolerance.atol is None else tolerance.atol
    total, strays = Errors(), 0
    for start in range(0, a.size, _PIECE):
        own, other = a[start : start + _PIECE], b[start : start + _PIECE]
        x, y = _wide(own), _wide(other)
        with np.errstate(all="ignore"):
            are_nan = np.isnan(x) & np.isnan(y)
            error = np.nan_to_num(np.abs(x - y), nan=np.inf, posinf=np.inf)
            error[(x == y) | are_nan] = 0
            if is_exact and own.dtype == other.dtype:  # float64 cannot tell large integers apart
                error = np.maximum(error, own != other)
            size = np.where(np.isfinite(x), np.abs(x), 0)
            relative = np.where(error > 0, error / (size + magnitude), 0)
            excess = error - rtol * size
        wrong = int((excess > atol).sum())
        if wrong and tolerance.allows_strays:
            strays += wrong - int((error > _STRAY_ROOM * (atol + rtol * size)).sum())
        if tolerance.atol is None and slices.array.ndim > 1:
            # These agree beside the typical element of the whole, but may not in their own slice.
            (places,) = np.nonzero((excess <= atol) & (excess > usual * _LEAST_MAGNITUDE))
            if places.size:
                wrong += int((excess[places] > usual * slices.magnitudes_at(start + places)).sum())
        total += Errors(float(error.max()), float(relative.max()), wrong, int((~are_nan).sum()))
    are_few = strays * _STRAYS_ONE_IN <= total.compared
    return evolve(total, wrong=total.wrong - strays) if are_few else total


def _wide(array: Array) -> Array:
    return array.astype(np.complex128 if array.dtype.kind == "c" else np.float64)


def _magnitude(flat: Array) -> float:
    """The size of a typical element. What a mask has filled in would drown all the others."""
    stride = flat.size // _PIECE | 1  # odd, so that it does not keep to one of 2**n columns
    sample = _wide(flat[::stride])
    sizes = np.abs(sample[np.isfinite(sample) & (sample != 0)])
    if not sizes.size:
        return 0.0
    is_small = sizes < _LEAST_FILL
    median = float(np.median(sizes[is_small])) if is_small.any() else 0
    # A large element is a fill only if it is also a thousand times the usual one.
    ordinary = sizes[is_small | (sizes < max(median, 1) * 1e3)]
    return float(ordinary.mean()) if ordinary.size else 0.0


class _Slices:
    """The typical element of each row, column and so on of an array.

    By these, scores that stand beside boxes in pixels are judged as scores.
    """

    def __init__(self, array: Array) -> None:
        self.array = array

    def magnitudes_at(self, places: Array) -> Array:
        """For places in the flat array, the least magnitude of the slices that each lies in."""
        indices = np.unravel_index(places, self.array.shape)
        each = [sizes[index] for sizes, index in zip(self._by_axis, indices, strict=True)]
        return np.asarray(np.min(each, axis=0))

    @functools.cached_property
    def _by_axis(self) -> list[Array]:
        found = []
        with np.errstate(all="ignore"):
            sizes = np.abs(self.array).astype(np.float32, copy=False)
            np.nan_to_num(sizes, copy=False, posinf=0)
            for axis in range(sizes.ndim):
                others = tuple(x for x in range(sizes.ndim) if x != axis)
                count = np.count_nonzero(sizes, axis=others)
                # The fewer elements a slice has, the likelier it is that all are small by chance.
                room = 16 + 1e6 ** (1 / count)
                found.append(np.where(count > 0, sizes.sum(others) / count * room, np.inf))
        return found


def largest(value: Any) -> float:
    """The size of the largest finite float in a value. What is not an array of floats has 1."""
    if isinstance(value, np.ndarray) and facts_of(DataType(value.dtype)).kind == "float":
        with np.errstate(invalid="ignore"):
            return float(np.abs(value[np.isfinite(value)]).max(initial=0))
    return 1.0


def is_too_faint(size: float, errors: Errors, tolerance: Tolerance) -> bool:
    """Whether an output no larger than `size` agrees only because it is so near to 0."""
    allowed = max(tolerance.usual, tolerance.rtol or 0)
    is_faint = tolerance.atol is None and size < _LEAST_MAGNITUDE
    return is_faint and errors.max_relative_error > allowed
