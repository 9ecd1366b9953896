"""The built-in codecs: where each one is, which files are its own, and what it can do.

This is a static table, so that asking imports no backend and reads no entry points. Either
takes longer than loading most models. Other codecs have none of these abilities.
"""

from __future__ import annotations

import enum
import re
from typing import NamedTuple

from onnxmodel.codec.base import Codec
from onnxmodel.codec.source import BINARY_START, JSON_START, Source

_HEAD = 512  # bytes; a signature lies within this much of a file's start
_FORMAT_KEY = rb'"format"\s*:\s*"onnxmodel'
_SCHEMA_ENTRY = rb'(?:"\$schema"\s*:\s*"[^"]*"\s*,\s*)?'  # which editors put first


class Ability(enum.Enum):
    """What the core may ask of a codec, beyond encoding and decoding."""

    ACTS_AS_OFFICIAL_RUNTIME = enum.auto()
    """Its bytes are the standard for binary codecs, and it refuses a model past 2 GiB."""

    WRITES_OUTLINES = enum.auto()
    """It holds what `strip_weights` leaves."""

    SKIPS_WEIGHTS = enum.auto()
    """It reads from a `Window`, and does not look at the weights in it."""

    MAKES_PLAIN_DATA = enum.auto()
    """It has `to_dict` and `from_dict`, and `complete()` gives a codec for the complete form."""

    HAS_SCHEMA = enum.auto()
    """Its `schema()` gives the format's JSON Schema."""


class BuiltIn(NamedTuple):
    module: str  # in onnxmodel_backends
    cls: str
    suffixes: tuple[str, ...] = ()
    signature: bytes = b""  # a pattern for how its files start, whatever they are called
    abilities: tuple[Ability, ...] = ()
    partial: bool = False  # its format has no place for some of ONNX's fields
    mark: bytes = b""  # a pattern that its files hold somewhere, and no other JSON of ours does


BUILT_IN = {
    "pure": BuiltIn("pure", "PureCodec", abilities=(Ability.SKIPS_WEIGHTS,)),
    "protobuf": BuiltIn("protobuf", "ProtobufCodec", abilities=(Ability.ACTS_AS_OFFICIAL_RUNTIME,)),
    "json": BuiltIn("json", "JsonCodec", (".json", ".onnxjson")),
    "readable": BuiltIn(
        "json.readable",
        "ReadableCodec",
        signature=JSON_START + rb"\s*" + _SCHEMA_ENTRY + _FORMAT_KEY,
        mark=_FORMAT_KEY,
        abilities=(Ability.WRITES_OUTLINES, Ability.MAKES_PLAIN_DATA, Ability.HAS_SCHEMA),
    ),
    "textproto": BuiltIn(
        "protobuf.text", "TextCodec", (".textproto", ".txtpb", ".pbtxt", ".prototxt")
    ),
    "onnxtxt": BuiltIn("onnxtxt", "OnnxTextCodec", (".onnxtxt", ".onnxtext"), partial=True),
}


def can(codec: Codec, ability: Ability) -> bool:
    """A codec that is registered in place of a built-in one takes over its abilities."""
    return codec.name in BUILT_IN and ability in BUILT_IN[codec.name].abilities


def is_partial(name: str) -> bool:
    """Whether ordinary objects, such as a node with a doc string, lose something in a codec."""
    return name in BUILT_IN and BUILT_IN[name].partial


def codec_that(ability: Ability) -> str:
    """The name of the codec to turn to for an ability."""
    return next(name for name, entry in BUILT_IN.items() if ability in entry.abilities)


def codec_by_content(source: Source) -> str | None:
    """The name of the codec whose signature the input starts with, if there is one."""
    head = source.buffer[:_HEAD]
    if head.startswith(BINARY_START):  # which is spared compiling a pattern
        return None
    for name, entry in BUILT_IN.items():
        if entry.signature and re.match(entry.signature, head):
            return name
    return None
