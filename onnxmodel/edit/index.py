"""Who makes a value, and who uses it."""

from __future__ import annotations

from onnxmodel.analysis import scopes
from onnxmodel.collector import paused_collector
from onnxmodel.errors import BuildError
from onnxmodel.ir.class_tools.hints import MaybeNone
from onnxmodel.ir.graph import Graph, Node
from onnxmodel.ir.model import Function, Model


class GraphIndex:
    """Answers questions about one graph's values in constant time, after one pass over it."""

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
        """Return the node that makes a value; `None` for an input, initializer or outer value."""
        index = self._producers.get(self._known(name))
        return None if index is None else self._nodes[index]

    def consumers(self, name: str) -> tuple[Node, ...]:
        """Return the nodes that read a value, counting those whose subgraphs do."""
        return tuple(self._consumers[self._known(name)])
