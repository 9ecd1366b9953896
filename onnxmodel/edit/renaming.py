"""Renaming values."""

from __future__ import annotations

import collections
from collections.abc import Callable, Mapping
from typing import Any, cast

from onnxmodel.analysis import scopes
from onnxmodel.analysis.scopes import B, Editable
from onnxmodel.collector import paused_collector
from onnxmodel.errors import BuildError
from onnxmodel.ir import convert
from onnxmodel.ir.devices import ShardingSpec
from onnxmodel.ir.graph import Graph, Node, TensorAnnotation
from onnxmodel.ir.metadata import Entry
from onnxmodel.ir.model import Function, Model, TrainingInfo
from onnxmodel.ir.record import patch
from onnxmodel.ir.sharing import changed, each
from onnxmodel.ir.traversal import transform, walk


def rename(obj: Editable, names: Mapping[str, str]) -> Editable:
    """Rename values wherever they are used, in subgraphs and training graphs too.

    Names may be swapped. A subgraph's own value that merely hides an outer one keeps its
    name, and so do the values inside a model's functions.

    Raises:
        BuildError: An old name does not exist, or a new one is empty or taken.
    """
    body = scopes.body_of(obj)
    training = obj.training_infos if isinstance(obj, Model) else ()
    graphs = [graph for root in (body, *training) for graph in walk(root, Graph)]
    existing = {name for scope in (body, *graphs) for name in scopes.defined(scope)}
    names = {old: convert.text(new) for old, new in names.items()}
    _check(names, existing.union(scopes.captured(body)))
    renamer = _Renamer(names)
    if not isinstance(obj, Model):
        return cast(Editable, renamer.body(body))
    graph = renamer.body(scopes.main_graph(obj))
    return changed(obj, graph=graph, training_infos=each(training, renamer.training))


def rename_everywhere(graph: Graph, names: Mapping[str, str]) -> Graph:
    """Rename with no checks, and no regard for scopes."""
    return _Renamer(names, everywhere=True).body(graph) if names else graph


def _check(names: Mapping[str, str], existing: set[str]) -> None:
    if unknown := [old for old in names if old not in existing]:
        raise BuildError(f"there is no value named {scopes.listing(unknown)}")
    counts = collections.Counter(names.values())
    if "" in counts:
        raise BuildError("a value's name cannot be empty")
    if taken := [
        n for n, count in counts.items() if count > 1 or (n in existing and n not in names)
    ]:
        raise BuildError(f"two values would be named {scopes.listing(taken)}")


class _Renamer:
    def __init__(self, names: Mapping[str, str], everywhere: bool = False) -> None:
        self.names = dict(names)
        self.everywhere = everywhere
        self.targets = set(names.values())
        self.bound: set[str] = set()  # old names that an enclosing scope defines

    def name(self, name: str) -> str:
        return self.names.get(name, name)

    def body(self, body: B) -> B:
        own = set() if self.everywhere else {n for n in scopes.defined(body) if n in self.names}
        # A name that hides an outer one stays, unless it would then hide a new name instead.
        hidden = {name: self.names.pop(name) for name in (own & self.bound) - self.targets}
        own -= self.bound
        self.bound |= own
        with paused_collector():
            renamed: B = self._contents(body)
        self.bound -= own
        self.names |= hidden
        return renamed

    def _contents(self, body: Graph | Function) -> Any:
        port = self.name if isinstance(body, Function) else self.named
        steps: dict[str, Callable[[Any], Any]] = {"inputs": port, "outputs": port}
        steps |= {"nodes": self.node, "value_infos": self.named}
        if isinstance(body, Graph):
            steps["initializers"] = self.named
            steps["sparse_initializers"] = lambda t: changed(
                t, values=t.values and self.named(t.values)
            )
            steps["quantization_annotations"] = self.annotation
        return changed(body, **{key: each(getattr(body, key), fn) for key, fn in steps.items()})

    def named(self, item: Any) -> Any:
        return patch(item, name=self.names[item.name]) if item.name in self.names else item

    def node(self, node: Node) -> Node:
        if scopes.subgraphs(node):
            node = transform(node, Graph, self.body, nested=False)
        if node.device_configurations:
            node = transform(node, ShardingSpec, self.tensor_name)
        if self.names.keys().isdisjoint(node.inputs + node.outputs):
            return node
        return patch(
            node, inputs=each(node.inputs, self.name), outputs=each(node.outputs, self.name)
        )

    def tensor_name(self, item: Any) -> Any:
        return changed(item, tensor_name=self.name(item.tensor_name))

    def annotation(self, note: TensorAnnotation) -> Any:
        return transform(
            self.tensor_name(note), Entry, lambda e: changed(e, value=self.name(e.value))
        )

    def training(self, info: TrainingInfo) -> Any:
        def binding(entry: Entry) -> Any:
            return changed(entry, key=self.name(entry.key), value=self.name(entry.value))

        info = transform(info, Graph, self.body, nested=False)
        keys = ("initialization_bindings", "update_bindings")
        return changed(info, **{key: each(getattr(info, key), binding) for key in keys})
