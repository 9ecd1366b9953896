"""A model's main graph as Graphviz or Mermaid source. Subgraphs are boxes inside it.

Identifiers are made up, so that a model's own text appears only in labels, escaped.
"""

from __future__ import annotations

import itertools
import re
from collections import ChainMap
from collections.abc import Iterator
from typing import NamedTuple

from onnxmodel.ir.graph import Graph, ValueInfo
from onnxmodel.ir.traversal import walk
from onnxmodel.views import text

_LONGEST_LABEL = 80


class Syntax(NamedTuple):
    """The line templates of one language."""

    start: str
    end: str
    port: str
    node: str
    edge: str
    result: str
    open_box: str
    close_box: str
    entity: str
    newline: str


GRAPHVIZ = Syntax(
    start='digraph {\n  node [fontname="sans-serif"]; edge [fontname="sans-serif", fontsize=9]',
    end="}",
    port='{id} [label="{label}", shape=ellipse]',
    node='{id} [label="{label}", shape=box]',
    edge='{source} -> {target} [label="{label}"]',
    result="{source} -> {target} [style=dashed]",
    open_box='subgraph cluster_{id} {{ label="{label}"',
    close_box="}",
    entity="&#{};",
    newline="\\n",
)
MERMAID = Syntax(
    start="flowchart TD",
    end="",
    port='{id}(["{label}"])',
    node='{id}["{label}"]',
    edge='{source} -->|"{label}"| {target}',
    result="{source} -.-> {target}",
    open_box='subgraph {id} ["{label}"]',
    close_box="end",
    entity="#{};",
    newline="<br>",
)


def draw(graph: Graph, syntax: Syntax) -> Iterator[str]:
    drawing = _Drawing(syntax)
    yield syntax.start
    yield from (f"  {line}" for line in drawing.graph(graph, ChainMap(), None))
    yield from (f"  {line}" for line in drawing.edges)
    yield syntax.end


class _Drawing:
    def __init__(self, syntax: Syntax) -> None:
        self.syntax = syntax
        self.ids = (f"n{number}" for number in itertools.count())
        self.edges: list[str] = []

    def label(self, *lines: str) -> str:
        def escape(line: str) -> str:
            if len(line) > _LONGEST_LABEL:
                line = f"...{line[3 - _LONGEST_LABEL :]}"
            # Graphviz reads its backslash escapes after its entities.
            line = text.printable(line).replace("\\", "\\\\" if self.syntax is GRAPHVIZ else "\\")
            return re.sub(r"[^\w ./,\-]", lambda m: self.syntax.entity.format(ord(m[0])), line)

        return self.syntax.newline.join(escape(line) for line in lines if line) or " "

    def port(self, own: str, info: ValueInfo) -> str:
        label = self.label(info.name, text.value_type(info.type))
        return self.syntax.port.format(id=own, label=label)

    def connect(self, sources: ChainMap[str, str], name: str, target: str) -> None:
        if source := sources.get(name):
            self.edges.append(
                self.syntax.edge.format(source=source, target=target, label=self.label(name))
            )

    def graph(self, graph: Graph, outer: ChainMap[str, str], owner: str | None) -> Iterator[str]:
        syntax, constants = self.syntax, {tensor.name: tensor for tensor in graph.initializers}
        sources = outer.new_child(dict.fromkeys(constants, ""))
        for info in graph.inputs:
            if info.name not in constants:
                sources[info.name] = own = next(self.ids)
                yield self.port(own, info)
        ids = [next(self.ids) for _ in graph.nodes]
        for own, node in zip(ids, graph.nodes, strict=True):
            sources.update(dict.fromkeys(filter(None, node.outputs), own))
        for own, node in zip(ids, graph.nodes, strict=True):
            weights = [constants[name] for name in node.inputs if name in constants][:8]
            details = [f"{t.name}: {text.tensor_type(t)}" for t in weights]
            yield syntax.node.format(id=own, label=self.label(text.operator(node), *details))
            for name in node.inputs:
                self.connect(sources, name, own)
            for attribute in node.attributes:
                for inner in walk(attribute, Graph, nested=False):
                    yield syntax.open_box.format(
                        id=next(self.ids), label=self.label(attribute.name)
                    )
                    yield from (f"  {line}" for line in self.graph(inner, sources, own))
                    yield syntax.close_box
        for info in graph.outputs:
            own = next(self.ids)
            yield self.port(own, info)
            self.connect(sources, info.name, own)
            if owner:
                self.edges.append(syntax.result.format(source=own, target=owner))
