"""The values of a graph under construction."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from types import EllipsisType
from typing import TYPE_CHECKING, Any, SupportsIndex, TypeAlias

from onnxmodel.builder.expressions import comparisons, division, rearranging
from onnxmodel.builder.tracing.references import AttributeRef
from onnxmodel.errors import BuildError
from onnxmodel.inference import data_types, declared
from onnxmodel.inference.facts import Fact
from onnxmodel.ir.class_tools.hints import MaybeNone
from onnxmodel.ir.data_types import DataType, DataTypeLike, facts_of
from onnxmodel.ir.elements import arrays, storage
from onnxmodel.ir.types import Dim, Shape, ShapedType, ValueType

if TYPE_CHECKING:
    import numpy.typing as npt

    from onnxmodel.builder.graph_builder import GraphBuilder
    from onnxmodel.builder.scope import Scope
    from onnxmodel.inference.definitions import Definition
    from onnxmodel.ir.tensor import Tensor

Operand: TypeAlias = (
    "Value | AttributeRef | Tensor | npt.ArrayLike | Sequence[Value | float | str | Dim | None]"
    " | list[object]"  # what mypy makes of a list of symbols and numbers
)
Index: TypeAlias = (
    "SupportsIndex | Value | slice | EllipsisType | Sequence[Any] | npt.NDArray[Any] | None"
)


def _binary(op_type: str) -> Callable[[Value, Operand], Value]:
    return lambda self, other: self._apply(op_type, self, other)


def _reflected(op_type: str) -> Callable[[Value, Operand], Value]:
    return lambda self, other: self._apply(op_type, other, self)


class Value:
    """An input, a constant or a node's output, in one `GraphBuilder`.

    Arithmetic, comparison, `@`, `&`, `|`, `^` and `~` add nodes, with ONNX's meaning: `/` on
    integers truncates. `//` and `%` have Python's. `==` adds a node too, so compare values
    themselves with `is`. Indexing follows numpy for integers, slices, `None`, `...` and one
    array of indices.

    You get values from a builder, and never make one yourself.

    Attributes:
        name: Its name in the graph, until `GraphBuilder.output` gives it another.

    Examples:
        >>> x = om.GraphBuilder().input("x", "float32", ["batch", 4])
        >>> (x[:, :2] * 0.5).shape
        ('batch', 2)
    """

    __slots__ = ("_scope", "_stated", "name")
    __array_ufunc__ = None  # so that `array + value` comes to us, not to numpy

    def __init__(self, scope: Scope, name: str, type: ValueType | None) -> None:
        self._scope = scope
        self.name = name
        self._stated = type  # as the caller gave it; `None` if it was worked out

    @property
    def _fact(self) -> Fact:
        if self._scope is self._scope.state.main:
            self._scope.state.refresh(self.name)
        return self._scope.context.facts[self.name]

    @property
    def type(self) -> ValueType | None:
        """Its type and shape, or `None` if not even the type is known."""
        fact, stated = self._fact, self._stated
        if stated is not None and declared.extents(stated) is not None:
            return stated
        shape = declared.spelled_shape(fact, self._scope.state.world.speller)
        return declared.with_shape(stated or fact.type, shape)

    @type.setter
    def type(self, known: ValueType | None) -> None:
        self._scope.state.refresh(self.name)  # or typing it later would undo this
        self._stated, self._scope.context.facts[self.name] = known, declared.stated(known)
        self._scope.declare(self.name, known)

    @property
    def dtype(self) -> DataType | None:
        """The element type of a tensor, if it is known."""
        return self._fact.dtype

    @property
    def shape(self) -> Shape | MaybeNone:
        """A tensor's dimensions, as numbers and as expressions in the inputs' symbols."""
        known = self.type
        return known.shape if isinstance(known, ShapedType) else None

    @property
    def constant(self) -> npt.NDArray[Any] | MaybeNone:
        """Its elements as a read-only array, if they are known before the model runs."""
        if (stored := self._scope.unit.constants.get(self.name)) is not None:
            return stored.numpy()
        if self._fact.tensor and storage.is_large_and_lazy(self._fact.tensor):
            return self._fact.tensor.numpy()
        array = self._fact.constant()
        return None if array is None else arrays.frozen(array.view())

    @property
    def builder(self) -> GraphBuilder:
        """The builder that it belongs to, so that a layer's function needs only its input."""
        return self._scope.state.builder

    @property
    def T(self) -> Value:
        """It with its axes reversed, as in numpy."""
        return self.transpose()

    def transpose(self, *axes: int | Sequence[int]) -> Value:
        """Return it with its axes in another order, as numpy's method does.

        Args:
            *axes: Every axis, one by one or as a list. Without any, they are reversed.

        Returns:
            The transposed value.

        Raises:
            BuildError: They are not an order of all its axes.

        Examples:
            >>> om.GraphBuilder().input("x", "float32", ["n", 2, 3]).transpose(0, -1, 1).shape
            ('n', 3, 2)
        """
        return rearranging.transposed(self, axes)

    def reshape(self, *shape: Operand | None) -> Value:
        """Return it in another shape, as numpy's method does. So 0 is a size, and copies nothing.

        Args:
            *shape: Numbers, symbols and scalar values, one by one or as a list; or a vector value.
                One may be -1.

        Returns:
            The reshaped value.

        Raises:
            BuildError: A symbol is unknown, or there is a 0 below opset 14.

        Examples:
            >>> om.GraphBuilder().input("x", "float32", ["n", 6]).reshape("n", 2, -1).shape
            ('n', 2, 3)
        """
        return rearranging.reshaped(self, shape)

    def astype(self, dtype: DataTypeLike) -> Value:
        """Return it cast to a data type.

        Args:
            dtype: The new element type, such as `"float16"`.

        Returns:
            The output of a new `Cast` node.

        Raises:
            BuildError: The type is unknown, or the opset cannot cast to it.

        Examples:
            >>> print(om.GraphBuilder().input("x", "float32", [2]).astype("int64").dtype)
            int64
        """
        return self._apply("Cast", self, to=dtype)

    def dim(self, axis: int) -> Value:
        """Return the size of an axis as a value, for computing with sizes that are not known yet.

        Args:
            axis: The axis. A negative one counts from the end.

        Returns:
            An int64 scalar.

        Raises:
            BuildError: It has no such axis.

        Examples:
            >>> x = om.GraphBuilder().input("x", "float32", ["n", 4])
            >>> x.reshape(x.dim(0) * 2, 2).shape
            ('2*n', 2)
        """
        from onnxmodel.builder.expressions.dimensions import size_of

        return size_of(self._scope.state, self, axis)

    def __getitem__(self, key: Index | tuple[Index, ...]) -> Value:
        from onnxmodel.builder.expressions.indexing import subscript

        return subscript(self._scope.state, self, key if isinstance(key, tuple) else (key,))

    @property
    def _is_float(self) -> bool:
        return self.dtype is not None and facts_of(self.dtype).kind == "float"

    def __repr__(self) -> str:
        shown = data_types.show(data_types.spell(self._fact.type))
        return f"Value({self.name!r}, {shown or 'unknown'})"

    def __bool__(self) -> bool:
        raise BuildError(f"{self!r} is neither true nor false until the model runs; use op.If")

    def __iter__(self) -> Iterator[Value]:
        raise BuildError(f"{self!r} is one value; ask its operator for more with outputs=")

    def __add_node__(
        self, definition: Definition, inputs: Sequence[Any], keywords: dict[str, Any]
    ) -> Any:
        """How an `Operator` that is called with this value reaches its builder."""
        return self._scope.state.add_node(definition, *inputs, **keywords)

    def _apply(self, op_type: str, *operands: Any, **attributes: Any) -> Value:
        result: Value = self._scope.call(op_type, *operands, **attributes)
        return result

    def _logical(self, op_type: str, *operands: Any) -> Value:
        bitwise = self.dtype not in (DataType.BOOL, None)
        return self._apply(f"Bitwise{op_type}" if bitwise else op_type, *operands)

    __add__, __radd__ = _binary("Add"), _reflected("Add")
    __sub__, __rsub__ = _binary("Sub"), _reflected("Sub")
    __mul__, __rmul__ = _binary("Mul"), _reflected("Mul")
    __truediv__, __rtruediv__ = _binary("Div"), _reflected("Div")
    __pow__, __rpow__ = _binary("Pow"), _reflected("Pow")
    __matmul__, __rmatmul__ = _binary("MatMul"), _reflected("MatMul")
    __lt__, __gt__ = _binary("Less"), _binary("Greater")
    __hash__ = object.__hash__

    def __le__(self, other: Operand) -> Value:
        return comparisons.or_equal("Less", self, other)

    def __ge__(self, other: Operand) -> Value:
        return comparisons.or_equal("Greater", self, other)

    def __eq__(self, other: Operand) -> Value:  # type: ignore[override]
        return NotImplemented if other is None else self._apply("Equal", self, other)

    def __ne__(self, other: Operand) -> Value:  # type: ignore[override]
        return NotImplemented if other is None else ~(self == other)

    def __mod__(self, other: Operand) -> Value:
        return division.modulo(self, self, other)

    def __rmod__(self, other: Operand) -> Value:
        return division.modulo(self, other, self)

    def __floordiv__(self, other: Operand) -> Value:
        return division.floor_divide(self, self, other)

    def __rfloordiv__(self, other: Operand) -> Value:
        return division.floor_divide(self, other, self)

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
