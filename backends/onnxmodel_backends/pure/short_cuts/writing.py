"""Encoding what is plain. Each short cut gives `b""` for an object that is not.

A tag and a length below 128 are ASCII, as a plain name is. So they are joined as text, and encoded
once. A greater length is past the end of its table of heads, and raises.
"""

from __future__ import annotations

import struct
from typing import Any

from onnxmodel.codec import wire
from onnxmodel.codec.layout import Lookup
from onnxmodel.ir.attribute import Attribute
from onnxmodel.ir.graph import Node, ValueInfo
from onnxmodel.ir.internals import flips_of
from onnxmodel.ir.types import TensorType
from onnxmodel_backends.pure.level import Level
from onnxmodel_backends.pure.short_cuts import plain
from onnxmodel_backends.pure.short_cuts.plain import ENDINGS, NOT_PLAIN


def _text_heads(*tags: int) -> list[list[str]]:
    return [[chr(tag) + chr(size) for size in range(128)] for tag in tags]


def _heads(*tags: int) -> list[list[bytes]]:
    return [[bytes((tag, size)) for size in range(128)] for tag in tags]


_INPUT, _OUTPUT, _NAME, _OP_TYPE = _text_heads(plain.INPUT, plain.OUTPUT, plain.NAME, plain.OP_TYPE)
_ATTRIBUTE, _KEY, _STRING = _heads(plain.ATTRIBUTE, plain.KEY, plain.STRING)
_INFO_NAME, _TYPE, _TENSOR = _heads(plain.INFO_NAME, plain.TYPE, plain.TENSOR)
_DTYPE, _SHAPE, _DIM, _SYMBOL = _heads(plain.DTYPE, plain.SHAPE, plain.DIM, plain.SYMBOL)
_TAGS = {kind: tag for tag, kind in plain.KINDS.items()}
_pack_float = struct.Struct("<Bf").pack


def node_bytes(node: Node, level: Level) -> bytes:
    if node.metadata_props or node.doc_string or node.domain or node.overload:
        return b""
    if node.device_configurations or node.unknown_fields or flips_of(node) or not node.op_type:
        return b""
    try:
        text, ending = "", b""
        for attribute in node.attributes:
            # The general loop keeps the attributes that it has written, which may be of any type.
            encoded, _ = level.AttributeProto.get(id(attribute)) or _attribute(attribute, level)
            ending += _ATTRIBUTE[len(encoded)] + encoded
        for name in node.inputs:
            text = f"{text}{_INPUT[len(name)]}{name}"
        for name in node.outputs:
            text = f"{text}{_OUTPUT[len(name)]}{name}"
        if name := node.name:
            text = f"{text}{_NAME[len(name)]}{name}"
        return f"{text}{_OP_TYPE[len(node.op_type)]}{node.op_type}".encode("ascii") + ending
    except NOT_PLAIN:
        return b""


def _attribute(attribute: Attribute, level: Level) -> tuple[bytes, Attribute]:
    """An entry for `level`, of an attribute with a name and one number or string. Others raise."""
    tag, name, value = _TAGS[attribute.type], attribute.name.encode(), attribute.value
    has_more = attribute.doc_string or attribute.ref_attr_name or attribute.stray_values
    if has_more or attribute.unknown_fields or flips_of(attribute) or level.depth == wire.MAX_DEPTH:
        raise ValueError
    if not name or value is None or value != value:  # a NaN's bits need care
        raise ValueError
    if tag == plain.FLOAT:
        stored = _pack_float(tag, value)
    elif tag == plain.INT:
        stored = bytes([tag]) + wire.varint(value)
    else:
        stored = _STRING[len(text := value.encode())] + text
    entry = _KEY[len(name)] + name + stored + ENDINGS[tag], attribute
    level.AttributeProto[id(attribute)] = entry
    return entry


def info_bytes(info: ValueInfo, level: Level) -> bytes:
    if info.doc_string or info.metadata_props or info.unknown_fields or not info.name:
        return b""
    if flips_of(info) or level.depth + plain.TYPE_LEVELS > wire.MAX_DEPTH:
        return b""
    try:
        name = info.name.encode()
        encoded, _ = level.TypeProto.get(id(info.type)) or _tensor_type(info.type, level)
        return _INFO_NAME[len(name)] + name + _TYPE[len(encoded)] + encoded
    except NOT_PLAIN:
        return b""


def _tensor_type(known: object, level: Level) -> tuple[bytes, TensorType]:
    """An entry for `level`, of a type with a data type and maybe a shape. Others raise."""
    if not isinstance(known, TensorType) or known.denotation or known.dtype not in plain.DATA_TYPES:
        raise ValueError
    has_unknown = known.unknown_fields or known.kind_unknown_fields or known.shape_unknown_fields
    if has_unknown or flips_of(known):
        raise ValueError
    inner = _DTYPE[known.dtype]
    if known.shape is not None:
        dims = b"".join(map(_DIMS.__getitem__, known.shape))
        inner += _SHAPE[len(dims)] + dims
    entry = level.TypeProto[id(known)] = _TENSOR[len(inner)] + inner, known
    return entry


def _dim(extent: Any) -> bytes:
    if isinstance(extent, int):
        stored = bytes([plain.NUMBER]) + wire.varint(extent)
    elif isinstance(extent, str):
        stored = _SYMBOL[len(text := extent.encode())] + text
    elif extent is None:
        stored = b""
    else:
        raise ValueError
    return _DIM[len(stored)] + stored


_DIMS = Lookup(_dim)
BY_MESSAGE = {"NodeProto": node_bytes, "ValueInfoProto": info_bytes}
