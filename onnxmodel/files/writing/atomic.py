"""Replacing a model and its data files so that the path always holds a whole model.

Everything is first written under temporary names. One rename is atomic but several are not,
so over an existing model the switch takes three steps, each of which leaves a whole model:

1. an interim model, which points at the data's temporary names, takes the path;
2. the data gains its final names, as second links to the same files;
3. the final model takes the path, and the temporary names go.
"""

from __future__ import annotations

import contextlib
import errno
import os
import stat
import sys
from collections.abc import Callable
from typing import BinaryIO

from onnxmodel.errors import ExternalDataError
from onnxmodel.files.system import renaming
from onnxmodel.files.system.locking import locked

Fill = Callable[[BinaryIO], None]
_NO_SYNC = errno.EINVAL, errno.ENOSYS, errno.ENOTSUP, errno.EOPNOTSUPP
_CLOCK_STEPS_NS = 1000, 10**7, 2 * 10**9
_FAR_AHEAD_NS = 3600 * 10**9  # such a date comes of a wrong clock, and is not passed on
_ACCESS_LIST = "system.posix_acl_access"


class Replacement:
    """One save. `data` maps each data file's path to the function that writes it."""

    def __init__(self, target: str, data: dict[str, Fill]) -> None:
        self.target = target
        self.data = data
        self.overwrites = os.path.lexists(target)
        self.needs_interim = self.overwrites and bool(data)
        self.suffix = f".{os.urandom(4).hex()}"
        # The suffix of the data's names that are renamed away; an interim model needs the others.
        self.spare = f"{self.suffix}.tmp" if self.needs_interim else self.suffix
        folder, name = os.path.split(target)
        stem = os.path.join(folder, f".{name[:50]}{self.suffix}")
        self.interim, self.final = f"{stem}.0.tmp", f"{stem}.1.tmp"
        self.created: list[str] = []

    def temporary_names(self) -> list[str]:
        """Every file that a kill could leave behind."""
        data = {path + suffix for path in self.data for suffix in (self.suffix, self.spare)}
        return [self.interim, self.final, *sorted(data)]

    def run(self, model: Callable[[str], Fill], is_current: Callable[[], bool] | None) -> bool:
        """Do it, unless another save has changed what this one was planned for.

        Args:
            model: `model(suffix)` writes a model whose new data files have that name suffix.
            is_current: Whether the old data files that the model relies on are still there.
        """
        with contextlib.ExitStack() as stack:
            try:
                self._prepare(model)
                if self.data or is_current:
                    stack.enter_context(locked(os.path.dirname(self.target)))
                is_overtaken = self._lacks_interim() or (is_current and not is_current())
            except BaseException:
                _remove(self.created)
                raise
            if is_overtaken:
                _remove(self.created)
                return False
            try:
                self._switch()
            finally:
                self._clean_up()
        return True

    def _lacks_interim(self) -> bool:
        """Whether a model has come to the path meanwhile, so that the switch needs three steps."""
        return bool(self.data) and not self.overwrites and os.path.lexists(self.target)

    def _prepare(self, model: Callable[[str], Fill]) -> None:
        for path, fill in self.data.items():
            if os.path.isdir(os.path.dirname(self.target)):
                os.makedirs(os.path.dirname(path), exist_ok=True)
            self._write(path + self.suffix, path, fill)
        self._write(self.final, self.target, model(""))
        if self.needs_interim:
            self._write(self.interim, self.target, model(self.suffix))
            for path in self.data:
                self._link(path + self.suffix, path + self.spare, path)

    def _write(self, temporary: str, destination: str, fill: Fill) -> None:
        try:
            with open(temporary, "xb") as stream:
                self.created.append(temporary)
                self._refuse_second_name(temporary, destination)
                has_forerunner = os.path.isfile(destination) and not os.path.islink(destination)
                _inherit_permissions(temporary, destination if has_forerunner else self.target)
                fill(stream)
                if self.overwrites:  # only then could a power cut lose something
                    _sync(stream)
        except OSError as error:
            if error.errno and error.filename in (None, temporary):
                error.filename = destination
            raise

    def _refuse_second_name(self, temporary: str, destination: str) -> None:
        """Only the disk can tell whether it takes `M.onnx` for `m.onnx`, once there is one."""
        if temporary == destination + self.suffix and os.path.lexists(self.target + self.suffix):
            name = os.path.basename(destination)
            raise ExternalDataError(f"{name!r} is the model itself; choose another name")

    def _link(self, existing: str, new: str, destination: str) -> None:
        try:
            os.link(existing, new)
            self.created.append(new)
        except (AttributeError, OSError):  # a system or a disk without hard links
            import shutil

            with open(existing, "rb") as source:
                self._write(new, destination, lambda stream: shutil.copyfileobj(source, stream))

    def _switch(self) -> None:
        for path in self.data:
            for name in {path + self.suffix, path + self.spare}:
                _date_after(name, path)
        if self.needs_interim:
            renaming.replace(self.interim, self.target)
        for path in self.data:
            renaming.replace(path + self.spare, path)
        renaming.replace(self.final, self.target)

    def _clean_up(self) -> None:
        # What happened is read from the disk, since an interrupt can come between any two lines.
        doomed = set(self.created)
        if os.path.lexists(self.final):
            # The switch stopped short, and no model refers to the data that got its final name.
            doomed |= {path for path in self.data if not os.path.lexists(path + self.spare)}
            if self.needs_interim and not os.path.lexists(self.interim):
                # The interim model has the path, and needs its data.
                doomed -= {path + self.suffix for path in self.data}
        _remove(sorted(doomed))


def _sync(stream: BinaryIO) -> None:
    stream.flush()
    try:
        os.fsync(stream.fileno())
    except OSError as error:
        if error.errno not in _NO_SYNC:
            raise


def _date_after(temporary: str, destination: str) -> None:
    """New data may get the old data's size and number, so its time at least must differ."""
    with contextlib.suppress(OSError):
        new, old = os.lstat(temporary), os.lstat(destination)
        if 0 <= old.st_mtime_ns - new.st_mtime_ns < _FAR_AHEAD_NS:
            # Disks keep time more or less finely, so take the least step that shows.
            for step in _CLOCK_STEPS_NS:
                os.utime(temporary, ns=(new.st_atime_ns, old.st_mtime_ns + step))
                if os.lstat(temporary).st_mtime_ns > old.st_mtime_ns:
                    return


def _inherit_permissions(temporary: str, destination: str) -> None:
    """Pass on as much of who may use a file as this user and this disk allow."""
    try:
        old = os.lstat(destination)
    except OSError:
        return
    if not stat.S_ISREG(old.st_mode):
        return
    if sys.platform != "win32":
        with contextlib.suppress(OSError):
            os.chown(temporary, -1, old.st_gid)  # any member of the group may
            os.chown(temporary, old.st_uid, -1)  # only root may
    if sys.platform == "linux":
        with contextlib.suppress(OSError):
            os.setxattr(temporary, _ACCESS_LIST, os.getxattr(destination, _ACCESS_LIST))
    with contextlib.suppress(OSError):
        os.chmod(temporary, old.st_mode & 0o777)


def _remove(paths: list[str]) -> None:
    for path in paths:
        renaming.remove(path)
