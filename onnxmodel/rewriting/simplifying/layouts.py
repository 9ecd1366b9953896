"""Moving transposes through elementwise nodes, where that leaves fewer of them.

Theory of operation
-------------------
A model from a channels-last framework transposes after each convolution, and back before the
next, with activations and residual sums between. Elementwise nodes work as well in either layout.

From a `Transpose`, a *region* is all the elementwise nodes that hang together with its readers.
To compute the region in the layout from before that `Transpose`, each value that enters must be
turned back, and each that leaves must be turned forward. Where a `Transpose` already stands, the
two join, and may cancel. A constant is turned once and for all. The region is moved if more
transposes go than come, so the pass comes to an end.
"""

from __future__ import annotations

import functools
from collections.abc import Container, Iterator, Sequence

import numpy as np

from onnxmodel.edit.editor import Block, name_in
from onnxmodel.edit.workspace import Workspace
from onnxmodel.inference.definitions import Trait
from onnxmodel.inference.facts import Array, Dims
from onnxmodel.inference.node_site import Site
from onnxmodel.ir.graph import Node
from onnxmodel.ir.record import patch
from onnxmodel.rewriting.simplifying.base import Pass
from onnxmodel.rewriting.simplifying.constants import is_constant, numbers_of, stored
from onnxmodel.rewriting.simplifying.size_budget import SizeBudget
from onnxmodel.rewriting.simplifying.transposes import join_transposes, order_of
from onnxmodel.workarounds.fused_patterns import touches_quantizing

Order = tuple[int, ...]


class Region:
    """Some elementwise nodes, and the values at their border.

    Attributes:
        order, back: The `perm` into the layout that the nodes now have, and that out of it.
        operands: For each node, the inputs that depend on the layout.
        made: The nodes' results.
        entering: The operands that come from outside.
    """

    def __init__(self, caller: Pass, order: Order, operands: dict[int, list[str]]) -> None:
        self.workspace, self.staying, self.operands = caller.workspace, caller.staying, operands
        self.order, self.back = order, tuple(map(order.index, range(len(order))))
        self.made = dict.fromkeys(caller.editor.nodes[step].outputs[0] for step in operands)
        read = (key for keys in operands.values() for key in keys)
        self.entering = list(dict.fromkeys(key for key in read if key not in self.made))

    def is_worth_moving(self) -> bool:
        going, coming = list[Dims | None](), list[Dims | None]()
        for key in self.entering:
            source = self.workspace.source(key, "Transpose")
            if source and source.node.inputs[0] in self.made:  # it is needed in both layouts
                return False
            self._count_entering(key, going, coming)
        for key in self.made:
            self._count_leaving(key, going, coming)
        # After broadcasting, one transpose could be more work than all those that it saves.
        return len(going) > len(coming) and set(coming) <= set(going)

    def _count_entering(
        self, key: str, going: list[Dims | None], coming: list[Dims | None]
    ) -> None:
        workspace, fact = self.workspace, self.workspace.fact(key)
        if is_constant(fact):
            return
        source = workspace.source(key, "Transpose")
        if source and key not in workspace.pinned and self.is_read_only_here(key):
            going.append(fact.shape)
        if source is None or tuple(order_of(source)) != self.order:
            coming.append(fact.shape)

    def is_read_only_here(self, key: str) -> bool:
        editor = self.workspace.editor
        readers = editor.readers(key, len(self.operands) + 1)
        return all(key in self.operands.get(reader, ()) for reader in readers)

    def _count_leaving(self, key: str, going: list[Dims | None], coming: list[Dims | None]) -> None:
        workspace, shape = self.workspace, self.workspace.fact(key).shape
        is_needed_as_it_is = key in workspace.pinned
        for reader in workspace.editor.readers(key):
            site = workspace.site(reader)
            if site.is_standard and site.node.op_type == "Transpose" and reader not in self.staying:
                if tuple(order_of(site)) == self.back:  # it cancels; another only changes
                    going.append(shape)
            elif key not in self.operands.get(reader, ()):
                is_needed_as_it_is = True
        if is_needed_as_it_is:
            coming.append(shape)

    def turned_back(self, array: Array) -> Array:
        whole = array.reshape((1,) * (len(self.order) - array.ndim) + array.shape)
        return np.ascontiguousarray(whole.transpose(self.back))


class Layouts(Pass):
    operators = frozenset({"Transpose"})

    def __init__(self, workspace: Workspace, budget: SizeBudget, staying: Container[int]) -> None:
        super().__init__(workspace, budget, staying)
        self._met: set[tuple[int, Order]] = set()
        self._searched: set[tuple[str, Order]] = set()

    @functools.cached_property
    def _places(self) -> dict[int, int]:
        """The order of the nodes. One that is added later has to wait for the next round."""
        return {step: place for place, step in enumerate(self.workspace.sweep())}

    def visit(self, step: int, site: Site) -> bool:
        order = tuple(order_of(site))
        if sorted(order) != list(range(len(order))) or list(order) == sorted(order):
            return False
        operands = dict(self._connected(site.node.outputs[0], order, self.editor.homes[step]))
        if not operands or not (region := Region(self, order, operands)).is_worth_moving():
            return False
        return all(map(self._can_turn, operands)) and self._move(region)

    def _connected(self, start: str, order: Order, block: Block) -> Iterator[tuple[int, list[str]]]:
        """The nodes of the region, with their operands. No value is searched twice in a round."""
        editor, pending = self.editor, [start]
        for key in pending:  # which grows as it is read
            if (key, order) in self._searched or is_constant(self.workspace.fact(key)):
                continue
            self._searched.add((key, order))
            for step in (self.workspace.producers.get(key), *editor.readers(key)):
                if step is None or (step, order) in self._met or editor.homes[step] is not block:
                    continue
                self._met.add((step, order))
                if operands := self._operands(step, len(order)):
                    pending += [*operands, *editor.nodes[step].outputs]
                    yield step, operands

    def _operands(self, step: int, rank: int) -> list[str]:
        """The inputs that depend on the layout, or none if the node cannot change its layout."""
        workspace, site = self.workspace, self.workspace.site(step)
        if not site.has_trait(Trait.ELEMENTWISE) or not site.is_standard or step in self.staying:
            return []
        node, broadcasts = site.node, site.has_trait(Trait.BROADCASTS)
        if len(node.outputs) != 1 or node.outputs[0] in workspace.annotated:
            return []
        result = workspace.fact(node.outputs[0])
        if len(result.shape or ()) != rank or (broadcasts and site.since < 7):
            return []
        if node.device_configurations:
            return []
        operands = []
        pairs = list(zip(node.inputs, site.facts, strict=True))
        if not broadcasts:  # any further inputs are settings, such as the bounds of a `Clip`
            del pairs[1:]
        for key, fact in pairs:
            if fact.shape is not None and set(fact.shape) <= {1}:  # the same in every layout
                continue
            if not is_constant(fact) and len(fact.shape or ()) != rank:
                return []
            operands.append(key)
        return operands

    def _can_turn(self, step: int) -> bool:
        workspace, node = self.workspace, self.editor.nodes[step]
        facts = (workspace.fact(key) for key in (*node.inputs, *node.outputs) if key)
        has_transposes = all(workspace.allows("Transpose", fact) for fact in facts)
        return has_transposes and step in self._places and not touches_quantizing(workspace, step)

    def _move(self, region: Region) -> bool:
        workspace, editor = self.workspace, self.editor
        facts = {key: workspace.fact(key) for key in region.entering}
        arrays = {
            key: region.turned_back(numbers_of(x)) for key, x in facts.items() if is_constant(x)
        }
        for dtype in filter(None, (facts[key].dtype for key in arrays)):
            workspace.check_can_hold(dtype)
        if not self._affords(region, arrays):
            return False
        turned = {
            key: workspace.constant(stored(array, self.budget.scratch), key)
            for key, array in arrays.items()
        }
        joining: list[int] = []
        for step in self._in_order(region):
            node = editor.nodes[step]
            for key in region.operands[step]:
                if key not in turned:
                    turned[key] = self._entered(key, step, region)
            (output,) = node.outputs
            turned[output] = editor.fresh(output)
            inputs = [turned[x] if x in region.operands[step] else x for x in node.inputs]
            workspace.insert(patch(node, inputs=tuple(inputs), outputs=(turned[output],)), step)
            workspace.update(step, _transpose(turned[output], output, region.order))
            joining += [x for x in editor.readers(output) if editor.nodes[x].op_type == "Transpose"]
        for step in joining:
            may_change = editor.has(step) and step not in self.staying
            if may_change and self.looks_at(workspace.site(step)):
                join_transposes(self, step, workspace.site(step))
        for key in arrays:
            workspace.reclaim(turned[key], name_in(key))
        return True

    def _affords(self, region: Region, arrays: dict[str, Array]) -> bool:
        """The transposes that go pay for the axes of new constants, but not for copies."""
        shared = (key for key in arrays if not region.is_read_only_here(key))
        return self.budget.affords(sum(self.budget.price(arrays[x].nbytes, x) for x in shared))

    def _in_order(self, region: Region) -> list[int]:
        """As in the graph, so that a value that is turned for one node is there for the rest."""
        return sorted(region.operands, key=self._places.__getitem__)

    def _entered(self, key: str, before: int, region: Region) -> str:
        """A value from outside, in the new layout."""
        order: Sequence[int] = region.back
        if source := self.workspace.source(key, "Transpose"):
            key, order = source.node.inputs[0], [order_of(source)[axis] for axis in region.back]
        if list(order) == sorted(order):
            return key
        result = self.editor.fresh(key)
        self.workspace.insert(_transpose(key, result, order), before)
        return result


def _transpose(data: str, result: str, order: Sequence[int]) -> Node:
    return Node("Transpose", [data], [result], {"perm": list(order)})
