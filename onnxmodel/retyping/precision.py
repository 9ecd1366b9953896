"""Sizes, positions and angles, which need more digits than a type of 16 bits has.

float16 cannot tell 2049 from 2048, and bfloat16 not 257 from 256. That hardly shows in a layer's
activations. But it gives a wrong shape after a `Floor`, and a wrong rotation after a `Sin`.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable

import numpy as np

from onnxmodel.inference.definitions import Trait
from onnxmodel.inference.facts import known_values
from onnxmodel.ir.data_types import DataType, facts_of
from onnxmodel.retyping.network import (
    ANY_ARITHMETIC,
    Link,
    Network,
    Port,
    Value,
    keep,
    keep_whole,
    moved_to,
    reached,
)

_REASON = "{} would round numbers that must stay exact"
_DECIDING_BY_PLACE = frozenset({"Ceil", "Floor", "NonMaxSuppression", "Round"})


def keep_exact_arithmetic(network: Network, keep_io: bool) -> Collection[Value]:
    """Returns the counts: the values that are worked out from integers and constants alone."""
    rounded = _rounded(network, keep_io)
    counts = _counts(network, rounded)
    reason = _REASON.format(network.new)

    def back(value: Value) -> Iterable[Value]:
        for link in value.makers:
            keep(link.ports(), reason)
            yield from link.operands()

    needed: list[Value] = []
    for link in network.links:
        operands = link.operands()
        if operands and _needs_digits(link) and not any(x in rounded for x in operands):
            keep(link.ports(), reason)
            needed += operands
        if not link.has_trait(Trait.MOVES) and any(x in counts for x in link.results()):
            needed += link.results()
        divisor = link.input(1) if link.operator == "Div" else None
        if divisor and divisor in counts and known_values(divisor.fact) is None:
            keep(link.ports(), reason)  # a number of elements can be beyond the range too
            needed.append(divisor)
        # Such as the scales of a `Resize`, which its signature already keeps.
        fixed = (use for use in link.inputs[1:] if use and use.is_old and use.slot.reason)
        needed += [x.value for x in fixed if link.operator == "Resize" and x.value not in rounded]
    for link in network.links:
        if state := _state_added_to(link):
            keep([state, *link.ports()], reason)
    reached(needed, back)
    for value in _with_offsets(network, counts):
        keep([value, *(port for link in value.makers for port in link.ports())], reason)
    _keep_integer_ranges(network)
    _keep_phases(network)
    _keep_uniform_noise(network)
    if keep_io:
        _keep_counts_in_outputs(network, counts)
    return counts


def _keep_integer_ranges(network: Network) -> None:
    """A scale or a bound of 32767 would become 32768, which a `Cast` to int16 wraps around."""

    def makers(value: Value) -> Iterable[Link]:
        return (x for x in value.makers if _is_arithmetic(x) or x.has_trait(Trait.JUMPS))

    def back(value: Value) -> Iterable[Value]:
        return (operand for link in makers(value) for operand in link.operands())

    def forward(value: Value) -> Iterable[Value]:
        return (x for x in _results_of_readers(value) if x in before)

    casts = (link for link in network.links if link.is_cast and _is_integer(link.outputs[0]))
    before = reached((x for link in casts for x in link.operands()), back)
    spoiled = (x for x in before if any(_rounds_past_a_whole(y, network.new) for y in makers(x)))
    for value in reached(spoiled, forward):
        keep((port for link in value.makers for port in link.ports()), _REASON.format(network.new))


def _rounds_past_a_whole(link: Link, dtype: DataType) -> bool:
    """Whether a constant of a node has another whole part in a narrower type."""
    known = (known_values(operand.fact) for operand in link.operands())
    constants = [
        np.array([*link.float_attributes().values()]),
        *(x for x in known if x is not None),
    ]
    with np.errstate(over="ignore"):
        pairs = [(x, x.astype(dtype.numpy()).astype(x.dtype)) for x in constants]
    # What overflows is left to `large_numbers`.
    return any((np.isfinite(new) & (np.trunc(new) != np.trunc(old))).any() for old, new in pairs)


def _keep_phases(network: Network) -> None:
    """`atan(y / x)` is an angle however small the two are, but NaN once both have become 0."""
    reason = _REASON.format(network.new)

    def back(value: Value) -> Iterable[Value]:
        keep_whole(value, reason)  # with the tests of its sign, which choose the quadrant
        for link in value.makers:
            keep(link.ports(), reason)
            if link.has_trait(Trait.MOVES):
                yield from link.operands()

    ratios = (x for link in network.links if link.operator == "Atan" for x in link.operands())
    divisions = (link for x in ratios for link in x.makers if link.operator == "Div")
    reached((x for link in divisions for x in link.operands() if x.tensor is None), back)


def _keep_uniform_noise(network: Network) -> None:
    """It is below 1 only until it is rounded, and `log(-log(u))` or `floor(n * u)` needs that."""
    reason = _REASON.format(network.new)
    drawing = (x for x in network.links if x.operator in ("RandomUniform", "RandomUniformLike"))
    noise = dict.fromkeys(value for link in drawing for value in link.results())

    def forward(value: Value) -> Iterable[Value]:
        noise[value] = None
        keep([value], reason)
        for link in value.readers:
            is_without_data = all(x in noise or x.tensor is not None for x in link.operands())
            if is_without_data and _is_arithmetic(link):
                keep(link.ports(), reason)
                yield from link.results()

    reached([*noise], forward)


def _keep_counts_in_outputs(network: Network, counts: Collection[Value]) -> None:
    """A count that is only moved on its way out stays exact, as a class beside a score must."""

    def back(value: Value) -> Iterable[Value]:
        for link in value.makers:
            keep(link.ports(), _REASON.format(network.new))
            yield from (x for x in link.operands() if x in moved)

    moved = reached((value for value in counts if value.is_old), moved_to)
    reached((use.value for use in network.outputs if use.value in moved), back)


def _state_added_to(link: Link) -> Value | None:
    """The state of a loop, if a node adds to it in each turn. In float16, ones add up to 2048."""
    if not link.has_trait(Trait.ADDS) or not link.results():
        return None
    carriers = (x for x in link.results()[0].readers if x.node.op_type in ("Loop", "Scan"))
    states = (x for carrier in carriers for x in carrier.results())
    return next((state for state in states if state in link.operands()), None)


def _with_offsets(network: Network, counts: Collection[Value]) -> Iterable[Value]:
    """Data to which a count is added before a decision, as to boxes to part their classes."""

    def forward(value: Value) -> Iterable[Value]:
        return (x for link in value.readers if _is_arithmetic(link) for x in link.results())

    def back(value: Value) -> Iterable[Value]:
        return (x for link in value.makers for x in link.operands() if x in shifted)

    sums = (link for x in counts for link in x.readers if link.operator in ("Add", "Sub"))
    shifted = reached((value for link in sums for value in link.results()), forward)
    deciding = list(filter(_decides_by_place, network.links))
    for link in deciding:
        if any(x in shifted for x in link.operands()):
            keep(link.ports(), _REASON.format(network.new))
    return reached((x for link in deciding for x in link.operands() if x in shifted), back)


def _decides_by_place(link: Link) -> bool:
    if link.is_cast:
        return _needs_digits(link)
    return link.operator in _DECIDING_BY_PLACE or link.has_trait(Trait.PERIODIC)


def _rounded(network: Network, keep_io: bool) -> Collection[Value]:
    """The values that will have lost digits whatever we keep nearby."""
    made = (link for link in network.links if not _is_arithmetic(link))
    start = [value for link in made for value in link.results()]
    start += [value for value in network.values() if value.is_weight]
    if not keep_io:
        start += [value for value in network.inputs if value.is_old]
    return reached(start, _results_of_readers)


def _counts(network: Network, rounded: Collection[Value]) -> Collection[Value]:
    def step(value: Value) -> Iterable[Value]:
        return (result for result in _results_of_readers(value) if result not in rounded)

    start = (
        value
        for link in network.links
        if link.operator == "Range" or (link.is_cast and _is_wide_integer(link.inputs[0]))
        for value in link.results()
    )
    return reached((value for value in start if value not in rounded), step)


def _results_of_readers(value: Value) -> Iterable[Value]:
    for link in value.readers:
        if link.operator != "CastLike" or link.input(0) is value:
            yield from link.results()


def _is_arithmetic(link: Link) -> bool:
    if link.operator == "MatMul":  # an outer product, as of positions and frequencies
        left = link.input(0)
        return bool(left and left.fact.shape and left.fact.shape[-1] == 1)
    if link.operator == "Einsum":
        terms, _, result = str(link.node.get("equation")).partition("->")
        return set(terms) - set(", ") <= set(result)  # no axis is summed
    return link.has_trait(ANY_ARITHMETIC) or link.has_trait(Trait.FILLS)


def _needs_digits(link: Link) -> bool:
    if link.is_cast:
        return _is_wide_integer(link.outputs[0])
    return link.has_trait(Trait.JUMPS) or link.has_trait(Trait.PERIODIC)


def _is_integer(port: Port | None, least_bits: int = 1) -> bool:
    dtype = port.fact.dtype if port else None
    return dtype is not None and facts_of(dtype).is_integer and dtype.bits >= least_bits


def _is_wide_integer(port: Port | None) -> bool:
    return _is_integer(port, 16)
