"""Tying a loaded model's external tensors to their files, without reading them.

A tensor whose bytes cannot be had is tied to the reason instead, so the model still opens.
"""

from __future__ import annotations

import os
from typing import TypeVar

from onnxmodel.errors import ExternalDataError, MissingDataError
from onnxmodel.files.data_file import DataFile, FileBlob, open_file
from onnxmodel.files.locations import Folder, StrPath
from onnxmodel.ir import storage
from onnxmodel.ir.blob import Blob, Unavailable
from onnxmodel.ir.record import Message, patch
from onnxmodel.ir.tensor import Tensor
from onnxmodel.ir.traversal import transform, walk

M = TypeVar("M", bound=Message)


def reference(tensor: Tensor) -> dict[str, str]:
    return {entry.key: entry.value for entry in tensor.external_data}


def link(obj: M, owner: str | None, moved_to: StrPath | None, mmap: bool, verify: bool) -> M:
    """Tie the external tensors in `obj`, which was read from the file `owner` if from any."""
    external = [tensor for tensor in walk(obj, Tensor) if tensor.data_location]
    if not external:
        return obj
    if owner is not None or moved_to is not None:
        linker = _Linker(owner, moved_to, mmap)
        linker.expect({reference(tensor).get("location", "") for tensor in external})
        obj = transform(obj, Tensor, linker.link)
    if verify:
        _verify_checksums(obj)
    return obj


class _Linker:
    def __init__(self, owner: str | None, moved_to: StrPath | None, mmap: bool) -> None:
        self.owner = owner
        self.moved_to = None if moved_to is None else os.path.realpath(moved_to)
        self.mmap = mmap
        self.files: dict[str, DataFile | Unavailable] = {}
        self.folder = Folder.of_model(owner) if owner else None
        if self.moved_to:
            self.folder = Folder(
                self.moved_to, self.folder.linked if self.folder else self.moved_to
            )
            if not os.path.isdir(self.moved_to):
                self.folder = None

    def expect(self, locations: set[str]) -> None:
        if self.folder is None and len(locations) > 1 and os.path.exists(self.moved_to or ""):
            raise ExternalDataError(
                f"the model has {len(locations)} data files, so external_data must be their "
                f"folder, not the one file {self.moved_to!r}"
            )

    def link(self, tensor: Tensor) -> Tensor:
        if not tensor.data_location:
            return tensor
        keys = reference(tensor)
        location = keys.get("location", "")
        if location not in self.files:
            self.files[location] = self._open(location)
        file = self.files[location]
        try:
            data = file if isinstance(file, Unavailable) else self._range(file, keys, tensor)
        except ExternalDataError as error:
            data = Unavailable(ExternalDataError, str(error), self.owner)
        return patch(tensor, _external=data)

    def _open(self, location: str) -> DataFile | Unavailable:
        path = self.moved_to or location
        try:
            path = self.folder.resolve(location) if self.folder else path
            return open_file(path, mmap=self.mmap)
        except ExternalDataError as error:
            return Unavailable(ExternalDataError, str(error), self.owner)
        except (FileNotFoundError, NotADirectoryError):
            hint = "if it has moved, load with external_data=<its new path>"
            reason = f"its data file {path!r} did not exist when the model was loaded; {hint}"
            return Unavailable(MissingDataError, reason, self.owner)
        except OSError as error:
            reason = f"cannot open {path!r}: {error.strerror}"
            return Unavailable(ExternalDataError, reason, self.owner)

    def _range(self, file: DataFile, keys: dict[str, str], tensor: Tensor) -> Blob:
        offset = _number(keys, "offset", 0)
        implied = storage.raw_size(tensor.dtype, tensor.shape)
        length = _number(keys, "length", implied if tensor.dtype.bits else file.size - offset)
        if offset + max(length, 0) > file.size:
            raise ExternalDataError(
                f"its data, {length} bytes at offset {offset}, runs past the end of "
                f"{file.path!r}, which has {file.size} bytes"
            )
        return FileBlob(file, offset, length, self.owner)


def _number(keys: dict[str, str], key: str, default: int) -> int:
    if key not in keys:
        return default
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
        if not isinstance(tensor._external, FileBlob):
            raise storage.external_problem(tensor) or AssertionError
        file = tensor._external.file
        if file not in digests:
            digests[file] = FileBlob(file, 0, file.size).digest("sha1")
        if claimed.lower() != digests[file]:
            raise ExternalDataError(
                f"tensor {tensor.name!r}: the checksum of {file.path!r} is {digests[file]}, "
                f"but the model expects {claimed[:64]!r}"
            )
