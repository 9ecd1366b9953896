"""Reading models, functions, graphs and nodes: a function for each rule."""

from __future__ import annotations

import codecs
import itertools
from collections.abc import Callable
from typing import Any

from onnxmodel.ir.graph import Graph, Node, ValueInfo
from onnxmodel.ir.metadata import OpsetImport
from onnxmodel.ir.model import Function, Model
from onnxmodel.ir.record import Message
from onnxmodel.ir.tensor import Tensor
from onnxmodel.ir.types import ValueType
from onnxmodel_backends.onnxtxt import numerals, read_values, words
from onnxmodel_backends.onnxtxt.read_attributes import attribute, attributes_of
from onnxmodel_backends.onnxtxt.scanner import Scanner, error_at


def read(data: bytes, cls: type[Message], lets_wrap: bool = False) -> Message:
    data = data.removeprefix(codecs.BOM_UTF8)
    try:
        scanner = Scanner(data.decode(), lets_wrap)
    except UnicodeDecodeError as error:
        good = data[: error.start].decode()
        raise error_at(good, len(good), "expected UTF-8; save the text as that") from None
    obj = RULES[cls](scanner, 0)
    if scanner.kind != "end":
        raise scanner.unexpected("the end of the text")
    return obj


def _given(**fields: Any) -> dict[str, Any]:
    """The fields that are not empty, so that binary will not write out a default."""
    return {name: value for name, value in fields.items() if value}


def _model(scanner: Scanner, depth: int) -> Model:
    header = _header(scanner, words.MODEL_KEYS)
    graph = _graph(scanner, depth + 1)
    functions = []
    while scanner.kind != "end":
        functions.append(_function(scanner, depth + 1))
    return Model(graph, functions=functions, **header)


def _header(scanner: Scanner, keys: tuple[str, ...]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for _ in scanner.optional_items("<", ">"):
        if scanner.token not in keys:
            raise scanner.unexpected(f"one of {', '.join(keys)}")
        field = words.field_of(scanner.take())
        scanner.expect(":")
        if field == "opset_imports":
            imports = read_values.pairs(scanner, numerals.read_integer)
            fields.setdefault(field, []).extend(OpsetImport(*pair) for pair in imports)
        elif field == "metadata_props":
            fields.setdefault(field, []).extend(read_values.entries(scanner))
        elif field in ("ir_version", "model_version"):
            fields[field] = numerals.read_integer(scanner)
        else:
            fields[field] = scanner.string()
    return fields


def _function(scanner: Scanner, depth: int) -> Function:
    header = _header(scanner, words.FUNCTION_KEYS)
    name = scanner.name("the name of a function")
    names, defaults = [], []
    for _ in scanner.optional_items("<", ">"):
        if scanner.peek() in (":", "="):
            defaults.append(attribute(scanner, depth + 1, _graph))
        else:
            names.append(scanner.name("the name of an attribute"))
    inputs = _parameters(scanner, depth + 1)
    _arrow(scanner)
    outputs = _parameters(scanner, depth + 1)
    infos = [info for info in inputs + outputs if info.type is not None]
    if scanner.accept("<"):
        infos += _declarations(scanner, ">", depth + 1)
    return Function(
        name,
        [info.name for info in inputs],
        [info.name for info in outputs],
        _nodes(scanner, depth + 1),
        attribute_names=names,
        attribute_defaults=defaults,
        value_infos=infos,
        **header,
    )


def _parameters(scanner: Scanner, depth: int) -> list[ValueInfo]:
    scanner.expect("(")
    return [_parameter(scanner, depth) for _ in scanner.items(")")]


def _parameter(scanner: Scanner, depth: int) -> ValueInfo:
    """In a function's signature, a word that stands alone is a name, even if it is `float`."""
    if scanner.at_name() and scanner.peek() in (",", ")"):
        return ValueInfo(scanner.name())
    return _value_info(scanner, *_declaration(scanner, depth), depth)


def _arrow(scanner: Scanner) -> None:
    if not scanner.text.startswith("=>", scanner.start):
        raise scanner.unexpected("'=>'")
    scanner.move_to(scanner.start + 2)


def _graph(scanner: Scanner, depth: int) -> Graph:
    scanner.check_depth(depth)
    name = scanner.name("the name of a graph")
    inputs, infos = [], []
    initializers: list[Tensor] = []
    for _ in scanner.optional_items("(", ")"):
        label, declared = _declaration(scanner, depth + 1)
        inputs.append(_value_info(scanner, label, declared, depth + 1))
        if scanner.accept("="):
            initializers.append(read_values.tensor(scanner, declared, label, depth + 1))
    _arrow(scanner)
    scanner.expect("(")
    outputs = _declarations(scanner, ")", depth + 1)
    for _ in scanner.optional_items("<", ">"):
        label, declared = _declaration(scanner, depth + 1)
        if scanner.accept("="):
            initializers.append(read_values.tensor(scanner, declared, label, depth + 1))
        else:
            infos.append(_value_info(scanner, label, declared, depth + 1))
    nodes = _nodes(scanner, depth + 1)
    return Graph(nodes, name, inputs, outputs, initializers, value_infos=infos)


def _declaration(scanner: Scanner, depth: int) -> tuple[str, ValueType | None]:
    if scanner.token in words.TYPE_WORDS:
        declared = read_values.value_type(scanner, depth + 1)
        return scanner.name(), declared
    if scanner.kind == "word" and scanner.peek() == "[":
        raise scanner.unexpected("a data type, such as float or int64")
    return scanner.name("a type or a name"), None


def _value_info(scanner: Scanner, name: str, declared: ValueType | None, depth: int) -> ValueInfo:
    scanner.check_depth(depth)
    if declared is not None:
        read_values.check_depth(scanner, declared, depth + 1)
    return ValueInfo(name, declared)


def _declarations(scanner: Scanner, closing: str, depth: int) -> list[ValueInfo]:
    return [
        _value_info(scanner, *_declaration(scanner, depth), depth) for _ in scanner.items(closing)
    ]


def _nodes(scanner: Scanner, depth: int) -> list[Node]:
    scanner.expect("{")
    nodes = []
    while not scanner.accept("}"):
        if not scanner.at_name() and scanner.token not in ("[", ",", "="):
            raise scanner.unexpected("a node or '}'")
        nodes.append(_node(scanner, depth))
    return nodes


def _node(scanner: Scanner, depth: int) -> Node:
    scanner.check_depth(depth)
    name = ""
    if scanner.accept("["):
        name = scanner.optional_name()
        scanner.expect("]")
    outputs = _names(scanner)
    scanner.expect("=", "',' or '='")
    domain, op_type, overload = _operator(scanner)
    attributes = attributes_of(scanner, depth + 1, _graph)
    scanner.expect("(", "'('" if op_type else "an operator")
    inputs = _names(scanner)
    scanner.expect(")", "',' or ')'")
    # The attributes may stand before the inputs or after them.
    attributes = attributes or attributes_of(scanner, depth + 1, _graph)
    rest = _given(name=name, domain=domain, overload=overload)
    return Node(op_type, inputs, outputs, attributes, **rest)


def _operator(scanner: Scanner) -> tuple[str, str, str]:
    """Read `domain.Operator:overload`, of which any part may be missing."""
    path = [scanner.optional_name()]
    while scanner.accept("."):
        path.append(scanner.name())
    op_type = path.pop()
    # Empty parts at the start of a domain leave no dots behind.
    domain = ".".join(itertools.dropwhile(lambda part: not part, path))
    overload = scanner.name() if scanner.accept(":") else ""
    return domain, op_type, overload


def _names(scanner: Scanner) -> list[str]:
    """Nothing before a comma is an empty name, and nothing after the last one is no name."""
    names = []
    while scanner.at_name() or scanner.token == ",":
        names.append(scanner.optional_name())
        if not scanner.accept(","):
            break
    return names


RULES: dict[type[Message], Callable[[Scanner, int], Message]] = {
    Model: _model,
    Function: _function,
    Graph: _graph,
    Node: _node,
}
"""The classes that a text can hold."""
