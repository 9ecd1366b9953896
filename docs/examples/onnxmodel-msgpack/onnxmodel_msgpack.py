"""A codec that writes the readable form as MessagePack."""

from typing import TypeVar

import msgpack

import onnxmodel as om

M = TypeVar("M", bound=om.Message)


class MsgpackCodec(om.Codec):
    name = "msgpack"
    suffixes = (".msgpack",)
    zero_copy = True

    def encode(self, obj: om.Message) -> bytes:
        data: bytes = msgpack.packb(om.to_dict(obj))
        return data

    def decode(self, data: bytes | bytearray | memoryview, type: type[M]) -> M:
        try:
            tree = msgpack.unpackb(data)
        except ValueError as error:
            raise om.DecodeError(f"not valid MessagePack: {error}") from None
        return om.from_dict(tree, type)
