"""Deciding, before anything is written, where each tensor's bytes will go.

Each tensor has one of four fates:

- It *stays*: its reference is written as it is. Unless the caller asks for that, it is only for
  data that was loaded from the target and is still there unchanged.
- It *moves* to a new data file.
- It is *refilled*: its safetensors file is written again (see `safetensors.refilling`).
- Otherwise it goes inline.

`keep_external`, `keep_references` and `move_large` hand out the fates, `name_files` gives each
moving tensor its spot, and `result` makes the object to write. Tensors are known by `id`, since
comparing them would read their values. Another save may replace data that stays, so `is_current`
is asked again just before the files are switched.
"""

from __future__ import annotations

import functools
import itertools
import os
from collections.abc import Callable, Iterator
from typing import Generic, TypeVar

from onnxmodel.codec import wire
from onnxmodel.errors import EncodeError, ExternalDataError
from onnxmodel.files.external.data_file import DataFile, FileBlob
from onnxmodel.files.external.linking import location_of, references_by_file
from onnxmodel.files.external.locations import Folder, lies_under
from onnxmodel.files.external.shards import Keyed, Shard, Spot, raw_layout, safetensors_layout
from onnxmodel.files.options import ExternalData
from onnxmodel.files.safetensors import file_format as safetensors
from onnxmodel.files.safetensors.checkpoints import INDEX_SUFFIX, checkpoint_at
from onnxmodel.files.safetensors.header import header_at
from onnxmodel.files.system.identity import same_entry, stamp_at
from onnxmodel.files.writing.needed_files import SOURCE, Guard
from onnxmodel.files.writing.old_model import OldModel
from onnxmodel.ir.blob import Blob, Origin, Unavailable
from onnxmodel.ir.elements import storage
from onnxmodel.ir.enums import DataLocation
from onnxmodel.ir.internals import link_of, origin_of, unlinked, with_link
from onnxmodel.ir.metadata import Entry
from onnxmodel.ir.record import Message, Record, clear, patch
from onnxmodel.ir.tensor import PLACE_FIELDS, Tensor
from onnxmodel.ir.traversal import transform
from onnxmodel.workarounds.inline_tensors import must_stay_inline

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
    """The plan for saving `obj`, whose tensors are `tensors`, in place of the model `old`."""

    def __init__(self, obj: M, tensors: list[Tensor], old: OldModel, options: ExternalData) -> None:
        self.obj = obj
        self.tensors = tensors
        self.old = old
        self.target = target = old.path
        self.options = options
        self.folder = Folder.of_model(target)
        self.is_outline = any(tensor.omitted for tensor in tensors)
        self.staying: set[int] = set()
        self.moving: dict[int, Blob] = {}
        self.spots: dict[int, Spot] = {}  # of those that move
        self.refilled: dict[int, Spot] = {}  # of those whose safetensors file is written again
        self.relied_on: dict[str, DataFile] = {}  # the files of those that stay, by real path
        # Likewise for those that stay although their data could not be had.
        self.unread: set[tuple[str, Unavailable, Origin]] = set()
        self._is_target = functools.cache(lambda path: same_entry(path, target))
        # Not a method, as that cycle would keep the model's files open until the next collection.
        self._reachable = functools.cache(functools.partial(_resolve_after_saving, self.folder))

    @property
    def shards(self) -> list[Shard]:
        """The data files to write."""
        return list(dict.fromkeys(spot.shard for spot in (self.refilled | self.spots).values()))

    def keep_external(self) -> None:
        """Leave the target's own data where it is, and give all other external data a file."""
        for tensor in self.tensors:
            if not tensor.data_location:
                continue
            if self._can_stay(tensor):
                self.staying.add(id(tensor))
            elif not self.is_outline:
                self._move(tensor, movable_bytes(tensor, 0))
            elif storage.external_problem(tensor):
                self.staying.add(id(tensor))  # `restore_weights` will look for it
            else:  # an outline should need no other file
                self._move(tensor, movable_bytes(tensor, self.options.threshold))

    def refill(self, items: list[Keyed], options: ExternalData) -> None:
        """Write a safetensors file of the old model again, with these tensors."""
        assert options.location
        spots = safetensors_layout(items, options.location, options)
        for item, spot in zip(items, spots, strict=True):
            spot.shard.path = self.folder.destination(spot.shard.location)
            self.refilled[id(item.tensor)] = spot
            self.staying.discard(id(item.tensor))
            self.moving.pop(id(item.tensor), None)

    def move_large(self) -> None:
        fixed = self.staying | self.refilled.keys() | must_stay_inline(self.obj, self.tensors)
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

    def check_headers(self) -> None:
        """Refuse to write references that a load would take for those of another file."""
        if not any(map(safetensors.has_suffix, self.relied_on)):
            return
        for location, references in references_by_file(self.obj).items():
            staying = [
                reference for reference in references if id(reference.tensor) in self.staying
            ]
            path = self._reachable(location)
            header = header_at(path) if staying and path in self.relied_on else None
            if header and (reason := header.disagreement(staying)):
                raise ExternalDataError(f"{location!r} {reason}; save with another location")

    def is_target(self, origin: Origin | None) -> bool:
        return bool(origin and origin.model and self._is_target(origin.model))

    def _is_own(self, tensor: Tensor) -> bool:
        return self.is_target(origin_of(tensor))

    def own_file_of(self, tensor: Tensor) -> str | None:
        """The real path of a tensor's data file, if the tensor was loaded from the target."""
        if not (tensor.data_location and self._is_own(tensor)):
            return None
        data = link_of(tensor)
        if isinstance(data, FileBlob):
            return data.file.path
        return self._reachable(location_of(tensor))

    def _can_stay(self, tensor: Tensor) -> bool:
        """Whether the reference will still hold after the save. Notes the file that it needs."""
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
        may_be_checkpoint = safetensors.has_suffix(self.target) or self.target.endswith(
            INDEX_SUFFIX
        )
        if may_be_checkpoint and (role := checkpoint_at(self.target, self.old)):
            raise ExternalDataError(f"{self.target!r} is {role}; choose another name")
        guard.keep([self.target], "the model itself")
        guard.keep({spot.shard.path for spot in self.refilled.values()}, "in use")
        for location in self._candidates():
            clash = self._clash(self._lay_out(location), guard)
            if clash is None:
                return
        raise ExternalDataError(f"{clash}; choose another name")

    def _clash(self, shards: list[Shard], guard: Guard) -> str | None:
        for shard in shards:
            if role := guard.role_of(shard.path) or checkpoint_at(shard.path, self.old):
                return f"{shard.location!r} is {role}"
        return None

    def _lay_out(self, location: str) -> list[Shard]:
        if safetensors.has_suffix(location):
            keyed: dict[int, Keyed] = {}
            keys = safetensors.keys_for(self.obj, self.tensors)
            for key, tensor in zip(keys, self.tensors, strict=True):
                if id(tensor) in self.moving:
                    keyed.setdefault(id(tensor), Keyed(key, tensor, self.moving[id(tensor)]))
            spots = safetensors_layout([keyed[key] for key in self.moving], location, self.options)
        else:
            spots = raw_layout(list(self.moving.values()), location, self.options)
        self.spots = dict(zip(self.moving, spots, strict=True))
        shards = list(dict.fromkeys(spot.shard for spot in spots))
        for shard in shards:
            shard.path = self.folder.destination(shard.location)
        return shards

    def _candidates(self) -> Iterator[str]:
        """Names for the data file, the best first."""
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
            if spot := self.spots.get(id(tensor)) or self.refilled.get(id(tensor)):
                return _referring(tensor, *spot, suffix)
            return without_basepath(tensor) if id(tensor) in self.staying else inline(tensor)

        if self.spots or self.refilled or any(tensor.data_location for tensor in self.tensors):
            return with_tensors(self.obj, place)
        return self.obj


def _referring(tensor: Tensor, shard: Shard, offset: int, data: Blob, suffix: str) -> Tensor:
    # Any other key that the old reference had is one that onnxruntime refuses.
    keys = {"location": shard.location + suffix, "offset": offset, "length": len(data)}
    if shard.checksum:
        keys["checksum"] = shard.checksum
    entries = [Entry(key, str(value)) for key, value in keys.items()]
    cleared = ["data_location"]
    if source := storage.value_field(tensor):
        cleared.append(source)
    emptied = clear(tensor, *cleared)
    referring = patch(emptied, external_data=tuple(entries), data_location=DataLocation.EXTERNAL)
    return with_link(referring, data, origin_of(tensor))
