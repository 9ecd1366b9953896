"""One call of an operator: from Python arguments to a checked and typed node.

`Call._run` has the steps in order: the arguments become values and attributes, the outputs are
counted and named, and the node is made, typed and added to the current scope. A mistake in any of
them is a `BuildError`, to which `Call.run` adds the operator's name.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from onnxmodel.builder.calling import extensions, node_inputs, special_calls
from onnxmodel.builder.calling.node_parts import (
    Outputs,
    append,
    attribute,
    check_attributes,
    make_node,
    node_name,
    output_names,
    taken_metadata,
    typed,
    with_metadata,
)
from onnxmodel.builder.calling.old_broadcasting import ask_for_broadcast
from onnxmodel.builder.ports import stated_type
from onnxmodel.builder.scope import State
from onnxmodel.builder.tracing import bodies
from onnxmodel.builder.tracing.references import OTHER_ATTRIBUTES
from onnxmodel.builder.value import Value
from onnxmodel.errors import BuildError
from onnxmodel.inference import data_types, declared
from onnxmodel.inference.data_types import Known
from onnxmodel.inference.definitions import Definition, Source
from onnxmodel.inference.facts import UNKNOWN, Fact
from onnxmodel.ir.attribute import Attribute
from onnxmodel.ir.graph import Graph
from onnxmodel.ir.types import ValueType
from onnxmodel.ops import signatures
from onnxmodel.ops.signatures import Signature


class Call:
    """One use of an operator. `definition` and `signature` are `None` for an unknown one."""

    __slots__ = ("definition", "domain", "op_type", "signature", "state")

    def __init__(
        self, state: State, op_type: str, domain: str, definition: Definition | None
    ) -> None:
        self.state, self.op_type, self.domain = state, op_type, domain
        self.definition, self.signature = definition, definition.signature if definition else None

    def run(
        self,
        inputs: list[Any],
        keywords: dict[str, Any],
        name: str,
        outputs: Outputs,
        output_types: Sequence[Any] | None,
    ) -> Any:
        """Add the node, and return its outputs. This changes `inputs`."""
        try:
            return self._run(inputs, keywords, name, outputs, output_types)
        except BuildError as error:
            error.args = (f"{self.state.naming.label(self.op_type)}: {error}",)
            raise

    def _run(
        self,
        inputs: list[Any],
        keywords: dict[str, Any],
        name: str,
        outputs: Outputs,
        output_types: Sequence[Any] | None,
    ) -> Any:
        state, signature = self.state, self.signature
        stated = stated_types(output_types)
        metadata = taken_metadata(keywords) if keywords else None
        values, attributes = self._arguments(inputs, keywords)
        count = self._usual_count(attributes, values, len(stated)) if outputs is None else 0
        name = node_name(state, self.op_type, name)
        names = output_names(state, self.op_type, name, outputs, count)
        if signature:
            is_special = signature.standard_name in special_calls.OPERATORS
            if is_special and OTHER_ATTRIBUTES not in attributes:
                special_calls.settle(signature, attributes, values, len(names))
            _check_outputs(signature, names)
        node = make_node(self.op_type, self.domain, name, values, names, [*attributes.values()])
        node = with_metadata(node, metadata)
        if signature is None:
            extensions.warn_of_typos(state, node)
        facts = typed(state, node, self.definition)
        if stated:
            facts = _as_stated(state, facts, stated)
        result = append(state, node, facts, stated)
        for output, known in zip(names, stated, strict=False):
            state.scope.declare(output, known if output else None)
        if signature and self.domain and signature.is_standard:
            state.opsets.narrow(self.domain, signature)
        if signature and signature.is_standard and state.scope.context.in_function:
            node_inputs.note_literal_use(state, node, inputs)
        return result

    def _arguments(
        self, inputs: list[Any], keywords: dict[str, Any]
    ) -> tuple[list[Any], dict[str, Attribute]]:
        """The node's inputs as values, and its attributes."""
        state, signature = self.state, self.signature
        if keywords:
            keywords = {key: value for key, value in keywords.items() if value is not None}
        if signature:
            if keywords:
                _place_keywords(signature, inputs, keywords)
            _settle_inputs(signature, inputs)
            if OTHER_ATTRIBUTES in keywords:  # which in a pattern may stand for the required ones
                check_attributes(keywords, [*signature.attributes, OTHER_ATTRIBUTES], ())
            elif keywords or signature.required:
                check_attributes(keywords, signature.attributes, signature.required)
            is_declared = self.definition and self.definition.source is Source.USER
            if is_declared and OTHER_ATTRIBUTES not in keywords:
                # A runtime does not know the Python defaults, so the call spells them out.
                keywords = signature.defaults | keywords
        values = node_inputs.as_values(state, inputs, signature)
        if signature and "broadcast" in signature.attributes and signature.is_standard:
            assert self.definition
            ask_for_broadcast(state, self.definition, values, keywords)
        return values, self._attributes(keywords, values) if keywords else {}

    def _attributes(self, keywords: dict[str, Any], values: list[Any]) -> dict[str, Attribute]:
        kinds = self.signature.attributes if self.signature else {}
        made, functions = {}, {}
        for key, value in keywords.items():
            if callable(value) and not isinstance(value, type):  # a class is a data type
                functions[key] = value
            else:
                made[key] = attribute(key, value, kinds.get(key))
        if not functions:
            return made
        # Subgraphs come last, since the other attributes tell what is passed to them.
        given = self._body_inputs(made, values)
        for key, function in functions.items():
            graph = bodies.subgraph(self.state, key, function, given)
            made[key] = attribute(key, graph, kinds.get(key))
        return {key: made[key] for key in keywords}

    def _body_inputs(
        self, attributes: dict[str, Attribute], values: list[Any]
    ) -> list[bodies.Input] | None:
        if self.definition is None or self.definition.control is None:
            return None
        node = make_node(self.op_type, self.domain, "", values, [], [*attributes.values()])
        return bodies.inputs_from(self.state, node, self.definition, values)

    def _usual_count(self, attributes: dict[str, Attribute], values: list[Any], stated: int) -> int:
        """How many outputs the node has if the caller does not say."""
        if self.definition and self.definition.control:
            for body in (a.value for a in attributes.values() if isinstance(a.value, Graph)):
                # A loop's body gives its condition first, which is no output of the node.
                conditions = 1 if self.op_type == "Loop" else 0
                return max(len(body.outputs) - conditions, 1)
        if stated:
            return stated
        if function := self.state.functions.get((self.domain, self.op_type, "")):
            return len(function.outputs)
        if self.definition and self.definition.source is Source.USER:
            node = make_node(self.op_type, self.domain, "", values, [], [*attributes.values()])
            return extensions.output_count(self.state, node, self.definition)
        if self.op_type == "Split" and not self.domain:
            return special_calls.parts_asked_for(attributes, values)
        if self.signature is None:
            return 1
        return self.signature.min_outputs or 1


def _place_keywords(signature: Signature, inputs: list[Any], keywords: dict[str, Any]) -> None:
    """Move inputs that were passed by name from `keywords` to their place in `inputs`."""
    for index, parameter in enumerate(signature.inputs):
        name = parameter.name
        if name in keywords and name not in signature.attributes and "*" not in parameter.mark:
            inputs += [None] * (index + 1 - len(inputs))
            if inputs[index] is not None:
                raise BuildError(f"the input {name} is given twice")
            inputs[index] = keywords.pop(name)


def _settle_inputs(signature: Signature, inputs: list[Any]) -> None:
    """Check that no input is missing. Those that are left out become `None`, or go if last."""
    while inputs and inputs[-1] is None and len(inputs) > signature.min_inputs:
        inputs.pop()
    for parameter in signature.inputs[len(inputs) : signature.min_inputs]:
        if parameter.mark == "?":  # as a Loop's condition, which must hold its place
            inputs.append(None)
    if problem := signatures.input_count_problem(signature, len(inputs)):
        raise BuildError(problem)
    for index, operand in enumerate(inputs):
        # An empty name leaves an input out as in onnx.helper, and is kept even at the end.
        if operand is None or (type(operand) is str and not operand):
            parameter = signatures.at(signature.inputs, index)
            if parameter.mark == "?":
                inputs[index] = None
            elif operand is None:
                raise BuildError(f"the input {parameter.name} is required")


def _check_outputs(signature: Signature, names: list[str]) -> None:
    if problem := signatures.output_count_problem(signature, len(names)):
        raise BuildError(problem)
    for index, name in enumerate(names):
        if not name and (parameter := signatures.at(signature.outputs, index)).mark == "":
            raise BuildError(f"the output {parameter.name} is required")


def _as_stated(state: State, found: list[Fact], stated: Sequence[Known]) -> list[Fact]:
    """The outputs' facts, given the types that the caller states for them."""
    if len(stated) != len(found):
        raise BuildError(f"there are {len(stated)} output types for {len(found)} outputs")
    facts = []
    for fact, known in zip(found, stated, strict=True):
        if pair := data_types.clash(fact.type, known):
            raise BuildError(f"its output is {pair[0]}, not {pair[1]}")
        given = declared.stated(known)
        state.world.speller.reserve(x for x in declared.extents(known) or () if isinstance(x, str))
        facts.append(Fact(given.type, fact.shape) if given.shape is None else given)
    return facts


def stated_types(output_types: Iterable[Any] | None) -> list[ValueType]:
    """The argument `output_types` in one form. `None` states nothing."""
    if output_types is None:
        return []
    if isinstance(output_types, str) or not isinstance(output_types, Iterable):
        raise BuildError(
            f"output_types takes a list, with a type for each output; got {output_types!r}"
        )
    return [*map(stated_type, output_types)]


def restate(state: State, values: Sequence[Value | None], stated: list[ValueType]) -> None:
    """Give the outputs of a function's call the types that the caller states."""
    facts = _as_stated(state, [UNKNOWN if x is None else x._fact for x in values], stated)
    for value, fact, known in zip(values, facts, stated, strict=True):
        if value is not None:
            value.type = known
            state.scope.context.facts[value.name] = fact
