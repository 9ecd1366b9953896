"""Tying a loaded model's external tensors to their files, without reading them.

A tensor whose bytes cannot be had is tied to the reason instead, so the model still opens.
"""

from __future__ import annotations

import contextlib
import os
from collections import defaultdict
from typing import TypeVar

from onnxmodel.codec.source import Source
from onnxmodel.errors import ExternalDataError, MissingDataError, warn
from onnxmodel.files.external.data_file import DataFile, FileBlob, open_file
from onnxmodel.files.external.locations import Folder, StrPath, is_url
from onnxmodel.files.reading.outline_source import OutlineSource
from onnxmodel.files.safetensors import file_format as safetensors
from onnxmodel.files.safetensors.header import Reference, Span, why_rewritten
from onnxmodel.files.system.descriptor import Descriptor
from onnxmodel.files.system.identity import stamp_at
from onnxmodel.ir.blob import Blob, Origin, Unavailable
from onnxmodel.ir.elements import storage
from onnxmodel.ir.graph import Graph
from onnxmodel.ir.internals import link_of, set_origin, with_link
from onnxmodel.ir.model import Model
from onnxmodel.ir.record import Message
from onnxmodel.ir.tensor import Tensor
from onnxmodel.ir.traversal import transform, walk

M = TypeVar("M", bound=Message)


def reference(tensor: Tensor) -> dict[str, str]:
    return {entry.key: entry.value for entry in tensor.external_data}


def location_of(tensor: Tensor) -> str:
    return reference(tensor).get("location", "")


def link(obj: M, source: Source, origin: Origin, moved_to: StrPath | None, mmap: bool) -> M:
    """Tie the external tensors in `obj` to their files, and record where it came from."""
    tensors = list(walk(obj, Tensor)) if source.may_have_external else []
    external = [tensor for tensor in tensors if tensor.data_location]
    linker = None
    if external and (origin.model is not None or moved_to is not None):
        linker = _Linker(origin, list(dict.fromkeys(map(location_of, external))), moved_to, mmap)
        linker.check_headers(obj)
        if not isinstance(source, OutlineSource) and any(tensor.omitted for tensor in tensors):
            linker.origin = origin  # a stored outline has no claim to its model's data files
        origin = linker.origin
    if origin.stamp or linker:
        _record(obj, origin)
    return transform(obj, Tensor, linker.link) if linker else obj


def _record(obj: Message, origin: Origin) -> None:
    """The weights are marked too, so that a model which is made of them spares their source."""
    graph = obj.graph if isinstance(obj, Model) else obj
    for holder in (obj, *(graph.initializers if isinstance(graph, Graph) else ())):
        if isinstance(holder, Model | Tensor):
            set_origin(holder, origin)


class _Linker:
    def __init__(
        self, origin: Origin, locations: list[str], moved_to: StrPath | None, mmap: bool
    ) -> None:
        self.mmap = mmap
        self.is_at_url = moved_to is not None and is_url(moved_to)
        self.moved_to = None if moved_to is None else os.path.realpath(moved_to)
        self.folder = Folder.of_model(origin.model) if origin.model else None
        if self.moved_to and os.path.isdir(self.moved_to):
            linked = self.folder.linked if self.folder else self.moved_to
            self.folder = Folder(self.moved_to, linked)
        elif self.moved_to:  # the data file itself, whatever the model calls it
            self.folder = None
            if len(locations) > 1 and os.path.exists(self.moved_to):
                raise ExternalDataError(
                    f"the model has {len(locations)} data files, so external_data must be their "
                    f"folder, not the one file {self.moved_to!r}"
                )
        self.files = {location: self._open(location) for location in locations}
        opened = (file.path for file in self.files.values() if isinstance(file, DataFile))
        self.origin = origin._replace(data_files=frozenset(opened))

    def check_headers(self, obj: Message) -> None:
        """Give up each safetensors file whose tensors are not where `obj` expects them."""
        if not any(map(safetensors.has_suffix, [*self.files, self.moved_to or ""])):
            return
        for location, references in references_by_file(obj).items():
            file = self.files[location]
            if not isinstance(file, DataFile):
                continue
            if reason := why_rewritten(FileBlob(file, 0, file.size), repr(file.path), references):
                self.files[location] = Unavailable(ExternalDataError, reason, file.stamp)

    def link(self, tensor: Tensor) -> Tensor:
        if not tensor.data_location:
            return tensor
        file = self.files[location_of(tensor)]
        if isinstance(file, Unavailable):
            return with_link(tensor, file, self.origin)
        data: Blob | Unavailable
        try:
            data = FileBlob(file, *extent(tensor, file.path, file.size))
        except ExternalDataError as error:
            data = Unavailable(ExternalDataError, str(error), file.stamp)
        return with_link(tensor, data, self.origin)

    def _open(self, location: str) -> DataFile | Unavailable:
        if self.is_at_url:  # which is not quoted, as it may hold a password or a token
            return Unavailable(MissingDataError, "external_data must be a local path, not a URL")
        path = self.moved_to or location
        try:
            path = self.folder.resolve(location) if self.folder else path
            return open_file(path, Descriptor(path), mmap=self.mmap)
        except ExternalDataError as error:
            return Unavailable(ExternalDataError, str(error))
        except (FileNotFoundError, NotADirectoryError):
            hint = "if it has moved, load with external_data=<its new path>"
            reason = f"its data file {path!r} did not exist when the model was loaded; {hint}"
            return Unavailable(MissingDataError, reason)
        except OSError as error:
            cause = "it is not a regular file" if os.path.isdir(path) else error.strerror
            reason = f"cannot open {path!r}: {cause}"
            return Unavailable(ExternalDataError, reason, stamp_at(path))


def references_by_file(obj: Message) -> dict[str, list[Reference]]:
    """The external tensors of `obj` by location, without those whose range is malformed."""
    tensors = list(walk(obj, Tensor))
    found: dict[str, list[Reference]] = defaultdict(list)
    for key, tensor in zip(safetensors.keys_for(obj, tensors), tensors, strict=True):
        if tensor.data_location:
            with contextlib.suppress(ExternalDataError):
                span = Span(*extent(tensor, "", storage.TOO_MANY))
                found[location_of(tensor)].append(Reference(key, tensor, span))
    return found


def extent(tensor: Tensor, path: str, size: int) -> tuple[int, int]:
    """The offset and the length of an external tensor's bytes, in a file of that size."""
    keys = reference(tensor)
    offset = _number(keys, "offset")
    length = _number(keys, "length")
    if not length:  # as in onnxruntime, a length of 0 counts as none
        if tensor.dtype.bits:
            length = storage.raw_size(tensor.dtype, tensor.shape)
        else:
            length = size - offset
    if offset + max(length, 0) > size:
        raise ExternalDataError(
            f"its data, {length} bytes at offset {offset}, runs past the end of "
            f"{path!r}, which has {size} bytes"
        )
    return offset, length


def _number(keys: dict[str, str], key: str) -> int:
    if key not in keys:
        return 0
    digits = keys[key].strip()
    if not (digits.isascii() and digits.isdigit() and len(digits) <= 20):
        raise ExternalDataError(f"its {key} must be a whole number, not negative: {digits[:30]!r}")
    return int(digits)


def check_checksums(obj: Message) -> None:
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


def warn_of_missing_checksums(obj: Message) -> None:
    """Say which data files `check_checksums` has nothing to compare with."""
    references = [reference(tensor) for tensor in walk(obj, Tensor) if tensor.data_location]
    covered = {keys.get("location", "") for keys in references if "checksum" in keys}
    if bare := sorted({keys.get("location", "") for keys in references} - covered):
        more = f" and {len(bare) - 1} more data files" if len(bare) > 1 else ""
        warn(f"not verified, as the model has no checksum for it: {bare[0]!r}{more}", UserWarning)
