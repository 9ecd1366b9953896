"""The readable format's JSON Schema, made from the same keys and forms as the codec."""

from __future__ import annotations

import typing
from typing import Any

from onnxmodel.codec.table import ROOTS
from onnxmodel.ir import types
from onnxmodel.ir.attribute import Attribute, StrayValue
from onnxmodel.ir.elements import storage
from onnxmodel.ir.model import Model
from onnxmodel.ir.record import Record
from onnxmodel.ir.tensor import Omitted, Tensor
from onnxmodel_backends.json.readable.forms import FORMAT, FORMS, SCHEMA_KEY, Extent, closed
from onnxmodel_backends.json.readable.keys import KINDS, SHORTHANDS, VALUE_HINTS, Axis, keys

Schema = dict[str, Any]
DIALECT = "https://json-schema.org/draft/2020-12/schema"


def _of(hint: Any) -> Schema:
    if hint is Any:
        return {}
    if hint is Axis:
        return {"anyOf": [_of(Extent), _of(types.Dim)]}
    if typing.get_origin(hint) is not tuple:
        return {"$ref": f"#/$defs/{FORMS[hint].name if hint in FORMS else hint.__name__}"}
    item = typing.get_args(hint)[0]
    if item not in SHORTHANDS:
        return {"type": "array", "items": _of(item)}
    _, _, value = SHORTHANDS[item]
    return {"type": ["array", "object"], "items": _of(item), "additionalProperties": _of(value)}


def _when(key: str, value: str, then: Schema, is_default: bool = False) -> Schema:
    """A rule for objects whose `key` is `value`, or with `is_default` is left out."""
    condition: Schema = {"properties": {key: {"const": value}}}
    if not is_default:
        condition["required"] = [key]
    return {"if": condition, "then": then}


def _object(cls: type[Record], extra: Schema) -> Schema:
    properties = {name: _of(hint) for name, hint in keys(cls).items()} | extra
    rules = {}
    if cls is Tensor:
        properties |= dict.fromkeys(storage.DATA_FIELDS, _of(bytes))
        properties["string_data"] = _of(tuple[str, ...])
        properties["stored_in"] = {"enum": list(storage.NUMBER_FIELDS)}
        properties["values"] = {"$ref": "#/$defs/values"}
    elif cls in (Attribute, StrayValue):
        properties |= {"value": {}, "left_off": {"enum": [["type"], ["value"]]}}
        rules["allOf"] = [
            _when("type", str(kind), {"properties": {"value": _of(hint)}})
            for kind, hint in VALUE_HINTS.items()
        ]
    return {"description": (cls.__doc__ or "").partition("\n")[0], **closed(properties), **rules}


def _definition(cls: type[Record], extra: Schema) -> Schema:
    if cls is not types.ValueType:
        return _object(cls, extra)
    cases = [
        _when("kind", name, _object(kind, {"kind": {}, **extra}), is_default=name == "tensor")
        for name, kind in KINDS.items()
    ]
    return {"type": "object", "properties": {"kind": {"enum": list(KINDS)}}, "allOf": cases}


def document() -> Schema:
    definitions = {form.name: form.schema for form in FORMS.values()}
    nested = {"type": "array", "items": {"$ref": "#/$defs/values"}}
    definitions["values"] = {"anyOf": [{"type": ["number", "boolean"]}, _of(str), nested]}
    definitions |= {cls.__name__: _definition(cls, {}) for cls in (*ROOTS, StrayValue, Omitted)}
    head: Schema = {"format": {}, "class": {}, SCHEMA_KEY: {"type": "string"}}
    return {
        "$schema": DIALECT,
        "title": "An ONNX model, or another message, in onnxmodel's readable format",
        "type": "object",
        "required": ["format"],
        "properties": {
            "format": {"const": FORMAT},
            "class": {"enum": [cls.__name__ for cls in ROOTS]},
        },
        "allOf": [
            _when("class", c.__name__, _definition(c, head), is_default=c is Model) for c in ROOTS
        ],
        "$defs": definitions,
    }
