"""Doing once what several nodes do alike."""

from __future__ import annotations

from collections.abc import Container, Hashable

from onnxmodel.analysis.functions import FunctionKey, called_functions, function_key
from onnxmodel.edit.workspace import Workspace
from onnxmodel.inference.context import Context
from onnxmodel.inference.definitions import Trait
from onnxmodel.inference.node_site import Site
from onnxmodel.ir.attribute import Attribute
from onnxmodel.ir.graph import Node
from onnxmodel.ir.model import Function
from onnxmodel.ir.traversal import walk
from onnxmodel.ops.opsets import opsets_of
from onnxmodel.rewriting.simplifying.base import Pass, Scoped
from onnxmodel.rewriting.simplifying.size_budget import SizeBudget
from onnxmodel.workarounds.fused_patterns import touches_quantizing

_LEFT_ALONE = Trait.RANDOM | Trait.EFFECTS | Trait.QUANTIZING


def _is_plain(context: Context, node: Node) -> bool:
    definition = context.definition(node)
    return definition is not None and not definition.traits.overlaps(_LEFT_ALONE)


def _is_plain_inside(outer: Context, function: Function) -> bool:
    """Whether all its nodes are plain, or are calls."""
    body = outer.of_function(opsets_of(function) or outer.opsets, None)
    own = (node for node in walk(function, Node) if function_key(node) not in body.world.functions)
    return all(_is_plain(body, node) for node in own)


class EqualNodes(Pass):
    takes_any_domain = True

    def __init__(self, workspace: Workspace, budget: SizeBudget, staying: Container[int]) -> None:
        super().__init__(workspace, budget, staying)
        self._first = Scoped[int]()
        self._plain_functions: dict[FunctionKey, bool] = {}

    def visit(self, step: int, site: Site) -> bool:
        node, editor = site.node, self.editor
        if not node.inputs or step in editor.inner:
            return False
        computation = _computation(site)
        for earlier in self._first.seen_from(editor.homes[step], computation):
            # The earlier node may have been erased or changed since it was noted.
            is_there = earlier != step and editor.has(earlier)
            if is_there and _computation(self.workspace.site(earlier)) == computation:
                may_merge = self._may_merge(node) and not touches_quantizing(self.workspace, step)
                return may_merge and self._merge(node, editor.nodes[earlier])
        self._first.put(editor.homes[step], computation, step)
        return False

    def _may_merge(self, node: Node) -> bool:
        context, key = self.workspace.context, function_key(node)
        if key not in context.world.functions:
            return _is_plain(context, node)
        if key not in self._plain_functions:
            called = called_functions([node], context.world.functions).values()
            self._plain_functions[key] = all(_is_plain_inside(context, each) for each in called)
        return self._plain_functions[key]

    def _merge(self, node: Node, earlier: Node) -> bool:
        workspace = self.workspace
        pairs = [pair for pair in zip(node.outputs, earlier.outputs, strict=True) if pair[0]]
        if len(pairs) > 1 and any(old in workspace.pinned for old, _ in pairs):
            return False  # each would need an Identity
        if any(old in workspace.annotated for old, _ in pairs):
            return False
        needed = [(old, new) for old, new in pairs if workspace.is_needed(old)]
        if len(needed) == 1:
            return self.replace(*needed[0])
        for old, new in needed:
            self.editor.redirect(old, new)
        workspace.release(old for old, _ in needed)  # once, as it looks at every output
        return bool(needed)


def _is_default(site: Site, attribute: Attribute) -> bool:
    default = site.signature.defaults.get(attribute.name) if site.signature else None
    return default is not None and not attribute.ref_attr_name and attribute.value == default


def _computation(site: Site) -> Hashable:
    node = site.node
    is_commutative = site.has_trait(Trait.COMMUTATIVE) and site.since >= 7
    inputs = tuple(sorted(node.inputs)) if is_commutative else node.inputs
    attributes = frozenset(a for a in node.attributes if not _is_default(site, a))
    placed = node.device_configurations
    return function_key(node), inputs, attributes, tuple(map(bool, node.outputs)), placed
