"""Where a `location` may lead. The rule is onnxruntime's, and holds for reading and writing."""

from __future__ import annotations

import os
import re
from typing import NamedTuple

from onnxmodel.errors import ExternalDataError
from onnxmodel.files.identity import is_irregular

StrPath = str | os.PathLike[str]
_ABSOLUTE = re.compile(r"[/\\]|[A-Za-z]:[/\\]")


def anchored(path: StrPath) -> str:
    """An absolute path with its folder resolved. The last part may still be a link."""
    folder, name = os.path.split(os.fsdecode(path))
    return os.path.join(os.path.realpath(folder or "."), name)


def lies_under(path: str, folder: str) -> bool:
    return path == folder or path.startswith(os.path.join(folder, ""))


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
        real = os.path.realpath(os.path.join(self.path, location))
        if not any(lies_under(real, folder) for folder in self):
            raise ExternalDataError(f"the location {location!r} leads outside the model's folder")
        return real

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
        path = self.destination(location)
        if ".." in location.split("/"):
            location = os.path.relpath(path, self.path).replace(os.sep, "/")
        if ".." in re.split(r"[/\\]", location):
            raise ExternalDataError(f"the location {location!r} has '..', which onnx refuses")
        return location
