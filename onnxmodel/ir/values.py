"""Sequences, maps and optionals as data: the inputs and outputs of a model that are not tensors."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from attrs import field, frozen

from onnxmodel.errors import TensorError, with_article
from onnxmodel.ir.class_tools import convert
from onnxmodel.ir.class_tools.fields import our_base
from onnxmodel.ir.data_types import DataType, data_type
from onnxmodel.ir.enums import ValueKind, value_kind
from onnxmodel.ir.record import Message
from onnxmodel.ir.sparse import SparseTensor
from onnxmodel.ir.tensor import Tensor


def _tensor_tuple(value: Iterable[Tensor]) -> tuple[Tensor, ...]:
    return convert.items_of(Tensor, value)


def _sparse_tensor_tuple(value: Iterable[SparseTensor]) -> tuple[SparseTensor, ...]:
    return convert.items_of(SparseTensor, value)


def _sequence_value_tuple(value: Iterable[SequenceValue]) -> tuple[SequenceValue, ...]:
    return convert.items_of(SequenceValue, value)


def _map_value_tuple(value: Iterable[MapValue]) -> tuple[MapValue, ...]:
    return convert.items_of(MapValue, value)


def _optional_value_tuple(value: Iterable[OptionalValue]) -> tuple[OptionalValue, ...]:
    return convert.items_of(OptionalValue, value)


@frozen(eq=False, repr=False, getstate_setstate=False)
class SequenceValue(Message):
    """A list of values. `elem_type` says which of the other fields holds them.

    Attributes:
        elem_type: The kind of its items.
        name: The value's name.
        tensors: The items, if they are tensors.
        sparse_tensors: The items, if they are sparse tensors.
        sequences: The items, if they are sequences.
        maps: The items, if they are maps.
        optionals: The items, if they are optionals.

    Examples:
        >>> om.SequenceValue("tensor", tensors=[om.Tensor.from_numpy([0.5])]).to_python()
        [array([0.5])]
    """

    elem_type: ValueKind = field(default=ValueKind.UNDEFINED, converter=value_kind)
    name: str = field(default="", converter=convert.text, kw_only=True)
    tensors: tuple[Tensor, ...] = field(default=(), converter=_tensor_tuple, kw_only=True)
    sparse_tensors: tuple[SparseTensor, ...] = field(
        default=(), converter=_sparse_tensor_tuple, kw_only=True
    )
    sequences: tuple[SequenceValue, ...] = field(
        default=(), converter=_sequence_value_tuple, kw_only=True
    )
    maps: tuple[MapValue, ...] = field(default=(), converter=_map_value_tuple, kw_only=True)
    optionals: tuple[OptionalValue, ...] = field(
        default=(), converter=_optional_value_tuple, kw_only=True
    )

    @classmethod
    def from_python(cls, items: Iterable[Any], name: str = "") -> SequenceValue:
        """Make a sequence from Python's values.

        Args:
            items: Arrays, lists or dicts, all of one kind. If any is `None`, all become optionals.
            name: The value's name.

        Returns:
            The sequence.

        Raises:
            TypeError: The items are of several kinds.

        Examples:
            >>> om.SequenceValue.from_python([np.zeros(2), np.ones(3)]).tensors[1].shape
            (3,)
        """
        given = convert.items(items)
        if any(item is None for item in given):
            given = tuple(OptionalValue.from_python(item) for item in given)
        values = [_from_python(item) for item in given]
        kinds = {_KINDS[our_base(type(value))] for value in values} or {ValueKind.TENSOR}
        if len(kinds) > 1:
            raise TypeError(f"a sequence has one kind of item, got {sorted(map(str, kinds))}")
        (kind,) = kinds
        return cls(kind, **_named(name), **{f"{kind}s": values})  # type: ignore[arg-type]

    def to_python(self) -> list[Any]:
        """Read the items as Python's values.

        Returns:
            A list of arrays, lists, dicts or `None`s.

        Raises:
            TensorError: It holds another kind than `elem_type` says, or a tensor cannot be read.

        Examples:
            >>> om.SequenceValue.from_python([np.ones(2), None]).to_python()
            [array([1., 1.]), None]
        """
        return [_to_python(item) for item in _contents(self, "s") or ()]


@frozen(eq=False, repr=False, getstate_setstate=False)
class MapValue(Message):
    """A map: `keys` or `string_keys`, as `key_type` says, with one of `values` for each.

    Attributes:
        key_type: The type of the keys: strings, or a type of integers.
        name: The value's name.
        keys: The keys, if they are integers.
        string_keys: The keys, if they are strings.
        values: The value of each key, in the same order.

    Examples:
        >>> values = om.SequenceValue.from_python([np.ones(1)])
        >>> om.MapValue("int64", keys=[7], values=values).to_python()
        {7: array([1.])}
    """

    key_type: DataType = field(default=DataType.UNDEFINED, converter=data_type)
    name: str = field(default="", converter=convert.text, kw_only=True)
    keys: tuple[int, ...] = field(default=(), converter=convert.int64s, kw_only=True)
    string_keys: tuple[str, ...] = field(default=(), converter=convert.texts_or_bytes, kw_only=True)
    values: SequenceValue | None = field(default=None, kw_only=True)

    @classmethod
    def from_python(cls, items: Mapping[Any, Any], name: str = "") -> MapValue:
        """Make a map from a dict.

        Args:
            items: The keys are all integers or all strings. The values are arrays, lists or dicts.
            name: The value's name.

        Returns:
            The map.

        Raises:
            TypeError: The keys or the values are of several kinds.

        Examples:
            >>> om.MapValue.from_python({"cat": 0.9, "dog": 0.1}).string_keys
            ('cat', 'dog')
        """
        keys, values = list(items), SequenceValue.from_python(items.values())
        if keys and isinstance(keys[0], str | bytes):
            return cls(DataType.STRING, string_keys=keys, values=values, **_named(name))
        key_type = getattr(keys[0], "dtype", DataType.INT64) if keys else DataType.INT64
        return cls(key_type, keys=keys, values=values, **_named(name))

    def to_python(self) -> dict[Any, Any]:
        """Read the map as Python's values.

        Returns:
            A dict of arrays, lists, dicts or `None`s.

        Raises:
            TensorError: There are not as many keys as values, or a value cannot be read.

        Examples:
            >>> om.MapValue.from_python({"cat": np.ones(2)}).to_python()
            {'cat': array([1., 1.])}
        """
        keys = self.string_keys if self.key_type is DataType.STRING else self.keys
        values = self.values.to_python() if self.values else []
        if len(keys) != len(values):
            raise TensorError(f"map {self.name!r} has {len(keys)} keys and {len(values)} values")
        return dict(zip(keys, values, strict=True))


@frozen(eq=False, repr=False, getstate_setstate=False)
class OptionalValue(Message):
    """A value or nothing. `elem_type` says which of the other fields would hold it.

    Attributes:
        elem_type: The kind of the value.
        name: The value's name.
        tensor: The value if it is a tensor, or else `None`.
        sparse_tensor: The same for a sparse tensor.
        sequence: The same for a sequence.
        map: The same for a map.
        optional: The same for another optional.

    Examples:
        >>> om.OptionalValue("tensor").to_python() is None
        True
    """

    elem_type: ValueKind = field(default=ValueKind.UNDEFINED, converter=value_kind)
    name: str = field(default="", converter=convert.text, kw_only=True)
    tensor: Tensor | None = field(default=None, kw_only=True)
    sparse_tensor: SparseTensor | None = field(default=None, kw_only=True)
    sequence: SequenceValue | None = field(default=None, kw_only=True)
    map: MapValue | None = field(default=None, kw_only=True)
    optional: OptionalValue | None = field(default=None, kw_only=True)

    @classmethod
    def from_python(cls, item: Any, name: str = "") -> OptionalValue:
        """Make an optional from a Python value.

        Args:
            item: An array, a list, a dict or `None`.
            name: The value's name.

        Returns:
            The optional, which is empty for `None`.

        Raises:
            TypeError: ONNX has no type for the item.

        Examples:
            >>> om.OptionalValue.from_python(np.ones(2)).tensor.shape
            (2,)
        """
        if item is None:
            return cls(ValueKind.UNDEFINED, **_named(name))
        value = _from_python(item)
        kind = _KINDS[our_base(type(value))]
        return cls(kind, **_named(name), **{str(kind): value})

    def to_python(self) -> Any:
        """Read what it holds as a Python value.

        Returns:
            An array, a list or a dict, or `None` if it is empty.

        Raises:
            TensorError: It holds another kind than `elem_type` says, or a tensor cannot be read.

        Examples:
            >>> om.OptionalValue.from_python(np.ones(2)).to_python()
            array([1., 1.])
        """
        value = _contents(self, "")
        return None if value is None else _to_python(value)


_KINDS: dict[type, ValueKind] = {
    Tensor: ValueKind.TENSOR,
    SparseTensor: ValueKind.SPARSE_TENSOR,
    SequenceValue: ValueKind.SEQUENCE,
    MapValue: ValueKind.MAP,
    OptionalValue: ValueKind.OPTIONAL,
}


def _named(name: str) -> dict[str, Any]:
    """The argument for a name. An empty one that was passed would be written out."""
    return {"name": name} if name != "" else {}


def _contents(holder: SequenceValue | OptionalValue, plural: str) -> Any:
    """The field that `elem_type` names. `plural` is the ending of a sequence's fields."""
    for kind in _KINDS.values():
        if kind != holder.elem_type and getattr(holder, f"{kind}{plural}"):
            raise TensorError(
                f"{holder.name!r} is declared as {holder.elem_type} but holds {with_article(kind)}"
            )
    return getattr(holder, f"{holder.elem_type}{plural}", None)


def _from_python(item: Any) -> Any:
    if isinstance(item, tuple(_KINDS)):
        return item
    if isinstance(item, Mapping):
        return MapValue.from_python(item)
    if isinstance(item, list | tuple):
        return SequenceValue.from_python(item)
    return Tensor.from_numpy(item)


def _to_python(value: Any) -> Any:
    return value.numpy() if isinstance(value, Tensor | SparseTensor) else value.to_python()
