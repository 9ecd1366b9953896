"""One call of an operator: from Python arguments to a checked and typed node."""

from __future__ import annotations

import inspect
from collections.abc import Sequence
from typing import Any

from onnxmodel.builder import node_inputs
from onnxmodel.builder.bodies import named_only, passed, subgraph
from onnxmodel.builder.calls import (
    Outputs,
    append,
    attribute,
    check_attributes,
    make_node,
    output_names,
    typed,
)
from onnxmodel.builder.old_broadcasting import ask_for_broadcast
from onnxmodel.builder.scope import State
from onnxmodel.errors import BuildError
from onnxmodel.inference import control, data_types, declared
from onnxmodel.inference.data_types import Known
from onnxmodel.inference.facts import UNKNOWN, Fact
from onnxmodel.inference.site import Site
from onnxmodel.ir.attribute import Attribute
from onnxmodel.ir.graph import Graph, Node
from onnxmodel.ir.record import replace
from onnxmodel.ops import signatures, special
from onnxmodel.ops.signatures import Signature


def place_keywords(signature: Signature, inputs: list[Any], keywords: dict[str, Any]) -> None:
    """Move inputs that were passed by name from `keywords` to their place in `inputs`."""
    for index, parameter in enumerate(signature.inputs):
        name = parameter.name
        if name in keywords and name not in signature.attributes and "*" not in parameter.mark:
            inputs += [None] * (index + 1 - len(inputs))
            if inputs[index] is not None:
                raise BuildError(f"the input {name} is given twice")
            inputs[index] = keywords.pop(name)


def check_inputs(signature: Signature, inputs: list[Any]) -> None:
    while len(inputs) > signature.min_inputs and inputs[-1] is None:
        inputs.pop()
    for parameter in signature.inputs[len(inputs) : signature.min_inputs]:
        if parameter.mark == "?":  # as a Loop's condition, which must hold its place
            inputs.append(None)
    if problem := signatures.input_count_problem(signature, len(inputs)):
        raise BuildError(problem)
    for index, operand in enumerate(inputs):
        if operand is None and (parameter := signatures.at(signature.inputs, index)).mark != "?":
            raise BuildError(f"the input {parameter.name} is required")
        if (
            operand.__class__ is str
            and not operand
            and signatures.at(signature.inputs, index).mark == "?"
        ):
            inputs[index] = None  # as in onnx.helper, and kept even at the end


class Call:
    """One use of an operator. `signature` is `None` for a custom one."""

    def __init__(self, state: State, op_type: str, domain: str) -> None:
        self.state = state
        self.op_type = op_type
        self.domain = domain
        self.signature = state.opsets.signature(domain, op_type)

    def run(
        self,
        inputs: list[Any],
        keywords: dict[str, Any],
        name: str,
        outputs: Outputs,
        stated: Sequence[Known],
    ) -> Any:
        state, signature = self.state, self.signature
        keywords = {key: value for key, value in keywords.items() if value is not None}
        if signature:
            if keywords:
                place_keywords(signature, inputs, keywords)
            check_inputs(signature, inputs)
            if keywords or signature.required:
                check_attributes(keywords, list(signature.attributes), signature.required)
        values = node_inputs.as_values(state, inputs, signature)
        if signature and "broadcast" in signature.attributes:
            ask_for_broadcast(state, self.op_type, values, keywords)
        attributes = self._attributes(keywords, values)
        count = self._usual_count(attributes, values, len(stated))
        names = output_names(state, self.op_type, outputs, count)
        if signature:
            self._check_special(attributes, values, len(names))
        node = make_node(self.op_type, self.domain, name, values, names, [*attributes.values()])
        if signature:
            _check_outputs(signature, node)
        facts = typed(state, node, signature)
        result = append(state, node, _as_stated(state, facts, stated) if stated else facts, stated)
        if signature and self.domain:
            state.opsets.narrow(self.domain, signature)
        if signature and state.scope.context.in_function:
            node_inputs.note_literal_use(state, node, inputs)
        return result

    def _attributes(self, keywords: dict[str, Any], values: list[Any]) -> dict[str, Attribute]:
        if not keywords:
            return {}
        kinds = self.signature.attributes if self.signature else {}
        bodies = {k: v for k, v in keywords.items() if callable(v) and not isinstance(v, type)}
        made = {k: attribute(k, v, kinds.get(k)) for k, v in keywords.items() if k not in bodies}
        if not bodies:
            return made
        given = self._body_inputs(made, values)
        for key, body in bodies.items():
            untyped = [(UNKNOWN, None)] * len(inspect.signature(body).parameters)
            graph = subgraph(self.state, key, body, untyped if given is None else given)
            made[key] = attribute(key, graph, kinds.get(key))
        return {key: made[key] for key in keywords}

    def _body_inputs(
        self, attributes: dict[str, Attribute], values: list[Any]
    ) -> list[tuple[Fact, Known]] | None:
        """What a standard operator passes to its bodies, and how each input is to be declared."""
        if self.signature is None or self.op_type not in control.RULES:
            return None
        context, known = (
            self.state.scope.context,
            [UNKNOWN if v is None else v._fact for v in values],
        )
        data_types.bind(self.signature, [fact.type for fact in known])
        node = make_node(self.op_type, self.domain, "", values, [], [*attributes.values()])
        # Only shapes that the caller gave are declared, as for the outputs.
        given = [
            declared.stated(v._stated or v._fact.type) if v is not None else UNKNOWN for v in values
        ]
        facts, shown = (passed(Site(context, node, self.signature, x)) for x in (known, given))
        speller = self.state.world.speller
        types = [declared.with_shape(x.type, named_only(x, speller)) for x in shown]
        return list(zip(facts, types, strict=True))

    def _usual_count(self, attributes: dict[str, Attribute], values: list[Any], stated: int) -> int:
        if self.signature and self.op_type in control.RULES:
            for body in (a.value for a in attributes.values() if isinstance(a.value, Graph)):
                return max(len(body.outputs) - (self.op_type == "Loop"), 1)
        if stated:
            return stated
        if function := self.state.functions.get((self.domain, self.op_type, "")):
            return len(function.outputs)
        if self.op_type == "Split" and not self.domain:
            return self._parts(attributes, values)
        return max(self.signature.min_outputs if self.signature else 1, 1)

    def _parts(self, attributes: dict[str, Attribute], values: list[Any]) -> int:
        """How many parts the arguments of a Split ask for, or 0 if they do not say."""
        if "num_outputs" in attributes:
            return int(attributes["num_outputs"].value or 0)
        if "split" in attributes:
            return len(attributes["split"].value or ())
        shape = values[1].shape if len(values) > 1 and values[1] is not None else None
        return shape[0] if shape and isinstance(shape[0], int) else 0

    def _check_special(
        self, attributes: dict[str, Attribute], values: list[Any], count: int
    ) -> None:
        """Apply what the signatures of three operators do not say."""
        if self.op_type == "Constant" and (problem := special.constant_problem(attributes)):
            raise BuildError(problem)
        if self.op_type == "ConstantOfShape" and "value" in attributes:
            attributes["value"] = _as_fill(attributes["value"])
        if self.op_type != "Split":
            return
        if not count:
            raise BuildError("the number of parts is not known; pass outputs=<count>")
        if (parts := self._parts(attributes, values)) not in (0, count):
            raise BuildError(f"its arguments ask for {parts} parts, not {count}")
        if self.signature and self.signature.since >= 18 and all(v is None for v in values[1:]):
            attributes.setdefault("num_outputs", Attribute("num_outputs", count))


def _as_fill(value: Attribute) -> Attribute:
    """The value of a `ConstantOfShape`, which is a vector of one element."""
    if value.value is not None and value.value.size != 1:
        raise BuildError(f"the value must have one element, not {value.value.size}")
    if value.value is None or len(value.value.shape) == 1:
        return value
    return replace(value, value=replace(value.value, shape=[1]))


def _check_outputs(signature: Signature, node: Node) -> None:
    if problem := signatures.output_count_problem(signature, len(node.outputs)):
        raise BuildError(problem)
    for index, name in enumerate(node.outputs):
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
