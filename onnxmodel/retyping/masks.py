"""Masks that are added to scores, and that no constant beyond the new type gives away.

In a row that is masked throughout, a softmax sees the scores only in the last digits of the sums.
float16 has no such digits near -10000. And a mask that the caller feeds may be -1e9, which would
become infinite, and make the row NaN.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from onnxmodel.inference.definitions import Trait
from onnxmodel.ir.data_types import DataType
from onnxmodel.retyping.network import Link, Network, Value, keep, moved_to, reached

_LEAST_MASK = 1e4
_ATTENTION_MASK = 3  # its place among the inputs


def keep_added_masks(network: Network, peaks: Mapping[Value, float], keep_io: bool) -> None:
    """`peaks` says how large constants make some values."""
    reason = f"a mask that is added to scores would drown them in {network.new}"
    may_overflow = keep_io and network.new is DataType.FLOAT16
    fed = reached((x for x in network.inputs if may_overflow and not x.default), moved_to)

    def adds_a_mask(link: Link) -> bool:
        operands = link.operands() if link.has_trait(Trait.ADDS) else []
        if any(peaks.get(x, 0) >= _LEAST_MASK for x in operands):
            return True
        return any(x in fed for x in operands) and all(x.tensor is None for x in operands)

    def earlier_scores(value: Value) -> Iterable[Value]:
        yield from _moved_from(value)
        for link in filter(adds_a_mask, value.makers):  # there may be a mask before this one
            yield from (x for x in link.operands() if any(map(adds_a_mask, x.makers)))

    softmaxes = (link for link in network.links if link.has_trait(Trait.SOFTMAX))
    scores = reached((x for link in softmaxes for x in link.operands()), earlier_scores)
    sums = [link for value in scores for link in value.makers if adds_a_mask(link)]

    def back(value: Value) -> Iterable[Value]:
        keep((port for link in value.makers for port in link.ports()), reason)
        return (x for x in _moved_from(value) if x in fed)

    def forward(value: Value) -> Iterable[Value]:
        for link in value.readers:
            if link.has_trait(Trait.SOFTMAX) or any(x in scores for x in link.results()):
                keep(link.ports(), reason)
        return (x for x in moved_to(value) if x in scores)

    for link in sums:
        keep(link.ports(), reason)
    masks = [x for link in sums for x in link.operands()]
    for link in network.links:
        mask = link.input(_ATTENTION_MASK) if link.operator == "Attention" else None
        if mask and mask.is_old and (mask in fed or peaks.get(mask, 0) >= _LEAST_MASK):
            keep(link.ports(), reason)
            masks.append(mask)
    reached((x for x in masks if x in fed), back)
    reached((x for link in sums for x in link.results()), forward)


def _moved_from(value: Value) -> Iterable[Value]:
    return (x for link in value.makers if link.has_trait(Trait.MOVES) for x in link.operands())
