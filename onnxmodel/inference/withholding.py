"""The shapes that `infer_shapes` knows, but does not write.

A node that fails whenever it runs is harmless in a branch that is never taken. But onnxruntime
works out shapes as it loads a model, starting from the declared ones, and refuses the model once
it can foresee the failure. Nothing tells which shape would be one too many. So the values that
lead up to such a *frail* node declare no more than they did.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence

from onnxmodel.analysis import scopes
from onnxmodel.inference import data_types, declared
from onnxmodel.inference.context import Context, Place
from onnxmodel.ir.graph import Graph, Node, ValueInfo
from onnxmodel.ir.record import patch, replace
from onnxmodel.ir.sharing import changed, shared

_Value = tuple[Context, str]


def withheld_values(graph: Graph, context: Context) -> set[Place]:
    """The values from which a runtime could learn the operands of a frail node."""
    if not context.holds_a_frail_node():
        return set()
    graphs: dict[Context, Graph] = {}
    sources: dict[_Value, list[_Value]] = {}
    _trace(graph, context, graphs, sources)
    pending = [x for scope in graphs for node in scope.frail for x in _found(scope, node.inputs)]
    withheld = set[_Value]()
    seen_lists = set[int]()  # the outputs of a node share one, which is followed once
    while pending:
        value = pending.pop()
        if value in sources:
            withheld.add(value)
            if id(sources[value]) not in seen_lists:
                seen_lists.add(id(sources[value]))
                pending += sources[value]
    return {(id(graphs[scope]), name) for scope, name in withheld}


def _trace(
    graph: Graph,
    context: Context,
    graphs: dict[Context, Graph],
    sources: dict[_Value, list[_Value]],
) -> None:
    """Enter the graph of each scope, and for each computed value those that decide its shape."""
    graphs[context] = graph
    for index, node in enumerate(graph.nodes):
        operands, results = _found(context, node.inputs), []
        for body, inner in _typed_bodies(node, index, context):
            _trace(body, inner, graphs, sources)
            results += _found(inner, scopes.results(body))
            # A loop's carried values may change shape, so a runtime passes none in.
            passed = [] if node.op_type == "Loop" else operands
            sources.update(((inner, info.name), passed) for info in body.inputs)
        if deciding := operands + results:  # a constant is no secret
            sources.update(((context, name), deciding) for name in node.outputs)


def _typed_bodies(node: Node, index: int, context: Context) -> Iterator[tuple[Graph, Context]]:
    for attribute in node.attributes:
        inner = context.inner.get((index, attribute.name))
        if inner and isinstance(attribute.value, Graph):
            yield attribute.value, inner


def _found(context: Context, names: Collection[str]) -> list[_Value]:
    return [(scope, name) for name in names if (scope := context.scope_of(name))]


def held_back(old: Graph, new: Graph, withheld: Collection[Place]) -> Graph:
    """A graph that has just been annotated, with the withheld shapes taken out again."""

    def limited(before: Sequence[ValueInfo], after: tuple[ValueInfo, ...]) -> Sequence[ValueInfo]:
        # Annotating keeps each value info in its place, and adds new ones at the end.
        before = [*before, *(ValueInfo(info.name) for info in after[len(before) :])]
        pairs = zip(before, after, strict=True)
        return shared(
            after, [_no_more_than(a, b) if (id(old), a.name) in withheld else b for a, b in pairs]
        )

    result = changed(
        new,
        inputs=limited(old.inputs, new.inputs),
        outputs=limited(old.outputs, new.outputs),
        value_infos=limited(old.value_infos, new.value_infos),
    )
    return old if result == old else result


def _no_more_than(old: ValueInfo, new: ValueInfo) -> ValueInfo:
    """The new value info, with only as much of a shape as the old one had, and had right."""
    before, after = declared.extents(old.type), declared.extents(new.type)
    inner = declared.innermost(new.type)
    if before == after or after is None or inner is None or inner.shape is None:
        return new
    if before is None:
        kept = patch(new, type=data_types.shapeless(new.type))
    elif len(before) != len(after):  # the rank is corrected, since an output must have one
        kept = patch(new, type=declared.with_shape(new.type, [None] * len(after)))
    else:
        sides = zip(inner.shape, before, after, strict=True)
        dims = [dim if a == b else declared.with_extent(dim, None) for dim, a, b in sides]
        kept = patch(new, type=declared.with_innermost(new.type, replace(inner, shape=dims)))
    return kept
