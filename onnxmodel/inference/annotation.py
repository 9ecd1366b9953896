"""Writing what is known into a model's value info.

The model is typed first. The `Annotator` then goes through the values in the order in which they
are made, and merges each fact with what the model declared, one dimension at a time. What was
worked out replaces what was declared, except for the author's own names. Parts of the model that
need no change are shared with the result.
"""

from __future__ import annotations

import sys
from collections.abc import Container, Iterable, Iterator

from onnxmodel.analysis import scopes
from onnxmodel.collector import paused_collector
from onnxmodel.errors import BuildError, join_path
from onnxmodel.inference import data_types, declared
from onnxmodel.inference.context import Clash, Context
from onnxmodel.inference.data_types import Known
from onnxmodel.inference.declared import Extent
from onnxmodel.inference.definitions import OperatorTable
from onnxmodel.inference.facts import Fact
from onnxmodel.inference.model_typing import type_model
from onnxmodel.inference.sizes.spelling import is_made_up, symbols_in
from onnxmodel.ir.graph import Graph, Node, ValueInfo
from onnxmodel.ir.model import Model
from onnxmodel.ir.record import patch, replace
from onnxmodel.ir.sharing import changed, each, shared
from onnxmodel.ir.traversal import walk
from onnxmodel.ir.types import Dim
from onnxmodel.workarounds import withheld_shapes


def annotated(model: Model, table: OperatorTable, strict: bool) -> Model:
    """The work of `infer_shapes`."""
    with paused_collector():
        context, graph = type_model(model, table), scopes.main_graph(model)
        if strict and (fault := next(_faults(graph, context), None)):
            raise fault
        return Annotator(model, _to_write(model, context), adds=True).annotated()


def _to_write(model: Model, context: Context) -> Context:
    """What is known, less the shapes that would make a runtime refuse the model."""
    graph, world = scopes.main_graph(model), context.world
    if withheld := withheld_shapes.withheld_values(graph, context):
        # What an idle loop stacks depends on what its body declares, so the facts may change.
        context = type_model(
            model,
            world.table,
            gets_annotated=world.gets_annotated,
            assumes_nonempty=world.assumes_nonempty,
            withheld=withheld,
        )
        withheld_shapes.forget_withheld(graph, context)
    return context


def with_every_shape(model: Model, table: OperatorTable) -> Model:
    """As `infer_shapes`, for a model that is only looked at, so that nothing is withheld."""
    with paused_collector():
        return Annotator(model, type_model(model, table), adds=True).annotated()


def _faults(graph: Graph, context: Context) -> Iterator[BuildError]:
    start = "shape inference failed:"
    for clash in context.clashes:
        path, message = reported(clash)
        yield BuildError(f"{start} {path} {message}", node=clash.node, path=path)
    for info in (*graph.value_infos, *graph.outputs):
        if declared.contradicts(fact := context.fact(info.name), info.type):
            found = declared.describe(fact, context.world.speller)
            stated = declared.extents(info.type)
            error = BuildError(f"{start} {info.name!r} is {found}, but is declared as {stated}")
            if (index := scopes.producers(graph).get(info.name)) is not None:
                error.node, error.path = graph.nodes[index], f"graph.nodes[{index}]"
            yield error


def refreshed(
    model: Model, table: OperatorTable, only: Container[str] | None = None, *, adds: bool = False
) -> Model:
    """Bring a model's value info up to date, or only that of some names. `adds` what is missing.

    This is for edits, after which every run must still succeed. So it assumes nothing of a pool's
    input or a loop's turns.
    """
    with paused_collector():
        typed = type_model(model, table, gets_annotated=only is None, assumes_nonempty=False)
        context = _to_write(model, typed)
        return Annotator(model, context, adds=adds, only=only).annotated()


def reported(clash: Clash) -> tuple[str, str]:
    """A clash in a model's main graph, as its path and a message that names the node."""
    node = clash.node
    label = f"{node.op_type} {node.name!r}" if node.name else node.op_type
    return join_path("graph", clash.path), f"({label}): {clash.reason}"


class Annotator:
    """Turns facts into value info. Symbols are named in the order in which values are made."""

    def __init__(
        self, model: Model, context: Context, adds: bool, only: Container[str] | None = None
    ) -> None:
        """With `adds`, values that have no value info get one. With `only`, others keep theirs."""
        self.model, self.context, self.adds, self.only = model, context, adds, only
        self.speller = context.world.speller
        self._types: dict[object, Known] = {}  # a model has few shapes, each many times over
        # A new symbol must not get a name that the model uses anywhere, even further on.
        types = {id(x.type): x.type for x in walk(scopes.main_graph(model), ValueInfo)}
        extents = (extent for known in types.values() for extent in declared.extents(known) or ())
        self.speller.reserve(extent for extent in extents if isinstance(extent, str))
        self._has_made_up_names = any(map(is_made_up, self.speller.taken))

    def annotated(self) -> Model:
        graph = self.graph(scopes.main_graph(self.model), self.context, is_main=True)
        return changed(self.model, graph=graph)

    def graph(self, graph: Graph, context: Context, is_main: bool = False) -> Graph:
        inputs = graph.inputs
        if not is_main:
            inputs = each(inputs, lambda info: self.updated(info, context.fact(info.name)))
        stated = {info.name: info for info in graph.value_infos}
        self._recall_names(graph.value_infos, context)
        added: list[ValueInfo] = []
        nodes = shared(graph.nodes, self._nodes(graph, context, stated, added))
        outputs = each(graph.outputs, lambda x: self.updated(x, context.fact(x.name), is_main))
        infos = shared(graph.value_infos, [*(stated[x.name] for x in graph.value_infos), *added])
        return changed(graph, nodes=nodes, inputs=inputs, outputs=outputs, value_infos=infos)

    def _recall_names(self, infos: Iterable[ValueInfo], context: Context) -> None:
        """A symbol may first be met at a value that does not show its name, such as an output."""
        if not self._has_made_up_names:
            return
        for info in infos:
            shape, before = context.fact(info.name).shape, declared.extents(info.type)
            if shape and before and len(shape) == len(before):
                for size, extent in zip(shape, before, strict=True):
                    self.speller.recall(size, extent)

    def _nodes(
        self,
        graph: Graph,
        context: Context,
        stated: dict[str, ValueInfo],
        added: list[ValueInfo],
    ) -> Iterator[Node]:
        """The nodes with their subgraphs annotated. This updates `stated` and extends `added`."""
        ports = {info.name: info for info in graph.outputs}
        for index, node in enumerate(graph.nodes):
            yield self._with_subgraphs(node, index, context) if context.inner else node
            for name in filter(None, node.outputs):
                fact = context.fact(name)
                if name in ports:
                    self.updated(ports[name], fact)  # only to name its symbols in their turn
                if name in stated:
                    stated[name] = self.updated(stated[name], fact)
                elif self._gets_one(name) and name not in ports and (known := self.type_of(fact)):
                    stated[name] = ValueInfo(name, known)
                    added.append(stated[name])

    def _gets_one(self, name: str) -> bool:
        return self.adds and (self.only is None or name in self.only)

    def _with_subgraphs(self, node: Node, index: int, context: Context) -> Node:
        attributes = list(node.attributes)
        for place, attribute in enumerate(node.attributes):
            inner = context.inner.get((index, attribute.name))
            if inner and isinstance(attribute.value, Graph):
                attributes[place] = changed(attribute, value=self.graph(attribute.value, inner))
        return changed(node, attributes=shared(node.attributes, attributes))

    def type_of(self, fact: Fact) -> Known:
        """A fact as a public type; `None` if even its data type is unknown."""
        key = id(fact.type), fact.shape
        if key not in self._types and data_types.spell(fact.type):
            shape = declared.spelled_shape(fact, self.speller)
            self._types[key] = declared.with_shape(fact.type, shape)
        return self._types.get(key)

    def updated(self, info: ValueInfo, fact: Fact, is_output: bool = False) -> ValueInfo:
        """The value info with what is known in place of what it said. Denotations stay."""
        is_left_alone = self.only is not None and info.name not in self.only
        if is_left_alone or not data_types.spell(fact.type):
            return info
        if data_types.spell(info.type) != data_types.spell(fact.type):
            # An output's type is the model's interface, even if the nodes give another.
            is_fixed = is_output and data_types.spell(info.type)
            return info if is_fixed else patch(info, type=self._with_old_shape(info, fact))
        inner, before = declared.innermost(info.type), declared.extents(info.type)
        shape = declared.spelled_shape(fact, self.speller, before)
        if inner is None or shape is None:
            return info
        dims: list[Extent | Dim] = list(shape)
        if inner.shape is not None and before is not None and len(before) == len(shape):
            sides = zip(inner.shape, before, shape, strict=True)
            dims = [self._merged(*side, is_output) for side in sides]
        if tuple(dims) == inner.shape:
            return info
        return patch(info, type=declared.with_innermost(info.type, replace(inner, shape=dims)))

    def _with_old_shape(self, info: ValueInfo, fact: Fact) -> Known:
        before = declared.extents(info.type)
        shape = declared.spelled_shape(fact, self.speller, before)
        return declared.with_shape(fact.type, before if shape is None else shape)

    def _merged(
        self, old: Extent | Dim, before: Extent, found: Extent, is_output: bool
    ) -> Extent | Dim:
        """One dimension. `before` is what `old` says, and `found` what was worked out."""
        # Compilers for static shapes refuse a symbol, so only a number replaces that of an output.
        keeps_symbol = is_output and not isinstance(found, int)
        if isinstance(before, str) and (keeps_symbol or (found is None and self._is_label(before))):
            return old
        # What follows from an input's unnamed size is no fixed number, nor another input's size.
        return declared.with_extent(old, found)

    def _is_label(self, extent: str) -> bool:
        """Whether a symbol is the author's own, and so says nothing of the inputs' sizes."""
        return self.speller.given.isdisjoint({extent, *symbols_in(extent)})


def __getattr__(name: str) -> object:
    """A pickle of `infer_shapes`, as in a `partial`, may name this module."""
    if name != "infer_shapes":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return sys.modules["onnxmodel"].infer_shapes
