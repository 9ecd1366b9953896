"""The runtime's messages to objects of the model, and back."""

from __future__ import annotations

import functools
import struct
from collections.abc import Callable
from typing import Any

from google.protobuf.unknown_fields import UnknownFieldSet

from onnxmodel.codec.layout import STRUCT_CODES, Field, Layout, Scalar
from onnxmodel.codec.table import LAYOUTS
from onnxmodel.collector import paused_collector
from onnxmodel.ir.blob import Blob, MemoryBlob
from onnxmodel.ir.class_tools.convert import from_bytes, to_bytes
from onnxmodel.ir.elements import floats, storage
from onnxmodel_backends.protobuf.descriptors import message_class

_AS_DECLARED = STRUCT_CODES | {Scalar.FLOAT: "I", Scalar.DOUBLE: "Q"}  # see `descriptors`


def to_object(message: Any, layout: Layout) -> Any:
    """Convert a message, which is used up by this."""
    with paused_collector():
        return _lifter(layout)(message)


@functools.cache
def _lifter(layout: Layout) -> Callable[[Any], Any]:
    steps: dict[Any, tuple[int, Callable[[Any], Any]]] = {}
    places = {field.number: place for place, field in enumerate(layout.fields)}
    absent, lift = [*[None] * len(layout.fields), b""], layout.lift

    def convert(message: Any) -> Any:
        values: list[Any] = absent.copy()
        for descriptor, value in message.ListFields():
            if descriptor not in steps:  # on first use, since messages hold each other
                place = places[descriptor.number]
                steps[descriptor] = place, _field_lifter(layout.fields[place])
            place, step = steps[descriptor]
            values[place] = step(value)
        if len(UnknownFieldSet(message)):
            # The runtime gives their exact bytes only by serializing what is left.
            for descriptor, _ in message.ListFields():
                message.ClearField(descriptor.name)
            values[-1] = message.SerializeToString()
        return lift(*values)

    return convert


def _bytes(numbers: Any, field: Field) -> bytes:
    return struct.pack(f"<{len(numbers)}{_AS_DECLARED[field.type]}", *numbers)


def _field_lifter(field: Field) -> Callable[[Any], Any]:
    if field.packed:
        return lambda numbers: MemoryBlob(_bytes(numbers, field))
    if field.type is Scalar.FLOAT:
        if field.repeated:
            return lambda codes: floats.unpack(_bytes(codes, field))
        return lambda code: floats.unpack(code.to_bytes(4, "little"))[0]
    item: Callable[[Any], Any]
    if field.is_message:
        item = _lifter(LAYOUTS[field.type])
    elif field.is_text:
        item = from_bytes
    elif field.holds is Blob:
        item = MemoryBlob
    else:
        item = bytes if field.type is Scalar.BYTES else int
    return (lambda items: [*map(item, items[:])]) if field.repeated else item


def from_object(obj: Any, layout: Layout) -> Any:
    """Convert an object that `binary_size` has accepted."""
    message = message_class(layout.name)()
    _fill(message, obj, layout)
    return message


def _fill(message: Any, obj: Any, layout: Layout) -> None:
    *values, unknown = layout.lower(obj)
    for field, value in zip(layout.fields, values, strict=True):
        if value is None or value == ():
            continue
        if not field.repeated and not field.is_message:
            setattr(message, field.wire_name, _scalars([value], field)[0])
            continue
        target = getattr(message, field.wire_name)
        if field.packed:
            target.extend(storage.entries(value, _AS_DECLARED[field.type]))
        elif not field.is_message:
            target.extend(_scalars(value, field))
        elif field.repeated:
            for item in value:
                _fill(target.add(), item, LAYOUTS[field.type])
        else:
            target.SetInParent()
            _fill(target, value, LAYOUTS[field.type])
    if unknown:
        message.MergeFromString(unknown)


def _scalars(values: Any, field: Field) -> Any:
    if field.type is Scalar.FLOAT:
        return struct.unpack(f"<{len(values)}I", floats.pack(values))
    if field.is_text:
        return [*map(to_bytes, values)]
    return [*map(bytes if field.type is Scalar.BYTES else int, values)]
