"""Deciding, before anything is written, where each tensor's bytes will go."""

from __future__ import annotations

import functools
import itertools
import os
from collections.abc import Callable, Iterator
from typing import Generic, TypeVar

from onnxmodel.codec import wire
from onnxmodel.codec.base import Writable
from onnxmodel.errors import EncodeError, ExternalDataError
from onnxmodel.files.data_file import FileBlob
from onnxmodel.files.linking import location_of
from onnxmodel.files.locations import Folder
from onnxmodel.files.options import ExternalData
from onnxmodel.ir import storage
from onnxmodel.ir.blob import CHUNK, Blob
from onnxmodel.ir.enums import DataLocation
from onnxmodel.ir.internals import link_of, origin_of, unlinked, with_link
from onnxmodel.ir.metadata import Entry
from onnxmodel.ir.record import Message, clear, patch
from onnxmodel.ir.tensor import PLACE_FIELDS, Tensor
from onnxmodel.ir.traversal import transform

M = TypeVar("M", bound=Message)
_SOURCE = "the source model"
_REWRITTEN_KEYS = ("location", "offset", "length", "checksum", "basepath")


def external_bytes(tensor: Tensor) -> Blob:
    data = link_of(tensor)
    if isinstance(data, Blob):
        return data
    error = storage.external_problem(tensor) or AssertionError()
    raise type(error)(f"{error}. To write only the reference, pass external_data='keep'")


def with_tensors(obj: M, change: Callable[[Tensor], Tensor]) -> M:
    try:
        return transform(obj, Tensor, change)
    except RecursionError:
        raise EncodeError(wire.TOO_DEEP) from None


def inline(tensor: Tensor) -> Tensor:
    if not tensor.data_location:
        return tensor
    return unlinked(clear(tensor, *PLACE_FIELDS), external_bytes(tensor))


def without_basepath(tensor: Tensor) -> Tensor:
    """onnxruntime refuses this key, which `onnx` adds to models in memory."""
    kept = tuple(entry for entry in tensor.external_data if entry.key != "basepath")
    return tensor if len(kept) == len(tensor.external_data) else patch(tensor, external_data=kept)


def movable_bytes(tensor: Tensor, threshold: int) -> Blob | None:
    """The bytes to move out, if there are enough and a data file can hold them."""
    if tensor.data_location:
        data = external_bytes(tensor)
    elif tensor.dtype.bits and tensor.nbytes >= threshold and not storage.value_problem(tensor):
        data = storage.raw_values(tensor)
    else:
        return None
    # Readers take a length of 0 to mean the rest of the file.
    return data if len(data) >= max(threshold, 1) else None


class Shard:
    """One data file to be written."""

    def __init__(self) -> None:
        self.blobs: list[tuple[int, Blob]] = []
        self.size = 0
        self.location = self.path = self.checksum = ""

    def chunks(self) -> Iterator[bytes | memoryview]:
        position = 0
        for offset, blob in self.blobs:
            yield from (bytes(min(CHUNK, offset - at)) for at in range(position, offset, CHUNK))
            yield from blob.chunks()
            position = offset + len(blob)

    def write(self, stream: Writable, checksum: bool) -> None:
        import hashlib

        digest = hashlib.sha1(usedforsecurity=False)
        for chunk in self.chunks():
            stream.write(chunk)
            if checksum:
                digest.update(chunk)
        self.checksum = digest.hexdigest() if checksum else ""


class Placement(Generic[M]):
    """The plan for saving `obj`, whose tensors are `tensors`, to the path `target`."""

    def __init__(self, obj: M, tensors: list[Tensor], target: str, options: ExternalData) -> None:
        self.obj = obj
        self.tensors = tensors
        self.target = target
        self.options = options
        self.folder = Folder.of_model(target)
        self.shards: list[Shard] = []
        self.staying: set[int] = set()
        self.moving: dict[int, tuple[Shard, int, Blob]] = {}
        self._placed: dict[object, tuple[Shard, int, Blob]] = {}
        self._reachable = functools.cache(self._resolve_after_saving)

    def keep_external(self) -> None:
        """Leave the target's own data where it is, and give all other external data a file."""
        for tensor in self.tensors:
            if tensor.data_location and self._can_stay(tensor):
                self.staying.add(id(tensor))
            elif tensor.data_location:
                self._move(tensor, movable_bytes(tensor, 0))

    def move_large(self) -> None:
        for tensor in self.tensors:
            if id(tensor) not in self.staying:
                self._move(tensor, movable_bytes(tensor, self.options.threshold))

    def _resolve_after_saving(self, location: str) -> str | None:
        # If the target is a link, it is about to be replaced, and with it the right to
        # reach into the folder that it leads to.
        try:
            return Folder(self.folder.path, self.folder.path).resolve(location)
        except ExternalDataError:
            return None

    def keep_references(self) -> None:
        """Leave every reference as it stands, unless that would break the model at the target."""
        for tensor in self.tensors:
            if tensor.data_location and self._is_own(tensor) and not self._can_stay(tensor):
                raise ExternalDataError(
                    f"tensor {tensor.name!r}: its reference to {location_of(tensor)!r} would not "
                    "lead to its data after this save; leave out external_data='keep'"
                )
        self.staying = set(map(id, self.tensors))

    def _is_own(self, tensor: Tensor) -> bool:
        origin = origin_of(tensor)
        return origin is not None and origin.model == self.target

    def _can_stay(self, tensor: Tensor) -> bool:
        data = link_of(tensor)
        if not self._is_own(tensor) or data is None:
            return False
        if not isinstance(data, Blob):
            return True  # it was unavailable before, and is no worse off
        path = self._reachable(location_of(tensor))
        return isinstance(data, FileBlob) and path is not None and data.file.is_unchanged_at(path)

    def _move(self, tensor: Tensor, data: Blob | None) -> None:
        if data is None or id(tensor) in self.moving:
            return
        if data.identity() not in self._placed:  # tied weights stay tied
            alignment, limit = self.options.alignment, self.options.max_file_size
            offset = -(-self.shards[-1].size // alignment) * alignment if self.shards else 0
            if not self.shards or (limit and offset + len(data) > limit):
                self.shards.append(Shard())
                offset = 0
            self.shards[-1].blobs.append((offset, data))
            self.shards[-1].size = offset + len(data)
            self._placed[data.identity()] = self.shards[-1], offset, data
        self.moving[id(tensor)] = self._placed[data.identity()]

    def name_files(self) -> None:
        """Choose the data files' names, never taking a file that a model still needs."""
        needed = self._needed_files()
        if needed.get(self.target, _SOURCE) is not _SOURCE:
            raise ExternalDataError(f"{self.target!r} is {needed[self.target]}")
        needed[self.target] = "the model itself"
        for location in self._candidates():
            for index, shard in enumerate(self.shards):
                shard.location = f"{location}.{index}" if index else location
                shard.path = self.folder.destination(shard.location)
            clash = next((shard for shard in self.shards if shard.path in needed), None)
            if clash is None:
                return
        assert clash is not None
        raise ExternalDataError(f"{clash.location!r} is {needed[clash.path]}; choose another name")

    def _needed_files(self) -> dict[str, str]:
        needed: dict[str, str] = {}
        for origin in set(filter(None, map(origin_of, self.tensors))):
            if origin.model != self.target and os.path.exists(origin.model or "."):
                needed |= dict.fromkeys(origin.data_files, "a data file of the source model")
                needed[origin.model or ""] = _SOURCE
        for tensor in self.tensors:
            for data in storage.inline_blobs(tensor):
                if isinstance(data, FileBlob):
                    needed[data.file.path] = _SOURCE
            if tensor.data_location and id(tensor) in self.staying:
                location = location_of(tensor)
                for path in (os.path.join(self.folder.path, location), self._reachable(location)):
                    needed[path or ""] = "a data file that stays in use"
        return needed

    def _candidates(self) -> Iterator[str]:
        if self.options.location is not None:
            self.folder.destination(self.options.location)  # refused even if nothing moves
            yield self.options.location
            return
        own = {location_of(t) for t in self.tensors if t.data_location and self._is_own(t)}
        if len(own) == 1 and os.path.islink(os.path.join(self.folder.path, *own)):
            yield from own  # as in a download cache: replace the link along with the model's
        name = os.path.basename(self.target)
        yield f"{name}.data"
        yield from (f"{name}.{number}.data" for number in itertools.count(2))

    def result(self, suffix: str = "") -> M:
        """The object to write, with `suffix` added to the names of the new data files."""

        def place(tensor: Tensor) -> Tensor:
            if id(tensor) in self.moving:
                return _referring(tensor, *self.moving[id(tensor)], suffix)
            return without_basepath(tensor) if id(tensor) in self.staying else inline(tensor)

        changes = self.moving or any(tensor.data_location for tensor in self.tensors)
        return with_tensors(self.obj, place) if changes else self.obj


def _referring(tensor: Tensor, shard: Shard, offset: int, data: Blob, suffix: str) -> Tensor:
    keys = {"location": shard.location + suffix, "offset": offset, "length": len(data)}
    keys |= {"checksum": shard.checksum} if shard.checksum else {}
    entries = [Entry(key, str(value)) for key, value in keys.items()]
    entries += [entry for entry in tensor.external_data if entry.key not in _REWRITTEN_KEYS]
    source = storage.value_field(tensor)
    emptied = clear(tensor, "data_location", *([source] if source else []))
    referring = patch(emptied, external_data=tuple(entries), data_location=DataLocation.EXTERNAL)
    return with_link(referring, data, origin_of(tensor))
