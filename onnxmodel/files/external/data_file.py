"""Files that weights are left in, guarded against changing underneath us.

Touching a mapping of a file that has been truncated kills the process. So the library itself
never does: it copies with `pread`, and checks afterwards that the file is as it was loaded.
Only arrays handed to the caller are views of the mapping, after the same check. On Windows
they are copies, since a mapped file cannot be deleted there.

The most recent files keep a descriptor, which follows them through a rename or a delete.
Older ones give theirs up and are found again by path.
"""

from __future__ import annotations

import contextlib
import errno
import os
import re
import stat
import sys
import threading
import time
import weakref
from collections.abc import Hashable, Iterator

from onnxmodel.errors import ExternalDataError
from onnxmodel.files.system.descriptor import Descriptor
from onnxmodel.files.system.identity import folded, same_file, stamp
from onnxmodel.ir.blob import Blob

MAX_DESCRIPTORS = 32
SMALL_FILE = 1 << 18
"""Below this size a file is copied to memory instead of being mapped."""
_CLOCK_TICK_NS = 10_000_000
_INTERIM = re.compile(r".*\.[0-9a-f]{8}", re.S)  # the name that data has while a save switches
_GONE = errno.ENOENT, errno.ESTALE  # what such disks say of an open file that was removed
_WINDOWS = sys.platform == "win32"


class DataFile:
    """One file, as it was when it was first opened."""

    def __init__(self, path: str, descriptor: Descriptor) -> None:
        status = descriptor.status()
        if not stat.S_ISREG(status.st_mode):
            raise ExternalDataError(f"{path!r} is not a regular file")
        self.path = path
        self.size, self.stamp = status.st_size, stamp(status)
        self._seen = status, True  # and whether the path led to it
        self._descriptor: Descriptor | None = descriptor
        self._mapping: memoryview | None = None
        self._private: memoryview | None = None  # set once no other program can reach the bytes
        self.is_saved_over = False

    def is_at(self, path: str) -> bool:
        try:
            return os.path.samestat(os.stat(path), self._seen[0])
        except OSError:
            return False

    def is_unchanged_at(self, path: str) -> bool:
        try:
            # Not by `stat`, whose change time means another thing than `fstat`'s on Windows.
            self.check(Descriptor(path))
        except (OSError, ExternalDataError):
            return False
        return True

    def _changed(self, how: str) -> ExternalDataError:
        if self.is_saved_over:  # FUSE and network disks may show an open file the new contents
            return ExternalDataError(
                f"{self.path!r} was saved over after it was loaded, and this disk did not keep its "
                "old contents; load it again, or load with mmap=False to go on using a model "
                "after saving over its files"
            )
        return ExternalDataError(f"{self.path!r} was {how} after it was loaded; load it again")

    def check(self, descriptor: Descriptor) -> None:
        """Raise `ExternalDataError` unless the open file is as it was loaded."""
        if not self._looks_the_same(descriptor):
            time.sleep(_CLOCK_TICK_NS / 1e9)  # a rename or a delete may be half done
            if not self._looks_the_same(descriptor):
                raise self._changed("changed")

    def _looks_the_same(self, descriptor: Descriptor) -> bool:
        then, was_at_path = self._seen
        try:
            now = descriptor.status()
        except OSError as error:
            if error.errno not in _GONE:
                raise
            raise self._changed("removed") from None
        if not same_file(now, then):
            raise self._changed("replaced")
        if (now.st_size, now.st_mtime_ns) != (self.size, then.st_mtime_ns):
            raise self._changed("changed")
        if now.st_ctime_ns == then.st_ctime_ns or _WINDOWS:
            return True
        # A writer can put the modification time back, but not this one. It also moves on a
        # rename, link or chmod, so it counts only when nothing of that kind explains it.
        at_path = self.is_at(self.path)
        is_in_a_save = now.st_nlink == 2 and _INTERIM.fullmatch(self.path)
        is_gone = now.st_nlink == 0
        is_explained = at_path != was_at_path or _metadata(now) != _metadata(then)
        if not (is_explained or is_in_a_save or is_gone):
            return False
        self._seen = now, at_path
        return True

    def settle(self, descriptor: Descriptor) -> None:
        """Wait out the clock's tick in which the file last changed, as a write in it is unseen."""
        age = time.time_ns() - self._seen[0].st_ctime_ns
        if 0 <= age < _CLOCK_TICK_NS:
            time.sleep((_CLOCK_TICK_NS - age) / 1e9)
            if stamp(now := descriptor.status()) == self.stamp:
                self._seen = now, self.is_at(self.path)

    def open(self) -> Descriptor:
        try:
            return self._descriptor or Descriptor(self.path)
        except FileNotFoundError:
            raise self._changed("removed") from None
        except OSError as error:
            raise ExternalDataError(f"cannot open {self.path!r}: {error.strerror}") from None

    def read(self, start: int, stop: int) -> bytes | memoryview:
        if self._private is not None:
            return self._private[start:stop]
        descriptor = self.open()
        try:
            data = descriptor.read(start, stop)
            self.check(descriptor)
        except OSError as error:
            if self.is_saved_over or error.errno in _GONE:
                raise self._changed("removed") from None
            raise ExternalDataError(f"cannot read {self.path!r}: {error.strerror}") from None
        if len(data) < stop - start:
            raise self._changed("truncated")
        return data

    def read_into(self, target: memoryview, start: int) -> None:
        """Like `read`, with one copy less. Whatever is unusual or fails is left to `read`."""
        descriptor = self._descriptor
        with contextlib.suppress(OSError):
            if self._private is None and descriptor and descriptor.fill(target, start):
                self.check(descriptor)
                return
        target[:] = self.read(start, start + len(target))

    def view(self, start: int, stop: int) -> memoryview:
        mapping = None if self._private is not None else self._mapped()
        return memoryview(self.read(start, stop)) if mapping is None else mapping[start:stop]

    def _mapped(self) -> memoryview | None:
        if self.size < SMALL_FILE or _WINDOWS:
            return None
        descriptor = self.open()
        self.check(descriptor)
        if sys.platform != "win32" and self._mapping is None:
            from onnxmodel.files.system.mapping import map_file

            with contextlib.suppress(OSError):  # some mounts cannot map
                self._mapping = map_file(descriptor.number, self.size)
        return self._mapping

    def copy_to_memory(self) -> None:
        descriptor = self.open()
        with open(descriptor.number, "rb", buffering=0, closefd=False) as stream:
            data = stream.read()
        self.check(descriptor)
        self._private, self._descriptor = memoryview(data), None

    def release(self) -> None:
        """Give up the descriptor, after securing the bytes if the path no longer leads to them."""
        descriptor = self._descriptor
        if descriptor and not self.is_at(self.path):
            with contextlib.suppress(ExternalDataError, OSError):
                if self.size < SMALL_FILE:
                    self._private = self.view(0, self.size)
                elif descriptor.status().st_nlink or self._mapped() is None:
                    return  # too large to copy, and a mapping is unsafe or cannot be had
                else:
                    self._private = self._mapping
        self._descriptor = None


def _metadata(status: os.stat_result) -> tuple[int, ...]:
    return status.st_nlink, status.st_mode, status.st_uid, status.st_gid


class _OpenFiles:
    """The files in use, by number and path, and which of them hold a descriptor."""

    def __init__(self) -> None:
        self.known = weakref.WeakValueDictionary[tuple[int, str], DataFile]()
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


def open_file(path: str, descriptor: Descriptor, *, mmap: bool) -> DataFile:
    """The regular file at a real path, shared with other models that use it."""
    file = DataFile(path, descriptor)
    if not mmap:
        file.copy_to_memory()
        return file
    file.settle(descriptor)
    key = descriptor.status().st_ino, folded(path)
    with _files.lock:
        # Take the one that is open already, unless the file has changed since.
        if (known := _files.known.get(key)) and known.path == path:
            with contextlib.suppress(ExternalDataError):
                known.check(descriptor)
                file = known
        _files.known[key] = file
        _files.hold(file, descriptor)
    return file


@contextlib.contextmanager
def outliving(path: str) -> Iterator[None]:
    """Keep models that read from `path` readable, while the block replaces that file."""
    file, descriptor = None, None
    with contextlib.suppress(OSError, ExternalDataError):
        if file := _files.known.get((os.lstat(path).st_ino, folded(path))):
            # A descriptor that is open before the rename keeps the old contents in reach.
            file.check(opened := file.open())
            descriptor = file._descriptor = opened
    try:
        yield
        if file and descriptor:
            file.is_saved_over = True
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
