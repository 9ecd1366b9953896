"""Axes and indices that count from the end, which came with opset 11."""

from __future__ import annotations

from onnxmodel.converting.moving_node import MovingNode, NoFormError

MOST_INDICES = 2**20
"""No migration stores a longer list of places along an axis."""


def from_front(moving: MovingNode, axis: int, index: int = 0, added: int = 0) -> int:
    """An axis of an input, counted from the front. The node adds `added` axes to that input."""
    if axis >= 0:
        return axis
    if axis + (rank := moving.rank(index) + added) < 0:
        raise NoFormError(f"there is no axis {axis} in rank {rank}")
    return axis + rank


def exchanging(moving: MovingNode, axis: int, other: int) -> list[int]:
    """The permutation that exchanges two axes of the first input."""
    perm = list(range(moving.rank()))
    if not -len(perm) <= axis < len(perm):
        raise NoFormError(f"there is no axis {axis} in rank {len(perm)}")
    perm[axis], perm[other] = perm[other], perm[axis]
    return perm


def count_from_front(moving: MovingNode, name: str, added: int = 0) -> None:
    """Rewrite an attribute that holds an axis, or several, so that none is negative."""
    if name not in moving.attributes:
        return
    value = moving.get(name)
    if isinstance(value, int):
        moving.set(**{name: from_front(moving, value, added=added)})
    else:
        moving.set(**{name: [from_front(moving, axis, added=added) for axis in value]})


def may_be_negative(moving: MovingNode, index: int) -> bool:
    values = moving.fact(index).constant()
    return values is None or bool((values < 0).any())


def spread(moving: MovingNode, axes: list[int]) -> list[int]:
    """Gather indices that turn values for `axes` alone into values for every axis.

    They index a list that has a filler for each axis, followed by those values. With rank 3 and
    `axes=[1]` they are `[0, 3, 2]`.
    """
    rank = moving.rank()
    places = {from_front(moving, axis): rank + place for place, axis in enumerate(axes)}
    return [places.get(axis, axis) for axis in range(rank)]
