"""How large and how small the numbers of a constant are, and those that a data type holds."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator
from typing import NamedTuple

import ml_dtypes
import numpy as np

from onnxmodel.inference.facts import Array, known_values
from onnxmodel.ir.data_types import DataType
from onnxmodel.ir.elements import arrays, storage
from onnxmodel.ir.tensor import Tensor
from onnxmodel.retyping.network import Value

_ROUNDING = 1.01  # the largest float32 is beyond the largest bfloat16, but by less than this


class Span(NamedTuple):
    """The least and the greatest finite number."""

    low: float
    high: float

    @property
    def peak(self) -> float:
        return max(-self.low, self.high)


class Limits(NamedTuple):
    """What a data type holds.

    Attributes:
        smallest: Below this it loses digits, and some devices give 0.
        step: The gap between 1 and the next number.
    """

    span: Span
    smallest: float
    step: float

    def covers(self, other: Limits) -> bool:
        """Whether it has every number of another type."""
        return self.holds(other.span) and self.step <= other.step

    def holds(self, span: Span) -> bool:
        return self.span.low <= span.low and span.high <= self.span.high

    def nearly_holds(self, span: Span) -> bool:
        """Whether the nearest numbers that it has will do as well."""
        is_float = self.smallest > 0
        return span.peak <= self.span.high * _ROUNDING if is_float else self.holds(span)


@functools.cache
def limits_of(dtype: DataType) -> Limits:
    if dtype in (DataType.INT32, DataType.INT64):
        return Limits(Span(-(2 ** (dtype.bits - 1)), 2 ** (dtype.bits - 1) - 1), 0, 1)
    info = ml_dtypes.finfo(dtype.numpy())  # type: ignore[no-untyped-call]
    return Limits(Span(float(info.min), float(info.max)), float(info.tiny), float(info.eps))


def numbers_of(value: Value) -> Tensor | None:
    """The numbers that a value is made of, if they are known and cheap to read."""
    if stored := value.tensor or value.default:
        return None if storage.is_large_and_lazy(stored) else stored
    if len(value.makers) == 1 and value.makers[0].operator == "ConstantOfShape":
        fill = value.makers[0].node.get("value")
        return fill if isinstance(fill, Tensor) else None
    known = known_values(value.fact)
    return None if known is None else Tensor.from_numpy(known)


def span_of(tensor: Tensor) -> Span:
    low, high = math.inf, -math.inf
    for piece in _pieces(tensor):
        ends = piece.min().item(), piece.max().item()
        if not all(map(math.isfinite, ends)):
            finite = piece[np.isfinite(piece)]
            ends = finite.min(initial=math.inf).item(), finite.max(initial=-math.inf).item()
        low, high = min(low, ends[0]), max(high, ends[1])
    return Span(low, high) if low <= high else Span(0, 0)


def least_of(tensor: Tensor) -> float:
    """The size of the number that is nearest to 0, and is not 0."""
    sizes = (np.abs(piece.astype(np.float64)) for piece in _pieces(tensor))
    return min((size[size > 0].min(initial=math.inf) for size in sizes), default=math.inf)


def _pieces(tensor: Tensor) -> Iterator[Array]:
    for piece in arrays.pieces(tensor):
        yield piece.astype(np.float32) if piece.itemsize == 2 else piece  # numpy is slow in 16 bits
