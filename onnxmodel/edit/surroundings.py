"""Where to cut a graph, to keep the nodes near a chosen one."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection

from onnxmodel.analysis import scopes
from onnxmodel.analysis.reach import reach
from onnxmodel.errors import BuildError
from onnxmodel.ir.graph import Graph, Node
from onnxmodel.ir.traversal import walk
from onnxmodel.ops import signatures

_MOST_SEARCHED = 20_000  # among more names, looking for a similar one takes too long


def ports_around(
    graph: Graph, name: str, radius: int, holds_sizes: Callable[[str], bool]
) -> tuple[list[str], list[str]]:
    """The inner values that enter the part around a node, and the values that leave it.

    The graph's nodes must be sorted. `holds_sizes` tells whether a value has the type of a shape.
    """
    made = scopes.producers(graph)
    reads = [scopes.reads(node) for node in graph.nodes]
    before = {i: [made[x] for x in names if x in made] for i, names in enumerate(reads)}
    after = defaultdict(list)
    for reader, producers in before.items():
        for producer in producers:
            after[producer].append(reader)
    centre = _named(graph, name)
    near = reach(centre, before, radius) | reach(centre, after, radius)
    # Fed at random, a constant or a shape would not be one that the part can run on.
    helpers = _helpers(graph, holds_sizes)
    links = {i: [x for x in producers if x in helpers] for i, producers in before.items()}
    kept = reach(near, links, len(graph.nodes))
    inputs = [x for i in sorted(kept) for x in reads[i] if x in made and made[x] not in kept]
    wanted = {x for i, names in enumerate(reads) if i not in kept for x in names}
    wanted.update(scopes.results(graph))
    outputs = []
    for index in sorted(near):
        names = [x for x in graph.nodes[index].outputs if x]
        is_read = any(reader in kept for reader in after[index])
        taken = [x for x in names if x in wanted]
        if taken:
            outputs += taken
        elif not is_read:  # without an output, the node would be pruned from the part
            outputs += names[:1]
    return inputs, outputs


def _named(graph: Graph, name: str) -> set[int]:
    """The nodes with that name, or else the one that makes that value, or those that hold them."""
    inner = [list(walk(node, Node)) for node in graph.nodes]
    named = {i for i, nodes in enumerate(inner) if any(x.name == name for x in nodes)}
    makers = {i for i, nodes in enumerate(inner) if any(name in x.outputs for x in nodes)}
    if name and (named or makers):
        return named or makers
    known = [word for nodes in inner for node in nodes for word in (node.name, *node.outputs)]
    hint = similar_name(name, known)
    raise BuildError(f"no node of the graph is named {name!r}, or makes a value of that name{hint}")


def similar_name(name: str, known: Collection[str]) -> str:
    """A suggestion to end a message with, if there is one."""
    return signatures.nearest(name, known) if len(known) < _MOST_SEARCHED else ""


def _helpers(graph: Graph, holds_sizes: Callable[[str], bool]) -> set[int]:
    """The nodes that compute from constants alone, and those that compute sizes from shapes."""
    constant = {"", *(tensor.name for tensor in scopes.constants(graph))}
    settled, found = set(constant), set()
    for index, node in enumerate(graph.nodes):
        reads = scopes.reads(node)
        if constant.issuperset(reads):
            constant.update(node.outputs)
        elif node.op_type not in ("Shape", "Size") and not settled.issuperset(reads):
            continue
        settled.update(node.outputs)
        found.add(index)
    # The way from a shape to a size may lead through other types, as when it is scaled.
    needed: set[str] = set()
    for index in sorted(found, reverse=True):
        node = graph.nodes[index]
        if any(x in constant or x in needed or holds_sizes(x) for x in node.outputs if x):
            needed.update(scopes.reads(node))
        else:
            found.remove(index)
    return found
