"""ONNX's own text syntax, as `onnx.parser` reads it.

`reader` and `writer` deal with models, functions, graphs and nodes, and `read_values` and
`write_values` with types and tensors. `losses` knows what the syntax lacks.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any

from onnxmodel.codec.base import Backend, decode_source
from onnxmodel.codec.registry import get_codec
from onnxmodel.codec.size import binary_size
from onnxmodel.codec.source import JSON_START, Source
from onnxmodel.errors import DecodeError, warn
from onnxmodel.ir.class_tools.fields import our_base
from onnxmodel.ir.model import Model
from onnxmodel.ir.record import Message
from onnxmodel_backends.onnxtxt import losses, reader, writer

_CONTROL_BYTE = re.compile(rb"[\x00-\x08\x0e-\x1f]")  # binary has these, and text hardly ever
_JSON_WITH_A_KEY = re.compile(JSON_START + rb'\s*"')
_INTEGER_OR_RETURN = re.compile(rb"-?[0-9]+|\r")


class OnnxTextCodec(Backend):
    """Classes that the syntax has no form for are written in the readable format.

    Binary is read too, because earlier versions wrote it under this codec's suffixes.
    """

    name = "onnxtxt"

    def _read(self, source: Source, cls: type[Message]) -> Any:
        head = source.buffer[:1]
        is_empty_message = not head and cls is not Model  # in binary, that takes no bytes
        if _CONTROL_BYTE.match(head) or is_empty_message:
            return decode_source(get_codec("pure"), source, cls)
        data = source.buffer[:]
        if cls not in reader.RULES:
            codec = "readable" if _JSON_WITH_A_KEY.match(data) else "pure"
            return decode_source(get_codec(codec), source, cls)
        try:
            return reader.read(data, cls)
        except DecodeError as error:
            if _CONTROL_BYTE.search(data) and (obj := _as_binary(source, cls)):
                return obj
            if obj := _as_saved_earlier(data, cls):
                warn(f"{error}; as in a file of an earlier release, it wraps around", UserWarning)
                return obj
            raise

    def _pieces(self, obj: Message) -> Iterable[bytes]:
        binary_size(obj)  # refuses what no codec may write, such as too deep a nesting
        if our_base(type(obj)) not in reader.RULES:
            return [get_codec("readable").encode(obj)]
        losses.warn(obj)
        return writer.pieces(obj)


def _as_binary(source: Source, cls: type[Message]) -> Message | None:
    """Try as binary what failed as text, since binary may start with a line break or a colon."""
    try:
        obj = decode_source(get_codec("pure"), source, cls)
    except DecodeError:
        return None
    # Faulty text that happens to be well framed comes out as unknown fields.
    return None if obj.unknown_fields else obj


def _as_saved_earlier(data: bytes, cls: type[Message]) -> Message | None:
    """Read a text whose only fault is numbers beyond their type, if a save may have written it.

    An earlier release wrote a typed field's entries as they stood, such as 200 for an int8 of -56.
    Its files are told from typed ones by having the writer's layout, to the last space.
    """
    try:
        obj = reader.read(data, cls, lets_wrap=True)
    except DecodeError:
        return None
    given, written = (_INTEGER_OR_RETURN.sub(b"", x) for x in (data, b"".join(writer.pieces(obj))))
    return obj if given == written else None
