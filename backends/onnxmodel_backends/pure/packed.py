"""Packed runs of varints. Long ones go through numpy, a block at a time."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from typing import Any

from onnxmodel.codec import wire
from onnxmodel.codec.size import varints_size
from onnxmodel.errors import DecodeError
from onnxmodel.ir.blob import Blob, MemoryBlob
from onnxmodel.ir.elements import storage

_SHORT = 256  # bytes; below this a plain loop beats numpy's fixed costs
_BLOCK = 1 << 18
_CUT_SHORT = "a packed field is truncated in the middle of a number"


def fixed_width(number: int, code: str) -> bytes:
    """One varint as an entry of a typed field."""
    return number.to_bytes(8, "little")[: struct.calcsize(code)]


def read_varints(buffer: Any, start: int, end: int, code: str) -> bytes | memoryview:
    """Decode a run into fixed-width little-endian entries."""
    if start < end and buffer[end - 1] > 127:
        raise DecodeError(_CUT_SHORT, offset=end - 1)
    if end - start <= _BLOCK and (run := buffer[start:end]).isascii():
        return _widened(run, struct.calcsize(code))
    entries = bytearray()
    if end - start > _SHORT:
        while start < end:
            block, used = _read_block(buffer[start : min(start + _BLOCK, end)], start)
            entries += block.astype(f"<{code}").data
            start += used
        return memoryview(entries).toreadonly()
    while start < end:
        number, start = wire.read_varint(buffer, start)
        entries += fixed_width(number, code)
    return bytes(entries)


def _widened(run: bytes, width: int) -> bytes:
    """Numbers below 128, as most sizes and zero points are, are each their own varint."""
    entries = bytearray(len(run) * width)
    entries[::width] = run
    return bytes(entries)


def _read_block(data: bytes, offset: int) -> tuple[Any, int]:
    """The varints that end within `data`, and how many bytes they take."""
    import numpy as np

    octets = np.frombuffer(data, np.uint8)
    # Only the last byte of a varint is below 128.
    ends = np.flatnonzero(octets < 128)
    lengths = np.diff(ends, prepend=-1)
    starts = ends - lengths + 1
    if not len(ends) or lengths.max() > 10:
        place = int(starts[np.argmax(lengths > 10)]) if len(ends) else 0
        raise DecodeError("a varint is longer than 10 bytes", offset=offset + place)
    numbers = (octets[starts] & 127).astype(np.uint64)
    longer = np.flatnonzero(lengths > 1)
    # Each round adds the next seven bits to those numbers that have more.
    for index in range(1, int(lengths.max())):
        longer = longer[lengths[longer] > index]
        digits = (octets[starts[longer] + index] & 127).astype(np.uint64)
        numbers[longer] |= digits << np.uint64(7 * index)
    return numbers, int(ends[-1]) + 1


class Varints:
    """A long typed field on its way out: sized now, and encoded as it is written."""

    def __init__(self, entries: Blob, code: str) -> None:
        self.entries = entries
        self.code = code
        self.size = varints_size(entries, code)

    def __len__(self) -> int:
        return self.size

    def chunks(self) -> Iterator[bytes]:
        import numpy as np

        for chunk in self.entries.chunks():
            numbers = np.frombuffer(chunk, f"<{self.code}").astype(np.uint64)
            width = max(1, (int(numbers.max()).bit_length() + 6) // 7)
            # A row of bytes for each number. `used` marks those that its varint has.
            digits = np.empty((len(numbers), width), np.uint8)
            used = np.ones(digits.shape, bool)
            for index in range(width):
                digits[:, index] = numbers.astype(np.uint8) & 127
                numbers >>= np.uint64(7)
                if index + 1 < width:
                    used[:, index + 1] = numbers != 0
                    digits[:, index] |= used[:, index + 1].astype(np.uint8) << 7
            yield digits[used].tobytes()


def tagged_varints(tag: int, numbers: tuple[int, ...]) -> bytes:
    """A long list that is not packed, which is a run of varints in which every other is the tag."""
    import numpy as np

    pairs = np.full((len(numbers), 2), tag, "<i8")
    pairs[:, 1] = numbers
    return b"".join(Varints(MemoryBlob(pairs.tobytes()), "q").chunks())


def write_varints(entries: Blob, code: str) -> bytes | Varints:
    if len(entries) <= _BLOCK:
        data, width = bytes(entries), struct.calcsize(code)
        if (run := data[::width]).isascii() and _widened(run, width) == data:
            return run
    if len(entries) > 4 * _SHORT:
        return Varints(entries, code)
    return b"".join(map(wire.varint, storage.entries(entries, code)))
