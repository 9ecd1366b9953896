"""The shapes that `infer_shapes` knows, but does not write.

A node that fails whenever it runs is harmless in a branch that is never taken. But onnxruntime
works out shapes as it loads a model, starting from the declared ones, and refuses the model once
it can foresee the failure. Nothing tells which shape would be one too many. So the values that
lead up to such a *frail* node declare no more than they did.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator

from onnxmodel.analysis import scopes
from onnxmodel.inference import declared, sizes
from onnxmodel.inference.context import Context, Place
from onnxmodel.inference.declared import Extent
from onnxmodel.inference.facts import Fact
from onnxmodel.ir.graph import Graph, Node

_Value = tuple[Context, str]


def withheld_values(graph: Graph, context: Context) -> set[Place]:
    """The values from which a runtime could learn the operands of a frail node."""
    if not context.holds_a_frail_node():
        return set()
    graphs = dict(_scopes(graph, context))
    sources: dict[_Value, list[_Value]] = {}
    pending: list[_Value] = []
    for scope, body in graphs.items():
        sources.update(_sources(scope, body))
        for node in scope.frail:
            pending += _found(scope, node.inputs)
    withheld = set[_Value]()
    followed = set[int]()  # the outputs of a node share one list of sources
    while pending:
        value = pending.pop()
        if value in sources:
            withheld.add(value)
            if id(sources[value]) not in followed:
                followed.add(id(sources[value]))
                pending += sources[value]
    return {(id(graphs[scope]), name) for scope, name in withheld}


def forget_withheld(graph: Graph, context: Context) -> None:
    """Cut each withheld value's fact down to what is declared of it, and is true."""
    for scope, body in _scopes(graph, context):
        infos = (*body.value_infos, *body.inputs, *body.outputs)
        stated = {x.name: shape for x in infos if (shape := declared.extents(x.type)) is not None}
        for name, fact in scope.facts.items():
            if (id(body), name) in context.world.withheld:
                scope.facts[name] = _no_more_than(stated.get(name), fact)


def _no_more_than(stated: list[Extent] | None, fact: Fact) -> Fact:
    if stated is None or fact.shape is None:
        return Fact(fact.type)
    if len(stated) != len(fact.shape):  # a wrong rank is corrected, as an output must have one
        stated = [None] * len(fact.shape)
    shape = []
    for size, extent in zip(fact.shape, stated, strict=True):
        # Only numbers clash, so one symbol may take the place of another.
        is_kept = size == extent if isinstance(size, int) else isinstance(extent, str)
        shape.append(size if is_kept else sizes.new_size(is_blank=True))
    return Fact(fact.type, tuple(shape))


def _scopes(graph: Graph, context: Context) -> Iterator[tuple[Context, Graph]]:
    yield context, graph
    for index, node in enumerate(graph.nodes):
        for body, inner in _typed_bodies(node, index, context):
            yield from _scopes(body, inner)


def _sources(context: Context, graph: Graph) -> Iterator[tuple[_Value, list[_Value]]]:
    """Each value that a graph's nodes make or pass in, with those that decide its shape."""
    for index, node in enumerate(graph.nodes):
        operands, results = _found(context, node.inputs), []
        for body, inner in _typed_bodies(node, index, context):
            results += _found(inner, scopes.results(body))
            # A loop's carried values may change shape, so a runtime passes none in.
            passed = [] if node.op_type == "Loop" else operands
            yield from (((inner, info.name), passed) for info in body.inputs)
        if deciding := operands + results:  # a constant is no secret
            yield from (((context, name), deciding) for name in node.outputs)


def _typed_bodies(node: Node, index: int, context: Context) -> Iterator[tuple[Graph, Context]]:
    for attribute in node.attributes:
        inner = context.inner.get((index, attribute.name))
        if inner and isinstance(attribute.value, Graph):
            yield attribute.value, inner


def _found(context: Context, names: Collection[str]) -> list[_Value]:
    return [(scope, name) for name in names if (scope := context.scope_of(name))]
