"""Turning what a caller passes as inputs into values."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from onnxmodel.build import signatures, typing
from onnxmodel.build.scope import State
from onnxmodel.build.signatures import Signature
from onnxmodel.build.value import AttributeRef, Value
from onnxmodel.errors import BuildError
from onnxmodel.ir.data_types import DataType
from onnxmodel.ir.enums import AttributeType
from onnxmodel.ir.sparse import SparseTensor
from onnxmodel.ir.tensor import Tensor

# For each kind of Python literal, the types to try when no other operand decides.
_PREFERRED = {
    "b": ("bool",),
    "i": ("int64", "int32", "float32"),
    "u": ("uint64",),
    "f": ("float32", "float64"),
    "c": ("complex64",),
    "U": ("string",),
    "S": ("string",),
}


def is_literal(operand: Any) -> bool:
    """Whether an operand has no data type of its own, and so takes that of the others."""
    return type(operand) in (
        bool,
        int,
        float,
        complex,
        str,
        bytes,
        list,
        tuple,
        range,
        AttributeRef,
    )


def _kind(literals: Sequence[Any]) -> str:
    """The numpy kind that can hold all of them."""
    kinds = set()
    for literal in literals:
        if isinstance(literal, AttributeRef):
            kinds.add({"f": "f", "i": "i"}.get(str(literal.type)[0], "U"))
        elif (array := _array(literal)).size:
            kinds.add(array.dtype.kind)
    return max(kinds, key=list(_PREFERRED).index, default="i")


def _array(literal: Any) -> Any:
    if isinstance(literal, list | tuple) and any(isinstance(item, Value) for item in literal):
        raise BuildError(
            "a list of values is not one input; spread it with *, or join it with Concat"
        )
    try:
        array = np.asarray(literal)
    except ValueError:
        array = np.asarray(None)
    if array.dtype.kind not in _PREFERRED:
        raise BuildError(f"{literal!r:.60} is not a number, a string or a regular list of them")
    return array


def literal_tensor(literal: Any, dtype: DataType | None = None) -> Tensor:
    """A Python value as a tensor, refusing a conversion that would change more than rounding."""
    given = _array(literal)
    dtype = dtype or DataType(_PREFERRED[given.dtype.kind][0])
    is_text = given.dtype.kind in "US"
    if is_text and dtype is DataType.STRING:
        return Tensor.from_numpy(literal)
    fits = not given.size or not (is_text or dtype is DataType.STRING or given.dtype.kind == "c")
    if fits or (given.dtype.kind == "c" and dtype.numpy().kind == "c"):
        with np.errstate(all="ignore"):
            converted = given.astype(dtype.numpy())
        if "float" in str(dtype) or "complex" in str(dtype):
            fits = np.array_equal(np.isfinite(converted), np.isfinite(given))
        else:
            fits = converted.tolist() == given.tolist()
        if fits:
            return Tensor.from_numpy(converted)
    raise BuildError(f"{literal!r:.60} cannot be held by {dtype}; add a Cast to the other operand")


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
        value: Value = state.scope.call("Constant", **{f"value{suffix}": operand})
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
        typed = [v for v in values if v is not None and ("float" in str(v.dtype) or not index)]
    if dtype := next((value.dtype for value in typed if value.dtype), None):
        return as_value(state, operand, dtype)
    if typed and len(parameter.allowed) > 1:
        return _like(state, operand, typed[0])
    kind = _kind([operands[i] for i in peers if is_literal(operands[i])])
    allowed = sorted(d for s in parameter.allowed if (d := typing.TENSOR_DTYPES.get(s)))
    preferred = [d for d in map(DataType, _PREFERRED[kind]) if d in allowed]
    return as_value(state, operand, next(iter([*preferred, *allowed]), None))


def _like(state: State, literal: Any, other: Value) -> Value:
    """Give a literal the type of a value whose type only the runtime will know."""
    if not signatures.find("", "CastLike", state.opsets[""]):
        raise BuildError(f"the type of {other!r} is not known; pass an array instead of a literal")
    inexact = not isinstance(literal, AttributeRef) and _kind([literal]) == "f"
    exact = as_value(state, literal, DataType.DOUBLE if inexact else None)
    result: Value = state.scope.call("CastLike", exact, other)
    return result
