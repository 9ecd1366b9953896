"""Axes and indices that count from the end, which came with opset 11."""

from __future__ import annotations

from onnxmodel.converting.moving_node import Draft, NoFormError

MOST_INDICES = 2**20
"""No step stores a longer list of places along an axis."""


def from_front(draft: Draft, axis: int, index: int = 0, added: int = 0) -> int:
    """An axis of an input, counted from the front. The node adds `added` axes to that input."""
    if axis >= 0:
        return axis
    if axis + (rank := draft.rank(index) + added) < 0:
        raise NoFormError(f"there is no axis {axis} in rank {rank}")
    return axis + rank


def count_from_front(draft: Draft, name: str, added: int = 0) -> None:
    """Rewrite an attribute that holds an axis, or several, so that none is negative."""
    if name not in draft.attributes:
        return
    value = draft.get(name)
    if isinstance(value, int):
        draft.set(**{name: from_front(draft, value, added=added)})
    else:
        draft.set(**{name: [from_front(draft, axis, added=added) for axis in value]})


def may_be_negative(draft: Draft, index: int) -> bool:
    values = draft.fact(index).constant()
    return values is None or bool((values < 0).any())


def spread(draft: Draft, axes: list[int]) -> list[int]:
    """Gather indices that turn values for `axes` alone into values for every axis.

    They index a list that has a filler for each axis, followed by those values. With rank 3 and
    `axes=[1]` they are `[0, 3, 2]`.
    """
    rank = draft.rank()
    places = {from_front(draft, axis): rank + place for place, axis in enumerate(axes)}
    return [places.get(axis, axis) for axis in range(rank)]
