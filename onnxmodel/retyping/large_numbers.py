"""Constants that are too large for the new type, and what is computed from them.

Cutting such a number down is safe only where it is a mere bound. A mask of -65504 in place of -1e9
does not hide what it is added to, and two such masks add up to infinity. So every other use keeps
the old type, as far as the operator that brings the values back to an everyday size.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Mapping

from onnxmodel.errors import BuildError
from onnxmodel.inference.definitions import Trait
from onnxmodel.retyping.network import (
    ANY_ARITHMETIC,
    Link,
    Network,
    Value,
    keep,
    keep_whole,
    moved_to,
    reached,
)
from onnxmodel.retyping.spans import Span, limits_of, numbers_of, span_of

_SLICE_BOUNDS = (1, 2, 4)
_PRODUCTS = frozenset({"Einsum", "Gemm", "MatMul", "Mul"})
_SIZABLE = 256  # two such factors overflow float16
_HUGE_FACTOR = 1_000_000  # as in a hash; it overflows int32 on a number in the thousands


def foreseen_peaks(network: Network, spans: Mapping[Value, Span]) -> dict[Value, float]:
    """How large values get through constants that each fit, as two masks of -50000 do.

    What is not known counts as 1, so that only constants make a value large.
    """
    limit = limits_of(network.new).span.high
    peaks = {
        x: span.peak for x, span in spans.items() if _is_notable(span.peak) and span.peak <= limit
    }
    for link in network.links:
        operands = link.operands()[:1] if link.operator == "CastLike" else link.operands()
        if not any(x in peaks for x in operands):
            continue
        sizes = [spans[x].peak if x in spans else peaks.get(x, 1.0) for x in operands]
        if link.has_trait(Trait.ADDS):
            peak = sum(sizes)
        elif link.operator == "Mul":
            peak = math.prod(sizes)
        elif link.operator == "Div" and operands[1] in spans:
            peak = sizes[0] / (sizes[1] or 1)
        elif link.has_trait(Trait.MOVES) or link.operator == "Neg":
            peak = max(peaks.get(x, 0) for x in operands)
        else:
            continue
        if _is_notable(peak):
            peaks.update((x, peak) for x in link.results() if x not in spans)
    return peaks


def _is_notable(peak: float) -> bool:
    """Small factors are followed too, since they make room for large ones."""
    return peak >= _SIZABLE or 0 < peak <= 1 / _SIZABLE


def keep_large_floats(
    network: Network,
    spans: Mapping[Value, Span],
    foreseen: Mapping[Value, float],
    statistics: Collection[Value],
) -> Collection[Value]:
    """Returns the values that may be too large."""
    limits = limits_of(network.new)
    peaks = {value: span.peak for value, span in _beyond(network, spans).items()}
    peaks.update((value, peak) for value, peak in foreseen.items() if peak > limits.span.high)
    for link in network.links:
        if (peak := _peak_of_attributes(link)) > limits.span.high:
            peaks.update((value, peak) for value in link.results() if value not in spans)

    def peak_of(value: Value) -> float:
        """What is not known counts as 1, so that only constants make a value large."""
        return spans[value].peak if value in spans else peaks.get(value, 1.0)

    def step(value: Value) -> Iterable[Value]:
        for link in _real_readers(value, spans):
            keep(link.ports(), reason)
            if _is_tamed(link, spans, statistics, limits.span.high):
                continue
            peak = _peak_after(link, value, [peak_of(x) for x in link.operands()])
            if peak > limits.span.high:
                for result in link.results():
                    if result not in spans:
                        peaks.setdefault(result, peak)
                        yield result

    reason = f"a constant makes the values too large for {network.new}"
    large = reached([*peaks], step)
    keep((value for value in large if value.tensor is None), reason)
    return large


def keep_large_integers(
    network: Network, spans: Mapping[Value, Span], from_data: Collection[Value]
) -> Collection[Value]:
    """As for floats. But arithmetic on data with such a constant is an error, unless it is kept."""
    sources = _beyond(network, spans)
    for source, span in sources.items():
        _refuse_use_on_data(source, span, network, spans, from_data)

    def step(value: Value) -> Iterable[Value]:
        for link in _real_readers(value, spans):
            if link.operator == "Slice" and link.input(0) is not value:
                keep((use for use in link.inputs[1:] if use), reason)
                continue
            slots = [use.slot for use in link.inputs if use and use.value is value]
            keep((port for port in link.ports() if port.slot in slots), reason)
            computes = (
                link.has_trait(ANY_ARITHMETIC | Trait.ELEMENTWISE) or link.operator in _PRODUCTS
            )
            if computes and _modulus(link, spans) >= 2**31:
                is_cast = link.takes_any_type
                results = (x for x in link.results() if is_cast or x.slot in slots)
                yield from (result for result in results if result not in spans)

    reason = f"a constant makes the values too large for {network.new}"
    # A remainder may fit, and still leave no room for the next step of a hash.
    wide = (link for link in network.links if _HUGE_FACTOR <= _modulus(link, spans) < 2**31)
    remainders = reached((x for link in wide for x in link.results()), moved_to)
    wrapping = (link for link in network.links if _may_wrap(link, spans, remainders))
    products = [x for link in wrapping for x in link.results()]
    large = reached([*sources, *products], step)
    for value in large:
        if value.tensor is None:
            keep_whole(value, reason)
    return large


def _may_wrap(link: Link, spans: Mapping[Value, Span], remainders: Collection[Value]) -> bool:
    """Whether it computes with unknown numbers and with one that leaves little room."""
    if not any(x not in spans for x in link.results()):
        return False
    if link.operator == "Pow":  # as in `2 ** arange(bits)`
        return link.input(0) in spans
    grows = link.operator in _PRODUCTS or link.has_trait(Trait.ADDS | Trait.SUMS)
    if grows and any(x in remainders for x in link.operands()):
        return True
    source = link.input(0) if link.operator == "Cast" else None
    products = (x for x in (source.makers if source else [link]) if x.operator in _PRODUCTS)
    factors = (numbers_of(use.value) for product in products for use in product.inputs if use)
    return any(x is not None and span_of(x).peak >= _HUGE_FACTOR for x in factors)


def _modulus(link: Link, spans: Mapping[Value, Span]) -> float:
    """The bound that a `Mod` by a constant sets to its results. Any other node sets none."""
    divisor = link.input(1) if link.operator == "Mod" else None
    return spans[divisor].peak if divisor and divisor in spans else math.inf


def _peak_of_attributes(link: Link) -> float:
    """The largest number that a node's attributes put into its results, as an old `Pad` does."""
    numbers = link.float_attributes()
    if link.operator == "Clip":
        return max(numbers.get("min", 0), -numbers.get("max", 0))
    if not numbers or link.has_trait(Trait.MODEST):
        return 0
    return max((abs(x) for x in numbers.values() if math.isfinite(x)), default=0)


def _beyond(network: Network, spans: Mapping[Value, Span]) -> dict[Value, Span]:
    limits = limits_of(network.new)

    def fits(value: Value, span: Span) -> bool:
        # We cut a stored constant down ourselves. A computed value would become infinite.
        return limits.holds(span) if value.tensor is None else limits.nearly_holds(span)

    return {value: span for value, span in spans.items() if not fits(value, span)}


def _real_readers(value: Value, spans: Mapping[Value, Span]) -> list[Link]:
    """The readers to which it matters just how large a value is."""
    return [
        link
        for link in value.readers
        if not link.has_trait(Trait.MEASURES)
        and not (value.tensor is not None and _is_a_bound(value, spans[value], link))
    ]


def _is_a_bound(value: Value, span: Span, link: Link) -> bool:
    """Whether the new type's last number does the same for a node as a constant beyond it."""
    places = {index for index, use in enumerate(link.inputs) if use and use.value is value}
    is_floor, is_ceiling = span.high <= 0, span.low >= 0
    if link.operator == "Slice":
        return places.issubset(_SLICE_BOUNDS)
    if link.operator == "Clip":
        return (places == {1} and is_floor) or (places == {2} and is_ceiling)
    if link.operator == "Where":  # a mask that takes the place of scores, and is not added to them
        (masked,) = link.results()
        softmaxes = [reader for reader in masked.readers if reader.operator == "Softmax"]
        return is_floor and len(softmaxes) == len(masked.uses) and span.low == span.high
    return (link.operator == "Max" and is_floor) or (link.operator == "Min" and is_ceiling)


def _is_tamed(
    link: Link, spans: Mapping[Value, Span], statistics: Collection[Value], limit: float
) -> bool:
    """Whether a node's results are of an everyday size, however large an operand is."""
    if link.operator == "Clip":
        bounds = link.input(1), link.input(2)
        return all(x and x in spans and spans[x].peak <= limit for x in bounds)
    if link.operator in ("Div", "Mul"):  # a normalization that is written out
        return any(x in statistics and x not in spans for x in link.operands())
    return link.has_trait(Trait.MODEST)


def _peak_after(link: Link, large: Value, peaks: list[float]) -> float:
    if link.operator == "Mul":
        return math.prod(peaks)
    if link.operator == "Div" and link.input(0) is large:
        return peaks[0] / (peaks[1] or 1)
    if link.operator in ("Div", "Reciprocal"):
        return 0
    return math.sqrt(peaks[0]) if link.operator == "Sqrt" else max(peaks)


def _refuse_use_on_data(
    source: Value,
    span: Span,
    network: Network,
    spans: Mapping[Value, Span],
    from_data: Collection[Value],
) -> None:
    def step(value: Value) -> Iterable[Value]:
        for link in _real_readers(value, spans):
            slots = [use.slot for use in link.inputs if use and use.value is value]
            is_an_end = link.operator == "Slice" and link.input(0) is not value
            if is_an_end or all(slot.reason for slot in slots) or not link.ports():
                continue
            meets_data = any(use and use.value in from_data for use in link.inputs)
            if meets_data and not (is_extreme and link.has_trait(Trait.MOVES)):
                number = span.high if span.high > limit else span.low
                raise BuildError(
                    f"{source.name!r} holds {number}, which does not fit in {network.new}; "
                    f"to leave the {link.node.op_type} that uses it in {network.old}, "
                    f"keep {link.node.name or next(filter(None, link.outputs)).name!r}",
                    node=link.node,
                )
            yield from link.results()

    # "To the end" may be put beside computed ends on its way to a `Slice`.
    limit, is_extreme = limits_of(network.new).span.high, span.peak >= 2**62
    reached([source], step)
