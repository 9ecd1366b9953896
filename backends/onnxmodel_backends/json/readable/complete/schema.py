"""The JSON Schema of the complete form, in which every key is required."""

from __future__ import annotations

from typing import Any

from onnxmodel.codec.table import ROOTS
from onnxmodel.ir import types
from onnxmodel.ir.attribute import Attribute, StrayValue
from onnxmodel.ir.elements import storage
from onnxmodel.ir.enums import AttributeType
from onnxmodel.ir.graph import Graph
from onnxmodel.ir.model import Function, Model
from onnxmodel.ir.record import Record
from onnxmodel.ir.tensor import Omitted, Tensor
from onnxmodel_backends.json.readable.complete import words
from onnxmodel_backends.json.readable.complete.filling import is_count
from onnxmodel_backends.json.readable.forms import FORMS, Extent, closed
from onnxmodel_backends.json.readable.keys import KINDS, VALUE_HINTS, keys
from onnxmodel_backends.json.readable.schema import Schema
from onnxmodel_backends.json.readable.strict_schema import assembled, schema_of, tag, title

_NULL = {"type": "null"}
_STRING = {"type": "string"}


def _or_null(schema: Schema) -> Schema:
    return {"anyOf": [schema, _NULL]}


def _whole(properties: Schema) -> Schema:
    return closed(properties, *properties)


def _property(cls: type[Record], key: str, hint: Any) -> Schema:
    if is_count(cls, key):
        number = {"type": "integer"}
        return number if hint is int else {"type": "array", "items": number}
    is_always_there = hint in (types.ValueType, Extent) or (cls, key) == (Model, "graph")
    may_be_null = key not in words.blanks(cls) and not is_always_there
    return _or_null(schema_of(hint)) if may_be_null else schema_of(hint)


def _properties(cls: type[Record]) -> Schema:
    properties = {key: _property(cls, key, hint) for key, hint in keys(cls).items()}
    if cls in (Graph, Function):
        each = schema_of(types.ValueType)
        properties[words.TYPES] = {"type": "object", "additionalProperties": each}
    if cls is Tensor:
        elements = {"type": "array", "items": {"type": ["number", "string", "boolean"]}}
        properties |= {name: _or_null(schema_of(bytes)) for name in storage.DATA_FIELDS}
        properties["string_data"] = schema_of(tuple[str, ...])
        properties["stored_in"] = _or_null(tag(*storage.NUMBER_FIELDS))
        properties["values"] = _or_null(elements)
    return properties


def _attributes() -> dict[str, Schema]:
    left_off = {"type": "array", "items": tag("type", "value")}
    shared = _properties(Attribute) | {"left_off": left_off}
    values = {str(kind): schema_of(hint) for kind, hint in VALUE_HINTS.items()}
    values |= {words.REFERENCE: tag(*VALUE_HINTS), str(AttributeType.UNDEFINED): _NULL}
    return {
        f"{title(word)}Attribute": _whole(shared | {"type": tag(word), "value": value})
        for word, value in values.items()
    }


def _stray_values() -> dict[str, Schema]:
    return {
        f"Stray{title(kind)}": _whole({"type": tag(kind), "value": schema_of(hint)})
        for kind, hint in VALUE_HINTS.items()
    }


def _value_types() -> dict[str, Schema]:
    no_shape = {"dtype": tag(words.NO_SHAPE["dtype"]), "shape": _NULL}
    own = {name: _properties(cls) for name, cls in KINDS.items()}
    own[words.ABSENT] = {}
    return {
        f"{title(name)}Type": _whole({"kind": tag(name)} | no_shape | properties)
        for name, properties in own.items()
    }


def document() -> Schema:
    cases: dict[type[Record], dict[str, Schema]] = {
        cls: {cls.__name__: _whole(_properties(cls))} for cls in (*ROOTS, StrayValue, Omitted)
    }
    cases |= {Attribute: _attributes(), StrayValue: _stray_values()}
    cases[types.ValueType] = _value_types()
    forms = {form.name: form.schema for form in FORMS.values()} | {"text": _STRING}
    # Of the ways to write an extent, only that for bytes which are not UTF-8 is gone.
    ways = FORMS[Extent].schema["anyOf"]
    forms["extent"] = {"anyOf": [way for way in ways if way.get("required") != ["base64"]]}
    return assembled(cases, forms, words.FORMAT, "in onnxmodel's complete form")
