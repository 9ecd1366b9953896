"""Axes and indices that count from the end, which came with opset 11."""

from __future__ import annotations

from onnxmodel.converting.draft import Draft, NoFormError

LAST = 2**63 - 1
"""The end of a slice that goes all the way."""


def from_front(draft: Draft, axis: int, index: int = 0, added: int = 0) -> int:
    """An axis of an input, to which `added` more are added."""
    if axis >= 0:
        return axis
    if axis + (rank := draft.rank(index) + added) < 0:
        raise NoFormError(f"there is no axis {axis} in rank {rank}")
    return axis + rank


def count_from_front(draft: Draft, name: str, added: int = 0) -> None:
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
    """Where to find each axis in a list of a filler for every axis, and then a value for `axes`."""
    rank = draft.rank()
    places = {from_front(draft, axis): rank + place for place, axis in enumerate(axes)}
    return [places.get(axis, axis) for axis in range(rank)]
