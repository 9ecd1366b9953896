"""Reading a file in a way that does not stop others from replacing it."""

from __future__ import annotations

import os
import sys
import threading
from typing import BinaryIO

_LARGEST_READ = 1 << 30


def open_stream(path: str) -> BinaryIO:
    if sys.platform == "win32":
        return open(path, "rb", opener=lambda name, _: _open_number(name))
    return open(path, "rb")


def _open_number(path: str) -> int:
    if sys.platform == "win32":
        from onnxmodel.files.system.windows import open_shared

        return open_shared(path)
    # Not blocking, so that a named pipe in place of a data file cannot hang us.
    return os.open(path, os.O_RDONLY | os.O_NONBLOCK)


class Descriptor:
    """An open file that closes when no thread is using it any more."""

    number = -1

    def __init__(self, file: str | BinaryIO) -> None:
        self.number = _open_number(file) if isinstance(file, str) else os.dup(file.fileno())
        self._position = threading.Lock()

    def __del__(self, close=os.close) -> None:  # type: ignore[no-untyped-def]
        if self.number >= 0:
            close(self.number)

    def status(self) -> os.stat_result:
        return os.fstat(self.number)

    def read(self, start: int, stop: int) -> bytes:
        """The bytes in a range, or fewer if the file ends before it does."""
        parts = []
        while start < stop and (part := self._some(start, min(stop - start, _LARGEST_READ))):
            parts.append(part)
            start += len(part)
        return b"".join(parts)

    def fill(self, target: memoryview, start: int) -> bool:
        """Try to fill `target` from `start` on, in one system call that not every system has."""
        if sys.platform != "win32" and hasattr(os, "preadv"):
            return os.preadv(self.number, [target], start) == len(target)
        return False

    def _some(self, start: int, count: int) -> bytes:
        if sys.platform != "win32" and hasattr(os, "pread"):
            return os.pread(self.number, count, start)
        with self._position:
            os.lseek(self.number, start, os.SEEK_SET)
            return os.read(self.number, count)
