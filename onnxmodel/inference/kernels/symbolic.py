"""Arithmetic on single elements, of which one or more is an `Expr` or a `Ratio`.

A boolean is a size that is 0 or 1. Each function gives `None` if the result is not known.
"""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from onnxmodel.inference import sizes
from onnxmodel.inference.ratios import Ratio, as_ratio
from onnxmodel.inference.sizes import Expr, Size

Element: TypeAlias = Any


def _differ(a: Size, b: Size) -> Size:
    return 1 if sizes.differs(a, b) else sizes.is_positive(sizes.maximum(a - b, b - a))


def _less(a: Size, b: Size) -> Size:
    if sizes.is_at_most(b, a):
        return 0
    return 1 if sizes.is_at_most(a + 1, b) else sizes.is_positive(b - a)


def _divide(a: Size, b: Size) -> Size | None:
    if b == 0:
        return None
    if (exact := sizes.exact_quotient(a, b)) is not None:
        return exact
    if sizes.low(b) >= 0:
        return sizes.truncate_divide(a, b)
    return sizes.truncate_divide(-a, -b) if sizes.high(b) <= 0 else None


def _remainder(a: Size, b: Size) -> Size | None:
    return None if (quotient := _divide(a, b)) is None else a - b * quotient


def _power(base: Size, exponent: Size) -> Size | None:
    if isinstance(exponent, int) and 0 <= exponent <= 4:
        return math.prod([base] * exponent)
    return None


_COMPARISONS: dict[str, Callable[..., Size]] = {
    "Equal": lambda a, b: 1 - _differ(a, b),
    "Less": _less,
    "Greater": lambda a, b: _less(b, a),
    "LessOrEqual": lambda a, b: 1 - _less(b, a),
    "GreaterOrEqual": lambda a, b: 1 - _less(a, b),
}
# These give the same fraction if their operands' numerators are over one denominator.
_LINEAR: dict[str, Callable[..., Size]] = {
    "Add": operator.add,
    "Sub": operator.sub,
    "Neg": operator.neg,
    "Sum": lambda *terms: sum(terms),
    "Abs": lambda a: sizes.maximum(a, -a),
    "Relu": lambda a: sizes.maximum(a, 0),
    "Min": lambda *terms: functools.reduce(sizes.minimum, terms),
    "Max": lambda *terms: functools.reduce(sizes.maximum, terms),
}
_ON_INTEGERS: dict[str, Callable[..., Size | None]] = {
    **_COMPARISONS,
    **_LINEAR,
    "Mul": operator.mul,
    "Div": _divide,
    "Mod": lambda a, b: None if b == 0 else a % b,
    "Remainder": _remainder,
    "Pow": _power,
    "Sign": lambda a: sizes.is_positive(a) - sizes.is_positive(-a),
    "Not": lambda a: 1 - a,
    "And": sizes.minimum,
    "Or": sizes.maximum,
    "Xor": _differ,
    "Where": lambda condition, a, b: b + condition * (a - b),
}
OPERATORS = frozenset({*_ON_INTEGERS, "Floor", "Ceil", "Cast", "CastLike"})


def compute(name: str, elements: Sequence[Element], dtype: np.dtype[Any]) -> Element:
    """The element of an operator's output, which is of `dtype`."""
    if name in ("Cast", "CastLike"):
        return _cast(elements[0], dtype)
    if all(isinstance(element, int | Expr) for element in elements):
        return _ON_INTEGERS[name](*elements)
    if name in ("Floor", "Ceil"):
        divide = operator.floordiv if name == "Floor" else sizes.ceil_divide
        return Ratio(divide(elements[0].numerator, elements[0].denominator), 1)
    ratios = [ratio for ratio in map(as_ratio, elements) if ratio is not None]
    if len(ratios) < len(elements) or dtype.kind in "iu":
        return None
    return _on_ratios(name, ratios)


def _on_ratios(name: str, ratios: list[Ratio]) -> Element:
    # The denominators are powers of two, so the largest is a multiple of the others.
    common = max(ratio.denominator for ratio in ratios)
    numerators = [ratio.numerator * (common // ratio.denominator) for ratio in ratios]
    if name in _COMPARISONS:
        return _COMPARISONS[name](*numerators)
    if name in _LINEAR:
        return _lowest(_LINEAR[name](*numerators), common)
    if name == "Mul":
        a, b = ratios
        product = _lowest(a.numerator * b.numerator, a.denominator * b.denominator)
        return product if product.is_exact else None
    if name == "Div":
        top, bottom = numerators
        if isinstance(bottom, int):
            return _lowest(top if bottom > 0 else -top, abs(bottom)) if bottom else None
    return None


def _lowest(numerator: Size, denominator: int) -> Ratio:
    factors = numerator.terms.values() if isinstance(numerator, Expr) else [numerator]
    common = math.gcd(denominator, *factors)
    return Ratio(numerator // common, denominator // common)


def _cast(element: Expr | Ratio, dtype: np.dtype[Any]) -> Element:
    ratio = element if isinstance(element, Ratio) else Ratio(element, 1)
    if dtype.kind == "b":
        return _differ(ratio.numerator, 0)
    if dtype.kind == "f":
        return ratio
    return sizes.truncate_divide(ratio.numerator, ratio.denominator)
