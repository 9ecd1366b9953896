"""The facts of a graph that changes. A node is typed only when something asks about it.

A value is *stale* while its fact awaits typing, as every node's output is when a model is opened.
Asking for a stale fact types just the nodes that lead up to it. A replacement makes what follows
it stale again. Unless the new value is interchangeable with the old, those nodes are also
*doubted*: their declared shapes are no longer believed, and are rewritten in the finished graph.
"""

from __future__ import annotations

from collections.abc import Iterable

from onnxmodel.analysis import scopes
from onnxmodel.builder.editing.wiring import Wiring
from onnxmodel.builder.scope import State
from onnxmodel.edit.editor import Block, Editor, needed_steps
from onnxmodel.edit.stale_shapes import forget_inner_shapes, without_shape
from onnxmodel.inference import declared, sizes
from onnxmodel.inference.annotation import Annotator
from onnxmodel.inference.context import Clash, Context
from onnxmodel.inference.facts import MOST_VALUES, UNKNOWN, Fact
from onnxmodel.inference.nodes import type_node
from onnxmodel.ir.graph import Graph, ValueInfo
from onnxmodel.ir.model import Model
from onnxmodel.ir.record import patch, replace
from onnxmodel.ir.types import Dim


def _take_value_info(editor: Editor, block: Block, graph: Graph) -> None:
    """Give a block and those inside it the declarations of a graph with the same nodes."""
    editor.reshell(block, inputs=graph.inputs, outputs=graph.outputs, value_infos=graph.value_infos)
    for step, node in zip(editor.steps(block), graph.nodes, strict=True):
        for inner, subgraph in zip(editor.inner.get(step, ()), scopes.subgraphs(node), strict=True):
            _take_value_info(editor, inner, subgraph)


def _has_followed_contents(fact: Fact) -> bool:
    return fact.has_values if fact.tensor is None else fact.tensor.size <= MOST_VALUES


def is_interchangeable(old: Fact, new: Fact) -> bool:
    """Whether all that was worked out from one value holds for the other."""
    if any(_has_followed_contents(x) or x.length is not None for x in (old, new)):
        return old.values is not None and old.key() == new.key()
    return old.shape is not None and old.shape == new.shape


class Retyping:
    """Keeps `State.stale` up to date. Whatever is made from a stale value is stale too.

    Attributes:
        declared: What the model or the caller says of each value.
        doubted: The nodes after a replacement, whose declared shapes may have become wrong.
        clashes: What does not fit at each of those.
        keeps_ranks: Whether every replacement had the rank of what it replaced.
    """

    def __init__(self, state: State, wiring: Wiring) -> None:
        self.state, self.wiring, self.context = state, wiring, state.main.context
        self.declared: dict[str, ValueInfo] = {}
        self.doubted: set[int] = set()
        self.clashes: dict[int, list[Clash]] = {}
        self.keeps_ranks = True
        self._newly_doubted: set[int] = set()  # and not typed since, so a search can stop there
        self._bodies: dict[int, dict[str, Context]] = {}  # by step, and by attribute
        state.retype = self._retype

    def declare(self, infos: Iterable[ValueInfo]) -> None:
        for info in infos:
            if info.type:
                self.declared[info.name] = info
                extents = declared.extents(info.type) or ()
                self.state.world.speller.reserve(x for x in extents if isinstance(x, str))

    def doubt(self, steps: Iterable[int]) -> list[str]:
        """Forget the shapes and contents of what these nodes make, and of all that follows.

        Return the values of which anything was known.
        """
        pending, keys = [*steps], list[str]()
        self.context.counts.clear()
        while pending:
            if (step := pending.pop()) not in self._newly_doubted:
                self._newly_doubted.add(step)
                self.doubted.add(step)
                forget_inner_shapes(self.wiring.editor, step)
                self._make_stale(step)
                keys += self.wiring.editor.outputs(step)
                pending += self.wiring.followers(step)
        return keys

    def expire(self, steps: Iterable[int]) -> None:
        """As `doubt`, where only contents have changed, so that declared shapes still hold."""
        pending = [*steps]
        while pending:
            if self._make_stale(step := pending.pop()):
                pending += self.wiring.followers(step)

    def _make_stale(self, step: int) -> bool:
        """Say whether any of the node's facts was up to date."""
        outputs = self.wiring.editor.outputs(step)
        keys = [key for key in outputs if key and key not in self.state.stale]
        for key in keys:
            self.state.stale[key] = step
            self._unstate(key)
        return bool(keys)

    def _unstate(self, key: str) -> None:
        """Turn a type that the caller stated into a mere declaration, which can be doubted."""
        value = self.state.main.unit.values.get(key)
        if value is not None and value._stated is not None:
            self.declared[key], value._stated = ValueInfo(key, value._stated), None

    def _retype(self, name: str) -> None:
        editor, stale = self.wiring.editor, self.state.stale
        for step in needed_steps(editor, editor.root, [stale[name]], stale):
            self._type(step)

    def _type(self, step: int) -> None:
        context, node, mark = self.context, self.wiring.editor.as_keyed(step), sizes.moment()
        context.world.allow_one_more_node()
        # The builder may be in the middle of a node of its own, whose clashes must wait.
        waiting, context.clashes = context.clashes, []
        context.inner = {}
        facts = type_node(context, node)
        self._bodies[step] = {name: body for (_, name), body in context.inner.items()}
        clashes, context.clashes = context.clashes, waiting
        self._newly_doubted.discard(step)
        if step in self.doubted:
            self.clashes[step] = clashes
        for place, key in enumerate(node.outputs):
            fact = facts[place] if place < len(facts) else UNKNOWN
            if info := self.declared.get(key):
                if step in self.doubted:
                    info = without_shape(info)
                fact = declared.filled_in(context, fact, info, mark)
            if key:
                context.facts[key] = fact
                self.state.stale.pop(key, None)

    def redeclare_inside(self, editor: Editor, step: int) -> None:
        """Give a typed node's subgraphs their present shapes. onnxruntime needs a `Scan`'s."""
        if step not in editor.inner:
            return
        forget_inner_shapes(editor, step)
        node = editor.as_keyed(step)
        annotator = Annotator(Model(Graph([node])), self.context, adds=False)
        names = {id(attribute.value): attribute.name for attribute in node.attributes}
        typed_bodies = self._bodies.get(step, {})
        for block, graph in zip(editor.inner[step], scopes.subgraphs(node), strict=True):
            if body := typed_bodies.get(names.get(id(graph), "")):
                _take_value_info(editor, block, annotator.graph(graph, body))

    def is_doubted(self, key: str) -> bool:
        return self.wiring.producers.get(key) in self.doubted

    def updated(self, info: ValueInfo, key: str, is_output: bool = False) -> ValueInfo:
        """Value info with the shape that `key` has now. Denotations stay."""
        self.state.refresh(key)
        inner, before = declared.innermost(info.type), declared.extents(info.type)
        if inner is None or inner.shape is None or before is None:
            return info
        shape = declared.spelled_shape(self.context.fact(key), self.state.world.speller, before)
        if shape is None and is_output and self.keeps_ranks:
            shape = (None,) * len(before)  # onnx's checker wants an output to have a rank
        if shape is None:
            return without_shape(info)
        dims: list[declared.Extent | Dim] = [*shape]
        if len(shape) == len(before):
            dims = [*map(declared.with_extent, inner.shape, shape)]
        return patch(info, type=declared.with_innermost(info.type, replace(inner, shape=dims)))
