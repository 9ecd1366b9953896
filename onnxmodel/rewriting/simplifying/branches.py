"""Putting a branch in the place of an `If` that always takes it."""

from __future__ import annotations

import collections

from onnxmodel.analysis import scopes
from onnxmodel.edit.editor import Block
from onnxmodel.inference.node_site import Site
from onnxmodel.ir.graph import Graph, Node
from onnxmodel.ir.record import patch
from onnxmodel.rewriting.simplifying.base import Pass


class Branches(Pass):
    operators = frozenset({"If"})

    def visit(self, step: int, site: Site) -> bool:
        if not isinstance(condition := site.scalar(0), int):
            return False
        graph = site.need("then_branch" if condition else "else_branch")
        block = next(inner for inner in self.editor.inner[step] if inner.given is graph)
        pairs = list(zip(site.node.outputs, scopes.results(block.shell), strict=True))
        if not self._can_dissolve(block, pairs):
            return False
        workspace = self.workspace
        self._rename_nodes(block)
        read = [*self.editor.reads(step), *(result for _, result in pairs)]
        workspace.hoist(block, step)
        workspace.take_out(step)
        for output, result in pairs:
            if output and workspace.is_needed(output):
                workspace.insert(Node("Identity", [result], [output]), step, ())
        for output, result in pairs:
            self._drop_copy(output, result)
        workspace.release(read)
        return True

    def _drop_copy(self, output: str, result: str) -> None:
        """Let a branch's node make the `If`'s output itself, whose name is the one to keep."""
        workspace = self.workspace
        if output not in workspace.producers or result not in workspace.producers:
            return
        if workspace.has_one_reader(result) and workspace.homes[result] is workspace.homes[output]:
            workspace.take_out(workspace.producers[output])
            workspace.rekey(result, output)

    def _can_dissolve(self, block: Block, pairs: list[tuple[str, str]]) -> bool:
        """Whether the opset has the constants and the copies that the outer graph would need."""
        shell, workspace = block.shell, self.workspace
        assert isinstance(shell, Graph)
        if shell.inputs or shell.sparse_initializers:
            return False
        for tensor in shell.initializers:
            workspace.check_can_hold(tensor.dtype)
        for result, uses in collections.Counter(result for _, result in pairs).items():
            is_own = uses == 1 and workspace.homes.get(result) is block
            if not is_own and not workspace.allows("Identity", workspace.fact(result)):
                return False
        return True

    def _rename_nodes(self, block: Block) -> None:
        """A branch's nodes may be named like those that they are about to join."""
        editor = self.editor
        assert block.parent
        named = [step for step in editor.steps(block) if editor.nodes[step].name]
        for step in named:
            node = editor.nodes[step]
            if self.workspace.is_name_shared(node.name):
                editor.update(step, patch(node, name=self.workspace.node_name(node.name)))
