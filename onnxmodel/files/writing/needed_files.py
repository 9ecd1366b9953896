"""The files that a save must not replace, because some model still needs them."""

from __future__ import annotations

import contextlib
import os
import weakref
from collections.abc import Hashable, Iterable, Sequence

from onnxmodel.files.external.data_file import DataFile, FileBlob
from onnxmodel.files.system.identity import entry_at, same_entry, stamp, stamp_at
from onnxmodel.ir.elements import storage
from onnxmodel.ir.internals import link_of, origin_of
from onnxmodel.ir.model import Model
from onnxmodel.ir.record import Message
from onnxmodel.ir.tensor import Tensor

SOURCE = "the source model"
_SOURCE_DATA = "a data file of the source model"


class Claim:
    """Keeps every save off a checkpoint's file, for as long as this object lives.

    A model may use the file only inside a lazy tensor's function, where no save can see it.
    """


_claims = weakref.WeakValueDictionary[tuple[int, ...], Claim]()


def claim(file: DataFile) -> Claim:
    return _claims.setdefault(file.stamp, Claim())


class Guard:
    """Knows the files that `obj` and its `tensors` came from, by place and by identity."""

    def __init__(self, obj: Message, tensors: list[Tensor], target: str) -> None:
        self._entries: dict[Hashable, str] = {}
        self._stamps: dict[Hashable, str] = {}
        holders: Sequence[Tensor | Model] = [*tensors, obj] if isinstance(obj, Model) else tensors
        others = set()
        for origin in set(filter(None, map(origin_of, holders))):
            self._stamps[origin.stamp] = SOURCE
            if origin.model is not None and same_entry(origin.model, target):
                continue  # the model that is being replaced has no more claim to its data
            if origin.model is None or os.path.exists(origin.model):
                others.add(origin)
                self.keep(origin.data_files, _SOURCE_DATA)
            if origin.model:
                self.keep([origin.model], SOURCE)
        for tensor in tensors:
            if isinstance(link := link_of(tensor), FileBlob) and origin_of(tensor) in others:
                self._stamps[link.file.stamp] = _SOURCE_DATA

    def keep_inline_data(self, tensors: list[Tensor]) -> None:
        """Know the files that inline weights lie in, too. Only a data file may not replace one."""
        for tensor in tensors:
            for data in storage.inline_blobs(tensor):
                if isinstance(data, FileBlob):
                    self._stamps.setdefault(data.file.stamp, SOURCE)

    def keep(self, paths: Iterable[str], role: str) -> None:
        self._entries |= dict.fromkeys(map(entry_at, paths), role)

    def role_of(self, path: str) -> str | None:
        """What the file at a path is, if it is needed."""
        with contextlib.suppress(OSError):  # through a link too, as in a download cache
            if _claims and stamp(os.stat(path)) in _claims:
                return "a file of a checkpoint that load_tensors has opened"
        if role := self._entries.get(entry_at(path)):
            return role
        return self._stamps.get(stamp_at(path))
