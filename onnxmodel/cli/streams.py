"""Standard streams that are closed or broken, which must not end in a traceback."""

from __future__ import annotations

import contextlib
import errno
import io
import os
import stat
import sys
from typing import NoReturn, TextIO


class _Closed(io.RawIOBase):
    """Stands for a closed stream, and fails only a command that uses it."""

    def __init__(self, what: str) -> None:
        self.what = what

    def readable(self) -> bool:
        return True

    def writable(self) -> bool:
        return True

    def readinto(self, buffer: object) -> NoReturn:
        raise OSError(f"{self.what} is closed")

    def write(self, data: object) -> NoReturn:
        raise OSError(f"{self.what} is closed")


def _stand_in(what: str) -> TextIO:
    raw = _Closed(what)
    return io.TextIOWrapper(raw, "utf-8", write_through=True)  # type: ignore[type-var]


def _is_closed(stream: TextIO | None) -> bool:
    return stream is None or stream.closed


def replace_closed() -> None:
    """Give Python three streams, and the process three descriptors, whatever it started with."""
    for number in range(3):
        try:
            os.fstat(number)
        except OSError:
            # Left free, the number would go to a model's file, and /dev/stdout would lead there.
            os.open(os.devnull, os.O_RDWR)
    if _is_closed(sys.stdin):
        sys.stdin = _stand_in("standard input")
    if _is_closed(sys.stdout):
        sys.stdout = _stand_in("standard output")
    if _is_closed(sys.stderr):
        sys.stderr = io.StringIO()  # the exit code still tells the outcome


def is_broken_pipe(error: OSError) -> bool:
    if sys.platform == "win32" and error.errno == errno.EINVAL and error.filename is None:
        return stat.S_ISFIFO(os.fstat(1).st_mode)  # Windows has no error of its own for it
    return isinstance(error, BrokenPipeError)


def flush_or_drop() -> None:
    """Drop output that cannot be written, or Python would complain of it on the way out."""
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            with contextlib.suppress(OSError), open(os.devnull, "wb") as nowhere:
                os.dup2(nowhere.fileno(), stream.fileno())
