"""The ONNX binary format, parsed and serialized by the official protobuf runtime."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from google.protobuf import message

from onnxmodel.codec import wire
from onnxmodel.codec.base import Backend
from onnxmodel.codec.size import binary_size
from onnxmodel.codec.source import Source
from onnxmodel.codec.table import layout_of
from onnxmodel.errors import DecodeError
from onnxmodel.ir.record import Message
from onnxmodel_backends.protobuf import messages
from onnxmodel_backends.protobuf.descriptors import message_class


class ProtobufCodec(Backend):
    name = "protobuf"
    binary = True

    def _read(self, source: Source, cls: type[Message]) -> Any:
        layout, data = layout_of(cls), source.buffer[:]
        if len(data) > wire.MAX_SIZE:
            raise DecodeError("protobuf cannot read more than 2 GiB; the pure codec can")
        try:
            parsed = message_class(layout.name).FromString(data)
        except message.DecodeError as error:
            raise _explained(error, data) from None
        return messages.to_object(parsed, layout)

    def _pieces(self, obj: Message) -> Iterable[bytes]:
        if (size := binary_size(obj)) > wire.MAX_SIZE:
            raise wire.too_large(size)
        return [messages.from_object(obj, layout_of(type(obj))).SerializeToString()]

    def size(self, obj: Message) -> int:
        return binary_size(obj)


def _explained(error: message.DecodeError, data: bytes) -> DecodeError:
    """The runtime does not say what is wrong, but the outermost fields often show it."""
    try:
        for _ in wire.field_starts(data, 0, len(data), 0):
            pass
    except DecodeError as found:
        return found
    return DecodeError(
        wire.TOO_DEEP if "MaxDepth" in str(error) else f"{error}; the pure codec can say where"
    )
