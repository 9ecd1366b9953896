"""Epsilons, long sums and squares: what a type of narrow range turns into 0 or infinity.

A *statistic* is such a value, or one that follows from it, such as `sqrt(variance + epsilon)`.
It keeps the old type until it is applied to the data, which is mostly in a division.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Mapping

from onnxmodel.inference.definitions import Trait
from onnxmodel.inference.facts import known_values
from onnxmodel.retyping.network import KEEPING_THE_SCALE, Link, Network, Value, keep, reached
from onnxmodel.retyping.spans import Limits, Span, least_of, limits_of, numbers_of

_LONG_SUM = 256  # terms; fewer overflow float16 only if they are over 256 themselves
_FEW_STEPS, _MANY_STEPS = 8, 64
_POWERS = frozenset({"Div", "Mul", "Pow", "Reciprocal", "Sqrt"})
_CARRYING = KEEPING_THE_SCALE | Trait.SUMS
_GROWING = frozenset({"ReduceL2", "ReduceLogSum", "ReduceLogSumExp", "ReduceSumSquare"})


def keep_statistics(
    network: Network, spans: Mapping[Value, Span], counts: Collection[Value]
) -> Collection[Value]:
    """Returns the statistics. `counts` are the values that come from integers alone."""
    limits = limits_of(network.new)
    divisors = _divisors(network)
    epsilons = [x for x, span in spans.items() if _is_epsilon(x, span, divisors, limits.smallest)]
    epsilons += [x for link in network.links if _has_epsilon(link, limits) for x in link.results()]
    epsilons += filter(None, (_tiny_variance(link, limits) for link in network.links))
    margins = [x for x, span in spans.items() if x in divisors and _is_nearly_one(span, limits)]
    found: dict[Value, None] = {}

    def follow(start: Iterable[Value], reason: str) -> None:
        def step(value: Value) -> Iterable[Value]:
            found[value] = None
            keep([value], reason)
            for link in value.readers:
                if link.has_trait(Trait.MIXES) and value not in spans:
                    continue  # it would take its weights along
                keep(link.ports(), reason)
                if not link.has_trait(_CARRYING) and link.operator not in _POWERS:
                    continue
                if value in spans or _carries(link, found, spans, counts, divisors):
                    yield from link.results()

        reached(start, step)

    follow(epsilons, f"a constant is too small for {network.new}")
    follow(margins, f"a constant is too near to 1 for {network.new}")
    if limits.span.high < 1e6:  # only float16 has so narrow a range
        growing = (link for link in network.links if _may_grow(link, divisors))
        reason = f"a sum, a square or an exponential may not fit in {network.new}"
        follow([value for link in growing for value in link.results()], reason)
    return found


def _divisors(network: Network) -> Collection[Value]:
    """The values that must not become 0, since something divides by them or takes their log."""

    def step(value: Value) -> Iterable[Value]:
        for link in value.makers:
            if link.has_trait(KEEPING_THE_SCALE) or link.operator == "Sqrt":
                yield from link.operands()

    poles = (link.input(place) for link in network.links for place in _poles(link))
    return reached((value for value in poles if value and value.is_old), step)


def _poles(link: Link) -> tuple[int, ...]:
    if link.operator == "Pow":
        return (0,) if _exponent(link) < 1 else ()
    if link.operator == "Div":
        return (1,)
    # The poles of `Atanh` are at -1 and 1, where the same care is needed.
    return (0,) if link.operator in ("Atanh", "Log", "Reciprocal", "Sqrt") else ()


def _exponent(power: Link) -> float:
    """That of a `Pow`. One that is not known counts as 1."""
    exponent = power.input(1)
    known = known_values(exponent.fact) if exponent else None
    return 1.0 if known is None or not known.size else float(known.min())


def _is_epsilon(value: Value, span: Span, divisors: Collection[Value], smallest: float) -> bool:
    if value in divisors and (numbers := numbers_of(value)):
        return least_of(numbers) < smallest
    # A bias that training left at nearly 0 does no harm by becoming 0.
    is_bias = span.low != span.high and all(link.operator == "Add" for link in value.readers)
    return 0 < span.peak < smallest and not is_bias


def _has_epsilon(link: Link, limits: Limits) -> bool:
    """Whether an attribute is one. A normalization adds its own in float32, so that is safe."""
    numbers = link.float_attributes() if link.operator in ("Clip", "Gemm", "Pad") else {}
    return any(0 < abs(number) < limits.smallest for number in numbers.values())


def _tiny_variance(link: Link, limits: Limits) -> Value | None:
    """The stored variance of a batch norm, if its epsilon is too small to hide its rounding."""
    variance = link.input(4) if link.operator == "BatchNormalization" else None
    numbers = numbers_of(variance) if variance and variance.is_old else None
    if numbers is None:
        return None
    least = least_of(numbers) + link.float_attributes().get("epsilon", 1e-5)
    finest_gap = limits.smallest * limits.step
    return variance if least < _MANY_STEPS * finest_gap else None


def _is_nearly_one(span: Span, limits: Limits) -> bool:
    """Whether it is 1 less an epsilon, as in the bound of `log(1 - clip(p, 0, 0.9999))`."""
    return span.low == span.high and 0 < abs(span.peak - 1) < _FEW_STEPS * limits.step


def _may_grow(link: Link, divisors: Collection[Value]) -> bool:
    operator, results = link.operator, link.results()
    if not results:
        return False
    if operator in _GROWING:
        return True
    if operator in ("CumSum", "ReduceL1", "ReduceProd", "ReduceSum"):
        return _terms(link) >= _LONG_SUM
    is_power = operator == "Pow" and _exponent(link) >= 2
    is_square = operator == "Mul" and link.input(0) is link.input(1)
    if is_power or is_square or operator == "Exp":
        return results[0] in divisors or any(x.has_trait(Trait.SUMS) for x in results[0].readers)
    return operator in ("Sigmoid", "Softmax") and results[0] in divisors


def _terms(link: Link) -> float:
    """At most how many elements go into one of a sum's results."""
    source, result = link.operands()[0].fact.shape, link.results()[0].fact.shape
    if source is None or result is None:
        return math.inf
    summed = list(source)
    if link.operator != "CumSum":  # the summed axes are those that the result lacks
        for size in result:
            if size in summed:
                summed.remove(size)
    numbers = [size if isinstance(size, int) else math.inf for size in summed]
    return max(numbers, default=1) if link.operator == "CumSum" else math.prod(numbers)


def _carries(
    link: Link,
    statistics: Collection[Value],
    constants: Collection[Value],
    counts: Collection[Value],
    divisors: Collection[Value],
) -> bool:
    """Whether what a node makes of a statistic is another."""
    if any(result in divisors for result in link.results()):
        return True
    if link.operator == "Div" and link.input(1) in statistics:
        return link.input(0) in constants
    return all(x in statistics or x in constants or x in counts for x in link.operands())
