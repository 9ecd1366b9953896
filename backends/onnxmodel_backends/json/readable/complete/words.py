"""What the complete form spells in a way of its own."""

from __future__ import annotations

import re
from typing import Any

import attrs

from onnxmodel.codec.losses import ESCAPED_BYTE
from onnxmodel.ir.class_tools.convert import from_bytes, to_bytes
from onnxmodel.ir.class_tools.fields import per_class
from onnxmodel.ir.elements import storage
from onnxmodel.ir.internals import slots_of
from onnxmodel.ir.record import Record
from onnxmodel_backends.json.readable import writer
from onnxmodel_backends.json.readable.keys import keys

FORMAT = "onnxmodel-complete/1"
ABSENT = "absent"
"""The `kind` that stands for no type at all."""
REFERENCE = "reference"
"""The `type` of an attribute that has no value. Its `value` is then the type that it declares."""
TYPES = "types"
"""The key under which a graph or a function has the type of each value."""

DATA_BLANKS: dict[str, Any] = dict.fromkeys(("stored_in", "values", *storage.DATA_FIELDS))
DATA_BLANKS["string_data"] = []
NO_SHAPE = {"dtype": "undefined", "shape": None}
"""What a type that is no tensor has, so that any type can be asked for these."""

_MARK = "\ufffd"
_MARKED_BYTE = re.compile(f"{_MARK}([89a-f][0-9a-f])")
_MISTAKABLE = re.compile(f"{ESCAPED_BYTE.pattern}|{_MARK}(?=[89a-f][0-9a-f])")


def escaped(text: str) -> str:
    """Valid Unicode: a byte that is not UTF-8 becomes U+FFFD and two hexadecimal digits."""
    if text.isascii():
        return text
    return _MISTAKABLE.sub(lambda m: "".join(f"{_MARK}{b:02x}" for b in to_bytes(m[0])), text)


def unescaped(text: str) -> str:
    if _MARK not in text:
        return text
    with_bytes = _MARKED_BYTE.sub(lambda m: from_bytes(bytes.fromhex(m[1])), text)
    return from_bytes(to_bytes(with_bytes))


@per_class
def blanks(cls: type[Record]) -> dict[str, Any]:
    """What stands under each key of a field that an object lacks, unless that is null."""
    defaults = {name: slots_of(cls)[name].default for name in keys(cls)}
    return {
        name: writer.converter.unstructure(default, keys(cls)[name])
        for name, default in defaults.items()
        if default is not None and default is not attrs.NOTHING
    }
