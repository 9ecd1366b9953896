"""Pairing the items of two lists, so that one insertion is one difference.

Items are paired by what identifies them (a node's outputs, another item's name). The longest
run of pairs that is in order on both sides counts as staying; other pairs have moved. What is
left between two staying pairs is matched by operator, or by position.
"""

from __future__ import annotations

import bisect
import collections
import difflib
from collections.abc import Callable, Container, Hashable, Iterator, Sequence
from typing import Any

from onnxmodel.ir.graph import Node

Pair = tuple[int | None, int | None, bool]
"""An index on each side, `None` where the item is missing, and whether it moved."""

_MOST_TO_MATCH = 200  # the matcher is quadratic, so longer stretches go by position


def identity_of(item: Any) -> Hashable:
    if isinstance(item, Node):
        return item.outputs
    names = ("domain", "name", "overload", "key", "tensor_name")
    return tuple(getattr(item, name, None) for name in names)


def _by_identity(
    a: Sequence[Any], b: Sequence[Any], identity: Callable[[Any], Hashable] = identity_of
) -> list[tuple[int, int]]:
    places: dict[Hashable, list[int]] = collections.defaultdict(list)
    for j in reversed(range(len(b))):
        places[identity(b[j])].append(j)
    found = ((i, places.get(identity(item))) for i, item in enumerate(a))
    return [(i, indices.pop()) for i, indices in found if indices]


def _longest_in_order(pairs: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """The longest run of pairs whose second indices rise too, found by patience sorting."""
    ends: list[int] = []  # the lowest last index that a run of each length can have
    lengths = []
    for _, j in pairs:
        is_in_order = not ends or j > ends[-1]  # the usual case, which needs no search
        length = len(ends) if is_in_order else bisect.bisect_left(ends, j)
        ends[length : length + 1] = [j]
        lengths.append(length)
    run, wanted = [], len(ends) - 1
    for pair, length in zip(reversed(pairs), reversed(lengths), strict=True):
        if length == wanted:
            run.append(pair)
            wanted -= 1
    return run[::-1]


def _leftovers(
    a: Sequence[Any], b: Sequence[Any], left: list[int], right: list[int]
) -> Iterator[Pair]:
    """Pair the items at `left` and `right`, which have no partner by name."""
    blocks = [(left, right)]
    fewer, more = sorted((len(left), len(right)))
    if 0 < fewer < more <= _MOST_TO_MATCH:
        old = [getattr(a[i], "op_type", "") for i in left]
        new = [getattr(b[j], "op_type", "") for j in right]
        steps = difflib.SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
        blocks = [(left[i1:i2], right[j1:j2]) for _, i1, i2, j1, j2 in steps]
    for ours, theirs in blocks:
        yield from ((i, j, False) for i, j in zip(ours, theirs, strict=False))
        yield from ((i, None, False) for i in ours[len(theirs) :])
        yield from ((None, j, False) for j in theirs[len(ours) :])


def align(a: Sequence[Any], b: Sequence[Any]) -> Iterator[Pair]:
    """Account for every item of both lists, roughly in their order."""
    pairs = _by_identity(a, b)
    partner, taken = dict(pairs), {j for _, j in pairs}
    next_i = next_j = 0
    for i, j in [*_longest_in_order(pairs), (len(a), len(b))]:
        if i > next_i or j > next_j:
            yield from ((k, partner[k], True) for k in range(next_i, i) if k in partner)
            left = [k for k in range(next_i, i) if k not in partner]
            yield from _leftovers(a, b, left, [k for k in range(next_j, j) if k not in taken])
        if i < len(a):
            yield i, j, False
        next_i, next_j = i + 1, j + 1


def by_name_alone(a: Sequence[Any], b: Sequence[Any], others: Container[str]) -> Iterator[Pair]:
    """Pair items whose order means nothing. `others` are names that only one side has."""

    def identity(item: Any) -> Hashable:
        if isinstance(item, Node):
            shared = (name for name in item.outputs if name and name not in others)
            return next(shared, item.outputs)
        return identity_of(item)

    partner = dict(_by_identity(a, b, identity))
    taken = set(partner.values())
    yield from ((i, partner.get(i), False) for i in range(len(a)))
    yield from ((None, j, False) for j in range(len(b)) if j not in taken)
