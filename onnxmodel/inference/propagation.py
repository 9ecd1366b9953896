"""Following data types through finished nodes: a function's body, or a graph with no value info."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Iterable, Mapping, MutableMapping, Sequence
from typing import Any

from onnxmodel.analysis.functions import FunctionKey, function_key
from onnxmodel.builder import literals
from onnxmodel.errors import BuildError
from onnxmodel.inference import control, data_types
from onnxmodel.inference.data_types import Known
from onnxmodel.ir.attribute import Attribute
from onnxmodel.ir.graph import Graph, Node
from onnxmodel.ir.model import Function
from onnxmodel.ir.record import patch
from onnxmodel.ir.tensor import Tensor
from onnxmodel.ir.traversal import transform
from onnxmodel.ops import signatures
from onnxmodel.ops.opsets import canonical_domain

Types = MutableMapping[str, Known]


class Propagator:
    """Finds types at fixed opsets. If `strict`, a clash raises; otherwise its result is unknown."""

    def __init__(
        self, opsets: Mapping[str, int], functions: Mapping[FunctionKey, Function], strict: bool
    ) -> None:
        self.opsets = opsets
        self.functions = functions
        self.strict = strict
        self._literals: dict[str, Any] = {}
        self._calls: dict[object, list[Known]] = {}

    def through_graph(self, graph: Graph, outer: Types, inputs: Sequence[Known] = ()) -> Types:
        """The types of a graph's values. Its nodes must be in order."""
        own: dict[str, Known] = dict(zip((x.name for x in graph.inputs), inputs, strict=False))
        own |= {t.name: data_types.tensor(t.dtype) for t in graph.initializers}
        own |= {t.name: data_types.tensor(t.dtype) for t in graph.sparse_initializers}
        declared = (*graph.value_infos, *graph.outputs, *graph.inputs)
        own |= {info.name: info.type for info in declared if data_types.spell(info.type)}
        return self._through(graph.nodes, ChainMap(own, outer) if outer else own)

    def through_call(self, call: Node, inputs: Sequence[Known]) -> list[Known]:
        """The types that a call of a local function gives."""
        function = self.functions[function_key(call)]
        key = function_key(call), call.attributes, tuple(map(data_types.spell, inputs))
        if key not in self._calls:
            self._calls[key] = []  # what a recursive call sees
            known: Types = dict(
                zip(function.inputs, map(data_types.shapeless, inputs), strict=False)
            )
            try:
                self._through(_with_attributes(function, call).nodes, known)
            finally:
                del self._calls[key]
            self._calls[key] = [known.get(name) for name in function.outputs]
        return self._calls[key]

    def _through(self, nodes: Iterable[Node], known: Types) -> Types:
        for node in nodes:
            try:
                found = self._outputs(node, known)
            except BuildError as error:
                if self.strict:
                    raise BuildError(f"{node.op_type}: {error}") from None
                continue
            for name, result in zip(node.outputs, found, strict=False):
                known[name] = known.get(name) or result
        return known

    def _check_literal(self, node: Node, inputs: list[Known]) -> None:
        """A literal in a function must fit the type that it gets at each call."""
        if not node.inputs:
            if node.attributes and node.outputs[0].startswith(literals.STEM):
                self._literals[node.outputs[0]] = node.attributes[0].value
        elif (value := self._literals.get(node.inputs[0])) is not None and (
            dtype := data_types.dtype_of(inputs[-1])
        ):
            literals.literal_tensor(
                value.numpy().tolist() if isinstance(value, Tensor) else value, dtype
            )

    def _outputs(self, node: Node, known: Types) -> list[Known]:
        inputs = [known.get(name) if name else None for name in node.inputs]
        if function_key(node) in self.functions:
            return self.through_call(node, inputs)
        if self.strict and node.op_type in ("Constant", "CastLike"):
            self._check_literal(node, inputs)
        domain = canonical_domain(node.domain)
        signature = signatures.find(domain, node.op_type, self.opsets.get(domain, 0))
        if signature is None or (inputs and not signature.inputs):
            return []
        bodies = [a.value for a in node.attributes if isinstance(a.value, Graph)]
        if not bodies or node.op_type not in control.OPERATORS:
            return data_types.output_types(signature, node, inputs)
        given = control.body_inputs(node.op_type, signature.since, inputs, node.get)
        scopes = [(body, self.through_graph(body, known, given)) for body in bodies]
        results = [[scope.get(info.name) for info in body.outputs] for body, scope in scopes]
        return control.node_outputs(node.op_type, given, results, node.get)


def _with_attributes(function: Function, call: Node) -> Function:
    given = {a.name: a for a in (*function.attribute_defaults, *call.attributes)}

    def resolve(attribute: Attribute) -> Attribute:
        source = given.get(attribute.ref_attr_name) if attribute.ref_attr_name else None
        return patch(source, name=attribute.name) if source else attribute

    return transform(function, Attribute, resolve)
