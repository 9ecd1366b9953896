"""Files that weights are left in, guarded against changing underneath us.

Touching a mapping of a file that has been truncated kills the process. So the library itself
never does: it copies with `pread`, and checks afterwards that the file is as it was loaded.
Only arrays handed to the caller are views of the mapping, after the same check.

The most recent files keep a descriptor, which follows them through a rename or a delete.
Older ones give theirs up and are found again by path.
"""

from __future__ import annotations

import contextlib
import os
import stat
import threading
import time
import weakref
from collections.abc import Hashable, Iterator

from onnxmodel.errors import ExternalDataError
from onnxmodel.ir.blob import Blob

MAX_DESCRIPTORS = 32
SMALL_FILE = 1 << 18
"""Below this size a file is copied to memory instead of being mapped."""
_CLOCK_TICK_NS = 10_000_000
_LARGEST_READ = 1 << 30


class Descriptor:
    """An open file that closes when no thread is using it any more."""

    number = -1

    def __init__(self, path: str) -> None:
        # Not blocking, so that a named pipe in place of a data file cannot hang us.
        extra = getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_BINARY", 0)
        self.number = os.open(path, os.O_RDONLY | extra)

    def __del__(self, close=os.close) -> None:  # type: ignore[no-untyped-def]
        if self.number >= 0:
            close(self.number)


class DataFile:
    """One file, as it was when it was first opened."""

    def __init__(self, path: str, descriptor: Descriptor) -> None:
        status = os.fstat(descriptor.number)
        if not stat.S_ISREG(status.st_mode):
            raise ExternalDataError(f"{path!r} is not a regular file")
        self.path = path
        self.size = status.st_size
        self._seen = status, True  # and whether the path led to it
        self._descriptor: Descriptor | None = descriptor
        self._mapping: memoryview | None = None
        self._private: memoryview | None = None  # set once no other program can reach the bytes

    def is_at(self, path: str) -> bool:
        try:
            return os.path.samestat(os.stat(path), self._seen[0])
        except OSError:
            return False

    def is_unchanged_at(self, path: str) -> bool:
        try:
            self._verify(os.stat(path))
        except (OSError, ExternalDataError):
            return False
        return True

    def _changed(self, how: str) -> ExternalDataError:
        return ExternalDataError(f"{self.path!r} was {how} after it was loaded; load it again")

    def _verify(self, now: os.stat_result) -> None:
        then, was_at_path = self._seen
        if not os.path.samestat(now, then):
            raise self._changed("replaced")
        if (now.st_size, now.st_mtime_ns) != (then.st_size, then.st_mtime_ns):
            raise self._changed("changed")
        if now.st_ctime_ns != then.st_ctime_ns:
            # A writer can put the modification time back, but not this one. It also moves on
            # a rename, link or chmod, so it counts only when nothing of that kind explains it.
            at_path = self.is_at(self.path)
            if at_path == was_at_path and _metadata(now) == _metadata(then):
                raise self._changed("changed")
            self._seen = now, at_path

    def open(self) -> Descriptor:
        try:
            return self._descriptor or Descriptor(self.path)
        except FileNotFoundError:
            raise self._changed("removed") from None
        except OSError as error:
            raise ExternalDataError(f"cannot open {self.path!r}: {error.strerror}") from None

    def check(self, descriptor: Descriptor) -> None:
        self._verify(os.fstat(descriptor.number))

    def read(self, start: int, stop: int) -> bytes | memoryview:
        if self._private is not None:
            return self._private[start:stop]
        descriptor, parts = self.open(), []
        try:
            while start < stop and (
                part := os.pread(descriptor.number, min(stop - start, _LARGEST_READ), start)
            ):
                parts.append(part)
                start += len(part)
            self.check(descriptor)
        except OSError as error:
            raise ExternalDataError(f"cannot read {self.path!r}: {error.strerror}") from None
        if start < stop:
            raise self._changed("truncated")
        return b"".join(parts)

    def view(self, start: int, stop: int) -> memoryview:
        if self._private is not None or self.size < SMALL_FILE:
            return memoryview(self.read(start, stop))
        descriptor = self.open()
        self.check(descriptor)
        if self._mapping is None:
            from onnxmodel.files.mapping import map_file

            self._mapping = map_file(descriptor.number, self.size)
        return self._mapping[start:stop]

    def copy_to_memory(self) -> None:
        descriptor = self.open()
        with open(descriptor.number, "rb", buffering=0, closefd=False) as stream:
            data = stream.read()
        self.check(descriptor)
        self._private, self._descriptor = memoryview(data), None

    def release(self) -> None:
        """Give up the descriptor, after securing the bytes if the path no longer leads to them."""
        if self._descriptor and not self.is_at(self.path):
            if self.size >= SMALL_FILE and os.fstat(self._descriptor.number).st_nlink:
                return  # too large to copy, and another name could be used to change it
            with contextlib.suppress(ExternalDataError, OSError):
                self._private = self.view(0, self.size)
        self._descriptor = None


def _metadata(status: os.stat_result) -> tuple[int, ...]:
    return status.st_nlink, status.st_mode, status.st_uid, status.st_gid


class _OpenFiles:
    """The files in use, by real path, and which of them hold a descriptor."""

    def __init__(self) -> None:
        self.by_path: weakref.WeakValueDictionary[str, DataFile] = weakref.WeakValueDictionary()
        self.holders: list[weakref.ref[DataFile]] = []
        self.renew_lock()

    def renew_lock(self) -> None:
        self.lock = threading.RLock()

    def hold(self, file: DataFile, descriptor: Descriptor) -> None:
        with self.lock:
            file._descriptor = descriptor
            self.holders = [ref for ref in self.holders if ref() not in (None, file)]
            self.holders.append(weakref.ref(file))
            if len(self.holders) > MAX_DESCRIPTORS and (oldest := self.holders.pop(0)()):
                oldest.release()


_files = _OpenFiles()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_files.renew_lock)


def open_file(path: str, *, mmap: bool) -> DataFile:
    """Open the regular file at a real path, sharing it with other models that use it."""
    descriptor = Descriptor(path)
    file = DataFile(path, descriptor)
    if not mmap:
        file.copy_to_memory()
        return file
    # A write in the same tick of the clock as the last one would leave the times as they are.
    age = time.time_ns() - file._seen[0].st_ctime_ns
    if 0 <= age < _CLOCK_TICK_NS:
        time.sleep((_CLOCK_TICK_NS - age) / 1e9)
    with _files.lock:
        known = _files.by_path.get(path)
        if known and known.is_unchanged_at(path):
            file = known
        _files.by_path[path] = file
        _files.hold(file, descriptor)
    return file


@contextlib.contextmanager
def outliving(path: str) -> Iterator[None]:
    """Keep models that read from `path` readable, while the block replaces that file."""
    file, descriptor = _files.by_path.get(path), None
    if file and file.is_at(path):
        descriptor = file._descriptor = file.open()
    try:
        yield
    finally:
        if file and descriptor:
            _files.hold(file, descriptor)


class FileBlob(Blob):
    """A range of a file."""

    __slots__ = ("file", "offset")

    def __init__(self, file: DataFile, offset: int, size: int) -> None:
        self.file = file
        self.offset = offset
        self.size = size

    def view(self) -> memoryview:
        return self.file.view(self.offset, self.offset + self.size)

    def read(self, start: int, stop: int) -> bytes | memoryview:
        return self.file.read(self.offset + start, self.offset + stop)

    def identity(self) -> Hashable:
        return id(self.file), self.offset, self.size
