"""A tree of plain values as indented JSON, with blobs streamed as base64."""

from __future__ import annotations

import json
from collections.abc import Iterator
from json.encoder import encode_basestring
from typing import Any

import pybase64

from onnxmodel.ir.blob import Blob

_inline = json.JSONEncoder(ensure_ascii=False, allow_nan=False).encode
_SMALL = 1024


class Inline(dict[str, Any]):
    """An object that is written on one line."""


def base64(data: bytes | Blob) -> str | Blob:
    """Bytes as a JSON string. A large blob is left for `Text` to encode as it is written."""
    if isinstance(data, Blob) and len(data) >= _SMALL:
        return data
    return pybase64.b64encode_as_string(bytes(data))


class Text:
    """Rendered JSON. Objects take a line for each key; lists of plain values take one line."""

    def __init__(self, tree: Any) -> None:
        self._parts: list[bytes | Blob] = []
        self._run: list[str] = []
        self._add(tree, "\n")
        self._run.append("\n")
        self._flush()

    def _flush(self) -> None:
        self._parts.append("".join(self._run).encode())
        self._run.clear()

    def _add(self, value: Any, newline: str) -> None:
        kind, run = value.__class__, self._run
        if kind is dict and value:
            inner, opening = newline + "  ", "{"
            for key, item in value.items():
                if item.__class__ is str:
                    run.append(f'{opening}{inner}"{key}": {encode_basestring(item)}')
                else:
                    run.append(f'{opening}{inner}"{key}": ')
                    self._add(item, inner)
                opening = ","
            run.append(newline + "}")
        elif kind is list and value and isinstance(value[0], dict):
            inner, opening = newline + "  ", "["
            for item in value:
                run.append(opening + inner)
                self._add(item, inner)
                opening = ","
                if len(run) > 4096:
                    self._flush()
            run.append(newline + "]")
        elif kind is list and set(map(type, value)) == {str}:  # the encoder is slow to start
            run.append(f"[{', '.join(map(encode_basestring, value))}]")
        elif isinstance(value, Blob):
            run.append('"')
            self._flush()
            self._parts.append(value)
            run.append('"')
        else:
            run.append(str(value) if kind is int else _inline(value))

    def __len__(self) -> int:
        return sum((len(p) + 2) // 3 * 4 if isinstance(p, Blob) else len(p) for p in self._parts)

    def chunks(self) -> Iterator[bytes]:
        for part in self._parts:
            if isinstance(part, Blob):
                yield from map(pybase64.b64encode, part.chunks())
            else:
                yield part
