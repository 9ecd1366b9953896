"""Replacing a model and its data files so that the path always holds a whole model.

Everything is first written under temporary names. One rename is atomic but several are not,
so over an existing model the switch takes three steps, each of which leaves a whole model:

1. an interim model, which points at the data's temporary names, takes the path;
2. the data gains its final names, as second links to the same files;
3. the final model takes the path, and the temporary names go.
"""

from __future__ import annotations

import contextlib
import os
import stat
from collections.abc import Callable, Iterator
from typing import BinaryIO

from onnxmodel.files.data_file import outliving

Fill = Callable[[BinaryIO], None]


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

    def run(self, model: Callable[[str], Fill]) -> None:
        """Do it. `model(suffix)` writes a model whose new data files have that name suffix."""
        try:
            self._prepare(model)
        except BaseException:
            _remove(self.created)
            raise
        try:
            with _locked(os.path.dirname(self.target)) if self.data else contextlib.nullcontext():
                self._switch()
        finally:
            self._clean_up()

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
                _inherit_permissions(temporary, self.target)
                _inherit_permissions(temporary, destination)
                fill(stream)
                if self.overwrites:  # only then could a power cut lose something
                    stream.flush()
                    os.fsync(stream.fileno())
        except OSError as error:
            if error.errno and error.filename in (None, temporary):
                error.filename = destination
            raise

    def _link(self, existing: str, new: str, destination: str) -> None:
        try:
            os.link(existing, new)
            self.created.append(new)
        except OSError:  # a file system without hard links
            import shutil

            with open(existing, "rb") as source:
                self._write(new, destination, lambda stream: shutil.copyfileobj(source, stream))

    def _switch(self) -> None:
        if self.needs_interim:
            _replace(self.interim, self.target)
        for path in self.data:
            _replace(path + self.spare, path)
        _replace(self.final, self.target)

    def _clean_up(self) -> None:
        # What happened is read from the disk, since an interrupt can come between any two lines.
        doomed = set(self.created)
        if os.path.lexists(self.final):
            doomed |= {path for path in self.data if not os.path.lexists(path + self.spare)}
            if self.needs_interim and not os.path.lexists(self.interim):
                doomed -= {path + self.suffix for path in self.data}
        _remove(sorted(doomed))


@contextlib.contextmanager
def _locked(folder: str) -> Iterator[None]:
    """Keep two saves to one folder from mixing their renames, where the system has such locks."""
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(ImportError, OSError):
            import fcntl

            descriptor = os.open(folder, os.O_RDONLY)
            stack.callback(os.close, descriptor)
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            stack.callback(fcntl.flock, descriptor, fcntl.LOCK_UN)  # a fork may share it
        yield


def _inherit_permissions(temporary: str, destination: str) -> None:
    with contextlib.suppress(OSError):  # there is no such file, or no permissions on this disk
        if stat.S_ISREG(mode := os.lstat(destination).st_mode):
            os.chmod(temporary, mode & 0o777)


def _replace(source: str, destination: str) -> None:
    with outliving(destination):
        os.replace(source, destination)


def _remove(paths: list[str]) -> None:
    for path in paths:
        with contextlib.suppress(OSError):
            os.unlink(path)
