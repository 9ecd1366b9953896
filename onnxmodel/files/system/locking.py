"""A lock on a folder, between threads and processes. It is held only for a few renames.

The lock is `flock` on the folder itself, which leaves nothing behind and ends with its process.
Where that cannot be had, it is a file that only one process can create. A thread that holds a
folder's lock may take it again.
"""

from __future__ import annotations

import contextlib
import errno
import os
import sys
import threading
import time
from collections.abc import Iterator

from onnxmodel.errors import warn

_LOCK_FILE = ".onnxmodel.lock"
_ABANDONED = 30  # seconds, after which a lock file is taken to be that of a dead process
_QUIET = 2  # seconds that pass before a wait is spoken of
_PATIENCE = 20  # seconds, after which a save gives up
_PAUSE = 0.002


class _Held(threading.local):
    def __init__(self) -> None:
        self.folders: set[str] = set()


_held = _Held()


class _Wait:
    """The time that is spent on getting one lock."""

    def __init__(self, folder: str, is_needed: bool) -> None:
        self.folder = folder
        self.is_needed = is_needed
        self.start = time.monotonic()
        self.has_spoken = False

    def goes_on(self, patience: float) -> bool:
        """Pause after a failed try, and say whether to try again."""
        time.sleep(_PAUSE)
        waited = time.monotonic() - self.start
        if waited < _QUIET or not self.is_needed:
            return waited < _QUIET
        if waited >= patience:
            reason = (
                f"nothing was saved, as this folder stayed locked for {patience:g} seconds; "
                "end the program that holds the lock, such as flock, or save to another folder"
            )
            raise TimeoutError(errno.ETIMEDOUT, reason, self.folder)
        if not self.has_spoken:
            self.has_spoken = True
            holder = f"another program to unlock the folder {self.folder!r}"
            warn(f"waiting up to {patience:g} seconds for {holder}", UserWarning)
        return True


@contextlib.contextmanager
def locked(folder: str, *, is_needed: bool = True) -> Iterator[None]:
    """Hold the lock, or raise `TimeoutError`. If it is not needed, soon go on without it."""
    with contextlib.ExitStack() as stack:
        if folder not in _held.folders:
            wait = _Wait(folder, is_needed)
            try:
                _lock_folder(folder, wait, stack)
            except TimeoutError:
                raise
            except (ImportError, OSError):  # Windows and some network disks
                _lock_by_file(os.path.join(folder, _LOCK_FILE), wait, stack)
            stack.callback(_held.folders.discard, folder)
            _held.folders.add(folder)
        yield


def _lock_folder(folder: str, wait: _Wait, stack: contextlib.ExitStack) -> None:
    if sys.platform == "win32":
        raise OSError
    import fcntl

    descriptor = os.open(folder, os.O_RDONLY)
    stack.callback(os.close, descriptor)
    while True:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            if not wait.goes_on(_PATIENCE):
                return
        else:
            stack.callback(fcntl.flock, descriptor, fcntl.LOCK_UN)  # a fork may share it
            return


def _lock_by_file(path: str, wait: _Wait, stack: contextlib.ExitStack) -> None:
    vanishes = getattr(os, "O_TEMPORARY", 0)  # Windows then removes it even if we are killed
    refusals = 0
    while refusals < 50:
        try:
            descriptor = os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY | vanishes)
        except FileExistsError:
            refusals = 0
            _break_if_abandoned(path)
        except PermissionError:  # the last holder is removing it, or nobody can write here
            refusals += 1
        except OSError:
            return
        else:
            if not vanishes:
                stack.callback(_remove, path)
            stack.callback(os.close, descriptor)
            return
        if not wait.goes_on(_ABANDONED + _PATIENCE):  # a dead process's lock is outlasted
            return


def _break_if_abandoned(path: str) -> None:
    with contextlib.suppress(OSError):
        if abs(time.time() - os.stat(path).st_mtime) > _ABANDONED:
            _remove(path)


def _remove(path: str) -> None:
    with contextlib.suppress(FileNotFoundError):
        os.unlink(path)
