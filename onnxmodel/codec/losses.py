"""What protobuf's two text formats cannot hold, found before anything is written."""

from __future__ import annotations

import re
import warnings
from collections.abc import Iterator
from typing import Any

from onnxmodel.errors import LossWarning
from onnxmodel.ir import floats
from onnxmodel.ir.attribute import Attribute, StrayValue
from onnxmodel.ir.blob import Blob
from onnxmodel.ir.enums import AttributeType
from onnxmodel.ir.record import Message, Record
from onnxmodel.ir.storage import NUMBER_FIELDS
from onnxmodel.ir.traversal import survey

UNKNOWN, NAN_BITS, NOT_UTF8 = (
    "unknown fields",
    "the sign or payload of a NaN",
    "text that is not UTF-8",
)
ESCAPED_BYTE = re.compile("[\udc80-\udcff]")


def warn_of_losses(obj: Message, codec: str, lost: tuple[str, ...]) -> None:
    """Emit one `LossWarning` for each kind in `lost` that `obj` has, naming the places."""
    places: dict[str, list[str]] = {}
    for path, kind in survey(obj, Record, _fragile):
        places.setdefault(kind, []).append(path)
    for kind in lost:
        if found := places.get(kind):
            more = f" and {len(found) - 5} more places" if len(found) > 5 else ""
            message = f"the {codec} codec cannot hold {kind}, at {', '.join(found[:5])}{more}"
            warnings.warn(f"{message}; the readable codec can", LossWarning, stacklevel=4)


def _fragile(record: Record) -> Iterator[tuple[str, str]]:
    """String attributes and map keys are bytes in ONNX, so any text survives there."""
    for name, value in zip(record._slots, type(record)._contents(record), strict=True):
        if not value or (value.__class__ is str and value.isascii()):
            continue
        if name.endswith("unknown_fields"):
            yield name, UNKNOWN
        elif name in ("float_data", "double_data"):
            if _odd_nan(value, NUMBER_FIELDS[name]):
                yield name, NAN_BITS
        elif name == "value" and isinstance(record, Attribute | StrayValue):
            if record.type in (AttributeType.FLOAT, AttributeType.FLOATS) and any(
                map(floats.is_odd_nan, _items(value))
            ):
                yield name, NAN_BITS
        elif isinstance(value, str | tuple) and name != "string_keys" and _has_escapes(value):
            yield name, NOT_UTF8


def _items(value: Any) -> tuple[Any, ...]:
    return value if isinstance(value, tuple) else (value,)


def _has_escapes(value: Any) -> bool:
    for item in _items(value):
        if item.__class__ is str and not item.isascii() and ESCAPED_BYTE.search(item):
            return True
    return False


def _odd_nan(entries: Blob, code: str) -> bool:
    import numpy as np

    for chunk in entries.chunks():
        numbers = np.frombuffer(chunk, f"<{code}")
        nans = numbers[np.isnan(numbers)]
        if nans.tobytes() != np.full_like(nans, np.nan).tobytes():
            return True
    return False
