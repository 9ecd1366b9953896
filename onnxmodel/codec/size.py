"""The size of the binary encoding, counted from the table with nothing serialized."""

from __future__ import annotations

from typing import Any

from onnxmodel.codec import wire
from onnxmodel.codec.layout import (
    DELIMITED,
    FIXED32,
    STRUCT_CODES,
    VARINT,
    Field,
    Layout,
    under_step,
)
from onnxmodel.codec.table import LAYOUTS, layout_of
from onnxmodel.errors import EncodeError
from onnxmodel.ir import convert
from onnxmodel.ir.blob import Blob
from onnxmodel.ir.record import Message


def binary_size(obj: Message) -> int:
    """Count the bytes. Raises `EncodeError` for what cannot be encoded, except for its size."""
    return _message(obj, layout_of(type(obj)), 0)


def _varint(number: int) -> int:
    return 10 if number < 0 else (number.bit_length() + 6) // 7 or 1


def varints_size(entries: Blob, code: str) -> int:
    """The size of a typed field's entries as varints."""
    import numpy as np

    total = 0
    for chunk in entries.chunks():
        numbers = np.frombuffer(chunk, f"<{code}").astype(np.uint64)
        total += len(numbers)
        while len(numbers := numbers[numbers > 127] >> np.uint64(7)):
            total += len(numbers)
    return total


def _message(obj: Any, layout: Layout, depth: int) -> int:
    if depth > wire.MAX_DEPTH:
        raise EncodeError(wire.TOO_DEEP)
    *values, unknown = layout.lower(obj)
    total = len(wire.check_unknown(unknown, layout, depth)) if unknown else 0
    for field, value in zip(layout.fields, values, strict=True):
        if value is None or value == ():
            continue
        items = value if field.repeated and not field.packed else (value,)
        total += _varint(field.tag) * len(items)
        for index, item in enumerate(items):
            try:
                total += _item(item, field, depth)
            except EncodeError as error:
                raise under_step(error, field.step(index)) from None
    return total


def _item(item: Any, field: Field, depth: int) -> int:
    if field.is_message:
        size = _message(item, LAYOUTS[field.type], depth + 1)
    elif field.packed and field.wire_type == VARINT:
        size = varints_size(item, STRUCT_CODES[field.type])
    elif field.packed or field.wire_type == DELIMITED:
        size = len(convert.to_bytes(item) if field.is_text else item)
    else:
        return 4 if field.wire_type == FIXED32 else _varint(item)
    return _varint(size) + size
