"""A short cut for the nodes that make up most of a large graph.

A *plain* node is small, and has only inputs, outputs, a name, an operator and attributes, in
that order, which is the order that every protobuf runtime writes. Its text is ASCII, and each
of its fields is shorter than 128 bytes. So it can be read straight through, with no dispatch
on tags, in half the time of the general loop.

Nothing here refuses input or goes deeper. At the first thing that is not plain it stops, and
the general loop reads that node from its start.
"""

from __future__ import annotations

import struct
from typing import Any

from onnxmodel.codec import wire
from onnxmodel.codec.layout import Lookup
from onnxmodel.codec.table import LAYOUTS
from onnxmodel.errors import DecodeError
from onnxmodel.ir.attribute import Attribute, plain_attribute
from onnxmodel.ir.enums import AttributeType
from onnxmodel.ir.graph import Node
from onnxmodel.ir.internals import draft_with_flips, flips_of
from onnxmodel.ir.record import NO_FLIPS
from onnxmodel_backends.pure.level import Level


def _tags(message: str, names: str) -> list[int]:
    tags = {field.wire_name: field.tag for field in LAYOUTS[message].fields}
    return [tags[name] for name in names.split()]


_INPUT, _OUTPUT, _NAME, _OP_TYPE, _ATTRIBUTE = _tags(
    "NodeProto", "input output name op_type attribute"
)
_KEY, _FLOAT, _INT, _STRING, _TYPE = _tags("AttributeProto", "name f i s type")
_KINDS = {_FLOAT: AttributeType.FLOAT, _INT: AttributeType.INT, _STRING: AttributeType.STRING}
_ENDINGS = {tag: wire.varint(_TYPE) + wire.varint(kind) for tag, kind in _KINDS.items()}

_LARGEST = 1024  # bytes; a larger node may hold a weight, which must not be read
_MOST_KEPT = 4096  # attributes; a graph with more has few that repeat
_NONE: tuple[Any, ...] = ()
_NodeDraft = draft_with_flips(Node)
_unpack_float = struct.Struct("<f").unpack
# Operators and attribute names are few. One object for each saves memory and the collector's time.
_WORDS = Lookup(bytes.decode)


def read_more(nodes: list[Node], buffer: Any, start: int, end: int, tag: int, level: Level) -> int:
    """Add the plain nodes that follow under `tag`, and return where they stop.

    `level` is that of the nodes. The steps are written out, as a call costs as much as a field.
    """
    # One writer's nodes look alike, so after a node with more fields a try would be wasted.
    last = nodes[-1]
    if last.metadata_props or last.doc_string or flips_of(last) or level.depth == wire.MAX_DEPTH:
        return start
    known: dict[bytes, Attribute] = level.AttributeProto  # type: ignore[attr-defined]
    outputs = _NONE
    try:
        while start < end and buffer[start] == tag:
            size, first = buffer[start + 1], start + 2
            if size > 127:
                size, first = size - 128 + (buffer[first] << 7), first + 1
            stop = first + size
            if size > _LARGEST or stop > end:
                break
            data = buffer[first:stop]
            text = data.decode("latin-1")  # slicing text is quicker than decoding each slice

            at, name, inputs = 0, "", _NONE
            while data[at] == _INPUT:
                value = at + 2
                at = value + data[at + 1]
                inputs += (text[value:at],)
            if inputs == outputs:  # those of the node before, which can then be shared
                inputs = outputs
            outputs = attributes = _NONE
            while data[at] == _OUTPUT:
                value = at + 2
                at = value + data[at + 1]
                outputs += (text[value:at],)
            if data[at] == _NAME and data[at + 1]:
                value = at + 2
                at = value + data[at + 1]
                name = text[value:at]
            if data[at] != _OP_TYPE or not data[at + 1]:
                break
            value = at + 2
            at = value + data[at + 1]
            if not text[:at].isascii():  # which also shows that each length was one byte
                break
            op_type = _WORDS[data[value:at]]

            while at < size and data[at] == _ATTRIBUTE and data[at + 1] < 128:
                value = at + 2
                at = value + data[at + 1]
                encoded = data[value:at]
                attribute = known.get(encoded)
                if attribute is None:
                    attribute = _attribute(encoded)
                    if len(known) < _MOST_KEPT:
                        known[encoded] = attribute
                attributes += (attribute,)
            if at != size:
                break

            node = _NodeDraft()
            node.op_type, node.name, node.attributes = op_type, name, attributes
            node.inputs, node.outputs = inputs, outputs
            node.domain = node.overload = node.doc_string = ""
            node.metadata_props = node.device_configurations = ()
            node.unknown_fields, node.flips = b"", NO_FLIPS
            node.__class__ = Node
            nodes.append(node)
            start = stop
    except (LookupError, ValueError, DecodeError, struct.error):
        pass  # the node ends too soon, or has an attribute that is not plain
    return start


def _attribute(data: bytes) -> Attribute:
    """An attribute with a name, one number or string, and its type. Anything else raises."""
    at = 2 + data[1]
    tag, stored = data[at], data[at + 1 : -3]
    if data[0] != _KEY or at == 2 or data[-3:] != _ENDINGS[tag]:
        raise ValueError
    if tag == _FLOAT:
        (value,) = _unpack_float(stored)
        is_plain = value == value  # a NaN's bits need care
    elif tag == _INT:
        number, stop = wire.read_varint(stored, 0)
        value, is_plain = wire.signed(number, 64), stop == len(stored)
    else:
        value, is_plain = stored[1:].decode(), stored[0] == len(stored) - 1
    if not is_plain:
        raise ValueError
    return plain_attribute(_WORDS[data[2:at]], value, _KINDS[tag])
