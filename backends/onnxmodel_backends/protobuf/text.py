"""The protobuf text format, printed and parsed by the official runtime."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from google.protobuf import message, text_format

from onnxmodel.codec import losses, wire
from onnxmodel.codec.base import Backend
from onnxmodel.codec.source import Source
from onnxmodel.codec.table import layout_of
from onnxmodel.errors import DecodeError
from onnxmodel.ir.record import Message
from onnxmodel_backends.protobuf import ProtobufCodec
from onnxmodel_backends.protobuf.descriptors import message_class


class TextCodec(Backend):
    name = "textproto"

    def _read(self, source: Source, cls: type[Message]) -> Any:
        parsed = message_class(layout_of(cls).name, text=True)()
        try:
            text_format.Parse(source.buffer[:].decode("utf-8-sig"), parsed)
            data = parsed.SerializeToString()
        except UnicodeDecodeError as error:
            raise DecodeError(
                "the text is not UTF-8; save it as that", offset=error.start
            ) from None
        except (text_format.ParseError, ValueError, TypeError, OverflowError) as error:
            raise DecodeError(f"not valid protobuf text: {str(error)[:300]}") from None
        except (RecursionError, message.EncodeError):
            raise DecodeError(wire.TOO_DEEP) from None
        try:
            return ProtobufCodec()._read(Source(data), cls)
        except DecodeError:
            if len(data) > wire.MAX_SIZE:
                raise
            # Nothing else makes the runtime refuse its own bytes, and old ones give no reason.
            raise DecodeError(wire.TOO_DEEP) from None

    def _pieces(self, obj: Message) -> Iterable[bytes]:
        data = ProtobufCodec().encode(obj)
        losses.warn_of_losses(obj, self.name, (losses.UNKNOWN, losses.NAN_BITS))
        parsed = message_class(layout_of(type(obj)).name, text=True).FromString(data)
        return [text_format.MessageToString(parsed).encode()]
