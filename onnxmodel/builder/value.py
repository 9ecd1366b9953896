"""The values of a graph under construction."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NoReturn, TypeAlias

from attrs import frozen

from onnxmodel.errors import BuildError
from onnxmodel.inference import data_types
from onnxmodel.ir.data_types import DataType
from onnxmodel.ir.enums import AttributeType
from onnxmodel.ir.types import Shape, ShapedType, ValueType

if TYPE_CHECKING:
    import numpy.typing as npt

    from onnxmodel.builder.scope import Scope
    from onnxmodel.ir.tensor import Tensor

Operand: TypeAlias = "Value | AttributeRef | Tensor | npt.ArrayLike"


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
        return NotImplemented if isinstance(other, Value) else self._refuse()

    __bool__ = __hash__ = __index__ = __float__ = __round__ = _refuse
    __neg__ = __abs__ = __invert__ = __len__ = __iter__ = __getitem__ = __contains__ = _refuse
    __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = _defer
    __add__ = __sub__ = __mul__ = __truediv__ = __mod__ = __pow__ = __matmul__ = _defer
    __radd__ = __rsub__ = __rmul__ = __rtruediv__ = __rmod__ = __rpow__ = __rmatmul__ = _defer
    __and__ = __or__ = __xor__ = __rand__ = __ror__ = __rxor__ = _defer
    __floordiv__ = __rfloordiv__ = _refuse


def _binary(op_type: str) -> Callable[[Value, Operand], Value]:
    return lambda self, other: self._apply(op_type, self, other)


def _reflected(op_type: str) -> Callable[[Value, Operand], Value]:
    return lambda self, other: self._apply(op_type, other, self)


class Value:
    """An input, a constant or a node's output, in one `GraphBuilder`.

    Arithmetic, comparison, `@`, `&`, `|`, `^` and `~` add nodes, with ONNX's meaning: `/` on
    integers truncates. `==` adds a node too, so compare values themselves with `is`.

    Attributes:
        name: Its name in the graph, until `GraphBuilder.output` gives it another.
        type: Its type, or `None` if that is not known.
    """

    __slots__ = ("_scope", "name", "type")
    __array_ufunc__ = None  # so that `array + value` comes to us, not to numpy

    def __init__(self, scope: Scope, name: str, type: ValueType | None) -> None:
        self._scope = scope
        self.name = name
        self.type = type

    @property
    def dtype(self) -> DataType | None:
        """The element type of a tensor, if it is known."""
        return data_types.dtype_of(self.type)

    @property
    def shape(self) -> Shape | None:
        """Known for inputs and constants, and for the rest with `GraphBuilder(infer=True)`."""
        return self.type.shape if isinstance(self.type, ShapedType) else None

    @property
    def _is_float(self) -> bool:
        return self.dtype is not None and self.dtype._facts.kind == "float"

    def __repr__(self) -> str:
        return f"Value({self.name!r}, {data_types.show(data_types.spell(self.type)) or 'unknown'})"

    def __bool__(self) -> bool:
        raise BuildError(f"{self!r} is neither true nor false until the model runs; use op.If")

    def __iter__(self) -> Iterator[Value]:
        raise BuildError(f"{self!r} is one value; ask its operator for more with outputs=")

    def _apply(self, op_type: str, *operands: Any, **attributes: Any) -> Value:
        result: Value = self._scope.call(op_type, *operands, **attributes)
        return result

    def _logical(self, op_type: str, *operands: Any) -> Value:
        bitwise = self.dtype not in (DataType.BOOL, None)
        return self._apply(f"Bitwise{op_type}" if bitwise else op_type, *operands)

    def _modulo(self, left: Operand, right: Operand) -> Value:
        if self.dtype is None or self._is_float:
            # Mod on floats takes the sign of the dividend, and Python's % that of the divisor.
            rest = self._apply("Mod", left, right, fmod=1)
            opposite = self._apply("Sign", rest) * right < 0
            return self._apply("Where", opposite, rest + right, rest)
        return self._apply("Mod", left, right)

    __add__, __radd__ = _binary("Add"), _reflected("Add")
    __sub__, __rsub__ = _binary("Sub"), _reflected("Sub")
    __mul__, __rmul__ = _binary("Mul"), _reflected("Mul")
    __truediv__, __rtruediv__ = _binary("Div"), _reflected("Div")
    __pow__, __rpow__ = _binary("Pow"), _reflected("Pow")
    __matmul__, __rmatmul__ = _binary("MatMul"), _reflected("MatMul")
    __lt__, __le__ = _binary("Less"), _binary("LessOrEqual")
    __gt__, __ge__ = _binary("Greater"), _binary("GreaterOrEqual")
    __hash__ = object.__hash__

    def __eq__(self, other: Operand) -> Value:  # type: ignore[override]
        return NotImplemented if other is None else self._apply("Equal", self, other)

    def __ne__(self, other: Operand) -> Value:  # type: ignore[override]
        return NotImplemented if other is None else ~(self == other)

    def __mod__(self, other: Operand) -> Value:
        return self._modulo(self, other)

    def __rmod__(self, other: Operand) -> Value:
        return self._modulo(other, self)

    def __neg__(self) -> Value:
        return self._apply("Neg", self)

    def __abs__(self) -> Value:
        return self._apply("Abs", self)

    def __invert__(self) -> Value:
        return self._logical("Not", self)

    def __and__(self, other: Operand) -> Value:
        return self._logical("And", self, other)

    def __or__(self, other: Operand) -> Value:
        return self._logical("Or", self, other)

    def __xor__(self, other: Operand) -> Value:
        return self._logical("Xor", self, other)

    __rand__, __ror__, __rxor__ = __and__, __or__, __xor__
