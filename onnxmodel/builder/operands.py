"""Turning what a caller passes as inputs into values."""

from __future__ import annotations

import itertools
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from onnxmodel.builder import literals
from onnxmodel.builder.dimensions import size_named
from onnxmodel.builder.literals import PREFERRED, common_kind, is_literal, literal_tensor
from onnxmodel.builder.references import AttributeRef
from onnxmodel.builder.scope import State
from onnxmodel.builder.value import Value
from onnxmodel.errors import BuildError
from onnxmodel.inference import data_types
from onnxmodel.ir.data_types import DataType, facts_of
from onnxmodel.ir.enums import AttributeType
from onnxmodel.ir.graph import Node
from onnxmodel.ir.sparse import SparseTensor
from onnxmodel.ir.tensor import Tensor
from onnxmodel.ir.types import Dim, plain
from onnxmodel.ops import signatures, special
from onnxmodel.ops.signatures import Parameter, Signature


def as_tensor(operand: Any) -> Tensor | SparseTensor:
    if isinstance(operand, Tensor | SparseTensor):
        return operand
    if not hasattr(operand, "__array__"):
        raise BuildError(f"a {type(operand).__name__} is not a value, an array or a number")
    try:
        return Tensor.from_numpy(operand)
    except TypeError as error:
        raise BuildError(str(error)) from None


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
        suffix = "" if operand.type is AttributeType.TENSOR else f"_{operand.type}"
        attribute = {f"value{suffix}": operand}
        value: Value = state.call("Constant", outputs=state.fresh("literal"), **attribute)
        return value if dtype in (None, value.dtype) else value.astype(dtype)
    if not is_literal(operand):
        return _array(state, operand)
    may_be_size = dtype not in (None, DataType.STRING)
    if isinstance(operand, str) and may_be_size:
        size = size_named(state, operand, near)
        if size is not None:
            return _as_type(size, dtype)
    if _is_mixed(operand, may_be_size):
        return _joined(state, operand, dtype, near)
    return _plain(state, operand, dtype)


def _plain(state: State, literal: Any, dtype: DataType | None) -> Value:
    tensor = literal_tensor(literal, dtype)
    # The repr alone is not enough, since that of an array in a list leaves its middle out.
    key: Hashable = dtype, repr(literal), tensor
    reused = state.scope.unit.reused
    if key not in reused:
        reused[key] = state.constant(tensor), None
    return reused[key][0]


def _array(state: State, array: Any) -> Value:
    # An array that is passed twice is stored once, unless it was changed in between. The
    # entry keeps it alive, so that its id cannot pass to another.
    reused = state.scope.unit.reused
    tensor, earlier = as_tensor(array), reused.get(id(array))
    if earlier is None or earlier[1][1] != tensor:
        reused[id(array)] = state.constant(tensor), (array, tensor)
    return reused[id(array)][0]


def _is_mixed(operand: Any, may_be_size: bool) -> bool:
    """Whether it is a list with more in it than numbers, or than strings."""
    if not isinstance(operand, list | tuple):
        return False
    kinds = set(map(type, operand))
    return not kinds.isdisjoint((Value, AttributeRef, Dim, type(None))) or (
        may_be_size and str in kinds
    )


def _as_type(value: Value, dtype: DataType | None) -> Value:
    is_integer = value.dtype is not None and facts_of(value.dtype).is_integer
    return value.astype(dtype) if dtype and is_integer and value.dtype is not dtype else value


def _joined(
    state: State, items: Sequence[Any], dtype: DataType | None, near: Sequence[Any]
) -> Value:
    """A list of numbers, symbols and values, as one vector."""
    parts = [_item(state, plain(item), near) for item in items]
    dtype = dtype or next((x.dtype for x in parts if isinstance(x, Value) and x.dtype), None)
    vectors: list[Value] = []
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
            raise BuildError(f"no value in reach has the size {item!r}")
        return size
    return as_value(state, item) if isinstance(item, Value | AttributeRef) else item


def _as_vector(state: State, value: Value) -> Value:
    shape = value._fact.shape
    if shape is not None and len(shape) > 1:
        raise BuildError(f"{value!r} has rank {len(shape)}, but a list takes scalars and vectors")
    if shape is None:
        return state.call("Reshape", value, shape=[-1])  # type: ignore[no-any-return]
    return value if shape else state.call("Unsqueeze", value, axes=[0])


def as_values(state: State, operands: Sequence[Any], signature: Signature | None) -> list[Any]:
    """A node's operands as values, with `None` for those that are left out."""
    if set(map(type, operands)) <= {Value}:
        for operand in operands:
            state.check_reach(operand)
        return list(operands)
    if state.stand_in:
        return [_in_pattern(state, signature, *pair) for pair in enumerate(operands)]
    if signature is None:
        values = [None if x is None or is_literal(x) else as_value(state, x) for x in operands]
        pairs = zip(operands, values, strict=True)
        return [as_value(state, x) if is_literal(x) else value for x, value in pairs]
    return _Operands(state, signature, operands).values()


def _in_pattern(state: State, signature: Signature | None, index: int, operand: Any) -> Any:
    assert state.stand_in
    if signature and not isinstance(operand, AttributeRef):
        operand = _ranked(signature, index, operand)
    if operand is None or isinstance(operand, Value) or _is_mixed(operand, False):
        return None if operand is None else as_value(state, operand)
    return state.stand_in(operand)


def _ranked(signature: Signature, index: int, operand: Any) -> Any:
    """A lone number as a vector, for an input that must be one."""
    parameter = signatures.at(signature.inputs, index)
    if "*" in parameter.mark and isinstance(operand, list | tuple):
        if any(isinstance(item, Value) and item._fact.shape != () for item in operand):
            raise BuildError("a list of values is not one input; spread it with *")
    elif special.is_vector_input(signature.name, parameter.name):
        if isinstance(operand, np.generic) or (type(operand) is np.ndarray and not operand.ndim):
            return np.reshape(operand, 1)
        is_scalar = isinstance(operand, Value) and operand._fact.shape == ()
        is_number = isinstance(operand, AttributeRef) and operand.type <= AttributeType.INT
        if is_scalar or is_number or isinstance(operand, int | float | str):
            return [operand]
    return operand


class _Operands:
    """The operands of a standard operator, whose signature tells what type a literal needs."""

    def __init__(self, state: State, signature: Signature, operands: Sequence[Any]) -> None:
        self.state, self.signature = state, signature
        self.operands = [
            _ranked(signature, index, operand) for index, operand in enumerate(operands)
        ]
        self.typed: list[Any] = [
            None if x is None or is_literal(x) else as_value(state, x) for x in self.operands
        ]
        for index, operand in enumerate(self.operands):
            if self._has_own_type(index, operand):
                self.typed[index] = as_value(state, operand)

    def values(self) -> list[Any]:
        pairs = enumerate(zip(self.operands, self.typed, strict=True))
        return [
            value if x is None or value is not None else self._literal(index, x)
            for index, (x, value) in pairs
        ]

    def _parameter(self, index: int) -> Parameter:
        return signatures.at(self.signature.inputs, index)

    def _peers(self, index: int) -> list[int]:
        """The places of the operands that must have this one's type."""
        own = self._parameter(index)
        places = [index] if own.mark == "**" else range(len(self.operands))
        return [place for place in places if self._parameter(place).variable == own.variable]

    def _has_own_type(self, index: int, operand: Any) -> bool:
        """A function's tensor attribute is cast only to suit another operand or the signature."""
        if not isinstance(operand, AttributeRef) or operand.type is not AttributeType.TENSOR:
            return False
        is_alone = all(self.typed[place] is None for place in self._peers(index))
        return is_alone and len(self._parameter(index).allowed) > 1

    def _literal(self, index: int, operand: Any) -> Value:
        state, name, given = self.state, self.signature.name, self.typed
        parameter, peers = self._parameter(index), self._peers(index)
        typed = [given[place] for place in peers if given[place] is not None]
        if name == "Pow" and not typed:  # its two inputs have a type variable each
            if index and given[0] is not None and not given[0]._is_float:
                return self._exponent(given[0], operand)
            typed = [value for value in given if value is not None]
        if name == "SequenceInsert" and index == 1 and given[0] is not None:
            return as_value(state, operand, data_types.dtype_of(data_types.inside(given[0].type)))
        if dtype := next((value.dtype for value in typed if value.dtype), None):
            return as_value(state, operand, dtype, given)
        if typed and len(parameter.allowed) > 1:
            return self._like(operand, typed[0])
        return as_value(state, operand, self._usual_type(parameter, peers), given)

    def _usual_type(self, parameter: Parameter, peers: list[int]) -> DataType | None:
        allowed = sorted(d for s in parameter.allowed if (d := data_types.TENSOR_DTYPES.get(s)))
        takes_text = DataType.STRING in allowed
        literals = [self.operands[place] for place in peers if is_literal(self.operands[place])]
        if any(_is_mixed(literal, False) for literal in literals):
            items = [
                x for literal in literals if isinstance(literal, list | tuple) for x in literal
            ]
            found = (x.dtype for x in items if isinstance(x, Value) and x.dtype in allowed)
            return next(
                found, DataType.INT64 if DataType.INT64 in allowed else min(allowed, default=None)
            )
        numbers = literals if takes_text else [x for x in literals if not _has_symbols(x)]
        preferred = [d for d in map(DataType, PREFERRED[common_kind(numbers)]) if d in allowed]
        return next(iter([*preferred, *allowed]), None)

    def _exponent(self, base: Value, literal: Any) -> Value:
        """An exponent for a base that is an integer, or in a function may be one."""
        if isinstance(literal, AttributeRef) or _has_symbols(literal) or _is_mixed(literal, False):
            return as_value(self.state, literal, self._usual_type(self._parameter(1), [1]))
        if base.dtype is not None:
            literals.check_exponent(base.dtype, np.asarray(literal))
        return as_value(self.state, literal, self._usual_type(self._parameter(1), [1]))

    def _like(self, literal: Any, other: Value) -> Value:
        """Give a literal the type of a value whose type only a call or the runtime will know."""
        state = self.state
        if not signatures.find("", "CastLike", state.opsets[""]):
            raise BuildError(
                f"the type of {other!r} is not known; pass an array instead of a literal"
            )
        if isinstance(literal, AttributeRef) or _is_mixed(literal, False):
            exact = as_value(state, literal)
        else:
            wide = DataType.DOUBLE if common_kind([literal]) == "f" else None
            exact = state.constant(literal_tensor(literal, wide), state.fresh("literal"))
        result: Value = state.call("CastLike", exact, other)
        state.generics.note_literal(state.scope.nodes[-1])
        return result


def _has_symbols(literal: Any) -> bool:
    return isinstance(literal, str) or _is_mixed(literal, True)


def note_literal_use(state: State, node: Node, operands: Sequence[Any]) -> None:
    """Note a node of a function whose literal depends on the type that a call will give."""
    if node.op_type == "CastLike" and isinstance(operands[0], AttributeRef):
        state.generics.note_literal(node)
    if node.op_type != "Pow" or not is_literal(operands[1]):
        return
    state.generics.note_literal(node)
    stored = state.scope.unit.constants.get(node.inputs[1])
    if stored is not None and stored.dtype is DataType.FLOAT:
        exact = literal_tensor(operands[1], DataType.DOUBLE)
        if not np.array_equal(exact.numpy(), stored.numpy(), equal_nan=True):
            state.scope.unit.values[name := state.fresh("exponent")] = None
            state.generics.note_exact_exponent(node, Node("Constant", [], [name], {"value": exact}))
