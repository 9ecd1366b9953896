"""Any binary stream as a `Window`."""

from __future__ import annotations

import contextlib
import gzip
import os
import tempfile
from collections.abc import Iterator
from typing import IO, Any

from onnxmodel.codec.window import Fetch, Window
from onnxmodel.files.reading.http_versions import HOOK, Versions
from onnxmodel.ir.blob import CHUNK

_IN_MEMORY = 1 << 20  # bytes; a longer stream that cannot seek is copied to a temporary file
_HOLDS_THE_FILE = "all", "mmap", "parts"  # fsspec's caches that do more than read ahead


@contextlib.contextmanager
def window_on(stream: Any) -> Iterator[Window]:
    """A window on the rest of a stream. Afterwards the stream is at its end, as if read."""
    with tempfile.SpooledTemporaryFile(_IN_MEMORY) as spare:
        extent = _extent(stream)
        if extent is None:
            # Nothing can be dropped yet: a tensor's last field may show that it is a small one.
            size = _copy(stream, spare)
            yield Window(_exact(_seeking(spare), 0), size)
        else:
            start, end = extent
            fetch = _PastCache(stream, spare).fetch if _reads_ahead(stream) else _seeking(stream)
            with _watched(stream):
                yield Window(_exact(fetch, start), max(end - start, 0))
            stream.seek(end)


@contextlib.contextmanager
def _watched(stream: Any) -> Iterator[None]:
    """While this lasts, a file of fsspec refuses an answer over HTTP that is of another version."""
    if not (_reads_ahead(stream) and "http" in stream.fs.protocol):
        yield
        return
    given = stream.kwargs
    stream.kwargs = {HOOK: Versions(stream.size).check, **given}
    try:
        yield
    finally:
        stream.kwargs = given


def _extent(stream: Any) -> tuple[int, int] | None:
    """Where the stream is and where it ends, if it can seek."""
    if isinstance(stream, gzip.GzipFile):  # claims that it can, even on a pipe
        return None
    try:
        if not stream.seekable():
            return None
        start = stream.tell()
        stream.seek(0, os.SEEK_END)
    except (AttributeError, OSError, ValueError):
        return None
    return start, stream.tell()


def _read(stream: Any, size: int) -> bytes:
    data = stream.read(size)
    if isinstance(data, str):
        raise TypeError("the stream gives text; open the file in binary mode")
    return bytes(data)


def _copy(stream: Any, target: IO[bytes]) -> int:
    try:
        chunk = _read(stream, CHUNK)
    except TypeError:  # `load` asks no more of a stream than a `read` with no arguments
        if isinstance(chunk := stream.read(), str):
            raise
        return target.write(chunk)
    while chunk:
        target.write(chunk)
        chunk = _read(stream, CHUNK)
    return target.tell()


def _seeking(stream: Any) -> Fetch:
    def fetch(start: int, stop: int) -> bytes:
        stream.seek(start)
        return _read(stream, stop - start)

    return fetch


def _exact(fetch: Fetch, base: int) -> Fetch:
    """Count from `base`, and ask again after a short answer, as an unbuffered stream gives."""

    def exact(start: int, stop: int) -> bytes:
        parts = []
        while start < stop:
            part = fetch(base + start, base + stop)
            if not 0 < len(part) <= stop - start:
                raise OSError(
                    f"asked for {stop - start} bytes at byte {base + start}, and got {len(part)}; "
                    "did the file change while it was read?"
                )
            parts.append(part)
            start += len(part)
        return b"".join(parts)

    return exact


def _reads_ahead(stream: Any) -> bool:
    cache: Any = getattr(stream, "cache", None)
    return callable(getattr(cache, "fetcher", None)) and cache.name not in _HOLDS_THE_FILE


class _PastCache:
    """Reads a file of fsspec past its cache, which would fetch megabytes for each small read."""

    def __init__(self, file: Any, spare: IO[bytes]) -> None:
        self.file = file
        self.spare = spare
        self.is_copied = False

    def fetch(self, start: int, stop: int) -> bytes:
        if not self.is_copied:
            try:
                return bytes(self.file.cache.fetcher(start, stop))
            except ValueError:  # how fsspec says that the server ignores ranges
                system = self.file.fs  # it adds its own options, and refuses them twice
                options = {k: v for k, v in self.file.kwargs.items() if k not in system.kwargs}
                with system.open(self.file.path, block_size=0, **options) as whole:
                    _copy(whole, self.spare)
                self.is_copied = True
        return _seeking(self.spare)(start, stop)
