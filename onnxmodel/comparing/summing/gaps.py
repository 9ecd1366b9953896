"""What a comparison did not look at, so that no gate passes on it."""

from __future__ import annotations

import collections
from collections.abc import Iterator

from onnxmodel.analysis import scopes
from onnxmodel.comparing.summing import phrases
from onnxmodel.comparing.summing.parts import Finding
from onnxmodel.comparing.summing.tracing import Tracing
from onnxmodel.ir.attribute import Attribute
from onnxmodel.ir.graph import Graph, Node
from onnxmodel.ir.model import Model
from onnxmodel.ir.tensor import Tensor
from onnxmodel.ir.traversal import walk

# For each part, the fields that cannot be ignored without hiding some of it. A class stands for
# all its fields but the notes. To ignore one field of metadata is to choose what that part means.
_TYPES = "TensorType SparseTensorType SequenceType OptionalType MapType OpaqueType Dim"
_HOLDERS = "Model.graph Model.functions Graph.nodes Function.nodes Node.attributes Attribute.value"
_NEEDED = {
    "interface": f"Model.graph Graph.inputs Graph.outputs ValueInfo {_TYPES}",
    "opsets": "Model.opset_imports Model.ir_version Model.functions Function.opset_imports "
    "OpsetImport",
    "nodes": f"{_HOLDERS} Attribute Node.op_type Node.domain Node.overload Node.inputs "
    "Node.outputs Node.device_configurations Graph.inputs Graph.outputs Function "
    "Graph.quantization_annotations Model.training_infos Model.configurations TrainingInfo",
    "weights": f"{_HOLDERS} Graph.initializers Graph.sparse_initializers",
    "metadata": f"{_HOLDERS} Entry",
}
_NOTES = ("doc_string", "metadata_props", "value_infos")


def uncompared(model: Model, compared: collections.Counter[int]) -> list[Tensor]:
    """The tensors of a model whose values met no others."""
    left, found = compared.copy(), []
    for tensor in walk(model, Tensor):
        left[id(tensor)] -= 1
        if left[id(tensor)] < 0:
            found.append(tensor)
    return found


def unchecked(a: Model, comparison: Tracing, missed: list[list[Tensor]]) -> dict[str, str]:
    """For each part that was not compared in full, the reason."""
    reasons = dict(_ignored(comparison.skipped))
    if any(missed):
        reasons.setdefault("weights", _weights_reason(comparison, missed))
    if constant := _unseen_constant(a, comparison, missed[0]):
        reasons.setdefault("nodes", f"the tensor in {phrases.name(constant)} was not compared")
    return reasons


def unplaced_weights(findings: list[Finding], compared: int) -> dict[str, str]:
    """With no names, two branches that trade their weights look like two that trade their readers.

    So once a value has another reader, equal weights are not known to be in their old places.
    """
    if compared < 2 or any(x.part == "weights" for x in findings):
        return {}
    if any(x.part == "nodes" and x.what.startswith(("input ", "connection")) for x in findings):
        return {"weights": "without names, a new connection may be weights that traded places"}
    return {}


def _ignored(skipped: set[tuple[str, str]]) -> Iterator[tuple[str, str]]:
    for part, listed in _NEEDED.items():
        needed = listed.split()
        for cls, field in sorted(skipped):
            if f"{cls}.{field}" in needed or (cls in needed and field not in _NOTES):
                yield part, f"{cls}.{field} is ignored"
                break


def _weights_reason(comparison: Tracing, missed: list[list[Tensor]]) -> str:
    if remarks := comparison.coverage.remarks():
        return remarks[0]
    tensors = [*missed[0], *missed[1]]
    if any(map(comparison.skips_values, tensors)):
        return "the values of tensors are ignored"
    largest = max(tensors, key=lambda tensor: tensor.nbytes)
    example = f", such as {phrases.name(largest.name)}" if largest.name else ""
    return f"some tensors have no comparable counterpart{example}"


def _unseen_constant(model: Model, comparison: Tracing, missed: list[Tensor]) -> str:
    """A node whose tensor attribute could not be looked at, though it may have a counterpart."""
    if not (comparison.coverage.remarks() or any(map(comparison.skips_values, missed))):
        return ""
    ids = set(map(id, missed))
    for node in walk(model, Node):
        for attribute in filter(_holds_no_graph, node.attributes):
            if any(id(tensor) in ids for tensor in walk(attribute, Tensor)):
                return node.name or scopes.first_output(node) or node.op_type
    return ""


def _holds_no_graph(attribute: Attribute) -> bool:
    return next(walk(attribute, Graph), None) is None
