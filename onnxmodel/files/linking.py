"""Tying a loaded model's external tensors to their files, without reading them.

A tensor whose bytes cannot be had is tied to the reason instead, so the model still opens.
"""

from __future__ import annotations

import os
from typing import TypeVar

from onnxmodel.codec.source import Source
from onnxmodel.errors import ExternalDataError, MissingDataError
from onnxmodel.files.data_file import DataFile, FileBlob, open_file
from onnxmodel.files.locations import Folder, StrPath
from onnxmodel.ir import storage
from onnxmodel.ir.blob import Blob, Origin, Unavailable
from onnxmodel.ir.internals import link_of, with_link
from onnxmodel.ir.record import Message
from onnxmodel.ir.tensor import Tensor
from onnxmodel.ir.traversal import transform, walk

M = TypeVar("M", bound=Message)


def reference(tensor: Tensor) -> dict[str, str]:
    return {entry.key: entry.value for entry in tensor.external_data}


def location_of(tensor: Tensor) -> str:
    return reference(tensor).get("location", "")


def link(
    obj: M, source: Source, owner: str | None, moved_to: StrPath | None, mmap: bool, verify: bool
) -> M:
    """Tie the external tensors in `obj`, which was read from the file `owner` if from any."""
    if not source.may_have_external:
        return obj
    external = [tensor for tensor in walk(obj, Tensor) if tensor.data_location]
    if external and (owner is not None or moved_to is not None):
        locations = list(dict.fromkeys(map(location_of, external)))
        obj = transform(obj, Tensor, _Linker(owner, locations, moved_to, mmap).link)
    if external and verify:
        _verify_checksums(obj)
    return obj


class _Linker:
    def __init__(
        self, owner: str | None, locations: list[str], moved_to: StrPath | None, mmap: bool
    ) -> None:
        self.mmap = mmap
        self.moved_to = None if moved_to is None else os.path.realpath(moved_to)
        self.folder = Folder.of_model(owner) if owner else None
        if self.moved_to and os.path.isdir(self.moved_to):
            self.folder = Folder(
                self.moved_to, self.folder.linked if self.folder else self.moved_to
            )
        elif self.moved_to:
            self.folder = None
            if len(locations) > 1 and os.path.exists(self.moved_to):
                raise ExternalDataError(
                    f"the model has {len(locations)} data files, so external_data must be their "
                    f"folder, not the one file {self.moved_to!r}"
                )
        self.files = {location: self._open(location) for location in locations}
        opened = (file.path for file in self.files.values() if isinstance(file, DataFile))
        self.origin = Origin(owner, frozenset(opened))

    def link(self, tensor: Tensor) -> Tensor:
        if not tensor.data_location:
            return tensor
        file = self.files[location_of(tensor)]
        try:
            data = file if isinstance(file, Unavailable) else self._range(file, tensor)
        except ExternalDataError as error:
            data = Unavailable(ExternalDataError, str(error))
        return with_link(tensor, data, self.origin)

    def _open(self, location: str) -> DataFile | Unavailable:
        path = self.moved_to or location
        try:
            path = self.folder.resolve(location) if self.folder else path
            return open_file(path, mmap=self.mmap)
        except ExternalDataError as error:
            return Unavailable(ExternalDataError, str(error))
        except (FileNotFoundError, NotADirectoryError):
            hint = "if it has moved, load with external_data=<its new path>"
            reason = f"its data file {path!r} did not exist when the model was loaded; {hint}"
            return Unavailable(MissingDataError, reason)
        except OSError as error:
            reason = f"cannot open {path!r}: {error.strerror}"
            return Unavailable(ExternalDataError, reason)

    def _range(self, file: DataFile, tensor: Tensor) -> Blob:
        keys = reference(tensor)
        offset = _number(keys, "offset")
        implied = storage.raw_size(tensor.dtype, tensor.shape)
        # As in onnxruntime, a length of 0 counts as none.
        length = _number(keys, "length") or (implied if tensor.dtype.bits else file.size - offset)
        if offset + max(length, 0) > file.size:
            raise ExternalDataError(
                f"its data, {length} bytes at offset {offset}, runs past the end of "
                f"{file.path!r}, which has {file.size} bytes"
            )
        return FileBlob(file, offset, length)


def _number(keys: dict[str, str], key: str) -> int:
    if key not in keys:
        return 0
    digits = keys[key].strip()
    if not (digits.isascii() and digits.isdigit() and len(digits) <= 20):
        raise ExternalDataError(f"its {key} must be a whole number, not negative: {digits[:30]!r}")
    return int(digits)


def _verify_checksums(obj: Message) -> None:
    """The specification's checksum is the SHA-1 of the whole data file."""
    digests: dict[DataFile, str] = {}
    for tensor in walk(obj, Tensor):
        claimed = reference(tensor).get("checksum") if tensor.data_location else None
        if claimed is None:
            continue
        data = link_of(tensor)
        if not isinstance(data, FileBlob):
            raise storage.external_problem(tensor) or AssertionError
        file = data.file
        if file not in digests:
            digests[file] = FileBlob(file, 0, file.size).digest("sha1")
        if claimed.lower() != digests[file]:
            raise ExternalDataError(
                f"tensor {tensor.name!r}: the checksum of {file.path!r} is {digests[file]}, "
                f"but the model expects {claimed[:64]!r}"
            )
