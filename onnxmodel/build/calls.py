"""Adding one node: sorting its arguments, checking them, and naming and typing its outputs."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from onnxmodel.build import control, operands, signatures, typing
from onnxmodel.build.scope import State
from onnxmodel.build.signatures import Signature
from onnxmodel.build.typing import Known
from onnxmodel.build.value import AttributeRef, Value
from onnxmodel.errors import BuildError
from onnxmodel.ir.attribute import Attribute
from onnxmodel.ir.data_types import data_type
from onnxmodel.ir.enums import AttributeType
from onnxmodel.ir.graph import Graph, Node, ValueInfo
from onnxmodel.ir.record import patch
from onnxmodel.ir.tensor import Tensor

Outputs = int | str | Sequence[str] | None


def attribute(name: str, value: Any, kind: AttributeType | None) -> Attribute:
    """An attribute of the type that a signature asks for, or else of the value's own."""
    if isinstance(value, Value):
        raise BuildError(f"{name!r} is an attribute, so it must be a constant and not {value!r}")
    try:
        if isinstance(value, AttributeRef):
            made = Attribute(name, None, value.type, ref_attr_name=value.name)
        elif isinstance(value, Attribute):
            made = patch(value, name=name)
        elif kind is AttributeType.INT and name in typing.DTYPE_ATTRIBUTES:
            made = Attribute(name, int(data_type(value)))
        elif kind is AttributeType.TENSOR and operands.is_literal(value):
            made = Attribute(name, operands.literal_tensor(value))
        else:
            made = Attribute(name, value, kind) if kind else Attribute(name, value)
    except (TypeError, ValueError) as error:
        raise BuildError(str(error)) from None
    if kind and made.type is not kind:
        raise BuildError(f"attribute {name!r} must be of type {kind}, not {made.type}")
    return made


def check_attributes(
    given: Mapping[str, Any], known: Sequence[str], required: Sequence[str]
) -> None:
    for name in given:
        if name not in known:
            hint = signatures.nearest(name, known) or f"; it has {', '.join(known) or 'none'}"
            raise BuildError(f"there is no attribute {name!r}{hint}")
    for name in required:
        if name not in given:
            raise BuildError(f"the attribute {name!r} is required")


def several(result: Any) -> list[Any]:
    """What a Python function returned, as a list of operands."""
    if result is None:
        raise BuildError("the function returned nothing; return a value or a tuple of values")
    is_list = isinstance(result, list) and any(not operands.is_literal(item) for item in result)
    return list(result) if is_list or isinstance(result, tuple) else [result]


def finish_results(state: State, result: Any, given: Sequence[Value]) -> list[Value]:
    """Values for a body's results. ONNX wants each made by a node of that body, and only once."""
    values: list[Value] = []
    taken = {value.name for value in given}
    for operand in several(result):
        value = operands.as_value(state, operand)
        is_constant = value.name in state.scope.unit.constants
        if value._scope is not state.scope or value.name in taken or is_constant:
            original, value = value, state.scope.call("Identity", value)
            value.type = original.type
        taken.add(value.name)
        values.append(value)
    return values


def subgraph(state: State, name: str, body: Callable[..., Any], types: Sequence[Known]) -> Graph:
    """Run a Python function to build a subgraph."""
    try:
        inspect.signature(body).bind(*types)
    except TypeError:
        raise BuildError(f"{name} must be a function of {len(types)} arguments") from None
    with state.entering(state.scope) as scope:
        inputs = [state.define(state.fresh(f"{name}_input"), known) for known in types]
        outputs = finish_results(state, body(*inputs), inputs)
    return Graph(
        scope.nodes,
        state.fresh(name),
        [ValueInfo(value.name, value.type) for value in inputs],
        [ValueInfo(value.name, value.type) for value in outputs],
    )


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


def output_names(state: State, stem: str, outputs: Outputs, default: int) -> list[str]:
    if outputs is None or isinstance(outputs, int):
        return [state.fresh(stem) for _ in range(default if outputs is None else outputs)]
    names = [outputs] if isinstance(outputs, str) else list(outputs)
    named = [state.check_free(name) for name in names if name != ""]
    if len(set(named)) < len(named):
        raise BuildError(f"the outputs {named} repeat a name")
    return names


def make_node(
    op_type: str, domain: str, name: str, inputs: Sequence[Any], outputs: list[str], attributes: Any
) -> Node:
    extras: dict[str, Any] = {"domain": domain} if domain else {}
    if name != "":
        extras["name"] = name
    names = ["" if value is None else value.name for value in inputs]
    return Node(op_type, names, outputs, attributes, **extras)


def append(state: State, node: Node, types: Sequence[Known]) -> Any:
    """Add a finished node. Return its output, or a tuple if it has several."""
    if node.name in state.scope.unit.node_names:
        raise BuildError(f"a node is already named {node.name!r}")
    if state.infer:
        from onnxmodel.build.inference import infer_node

        types = infer_node(state, node, types)
    if node.name:
        state.scope.unit.node_names.add(node.name)
    state.scope.nodes.append(node)
    pairs = zip(node.outputs, types, strict=True)
    values = [state.define(name, known) if name else None for name, known in pairs]
    return values[0] if len(values) == 1 else tuple(values)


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
        count = len(results or declared) or self._usual_count(attributes, values, outputs)
        names = output_names(state, self.op_type, outputs, count)
        node = make_node(self.op_type, self.domain, name, values, names, [*attributes.values()])
        found = self._output_types(node, types, results)
        if declared and len(declared) != len(names):
            raise BuildError(f"there are {len(declared)} output types for {len(names)} outputs")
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
            typing.bind(self.signature, types)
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

    def _usual_count(
        self, attributes: dict[str, Attribute], values: list[Any], asked: Outputs
    ) -> int:
        if self.op_type != "Split" or self.domain or asked is not None:
            return max(self.signature.min_outputs if self.signature else 1, 1)
        if "num_outputs" in attributes and attributes["num_outputs"].value:
            return int(attributes["num_outputs"].value)
        if "split" in attributes and attributes["split"].value:
            return len(attributes["split"].value)
        sizes = self.state.scope.unit.constants.get(values[-1].name) if len(values) > 1 else None
        if not isinstance(sizes, Tensor):
            raise BuildError("the number of parts is not known; pass outputs=<count>")
        return sizes.size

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
        return results or typing.output_types(signature, node, types)
