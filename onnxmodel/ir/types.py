"""The types of values, and shapes."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING, SupportsIndex, TypeAlias

from attrs import field, frozen

from onnxmodel.ir.class_tools import convert
from onnxmodel.ir.class_tools.hints import MaybeNone, opaque
from onnxmodel.ir.data_types import DataType, data_type
from onnxmodel.ir.record import Message, put

if TYPE_CHECKING:
    # Nearly every value is a tensor, so checkers take it for one until `isinstance` says more.
    TypeField: TypeAlias = "TensorType | MaybeNone"
    ShapeField: TypeAlias = "Shape | MaybeNone"
    ExtentField: TypeAlias = int | str | None
else:
    TypeField = opaque("ValueType | None")
    ShapeField = opaque("tuple[int | str | Dim | None, ...] | None")
    ExtentField = opaque("int | str | None")


def extent(value: SupportsIndex | str | None) -> int | str | None:
    if value is None:
        return None
    return convert.text(value) if isinstance(value, str) else convert.int64(value)


@frozen(eq=False, repr=False, getstate_setstate=False)
class Dim(Message):
    """A dimension with a denotation. In a shape, any other is a plain `int`, `str` or `None`.

    Attributes:
        value: A number, a symbol, or `None` if the size is unknown.
        denotation: What the axis means, such as `"DATA_BATCH"`.

    Examples:
        >>> shape = om.TensorType("float32", [om.Dim("n", "DATA_BATCH"), om.Dim(4)]).shape
        >>> shape[0].denotation, shape[1]
        ('DATA_BATCH', 4)
    """

    value: ExtentField = field(default=None, converter=extent)
    denotation: str = field(default="", converter=convert.text)


Shape = tuple[int | str | Dim | None, ...]
ShapeLike = Iterable[SupportsIndex | str | Dim | None]


def simplest(dim: Dim) -> int | str | Dim | None:
    """The form that a dimension has in a shape."""
    return dim if dim.denotation or dim.unknown_fields else dim.value


def blank_axes(dims: Iterable[object]) -> set[int]:
    """The axes that `simplest` makes plain although their empty denotation was written out."""
    return {
        i for i, d in enumerate(dims) if isinstance(d, Dim) and d._flipped and not d.unknown_fields
    }


def plain(dim: int | str | Dim | None) -> int | str | None:
    """A dimension without its denotation."""
    return dim.value if isinstance(dim, Dim) else dim


def shape(value: ShapeLike | None) -> Shape | None:
    if value is None:
        return None
    return tuple(simplest(d) if isinstance(d, Dim) else extent(d) for d in convert.items(value))


@frozen(eq=False, repr=False, getstate_setstate=False)
class ValueType(Message):
    """The base of the six kinds of type.

    A plain `ValueType` is a type of no known kind: an empty one, or one from a later IR.

    Attributes:
        denotation: What the value means, such as `"IMAGE"`, or empty.

    Examples:
        >>> isinstance(om.TensorType("float32", [2]), om.ValueType)
        True
    """

    denotation: str = field(default="", converter=convert.text, kw_only=True)


def optional_type(value: ValueType | None) -> ValueType | None:
    return convert.optional(ValueType, value)


@frozen(eq=False, repr=False, getstate_setstate=False)
class KindedType(ValueType):
    """A type of a known kind. Files nest the kind in the type, and each has unknown fields."""

    kind_unknown_fields: bytes = field(default=b"", converter=convert.binary, kw_only=True)


@frozen(eq=False, repr=False, getstate_setstate=False)
class ShapedType(KindedType):
    """What dense and sparse tensor types share.

    The integers in `_flipped` are the axes whose empty denotation was written out.
    """

    dtype: DataType = field(default=DataType.UNDEFINED, converter=data_type)
    shape: ShapeField = field(default=None, converter=shape)
    shape_unknown_fields: bytes = field(default=b"", converter=convert.binary, kw_only=True)

    def _settle(self, given: Collection[str]) -> None:
        if "shape" in given:
            put(self, "_flipped", frozenset(x for x in self._flipped if isinstance(x, str)))
        if self.shape is None and self.shape_unknown_fields:
            raise ValueError("shape_unknown_fields needs a shape; set it to b'' as well")


@frozen(eq=False, repr=False, getstate_setstate=False)
class TensorType(ShapedType):
    """A dense tensor: `TensorType("float32", ["batch", 4])`.

    Attributes:
        dtype (DataType): The element type.
        shape (tuple | None): `None` if the rank is unknown, or else a tuple of `int`, `str` (a
            symbol), `None` (unknown) and `Dim`.
        kind_unknown_fields: Like `unknown_fields`, for the inner message that files keep this kind
            of type in.
        shape_unknown_fields: The same for the shape's message.

    Examples:
        >>> om.TensorType("float32", ["batch", None, 4]).shape
        ('batch', None, 4)
    """


@frozen(eq=False, repr=False, getstate_setstate=False)
class SparseTensorType(ShapedType):
    """A sparse tensor, with the same fields as `TensorType`.

    Attributes:
        dtype (DataType): The element type.
        shape (tuple | None): The shape of the dense tensor, or `None` if the rank is unknown.
        kind_unknown_fields: Like `unknown_fields`, for the inner message that files keep this kind
            of type in.
        shape_unknown_fields: The same for the shape's message.

    Examples:
        >>> om.SparseTensorType("float32", [1000, 1000]).shape
        (1000, 1000)
    """


@frozen(eq=False, repr=False, getstate_setstate=False)
class SequenceType(KindedType):
    """A sequence of values of one type.

    Attributes:
        elem_type: The type of each item.
        kind_unknown_fields: Like `unknown_fields`, for the inner message that files keep this kind
            of type in.

    Examples:
        >>> om.SequenceType(om.TensorType("float32", ["n"])).elem_type.shape
        ('n',)
    """

    elem_type: TypeField = field(default=None, converter=optional_type)


@frozen(eq=False, repr=False, getstate_setstate=False)
class MapType(KindedType):
    """A map from integers or strings to values of one type.

    Attributes:
        key_type: The type of the keys.
        value_type: The type of the values.
        kind_unknown_fields: Like `unknown_fields`, for the inner message that files keep this kind
            of type in.

    Examples:
        >>> print(om.MapType("int64", om.TensorType("float32", [])).key_type)
        int64
    """

    key_type: DataType = field(default=DataType.UNDEFINED, converter=data_type)
    value_type: TypeField = field(default=None, converter=optional_type)


@frozen(eq=False, repr=False, getstate_setstate=False)
class OptionalType(KindedType):
    """A value that may be absent.

    Attributes:
        elem_type: The type that it has when it is there.
        kind_unknown_fields: Like `unknown_fields`, for the inner message that files keep this kind
            of type in.

    Examples:
        >>> om.OptionalType(om.TensorType("float32", [4])).elem_type.shape
        (4,)
    """

    elem_type: TypeField = field(default=None, converter=optional_type)


@frozen(eq=False, repr=False, getstate_setstate=False)
class OpaqueType(KindedType):
    """A type that only a runtime understands.

    Attributes:
        domain: Whose type it is.
        name: Its name in that domain.
        kind_unknown_fields: Like `unknown_fields`, for the inner message that files keep this kind
            of type in.

    Examples:
        >>> om.ValueInfo("state", om.OpaqueType("com.example", "Handle")).type.name
        'Handle'
    """

    domain: str = field(default="", converter=convert.text)
    name: str = field(default="", converter=convert.text)
