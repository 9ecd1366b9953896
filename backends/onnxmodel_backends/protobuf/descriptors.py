"""Message classes made from the field table, in private pools that never meet `onnx`'s."""

from __future__ import annotations

import functools
from typing import Any

from google.protobuf import descriptor_pool, message_factory
from google.protobuf.descriptor_pb2 import (
    DescriptorProto,
    FieldDescriptorProto,
    FileDescriptorProto,
)

from onnxmodel.codec.layout import Field, Scalar
from onnxmodel.codec.table import LAYOUTS

# Text is declared as bytes, so that it need not be UTF-8. Floats are declared as integers of
# the same width, because the runtime's float conversions change the bits of some NaNs.
_FOR_TEXT = {Scalar.STRING: FieldDescriptorProto.TYPE_BYTES}
_FOR_BINARY = _FOR_TEXT | {
    Scalar.FLOAT: FieldDescriptorProto.TYPE_FIXED32,
    Scalar.DOUBLE: FieldDescriptorProto.TYPE_FIXED64,
}


@functools.cache
def message_class(name: str, text: bool = False) -> Any:
    """The class of a message; with `text`, the one that prints and parses floats as floats."""
    return message_factory.GetMessageClass(_pool(text).FindMessageTypeByName(f"onnx.{name}"))


@functools.cache
def _pool(text: bool) -> Any:
    file = FileDescriptorProto(name="onnxmodel.proto", package="onnx", syntax="proto2")
    declared: dict[str, DescriptorProto] = {}
    # Sorted, so that a message is declared before those that are nested in it.
    for name in sorted(LAYOUTS):
        outer, _, short = name.rpartition(".")
        siblings = declared[outer].nested_type if outer else file.message_type
        declared[name] = siblings.add(name=short)
        for field in sorted(LAYOUTS[name].fields, key=lambda field: not field.oneof):
            _declare(declared[name], field, _FOR_TEXT if text else _FOR_BINARY)
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return pool


def _declare(owner: DescriptorProto, field: Field, stand_ins: dict[Scalar, Any]) -> None:
    entry = owner.field.add(name=field.wire_name, number=field.number)
    entry.label = entry.LABEL_REPEATED if field.repeated else entry.LABEL_OPTIONAL
    if field.is_message:
        entry.type, entry.type_name = entry.TYPE_MESSAGE, f".onnx.{field.type}"
    else:
        entry.type = stand_ins.get(field.type, field.type.value)
    if field.packed:
        entry.options.packed = True
    if field.oneof:
        if not owner.oneof_decl:
            owner.oneof_decl.add(name="value")
        entry.oneof_index = 0
    if field.type is Scalar.ENUM and field.codes:
        entry.type_name = field.codes.__name__
        choices = owner.enum_type.add(name=field.codes.__name__)
        for code in field.codes:
            choices.value.add(name=code.name, number=code.value)
