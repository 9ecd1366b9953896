"""The words of the syntax, and how names and strings are spelled in it."""

from __future__ import annotations

import re

from onnxmodel.codec.losses import ESCAPED_BYTE
from onnxmodel.ir.class_tools import convert
from onnxmodel.ir.data_types import DataType
from onnxmodel.ir.enums import AttributeType

WORD = r"[A-Za-z_][A-Za-z0-9_]*+"
NOT_FINITE = r"(?i:infinity|inf|nan)"

DATA_TYPES = {dtype.name.lower(): dtype for dtype in DataType}
ATTRIBUTE_TYPES = {kind.name.lower(): kind for kind in AttributeType if kind}
TYPE_WORDS = frozenset({*DATA_TYPES, "seq", "map", "optional", "sparse_tensor", "opaque"})

MODEL_KEYS = (
    *("ir_version", "opset_import", "producer_name", "producer_version"),
    *("domain", "model_version", "doc_string", "metadata_props"),
)
FUNCTION_KEYS = ("domain", "overload", "opset_import", "doc_string")

_WORD = re.compile(WORD)
_READ_AS_NUMBER = re.compile(rf"{NOT_FINITE}(?![A-Za-z0-9])")


def field_of(key: str) -> str:
    """The field of the class that a key of a header sets."""
    return "opset_imports" if key == "opset_import" else key


def is_word(text: str) -> bool:
    return _WORD.fullmatch(text) is not None


def quoted(text: str) -> str:
    # A backslash only protects the next character, so a byte that is not UTF-8 has no escape.
    text = ESCAPED_BYTE.sub(lambda found: f"\\x{convert.to_bytes(found[0]).hex()}", text)
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


def name(text: str) -> str:
    return text if is_word(text) and text not in TYPE_WORDS else quoted(text)


def subgraph_name(text: str) -> str:
    """The nearest name for a graph in an attribute, where a quoted one would be a string."""
    word = re.sub("[^A-Za-z0-9_]", "_", text)
    if not is_word(word) or word in TYPE_WORDS or _READ_AS_NUMBER.match(word):
        return f"_{word}"
    return word
