"""The size of the binary encoding, counted from the table with nothing serialized."""

from __future__ import annotations

from typing import Any

from onnxmodel.codec.generated import DEPTH_CHECK, Generated, for_items, if_present, item_name
from onnxmodel.codec.layout import FIXED32, STRUCT_CODES, VARINT, Field, Layout
from onnxmodel.codec.table import layout_of
from onnxmodel.ir.blob import Blob
from onnxmodel.ir.class_tools import convert
from onnxmodel.ir.elements.storage import entries
from onnxmodel.ir.record import Message

_FEW = 128  # bytes; for so few entries a plain loop beats numpy's fixed costs


def binary_size(obj: Message) -> int:
    """Count the bytes. Raises `EncodeError` for what cannot be encoded, except for its size."""
    size: int = _SIZES[layout_of(type(obj))](obj, 0)
    return size


def _varint(number: int) -> int:
    """The length of a varint, which holds seven bits in each byte."""
    if number < 0:
        return 10
    return (number.bit_length() + 6) // 7 or 1


def varints_size(field: Blob, code: str) -> int:
    """The size of a typed field's entries as varints."""
    if len(field) <= _FEW:
        return sum(map(_varint, entries(field, code)))
    import numpy as np

    total = 0
    for chunk in field.chunks():
        # Each number takes a byte, and one more for each round that it is too large for seven bits.
        numbers = np.frombuffer(chunk, f"<{code}").astype(np.uint64)
        total += len(numbers)
        while len(numbers := numbers[numbers > 127] >> np.uint64(7)):
            total += len(numbers)
    return total


def _source(layout: Layout) -> list[str]:
    lines = [DEPTH_CHECK, *layout.lower_source()]
    lines.append("total = len(check_unknown(unknown, layout, depth)) if unknown else 0")
    for field in layout.fields:
        lines += if_present(field, for_items(field, _item(field)))
    return [*lines, "return total"]


def _item(field: Field) -> list[str]:
    item, tag = item_name(field), _varint(field.tag)
    if field.is_message:
        length = f"size{field.number}({item}, depth + 1)"
    elif field.is_text:
        length = f"len({item} if {item}.isascii() else to_bytes({item}))"
    elif field.packed and field.wire_type == VARINT:
        length = f"varints_size({item}, {STRUCT_CODES[field.type]!r})"
    elif field.wire_type == VARINT:
        return [f"total += {tag} + (1 if 0 <= {item} < 128 else varint({item}))"]
    elif field.wire_type == FIXED32 and not field.packed:
        return [f"total += {tag + 4}"]
    else:
        length = f"len({item})"
    return [f"n = {length}", f"total += {tag} + n + (1 if n < 128 else varint(n))"]


def _helpers(_: Layout) -> dict[str, Any]:
    return {"varint": _varint, "varints_size": varints_size, "to_bytes": convert.to_bytes}


_SIZES = Generated("size", "obj, depth", _source, _helpers)
