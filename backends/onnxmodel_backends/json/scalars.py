"""Numbers, bytes and keys in JSON, for both of its forms. Readers raise `DecodeError`."""

from __future__ import annotations

import decimal
import difflib
import math
import re
from collections.abc import Callable, Iterable
from typing import Any

import pybase64

from onnxmodel.codec.layout import under_part
from onnxmodel.errors import DecodeError
from onnxmodel.ir.class_tools import convert
from onnxmodel.ir.elements import floats
from onnxmodel_backends.json.parse import Literal, Repeated

_NUMBER = re.compile(r"[+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d{1,4})?", re.ASCII)
_WORDS = {"NaN": math.nan, "Infinity": math.inf, "-Infinity": -math.inf}
_FLOAT32_MAX = 3.4028234663852886e38


def unexpected(wanted: str, value: Any) -> DecodeError:
    if isinstance(value, dict | list):
        found = "an object" if isinstance(value, dict) else "a list"
    elif value is None or isinstance(value, bool):
        found = "null" if value is None else str(value).lower()
    else:
        found = repr(value[:40] if isinstance(value, str | bytes) else value)
    return DecodeError(f"expected {wanted}, found {found}")


def read_object(value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise unexpected("an object", value)
    if isinstance(value, Repeated):
        raise DecodeError(f"the key {value.key[:60]!r} is given twice")
    return value


def read_list(value: Any) -> list[Any]:
    if not isinstance(value, list):
        raise unexpected("a list", value)
    return value


def within(step: str, read: Callable[..., Any], *args: Any) -> Any:
    """`read(*args)`, with `step` in the path of any error."""
    try:
        return read(*args)
    except DecodeError as error:
        raise under_part(error, step) from None


def each(items: Any, read: Callable[[Any], Any]) -> list[Any]:
    """Read the items of a list, with the index in any error."""
    done: list[Any] = []
    for item in read_list(items):
        try:
            done.append(read(item))
        except DecodeError as error:
            raise under_part(error, f"[{len(done)}]") from None
    return done


def unknown_key(key: str, owner: str, known: Iterable[str]) -> DecodeError:
    close = difflib.get_close_matches(key[:60], list(known), 1)
    hint = f"; did you mean {close[0]!r}?" if close else ""
    return DecodeError(f"{owner} has no key {key[:60]!r}{hint}")


def read_text(value: Any) -> str:
    if not isinstance(value, str):
        raise unexpected("a string", value)
    try:
        return convert.text(value)
    except ValueError as error:
        raise DecodeError(str(error)) from None


def read_int(value: Any, low: int, high: int, *, rounds: bool = False) -> int:
    """With `rounds`, a bare `1e18` stands for the nearest double, as it does in protobuf."""
    number = value
    if value.__class__ is str and len(value) < 60 and _NUMBER.fullmatch(value):
        number = int(value) if value.isdigit() else decimal.Decimal(value)
    elif value.__class__ not in (int, float):
        raise unexpected("an integer", value)
    if not low <= number <= high or number != int(number):
        raise unexpected(f"an integer from {low} to {high}", value)
    if value.__class__ is float and abs(value) > 2**53 and not rounds:
        raise DecodeError(f"{value} has lost digits as a float; write the integer in full")
    return int(number)


def read_double(value: Any) -> float:
    if value.__class__ is Literal:
        return float(value) if value == value else math.nan
    if value.__class__ is str and value in _WORDS:
        return _WORDS[value]
    if value.__class__ not in (int, float) and not (
        value.__class__ is str and _NUMBER.fullmatch(value)
    ):
        raise unexpected("a number", value)
    if math.isinf(number := float(value)):
        raise DecodeError('the number is too large; write "Infinity" if that is meant')
    return number


def read_float(value: Any) -> float:
    if value.__class__ is float and abs(value) < _FLOAT32_MAX:
        return floats.round32(value)
    number = read_double(value)
    if math.isinf(rounded := floats.round32(number)) and math.isfinite(number):
        raise DecodeError(f"{number} is too large for float32")
    return rounded


def read_bytes(value: Any) -> bytes:
    """Base64 in either alphabet, padded or not."""
    if isinstance(value, bytes):
        return value
    if not isinstance(value, str):
        raise unexpected("a base64 string", value)
    digits = value.rstrip("=").replace("-", "+").replace("_", "/")
    try:
        return pybase64.b64decode(digits + "=" * (-len(digits) % 4), validate=True)
    except ValueError:
        raise unexpected("base64", value) from None


def write_double(value: float) -> float | str:
    if math.isfinite(value):
        return value
    if math.isnan(value):
        return "NaN"
    return "Infinity" if value > 0 else "-Infinity"


def write_float(value: float) -> float | str:
    # The short form of the largest float32 is above it, and protobuf's parser refuses that.
    return floats.shortest(value) if abs(value) < _FLOAT32_MAX else write_double(value)
