"""Python's `%` and `//`. In each function, `own` is the operand that is known to be a value."""

from __future__ import annotations

from typing import TYPE_CHECKING

from onnxmodel.inference import sizes
from onnxmodel.ir.record import patch

if TYPE_CHECKING:
    from onnxmodel.builder.value import Operand, Value


def modulo(own: Value, left: Operand, right: Operand) -> Value:
    if own.dtype is not None and not own._is_float:
        return own._apply("Mod", left, right)
    # Mod on floats takes the sign of the dividend, and Python's % that of the divisor.
    rest = own._apply("Mod", left, right, fmod=1)
    _on_integers_use(own, "Mod")
    opposite = own._apply("Sign", rest) * right < 0
    return own._apply("Where", opposite, rest + right, rest)


def floor_divide(own: Value, left: Operand, right: Operand) -> Value:
    if own.dtype is not None and not own._is_float:
        if _is_natural(left) and _is_natural(right):
            return own._apply("Div", left, right)
        rest = modulo(own, left, right)
        if any(isinstance(element, sizes.Expr) for element in _elements(left)):
            return own._apply("Sub", left, rest) / right  # a size is far from overflowing
        return _integer_quotient(left, right, rest)
    rest = modulo(own, left, right)
    # The quotient is whole, so rounding only removes the error of the division.
    on_integers = [] if own._is_float else [_integer_quotient(left, right, rest).name]
    quotient = own._apply("Round", own._apply("Sub", left, rest) / right)
    _on_integers_use(own, "Identity", *on_integers)
    return quotient


def _integer_quotient(left: Operand, right: Operand, rest: Value) -> Value:
    """`(left - rest) / right` would overflow near the ends of the type."""
    toward_zero = rest._apply("Div", left, right)
    # The two kinds of remainder are equal, or differ by the divisor where Div has rounded up.
    return toward_zero - (rest - rest._apply("Sub", left, toward_zero * right)) / right


def _elements(operand: Operand) -> list[object]:
    """A value's elements if they are known, or else the operand itself."""
    values = operand._fact.values if hasattr(operand, "_fact") else None
    return [operand] if values is None else values.reshape(-1).tolist()


def _is_natural(operand: Operand) -> bool:
    """Whether some integers are known not to be negative, as sizes are."""
    return all(isinstance(x, int | sizes.Expr) and sizes.low(x) >= 0 for x in _elements(operand))


def _on_integers_use(own: Value, op_type: str, *inputs: str) -> None:
    """If the type is open, note what must stand for the last node should it be an integer."""
    if own.dtype is None:
        state = own._scope.state
        node = state.scope.nodes[-1]
        other = patch(node, op_type=op_type, inputs=inputs or node.inputs, attributes=())
        state.generics.note_alternative(node, other)
