"""From a complete tree to one that the readable reader takes.

Whatever is malformed is passed on as it is, for the reader to report with its path. So a tool may
also leave keys out of what it adds, or use the short forms.
"""

from __future__ import annotations

import contextlib
import typing
from typing import Any

from onnxmodel.ir import types
from onnxmodel.ir.attribute import Attribute, StrayValue
from onnxmodel.ir.graph import Graph
from onnxmodel.ir.metadata import Entry, OpsetImport
from onnxmodel.ir.model import Function, Model
from onnxmodel.ir.record import Record
from onnxmodel.ir.tensor import Tensor
from onnxmodel_backends.json.readable.complete import words
from onnxmodel_backends.json.readable.forms import FORMS, Extent, write_text
from onnxmodel_backends.json.readable.keys import KINDS, VALUE_HINTS, Axis, keys

Tree = dict[str, Any]
_HINTS_BY_WORD = {str(kind): hint for kind, hint in VALUE_HINTS.items()}


def is_complete(tree: Tree, cls: type[Record]) -> bool:
    """Whether a part of a tree, which names no format, is complete."""
    # The usual form never has this key with nothing in it.
    return tree.get("unknown_fields") == "" and keys(cls).keys() <= tree.keys()


def thinned(value: Any, hint: Any) -> Any:
    """The tree for a value of the type `hint`, without the keys that say nothing."""
    if value.__class__ is str:
        return _text(value) if hint in (str, Extent, Axis) else value
    if value.__class__ is list and typing.get_origin(hint) is tuple:
        return [thinned(item, typing.get_args(hint)[0]) for item in value]
    if value.__class__ is not dict or hint in FORMS or typing.get_origin(hint):
        return value
    if hint is types.ValueType:
        return _type(value)
    if hint in (Attribute, StrayValue):
        return _attribute(value, hint)
    if hint is Tensor:
        return _tensor(value)
    result = _fields(value, types.Dim if hint is Axis else hint)
    if hint in (Graph, Function):
        result.pop(words.TYPES, None)
    return result


def _text(text: str) -> Any:
    with contextlib.suppress(UnicodeError):  # the reader says what is wrong with such text
        if (original := words.unescaped(text)) != text:
            spelled = write_text(original)
            return spelled if isinstance(spelled, str) else dict(spelled)
    return text


def _fields(tree: Tree, cls: type[Record]) -> Tree:
    hints = keys(cls)
    return {
        key: thinned(value, hints[key]) if key in hints else value
        for key, value in tree.items()
        if key not in hints or not _says_nothing(cls, key, value)
    }


def _says_nothing(cls: type[Record], key: str, value: Any) -> bool:
    """Runtimes tell a blank that is written from one that is not, so this follows exporters."""
    blank = words.blanks(cls).get(key)
    if value.__class__ is not blank.__class__ or value != blank:
        return False
    if isinstance(blank, int):  # such as an axis, of which 0 is one like any other
        return cls is Model
    return cls not in (Entry, OpsetImport) and (cls, key) != (Tensor, "shape")


def _type(tree: Tree) -> Tree | None:
    kind = tree.get("kind", "tensor")
    cls = KINDS.get(kind) if isinstance(kind, str) else None
    if cls is None or not issubclass(cls, types.ShapedType):
        tree = {k: v for k, v in tree.items() if k not in words.NO_SHAPE or v != words.NO_SHAPE[k]}
    if tree == {"kind": words.ABSENT}:
        return None
    return _fields(tree, cls) if cls else tree


def _tensor(tree: Tree) -> Tree:
    result = {key: value for key, value in _fields(tree, Tensor).items() if value is not None}
    for key in ("string_data", "values") if tree.get("dtype") == "string" else ("string_data",):
        if key in result:
            result[key] = thinned(result[key], tuple[str, ...])
    if result.get("string_data") == []:
        del result["string_data"]
    return result


def _attribute(tree: Tree, cls: type[Record]) -> Tree:
    result, word = _fields(tree, cls), tree.get("type")
    if word == words.REFERENCE:
        result["type"] = result.pop("value", word)
    elif isinstance(word, str) and word in _HINTS_BY_WORD and "value" in result:
        result["value"] = thinned(result["value"], _HINTS_BY_WORD[word])
    return result
