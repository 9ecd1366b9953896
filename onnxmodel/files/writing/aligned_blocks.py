"""Writing a new file in the way that costs the kernel least.

A model's parts are of any size. Written one by one, they make the kernel fill its cache a few
pages at a time, and count the room on the disk for each. So the room is reserved first, and
the parts go out in whole, aligned blocks.
"""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Iterator
from typing import BinaryIO

from onnxmodel.codec.base import Parts
from onnxmodel.files.external.data_file import DataFile, FileBlob
from onnxmodel.ir.blob import Blob
from onnxmodel.ir.elements.lazy import ComputedBlob

BLOCK = 1 << 20  # bytes; a larger one leaves the processor's cache
_WORTH_RESERVING = 1 << 22  # bytes
_KEEP_SIZE = 1  # FALLOC_FL_KEEP_SIZE: the file is only ever as long as what was written

_Read = tuple[DataFile, int, int, int]
"""A file, how much further on the bytes lie in it, and their start and stop in a block."""


def write_parts(stream: BinaryIO, parts: Parts, written: Callable[[memoryview], object]) -> None:
    """Fill an empty file. `written` is shown each block, and must not keep it."""
    if parts.size >= _WORTH_RESERVING and (allocate := _allocator()):
        allocate(stream.fileno(), _KEEP_SIZE, 0, parts.size)  # a full disk shows in the writes
    for block in _blocks(parts):
        stream.write(block)
        written(block)


def _blocks(parts: Parts) -> Iterator[memoryview]:
    """The same bytes, cut anew. Each block overwrites the one before; only the last is short."""
    block = _Block(min(BLOCK, parts.size + 1))
    for part in parts.items:
        if isinstance(part, ComputedBlob):
            yield from block.filled_with(part.opened())
            block.let_go()
        else:
            yield from block.filled_with(part)
    yield block.take()


class _Block:
    """Notes what goes into a block, and fetches it all when the block is taken.

    Weights mostly lie as far apart in their file as they will in the new one. They are then
    read at one stroke, and what was between them is overwritten.
    """

    def __init__(self, size: int) -> None:
        self.room = size
        self._memory = memoryview(bytearray(size))
        self._reads: list[_Read] = []
        self._copies: list[tuple[int, bytes | memoryview]] = []

    def filled_with(self, part: bytes | Blob) -> Iterator[memoryview]:
        """Add a part, and give each block that it completes."""
        done, size = 0, len(part)
        while done < size:
            count = min(size - done, self.room)
            self._add(part, done, count)
            done += count
            if not self.room:
                yield self.take()

    def let_go(self) -> None:
        """Copy the end of the last part, as a view of it would hold all that was computed."""
        self._copies[-1:] = [(at, bytes(data)) for at, data in self._copies[-1:]]

    def _add(self, part: bytes | Blob, start: int, count: int) -> None:
        at = len(self._memory) - self.room
        if isinstance(part, FileBlob):
            self._add_read(part.file, part.offset + start - at, at, at + count)
        elif isinstance(part, Blob):
            self._copies.append((at, part.read(start, start + count)))
        else:
            self._copies.append((at, part[start : start + count]))
        self.room -= count

    def _add_read(self, file: DataFile, shift: int, start: int, stop: int) -> None:
        if self._reads and self._reads[-1][:2] == (file, shift):
            start = self._reads.pop()[2]
        self._reads.append((file, shift, start, stop))

    def take(self) -> memoryview:
        memory, filled = self._memory, len(self._memory) - self.room
        for file, shift, start, stop in self._reads:
            file.read_into(memory[start:stop], start + shift)
        for at, data in self._copies:
            memory[at : at + len(data)] = data
        self.room, self._reads, self._copies = len(memory), [], []
        return memory[:filled]


@functools.cache
def _allocator() -> Callable[[int, int, int, int], int] | None:
    """Linux's `fallocate`. Where a disk lacks it, `os.posix_fallocate` would write every block."""
    # Only on 64-bit systems is the width of `off_t` certain.
    if sys.platform != "linux" or sys.maxsize < 2**32:
        return None
    try:
        import ctypes

        arguments = ctypes.c_int, ctypes.c_int, ctypes.c_int64, ctypes.c_int64
        return ctypes.CFUNCTYPE(ctypes.c_int, *arguments)(("fallocate", ctypes.CDLL(None)))
    except (ImportError, OSError, AttributeError):
        return None
