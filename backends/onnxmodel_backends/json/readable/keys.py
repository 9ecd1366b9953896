"""The keys of each class in the readable format, taken from its annotations."""

from __future__ import annotations

import typing
from typing import Any, NewType

from onnxmodel.ir import types
from onnxmodel.ir.attribute import Attribute
from onnxmodel.ir.class_tools.fields import CLASSES, hints, per_class
from onnxmodel.ir.elements import storage
from onnxmodel.ir.elements.attribute_values import CLASS_NAMES, PLURAL
from onnxmodel.ir.enums import AttributeType
from onnxmodel.ir.internals import slots_of
from onnxmodel.ir.metadata import Entry, OpsetImport
from onnxmodel.ir.record import Record
from onnxmodel.ir.tensor import Tensor
from onnxmodel_backends.json.readable.forms import Extent

Axis = NewType("Axis", object)
"""An item of a shape: an extent, or a `Dim`."""

KINDS: dict[str, type[types.ValueType]] = {
    "tensor": types.TensorType,
    "sparse_tensor": types.SparseTensorType,
    "sequence": types.SequenceType,
    "map": types.MapType,
    "optional": types.OptionalType,
    "opaque": types.OpaqueType,
    "unknown": types.ValueType,
}
SHORTHANDS: dict[Any, tuple[str, str, Any]] = {
    Entry: ("key", "value", str),
    OpsetImport: ("domain", "version", int),
    Attribute: ("name", "value", Any),
}
"""Lists that may be typed as an object: the key's field, the value's field, the value's type."""

VALUE_HINTS: dict[AttributeType, Any] = {
    AttributeType.FLOAT: float,
    AttributeType.INT: int,
    AttributeType.STRING: str,
    **{kind: CLASSES[name] for kind, name in CLASS_NAMES.items()},
}
VALUE_HINTS |= {PLURAL[kind]: tuple[hint, ...] for kind, hint in VALUE_HINTS.items()}  # type: ignore[valid-type]

# What identifies an object goes first and its bulk last. The rest is in the order of the class.
_FIRST = ("name", "op_type", "ir_version", "type")
_LAST = ("initializers", "sparse_initializers", "nodes", "value_infos", "graph", "functions")


def _simplified(hint: Any) -> Any:
    """An annotation without its `None`, and with our own names for a shape's items."""
    options = [option for option in typing.get_args(hint) if option is not type(None)]
    if typing.get_origin(hint) is tuple:
        return tuple[Axis, ...] if types.Dim in typing.get_args(options[0]) else hint
    if options == [int, str]:
        return Extent
    return _simplified(options[0]) if options else hint


@per_class
def keys(cls: type[Record]) -> dict[str, Any]:
    """The keys that need no special handling, in their order, with the type of each."""
    special: tuple[str, ...] = ()
    if cls is Tensor:
        special = storage.DATA_FIELDS
    elif "type" in slots_of(cls):  # an attribute's value, whose form follows from its type
        special = ("value",)

    def rank(name: str) -> int:
        if name in _FIRST:
            return _FIRST.index(name) - 10
        return _LAST.index(name) if name in _LAST else -1

    return {
        name: _simplified(hints(cls)[name])
        for name in sorted(slots_of(cls), key=rank)
        if name not in special
    }
