"""What protobuf's two text formats cannot hold, found before anything is written."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from typing import Any, get_args

from onnxmodel.errors import LossWarning, warn
from onnxmodel.ir.attribute import Attribute, StrayValue
from onnxmodel.ir.blob import Blob
from onnxmodel.ir.class_tools.fields import hints, per_class
from onnxmodel.ir.elements import floats
from onnxmodel.ir.elements.storage import NUMBER_FIELDS
from onnxmodel.ir.enums import AttributeType
from onnxmodel.ir.graph import Node
from onnxmodel.ir.internals import slots_of
from onnxmodel.ir.record import Message, Record
from onnxmodel.ir.traversal import survey

UNKNOWN, NAN_BITS, NOT_UTF8 = (
    "unknown fields",
    "the sign or payload of a NaN",
    "text that is not UTF-8",
)
Losses = Iterator[tuple[str, str]]
"""A field, and what is lost there."""
ESCAPED_BYTE = re.compile("[\udc80-\udcff]")


def warn_of_losses(obj: Message, codec: str, lost: tuple[str, ...]) -> None:
    """Emit one `LossWarning` for each kind in `lost` that `obj` has, naming the places."""
    places = places_of_losses(obj, _fragile)
    for kind in lost:
        if found := places.get(kind):
            warn_of(kind, found, codec)


def places_of_losses(obj: Message, inspect: Callable[[Record], Losses]) -> dict[str, list[str]]:
    """The paths of what `inspect` finds in `obj` and its parts, by the kind of loss."""
    places: dict[str, list[str]] = {}
    for path, kind in survey(obj, Record, inspect):
        places.setdefault(kind, []).append(path)
    return places


def warn_of(kind: str, places: list[str], codec: str) -> None:
    """Emit the `LossWarning` for one kind of loss."""
    more = f" and {len(places) - 5} more places" if len(places) > 5 else ""
    message = f"the {codec} codec cannot hold {kind}, at {', '.join(places[:5])}{more}"
    warn(f"{message}; the readable codec can", LossWarning)


def _fragile(record: Record) -> Losses:
    for name in fields_not_in_utf8(record):
        yield name, NOT_UTF8
    for name, storage in _fragile_slots(type(record)):
        value = getattr(record, storage)
        if not value:
            continue
        if name.endswith("unknown_fields"):
            yield name, UNKNOWN
        elif name in ("float_data", "double_data"):
            if _odd_nan(value, NUMBER_FIELDS[name]):
                yield name, NAN_BITS
        elif _holds_floats(record) and any(map(floats.is_odd_nan, _items(value))):
            yield name, NAN_BITS


def _holds_floats(record: Record) -> bool:
    kinds = AttributeType.FLOAT, AttributeType.FLOATS
    return isinstance(record, Attribute | StrayValue) and record.type in kinds


@per_class
def _fragile_slots(cls: type[Record]) -> list[tuple[str, str]]:
    """The name and the slot of each field that may hold unknown fields or a NaN."""
    endings = ("unknown_fields", "float_data", "double_data", "value")
    return [(name, slot.storage) for name, slot in slots_of(cls).items() if name.endswith(endings)]


def fields_not_in_utf8(record: Record) -> list[str]:
    """The fields of one object that protobuf takes for text, and that hold other bytes."""
    if record.__class__ is Node and _is_all_ascii(record):
        return []
    found = []
    for name in _text_fields(type(record)):
        value = getattr(record, name)
        if value and has_other_bytes(value):
            found.append(name)
    return found


def _is_all_ascii(node: Node) -> bool:
    """Most objects are nodes, so theirs is judged at one stroke."""
    scalars = node.op_type, node.name, node.domain, node.overload, node.doc_string
    return "".join(scalars + node.inputs + node.outputs).isascii()


@per_class
def _text_fields(cls: type[Record]) -> list[str]:
    # String attributes and map keys are bytes in ONNX, so any text is at home there.
    as_bytes = "value" if issubclass(cls, Attribute | StrayValue) else "string_keys"
    return [name for name, hint in hints(cls).items() if name != as_bytes and _admits_str(hint)]


def _admits_str(hint: object) -> bool:
    return hint is str or any(map(_admits_str, get_args(hint)))


def _items(value: Any) -> tuple[Any, ...]:
    return value if isinstance(value, tuple) else (value,)


def has_other_bytes(value: Any) -> bool:
    """Whether a field's value is text, or a list with text, that is not UTF-8."""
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
