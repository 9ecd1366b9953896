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
from onnxmodel.ir.blob import Blob, MemoryBlob

BLOCK = 1 << 20  # bytes; a larger one leaves the processor's cache
_WORTH_RESERVING = 1 << 22  # bytes
_KEEP_SIZE = 1  # FALLOC_FL_KEEP_SIZE: the file is only ever as long as what was written


def write_parts(stream: BinaryIO, parts: Parts, written: Callable[[memoryview], object]) -> None:
    """Fill an empty file. `written` is shown each block, and must not keep it."""
    if parts.size >= _WORTH_RESERVING and (allocate := _allocator()):
        allocate(stream.fileno(), _KEEP_SIZE, 0, parts.size)  # a full disk shows in the writes
    for block in _blocks(parts):
        stream.write(block)
        written(block)


def _blocks(parts: Parts) -> Iterator[memoryview]:
    """The same bytes, cut anew. Each block overwrites the one before; only the last is short."""
    size = min(BLOCK, parts.size + 1)
    block, filled = memoryview(bytearray(size)), 0
    for part in parts.items:
        data = part if isinstance(part, Blob) else MemoryBlob(part)
        done = 0
        while count := min(data.size - done, size - filled):
            data.read_into(block[filled : filled + count], done)
            done += count
            filled += count
            if filled == size:
                yield block
                filled = 0
    yield block[:filled]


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
