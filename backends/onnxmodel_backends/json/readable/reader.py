"""Objects from the readable format's plain values, by cattrs hooks.

The keys that are there are passed to the constructor, which records them as present. Most of
a large graph is nodes and attributes of one plain form, and those are made without it.
"""

from __future__ import annotations

import functools
import typing
from collections.abc import Callable
from typing import Any

import cattrs

from onnxmodel.codec.layout import under_part
from onnxmodel.errors import DecodeError
from onnxmodel.ir import types
from onnxmodel.ir.attribute import Attribute, StrayValue, plain_attribute
from onnxmodel.ir.class_tools.fields import per_class
from onnxmodel.ir.elements.attribute_values import PLURAL, is_blank
from onnxmodel.ir.enums import AttributeType
from onnxmodel.ir.graph import Node
from onnxmodel.ir.internals import flips_of, unfrozen_with_flips, with_flips
from onnxmodel.ir.record import NO_FLIPS, Record, has
from onnxmodel.ir.tensor import Tensor
from onnxmodel_backends.json import parse, scalars
from onnxmodel_backends.json.readable import tensors
from onnxmodel_backends.json.readable.forms import FORMS, Extent
from onnxmodel_backends.json.readable.keys import KINDS, SHORTHANDS, VALUE_HINTS, Axis, keys

converter = cattrs.BaseConverter(detailed_validation=False)
_PLAIN_NODE_KEYS = {"name", "op_type", "inputs", "outputs", "attributes"}
_PLAIN_ATTRIBUTE_KEYS = {"name", "type", "value"}
_KINDS_BY_WORD = {str(kind): kind for kind in VALUE_HINTS}
_UnfrozenNode = unfrozen_with_flips(Node)
_IMPLIED = {
    int: AttributeType.INT,
    bool: AttributeType.INT,
    float: AttributeType.FLOAT,
    parse.Literal: AttributeType.FLOAT,
    str: AttributeType.STRING,
}


@per_class
def _readers(cls: type[Record]) -> dict[str, Callable[[Any], Any]]:
    return {name: _reader(hint) for name, hint in keys(cls).items()}


@functools.cache
def _reader(hint: Any) -> Callable[[Any], Any]:
    """The function that reads a value of this type, found once and not for each value."""
    if hint in FORMS:
        return FORMS[hint].read
    if hint in _DIRECT:
        return _DIRECT[hint]
    if typing.get_origin(hint) is tuple:
        return functools.partial(_read_tuple, typing.get_args(hint)[0])
    hook = converter.get_structure_hook(hint)
    return lambda value: hook(value, hint)


def _read_fields(tree: Any, cls: type[Record], special: tuple[str, ...] = ()) -> dict[str, Any]:
    readers, fields = _readers(cls), {}
    for key, value in scalars.read_object(tree).items():
        read = readers.get(key)
        if read is None and key not in special:
            raise scalars.unknown_key(key, cls.__name__, [*readers, *special])
        if read is not None and value is not None:
            try:
                fields[key] = read(value)
            except DecodeError as error:
                raise under_part(error, key) from None
    return fields


def _make(cls: type[Record], fields: dict[str, Any]) -> Any:
    try:
        return cls(**fields)
    except (TypeError, ValueError) as error:
        raise DecodeError(str(error)) from None


def _read_tuple(item: Any, value: Any) -> Any:
    if isinstance(value, dict) and item in SHORTHANDS:
        key, name, _ = SHORTHANDS[item]
        value = [{key: k, name: v} for k, v in scalars.read_object(value).items()]
    return scalars.each(value, _reader(item))


def _is_plain_node(tree: Any) -> bool:
    """Whether it has only the usual keys, none blank, and ASCII text, which needs no reading."""
    if tree.__class__ is not dict or not tree.keys() <= _PLAIN_NODE_KEYS:
        return False
    try:
        words = [tree["op_type"], tree.get("name", "unnamed")]
        # Only lists can be added to a list, and only text can be joined.
        return all(words) and "".join(words + tree.get("inputs", []) + tree["outputs"]).isascii()
    except (KeyError, TypeError):
        return False


def _read_node(tree: Any) -> Any:
    if not _is_plain_node(tree):
        return _make(Node, _read_fields(tree, Node))
    node = _UnfrozenNode()
    node.op_type, node.name = tree["op_type"], tree.get("name", "")
    node.inputs, node.outputs = tuple(tree.get("inputs", ())), tuple(tree["outputs"])
    node.attributes = node.metadata_props = node.device_configurations = ()
    if (given := tree.get("attributes")) is not None:
        node.attributes = tuple(scalars.within("attributes", _read_tuple, Attribute, given))
    node.domain = node.overload = node.doc_string = ""
    node.unknown_fields, node.flips = b"", NO_FLIPS
    node.__class__ = Node
    return node


def _read_tensor(tree: Any, _: Any) -> Any:
    fields = _read_fields(tree, Tensor, tensors.KEYS)
    tensors.read_data(tree, fields)
    return _make(Tensor, fields)


def _read_type(tree: Any, _: Any) -> Any:
    kind = scalars.read_object(tree).get("kind", "tensor")
    if not isinstance(kind, str) or kind not in KINDS:
        raise under_part(scalars.unexpected(f"one of {', '.join(KINDS)}", kind), "kind")
    fields = _read_fields(tree, KINDS[kind], ("kind",))
    known, blank = _make(KINDS[kind], fields), types.blank_axes(fields.get("shape", ()))
    return with_flips(known, flips_of(known) | blank) if blank else known


def _read_axis(value: Any, _: Any) -> Any:
    is_dim = isinstance(value, dict) and not value.keys() & {"int", "base64"}
    return _reader(types.Dim if is_dim else Extent)(value)


def _implied_type(value: Any) -> AttributeType:
    kinds = {_IMPLIED.get(type(item)) for item in (value if isinstance(value, list) else [value])}
    if AttributeType.FLOAT in kinds:  # as in [1, 0.5]
        kinds.discard(AttributeType.INT)
    if len(kinds) != 1 or (kind := kinds.pop()) is None:
        raise DecodeError("the type does not follow from the value; add a 'type'")
    return PLURAL[kind] if isinstance(value, list) else kind


def _read_attribute(tree: Any, cls: type[Record]) -> Any:
    fields = _read_fields(tree, cls, ("value", "left_off") if cls is Attribute else ("value",))
    if (value := tree.get("value")) is not None:
        kind = fields["type"] = fields.get("type") or _implied_type(value)
        if isinstance(value, bool) and kind is AttributeType.INT:
            value = int(value)
        fields["value"] = scalars.within("value", _reader(VALUE_HINTS[kind]), value)
    left_off = tree.get("left_off", [])
    if left_off not in ([], ["type"], ["value"]):
        raise under_part(scalars.unexpected('["type"] or ["value"]', left_off), "left_off")
    # The note only describes the binary encoding, so an edit that outdates it wins over it.
    if left_off == ["value"] and "value" in fields and is_blank(fields["value"], fields["type"]):
        del fields["value"]
    made = _make(cls, fields)
    if left_off == ["type"] and has(made, "value") and not made.stray_values:
        return with_flips(made, flips_of(made) | {"type"})
    return made


def _read_usual_attribute(tree: Any) -> Any:
    """The readers give stored forms, so the constructor's checks would all be done twice."""
    if tree.__class__ is dict and tree.keys() == _PLAIN_ATTRIBUTE_KEYS:
        name, word, given = tree["name"], tree["type"], tree["value"]
        is_named = name.__class__ is str and name and name.isascii()
        kind = _KINDS_BY_WORD.get(word) if word.__class__ is str else None
        if is_named and kind and given.__class__ is not bool and given not in (None, []):
            value = scalars.within("value", _reader(VALUE_HINTS[kind]), given)
            return plain_attribute(name, tuple(value) if value.__class__ is list else value, kind)
    return _read_attribute(tree, Attribute)


# These two are spared the calls through the converter as well.
_DIRECT: dict[Any, Callable[[Any], Any]] = {Node: _read_node, Attribute: _read_usual_attribute}

converter.register_structure_hook_func(
    lambda hint: isinstance(hint, type) and issubclass(hint, Record),
    lambda tree, cls: _make(cls, _read_fields(tree, cls)),
)
converter.register_structure_hook_func(lambda hint: hint is Axis, _read_axis)
converter.register_structure_hook_func(lambda hint: hint is Tensor, _read_tensor)
converter.register_structure_hook_func(lambda hint: hint is types.ValueType, _read_type)
converter.register_structure_hook_func(
    lambda hint: hint in (Attribute, StrayValue), _read_attribute
)
