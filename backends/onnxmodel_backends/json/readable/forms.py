"""How the readable format writes each plain value: a way out, a way in, and a schema."""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from typing import Any, NamedTuple, NewType

from onnxmodel.codec.layout import RANGES, Scalar
from onnxmodel.codec.losses import ESCAPED_BYTE
from onnxmodel.errors import DecodeError
from onnxmodel.ir.class_tools.convert import from_bytes, to_bytes
from onnxmodel.ir.data_types import DataType
from onnxmodel.ir.elements import floats
from onnxmodel.ir.enums import AttributeType, DataLocation, NamedCode, OpenCode, ValueKind
from onnxmodel.ir.internals import to_code
from onnxmodel_backends.json import scalars
from onnxmodel_backends.json.render import Inline, base64

VERSION = 1
FORMAT = f"onnxmodel/{VERSION}"
SCHEMA_KEY = "$schema"  # by which an editor finds the schema; it says nothing of the model
SAFE_INTEGER = 2**53 - 1

Extent = NewType("Extent", object)
"""A dimension's number or symbol."""

_NAN_BITS = re.compile("NaN:0x([0-9a-fA-F]{8})")


class Form(NamedTuple):
    name: str
    write: Callable[[Any], Any]
    read: Callable[[Any], Any]
    schema: dict[str, Any]


def closed(properties: dict[str, Any], *required: str) -> dict[str, Any]:
    """The schema of an object that has no other keys."""
    needed = {"required": list(required)} if required else {}
    return {"type": "object", "properties": properties, "additionalProperties": False, **needed}


def write_text(text: str) -> Any:
    if text.isascii() or not ESCAPED_BYTE.search(text):
        return text
    return Inline(base64=base64(to_bytes(text)))


def read_text(value: Any) -> str:
    if value.__class__ is str and value.isascii():
        return value
    if value.__class__ is dict and value.keys() == {"base64"}:
        return from_bytes(scalars.read_bytes(value["base64"]))
    return scalars.read_text(value)


def write_int(number: int) -> int | str:
    return number if abs(number) <= SAFE_INTEGER else str(number)


def read_int(value: Any) -> int:
    return scalars.read_int(value, *RANGES[Scalar.INT64])


def write_double(value: float) -> float | str:
    # JavaScript would write the number -0.0 back as 0.
    return "-0.0" if not value and math.copysign(1, value) < 0 else scalars.write_double(value)


def write_float(value: float) -> float | str:
    if value and math.isfinite(value):
        return floats.shortest(value)
    if floats.is_odd_nan(value):
        return f"NaN:0x{floats.pack([value])[::-1].hex()}"
    return write_double(value)


def read_float(value: Any) -> float:
    if isinstance(value, str) and (match := _NAN_BITS.fullmatch(value)):
        return floats.unpack(bytes.fromhex(match[1])[::-1])[0]
    return scalars.read_float(value)


def _write_extent(value: int | str | None) -> Any:
    if isinstance(value, int):  # a string would be a symbol
        return value if abs(value) <= SAFE_INTEGER else Inline(int=str(value))
    return value and write_text(value)


def _read_extent(value: Any) -> int | str | None:
    if isinstance(value, dict) and value.keys() == {"int"}:
        return read_int(value["int"])
    if value is None:
        return None
    return read_text(value) if isinstance(value, str | dict) else read_int(value)


def _enum(cls: type[NamedCode]) -> Form:
    members = {str(code): code for code in cls}
    spellings, names = {code: name for name, code in members.items()}, [*members]

    def read(value: Any) -> NamedCode:
        if value.__class__ is str and value in members:
            return members[value]
        try:
            return to_code(cls, value if isinstance(value, str) else read_int(value))
        except (DecodeError, ValueError):
            raise scalars.unexpected(f"one of {', '.join(names)}", value) from None

    choices = [{"enum": names}, *([{"type": "integer"}] if issubclass(cls, OpenCode) else [])]
    return Form(cls.__name__, lambda code: spellings.get(code, int(code)), read, {"anyOf": choices})


_BASE64 = {"type": "string", "contentEncoding": "base64"}
_TEXT = [{"type": "string"}, closed({"base64": _BASE64}, "base64")]
_DIGITS = {"type": "string", "pattern": "^-?[0-9]+$"}
_SAFE = {"type": "integer", "minimum": -SAFE_INTEGER, "maximum": SAFE_INTEGER}
_WORDS = {"type": "string", "pattern": r"^(NaN(:0x[0-9a-fA-F]{8})?|-?Infinity|-0\.0)$"}

FORMS: dict[Any, Form] = {
    str: Form("text", write_text, read_text, {"anyOf": _TEXT}),
    int: Form("integer", write_int, read_int, {"anyOf": [_SAFE, _DIGITS]}),
    float: Form("float", write_float, read_float, {"anyOf": [{"type": "number"}, _WORDS]}),
    bytes: Form("bytes", base64, scalars.read_bytes, _BASE64),
    Extent: Form(
        "extent",
        _write_extent,
        _read_extent,
        {"anyOf": [_SAFE, {"type": "null"}, closed({"int": _DIGITS}, "int"), *_TEXT]},
    ),
    **{cls: _enum(cls) for cls in (DataType, AttributeType, DataLocation, ValueKind)},
}
