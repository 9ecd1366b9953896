"""Input that is fetched only where a decoder looks, so that weights can be stepped over.

A fetch may be a request over a network. So a window reads ahead: a little after a jump, where
the next weight is probably near, and more and more while the decoder reads on.
"""

from __future__ import annotations

import bisect
import collections
import functools
import itertools
from collections.abc import Callable
from typing import overload

from onnxmodel.ir.blob import Blob, MemoryBlob

Fetch = Callable[[int, int], bytes]
"""Gives exactly the bytes from a start to a stop, or raises."""

SHORT = 4096
"""The least that is read ahead. Stepping over fewer bytes would not be worth a fetch."""
_LONG = 1 << 20
_BLOCKS_KEPT = 8  # a decoder looks at the end of a message, and then comes back to its parts


class Window:
    """Is indexed and sliced as `bytes` is, with positions that are not negative."""

    def __init__(self, fetch: Fetch, size: int) -> None:
        self.fetch = fetch
        self.size = size
        # What is read ahead in vain stays a small share of the input.
        self._least = self._ahead = min(max(size >> 14, SHORT), _LONG)
        self._most = min(max(size >> 8, 4 * SHORT), _LONG)
        self._blocks: collections.deque[tuple[int, bytes]] = collections.deque(maxlen=_BLOCKS_KEPT)
        self._start, self._block = 0, b""

    def __len__(self) -> int:
        return self.size

    @overload
    def __getitem__(self, place: int) -> int: ...
    @overload
    def __getitem__(self, place: slice) -> bytes: ...
    def __getitem__(self, place: int | slice) -> int | bytes:
        if isinstance(place, slice):
            return self._read(*place.indices(self.size)[:2])
        if not 0 <= place - self._start < len(self._block):
            self._move_to(place, 1)
        return self._block[place - self._start]

    def _read(self, start: int, stop: int) -> bytes:
        parts = []
        while start < stop:
            if not 0 <= start - self._start < len(self._block):
                self._move_to(start, stop - start)
            parts.append(self._block[start - self._start : stop - self._start])
            start += len(parts[-1])
        return b"".join(parts)

    def _move_to(self, position: int, wanted: int) -> None:
        if position >= self.size:
            raise IndexError(position)
        for start, block in self._blocks:
            if start <= position < start + len(block):
                self._start, self._block = start, block
                return
        # A position just past the current block means that the decoder is not jumping.
        reads_on = 0 <= position - self._start - len(self._block) < self._least
        self._ahead = min(3 * self._ahead, self._most) if reads_on else self._least
        stop = min(position + max(wanted, self._ahead), self.size)
        self._start, self._block = position, self.fetch(position, stop)
        self._blocks.append((position, self._block))

    def blob(self, start: int, stop: int) -> Blob:
        if stop - start < SHORT:
            return MemoryBlob(self[start:stop])
        return FetchedBlob(self, start, stop - start)

    def spliced(self, spans: list[tuple[int, int]]) -> Window:
        """A window on these parts of this one, end to end."""
        offsets = [0, *itertools.accumulate(end - start for start, end in spans)]

        def fetch(start: int, stop: int) -> bytes:
            parts = []
            while start < stop:
                index = bisect.bisect_right(offsets, start) - 1
                shift, end = spans[index][0] - offsets[index], min(stop, offsets[index + 1])
                parts.append(self[start + shift : end + shift])
                start = end
            return b"".join(parts)

        return Window(fetch, offsets[-1])


class FetchedBlob(Blob):
    """A part of a window, valid while the window's input is open."""

    def __init__(self, window: Window, offset: int, size: int) -> None:
        self.window = window
        self.offset = offset
        self.size = size

    def read(self, start: int, stop: int) -> bytes:
        return self.window[self.offset + start : self.offset + stop]

    def view(self) -> memoryview:
        return memoryview(self.read(0, self.size))


class DeferredBlob(Blob):
    """Bytes, at least one, that are put together only if their size or values are asked for."""

    def __init__(self, make: Callable[[], bytes | memoryview]) -> None:
        self._made = functools.cache(lambda: MemoryBlob(make()))

    @property
    def size(self) -> int:  # type: ignore[override]
        return self._made().size

    def __bool__(self) -> bool:
        return True

    def read(self, start: int, stop: int) -> bytes | memoryview:
        return self._made().read(start, stop)

    def view(self) -> memoryview:
        return self._made().view()
