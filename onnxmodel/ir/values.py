"""Sequences, maps and optionals as data: the inputs and outputs of a model that are not tensors."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from attrs import field, frozen

from onnxmodel.errors import TensorError
from onnxmodel.ir.class_tools import convert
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
    """A list of values. `elem_type` says which of the other fields holds them."""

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
        """Make a sequence of arrays, lists or dicts. If any item is `None`, all are optionals."""
        given = convert.items(items)
        if any(item is None for item in given):
            given = tuple(OptionalValue.from_python(item) for item in given)
        values = [_from_python(item) for item in given]
        kinds = {_KINDS[type(value)] for value in values} or {ValueKind.TENSOR}
        if len(kinds) > 1:
            raise TypeError(f"a sequence has one kind of item, got {sorted(map(str, kinds))}")
        (kind,) = kinds
        return cls(kind, **_named(name), **{f"{kind}s": values})  # type: ignore[arg-type]

    def to_python(self) -> list[Any]:
        """Return a list of arrays, lists, dicts or `None`s."""
        return [_to_python(item) for item in _contents(self, "s") or ()]


@frozen(eq=False, repr=False, getstate_setstate=False)
class MapValue(Message):
    """A map: `keys` or `string_keys`, as `key_type` says, with one of `values` for each."""

    key_type: DataType = field(default=DataType.UNDEFINED, converter=data_type)
    name: str = field(default="", converter=convert.text, kw_only=True)
    keys: tuple[int, ...] = field(default=(), converter=convert.int64s, kw_only=True)
    string_keys: tuple[str, ...] = field(default=(), converter=convert.texts_or_bytes, kw_only=True)
    values: SequenceValue | None = field(default=None, kw_only=True)

    @classmethod
    def from_python(cls, items: Mapping[Any, Any], name: str = "") -> MapValue:
        """Make a map from a dict whose keys are all integers or all strings."""
        keys, values = list(items), SequenceValue.from_python(items.values())
        if keys and isinstance(keys[0], str | bytes):
            return cls(DataType.STRING, string_keys=keys, values=values, **_named(name))
        key_type = getattr(keys[0], "dtype", DataType.INT64) if keys else DataType.INT64
        return cls(key_type, keys=keys, values=values, **_named(name))

    def to_python(self) -> dict[Any, Any]:
        """Return a dict."""
        keys = self.string_keys if self.key_type is DataType.STRING else self.keys
        values = self.values.to_python() if self.values else []
        if len(keys) != len(values):
            raise TensorError(f"map {self.name!r} has {len(keys)} keys and {len(values)} values")
        return dict(zip(keys, values, strict=True))


@frozen(eq=False, repr=False, getstate_setstate=False)
class OptionalValue(Message):
    """A value or nothing. `elem_type` says which of the other fields would hold it."""

    elem_type: ValueKind = field(default=ValueKind.UNDEFINED, converter=value_kind)
    name: str = field(default="", converter=convert.text, kw_only=True)
    tensor: Tensor | None = field(default=None, kw_only=True)
    sparse_tensor: SparseTensor | None = field(default=None, kw_only=True)
    sequence: SequenceValue | None = field(default=None, kw_only=True)
    map: MapValue | None = field(default=None, kw_only=True)
    optional: OptionalValue | None = field(default=None, kw_only=True)

    @classmethod
    def from_python(cls, item: Any, name: str = "") -> OptionalValue:
        """Make an optional from an array, a list, a dict or `None`."""
        if item is None:
            return cls(ValueKind.UNDEFINED, **_named(name))
        value = _from_python(item)
        kind = _KINDS[type(value)]
        return cls(kind, **_named(name), **{str(kind): value})

    def to_python(self) -> Any:
        """Return an array, a list, a dict or `None`."""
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
    return {"name": name} if name != "" else {}


def _contents(holder: SequenceValue | OptionalValue, plural: str) -> Any:
    for kind in _KINDS.values():
        if kind != holder.elem_type and getattr(holder, f"{kind}{plural}"):
            raise TensorError(
                f"{holder.name!r} is declared as {holder.elem_type} but holds a {kind}"
            )
    return getattr(holder, f"{holder.elem_type}{plural}", None)


def _from_python(item: Any) -> Any:
    if type(item) in _KINDS:
        return item
    if isinstance(item, Mapping):
        return MapValue.from_python(item)
    if isinstance(item, list | tuple):
        return SequenceValue.from_python(item)
    return Tensor.from_numpy(item)


def _to_python(value: Any) -> Any:
    return value.numpy() if isinstance(value, Tensor | SparseTensor) else value.to_python()
