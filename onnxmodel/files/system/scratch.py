"""A file with no name, for computed weights that would otherwise pile up in memory."""

from __future__ import annotations

import mmap
import sys
import tempfile

from onnxmodel.ir.blob import MemoryBlob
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
        self._held += tensor.nbytes
        if self._held <= _IN_MEMORY or tensor.nbytes < _SMALL:
            return tensor
        with tempfile.TemporaryFile() as file:
            file.writelines(storage.raw_values(tensor).chunks())
            file.flush()
            return unlinked(tensor, MemoryBlob(_mapped(file.fileno(), tensor.nbytes)))


def _mapped(descriptor: int, size: int) -> memoryview:
    """Nobody else can reach the file, so its mapping is as safe as memory."""
    if sys.platform != "win32":
        from onnxmodel.files.system.mapping import map_file

        return map_file(descriptor, size)
    return memoryview(mmap.mmap(descriptor, size, access=mmap.ACCESS_READ))
