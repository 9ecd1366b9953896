"""A model as a program listing, one line for each node."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Iterator
from typing import Any

from onnxmodel.ir.attribute import Attribute
from onnxmodel.ir.data_types import DataType
from onnxmodel.ir.elements import storage
from onnxmodel.ir.graph import Graph, Node, ValueInfo
from onnxmodel.ir.metadata import canonical_domain
from onnxmodel.ir.model import Function, Model
from onnxmodel.ir.record import Record
from onnxmodel.ir.sparse import SparseTensor
from onnxmodel.ir.tensor import Tensor
from onnxmodel.ir.traversal import locate, walk
from onnxmodel.ir.types import ValueType
from onnxmodel.ops.opsets import STANDARD_DOMAINS
from onnxmodel.ops.special import DTYPE_ATTRIBUTES
from onnxmodel.views import text

Lines = Iterator[str]
_SHOWN = 16  # longer runs of values are cut short
_HOLD_DATA_TYPES = {*DTYPE_ATTRIBUTES, "precision", "softmax_precision", "stash_type"}
_TYPE_NAMES = {int(dtype): str(dtype) for dtype in DataType if dtype}


def _indented(lines: Iterable[str]) -> Lines:
    return (f"  {line}" for line in lines)


def _names(names: Iterable[str]) -> str:
    return ", ".join(map(text.name, names))


def _notes(obj: Any) -> Lines:
    if obj.doc_string:
        yield f"doc {text.quoted(obj.doc_string)}"
    for entry in obj.metadata_props:
        yield f"metadata {text.name(entry.key)} = {text.quoted(entry.value)}"


def _data_type(attribute: Attribute, node: Node) -> str:
    """The name of the data type that an attribute holds, if it holds one."""
    is_standard = canonical_domain(node.domain) in STANDARD_DOMAINS
    if is_standard and attribute.name in _HOLD_DATA_TYPES and isinstance(attribute.value, int):
        return _TYPE_NAMES.get(attribute.value, "")
    return ""


def _opsets(obj: Model | Function) -> Lines:
    return (f"opset {text.name(x.domain or 'ai.onnx')} {x.version}" for x in obj.opset_imports)


class Listing:
    """With `hashes`, values that are cut short get a hash, so that a change to them shows."""

    def __init__(self, hashes: bool) -> None:
        self.hashes = hashes

    def model(self, model: Model) -> Lines:
        yield f"ir_version {model.ir_version}"
        yield from _opsets(model)
        for name in ("producer_name", "producer_version", "domain", "model_version"):
            if value := getattr(model, name):
                yield f"{name} {text.name(str(value))}"
        yield from _notes(model)
        if model.graph:
            yield from self.graph(model.graph, "")
        for function in model.functions:
            yield from self.function(function)
        for info in model.training_infos:
            for path, graph in locate(info, Graph, nested=False):
                yield from self.graph(graph, f"training {path}: ")

    def graph(self, graph: Graph, label: str) -> Lines:
        types = {x.name: x.type for x in (*graph.value_infos, *graph.outputs)}
        tensors: list[Any] = [*graph.initializers, *graph.sparse_initializers]
        yield f"{label}graph {text.name(graph.name)} {{"
        yield from _indented(_notes(graph))
        yield from (f"  input {self.port(info)}" for info in graph.inputs)
        yield from (f"  const {text.name(t.name)} = {self.value(t)}" for t in tensors)
        for node in graph.nodes:
            yield from _indented(self.node(node, types))
        yield from (f"  output {self.port(info)}" for info in graph.outputs)
        yield "}"

    def function(self, function: Function) -> Lines:
        called = text.operator(function)
        yield f"function {text.name(called)}({_names(function.inputs)}) {{"
        yield from _indented([*_opsets(function), *_notes(function)])
        yield from (f"  attribute {text.name(name)}" for name in function.attribute_names)
        yield from (f"  attribute {self.attribute(a)}" for a in function.attribute_defaults)
        types = {info.name: info.type for info in function.value_infos}
        for node in function.nodes:
            yield from _indented(self.node(node, types))
        yield f"  return {_names(function.outputs)}"
        yield "}"

    def port(self, info: ValueInfo) -> str:
        return f"{text.name(info.name)}: {text.value_type(info.type)}"

    def node(self, node: Node, types: dict[str, ValueType | None]) -> Lines:
        outputs = (
            self.port(ValueInfo(n, types[n])) if n in types else text.name(n) for n in node.outputs
        )
        arguments = [
            *map(text.name, node.inputs),
            *(self.attribute(a, node) for a in node.attributes),
        ]
        comment = f"  # {text.name(node.name)}" if node.name else ""
        call = f"{text.name(text.operator(node))}({', '.join(arguments)})"
        yield f"{', '.join(outputs)} = {call}{comment}"
        yield from _indented(_notes(node))
        for attribute in node.attributes:
            for graph in walk(attribute, Graph, nested=False):
                yield from _indented(self.graph(graph, f"{text.name(attribute.name)}: "))

    def attribute(self, attribute: Attribute, node: Node | None = None) -> str:
        if attribute.ref_attr_name:
            shown = f"@{text.name(attribute.ref_attr_name)}"
        else:
            shown = (node and _data_type(attribute, node)) or self.value(attribute.value)
        return f"{text.name(attribute.name)}={shown}"

    def value(self, value: Any) -> str:
        if isinstance(value, Tensor):
            return f"{text.tensor_type(value)} {self.contents(value)}".rstrip()
        if isinstance(value, SparseTensor):
            parts = f"{self.value(value.values)} at {self.value(value.indices)}"
            return f"sparse{text.shape(value.shape)} ({parts})"
        if isinstance(value, tuple):
            return self._several(value)
        if isinstance(value, Graph):
            return "graph"
        if isinstance(value, ValueType):
            return text.value_type(value)
        return text.quoted(value) if isinstance(value, str) else text.number(value)

    def _several(self, values: tuple[Any, ...]) -> str:
        shown = ", ".join(map(self.value, values[:_SHOWN]))
        if len(values) <= _SHOWN:
            return f"[{shown}]"
        cut = f"[{shown}, ... {len(values) - _SHOWN} more]"
        return f"{cut} {self.digest(values)}" if self.hashes else cut

    def digest(self, values: tuple[Any, ...]) -> str:
        parts = [self.value(x) if isinstance(x, Record) else x for x in values]
        return f"#{hashlib.sha256(ascii(parts).encode()).hexdigest()[:12]}"

    def contents(self, tensor: Tensor) -> str:
        """A tensor's values if they are few, or else their hash, or what stands in for them."""
        if tensor.omitted:
            return f"#{text.printable(tensor.omitted.sha256[:12])}" if tensor.omitted.sha256 else ""
        if storage.value_problem(tensor):
            keys = " ".join(
                f"{text.name(e.key)}={text.name(e.value)}" for e in tensor.external_data
            )
            return f"({keys or 'no values'})"
        if 0 < tensor.size <= _SHOWN and len(tensor.shape) <= _SHOWN:
            items = tensor.numpy().reshape(-1)
            return f"[{', '.join(text.quoted(x) if isinstance(x, str) else str(x) for x in items)}]"
        if not self.hashes or not tensor.size:
            return ""
        if not tensor.dtype.bits:
            return self.digest(tensor.string_data)
        return f"#{storage.raw_values(tensor).digest('sha256')[:12]}"
