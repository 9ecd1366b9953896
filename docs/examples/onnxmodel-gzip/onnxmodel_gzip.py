"""A codec for ONNX binary compressed with gzip."""

import gzip
import zlib
from typing import TypeVar

import onnxmodel as om

M = TypeVar("M", bound=om.Message)


class GzipCodec(om.Codec):
    name = "gzip"
    suffixes = (".onnx.gz",)

    def encode(self, obj: om.Message) -> bytes:
        return gzip.compress(om.dumps(obj, "pure"), mtime=0)

    def decode(self, data: bytes | bytearray | memoryview, type: type[M]) -> M:
        try:
            plain = gzip.decompress(data)
        except (OSError, EOFError, zlib.error) as error:
            raise om.DecodeError(f"not valid gzip: {error}") from None
        return om.loads(plain, "pure", type=type)
