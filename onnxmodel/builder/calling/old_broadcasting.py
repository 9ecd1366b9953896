"""Broadcasting before opset 7, where a node had to ask for it and only its last input stretched."""

from __future__ import annotations

import math
from typing import Any

from onnxmodel.builder.scope import State
from onnxmodel.builder.value import Value
from onnxmodel.errors import BuildError
from onnxmodel.inference.definitions import Definition, Trait


def ask_for_broadcast(
    state: State, definition: Definition, values: list[Value], keywords: dict[str, Any]
) -> None:
    """Change a call's operands and keywords so that it means what it does in later opsets."""
    if "broadcast" in keywords:
        return
    if definition.signature.name == "Gemm":
        bias = values[2]._fact.shape
        if bias is not None and (len(bias) < 2 or 1 in bias):
            keywords["broadcast"] = 1
        return
    if _is_smaller(values[0], values[1]):
        if Trait.COMMUTATIVE not in definition.traits:
            values[0] = _stretched(state, values[0], values[1])
            return
        values.reverse()
    if _is_smaller(values[1], values[0]):
        keywords["broadcast"] = 1


def _is_smaller(value: Value, other: Value) -> bool:
    shape, full = value._fact.shape, other._fact.shape
    if shape is None or shape == full:
        return False
    if full is None:
        return value.constant is not None
    return len(shape) < len(full) or (len(shape) == len(full) and math.prod(shape) == 1)


def _stretched(state: State, value: Value, like: Value) -> Value:
    """A first operand of one element, repeated to the shape of the second."""
    shape, full = value._fact.shape, like._fact.shape
    if state.opsets[""] < 6 or full is None or shape is None or math.prod(shape) != 1:
        raise BuildError("before opset 7 only the second operand is broadcast; use a later opset")
    one = state.call("Reshape", value, shape=[1] * len(full))
    return state.call("Tile", one, state.call("Shape", like))  # type: ignore[no-any-return]
