"""The JSON Schema of what the writer emits, without the short forms that the reader also takes.

Every choice is a union of named, closed objects, which is what generators of types understand.
"""

from __future__ import annotations

import typing
from typing import Any

from onnxmodel.codec.table import ROOTS
from onnxmodel.ir import types
from onnxmodel.ir.attribute import Attribute, StrayValue
from onnxmodel.ir.data_types import DataType, facts_of
from onnxmodel.ir.elements import storage
from onnxmodel.ir.elements.attribute_values import BLANKS
from onnxmodel.ir.enums import AttributeType
from onnxmodel.ir.internals import slots_of
from onnxmodel.ir.model import Model
from onnxmodel.ir.record import Record
from onnxmodel.ir.tensor import Omitted, Tensor
from onnxmodel_backends.json.readable.forms import FORMAT, FORMS, SCHEMA_KEY, Extent, closed
from onnxmodel_backends.json.readable.keys import KINDS, VALUE_HINTS, Axis, keys
from onnxmodel_backends.json.readable.schema import DIALECT, Schema

# Generators turn `minItems` into a tuple type, to which no filtered list can be assigned.
_NOT_EMPTY = {"not": {"maxItems": 0}}
_VALUE_OR_REFERENCE = {
    "if": {"not": {"required": ["value"]}},
    "then": {"required": ["ref_attr_name"]},
}


def _ref(name: str) -> Schema:
    return {"$ref": f"#/$defs/{name}"}


def schema_of(hint: Any) -> Schema:
    if hint is bool:
        return {"type": "boolean"}
    if hint is Axis:
        return {"anyOf": [schema_of(Extent), schema_of(types.Dim)]}
    if typing.get_origin(hint) is tuple:
        return _list_of(typing.get_args(hint)[0])
    return _ref(FORMS[hint].name if hint in FORMS else hint.__name__)


def _list_of(hint: Any) -> Schema:
    return {"type": "array", "items": schema_of(hint)}


def _properties(cls: type[Record]) -> Schema:
    """An empty repeated field is not written. A scalar's empty shape is."""
    properties = {name: schema_of(hint) for name, hint in keys(cls).items()}
    for name, schema in properties.items():
        if slots_of(cls)[name].default == () and (cls, name) != (Tensor, "shape"):
            schema |= _NOT_EMPTY
    return properties


def tag(*values: object) -> Schema:
    return {"type": "string", "enum": [str(value) for value in values]}


def title(kind: object) -> str:
    return str(kind).title().replace("_", "")


def _attributes() -> dict[str, Schema]:
    shared = _properties(Attribute)
    cases = {"UntypedAttribute": closed(shared | {"type": tag(AttributeType.UNDEFINED)})}
    for kind, hint in VALUE_HINTS.items():
        own = {"type": tag(kind), "value": schema_of(hint), "left_off": _ref("left_off")}
        # A tensor, a graph or a type has no blank to stand in for a value that a file lacks.
        rule = _VALUE_OR_REFERENCE if kind in BLANKS else {}
        cases[f"{title(kind)}Attribute"] = closed(shared | own, "type") | rule
    return cases


def _stray_values() -> dict[str, Schema]:
    return {
        f"Stray{title(kind)}": closed(
            {"type": tag(kind), "value": schema_of(hint)}, "type", "value"
        )
        for kind, hint in VALUE_HINTS.items()
    }


def _value_types() -> dict[str, Schema]:
    return {
        f"{title(name)}Type": closed({"kind": tag(name), **_properties(cls)}, "kind")
        for name, cls in KINDS.items()
    }


def _element(dtype: DataType) -> type:
    """What each of a tensor's `values` is written as."""
    if dtype is DataType.STRING:
        return str
    if dtype is DataType.BOOL:
        return bool
    return int if facts_of(dtype).is_integer else float


def _tensors() -> dict[str, Schema]:
    stored = {name: schema_of(bytes) for name in storage.DATA_FIELDS}
    stored["string_data"] = _list_of(str) | _NOT_EMPTY
    cases = {"StoredTensor": closed(_properties(Tensor) | stored)}
    whole = {k: v for k, v in _properties(Tensor).items() if k not in ("omitted", "segment")}
    for name, element in {"Float": float, "Integer": int, "Bool": bool, "String": str}.items():
        dtypes = [d for d in DataType if facts_of(d).typed_field and _element(d) is element]
        own = {"dtype": tag(*dtypes), "values": _list_of(element)}
        if element is not str:
            own["stored_in"] = tag(*sorted({facts_of(d).typed_field for d in dtypes}))
        cases[f"{name}Tensor"] = closed(whole | own, "dtype", "shape", "values")
    return cases


def _with_head(case: Schema, cls: type[Record], format: str) -> Schema:
    """The same object at the top of a file."""
    head = {"format": tag(format)} | ({} if cls is Model else {"class": tag(cls.__name__)})
    required = [*head, *case.get("required", ())]
    properties = head | case["properties"] | {SCHEMA_KEY: {"type": "string"}}
    return case | {"properties": properties, "required": required}


def assembled(
    cases: dict[type[Record], dict[str, Schema]], forms: Schema, format: str, manner: str
) -> Schema:
    """A whole schema, from the named cases of each class and the forms of plain values."""
    definitions, documents = dict(forms), {}
    for cls, own in cases.items():
        name = cls.__name__
        if cls is Model:  # which is never inside anything
            documents[name] = _with_head(own[name], cls, format)
            continue
        definitions |= {name: {"anyOf": [*map(_ref, own)]}} | own
        documents[f"{name}Document"] = {"anyOf": [_with_head(c, cls, format) for c in own.values()]}
    return {
        "$schema": DIALECT,
        "title": "Document",
        "description": f"An ONNX model, or another message, {manner}",
        "anyOf": [*map(_ref, sorted(documents, key=lambda name: name != "Model"))],
        "$defs": definitions | documents,
    }


def document() -> Schema:
    cases: dict[type[Record], dict[str, Schema]] = {
        cls: {cls.__name__: closed(_properties(cls))} for cls in (*ROOTS, StrayValue, Omitted)
    }
    cases |= {Attribute: _attributes(), StrayValue: _stray_values(), Tensor: _tensors()}
    cases[types.ValueType] = _value_types()
    forms = {form.name: form.schema for form in FORMS.values()}
    forms["left_off"] = {"enum": [["type"], ["value"]]}
    return assembled(cases, forms, FORMAT, "as onnxmodel's readable codec writes it")
