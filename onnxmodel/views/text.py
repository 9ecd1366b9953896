"""Short text for the parts of a model. Nothing from a model can act on a terminal here."""

from __future__ import annotations

import re
from typing import Any

from onnxmodel.analysis.functions import function_key
from onnxmodel.ir import types
from onnxmodel.ir.elements import floats
from onnxmodel.ir.graph import Node
from onnxmodel.ir.model import Function
from onnxmodel.ir.tensor import Tensor
from onnxmodel.ir.types import ValueType

_PLAIN_NAME = re.compile(r"[\w./:\-]+")


def printable(text: str) -> str:
    """Spell out control characters, direction marks and bytes that are not UTF-8."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def quoted(text: str) -> str:
    return '"' + printable(text.replace("\\", "\\\\").replace('"', '\\"')) + '"'


def name(text: str) -> str:
    """A name, in quotes if it could be mistaken for the text around it."""
    return text if _PLAIN_NAME.fullmatch(text) else quoted(text)


def operator(item: Node | Function) -> str:
    """What a node calls, or what a function is called by."""
    domain, op_type, overload = function_key(item)
    path = ".".join(filter(None, (domain, op_type)))
    return f"{path}:{overload}" if overload else path


def clipped(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[:most]}..."


def number(value: Any) -> str:
    return repr(floats.shortest(value) if isinstance(value, float) else value)


def shape(dims: types.Shape) -> str:
    def extent(x: int | str | None) -> str:
        if isinstance(x, str):
            return quoted(x) if x.lstrip("-").isdigit() else name(x)
        return "?" if x is None else str(x)

    return f"[{', '.join(extent(types.plain(dim)) for dim in dims)}]"


def tensor_type(tensor: Tensor) -> str:
    return f"{tensor.dtype}{shape(tensor.shape)}"


def value_type(known: ValueType | None) -> str:
    if isinstance(known, types.ShapedType):
        dense = f"{known.dtype}{'' if known.shape is None else shape(known.shape)}"
        return dense if isinstance(known, types.TensorType) else f"sparse {dense}"
    if isinstance(known, types.SequenceType):
        return f"sequence<{value_type(known.elem_type)}>"
    if isinstance(known, types.OptionalType):
        return f"optional<{value_type(known.elem_type)}>"
    if isinstance(known, types.MapType):
        return f"map<{known.key_type}, {value_type(known.value_type)}>"
    if isinstance(known, types.OpaqueType):
        return f"opaque<{name(known.domain)}, {name(known.name)}>"
    return "?"


def size(count: int) -> str:
    for unit, shift in (("GiB", 30), ("MiB", 20), ("KiB", 10)):
        if count >> shift:
            return f"{count / 2**shift:.1f} {unit}"
    return f"{count} B"
