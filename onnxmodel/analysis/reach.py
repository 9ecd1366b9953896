"""Searching along the links between numbered things, such as nodes or the boxes of a drawing."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

Links = Mapping[int, Iterable[int]]


def reach(start: set[int], links: Links, steps: int) -> set[int]:
    """`start`, and all that is at most this many links away from it."""
    found, front = set(start), start
    while front and steps:
        front = {far for near in front for far in links.get(near, ())} - found
        found |= front
        steps -= 1
    return found
