"""Hypothesis strategies for objects of the model."""

from __future__ import annotations

import functools
import math
import struct
from typing import Any, TypeVar

import ml_dtypes  # noqa: F401  (now, since importing it in a test would miss Hypothesis's deadline)
from hypothesis import strategies as st

from onnxmodel.codec import wire
from onnxmodel.codec.adapters import AttributeAdapter
from onnxmodel.codec.layout import RANGES, Field, Layout, Scalar
from onnxmodel.codec.table import LAYOUTS, ROOTS, layout_of
from onnxmodel.ir.attribute import Attribute
from onnxmodel.ir.blob import Blob, MemoryBlob
from onnxmodel.ir.class_tools.convert import from_bytes
from onnxmodel.ir.data_types import DataType, DataTypeLike
from onnxmodel.ir.elements import floats, storage
from onnxmodel.ir.enums import AttributeType
from onnxmodel.ir.model import Model
from onnxmodel.ir.record import Message
from onnxmodel.ir.tensor import Tensor
from onnxmodel.testing.runnable import runnable_models
from onnxmodel.testing.samples import assemble

__all__ = ["messages", "models", "runnable_models", "tensors"]

M = TypeVar("M", bound=Message)
_DEPTH = 6
# A varint, a string, both fixed widths and a group, under numbers that ONNX does not use.
_UNKNOWN = [bytes.fromhex(x) for x in ("f80701", "fa0702ff00", "fd0701020304", "f907" + "80" * 8)]
_UNKNOWN += [bytes.fromhex("fb070805fc07"), b"\xf0\x07" + wire.varint(-1)]


def messages(cls: type[M] | None = None, *, plain: bool = False) -> st.SearchStrategy[M]:
    """Objects of a class, or of any class, that reach every field. They need not pass `check`.

    Args:
        cls: The class, such as `Node`. By default, any.
        plain: Leave out what standard JSON would lose: unknown fields, NaN payloads and text that
            is not UTF-8.

    Returns:
        A strategy for Hypothesis.

    Raises:
        TypeError: `cls` is not one of the model's classes.

    Examples:
        >>> from hypothesis import given
        >>> from onnxmodel.testing.strategies import messages
        >>> @given(messages(om.Node))
        ... def test_a_node_survives(node):
        ...     assert om.loads(om.dumps(node), type=om.Node) == node
    """
    if cls is None:
        return st.one_of([_message(layout, _DEPTH, plain) for layout in ROOTS.values()])
    layout = layout_of(cls)
    if layout.cls is cls:
        return _message(layout, _DEPTH, plain)
    # A kind of type, such as `TensorType`, is a message inside `TypeProto`.
    kind = next(f for f in layout.fields if f.is_message and LAYOUTS[f.type].cls is cls)
    return _message(LAYOUTS[kind.type], _DEPTH, plain)


def models(*, plain: bool = False) -> st.SearchStrategy[Model]:
    """Models that reach every field, as from `messages(Model)`. They need not pass `check`.

    Args:
        plain: Leave out what standard JSON would lose.

    Returns:
        A strategy for Hypothesis.

    Examples:
        >>> from hypothesis import given
        >>> from onnxmodel.testing.strategies import models
        >>> @given(models())
        ... def test_a_model_survives(model):
        ...     assert om.loads(om.dumps(model)) == model
    """
    return messages(Model, plain=plain)


@st.composite
def tensors(draw: st.DrawFn, dtype: DataTypeLike | None = None) -> Tensor:
    """Small tensors whose data fits their shape.

    Args:
        dtype: Their data type. By default, any.

    Returns:
        A strategy for Hypothesis.

    Raises:
        ValueError: `dtype` names no data type. This comes when the first tensor is drawn.

    Examples:
        >>> from hypothesis import given
        >>> from onnxmodel.testing.strategies import tensors
        >>> @given(tensors("float32"))
        ... def test_a_tensor_can_be_read(tensor):
        ...     assert tensor.numpy().shape == tensor.shape
    """
    chosen = draw(st.sampled_from(list(DataType)[1:])) if dtype is None else DataType(dtype)
    shape = tuple(draw(st.lists(st.integers(0, 3), max_size=3)))
    count, size = math.prod(shape), storage.raw_size(chosen, shape)
    if chosen is DataType.STRING:
        return Tensor(chosen, shape, string_data=[draw(st.text(max_size=4)) for _ in range(count)])
    data = draw(st.binary(min_size=size, max_size=size))
    if chosen is DataType.BOOL:
        data = bytes(byte & 1 for byte in data)
    return Tensor(chosen, shape, raw_data=data)


@functools.cache
def _item(field: Field, depth: int, plain: bool) -> st.SearchStrategy[Any]:
    if field.is_message:
        return _message(LAYOUTS[field.type], depth - 1, plain)
    if field.codes:
        known = st.sampled_from([int(code) for code in field.codes])
        return known if field.type is Scalar.ENUM else known | st.integers(-2, 200)
    if field.is_text:
        texts = st.text(max_size=5)
        return texts if plain else texts | st.binary(max_size=3).map(from_bytes)
    if field.type is Scalar.BYTES:
        return st.binary(max_size=8).map(MemoryBlob if field.holds is Blob else bytes)
    if field.type in RANGES:
        return st.integers(0, 3) | st.integers(*RANGES[field.type])
    is_float = field.type is Scalar.FLOAT
    usual = st.floats(width=32 if is_float else 64, allow_nan=False) | st.just(math.nan)
    nans = st.binary(min_size=2, max_size=2).map(_float_nan if is_float else _double_nan)
    return usual if plain else usual | nans


def _float_nan(payload: bytes) -> float:
    return floats.unpack(payload + b"\x80\xff")[0]


def _double_nan(payload: bytes) -> float:
    nan: float = struct.unpack("<d", payload * 3 + b"\xf0\x7f")[0]
    return nan


@functools.cache
def _message(layout: Layout, depth: int, plain: bool) -> st.SearchStrategy[Any]:
    fields = [field for field in layout.fields if depth > 0 or not field.is_message]
    subsets = st.lists(st.sampled_from(fields), unique=True, max_size=5) if fields else st.just([])
    if depth == _DEPTH:  # sampling alone would need many more examples to meet every field
        subsets |= st.permutations(fields)
    unknown: st.SearchStrategy[list[bytes]] = st.just([])
    if not plain:
        unknown |= st.lists(st.sampled_from(_UNKNOWN), max_size=2)

    @st.composite
    def build(draw: st.DrawFn) -> Any:
        given: dict[Field, Any] = {}
        for field in draw(subsets):
            if not (field.oneof and any(other.oneof for other in given)):
                item = _item(field, depth, plain)
                given[field] = draw(st.lists(item, max_size=2) if field.repeated else item)
        if layout.cls is Attribute and draw(st.booleans()):  # often, state the right type
            roles = dict(zip(layout.fields, AttributeAdapter.ROLES, strict=True))
            kinds: list[Any] = [
                roles[field] for field in given if isinstance(roles[field], AttributeType)
            ]
            given[layout.fields[AttributeAdapter.TYPE]] = int(kinds[0]) if kinds else 0
        return assemble(layout, given, b"".join(draw(unknown)))

    return build()
