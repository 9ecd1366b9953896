"""Short cuts for the nodes and the value info that make up most of a large graph.

A *plain* one is small, and has only the usual fields, in the order that every protobuf runtime
writes. Its names are ASCII and shorter than 128 bytes. So it can be read straight through, with
no dispatch on tags, in half the time of the general loop. The steps are written out, since
a call costs as much as a field.

Nothing here refuses input or goes deeper. At the first thing that is not plain a short cut
stops, and the general loop reads that message from its start.
"""

from __future__ import annotations

import struct
from typing import Any

from onnxmodel.codec import wire
from onnxmodel.codec.layout import Lookup
from onnxmodel.codec.table import LAYOUTS
from onnxmodel.collector import untracker
from onnxmodel.errors import DecodeError
from onnxmodel.ir.attribute import Attribute, plain_attribute
from onnxmodel.ir.enums import AttributeType
from onnxmodel.ir.graph import Node, ValueInfo
from onnxmodel.ir.internals import draft_with_flips, flips_of
from onnxmodel.ir.record import NO_FLIPS
from onnxmodel_backends.pure.level import Level


def _tags(message: str, names: str) -> list[int]:
    tags = {field.wire_name: field.tag for field in LAYOUTS[message].fields}
    return [tags[name] for name in names.split()]


_INPUT, _OUTPUT, _NAME, _OP_TYPE, _ATTRIBUTE = _tags(
    "NodeProto", "input output name op_type attribute"
)
_KEY, _FLOAT, _INT, _STRING, _KIND = _tags("AttributeProto", "name f i s type")
_INFO_NAME, _INFO_TYPE = _tags("ValueInfoProto", "name type")
_KINDS = {_FLOAT: AttributeType.FLOAT, _INT: AttributeType.INT, _STRING: AttributeType.STRING}
_ENDINGS = {tag: wire.varint(_KIND) + wire.varint(kind) for tag, kind in _KINDS.items()}

_LARGEST = 1024  # bytes; a larger node may hold a weight, which must not be read
_MOST_KEPT = 4096  # operations; a graph with more has few that repeat
_MANY = 20_000  # nodes; with fewer, the collector's passes do not show
_NONE: tuple[Any, ...] = ()
_NOT_PLAIN = LookupError, ValueError, DecodeError, struct.error
_NodeDraft, _InfoDraft = draft_with_flips(Node), draft_with_flips(ValueInfo)
_unpack_float = struct.Struct("<f").unpack
# Operators and attribute names are few, so one object for each saves memory.
_WORDS = Lookup(bytes.decode)


def more_nodes(nodes: list[Node], buffer: Any, start: int, end: int, tag: int, level: Level) -> int:
    """Add the plain nodes that follow under `tag`, at `level`, and return where they stop."""
    # One writer's nodes look alike, so after a node with more fields a try would be wasted.
    last = nodes[-1]
    if last.metadata_props or last.doc_string or flips_of(last) or level.depth == wire.MAX_DEPTH:
        return start
    operations, count, outputs = level.operations, len(nodes), _NONE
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
            outputs = _NONE
            while data[at] == _OUTPUT:
                value = at + 2
                at = value + data[at + 1]
                outputs += (text[value:at],)
            if data[at] == _NAME and data[at + 1]:
                value = at + 2
                at = value + data[at + 1]
                name = text[value:at]
            if not text[:at].isascii():  # which also shows that each length was one byte
                break
            rest = data[at:]
            operation = operations.get(rest) or _operation(rest, level)

            node = _NodeDraft()
            node.op_type, node.attributes = operation
            node.name, node.inputs, node.outputs = name, inputs, outputs
            node.domain = node.overload = node.doc_string = ""
            node.metadata_props = node.device_configurations = ()
            node.unknown_fields, node.flips = b"", NO_FLIPS
            node.__class__ = Node
            nodes.append(node)
            start = stop
    except _NOT_PLAIN:
        pass
    if len(nodes) > _MANY:  # which spares the caller's loops the collector's passes over them
        untrack = untracker()
        for node in nodes[count:]:
            untrack(node)
    return start


def _operation(data: bytes, level: Level) -> tuple[str, tuple[Attribute, ...]]:
    """The operator and the attributes that end a plain node. Anything else raises."""
    at = 2 + data[1]
    if data[0] != _OP_TYPE or not 2 < at < 130:
        raise ValueError
    op_type, attributes, size = _WORDS[data[2:at]], _NONE, len(data)
    while at < size and data[at] == _ATTRIBUTE and data[at + 1] < 128:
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


def more_infos(
    infos: list[ValueInfo], buffer: Any, start: int, end: int, tag: int, level: Level
) -> int:
    """Like `more_nodes`, for value info with a name and a type that has been read before."""
    types = level.TypeProto
    try:
        while start < end and buffer[start] == tag:
            size, first = buffer[start + 1], start + 2
            if size > 127:
                size, first = size - 128 + (buffer[first] << 7), first + 1
            stop = first + size
            if size > _LARGEST or stop > end:
                break
            data = buffer[first:stop]
            at = 2 + data[1]
            if data[0] != _INFO_NAME or not 2 < at < 130 or data[at] != _INFO_TYPE:
                break
            if not data[at + 1] == size - at - 2 < 128:  # the type must be all that is left
                break
            known, name = types[data[at + 2 :]], data[2:at].decode()

            info = _InfoDraft()
            info.name, info.type, info.doc_string = name, known, ""
            info.metadata_props, info.unknown_fields, info.flips = (), b"", NO_FLIPS
            info.__class__ = ValueInfo
            infos.append(info)
            start = stop
    except _NOT_PLAIN:
        pass
    return start


BY_MESSAGE = {"NodeProto": more_nodes, "ValueInfoProto": more_infos}
