"""Who makes a value, and who uses it."""

from __future__ import annotations

from onnxmodel.analysis import scopes
from onnxmodel.collector import paused_collector
from onnxmodel.errors import BuildError
from onnxmodel.ir.class_tools.hints import MaybeNone
from onnxmodel.ir.graph import Graph, Node
from onnxmodel.ir.model import Function, Model


class GraphIndex:
    """Answers questions about one graph's values in constant time, after one pass over it.

    `"name" in index` tells whether the graph has a value.

    Args:
        obj: A graph, a function, or a model for its main graph.

    Examples:
        >>> g = om.GraphBuilder()
        >>> h = g.op.Neg(g.input("x", "float32", [2]), outputs="h")
        >>> g.output(g.op.Relu(h), "y")
        >>> index = om.GraphIndex(g.model())
        >>> "h" in index, index.producer("h").op_type
        (True, 'Neg')
    """

    def __init__(self, obj: Model | Graph | Function) -> None:
        body = scopes.body_of(obj)
        self._nodes = body.nodes
        self._producers = scopes.producers(body)
        with paused_collector():
            self._consumers: dict[str, list[Node]] = {name: [] for name in scopes.defined(body)}
            for node in body.nodes:
                for name in dict.fromkeys(filter(None, scopes.reads(node))):
                    self._consumers.setdefault(name, []).append(node)

    def __contains__(self, name: str) -> bool:
        return name in self._consumers

    def _known(self, name: str) -> str:
        if name not in self:
            raise BuildError(f"the graph has no value {name!r}")
        return name

    def producer(self, name: str) -> Node | MaybeNone:
        """Find the node that makes a value.

        Args:
            name: The value's name.

        Returns:
            The node; `None` for an input, an initializer or a value of an outer graph.

        Raises:
            BuildError: The graph has no such value.

        Examples:
            >>> g = om.GraphBuilder()
            >>> g.output(g.op.Relu(g.input("x", "float32", [2])), "y")
            >>> index = om.GraphIndex(g.model())
            >>> index.producer("y").op_type, index.producer("x")
            ('Relu', None)
        """
        index = self._producers.get(self._known(name))
        return None if index is None else self._nodes[index]

    def consumers(self, name: str) -> tuple[Node, ...]:
        """Find the nodes that read a value, counting those whose subgraphs do.

        Args:
            name: The value's name.

        Returns:
            The nodes, each once, in the graph's order.

        Raises:
            BuildError: The graph has no such value.

        Examples:
            >>> g = om.GraphBuilder()
            >>> g.output(g.op.Relu(g.input("x", "float32", [2])), "y")
            >>> [node.op_type for node in om.GraphIndex(g.model()).consumers("x")]
            ['Relu']
        """
        return tuple(self._consumers[self._known(name)])
