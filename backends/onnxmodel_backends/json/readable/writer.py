"""Objects as the readable format's plain values, by cattrs hooks.

A key is written exactly when the object has the field. So presence needs no notation, except
in attributes.
"""

from __future__ import annotations

import functools
import typing
from collections.abc import Callable
from typing import Any

import cattrs

from onnxmodel.ir import types
from onnxmodel.ir.attribute import Attribute, StrayValue
from onnxmodel.ir.class_tools.compiling import define
from onnxmodel.ir.class_tools.fields import our_base, per_class
from onnxmodel.ir.elements.attribute_values import PLAIN_KINDS
from onnxmodel.ir.enums import AttributeType
from onnxmodel.ir.internals import FLIPS_SLOT, flips_of, slots_of
from onnxmodel.ir.metadata import Entry, OpsetImport
from onnxmodel.ir.record import Record, has
from onnxmodel.ir.tensor import Omitted, Tensor
from onnxmodel_backends.json.readable import tensors
from onnxmodel_backends.json.readable.forms import FORMS, Extent
from onnxmodel_backends.json.readable.keys import KINDS, VALUE_HINTS, Axis, keys
from onnxmodel_backends.json.render import Inline

converter = cattrs.BaseConverter()
_KIND_NAMES = {cls: name for name, cls in KINDS.items()}
_ONE_LINE = (Entry, OpsetImport, Omitted, types.Dim, types.ValueType)


@per_class
def _writer(cls: type[Record]) -> Callable[[Any], dict[str, Any]]:
    """A line for each key, with its hook looked up once, as in cattrs' own generated hooks."""
    base = our_base(cls)
    scope: dict[str, Any] = {"Tree": Inline if issubclass(cls, _ONE_LINE) else dict, "has": has}
    lines = ["tree = Tree()", f"flips = obj.{FLIPS_SLOT}"]
    for name, hint in keys(base).items():
        scope[f"default_{name}"] = slots_of(base)[name].default
        scope[f"write_{name}"] = converter.get_unstructure_hook(hint)
        # A field that holds its very default is the usual case, and needs no call to `has`.
        may_be_blank = f"(flips or value is not default_{name})"
        written = f"write_{name}(value)"
        if hint is str:
            written = f"value if value.isascii() else {written}"
        lines += [
            f"value = obj.{name}",
            f"if value or ({may_be_blank} and has(obj, {name!r})):",
            f" tree[{name!r}] = {written}",
        ]
    return define("unstructure(obj)", [*lines, "return tree"], scope, cls.__qualname__)


def _write_fields(obj: Record) -> dict[str, Any]:
    return _writer(type(obj))(obj)


def _write_names(names: tuple[str, ...]) -> list[Any]:
    return [*names] if "".join(names).isascii() else [*map(FORMS[str].write, names)]


def _is_tuple(hint: Any) -> bool:
    return typing.get_origin(hint) is tuple


def _tuple_writer(hint: Any) -> Callable[[Any], Any]:
    if hint == tuple[str, ...]:
        return _write_names
    write = converter.get_unstructure_hook(typing.get_args(hint)[0])
    return lambda values: [*map(write, values)]


def _write_tensor(tensor: Tensor) -> dict[str, Any]:
    tree = _write_fields(tensor)
    data = tensors.write_data(tensor)
    if not tensor.shape and "values" in data:
        tree["shape"] = []
    return tree | data


def _write_type(known: types.ValueType) -> dict[str, Any]:
    tree = Inline(kind=_KIND_NAMES[our_base(type(known))], **_write_fields(known))
    # A number among the flips is an axis whose empty denotation was written out.
    for axis in flips_of(known):
        if isinstance(axis, int):
            tree["shape"][axis] = Inline(value=tree["shape"][axis], denotation="")
    return tree


def _write_axis(dim: Any) -> Any:
    return converter.unstructure(dim, types.Dim if isinstance(dim, types.Dim) else Extent)


@functools.cache
def _value_writer(kind: AttributeType) -> Callable[[Any], Any]:
    return converter.get_unstructure_hook(VALUE_HINTS[kind])


def _write_attribute(attribute: Attribute | StrayValue) -> dict[str, Any]:
    tree, value = _write_fields(attribute), attribute.value
    if value is not None:
        tree["value"] = _value_writer(attribute.type)(value)
    if flips := flips_of(attribute):
        # Saying so tells nothing of an undefined type or an empty list, which are always left off.
        is_telling = {"type": bool(attribute.type), "value": value != ()}
        if left_off := [name for name in is_telling if is_telling[name] and name in flips]:
            tree["left_off"] = left_off
    return Inline(tree) if attribute.type in PLAIN_KINDS and "stray_values" not in tree else tree


for _hint, _form in FORMS.items():
    converter.register_unstructure_hook(_hint, _form.write)
converter.register_unstructure_hook_factory(_is_tuple, _tuple_writer)
converter.register_unstructure_hook_func(
    lambda hint: isinstance(hint, type) and issubclass(hint, Record), _write_fields
)
converter.register_unstructure_hook_func(lambda hint: hint is Axis, _write_axis)
converter.register_unstructure_hook_func(lambda hint: hint is Tensor, _write_tensor)
converter.register_unstructure_hook_func(lambda hint: hint is types.ValueType, _write_type)
converter.register_unstructure_hook_func(
    lambda hint: hint in (Attribute, StrayValue), _write_attribute
)
