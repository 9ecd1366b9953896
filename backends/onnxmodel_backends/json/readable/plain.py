"""Between the trees that the JSON renderer and parser use and those that callers see."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import pybase64

from onnxmodel.errors import DecodeError, with_article
from onnxmodel.ir.blob import Blob
from onnxmodel_backends.json import parse, scalars


def as_plain(value: Any) -> Any:
    """Replace the renderer's own classes, which YAML and msgpack writers refuse."""
    if isinstance(value, dict):
        return {key: as_plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [as_plain(item) for item in value]
    if isinstance(value, Blob):
        return pybase64.b64encode_as_string(value.read(0, len(value)))
    return value


def as_parsed(value: object) -> Any:
    """A copy that holds only what the JSON parser gives, which is all that the readers expect."""
    if value is None or isinstance(value, bool | bytes):
        return value
    if isinstance(value, str):
        return str.__str__(value)  # some parsers give subclasses
    if isinstance(value, int):
        if value.bit_length() > 128:
            raise DecodeError("the integer is too large for any field")
        return int(value)
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else parse.Literal(value)
    if isinstance(value, list | tuple):
        return scalars.each(list(value), as_parsed)
    if isinstance(value, Mapping):
        return {_key(key): scalars.within(key, as_parsed, item) for key, item in value.items()}
    raise DecodeError(f"expected plain data, found {with_article(type(value).__name__)}")


def _key(key: object) -> str:
    if not isinstance(key, str):
        raise DecodeError(f"expected a string as a key, found {with_article(type(key).__name__)}")
    return key
