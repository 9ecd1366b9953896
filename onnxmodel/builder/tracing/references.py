"""A function's attributes, as its Python body sees them."""

from __future__ import annotations

from typing import Any, NoReturn

from attrs import frozen

from onnxmodel.errors import BuildError
from onnxmodel.ir.enums import AttributeType

OTHER_ATTRIBUTES = "__others"
"""The one keyword in a pattern's `**attributes`, which stands for all that it does not name."""


@frozen(eq=False)
class AttributeRef:
    """Stands for an attribute of the function being defined, whose value is not known yet.

    Even `==` and `hash` refuse it, or `if mode == "a"` would pick one branch for every call.
    """

    name: str
    type: AttributeType

    def _refuse(self, *_: object) -> NoReturn:
        raise BuildError(
            f"the attribute {self.name!r} has no value until the function is called; pass it to "
            f"an operator, or make it a value with op.CastLike({self.name}, x)"
        )

    def _defer(self, other: object) -> Any:
        """Leave the operation to the other operand, if that can add a node for it."""
        return NotImplemented if hasattr(other, "_scope") else self._refuse()

    __bool__ = __hash__ = __index__ = __float__ = __round__ = _refuse
    __neg__ = __abs__ = __invert__ = __len__ = __iter__ = __getitem__ = __contains__ = _refuse
    __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = _defer
    __add__ = __sub__ = __mul__ = __truediv__ = __mod__ = __pow__ = __matmul__ = _defer
    __radd__ = __rsub__ = __rmul__ = __rtruediv__ = __rmod__ = __rpow__ = __rmatmul__ = _defer
    __and__ = __or__ = __xor__ = __rand__ = __ror__ = __rxor__ = _defer
    __floordiv__ = __rfloordiv__ = _defer
