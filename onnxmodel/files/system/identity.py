"""Which file is which. One file may have many paths, as on a disk that ignores letter case."""

from __future__ import annotations

import os
import stat
import unicodedata
from collections.abc import Hashable


def folded(path: str) -> str:
    """The path as a disk that ignores case and the composition of accents sees it."""
    return path.lower() if path.isascii() else unicodedata.normalize("NFC", path).casefold()


def entry_at(path: str) -> Hashable:
    """What two paths share exactly when replacing one replaces the other.

    A link, hard or symbolic, is an entry of its own. A path that leads nowhere stands for itself.
    """
    try:
        status = os.lstat(path)
        if status.st_nlink == 1 and status.st_ino:  # some network disks number no files
            return status.st_dev, status.st_ino
        folder, name = os.path.split(path)
        return status.st_dev, status.st_ino, os.stat(folder).st_ino or folded(folder), folded(name)
    except (OSError, ValueError):
        return path


def same_entry(a: str, b: str) -> bool:
    return a == b or entry_at(a) == entry_at(b)


def same_file(a: os.stat_result, b: os.stat_result) -> bool:
    """Wine gives an open file the device 0 once it has been renamed."""
    return a.st_ino == b.st_ino and (a.st_dev == b.st_dev or 0 in (a.st_dev, b.st_dev))


def is_irregular(path: str) -> bool:
    """Whether something other than a file is there. One look, as a save may move a file aside."""
    try:
        return not stat.S_ISREG(os.stat(path).st_mode)
    except (OSError, ValueError):
        return False


def stamp(status: os.stat_result) -> tuple[int, ...]:
    """Knows a file after a rename, and does not take a later one with its number for it."""
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns


def stamp_at(path: str) -> tuple[int, ...] | None:
    try:
        return stamp(os.lstat(path))
    except OSError:
        return None
