"""Input as the built-in codecs see it, and what to say when it is not a model at all."""

from __future__ import annotations

from typing import Any

from onnxmodel.codec.foreign_files import HEAD_SIZE, what_it_is
from onnxmodel.errors import DecodeError
from onnxmodel.ir.blob import Blob, MemoryBlob
from onnxmodel.ir.tensor import Tensor

Bytes = bytes | bytearray | memoryview

BINARY_START = b"\x08"
"""How a binary model starts: with the tag of its IR version."""
JSON_START = rb"(\xef\xbb\xbf)?\s*\{"
"""A pattern for how an object starts in JSON, with or without a byte order mark."""


class Source:
    """Bytes to decode.

    Attributes:
        buffer: Gives an `int` when indexed and `bytes` when sliced. It may be a mapped file,
            valid only while decoding, so what must outlive that is taken with `blob`.
        may_have_external: A decoder that saw no external tensor clears this, which saves
            the loader a walk over the model.
    """

    def __init__(self, buffer: Any) -> None:
        self.buffer = buffer
        self.may_have_external = True

    @classmethod
    def of(cls, data: Bytes) -> Source:
        """Wrap a caller's data. Anything but `bytes` could change later, and so is copied."""
        if isinstance(data, bytes):
            return cls(data)
        with memoryview(data) as view:
            whole = view.contiguous and isinstance(view.obj, bytes) and view.nbytes == len(view.obj)
            return cls(view.obj if whole else view.tobytes())

    def blob(self, start: int, stop: int) -> Blob:
        return MemoryBlob(memoryview(self.buffer)[start:stop])

    def tensor(self, decoded: Tensor) -> Tensor:
        """What stands for a tensor in the result. A decoder that skips weights asks this."""
        return decoded

    def explain(self, error: DecodeError, binary: bool) -> DecodeError:
        """Name the real cause of `error` if the input is a well-known other thing."""
        if what := what_it_is(self.buffer[:HEAD_SIZE], binary):
            return DecodeError(f"this is {what}", offset=0 if binary else None)
        return error
