"""`<=` and `>=`, which have no operators of their own before opset 12."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from onnxmodel.builder.value import Operand, Value

_OR_EQUAL_SINCE, _FLOAT_EQUALITY_SINCE = 12, 11


def or_equal(strictly: str, left: Value, right: Operand) -> Value:
    """`strictly` is `Less` or `Greater`. In every opset, a NaN gives false."""
    state = left._scope.state
    if state.opsets[""] >= _OR_EQUAL_SINCE:
        return left._apply(f"{strictly}OrEqual", left, right)
    if state.opsets[""] >= _FLOAT_EQUALITY_SINCE:
        return left._apply(strictly, left, right) | (left == right)
    # `Equal` takes no floats yet. So negate the opposite, and then rule out NaNs.
    beyond = left._apply("Greater" if strictly == "Less" else "Less", left, right)
    result = ~beyond
    if left.dtype is None or left._is_float:
        # The node before the `Not` has both operands as values, even if one was a literal.
        for name in dict.fromkeys(state.scope.nodes[-2].inputs):
            operand = state.scope.unit.values[name]
            assert operand is not None
            if (known := operand.constant) is None or (known != known).any():
                result &= (operand < 1) | (operand > 0)  # which is false only of a NaN
    return result
