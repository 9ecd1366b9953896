"""The limits that every format keeps, so that what it holds can always be written as binary."""

from __future__ import annotations

from typing import Any

from onnxmodel.codec.generated import DEPTH_CHECK, Generated, for_items, if_present, item_name
from onnxmodel.codec.layout import Layout
from onnxmodel.codec.table import layout_of
from onnxmodel.ir.attribute import Attribute
from onnxmodel.ir.elements.attribute_values import PLAIN_KINDS
from onnxmodel.ir.record import Message


def check_limits(obj: Message) -> None:
    """Raise `EncodeError` if `obj` nests too deep, or has unknown fields that are malformed."""
    _CHECKS[layout_of(type(obj))](obj, 0)


def _source(layout: Layout) -> list[str]:
    lines = [DEPTH_CHECK]
    if layout.cls is Attribute:  # most hold a number or text, and are spared being lowered
        has_more = "obj.stray_values or obj.unknown_fields"
        lines.append(f"if obj.type in PLAIN and not ({has_more}): return")
    lines += layout.lower_source()
    lines.append("if unknown: check_unknown(unknown, layout, depth)")
    for field in layout.fields:
        if field.is_message:
            inner = f"check{field.number}({item_name(field)}, depth + 1)"
            lines += if_present(field, for_items(field, [inner]))
    return lines


def _helpers(_: Layout) -> dict[str, Any]:
    # The binary format refuses an outline, but that is no limit on other formats.
    return {"guard": lambda tensor: None, "PLAIN": PLAIN_KINDS}


_CHECKS = Generated("check", "obj, depth", _source, _helpers)
