"""Removing what a killed save left behind, which may take as much room as the model.

Before it writes, a save lists its temporary names in a hidden journal beside the model. It holds a
shared `flock` on the journal until it ends, and the system lets go of that if it is killed. So a
save that gets the lock to itself knows that every listed file is a dead one's. It looks before it
starts, since it may need the room, and again at its end, when it removes the journal too.

The journal is a courtesy. Where it cannot be kept, the save goes on, and its files are not listed.
"""

from __future__ import annotations

import contextlib
import os
import re
import sys
import time
import zlib
from collections.abc import Callable, Container, Iterator

from onnxmodel.files.external.locations import anchored, lies_under
from onnxmodel.files.system import renaming

assert sys.platform != "win32"
import fcntl  # noqa: E402

InUse = Callable[[], Container[str] | None]
"""Gives the data files that the model at the path needs, or `None` if that cannot be told."""

_TEMPORARY = re.compile(r".+\.[0-9a-f]{8}((\.[01])?\.tmp)?", re.S)
_PAUSES = 0.001, 0.01, 0.1, 1  # seconds; another save may be removing leftovers


@contextlib.contextmanager
def journal_of(target: str, names: list[str], in_use: InUse) -> Iterator[None]:
    """List `names` while the block saves to `target`, and remove what dead saves have listed."""
    journal = _Journal(target, in_use)
    try:
        with contextlib.suppress(OSError):
            journal.begin(names)
        yield
    finally:
        with contextlib.suppress(OSError):
            journal.end()


class _Journal:
    def __init__(self, target: str, in_use: InUse) -> None:
        self.in_use = in_use
        self.folder, name = os.path.split(target)
        # A long name is cut short, so a number tells it from others with the same start.
        number = zlib.crc32(os.fsencode(name))
        self.path = os.path.join(self.folder, f".{name[:50]}.{number}.saving")
        self.number = -1

    def begin(self, names: list[str]) -> None:
        lines = [os.fsencode(name[len(self.folder) :].lstrip(os.sep)) for name in names]
        flags = os.O_RDWR | os.O_CREAT | os.O_APPEND | os.O_NOFOLLOW | os.O_NONBLOCK
        for pause in _PAUSES:
            self._close()
            self.number = os.open(self.path, flags, 0o666)
            if self._lock(fcntl.LOCK_EX):
                self._sweep()
            if self._lock(fcntl.LOCK_SH):
                os.write(self.number, b"\0" + b"\0".join(lines))
                return
            time.sleep(pause)

    def end(self) -> None:
        if self.number < 0:
            return
        try:
            try:
                fcntl.flock(self.number, fcntl.LOCK_UN)  # a fork may share it
                is_done = self._lock(fcntl.LOCK_EX) and self._sweep()
            except OSError:  # a disk that has no locks, and so no use for a journal
                is_done = True
            if is_done:
                os.unlink(self.path)
        finally:
            self._close()

    def _close(self) -> None:
        number, self.number = self.number, -1
        if number >= 0:
            os.close(number)

    def _lock(self, kind: int) -> bool:
        """It counts only while this is the journal, and not one that was just removed."""
        try:
            fcntl.flock(self.number, kind | fcntl.LOCK_NB)
            return os.path.samestat(os.fstat(self.number), os.lstat(self.path))
        except (BlockingIOError, FileNotFoundError):
            return False

    def _sweep(self) -> bool:
        os.lseek(self.number, 0, os.SEEK_SET)
        listed = os.read(self.number, os.fstat(self.number).st_size)
        return _remove_unused(self.folder, os.fsdecode(listed).split("\0"), self.in_use)


def _remove_unused(folder: str, names: list[str], in_use: InUse) -> bool:
    """Remove the temporary files among `names`, and say whether none is left."""
    found = [os.path.join(folder, name) for name in names if _TEMPORARY.fullmatch(name)]
    paths = [anchored(path) for path in found if os.path.lexists(path)]
    paths = [path for path in paths if lies_under(path, folder)]
    # A kill in the middle of the switch leaves a model that reads from its data's temporary names.
    needed = () if all(path.endswith(".tmp") for path in paths) else in_use()
    for path in paths:
        if path.endswith(".tmp") or (needed is not None and path not in needed):
            renaming.remove(path)
    return not any(map(os.path.lexists, paths))
