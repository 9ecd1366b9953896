"""Deciding, before anything is written, where each tensor's bytes will go."""

from __future__ import annotations

import functools
import itertools
import os
from collections.abc import Callable, Iterator
from typing import Generic, TypeVar

from onnxmodel.codec import wire
from onnxmodel.errors import EncodeError, ExternalDataError
from onnxmodel.files import safetensors_format as safetensors
from onnxmodel.files.data_file import DataFile, FileBlob
from onnxmodel.files.guard import SOURCE, Guard
from onnxmodel.files.identity import same_entry, stamp_at
from onnxmodel.files.linking import location_of
from onnxmodel.files.locations import Folder, lies_under
from onnxmodel.files.options import ExternalData
from onnxmodel.files.pinned import pinned
from onnxmodel.files.shards import Keyed, Shard, Spot, raw_layout, safetensors_layout
from onnxmodel.ir import storage
from onnxmodel.ir.blob import Blob, Origin, Unavailable
from onnxmodel.ir.enums import DataLocation
from onnxmodel.ir.internals import link_of, origin_of, unlinked, with_link
from onnxmodel.ir.metadata import Entry
from onnxmodel.ir.record import Message, Record, clear, patch
from onnxmodel.ir.tensor import PLACE_FIELDS, Tensor
from onnxmodel.ir.traversal import transform

M = TypeVar("M", bound=Message)
R = TypeVar("R", bound=Record)


def external_bytes(tensor: Tensor) -> Blob:
    data = link_of(tensor)
    if isinstance(data, Blob):
        return data
    error = storage.external_problem(tensor) or AssertionError()
    raise type(error)(f"{error}. To write only the reference, pass external_data='keep'")


def with_tensors(obj: R, change: Callable[[Tensor], Tensor]) -> R:
    try:
        return transform(obj, Tensor, change)
    except RecursionError:
        raise EncodeError(wire.TOO_DEEP) from None


def inline(tensor: Tensor) -> Tensor:
    if not tensor.data_location:
        return tensor
    return unlinked(clear(tensor, *PLACE_FIELDS), external_bytes(tensor))


def with_weights_at_hand(obj: R) -> R:
    """Put external data inline. A reference that was loaded without its folder stays one."""
    return with_tensors(obj, lambda tensor: tensor if link_of(tensor) is None else inline(tensor))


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


def _resolve_after_saving(folder: Folder, location: str) -> str | None:
    # If the target is a link, it is about to be replaced, and with it the right to
    # reach into the folder that it leads to.
    try:
        real = folder.resolve(location)
    except ExternalDataError:
        return None
    return real if lies_under(real, folder.path) else None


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
        self.moving: dict[int, Blob] = {}
        self.spots: dict[int, Spot] = {}
        self.relied_on: dict[str, DataFile] = {}
        self.unread: set[tuple[str, Unavailable, Origin]] = set()
        self._is_target = functools.cache(lambda path: same_entry(path, target))
        # Not a method, as that cycle would keep the model's files open until the next collection.
        self._reachable = functools.cache(functools.partial(_resolve_after_saving, self.folder))

    def keep_external(self) -> None:
        """Leave the target's own data where it is, and give all other external data a file."""
        for tensor in self.tensors:
            if tensor.data_location and self._can_stay(tensor):
                self.staying.add(id(tensor))
            elif tensor.data_location:
                self._move(tensor, movable_bytes(tensor, 0))

    def move_large(self) -> None:
        fixed = self.staying | pinned(self.obj, self.tensors)
        for tensor in self.tensors:
            if id(tensor) not in fixed:
                self._move(tensor, movable_bytes(tensor, self.options.threshold))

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
        return bool(origin and origin.model and self._is_target(origin.model))

    def _can_stay(self, tensor: Tensor) -> bool:
        data = link_of(tensor)
        if not self._is_own(tensor) or data is None:
            return False
        path = self._reachable(location_of(tensor))
        if not isinstance(data, Blob):
            if path and (origin := origin_of(tensor)):
                self.unread.add((path, data, origin))
            return True  # it was unavailable before, and is no worse off
        if not isinstance(data, FileBlob) or path is None:
            return False
        if path not in self.relied_on and data.file.is_unchanged_at(path):
            self.relied_on[path] = data.file
        known = self.relied_on.get(path)
        return known is not None and known.stamp == data.file.stamp

    def is_current(self) -> bool:
        """Whether the data that stays where it is has not been replaced since."""
        self._refuse_anothers_data()
        return all(file.is_unchanged_at(path) for path, file in self.relied_on.items())

    def _refuse_anothers_data(self) -> None:
        """Data that was missing may turn up. If it came with a new model, it is that model's."""
        model = stamp_at(os.path.realpath(self.target))
        for path, data, origin in self.unread:
            if model != origin.stamp and os.path.isfile(path) and stamp_at(path) != data.stamp:
                raise ExternalDataError(
                    f"{self.target!r} and its data were replaced after it was loaded; load it again"
                )

    def _move(self, tensor: Tensor, data: Blob | None) -> None:
        if data is not None:
            self.moving.setdefault(id(tensor), data)

    def name_files(self) -> None:
        """Choose the data files' names, never taking a file that a model still needs."""
        guard = Guard(self.obj, self.tensors, self.target)
        if self.moving:
            guard.keep_inline_data(self.tensors)
        staying = {
            location_of(t) for t in self.tensors if t.data_location and id(t) in self.staying
        }
        for location in staying:
            paths = os.path.join(self.folder.path, location), self._reachable(location)
            guard.keep(filter(None, paths), "a data file that stays in use")
        if (role := guard.role_of(self.target)) not in (None, SOURCE):
            raise ExternalDataError(f"{self.target!r} is {role}")
        guard.keep([self.target], "the model itself")
        for location in self._candidates():
            self._lay_out(location)
            clash = next((shard for shard in self.shards if guard.role_of(shard.path)), None)
            if clash is None:
                return
        assert clash is not None
        role = guard.role_of(clash.path)
        raise ExternalDataError(f"{clash.location!r} is {role}; choose another name")

    def _lay_out(self, location: str) -> None:
        if location.lower().endswith(safetensors.SUFFIX):
            keyed: dict[int, Keyed] = {}
            for key, tensor in zip(
                safetensors.keys_for(self.obj, self.tensors), self.tensors, strict=True
            ):
                if id(tensor) in self.moving:
                    keyed.setdefault(id(tensor), Keyed(key, tensor, self.moving[id(tensor)]))
            spots = safetensors_layout([keyed[key] for key in self.moving], location, self.options)
        else:
            spots = raw_layout(list(self.moving.values()), location, self.options)
        self.spots = dict(zip(self.moving, spots, strict=True))
        self.shards = list(dict.fromkeys(spot.shard for spot in spots))
        for shard in self.shards:
            shard.path = self.folder.destination(shard.location)

    def _candidates(self) -> Iterator[str]:
        if self.options.location is not None:
            yield self.folder.portable(self.options.location)  # refused even if nothing moves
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
                return _referring(tensor, *self.spots[id(tensor)], suffix)
            return without_basepath(tensor) if id(tensor) in self.staying else inline(tensor)

        changes = self.moving or any(tensor.data_location for tensor in self.tensors)
        return with_tensors(self.obj, place) if changes else self.obj


def _referring(tensor: Tensor, shard: Shard, offset: int, data: Blob, suffix: str) -> Tensor:
    # Any other key that the old reference had is one that onnxruntime refuses.
    keys = {"location": shard.location + suffix, "offset": offset, "length": len(data)}
    keys |= {"checksum": shard.checksum} if shard.checksum else {}
    entries = [Entry(key, str(value)) for key, value in keys.items()]
    source = storage.value_field(tensor)
    emptied = clear(tensor, "data_location", *([source] if source else []))
    referring = patch(emptied, external_data=tuple(entries), data_location=DataLocation.EXTERNAL)
    return with_link(referring, data, origin_of(tensor))
