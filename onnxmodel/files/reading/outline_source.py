"""What `load` needs in order to leave the weights out."""

from __future__ import annotations

from typing import TypeVar

from onnxmodel.codec.layout import under_part
from onnxmodel.codec.source import Source
from onnxmodel.errors import DecodeError
from onnxmodel.files.stripping import strip_weights
from onnxmodel.ir.blob import Blob, MemoryBlob
from onnxmodel.ir.elements import storage
from onnxmodel.ir.internals import link_of, origin_of, slots_of, with_link
from onnxmodel.ir.record import Message, patch
from onnxmodel.ir.tensor import Tensor
from onnxmodel.ir.traversal import transform

M = TypeVar("M", bound=Message)


class OutlineSource(Source):
    """Strips each tensor as it is decoded, so that weights which must be read do not pile up."""

    def tensor(self, decoded: Tensor) -> Tensor:
        # A reference stays for now: its file is yet to be recorded, and maybe verified.
        return _detached(decoded if decoded.data_location else strip_weights(decoded))


def _detached(tensor: Tensor) -> Tensor:
    """The tensor with whatever data it keeps in memory, since the stream will be closed."""
    for name in storage.filled_fields(tensor):
        data = storage.stored(tensor, name)
        if isinstance(data, Blob) and not isinstance(data, MemoryBlob):
            try:
                tensor = patch(tensor, **{slots_of(tensor)[name].storage: MemoryBlob(bytes(data))})
            except DecodeError as error:
                raise under_part(error, name) from None
    return tensor


def outline(obj: M, mmap: bool) -> M:
    """Strip what the decoder did not. Without `mmap`, what is left needs no data file."""
    stripped = strip_weights(obj)
    return stripped if mmap else transform(stripped, Tensor, _copied_in)


def _copied_in(tensor: Tensor) -> Tensor:
    data = link_of(tensor)
    if not isinstance(data, Blob):
        return tensor
    return with_link(tensor, MemoryBlob(bytes(data)), origin_of(tensor))
