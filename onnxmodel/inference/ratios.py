"""Floats that are computed from sizes, as in `floor(height * 0.5)`.

Float arithmetic is exact on fractions whose denominator is a power of two, so long as the
numerator stays below 2**24. Only such fractions are followed, and so rounding never matters.
"""

from __future__ import annotations

import math

from attrs import frozen

from onnxmodel.inference.sizes import Expr, Size

_MOST_PLAIN = 2**10  # for a constant's numerator or denominator; more would use up the exact bits


@frozen
class Ratio:
    """`numerator / denominator`.

    With any other denominator than a power of two it is a division that has been rounded. Its
    floor and its ceiling are still those of the fraction, but nothing more follows from it.
    """

    numerator: Size
    denominator: int

    @property
    def is_exact(self) -> bool:
        return self.denominator.bit_count() == 1 and self.denominator <= _MOST_PLAIN


def as_ratio(element: object) -> Ratio | None:
    """An element as an exact fraction, if it is one."""
    if isinstance(element, Ratio):
        return element if element.is_exact else None
    if isinstance(element, int | Expr):
        return Ratio(element, 1)
    if not isinstance(element, float) or not math.isfinite(element):
        return None
    numerator, denominator = element.as_integer_ratio()
    is_short = abs(numerator) <= (2**24 if denominator == 1 else _MOST_PLAIN)
    return Ratio(numerator, denominator) if is_short and denominator <= _MOST_PLAIN else None
