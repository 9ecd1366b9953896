"""All the operands of one node as values. A literal takes the type that the others give it.

In `x + 1` the 1 has no data type. The signature says which inputs share a type variable; those are
*peers*. A literal takes the type of a peer that has one. In a function's body a peer may be a value
whose type only a call will tell, so the literal goes through `CastLike`. With no such peer it takes
the usual type for its kind that the signature allows. In a pattern it is not typed at all.
"""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from onnxmodel.builder.calling import literals
from onnxmodel.builder.calling.literals import PREFERRED, common_kind, is_literal, literal_tensor
from onnxmodel.builder.calling.operands import as_value, is_mixed
from onnxmodel.builder.scope import State
from onnxmodel.builder.tracing.references import AttributeRef
from onnxmodel.builder.value import Value
from onnxmodel.errors import BuildError
from onnxmodel.inference import data_types
from onnxmodel.ir.data_types import DataType, data_type
from onnxmodel.ir.enums import AttributeType
from onnxmodel.ir.graph import Node
from onnxmodel.ops import signatures
from onnxmodel.ops.signatures import Parameter, Signature

# A pattern's attribute has no type, and may turn out to be a number.
_ONE_NUMBER = AttributeType.UNDEFINED, AttributeType.FLOAT, AttributeType.INT


def as_values(state: State, operands: Sequence[Any], signature: Signature | None) -> list[Any]:
    """A node's operands as values, with `None` for those that are left out."""
    if set(map(type, operands)) <= {Value}:  # by far the most usual, so it is kept quick
        for operand in operands:
            state.check_reach(operand)
        return list(operands)
    if state.stand_in:
        return [_in_pattern(state, signature, *pair) for pair in enumerate(operands)]
    if signature is None:
        values = _those_with_a_type(state, operands)
        pairs = zip(operands, values, strict=True)
        return [as_value(state, x) if is_literal(x) else value for x, value in pairs]
    return _Operands(state, signature, operands).values()


def _those_with_a_type(state: State, operands: Sequence[Any]) -> list[Any]:
    """The operands as values, but with `None` for each literal."""
    return [None if x is None or is_literal(x) else as_value(state, x) for x in operands]


def _in_pattern(state: State, signature: Signature | None, index: int, operand: Any) -> Any:
    assert state.stand_in
    if signature and not isinstance(operand, AttributeRef):
        operand = _ranked(signature, index, operand)
    if operand is None:
        return None
    if isinstance(operand, Value) or is_mixed(operand, may_be_size=False):
        return as_value(state, operand)
    return state.stand_in(operand)


def _ranked(signature: Signature, index: int, operand: Any) -> Any:
    """A lone number as a vector, for an input that must be one."""
    parameter = signatures.at(signature.inputs, index)
    if "*" in parameter.mark and isinstance(operand, list | tuple):
        if any(isinstance(item, Value) and item._fact.shape != () for item in operand):
            raise BuildError("a list of values is not one input; spread it with *")
    elif signatures.takes_vector(signature, parameter):
        if isinstance(operand, np.generic) or (type(operand) is np.ndarray and not operand.ndim):
            return np.reshape(operand, 1)
        is_scalar = isinstance(operand, Value) and operand._fact.shape == ()
        is_number = isinstance(operand, AttributeRef) and operand.type in _ONE_NUMBER
        if is_scalar or is_number or isinstance(operand, int | float | str):
            return [operand]
    return operand


class _Operands:
    """The operands of a standard operator, whose signature tells what type a literal needs."""

    def __init__(self, state: State, signature: Signature, operands: Sequence[Any]) -> None:
        self.state, self.signature = state, signature
        # `_unless_misfit` looks at the other operands as they were given.
        self.operands = list(operands)
        plain = [self._unless_misfit(index, operand) for index, operand in enumerate(operands)]
        self.operands = [_ranked(signature, index, operand) for index, operand in enumerate(plain)]
        self.typed = _those_with_a_type(state, self.operands)
        for index, operand in enumerate(self.operands):
            if self._has_own_type(index, operand):
                self.typed[index] = as_value(state, operand)

    def values(self) -> list[Any]:
        values = list(self.typed)
        for index, operand in enumerate(self.operands):
            if operand is not None and values[index] is None:
                values[index] = self._literal(index, operand)
        return values

    def _parameter(self, index: int) -> Parameter:
        return signatures.at(self.signature.inputs, index)

    def _peers(self, index: int) -> list[int]:
        """The places of the operands that must have this one's type."""
        own = self._parameter(index)
        places = [index] if own.mark == "**" else range(len(self.operands))
        return [place for place in places if self._parameter(place).variable == own.variable]

    def _unless_misfit(self, index: int, operand: Any) -> Any:
        """A numpy scalar keeps its type where that fits, and is a Python number elsewhere."""
        if not isinstance(operand, np.generic) or operand.dtype.kind not in "iuf":
            return operand
        own, allowed = DataType(operand.dtype), self._parameter(index).allowed
        peers = (self.operands[place] for place in self._peers(index))
        others = {
            _dtype_of(x) for x in peers if hasattr(x, "dtype") and not isinstance(x, np.generic)
        }
        if own is not DataType.DOUBLE:  # which is what numpy makes of a Python float
            others.discard(None)  # in a function, a value has no type yet
        is_allowed = not allowed or data_types.spell(data_types.tensor(own)) in allowed
        return operand if is_allowed and others <= {own} else operand.item()

    def _has_own_type(self, index: int, operand: Any) -> bool:
        """A function's tensor attribute is cast only to suit another operand or the signature."""
        if not isinstance(operand, AttributeRef) or operand.type is not AttributeType.TENSOR:
            return False
        is_alone = all(self.typed[place] is None for place in self._peers(index))
        return is_alone and len(self._parameter(index).allowed) > 1

    def _literal(self, index: int, operand: Any) -> Value:
        """A literal takes the type of its peers, or failing that the one that suits it best."""
        state, name, given = self.state, self.signature.standard_name, self.typed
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
        """The type for literals that no other operand decides."""
        dtypes = map(data_types.TENSOR_DTYPES.get, parameter.allowed)
        allowed = sorted(filter(None, dtypes))
        given = [self.operands[place] for place in peers if is_literal(self.operands[place])]
        if any(is_mixed(literal, may_be_size=False) for literal in given):
            # The values inside the lists decide. Symbols are sizes, and those are int64.
            items = [x for literal in given if isinstance(literal, list | tuple) for x in literal]
            preferred = [*(x.dtype for x in items if isinstance(x, Value)), DataType.INT64]
        else:
            if DataType.STRING not in allowed:
                given = [literal for literal in given if not _has_symbols(literal)]
            preferred = list(map(DataType, PREFERRED[common_kind(given)]))
        return next((dtype for dtype in (*preferred, *allowed) if dtype in allowed), None)

    def _exponent(self, base: Value, literal: Any) -> Value:
        """An exponent for a base that is an integer, or in a function may be one."""
        is_plain = not isinstance(literal, AttributeRef) and not _has_symbols(literal)
        if is_plain and base.dtype is not None:
            literals.check_exponent(base.dtype, np.asarray(literal))
        return as_value(self.state, literal, self._usual_type(self._parameter(1), [1]))

    def _like(self, literal: Any, other: Value) -> Value:
        """Give a literal the type of a value whose type only a call or the runtime will know."""
        state = self.state
        if not signatures.find("", "CastLike", state.opsets[""]):
            raise BuildError(
                f"the type of {other!r} is not known; pass an array instead of a literal"
            )
        if isinstance(literal, AttributeRef) or is_mixed(literal, may_be_size=False):
            exact = as_value(state, literal)
        else:
            wide = DataType.DOUBLE if common_kind([literal]) == "f" else None
            exact = state.constant(literal_tensor(literal, wide), state.fresh("literal"))
        result: Value = state.call("CastLike", exact, other)
        state.generics.note_literal(state.scope.nodes[-1])
        return result


def _dtype_of(operand: Any) -> DataType | None:
    with contextlib.suppress(TypeError, ValueError):  # it is reported when it becomes a value
        return None if operand.dtype is None else data_type(operand.dtype)
    return None


def _has_symbols(literal: Any) -> bool:
    return isinstance(literal, str) or is_mixed(literal, may_be_size=True)


def note_literal_use(state: State, node: Node, operands: Sequence[Any]) -> None:
    """Note a node of a function whose literal depends on the type that a call will give."""
    if node.op_type == "CastLike" and isinstance(operands[0], AttributeRef):
        state.generics.note_literal(node)
    if node.op_type != "Pow" or not is_literal(operands[1]):
        return
    state.generics.note_literal(node)
    # An exponent that float32 rounds must be given in full if the base is a float64.
    stored = state.scope.unit.constants.get(node.inputs[1])
    if stored is not None and stored.dtype is DataType.FLOAT:
        exact = literal_tensor(operands[1], DataType.DOUBLE)
        if not np.array_equal(exact.numpy(), stored.numpy(), equal_nan=True):
            name = state.fresh("exponent")
            state.scope.unit.values[name] = None
            state.generics.note_exact_exponent(node, Node("Constant", [], [name], {"value": exact}))
