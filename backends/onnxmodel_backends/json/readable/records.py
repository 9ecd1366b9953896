"""The cattrs converter between objects and the readable format's plain values.

A key is written exactly when the object has the field, and reading passes the keys that are
there to the constructor. So presence needs no notation, except in attributes.
"""

from __future__ import annotations

import typing
from collections.abc import Callable
from typing import Any

import cattrs

from onnxmodel.codec.layout import under_step
from onnxmodel.errors import DecodeError
from onnxmodel.ir import types
from onnxmodel.ir.attribute import Attribute, StrayValue
from onnxmodel.ir.attribute_values import PLURAL, is_blank
from onnxmodel.ir.enums import AttributeType
from onnxmodel.ir.internals import flips_of, with_flips
from onnxmodel.ir.metadata import Entry, OpsetImport
from onnxmodel.ir.record import Record, has, our_base
from onnxmodel.ir.tensor import Omitted, Tensor
from onnxmodel_backends.json import parse, scalars
from onnxmodel_backends.json.readable import tensors
from onnxmodel_backends.json.readable.forms import FORMS, Extent, Form
from onnxmodel_backends.json.readable.keys import KINDS, SHORTHANDS, VALUE_HINTS, Axis, keys
from onnxmodel_backends.json.render import Inline

converter = cattrs.BaseConverter(detailed_validation=False)
_KIND_NAMES = {cls: name for name, cls in KINDS.items()}
_ONE_LINE = (Entry, OpsetImport, Omitted, types.Dim, types.ValueType)


def _write_fields(obj: Record) -> dict[str, Any]:
    tree = Inline() if isinstance(obj, _ONE_LINE) else {}
    for name, hint in keys(our_base(type(obj))).items():
        value = getattr(obj, name)
        if value or has(obj, name):
            tree[name] = converter.unstructure(value, hint)
    return tree


def _read_fields(tree: Any, cls: type[Record], special: tuple[str, ...] = ()) -> dict[str, Any]:
    known, fields = keys(cls), {}
    for key, value in scalars.read_object(tree).items():
        if key in special:
            continue
        if key not in known:
            raise scalars.unknown_key(key, cls.__name__, [*known, *special])
        if value is not None:
            fields[key] = scalars.within(key, converter.structure, value, known[key])
    return fields


def _make(cls: type[Record], fields: dict[str, Any]) -> Any:
    try:
        return cls(**fields)
    except (TypeError, ValueError) as error:
        raise DecodeError(str(error)) from None


def _read_tuple(value: Any, hint: Any) -> Any:
    item = typing.get_args(hint)[0]
    if item in SHORTHANDS and isinstance(value, dict):
        key, name, _ = SHORTHANDS[item]
        value = [{key: k, name: v} for k, v in scalars.read_object(value).items()]
    read = converter.get_structure_hook(item)
    return scalars.each(value, lambda entry: read(entry, item))


def _tuple_writer(hint: Any) -> Callable[[Any], Any]:
    item = typing.get_args(hint)[0]
    return lambda values: [*map(converter.get_unstructure_hook(item), values)]


def _write_tensor(tensor: Tensor) -> dict[str, Any]:
    tree = _write_fields(tensor)
    data = tensors.write_data(tensor)
    if not tensor.shape and "values" in data:
        tree["shape"] = []
    return tree | data


def _read_tensor(tree: Any, _: Any) -> Any:
    fields = _read_fields(tree, Tensor, tensors.KEYS)
    tensors.read_data(tree, fields)
    return _make(Tensor, fields)


def _write_type(known: types.ValueType) -> dict[str, Any]:
    tree = Inline(kind=_KIND_NAMES[our_base(type(known))], **_write_fields(known))
    for axis in flips_of(known):
        if isinstance(axis, int):
            tree["shape"][axis] = Inline(value=tree["shape"][axis], denotation="")
    return tree


def _read_type(tree: Any, _: Any) -> Any:
    kind = scalars.read_object(tree).get("kind", "tensor")
    if not isinstance(kind, str) or kind not in KINDS:
        raise under_step(scalars.unexpected(f"one of {', '.join(KINDS)}", kind), "kind")
    fields = _read_fields(tree, KINDS[kind], ("kind",))
    known, blank = _make(KINDS[kind], fields), types.blank_axes(fields.get("shape", ()))
    return with_flips(known, flips_of(known) | blank) if blank else known


def _write_axis(dim: Any) -> Any:
    return converter.unstructure(dim, types.Dim if isinstance(dim, types.Dim) else Extent)


def _read_axis(value: Any, _: Any) -> Any:
    is_dim = isinstance(value, dict) and not value.keys() & {"int", "base64"}
    return converter.structure(value, types.Dim if is_dim else Extent)


def _write_attribute(attribute: Attribute | StrayValue) -> dict[str, Any]:
    tree, value = _write_fields(attribute), attribute.value
    if value is not None:
        tree["value"] = converter.unstructure(value, VALUE_HINTS[attribute.type])
    left_off = {"type": attribute.type, "value": value != ()}
    if names := [
        name for name, telling in left_off.items() if telling and name in flips_of(attribute)
    ]:
        tree["left_off"] = names
    return Inline(tree) if attribute.type in _PLAIN_TYPES and "stray_values" not in tree else tree


_PLAIN_TYPES = {AttributeType.FLOAT, AttributeType.INT, AttributeType.STRING}
_PLAIN_TYPES |= {PLURAL[kind] for kind in _PLAIN_TYPES}
_IMPLIED = {
    int: AttributeType.INT,
    bool: AttributeType.INT,
    float: AttributeType.FLOAT,
    parse.Literal: AttributeType.FLOAT,
    str: AttributeType.STRING,
}


def _implied_type(value: Any) -> AttributeType:
    kinds = {_IMPLIED.get(type(item)) for item in (value if isinstance(value, list) else [value])}
    kinds -= {AttributeType.INT} if AttributeType.FLOAT in kinds else set()
    if len(kinds) != 1 or (kind := kinds.pop()) is None:
        raise DecodeError("the type does not follow from the value; add a 'type'")
    return PLURAL[kind] if isinstance(value, list) else kind


def _read_attribute(tree: Any, cls: type[Record]) -> Any:
    fields = _read_fields(tree, cls, ("value", "left_off") if cls is Attribute else ("value",))
    if (value := tree.get("value")) is not None:
        kind = fields["type"] = fields.get("type") or _implied_type(value)
        value = int(value) if isinstance(value, bool) and kind is AttributeType.INT else value
        fields["value"] = scalars.within("value", converter.structure, value, VALUE_HINTS[kind])
    left_off = tree.get("left_off", [])
    if left_off not in ([], ["type"], ["value"]):
        raise under_step(scalars.unexpected('["type"] or ["value"]', left_off), "left_off")
    # The note only describes the binary encoding, so an edit that outdates it wins over it.
    if left_off == ["value"] and "value" in fields and is_blank(fields["value"], fields["type"]):
        del fields["value"]
    made = _make(cls, fields)
    if left_off == ["type"] and has(made, "value") and not made.stray_values:
        return with_flips(made, flips_of(made) | {"type"})
    return made


def _register(
    matches: Callable[[Any], bool], write: Callable[[Any], Any], read: Callable[..., Any]
) -> None:
    converter.register_unstructure_hook_func(matches, write)
    converter.register_structure_hook_func(matches, read)


def _register_form(hint: Any, form: Form) -> None:
    converter.register_unstructure_hook(hint, form.write)
    converter.register_structure_hook(hint, lambda value, _: form.read(value))


def _is_tuple(hint: Any) -> bool:
    return typing.get_origin(hint) is tuple


for _hint, _form in FORMS.items():
    _register_form(_hint, _form)
converter.register_unstructure_hook_factory(_is_tuple, _tuple_writer)
converter.register_structure_hook_func(_is_tuple, _read_tuple)
_register(
    lambda hint: isinstance(hint, type) and issubclass(hint, Record),
    _write_fields,
    lambda tree, cls: _make(cls, _read_fields(tree, cls)),
)
_register(lambda hint: hint is Axis, _write_axis, _read_axis)
_register(lambda hint: hint is Tensor, _write_tensor, _read_tensor)
_register(lambda hint: hint is types.ValueType, _write_type, _read_type)
_register(lambda hint: hint in (Attribute, StrayValue), _write_attribute, _read_attribute)
