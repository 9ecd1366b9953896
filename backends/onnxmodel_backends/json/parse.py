"""JSON text to a tree of plain values.

Nearly all of a model's text is base64 in `raw_data`. Those strings are decoded straight from
the input and cut out before the JSON parser runs, which would otherwise copy them twice.
"""

from __future__ import annotations

import json
import os
import re
from typing import Any

import pybase64

from onnxmodel.codec import wire
from onnxmodel.errors import DecodeError

# The quote after a letter cannot be an escaped one, so this never matches inside a string.
_RAW_DATA = re.compile(rb'"raw(?:_d|D)ata"\s{0,8}:\s{0,8}"')
_WORTH_CUTTING = 4096


class Repeated(dict[str, Any]):
    """An object in which `key` was given twice. Its reader knows the path to complain with."""

    key: str


class Literal(float):
    """A bare `NaN` or `Infinity`, as Python writes them. Not a number that overflowed."""


def parse(buffer: Any) -> Any:
    """Parse JSON. Long `raw_data` strings come back as `bytes`."""
    text, cut = _cut_weights(buffer)

    def make_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        made = dict(pairs)
        if len(made) < len(pairs):
            return _repeated(pairs)
        if cut and ("raw_data" in made or "rawData" in made):
            made |= {key: cut[x] for key, x in pairs if x.__class__ is str and x in cut}
        return made

    try:
        return json.loads(
            text, object_pairs_hook=make_object, parse_int=_int, parse_constant=Literal
        )
    except json.JSONDecodeError as error:
        raise DecodeError(_syntax(error)) from None
    except UnicodeDecodeError:
        raise DecodeError("this is not JSON in UTF-8, UTF-16 or UTF-32; is it binary?") from None
    except RecursionError:
        raise DecodeError(wire.TOO_DEEP) from None


def _int(digits: str) -> int | float:
    # JavaScript and jq write negative zero as "-0". No field holds an integer of 30 digits.
    return float(digits) if digits == "-0" or len(digits) > 30 else int(digits)


def _repeated(pairs: list[tuple[str, Any]]) -> Repeated:
    made = Repeated()
    for key, value in pairs:
        if key in made:
            made.key = key
        made[key] = value
    return made


def _syntax(error: json.JSONDecodeError) -> str:
    if not error.doc.strip():
        return "the JSON is empty"
    rest = error.doc[error.pos : error.pos + 100]  # nothing, or the start of a number or a word
    ends_there = re.fullmatch(r"[\w.+\-\\]{0,8}\s{0,80}", rest) and error.msg != "Extra data"
    if ends_there or error.msg.startswith("Unterminated"):
        return f"the JSON is truncated at line {error.lineno}"
    place = f"line {error.lineno}, column {error.colno}"
    return f"not valid JSON at {place}: {error.msg}, found {rest[:12]!r}"


def _cut_weights(buffer: Any) -> tuple[bytes, dict[str, bytes]]:
    """The text with a marker for each long `raw_data`, and the bytes that each stands for."""
    prefix = os.urandom(8).hex()  # so that no input can hold a marker
    kept: list[bytes] = []
    cut: dict[str, bytes] = {}
    done = position = 0
    with memoryview(buffer) as view:
        while match := _RAW_DATA.search(buffer, position):
            start = match.end()
            position = max(start, buffer.find(b'"', start))
            if position - start < _WORTH_CUTTING:
                continue
            marker = f"{prefix}#{len(cut)}"
            try:
                with view[start:position] as encoded:
                    cut[marker] = pybase64.b64decode(encoded, validate=True)
            except ValueError:
                continue  # escapes, or another alphabet: the general path handles it
            kept += buffer[done:start], marker.encode()
            done = position
    return b"".join([*kept, buffer[done:]]), cut
