"""Turning what a caller passes as inputs into values."""

from __future__ import annotations

import itertools
from collections.abc import Hashable, Sequence
from types import NoneType
from typing import Any

import numpy as np

from onnxmodel.builder.calling import literals
from onnxmodel.builder.calling.literals import is_literal, literal_tensor
from onnxmodel.builder.expressions.dimensions import size_named, why_no_size
from onnxmodel.builder.scope import State, StoredArray
from onnxmodel.builder.tracing.references import AttributeRef
from onnxmodel.builder.value import Value
from onnxmodel.errors import BuildError, with_article
from onnxmodel.ir.data_types import DataType, facts_of
from onnxmodel.ir.elements.casting import is_array
from onnxmodel.ir.enums import AttributeType
from onnxmodel.ir.internals import raw_blob
from onnxmodel.ir.sparse import SparseTensor
from onnxmodel.ir.tensor import Tensor
from onnxmodel.ir.types import Dim, plain


def as_tensor(operand: Any) -> Tensor | SparseTensor:
    if isinstance(operand, Tensor | SparseTensor):
        return operand
    if not (is_array(operand) or isinstance(operand, np.generic)):
        raise BuildError(
            f"{with_article(type(operand).__name__)} is not a value, an array or a number"
        )
    try:
        return Tensor.from_numpy(operand)
    except TypeError as error:
        raise BuildError(str(error)) from None


def converted(tensor: Tensor | SparseTensor, dtype: DataType) -> Tensor:
    """Values that are not there yet stay so. The others can be checked at once."""
    if not (isinstance(tensor, Tensor) and _is_deferred(tensor)):
        return literals.converted(tensor.numpy(), dtype, "the array")
    if facts_of(tensor.dtype).kind != facts_of(dtype).kind:
        raise BuildError(
            f"{tensor.name!r} is {tensor.dtype}; if you mean it, use astype('{dtype}')"
        )
    return tensor.astype(dtype)


def as_value(
    state: State, operand: Any, dtype: DataType | None = None, near: Sequence[Any] = ()
) -> Value:
    """One operand as a value.

    `dtype` is the type that a literal should take. A symbol's size is read from one of `near`
    if that can be done.
    """
    if isinstance(operand, Value):
        state.check_reach(operand)
        return operand
    if isinstance(operand, AttributeRef):
        return _attribute_value(state, operand, dtype)
    if isinstance(operand, np.generic) and dtype and dtype != operand.dtype:
        operand = operand.item()
    if not is_literal(operand):
        return _array(state, operand)
    may_be_size = dtype not in (None, DataType.STRING)
    if isinstance(operand, str) and may_be_size:
        size = size_named(state, operand, near)
        if size is None:
            raise BuildError(f"text cannot be held by {dtype}, and {why_no_size(state, operand)}")
        return _as_type(size, dtype)
    if is_mixed(operand, may_be_size):
        return _joined(state, operand, dtype, near)
    return _plain(state, operand, dtype)


def _attribute_value(state: State, reference: AttributeRef, dtype: DataType | None) -> Value:
    name = "value" if reference.type is AttributeType.TENSOR else f"value_{reference.type}"
    value: Value = state.call("Constant", outputs=state.fresh("literal"), **{name: reference})
    return value if dtype in (None, value.dtype) else value.astype(dtype)


def _plain(state: State, literal: Any, dtype: DataType | None) -> Value:
    tensor = literal_tensor(literal, dtype)
    # The repr alone is not enough, since that of an array in a list leaves its middle out.
    key: Hashable = dtype, repr(literal), tensor
    made = state.scope.unit.literals
    if key not in made:
        made[key] = state.constant(tensor)
    return made[key]


def _array(state: State, array: Any) -> Value:
    """An array that is passed twice is stored once, unless it was changed in between."""
    made, tensor = state.scope.unit.arrays, as_tensor(array)
    key = key_of(array)
    if key not in made or made[key].tensor != tensor:
        keeps_name = tensor.name and (state.naming.path or _is_deferred(tensor))
        name = state.like(tensor.name) if keeps_name else None
        made[key] = StoredArray(state.constant(tensor, name), array, tensor)
    return made[key].value


def key_of(array: Any) -> Hashable:
    """`w.transpose()` makes a new object each time, but of the very same values."""
    if _is_deferred(array) and (data := raw_blob(array)) is not None:
        return array.name, array.dtype, array.shape, data.identity()
    return id(array)


def _is_deferred(array: Any) -> bool:
    """Whether it is lazy or a checkpoint's. Outside a scope, only such a tensor keeps its name."""
    data = raw_blob(array) if isinstance(array, Tensor) else None
    return data is not None and (data.is_lazy or data.is_of_checkpoint)


def is_mixed(operand: Any, may_be_size: bool) -> bool:
    """Whether it is a list that holds values or sizes, and so needs nodes to put it together."""
    if not isinstance(operand, list | tuple):
        return False
    kinds = set(map(type, operand))
    has_symbols = may_be_size and str in kinds
    return has_symbols or not kinds.isdisjoint((Value, AttributeRef, Dim, NoneType))


def _as_type(value: Value, dtype: DataType | None) -> Value:
    """Cast an integer, as a size is, to the type that its place needs."""
    is_integer = value.dtype is not None and facts_of(value.dtype).is_integer
    return value.astype(dtype) if dtype and is_integer and value.dtype is not dtype else value


def _joined(
    state: State, items: Sequence[Any], dtype: DataType | None, near: Sequence[Any]
) -> Value:
    """A list of numbers, symbols and values, as one vector."""
    parts = [_item(state, plain(item), near) for item in items]
    dtype = dtype or next((x.dtype for x in parts if isinstance(x, Value) and x.dtype), None)
    vectors: list[Value] = []
    # Numbers that stand together make one constant.
    for is_value, run in itertools.groupby(parts, lambda part: isinstance(part, Value)):
        if is_value:
            vectors += [_as_vector(state, _as_type(value, dtype)) for value in run]
        else:
            vectors.append(_plain(state, list(run), dtype))
    return vectors[0] if len(vectors) == 1 else state.call("Concat", *vectors, axis=0)


def _item(state: State, item: Any, near: Sequence[Any]) -> Any:
    if item is None:
        raise BuildError("the list has a None, as a shape does for an unnamed size; use dim(axis)")
    if isinstance(item, str):
        if (size := size_named(state, item, near)) is None:
            raise BuildError(why_no_size(state, item))
        return size
    return as_value(state, item) if isinstance(item, Value | AttributeRef) else item


def _as_vector(state: State, value: Value) -> Value:
    shape = value._fact.shape
    if shape is not None and len(shape) > 1:
        raise BuildError(f"{value!r} has rank {len(shape)}, but a list takes scalars and vectors")
    if shape is None:
        return state.call("Reshape", value, shape=[-1])  # type: ignore[no-any-return]
    return value if shape else state.call("Unsqueeze", value, axes=[0])
