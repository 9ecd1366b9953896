"""JSON text with holes for large blobs, which are streamed as base64; and a tree as such text."""

from __future__ import annotations

import json
from collections.abc import Iterator
from json.encoder import encode_basestring as quote
from typing import Any

import pybase64

from onnxmodel.ir.blob import Blob

_encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False).encode
_SMALL = 1024
_HOLE = "\0"  # which JSON escapes, so that nothing else in the text can be taken for it


class Inline(dict[str, Any]):
    """An object that is written on one line."""


def base64(data: bytes | Blob) -> str | Blob:
    """Bytes as a JSON string. A large blob is left for `Text` to encode as it is written."""
    if isinstance(data, Blob) and len(data) >= _SMALL:
        return data
    return pybase64.b64encode_as_string(bytes(data))


class Text:
    """One document. Its writer asks for a `hole` for each large blob, and then sets `body`."""

    def __init__(self) -> None:
        self.body = ""
        self._blobs: list[Blob] = []

    def hole(self, blob: Blob) -> str:
        self._blobs.append(blob)
        return f'"{_HOLE}{len(self._blobs) - 1}{_HOLE}"'

    def _parts(self) -> Iterator[bytes | Blob]:
        # Text and the numbers of holes take turns.
        for index, part in enumerate(self.body.split(_HOLE)):
            yield self._blobs[int(part)] if index % 2 else part.encode()
        yield b"\n"

    def __len__(self) -> int:
        total = 0
        for part in self._parts():
            if isinstance(part, Blob):
                total += (len(part) + 2) // 3 * 4  # base64 takes four bytes for every three
            else:
                total += len(part)
        return total

    def chunks(self) -> Iterator[bytes]:
        for part in self._parts():
            if isinstance(part, Blob):
                yield from map(pybase64.b64encode, part.chunks())
            else:
                yield part


def text_of(tree: Any) -> Text:
    """Objects take a line for each key; lists of plain values take one line."""
    text = Text()
    text.body = _indented(tree, "\n", text)
    return text


def _indented(value: Any, newline: str, text: Text) -> str:
    kind = value.__class__
    if kind is list and value:
        if value[0].__class__ is str:
            return _names(value)
        if isinstance(value[0], dict):
            inner = newline + "  "
            lines = [_indented(item, inner, text) for item in value]
            return f"[{inner}{(',' + inner).join(lines)}{newline}]"
    elif kind is dict and value:
        inner, lines = newline + "  ", []
        for key, item in value.items():
            spelled = quote(item) if item.__class__ is str else _indented(item, inner, text)
            lines.append(f"{quote(key)}: {spelled}")
        return f"{{{inner}{(',' + inner).join(lines)}{newline}}}"
    elif kind is not Inline and isinstance(value, Blob):
        return text.hole(value)
    return _inline(value)


def _names(items: list[Any]) -> str:
    try:
        return f"[{', '.join(map(quote, items))}]"
    except TypeError:  # not all are text, as in a shape
        return _inline(items)


def _inline(value: Any) -> str:
    """As `json.dumps` writes it. That is slow to start, so the usual values are spelled here."""
    kind, parts = value.__class__, []
    if kind is list and len(value) < 8:
        for item in value:
            parts.append(quote(item) if item.__class__ is str else _inline(item))
        return f"[{', '.join(parts)}]"
    if kind is Inline:
        for key, item in value.items():
            parts.append(f'"{key}": {quote(item) if item.__class__ is str else _inline(item)}')
        return f"{{{', '.join(parts)}}}"
    return repr(value) if kind is int or kind is float else _encode(value)
