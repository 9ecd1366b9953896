"""Giving a `Reshape` whose sizes are all known those numbers, in place of 0 and -1."""

from __future__ import annotations

from collections.abc import Container

from onnxmodel.edit.editor import name_in
from onnxmodel.edit.workspace import Workspace, compact
from onnxmodel.inference.facts import Dims
from onnxmodel.inference.node_site import Site
from onnxmodel.ir.record import replace
from onnxmodel.rewriting.simplifying.base import Pass
from onnxmodel.rewriting.simplifying.size_budget import SizeBudget


class StaticShapes(Pass):
    """The nodes that share a target change together, so that its room pays for the new one."""

    operators = frozenset({"Reshape"})

    def __init__(self, workspace: Workspace, budget: SizeBudget, staying: Container[int]) -> None:
        super().__init__(workspace, budget, staying)
        self._met: set[str] = set()

    def visit(self, step: int, site: Site) -> bool:
        target = site.node.inputs[1] if site.has(1) else ""
        if target in self._met or not site.fact(1).tensor:
            return False
        self._met.add(target)
        if min(site.numbers(1, "shape") or [1]) > 0:
            return False
        groups: dict[Dims, list[int]] = {}
        for reader in self.editor.readers(target):
            if shape := self._fixed_result(reader, target):
                groups.setdefault(shape, []).append(reader)
        changes = [self._spell_out(target, shape, steps) for shape, steps in groups.items()]
        return any(changes)

    def _fixed_result(self, step: int, target: str) -> Dims | None:
        site = self.workspace.site(step)
        node = site.node
        if step in self.staying or not self.looks_at(site) or len(node.outputs) != 1:
            return None
        shape = self.workspace.fact(node.outputs[0]).shape
        is_fixed = shape and all(isinstance(size, int) and size > 0 for size in shape)
        return shape if is_fixed and node.inputs[0] != target else None

    def _spell_out(self, target: str, shape: Dims, steps: list[int]) -> bool:
        workspace, budget, name = self.workspace, self.budget, name_in(target)
        tensor, old = compact(shape), workspace.initializers.get(target)
        takes_its_place = len(steps) == self.editor.count_readers(target)
        if old and takes_its_place and target not in workspace.pinned:
            size = budget.size_of(replace(tensor, name=target)) - budget.size_of(old)
            is_afforded = budget.affords(size)
        else:
            name = "c"
            is_afforded = budget.affords(self.list_price(tensor.numpy().tolist()))
        if not is_afforded:
            return False
        key = workspace.constant(tensor, name)
        self.editor.redirect(target, key, steps)
        workspace.release([target])
        if name == name_in(target):
            workspace.reclaim(key, name)
        return True
