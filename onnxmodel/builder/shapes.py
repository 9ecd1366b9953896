"""Asking `onnx` for the shapes of one new node's outputs."""

from __future__ import annotations

from collections.abc import Sequence

from onnxmodel.analysis.functions import called_functions
from onnxmodel.analysis.scopes import reads
from onnxmodel.builder.scope import State
from onnxmodel.inference.data_types import Known, map_dims
from onnxmodel.interop import infer_shapes
from onnxmodel.ir.graph import Graph, Node, ValueInfo
from onnxmodel.ir.model import Model
from onnxmodel.ir.tensor import Tensor
from onnxmodel.ir.traversal import walk
from onnxmodel.ir.types import ShapedType
from onnxmodel.ops.ir_versions import NEWEST_IR


def infer_node(state: State, node: Node, fallback: Sequence[Known]) -> list[Known]:
    """The outputs' types, from a model that holds only this node."""
    unit = state.scope.unit
    values = [unit.values.get(name) for name in dict.fromkeys(reads(node)) if name]
    inputs = [ValueInfo(v.name, v.type) for v in values if v is not None and v.type]
    if len(inputs) < len(values) or any(a.ref_attr_name for a in node.attributes):
        return list(fallback)
    constants = [t for x in inputs if isinstance(t := unit.constants.get(x.name), Tensor)]
    if node.op_type == "Constant":
        unit.constant_nodes[node.outputs[0]] = node
    sources = {x.name: unit.constant_nodes[x.name] for x in inputs if x.name in unit.constant_nodes}
    ports = [x for x in inputs if x.name not in sources]
    model = Model(
        Graph([*sources.values(), node], "node", ports, initializers=constants),
        ir_version=NEWEST_IR,
        opset_imports=state.opsets.current(),
        functions=called_functions([node], state.functions).values(),
    )
    graph = infer_shapes(model, strict=True).graph or Graph()
    symbols = {dim for x in inputs for t in walk(x, ShapedType) for dim in t.shape or ()}

    def forget_new_symbol(dim: object) -> object:
        # onnx numbers them from zero in each model, so two nodes' would seem equal.
        return None if isinstance(dim, str) and dim not in symbols else dim

    found = {x.name: map_dims(x, forget_new_symbol).type for x in graph.value_infos}
    return [found.get(name) or known for name, known in zip(node.outputs, fallback, strict=True)]
