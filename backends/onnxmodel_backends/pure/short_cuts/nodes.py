"""Reading plain nodes."""

from __future__ import annotations

import struct
from typing import Any

from onnxmodel.codec import wire
from onnxmodel.codec.layout import Lookup
from onnxmodel.ir.attribute import Attribute, plain_attribute
from onnxmodel.ir.graph import Node
from onnxmodel.ir.internals import flips_of, unfrozen_with_flips
from onnxmodel.ir.record import NO_FLIPS
from onnxmodel_backends.pure.level import Level
from onnxmodel_backends.pure.short_cuts import plain
from onnxmodel_backends.pure.short_cuts.plain import INPUT, LARGEST, NAME, NOT_PLAIN, OUTPUT

_MOST_KEPT = 4096  # operations; a graph with more has few that repeat
_NONE: tuple[Any, ...] = ()
_UnfrozenNode = unfrozen_with_flips(Node)
_unpack_float = struct.Struct("<f").unpack
# Operators and attribute names are few, so one object for each saves memory.
_WORDS = Lookup(bytes.decode)


def more_nodes(nodes: list[Node], buffer: Any, start: int, end: int, tag: int, level: Level) -> int:
    """Add the plain nodes that follow under `tag`, at `level`, and return where they stop."""
    # One writer's nodes look alike, so after a node with more fields a try would be wasted.
    last = nodes[-1]
    if last.metadata_props or last.doc_string or flips_of(last) or level.depth == wire.MAX_DEPTH:
        return start
    operations, outputs = level.operations, _NONE
    try:
        while start < end and buffer[start] == tag:
            size, first = buffer[start + 1], start + 2
            # A length of two bytes. One of more comes out above `LARGEST`.
            if size > 127:
                size, first = size - 128 + (buffer[first] << 7), first + 1
            stop = first + size
            if size > LARGEST or stop > end:
                break
            data = buffer[first:stop]
            text = data.decode("latin-1")  # slicing text is quicker than decoding each slice

            at, name, inputs = 0, "", _NONE
            while data[at] == INPUT:
                value = at + 2
                at = value + data[at + 1]
                inputs += (text[value:at],)
            if inputs == outputs:  # those of the node before, which can then be shared
                inputs = outputs
            outputs = _NONE
            while data[at] == OUTPUT:
                value = at + 2
                at = value + data[at + 1]
                outputs += (text[value:at],)
            if data[at] == NAME and data[at + 1]:
                value = at + 2
                at = value + data[at + 1]
                name = text[value:at]
            if not text[:at].isascii():  # which also shows that each length was one byte
                break
            rest = data[at:]
            operation = operations.get(rest) or _operation(rest, level)

            node = _UnfrozenNode()
            node.op_type, node.attributes = operation
            node.name, node.inputs, node.outputs = name, inputs, outputs
            node.domain = node.overload = node.doc_string = ""
            node.metadata_props = node.device_configurations = ()
            node.unknown_fields, node.flips = b"", NO_FLIPS
            node.__class__ = Node
            nodes.append(node)
            start = stop
    except NOT_PLAIN:
        pass
    return start


def _operation(data: bytes, level: Level) -> tuple[str, tuple[Attribute, ...]]:
    """The operator and the attributes that end a plain node. Anything else raises."""
    at = 2 + data[1]
    if data[0] != plain.OP_TYPE or not 2 < at < 130:
        raise ValueError
    op_type, attributes, size = _WORDS[data[2:at]], _NONE, len(data)
    while at < size and data[at] == plain.ATTRIBUTE and data[at + 1] < 128:
        value = at + 2
        at = value + data[at + 1]
        encoded = data[value:at]
        # The general loop keeps the attributes that it has read, which may be of any type.
        attributes += (level.AttributeProto.get(encoded) or _attribute(encoded),)
    if at != size:
        raise ValueError
    if len(level.operations) < _MOST_KEPT:
        level.operations[data] = op_type, attributes
    return op_type, attributes


def _attribute(data: bytes) -> Attribute:
    """An attribute with a name, one number or string, and its type. Anything else raises."""
    at = 2 + data[1]
    tag, stored = data[at], data[at + 1 : -3]
    if data[0] != plain.KEY or at == 2 or data[-3:] != plain.ENDINGS[tag]:
        raise ValueError
    if tag == plain.FLOAT:
        (value,) = _unpack_float(stored)
        is_plain = value == value  # a NaN's bits need care
    elif tag == plain.INT:
        number, stop = wire.read_varint(stored, 0)
        value, is_plain = wire.signed(number, 64), stop == len(stored)
    else:
        value, is_plain = stored[1:].decode(), stored[0] == len(stored) - 1
    if not is_plain:
        raise ValueError
    return plain_attribute(_WORDS[data[2:at]], value, plain.KINDS[tag])
