"""Statements that set what the builder has no words for, on the model that it made."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from typing import Any, NamedTuple

from onnxmodel.analysis import scopes
from onnxmodel.errors import BuildError
from onnxmodel.ir.graph import Graph, Node
from onnxmodel.ir.internals import slots_of
from onnxmodel.ir.model import Function, Model
from onnxmodel.ir.record import Record, replace
from onnxmodel.ir.traversal import transform, walk
from onnxmodel.views.python_code.expressions import Code, mapping, written_call
from onnxmodel.views.python_code.plain_classes import PlainClasses


def node_key(node: Node) -> tuple[str, ...]:
    return node.op_type, *node.outputs


class _Kind(NamedTuple):
    """A class whose objects are corrected from a table, and how the code finds their entries."""

    cls: type[Any]
    key: Callable[[Any], tuple[str, ...]]
    key_text: str


_KINDS = (
    _Kind(Node, node_key, "(node.op_type, *node.outputs)"),
    _Kind(
        Graph,
        lambda graph: (graph.name, *scopes.results(graph)),
        "(graph.name, *[output.name for output in graph.outputs])",
    ),
    _Kind(Function, lambda f: (f.domain, f.name), "(function.domain, function.name)"),
)


def differences(made: Record, wanted: Record, skipped: Collection[str] = ()) -> dict[str, Any]:
    """The fields of `wanted` that `made` does not have yet."""
    fields = {name: getattr(wanted, name) for name in slots_of(wanted) if name not in skipped}
    return {name: value for name, value in fields.items() if getattr(made, name) != value}


class Corrections:
    """Brings `model` to equal `wanted`, and keeps the `lines` that do the same."""

    def __init__(self, plain: PlainClasses, model: Model, wanted: Model) -> None:
        self._plain, self._wanted = plain, wanted
        self.model = model
        self.lines: list[str] = []
        for kind in _KINDS:
            self._correct_all(kind)
        self._correct_main_graph()

    def _correct_all(self, kind: _Kind) -> None:
        table = {
            kind.key(made): changes
            for made, wanted in self._pairs(kind.cls)
            if (changes := _own_differences(made, wanted))
        }
        if not table:
            return
        self.model = transform(
            self.model, kind.cls, lambda obj: replace(obj, **table.get(kind.key(obj), {}))
        )
        entries = mapping(
            (key, written_call(changes, "dict", (), self._plain.fields(changes)))
            for key, changes in table.items()
        )
        word = kind.cls.__name__.lower()
        self.lines += [
            *entries.after(f"{word}_fields = ").lines(),
            "",
            "",
            f"def correct_{word}({word}):",
            f"    key = {kind.key_text}",
            f"    return om.replace({word}, **{word}_fields.get(key, {{}}))",
            "",
            "",
            f"model = om.transform(model, om.{kind.cls.__name__}, correct_{word})",
        ]

    def _pairs(self, cls: type[Record]) -> Iterator[tuple[Any, Any]]:
        made, wanted = (
            [obj for obj in walk(model, cls) if obj is not model.graph]
            for model in (self.model, self._wanted)
        )
        if len(made) != len(wanted):
            raise BuildError("the builder adds or drops a part of the model")
        return zip(made, wanted, strict=True)

    def _correct_main_graph(self) -> None:
        graph = self.model.graph
        changes = differences(graph, self._wanted.graph, ["nodes"])
        if not changes:
            return
        self.model = replace(self.model, graph=replace(graph, **changes))
        fields = self._plain.fields(changes)
        if "inputs" in changes:
            fields["inputs"] = self._around_built_inputs(graph, fields["inputs"])
        call = written_call(None, "graph = om.replace", [Code(graph, "model.graph")], fields)
        self.lines += [*call.lines(), "model = om.replace(model, graph=graph)"]

    def _around_built_inputs(self, graph: Graph, inputs: Code) -> Code:
        """Where weights are listed as inputs too, leave the true ones to `g.input`."""
        count = len(graph.inputs)
        built = [Code(None, "*model.graph.inputs")]
        if tuple(inputs.value[:count]) == graph.inputs:
            return Code(None, "[", [*built, *inputs.items[count:]], "]")
        if tuple(inputs.value[-count:]) == graph.inputs:
            return Code(None, "[", [*inputs.items[:-count], *built], "]")
        return inputs


def _own_differences(made: Record, wanted: Record) -> dict[str, Any]:
    """Nodes and subgraphs have entries of their own, so their holder's leaves them out."""
    if isinstance(wanted, Node):
        return differences(made, wanted, ["attributes"] if scopes.subgraphs(wanted) else [])
    return differences(made, wanted, ["nodes"])
