"""Where a `location` may lead. The rule is onnxruntime's, and holds for reading and writing.

The Hugging Face cache needs a rule of its own. A model's folder there holds only links:

    <cache>/<repository>/snapshots/<revision>/...     links to one of the next two
    <cache>/<repository>/blobs/<hash>                 a file, or a link to the next
    <cache>/blobs/<two digits>/<hash>                 a file that repositories share

A model may follow the links beside it to those files. It may not name such a file itself.
"""

from __future__ import annotations

import errno
import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from onnxmodel.errors import ExternalDataError
from onnxmodel.files.system.identity import is_irregular

StrPath = str | os.PathLike[str]
_ABSOLUTE = re.compile(r"[/\\]|[A-Za-z]:[/\\]")
_URL = re.compile(r"[\w+.:-]{2,}:(?=/)")  # pathlib leaves one slash; a drive has one letter
_SHARED_BLOB = re.compile(r"(?P<cache>.*)[/\\]blobs[/\\][0-9a-f]{2}[/\\][^/\\]+", re.S)


def anchored(path: StrPath) -> str:
    """An absolute path with its folder resolved. The last part may still be a link."""
    folder, name = os.path.split(os.fsdecode(path))
    return os.path.join(os.path.realpath(folder or "."), name)


def is_url(path: StrPath) -> bool:
    """Whether a path is a URL, and not in a folder that is named like a scheme."""
    scheme = _URL.match(os.fsdecode(path))
    return scheme is not None and not os.path.lexists(scheme[0])


def refuse_url(path: StrPath) -> None:
    """The error does not quote the URL, which may hold a password or a token."""
    if is_url(path):
        advice = "pass the stream that fsspec.open(url) gives"
        raise FileNotFoundError(errno.ENOENT, f"expected a local path, got a URL; {advice}")


def lies_under(path: str, folder: str) -> bool:
    return path == folder or path.startswith(os.path.join(folder, ""))


def _snapshots_around(folder: str) -> Iterator[str]:
    """Each `snapshots/<revision>` that a folder is, or lies in."""
    while (above := os.path.dirname(folder)) != folder:
        if os.path.basename(above) == "snapshots":
            yield folder
        folder = above


class Folder(NamedTuple):
    """The folder that locations are joined to, and the other one that links may lead into."""

    path: str
    linked: str

    @classmethod
    def of_model(cls, model_path: str) -> Folder:
        return cls(os.path.dirname(model_path), os.path.dirname(os.path.realpath(model_path)))

    def resolve(self, location: str) -> str:
        """The real path of a data file, if it is one that a model may name."""
        if not location or "\0" in location:
            raise ExternalDataError(f"the location {location!r} is not a file name")
        if _ABSOLUTE.match(location):
            raise ExternalDataError(f"the location {location!r} must be relative to the model")
        path = os.path.join(self.path, location)
        real = os.path.realpath(path)
        is_inside = any(lies_under(real, folder) for folder in self)
        if not (is_inside or self._is_link_of_cache(anchored(path), real)):
            raise ExternalDataError(f"the location {location!r} leads outside the model's folder")
        return real

    def _is_link_of_cache(self, link: str, real: str) -> bool:
        """Whether `link` is one of the model's own, and `real` a blob of the model's cache."""
        if not os.path.islink(link):
            return False
        shared = _SHARED_BLOB.fullmatch(real)
        for snapshot in _snapshots_around(self.path):
            repository = os.path.dirname(os.path.dirname(snapshot))
            is_own_blob = os.path.dirname(real) == os.path.join(repository, "blobs")
            is_shared_blob = shared and shared["cache"] == os.path.dirname(repository)
            if lies_under(link, snapshot) and (is_own_blob or is_shared_blob):
                return True
        # Links from elsewhere into the cache: the model's own link says which cache is meant.
        return bool(shared and lies_under(link, self.path) and shared["cache"] == self._cache())

    def _cache(self) -> str | None:
        """The cache that the model's file is a blob of, if it is one."""
        above, name = os.path.split(self.linked)
        is_blob = "blobs" in (name, os.path.basename(above))  # in either kind of store
        return os.path.dirname(above) if is_blob and self.linked != self.path else None

    def destination(self, location: str) -> str:
        """The path to write a data file to. A link there is replaced, never followed."""
        real = self.resolve(location)
        path = anchored(os.path.join(self.path, location))
        if not lies_under(path, self.path):
            raise ExternalDataError(f"the location {location!r} leads outside the model's folder")
        if location.endswith("/") or is_irregular(real):
            raise ExternalDataError(f"the location {location!r} is not a regular file")
        return path

    def portable(self, location: str) -> str:
        """A location to write to, spelled with no `..`, which `onnx` refuses."""
        if is_url(location):
            raise ExternalDataError("the location must be relative to the model, not a URL")
        path = self.destination(location)
        if ".." in location.split("/"):
            location = os.path.relpath(path, self.path).replace(os.sep, "/")
        if ".." in re.split(r"[/\\]", location):
            raise ExternalDataError(f"the location {location!r} has '..', which onnx refuses")
        return location
