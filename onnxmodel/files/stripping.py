"""Leaving the weights out, for an export that tools can read."""

from __future__ import annotations

from typing import TypeVar

from onnxmodel.errors import warn
from onnxmodel.ir.blob import Blob, MemoryBlob
from onnxmodel.ir.data_types import DataType
from onnxmodel.ir.elements import storage
from onnxmodel.ir.internals import link_of, raw_blob, unlinked
from onnxmodel.ir.record import Message, clear
from onnxmodel.ir.tensor import PLACE_FIELDS, STORAGE_FIELDS, Omitted, Tensor
from onnxmodel.ir.traversal import transform, walk

M = TypeVar("M", bound=Message)


def strip_weights(obj: M, *, threshold: int = 1024, hash: bool = False) -> M:
    """Leave out the values of large tensors, to get a model that is small enough to read.

    The result is called an outline. Only the `readable` codec writes it; the others refuse it, so
    that it cannot pass for a whole model. `restore_weights` makes it whole again.

    Args:
        obj: A model, or any other message.
        threshold: Tensors of at least this many bytes lose their values.
        hash: Whether to keep the SHA-256 of those values; without it, no weight is read. The
            outline then vouches for all its values, so smaller external tensors are copied into it.
            A warning names the tensors that get neither a hash nor their values.

    Returns:
        A copy in which each such tensor has an `Omitted` in place of its values.

    Raises:
        ExternalDataError: With `hash`, a large weight's file cannot be read.
        TensorError: With `hash`, a large tensor has no values.

    Examples:
        >>> g = om.GraphBuilder()
        >>> w = g.initializer(np.ones((16, 16), "float32"), "w")
        >>> g.output(g.input("x", "float32", ["batch", 16]) @ w, "y")
        >>> om.weights(om.strip_weights(g.model()))["w"].omitted.size
        1024
    """
    outline = outline_of(obj, threshold=threshold, hash=hash)
    if hash:
        warn_of_missing_hashes(outline)
    return outline


def outline_of(obj: M, *, threshold: int = 1024, hash: bool = False) -> M:
    """`strip_weights`, for a caller that tells in its own way what has no hash."""

    def strip(tensor: Tensor) -> Tensor:
        size = omitted_size(tensor)
        if tensor.omitted or size < threshold:
            return tensor
        omitted = Omitted(size, sha256(tensor)) if hash else Omitted(size)
        return unlinked(clear(tensor, *STORAGE_FIELDS), None, omitted=omitted)

    stripped = transform(obj, Tensor, strip)
    return _vouched_for(stripped) if hash else stripped


def _vouched_for(outline: M) -> M:
    if not any(tensor.omitted for tensor in walk(outline, Tensor)):
        return outline  # it is still the whole model
    return transform(outline, Tensor, _copied_in)


def warn_of_missing_hashes(obj: Message) -> None:
    """Say which tensors have no hash, and no values to make one of."""
    if bare := [tensor.name for tensor in walk(obj, Tensor) if _lacks_hash_and_values(tensor)]:
        more = f" and {len(bare) - 1} more" if len(bare) > 1 else ""
        warn(f"no hash for tensor {bare[0]!r}{more}, whose values are not at hand", UserWarning)


def _lacks_hash_and_values(tensor: Tensor) -> bool:
    if tensor.omitted:
        return not tensor.omitted.sha256
    return bool(tensor.data_location and storage.external_problem(tensor))


def _copied_in(tensor: Tensor) -> Tensor:
    """An offset would lead to other values once the data file is written again."""
    data = link_of(tensor)
    if not (tensor.data_location and isinstance(data, Blob)):
        return tensor
    return unlinked(clear(tensor, *PLACE_FIELDS), MemoryBlob(bytes(data)))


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
        # Each string follows its length, so that ["ab", "c"] and ["a", "bc"] differ.
        framed = b"".join(len(item).to_bytes(8, "little") + item for item in tensor.string_data)
        return MemoryBlob(framed).digest("sha256")
    return storage.raw_values(tensor).digest("sha256")
