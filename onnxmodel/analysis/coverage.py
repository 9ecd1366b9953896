"""Standard nodes whose meaning is not known, and which no edit may reason about.

A newer opset or an unknown attribute may change what an operator does. While such a node is
*masked* it has an operator that nobody knows, so inference and every pass leave it alone.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import TypeVar

from onnxmodel.ir.graph import Node
from onnxmodel.ir.model import Function, Model
from onnxmodel.ir.record import patch
from onnxmodel.ir.sharing import changed, each
from onnxmodel.ir.traversal import transform, walk
from onnxmodel.ops import signatures
from onnxmodel.ops.opsets import canonical_domain, opset_problem, opsets_of

Owner = TypeVar("Owner", Model, Function)

_MASK = "\0masked:"
_INTERNAL = "__"  # ONNX lets any node have attributes whose names start like this


def why_not_covered(node: Node, opsets: Mapping[str, int]) -> str:
    """Why a node of a standard operator may not mean what its signature says, if it may not."""
    domain = canonical_domain(node.domain)
    opset = opsets.get(domain, 0)
    signature = signatures.find(domain, node.op_type, opset)
    if signature is None:
        return ""
    for attribute in node.attributes:
        if attribute.name not in signature.attributes and not attribute.name.startswith(_INTERNAL):
            return f"{node.op_type} has no attribute {attribute.name!r} in opset {opset}"
    return opset_problem(domain, opset)


def masked(model: Model) -> Model:
    """The model with each node masked that is not covered, or itself if it has none."""
    opsets = opsets_of(model)
    main = masked_in(patch(model, functions=()), opsets)
    functions = each(model.functions, lambda function: masked_in(function, opsets))
    return changed(model, graph=main.graph, functions=functions)


def masked_in(owner: Owner, outer_opsets: Mapping[str, int]) -> Owner:
    """`outer_opsets` serve a function that imports none."""
    opsets = opsets_of(owner) or outer_opsets

    def mask(node: Node) -> Node:
        return patch(node, op_type=_MASK + node.op_type) if why_not_covered(node, opsets) else node

    has_any = any(why_not_covered(node, opsets) for node in walk(owner, Node))
    return transform(owner, Node, mask) if has_any else owner


def unmasked(model: Model) -> Model:
    def unmask(node: Node) -> Node:
        is_masked = node.op_type.startswith(_MASK)
        return patch(node, op_type=node.op_type.removeprefix(_MASK)) if is_masked else node

    return transform(model, Node, unmask)
