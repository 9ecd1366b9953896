"""Sizes as values: an axis of a value, or a symbol that some value has in its shape."""

from __future__ import annotations

import operator
from collections.abc import Iterable

from onnxmodel.builder.scope import State
from onnxmodel.builder.value import Value
from onnxmodel.errors import BuildError
from onnxmodel.ir.types import plain

_LONGEST_EXPLAINED = 10_000  # characters


def size_of(state: State, value: Value, axis: int) -> Value:
    state.check_reach(value)
    shape, axis = value._fact.shape, operator.index(axis)
    if shape is not None:
        if not -len(shape) <= axis < len(shape):
            raise BuildError(f"{value!r} has rank {len(shape)}, so it has no axis {axis}")
        axis %= len(shape)
    made = state.scope.sizes
    if (value.name, None) not in made:
        made[value.name, None] = state.call("Shape", value)
    if (value.name, axis) not in made:
        made[value.name, axis] = state.call("Gather", made[value.name, None], axis)
    return made[value.name, axis]


def _extents(value: Value) -> list[object]:
    return [plain(dim) for dim in value.shape or ()]


def size_named(state: State, symbol: str, near: Iterable[object] = ()) -> Value | None:
    """The size that a symbol stands for, read from one of `near` if that can be done."""
    unit = state.scope.unit
    for value in unit.unindexed:
        for extent in _extents(value):
            if isinstance(extent, str):
                unit.holders.setdefault(extent, []).append(value)
    unit.unindexed.clear()
    nearby = [x for x in near if isinstance(x, Value) and symbol in _extents(x)]
    for value in nearby or unit.holders.get(symbol, []):
        if value._scope.open and symbol in (extents := _extents(value)):
            return size_of(state, value, extents.index(symbol))
    return None


def why_no_size(state: State, text: str) -> str:
    """For text that `size_named` does not know. Python's `*` and `+` on symbols make such text."""
    # `ends` has the places up to which the text is a row of known symbols.
    symbols, ends = state.scope.unit.holders, {0}
    for start in range(min(len(text), _LONGEST_EXPLAINED)):
        if start in ends:
            ends.update(start + len(x) for x in symbols if x != text and text.startswith(x, start))
    if text and len(text) in ends:
        return (
            f"{text!r:.60} is no size: a shape holds symbols as strings, which * repeats and + "
            "joins; compute with x.dim(axis) instead"
        )
    return f"no value in reach has the size {text!r:.60}; x.dim(axis) gives any size as a value"
