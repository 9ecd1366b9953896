"""Leaving the weights out, for an export that tools can read."""

from __future__ import annotations

from typing import TypeVar

from onnxmodel.ir import storage
from onnxmodel.ir.blob import MemoryBlob
from onnxmodel.ir.data_types import DataType
from onnxmodel.ir.internals import raw_blob, unlinked
from onnxmodel.ir.record import Message, clear
from onnxmodel.ir.tensor import STORAGE_FIELDS, Omitted, Tensor
from onnxmodel.ir.traversal import transform

M = TypeVar("M", bound=Message)


def strip_weights(obj: M, *, threshold: int = 1024, hash: bool = False) -> M:
    """Replace the values of each tensor of `threshold` bytes or more by an `Omitted`.

    Only the `readable` codec writes the result; the others refuse it, so that it cannot pass
    for a whole model. No weights are read unless `hash` asks for their SHA-256.
    """

    def strip(tensor: Tensor) -> Tensor:
        size = omitted_size(tensor)
        if tensor.omitted or size < threshold:
            return tensor
        omitted = Omitted(size, sha256(tensor)) if hash else Omitted(size)
        return unlinked(clear(tensor, *STORAGE_FIELDS), None, omitted=omitted)

    return transform(obj, Tensor, strip)


def omitted_size(tensor: Tensor) -> int:
    """The size that an outline records for a tensor. Reads nothing."""
    return min(tensor.nbytes or len(raw_blob(tensor) or ()), 2**63 - 1)


def sha256(tensor: Tensor) -> str:
    """The hash of a tensor's values, wherever they are stored."""
    if error := storage.value_problem(tensor):
        data = raw_blob(tensor)
        if data is None:
            raise error
        return data.digest("sha256")
    if tensor.dtype is DataType.STRING:
        framed = b"".join(len(item).to_bytes(8, "little") + item for item in tensor.string_data)
        return MemoryBlob(framed).digest("sha256")
    return storage.raw_values(tensor).digest("sha256")
