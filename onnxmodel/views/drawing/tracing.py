"""From graphs and functions to a scene. A constant is a line in each node that reads it."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from onnxmodel.analysis import scopes
from onnxmodel.analysis.functions import FunctionKey, function_key
from onnxmodel.inference.definitions import OperatorTable
from onnxmodel.ir.elements import storage
from onnxmodel.ir.graph import Graph, Node
from onnxmodel.ir.metadata import canonical_domain
from onnxmodel.ir.model import Function, Model
from onnxmodel.ir.sparse import SparseTensor
from onnxmodel.ir.tensor import Tensor
from onnxmodel.ir.traversal import walk
from onnxmodel.ops import signatures
from onnxmodel.views import text
from onnxmodel.views.drawing.families import family
from onnxmodel.views.drawing.scene import Box, Edge, Frame, Scene
from onnxmodel.views.listing import Listing

_MOST_VALUES, _MOST_DETAILS = 8, 10
_LISTING = Listing(hashes=False)


class _Made(NamedTuple):
    """A value that comes along an edge."""

    box: int
    label: str


_Scope = ChainMap[str, _Made | str]  # a constant is the text that shows it


def trace(obj: Model | Graph | Function, table: OperatorTable) -> Scene:
    if not isinstance(obj, Model):
        tracer = _Tracer(Scene(), table, {}, ())
        tracer.body(obj, ChainMap(), None)
        return tracer.scene
    tracer = _Tracer(Scene(), table, obj.opsets, set(map(function_key, obj.functions)))
    tracer.body(obj.graph or Graph(), ChainMap(), None)
    for function in obj.functions:
        frame = Frame(f"function {text.operator(function)}", function=function_key(function))
        tracer.framed(function, ChainMap(), frame)
    return tracer.scene


def _constant(value: object) -> str:
    if isinstance(value, SparseTensor):
        return f"sparse{text.shape(value.shape)}"
    if not isinstance(value, Tensor):
        return _LISTING.value(value)
    is_short = 0 < value.size <= _MOST_VALUES and len(value.shape) <= 1
    if not is_short or value.omitted or storage.value_problem(value):
        return text.tensor_type(value)
    listed = _LISTING.contents(value)
    return listed if value.shape else listed[1:-1]  # a scalar has no brackets


def _is_constant(node: Node) -> bool:
    is_standard = node.op_type == "Constant" and not canonical_domain(node.domain)
    return is_standard and len(node.attributes) == len(node.outputs) == 1


def _types(body: scopes.Body) -> dict[str, str]:
    ports = (*body.inputs, *body.outputs) if isinstance(body, Graph) else ()
    return {x.name: text.value_type(x.type) for x in (*body.value_infos, *ports) if x.type}


class _Tracer(NamedTuple):
    scene: Scene
    table: OperatorTable
    opsets: Mapping[str, int]
    functions: Collection[FunctionKey]

    def framed(self, body: scopes.Body, outer: _Scope, frame: Frame) -> None:
        self.scene.frames.append(frame)
        results = self.body(body, outer, len(self.scene.frames) - 1)
        if frame.owner is not None:
            self.scene.edges += [Edge(port, frame.owner, dashed=True) for port in results]

    def body(self, body: scopes.Body, outer: _Scope, frame: int | None) -> list[int]:
        """Add a body's boxes and edges, and give the boxes of its outputs."""
        types, scope = _types(body), outer.new_child()
        if isinstance(body, Graph):
            scope.update({tensor.name: _constant(tensor) for tensor in scopes.constants(body)})
        for name in scopes.given(body):
            if name not in scope.maps[0]:
                port = self.scene.add(Box((name, types.get(name, "")), "port", frame, (name,)))
                scope[name] = _Made(port, "")  # the port shows the type already
        # Every value is known before any is read, since the nodes may be out of order.
        for number, node in list(self.place(body, scope, types, frame)):
            self.fill(number, node, scope)
        return [self.output(x, types.get(x, ""), scope, frame) for x in scopes.results(body)]

    def place(
        self, body: scopes.Body, scope: _Scope, types: Mapping[str, str], frame: int | None
    ) -> Iterator[tuple[int, Node]]:
        """Give each node a box with no label yet, and put its outputs in the scope."""
        read = {*scopes.results(body), *(x for node in body.nodes for x in scopes.reads(node))}
        for node in body.nodes:
            if _is_constant(node) and node.outputs[0] in read:
                held = node.attributes[0]
                reference = held.ref_attr_name and f"@{held.ref_attr_name}"
                scope[node.outputs[0]] = reference or _constant(held.value)
                continue
            kind = "function" if function_key(node) in self.functions else family(node.op_type)
            number = self.scene.add(Box((), kind, frame, node=node))
            scope.update({x: _Made(number, types.get(x, x)) for x in node.outputs if x})
            yield number, node

    def fill(self, number: int, node: Node, scope: _Scope) -> None:
        """Give a node its label, the edges that enter it, and its subgraphs."""
        details, values = [], list(node.outputs)
        for place, name in enumerate(scopes.mentions(node)):
            source = scope.get(name) if name else None
            if isinstance(source, _Made):
                self.scene.edges.append(Edge(source.box, number, source.label))
            elif source is not None:
                details.append(f"{self.parameter(node, place) or name}: {source}")
                values.append(name)
            elif name:
                details.append(f"{name}: not defined here")
        for attribute in node.attributes:
            if attribute.type not in scopes.HOLD_GRAPHS:
                details.append(_LISTING.attribute(attribute, node))
                continue
            for inner in walk(attribute, Graph, nested=False):
                self.framed(inner, scope, Frame(attribute.name, owner=number))
        if len(details) > _MOST_DETAILS:
            details[_MOST_DETAILS - 1 :] = [f"{len(details) - _MOST_DETAILS + 1} more"]
        lines = text.operator(node), node.name, *details
        boxes = self.scene.boxes
        boxes[number] = boxes[number]._replace(lines=lines, values=tuple(values))

    def parameter(self, node: Node, place: int) -> str:
        """What its signature calls an input, which says more than an exporter's name."""
        domain = canonical_domain(node.domain)
        found = self.table.find(domain, node.op_type, self.opsets.get(domain, 0))
        signature = found.signature if found else None
        if signature is None or not signature.inputs:
            return ""
        parameter = signatures.at(signature.inputs, place)
        if "*" in parameter.mark:
            return f"{parameter.name}[{place - len(signature.inputs) + 1}]"
        return parameter.name if place < len(signature.inputs) else ""

    def output(self, name: str, known: str, scope: _Scope, frame: int | None) -> int:
        source = scope.get(name)
        if isinstance(source, str):
            return self.scene.add(Box((name, source), "port", frame, (name,)))
        port = self.scene.add(Box((name, known), "port", frame))
        if source:
            self.scene.edges.append(Edge(source.box, port))
        return port
