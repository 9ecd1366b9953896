"""A file with no name, for computed weights that would otherwise pile up in memory."""

from __future__ import annotations

import mmap
import sys

from onnxmodel.ir.blob import Blob, MemoryBlob
from onnxmodel.ir.elements import storage
from onnxmodel.ir.internals import unlinked
from onnxmodel.ir.tensor import Tensor

_IN_MEMORY = 64 << 20  # bytes in all
_SMALL = 1 << 18


class Scratch:
    def __init__(self) -> None:
        self._held = 0

    def kept(self, tensor: Tensor) -> Tensor:
        """The tensor, with its `raw_data` moved to disk if much is in memory already."""
        if self._has_room(tensor.nbytes):
            return tensor
        return unlinked(tensor, _on_disk(storage.raw_values(tensor)))

    def copy_of(self, data: Blob) -> Blob:
        return MemoryBlob(bytes(data)) if self._has_room(len(data)) else _on_disk(data)

    def _has_room(self, size: int) -> bool:
        self._held += size
        return self._held <= _IN_MEMORY or size < _SMALL


def _on_disk(data: Blob) -> Blob:
    import tempfile  # slow to import, and seldom needed

    with tempfile.TemporaryFile() as file:
        file.writelines(data.chunks())
        file.flush()
        return MemoryBlob(_mapped(file.fileno(), len(data)))


def _mapped(descriptor: int, size: int) -> memoryview:
    """Nobody else can reach the file, so its mapping is as safe as memory."""
    if sys.platform != "win32":
        from onnxmodel.files.system.mapping import map_file

        return map_file(descriptor, size)
    return memoryview(mmap.mmap(descriptor, size, access=mmap.ACCESS_READ))
