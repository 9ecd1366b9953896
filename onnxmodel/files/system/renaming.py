"""Replacing and removing files on systems that refuse to, while they are open or read-only."""

from __future__ import annotations

import contextlib
import errno
import os
import stat
import sys
import time

from onnxmodel.files.external.data_file import outliving
from onnxmodel.files.system.locking import locked

_IN_USE = errno.EACCES, errno.EBUSY, errno.ETXTBSY, errno.EPERM
_NO_RENAME = errno.ENOSYS, errno.EOPNOTSUPP, errno.ENOTSUP, errno.EXDEV, errno.EPERM, errno.EINVAL
_PAUSES = 0, 0.01, 0.03, 0.1, 0.3  # seconds; a virus scanner holds a new file for a moment


def replace(source: str, destination: str) -> None:
    """Rename over a file. Models that read from the old one can still do so."""
    try:
        with outliving(destination):
            try:
                os.replace(source, destination)
            except OSError as error:
                if error.errno not in _IN_USE or not os.path.lexists(source):
                    raise
                _replace_in_use(source, destination)
    except OSError as error:
        raise _explained(error, destination) from None


def _explained(error: OSError, destination: str) -> OSError:
    if error.errno in _NO_RENAME:
        advice = "if this disk cannot rename, load with mmap=False and save to an open stream"
    elif error.errno in _IN_USE:
        advice = "if the file is in use, close it; if a loaded model uses it, load with mmap=False"
    else:
        return error
    return OSError(error.errno, f"{error.strerror}; {advice}", destination)


def _replace_in_use(source: str, destination: str) -> None:
    with locked(os.path.dirname(destination)):
        for pause in _PAUSES:
            time.sleep(pause)
            try:
                return _replace_in_steps(source, destination)
            except OSError as error:
                if error.errno not in _IN_USE or pause == _PAUSES[-1]:
                    raise


def _replace_in_steps(source: str, destination: str) -> None:
    """Windows renames an open file, but as a rule not over one. So that is moved aside first."""
    if not os.path.isfile(destination):
        return os.replace(source, destination)
    if sys.platform == "win32":
        from onnxmodel.files.system.windows import replace_open

        if replace_open(source, destination):
            return None
    aside = f"{destination}.{os.urandom(4).hex()}.old"
    try:
        os.replace(destination, aside)
        os.replace(source, destination)
    finally:
        if os.path.lexists(destination):
            _discard(aside)
        elif os.path.lexists(aside):
            os.replace(aside, destination)


def remove(path: str) -> None:
    """Remove a file of our own making, if that can be done."""
    with contextlib.suppress(OSError), outliving(path):
        _discard(path)


def _discard(path: str) -> None:
    with contextlib.suppress(OSError):
        if sys.platform == "win32":
            return _discard_on_windows(path)
        try:
            os.unlink(path)
        except PermissionError:  # a Windows share keeps a file that is read-only
            os.chmod(path, stat.S_IMODE(os.stat(path).st_mode) | stat.S_IWRITE)
            os.unlink(path)


if sys.platform == "win32":

    def _discard_on_windows(path: str) -> None:
        import tempfile

        from onnxmodel.files.system.windows import remove_stubborn

        # A file that is open may keep its name until it is closed, so it goes out of sight.
        with contextlib.suppress(OSError):
            os.rename(path, hidden := os.path.join(tempfile.gettempdir(), os.urandom(8).hex()))
            path = hidden
        try:
            os.unlink(path)
        except PermissionError:
            remove_stubborn(path)
