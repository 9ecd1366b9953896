"""Bytes that never change and need not be in memory."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from typing import Any, NamedTuple

from onnxmodel.errors import OnnxModelError

CHUNK = 3 << 18
"""How much is copied at a time. It fits a processor cache, and base64 divides it evenly."""


class Blob:
    """A run of bytes. `read` is always safe; a `view` may be of a file."""

    __slots__ = ("size",)
    size: int
    is_lazy = False
    """Whether the bytes are computed, and should be only when their values are asked for."""

    is_of_checkpoint = False
    """Whether the bytes lie in a file that `load_tensors` opened."""

    def opened(self) -> Blob:
        """The same bytes, for reading in several steps. A computed blob does its work once."""
        return self

    def view(self) -> memoryview:
        """All the bytes, read-only, with no copy."""
        raise NotImplementedError

    def read(self, start: int, stop: int) -> bytes | memoryview:
        """Some of the bytes, in memory that no other program can touch."""
        raise NotImplementedError

    def identity(self) -> Hashable:
        """A value that two blobs share only if they are the very same bytes."""
        return id(self)

    def chunks(self) -> Iterator[bytes | memoryview]:
        for start in range(0, self.size, CHUNK):
            yield self.read(start, min(start + CHUNK, self.size))

    def digest(self, algorithm: str) -> str:
        import hashlib

        state = hashlib.new(algorithm, usedforsecurity=False)
        for chunk in self.chunks():
            state.update(chunk)
        return state.hexdigest()

    def __bytes__(self) -> bytes:
        return bytes(self.read(0, self.size))

    def __len__(self) -> int:
        return self.size

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Blob):
            return NotImplemented
        if self.size != other.size:
            return False
        if self.identity() == other.identity():
            return True
        return all(bytes(a) == bytes(b) for a, b in zip(self.chunks(), other.chunks(), strict=True))

    def __hash__(self) -> int:
        return self.size

    def __reduce__(self) -> tuple[Any, ...]:
        # A pickle holds the bytes, since it may be opened where the file is not.
        return MemoryBlob, (bytes(self),)

    def __repr__(self) -> str:
        return f"<{self.size} bytes>"


class MemoryBlob(Blob):
    """Bytes in memory."""

    __slots__ = ("data",)

    def __init__(self, data: bytes | memoryview) -> None:
        self.data = data
        self.size = len(data)

    def view(self) -> memoryview:
        return memoryview(self.data).toreadonly()

    def read(self, start: int, stop: int) -> bytes | memoryview:
        return self.data if stop - start == self.size else self.view()[start:stop]


class Unavailable(NamedTuple):
    """Stands for external bytes that cannot be had, and says why when they are wanted."""

    kind: type[OnnxModelError]
    reason: str
    stamp: tuple[int, ...] | None = None  # of the file that was there, if any


class Origin(NamedTuple):
    """Where a model or a tensor was loaded from, so that a save can leave those files alone."""

    model: str | None  # unknown for bytes and streams
    data_files: frozenset[str]  # all of that model's, as real paths
    stamp: tuple[int, ...] = ()  # knows the model's file under any name
