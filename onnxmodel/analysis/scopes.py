"""Which names a graph defines, and which it takes from the graphs around it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar

from onnxmodel.errors import BuildError
from onnxmodel.ir.enums import AttributeType
from onnxmodel.ir.graph import Graph, Node
from onnxmodel.ir.model import Function, Model
from onnxmodel.ir.sparse import SparseTensor
from onnxmodel.ir.tensor import Tensor
from onnxmodel.ir.traversal import transform, walk
from onnxmodel.ops import special

Body = Graph | Function
B = TypeVar("B", bound=Body)
Editable = TypeVar("Editable", bound=Model | Body)
HOLD_GRAPHS = (AttributeType.GRAPH, AttributeType.GRAPHS)
_HOLD_TEXT = (AttributeType.STRING, AttributeType.STRINGS)


def listing(names: Iterable[str]) -> str:
    """The first few names, quoted, for a message."""
    unique = list(dict.fromkeys(names))
    more = f" and {len(unique) - 10} more" if len(unique) > 10 else ""
    return ", ".join(map(repr, unique[:10])) + more


def main_graph(obj: Model | Graph) -> Graph:
    graph = obj.graph if isinstance(obj, Model) else obj
    if graph is None:
        raise BuildError("the model has no graph")
    if not isinstance(graph, Graph):
        raise TypeError(f"expected a Model or a Graph, got {type(obj).__name__}")
    return graph


def body_of(obj: Model | Body) -> Body:
    return obj if isinstance(obj, Function) else main_graph(obj)


def subgraphs(node: Node) -> Sequence[Graph]:
    for attribute in node.attributes:
        if attribute.type in HOLD_GRAPHS:
            return list(walk(node, Graph, nested=False))
    return ()


def with_subgraphs(node: Node, graphs: Iterable[Graph]) -> Node:
    """The node with other graphs in place of its own, in the order that `subgraphs` gives."""
    remaining = iter(graphs)
    return transform(node, Graph, lambda _: next(remaining), nested=False)


def constants(graph: Graph) -> tuple[Tensor | SparseTensor, ...]:
    return *graph.initializers, *graph.sparse_initializers


def given(body: Body) -> list[str]:
    """The names that have a value before any node runs."""
    if isinstance(body, Function):
        return list(body.inputs)
    return [*(info.name for info in body.inputs), *(t.name for t in constants(body))]


def results(body: Body) -> list[str]:
    return list(body.outputs) if isinstance(body, Function) else [x.name for x in body.outputs]


def defined(body: Body) -> Iterator[str]:
    yield from filter(None, given(body))
    yield from [name for node in body.nodes for name in node.outputs if name]


def captured(body: Body) -> list[str]:
    """The names that a body reads but does not define."""
    own = {"", *defined(body)}
    read = [name for node in body.nodes for name in reads(node) if name not in own]
    return list(dict.fromkeys([*read, *(name for name in results(body) if name not in own)]))


def first_output(node: Node) -> str:
    """The first that is not left out. Messages call a node by this if it has no name."""
    return next(filter(None, node.outputs), "")


def mentions(node: Node) -> Sequence[str]:
    """The values that a node itself reads: its inputs, and any that its attributes name."""
    if not node.domain or not (naming := special.naming_attributes(node)):
        return node.inputs
    names = list(node.inputs)
    for attribute in node.attributes:
        if attribute.name in naming and attribute.type in _HOLD_TEXT:
            if isinstance(attribute.value, str):
                names.append(attribute.value)
            else:
                names += attribute.value or ()  # a reference has no value
    return names


def reads(node: Node) -> Sequence[str]:
    """What a node mentions, and the outer values that its subgraphs use."""
    if not node.attributes:
        return node.inputs
    if inner := subgraphs(node):
        return [*mentions(node), *(name for graph in inner for name in captured(graph))]
    return mentions(node)


def producers(body: Body) -> dict[str, int]:
    """The index of the node that makes each value."""
    made = {name: i for i, node in enumerate(body.nodes) for name in node.outputs}
    made.pop("", None)
    return made
