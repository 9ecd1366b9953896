"""Writing models, functions, graphs, nodes and attributes.

What the syntax lacks is passed over here, after `losses` has warned of it.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from onnxmodel.ir.attribute import Attribute
from onnxmodel.ir.blob import CHUNK
from onnxmodel.ir.class_tools.fields import our_base
from onnxmodel.ir.elements.attribute_values import SINGULAR
from onnxmodel.ir.enums import AttributeType as Kind
from onnxmodel.ir.graph import Graph, Node, ValueInfo
from onnxmodel.ir.model import Function, Model
from onnxmodel.ir.record import Message
from onnxmodel.ir.types import ValueType
from onnxmodel_backends.onnxtxt import numerals, words, write_values

Text = Iterable[str]
STEP = "  "
LISTS_OF_MESSAGES = (Kind.TENSORS, Kind.GRAPHS, Kind.TYPE_PROTOS)


def pieces(obj: Message) -> Iterator[bytes]:
    pending: list[str] = []
    size = 0
    for text in _root(obj):
        pending.append(text)
        size += len(text)
        if size > CHUNK:
            yield "".join(pending).encode()
            pending, size = [], 0
    yield "".join([*pending, "\n"]).encode()


def _root(obj: Message) -> Text:
    if isinstance(obj, Model):
        return _model(obj)
    if isinstance(obj, Function):
        return _function(obj)
    if isinstance(obj, Graph):
        return _graph(obj, words.name(obj.name), "")
    assert isinstance(obj, Node)
    return _node(obj, "")


def _joined(opening: str, items: Iterable[Text], separator: str, closing: str) -> Text:
    """A list between its marks, or nothing at all if it has no items."""
    started = False
    for item in items:
        yield separator if started else opening
        yield from item
        started = True
    if started:
        yield closing


def _block(items: Iterable[Text], indent: str) -> Text:
    """A list in angle brackets, with an item on each line."""
    inner = f"\n{indent}{STEP}"
    return _joined(f"<{inner}", items, f",{inner}", f"\n{indent}>\n{indent}")


def _model(model: Model) -> Text:
    yield from _block(_header(model, words.MODEL_KEYS), "")
    yield from _root(model.graph or Graph())
    for function in model.functions:
        yield "\n\n"
        yield from _function(function)


def _header(obj: Model | Function, keys: tuple[str, ...]) -> Iterator[Text]:
    for key in keys:
        value = getattr(obj, words.field_of(key))
        if not value:
            continue
        if key == "opset_import":
            value = write_values.pairs((entry.domain, entry.version) for entry in value)
        elif key == "metadata_props":
            value = write_values.entries(value)
        elif isinstance(value, str):
            value = words.quoted(value)
        yield [f"{key}: {value}"]


def _names(names: Iterable[str]) -> str:
    return ", ".join(map(words.name, names))


def _declared(infos: Iterable[ValueInfo]) -> str:
    return ", ".join(map(write_values.value_info, infos))


def _function(function: Function) -> Text:
    yield from _block(_header(function, words.FUNCTION_KEYS), "")
    yield words.name(function.name)
    attributes: list[Text] = [[words.name(name)] for name in function.attribute_names]
    attributes += [_attribute(x, "") for x in function.attribute_defaults if can_write(x)]
    yield from _joined(" <", attributes, ", ", ">")
    yield f" ({_names(function.inputs)}) => ({_names(function.outputs)})\n"
    yield from _block(([write_values.value_info(x)] for x in function.value_infos), "")
    yield from _body(function.nodes, "")


def _graph(graph: Graph, name: str, indent: str) -> Text:
    yield f"{name} ({_declared(graph.inputs)}) => ({_declared(graph.outputs)})\n{indent}"
    # An initializer could stand beside its input, but would then lose its place in the order.
    locals_: list[Text] = [
        write_values.tensor(x, words.name(x.name), indent + STEP) for x in graph.initializers
    ]
    locals_ += [[write_values.value_info(x)] for x in graph.value_infos]
    yield from _block(locals_, indent)
    yield from _body(graph.nodes, indent)


def _body(nodes: Iterable[Node], indent: str) -> Text:
    yield "{"
    for node in nodes:
        yield f"\n{indent}{STEP}"
        yield from _node(node, indent + STEP)
    yield f"\n{indent}}}"


def _operator(node: Node) -> str:
    text = words.name(node.op_type)
    if node.domain:
        is_plain = all(map(words.is_word, node.domain.split(".")))
        text = f"{node.domain if is_plain else words.quoted(node.domain)}.{text}"
    return f"{text}:{words.name(node.overload)}" if node.overload else text


def _node(node: Node, indent: str) -> Text:
    label = f"[{words.name(node.name)}] " if node.name else ""
    yield f"{label}{_names(node.outputs)} = {_operator(node)}"
    attributes = (_attribute(x, indent) for x in node.attributes if can_write(x))
    yield from _joined(" <", attributes, ", ", "> ")
    yield f"({_names(node.inputs)})"


def items_of(attribute: Attribute) -> tuple[Any, ...]:
    value = attribute.value
    return value if isinstance(value, tuple) else (value,)


def can_write(attribute: Attribute) -> bool:
    if attribute.ref_attr_name:
        return True
    if attribute.value is None:
        return False
    kind = SINGULAR.get(attribute.type, attribute.type)
    if kind is Kind.TYPE_PROTO:
        return not any(our_base(type(item)) is ValueType for item in items_of(attribute))
    return kind is not Kind.SPARSE_TENSOR or not items_of(attribute)


def _attribute(attribute: Attribute, indent: str) -> Text:
    kind, items = attribute.type, items_of(attribute)
    shows_its_type = items and kind not in LISTS_OF_MESSAGES
    yield words.name(attribute.name)
    if kind and (attribute.ref_attr_name or not shows_its_type):
        yield f": {kind.name.lower()}"
    yield " = "
    if attribute.ref_attr_name:
        yield f"@{words.name(attribute.ref_attr_name)}"
    elif kind in SINGULAR:
        yield "["
        yield from _values(items, SINGULAR[kind], indent)
        yield "]"
    else:
        yield from _values(items, kind, indent)


def _values(items: tuple[Any, ...], kind: Kind, indent: str) -> Text:
    if kind in (Kind.INT, Kind.FLOAT):
        with np.errstate(invalid="ignore"):  # numpy would warn of a signalling NaN
            numbers = np.array(items, np.int64 if kind is Kind.INT else np.float32)
        return numerals.write_list(numbers, indent)
    return _joined("", (_value(item, kind, indent) for item in items), ", ", "")


def _value(item: Any, kind: Kind, indent: str) -> Text:
    if kind is Kind.STRING:
        return [words.quoted(item)]
    if kind is Kind.TENSOR:
        return write_values.tensor(item, item.name if words.is_word(item.name) else "", indent)
    if kind is Kind.GRAPH:
        return _graph(item, words.subgraph_name(item.name), indent)
    return [write_values.value_type(item)]
