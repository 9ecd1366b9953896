"""One call of an operator: from Python arguments to a checked and typed node."""

from __future__ import annotations

import inspect
from collections.abc import Sequence
from typing import Any

from onnxmodel.builder import operands
from onnxmodel.builder.calls import (
    Outputs,
    append,
    attribute,
    check_attributes,
    make_node,
    output_names,
    subgraph,
)
from onnxmodel.builder.scope import State
from onnxmodel.errors import BuildError
from onnxmodel.inference import control, data_types
from onnxmodel.inference.data_types import Known
from onnxmodel.ir.attribute import Attribute
from onnxmodel.ir.graph import Graph, Node
from onnxmodel.ops import signatures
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
        declared: Sequence[Known],
    ) -> Any:
        state, signature = self.state, self.signature
        keywords = {key: value for key, value in keywords.items() if value is not None}
        if signature:
            if keywords:
                place_keywords(signature, inputs, keywords)
            check_inputs(signature, inputs)
            if keywords or signature.required:
                check_attributes(keywords, list(signature.attributes), signature.required)
        values = operands.as_values(state, inputs, signature)
        types = [None if value is None else value.type for value in values]
        attributes, results = self._attributes(keywords, types)
        count = len(results or declared) or self._usual_count(attributes, values)
        names = output_names(state, self.op_type, outputs, count)
        if not self.domain and self.op_type in ("Split", "Constant"):
            self._special_rules(attributes, values, len(names))
        node = make_node(self.op_type, self.domain, name, values, names, [*attributes.values()])
        found = self._output_types(node, types, results)
        if declared and len(declared) != len(names):
            raise BuildError(f"there are {len(declared)} output types for {len(names)} outputs")
        for pair in map(data_types.clash, found, declared):
            if pair:
                raise BuildError(f"its output is {pair[0]}, not {pair[1]}")
        result = append(state, node, declared or found)
        if signature and self.domain:
            state.opsets.narrow(self.domain, signature)
        return result

    def _attributes(
        self, keywords: dict[str, Any], types: list[Known]
    ) -> tuple[dict[str, Attribute], list[Known] | None]:
        """The attributes, and the types of the outputs if subgraphs decide them."""
        kinds = self.signature.attributes if self.signature else {}
        bodies = {k: v for k, v in keywords.items() if callable(v) and not isinstance(v, type)}
        made = {k: attribute(k, v, kinds.get(k)) for k, v in keywords.items() if k not in bodies}
        is_control = self.signature and not self.domain and self.op_type in control.OPERATORS
        if not is_control and not bodies:
            return made, None

        def get(name: str) -> Any:
            return made[name].value if name in made else None

        given: list[Known] = []
        if self.signature:
            data_types.bind(self.signature, types)
            given = control.body_inputs(self.op_type, self.signature.since, types, get)
        for key, body in bodies.items():
            own = given if is_control else [None] * len(inspect.signature(body).parameters)
            made[key] = attribute(key, subgraph(self.state, key, body, own), kinds.get(key))
        made = {key: made[key] for key in keywords}
        graphs = [a.value for a in made.values() if isinstance(a.value, Graph)]
        if not is_control or not graphs:
            return made, None
        results = [[info.type for info in graph.outputs] for graph in graphs]
        return made, control.node_outputs(self.op_type, given, results, get)

    def _usual_count(self, attributes: dict[str, Attribute], values: list[Any]) -> int:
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

    def _special_rules(
        self, attributes: dict[str, Attribute], values: list[Any], count: int
    ) -> None:
        """What the signatures of Constant and Split do not say."""
        if self.op_type == "Constant":
            if len(attributes) != 1:
                raise BuildError(f"takes exactly one value attribute, but has {len(attributes)}")
        elif not count:
            raise BuildError("the number of parts is not known; pass outputs=<count>")
        elif (parts := self._parts(attributes, values)) not in (0, count):
            raise BuildError(f"its arguments ask for {parts} parts, not {count}")
        elif self.signature and self.signature.since >= 18 and all(v is None for v in values[1:]):
            attributes.setdefault("num_outputs", Attribute("num_outputs", count))

    def _output_types(
        self, node: Node, types: list[Known], results: list[Known] | None
    ) -> list[Known]:
        signature, count = self.signature, len(node.outputs)
        if signature is None:
            return [None] * count
        if problem := signatures.output_count_problem(signature, count):
            raise BuildError(problem)
        for index, name in enumerate(node.outputs):
            if not name and (parameter := signatures.at(signature.outputs, index)).mark == "":
                raise BuildError(f"the output {parameter.name} is required")
        if results is not None and len(results) != count:
            raise BuildError(f"its subgraph gives {len(results)} outputs, not {count}")
        return results or data_types.output_types(signature, node, types)
