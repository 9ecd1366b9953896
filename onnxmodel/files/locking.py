"""A lock on a folder, between threads and processes. It is held only for a few renames."""

from __future__ import annotations

import contextlib
import math
import os
import sys
import threading
import time
from collections.abc import Iterator

_LOCK_FILE = ".onnxmodel.lock"
_ABANDONED = 30  # seconds, after which a lock file is taken to be that of a dead process
_PAUSE = 0.002


class _Held(threading.local):
    def __init__(self) -> None:
        self.folders: set[str] = set()


_held = _Held()


@contextlib.contextmanager
def locked(folder: str, patience: float = math.inf) -> Iterator[None]:
    """Wait for the lock for at most `patience` seconds, and then go on without it."""
    with contextlib.ExitStack() as stack:
        if folder not in _held.folders:
            deadline = time.monotonic() + patience
            try:
                _lock_folder(folder, deadline, stack)
            except (ImportError, OSError):  # Windows and some network disks
                _lock_by_file(os.path.join(folder, _LOCK_FILE), deadline, stack)
            stack.callback(_held.folders.discard, folder)
            _held.folders.add(folder)
        yield


def _lock_folder(folder: str, deadline: float, stack: contextlib.ExitStack) -> None:
    if sys.platform == "win32":
        raise OSError
    import fcntl

    descriptor = os.open(folder, os.O_RDONLY)
    stack.callback(os.close, descriptor)
    while time.monotonic() < deadline:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | (fcntl.LOCK_NB if deadline < math.inf else 0))
        except BlockingIOError:
            time.sleep(_PAUSE)
        else:
            stack.callback(fcntl.flock, descriptor, fcntl.LOCK_UN)  # a fork may share it
            return


def _lock_by_file(path: str, deadline: float, stack: contextlib.ExitStack) -> None:
    vanishes = getattr(os, "O_TEMPORARY", 0)  # Windows then removes it even if we are killed
    refusals = 0
    while time.monotonic() < deadline and refusals < 50:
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
        time.sleep(_PAUSE)


def _break_if_abandoned(path: str) -> None:
    with contextlib.suppress(OSError):
        if abs(time.time() - os.stat(path).st_mtime) > _ABANDONED:
            _remove(path)


def _remove(path: str) -> None:
    with contextlib.suppress(FileNotFoundError):
        os.unlink(path)
