"""Merging by protobuf's rules. It lives here because the rules are about messages' fields."""

from __future__ import annotations

from typing import Any, TypeVar

from onnxmodel.codec.layout import Field, Layout
from onnxmodel.codec.table import LAYOUTS, layout_of
from onnxmodel.errors import with_article
from onnxmodel.ir.blob import MemoryBlob
from onnxmodel.ir.internals import link_of, origin_of, with_link
from onnxmodel.ir.record import Message
from onnxmodel.ir.tensor import Tensor

M = TypeVar("M", bound=Message)


def merge(a: M, b: M) -> M:
    """Return what parsing the bytes of `a` and then of `b` would give.

    Fields that `b` has replace those of `a`, repeated fields are joined, and messages are
    merged in turn. To chain two models, see `GraphBuilder.inline` instead.

    Args:
        a: The object to start from.
        b: An object of the same class, whose fields win.

    Returns:
        The merged object.

    Raises:
        TypeError: The two are of different classes.

    Examples:
        >>> merged = om.merge(om.Node("Add", ["a"]), om.Node("Sum", ["b"]))
        >>> merged.op_type, merged.inputs
        ('Sum', ('a', 'b'))
    """
    layout = layout_of(type(a))
    if layout is not layout_of(type(b)):
        raise TypeError(
            f"cannot merge {with_article(type(b).__name__)} into {with_article(type(a).__name__)}"
        )
    return _merge(a, b, layout)  # type: ignore[no-any-return]


def _merge(a: Any, b: Any, layout: Layout) -> Any:
    *old, old_unknown = layout.lower(a)
    *new, new_unknown = layout.lower(b)
    chosen = any(f.oneof and v is not None for f, v in zip(layout.fields, new, strict=True))
    # A choice that `b` makes among rival fields clears the others.
    values: list[Any] = []
    for field, old_value, new_value in zip(layout.fields, old, new, strict=True):
        if field.oneof and chosen and new_value is None:
            values.append(None)
        else:
            values.append(_merge_field(old_value, new_value, field))
    if layout.cls is None:  # a shape, whose dimensions were lowered as plain values
        dim = LAYOUTS[layout.fields[0].type]
        values = [[dim.lift(*dim.lower(item)) for item in values[0] or ()]]
    merged = layout.lift(*values, old_unknown + new_unknown)
    if isinstance(merged, Tensor) and not (a.external_data and b.external_data):
        # A link is no field, so it is carried over from the one tensor that has a reference.
        linked = a if a.external_data else b
        return with_link(merged, link_of(linked), origin_of(linked))
    return merged


def _merge_field(old: Any, new: Any, field: Field) -> Any:
    if old is None or new is None:
        value = new if old is None else old
        if value is not None and field.is_message and _is_partial(field):
            # Merging with an empty message gives the form that `lift` takes.
            layout = LAYOUTS[field.type]
            return _merge(value, layout.lift(*[None] * len(layout.fields), b""), layout)
        return value
    if field.packed:
        return MemoryBlob(bytes(old) + bytes(new))
    if field.repeated:
        return (*old, *new)
    return _merge(old, new, LAYOUTS[field.type]) if field.is_message else new


def _is_partial(field: Field) -> bool:
    """Whether the field is one level of a type, which `lower` gives in another form than `lift`."""
    return field.type == "TensorShapeProto" or field.oneof
