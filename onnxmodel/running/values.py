"""What goes into a model and comes out: arrays, and lists and dicts of them."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np

from onnxmodel.analysis import scopes
from onnxmodel.errors import RunError, with_article
from onnxmodel.inference import declared
from onnxmodel.ir.data_types import DataType
from onnxmodel.ir.elements import arrays, casting
from onnxmodel.ir.graph import ValueInfo
from onnxmodel.ir.model import Model
from onnxmodel.ir.types import MapType, OptionalType, SequenceType, TensorType, ValueType
from onnxmodel.ops.signatures import nearest
from onnxmodel.views import text

Values: TypeAlias = dict[str, Any]
Runner: TypeAlias = Callable[[Model, Values], Mapping[str, Any]]


def required_inputs(model: Model) -> list[ValueInfo]:
    """Those with no initializer to stand in for them."""
    graph = scopes.main_graph(model)
    defaults = {tensor.name for tensor in scopes.constants(graph)}
    return [info for info in graph.inputs if info.name not in defaults]


def checked_feeds(model: Model, feeds: Mapping[str, Any]) -> Values:
    """The feeds as arrays of their inputs' types. Some may be missing."""
    if not isinstance(feeds, Mapping):
        raise TypeError(f"expected a dict of input names and arrays, got {type(feeds).__name__}")
    types = {info.name: info.type for info in scopes.main_graph(model).inputs}
    checked = {}
    for name, feed in feeds.items():
        if name not in types:
            hint = nearest(str(name), types) or f"; it has {scopes.listing(types) or 'none'}"
            raise RunError(f"the model has no input {name!r}{hint}")
        try:
            checked[name] = _fitted(feed, types[name])
        except (TypeError, ValueError, OverflowError) as error:
            wanted = text.value_type(types[name])
            raise RunError(f"the input {name!r} takes {wanted}, but {error}") from None
    return checked


def _fitted(feed: Any, known: ValueType | None) -> Any:
    if isinstance(known, OptionalType):
        return None if feed is None else _fitted(feed, known.elem_type)
    if isinstance(known, SequenceType):
        if not isinstance(feed, list | tuple):
            raise TypeError(f"its feed is {with_article(type(feed).__name__)} and not a list")
        return [_fitted(item, known.elem_type) for item in feed]
    if not isinstance(known, TensorType):
        return feed
    array, extents = _as_array(feed, known.dtype), declared.extents(known)
    pairs = zip(extents or (), array.shape, strict=False)
    has_other_size = any(isinstance(extent, int) and extent != size for extent, size in pairs)
    if has_other_size or (extents is not None and len(extents) != array.ndim):
        raise ValueError(f"its feed has the shape {list(array.shape)}")
    return array


def _as_array(feed: Any, dtype: DataType) -> arrays.Array:
    """Python's numbers take the input's type, if it holds them. An array must have it already."""
    array = casting.as_array(feed, None)
    if feed is None:
        raise TypeError("its feed is None")
    if DataType(array.dtype) is dtype:
        if dtype is DataType.STRING:
            return array.astype(str).astype(object) if array.dtype.kind != "O" else array
        return np.asarray(array, dtype.numpy(), order="C")  # in this machine's byte order
    are_numbers = array.dtype.kind in "biuf" and dtype.bits > 0
    if hasattr(feed, "dtype") or (array.size and not are_numbers):
        raise TypeError(f"its feed is {DataType(array.dtype)}")
    converted, is_lost = arrays.cast(array, dtype)
    if is_lost.any():
        raise ValueError(f"its feed has {array[is_lost].flat[0]}")
    return converted


def type_of(value: Any) -> ValueType | None:
    """The type of a value that a runner gave, as far as that shows it."""
    if isinstance(value, list):
        item = type_of(value[0]) if value else None
        return SequenceType(TensorType(item.dtype) if isinstance(item, TensorType) else item)
    if isinstance(value, dict):
        key, first = next(iter(value.items()), (0, 0.0))
        item_type = TensorType("float32" if isinstance(first, float) else np.asarray(first).dtype)
        return MapType("string" if isinstance(key, str) else "int64", item_type)
    return None if value is None else TensorType(np.asarray(value).dtype, np.shape(value))


def converted(value: Any, known: ValueType | None) -> Any:
    """A value in the data type of `known`, for a model that computes in another."""
    inner = declared.innermost(known)
    if isinstance(value, list):
        return [converted(item, known) for item in value]
    if not (isinstance(value, np.ndarray) and inner and inner.dtype.bits and value.dtype != object):
        return value
    return value if DataType(value.dtype) is inner.dtype else arrays.cast(value, inner.dtype)[0]
