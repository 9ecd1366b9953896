"""Reading attributes, whose type follows from how the value starts unless it is stated."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from onnxmodel.ir.attribute import Attribute
from onnxmodel.ir.elements.attribute_values import PLURAL, SINGULAR
from onnxmodel.ir.enums import AttributeType as Kind
from onnxmodel.ir.graph import Graph
from onnxmodel_backends.onnxtxt import numerals, read_values, words
from onnxmodel_backends.onnxtxt.scanner import Scanner

GraphRule = Callable[[Scanner, int], Graph]
"""Reads a graph. It is passed in, since `reader`, which has it, imports this module."""


def attributes_of(scanner: Scanner, depth: int, graph: GraphRule) -> list[Attribute]:
    """Read a node's attributes, if they come next."""
    return [attribute(scanner, depth, graph) for _ in scanner.optional_items("<", ">")]


def attribute(scanner: Scanner, depth: int, graph: GraphRule) -> Attribute:
    scanner.check_depth(depth)
    name = scanner.name("the name of an attribute")
    kind = Kind.UNDEFINED
    if scanner.accept(":"):
        if scanner.token not in words.ATTRIBUTE_TYPES:
            raise scanner.unexpected(f"one of {', '.join(words.ATTRIBUTE_TYPES)}")
        kind = words.ATTRIBUTE_TYPES[scanner.take()]
    scanner.expect("=")
    if scanner.accept("@"):
        return Attribute(name, None, kind, ref_attr_name=scanner.name())
    read = _list if scanner.accept("[") else _value
    kind, value = read(scanner, kind, depth + 1, graph)
    return Attribute(name, value, kind)


def _list(scanner: Scanner, stated: Kind, depth: int, graph: GraphRule) -> tuple[Kind, Any]:
    if scanner.token == "]" and stated not in SINGULAR:
        raise scanner.unexpected("a value; an empty list needs a type, as in 'axes: ints = []'")
    kind = SINGULAR.get(stated, stated) or _kind_ahead(scanner)
    if kind in (Kind.INT, Kind.FLOAT):
        code = "q" if kind is Kind.INT else "f"
        return PLURAL[kind], numerals.read_list(scanner, code, "]").tolist()
    values = []
    for _ in scanner.items("]"):
        kind, value = _value(scanner, kind, depth, graph)
        values.append(value)
    return PLURAL[kind], values


def _kind_ahead(scanner: Scanner) -> Kind:
    """The kind of the next value. A tensor starts with its type, so those two stay undefined."""
    if scanner.token in words.TYPE_WORDS:
        return Kind.UNDEFINED
    if numerals.at_float(scanner):
        return Kind.INT if scanner.token.removeprefix("-").isdigit() else Kind.FLOAT
    if scanner.kind == "string":
        return Kind.GRAPH if scanner.peek() == "(" else Kind.STRING
    if scanner.kind == "word":
        return Kind.GRAPH
    raise scanner.unexpected("a value")


def _value(scanner: Scanner, stated: Kind, depth: int, graph: GraphRule) -> tuple[Kind, Any]:
    kind = stated or _kind_ahead(scanner)
    if kind is Kind.INT:
        return kind, numerals.read_integer(scanner)
    if kind is Kind.FLOAT:
        return kind, numerals.read_float(scanner).item()
    if kind is Kind.STRING:
        return kind, scanner.string()
    if kind is Kind.GRAPH:
        return kind, graph(scanner, depth)
    if kind in SINGULAR:
        raise scanner.unexpected("'[' or '@'")
    if kind is Kind.SPARSE_TENSOR:
        raise scanner.unexpected("'@', since the syntax has no sparse tensors")
    return _type_or_tensor(scanner, kind, depth)


def _type_or_tensor(scanner: Scanner, stated: Kind, depth: int) -> tuple[Kind, Any]:
    declared = read_values.value_type(scanner, depth)
    has_values = scanner.at_name() or scanner.token in ("{", "=")
    if stated is Kind.TENSOR and not has_values:
        raise scanner.unexpected("the values of a tensor")
    if stated is Kind.TYPE_PROTO or not has_values:
        return Kind.TYPE_PROTO, read_values.check_depth(scanner, declared, depth)
    name = scanner.optional_name()
    scanner.accept("=")
    return Kind.TENSOR, read_values.tensor(scanner, declared, name, depth)
