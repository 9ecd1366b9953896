"""Counting what a save writes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from onnxmodel.codec.base import Writable, write_all

Progress = Callable[[int, int], object]


class Meter:
    """Counts what is written, for the progress callback."""

    def __init__(self, callback: Progress | None) -> None:
        self.callback = callback
        self.done = self.total = 0

    def counting(self, stream: Writable) -> Writable:
        return _Counting(stream, self) if self.callback else stream

    def advance(self, count: int) -> None:
        # The total is estimated before checksums and temporary names are known.
        if self.callback and (done := min(self.done + count, self.total)) > self.done:
            self.done = done
            self.callback(done, self.total)

    def finish(self) -> None:
        self.advance(self.total)


class _Counting:
    def __init__(self, stream: Writable, meter: Meter) -> None:
        self.stream = stream
        self.meter = meter

    def write(self, data: Any) -> int:
        write_all(self.stream, data)
        self.meter.advance(len(data))
        return len(data)
