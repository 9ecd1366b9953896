"""Turning what a caller passes as inputs into values."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from onnxmodel.builder.literals import PREFERRED, STEM, common_kind, is_literal, literal_tensor
from onnxmodel.builder.scope import State
from onnxmodel.builder.value import AttributeRef, Value
from onnxmodel.errors import BuildError
from onnxmodel.inference import data_types
from onnxmodel.ir.data_types import DataType
from onnxmodel.ir.enums import AttributeType
from onnxmodel.ir.sparse import SparseTensor
from onnxmodel.ir.tensor import Tensor
from onnxmodel.ops import signatures
from onnxmodel.ops.signatures import Signature


def as_tensor(operand: Any) -> Tensor | SparseTensor:
    if isinstance(operand, Tensor | SparseTensor):
        return operand
    if not hasattr(operand, "__array__"):
        raise BuildError(f"a {type(operand).__name__} is not a value, an array or a number")
    try:
        return Tensor.from_numpy(operand)
    except TypeError as error:
        raise BuildError(str(error)) from None


def as_value(state: State, operand: Any, dtype: DataType | None = None) -> Value:
    """One operand as a value. `dtype` is the type that a literal should take."""
    if isinstance(operand, Value):
        state.check_reach(operand)
        return operand
    if isinstance(operand, AttributeRef):
        suffix = "" if operand.type is AttributeType.TENSOR else f"_{operand.type}"
        value: Value = state.scope.call(
            "Constant", outputs=state.fresh(STEM), **{f"value{suffix}": operand}
        )
        return value if dtype in (None, value.dtype) else state.scope.call("Cast", value, to=dtype)
    unit = state.scope.unit
    if is_literal(operand):
        key: Any = dtype, repr(operand)
        if key not in unit.reused:
            unit.reused[key] = state.constant(literal_tensor(operand, dtype)), None
        return unit.reused[key][0]
    # An array that is passed twice is stored once, unless it was changed in between. The
    # entry keeps it alive, so that its id cannot pass to another.
    tensor, earlier = as_tensor(operand), unit.reused.get(id(operand))
    if earlier is None or earlier[1][1] != tensor:
        unit.reused[id(operand)] = state.constant(tensor), (operand, tensor)
    return unit.reused[id(operand)][0]


def as_values(state: State, operands: Sequence[Any], signature: Signature | None) -> list[Any]:
    """A node's operands as values, with `None` for those that are left out."""
    values = [None if x is None or is_literal(x) else as_value(state, x) for x in operands]
    given = list(values)
    for index, operand in enumerate(operands):
        if operand is None or values[index] is not None:
            continue
        if signature is None:
            values[index] = as_value(state, operand)
        else:
            values[index] = _literal(state, index, operands, given, signature)
    return values


def _literal(
    state: State, index: int, operands: Sequence[Any], values: Sequence[Any], signature: Signature
) -> Value:
    parameter, operand = signatures.at(signature.inputs, index), operands[index]
    peers = [index] if parameter.mark == "**" else range(len(operands))
    peers = [i for i in peers if signatures.at(signature.inputs, i).variable == parameter.variable]
    typed = [values[i] for i in peers if values[i] is not None]
    if signature.name == "Pow" and not typed:  # its two inputs have a type variable each
        typed = [v for v in values if v is not None and (v._is_float or not index)]
    if signature.name == "SequenceInsert" and index == 1 and values[0] is not None:
        return as_value(state, operand, data_types.dtype_of(data_types.inside(values[0].type)))
    if dtype := next((value.dtype for value in typed if value.dtype), None):
        return as_value(state, operand, dtype)
    if typed and len(parameter.allowed) > 1:
        return _like(state, operand, typed[0])
    kind = common_kind([operands[i] for i in peers if is_literal(operands[i])])
    allowed = sorted(d for s in parameter.allowed if (d := data_types.TENSOR_DTYPES.get(s)))
    preferred = [d for d in map(DataType, PREFERRED[kind]) if d in allowed]
    return as_value(state, operand, next(iter([*preferred, *allowed]), None))


def _like(state: State, literal: Any, other: Value) -> Value:
    """Give a literal the type of a value whose type only the runtime will know."""
    if not signatures.find("", "CastLike", state.opsets[""]):
        raise BuildError(f"the type of {other!r} is not known; pass an array instead of a literal")
    if isinstance(literal, AttributeRef):
        exact = as_value(state, literal)
    else:
        wide = DataType.DOUBLE if common_kind([literal]) == "f" else None
        exact = state.constant(literal_tensor(literal, wide), state.fresh(STEM))
    result: Value = state.scope.call("CastLike", exact, other)
    return result
