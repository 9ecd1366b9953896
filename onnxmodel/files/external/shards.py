"""Laying tensors out in data files."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from typing import BinaryIO, NamedTuple

from onnxmodel.codec.base import Parts
from onnxmodel.files.options import ExternalData
from onnxmodel.files.safetensors import file_format as safetensors
from onnxmodel.files.writing.aligned_blocks import write_parts
from onnxmodel.files.writing.progress import Meter
from onnxmodel.ir.blob import CHUNK, Blob, MemoryBlob
from onnxmodel.ir.tensor import Tensor

_LONGEST_HEADER = 90_000_000  # the safetensors library refuses one of 100 MB


class Shard:
    """One data file to be written."""

    def __init__(self, location: str, options: ExternalData) -> None:
        self.location = location
        self.wants_checksum = options.checksum
        self.blobs: list[tuple[int, Blob]] = []
        self.size = 0
        self.path = self.checksum = ""

    def add(self, data: Blob, offset: int) -> Spot:
        self.blobs.append((offset, data))
        self.size = offset + len(data)
        return Spot(self, offset, data)

    def _parts(self) -> Iterator[bytes | Blob]:
        position = 0
        for offset, blob in self.blobs:
            # Zeros fill the gap that alignment leaves.
            yield from (bytes(min(CHUNK, offset - at)) for at in range(position, offset, CHUNK))
            yield blob
            position = offset + len(blob)

    def write(self, stream: BinaryIO, meter: Meter) -> None:
        import hashlib

        digest = hashlib.sha1(usedforsecurity=False)

        def written(block: memoryview) -> None:
            meter.advance(len(block))
            if self.wants_checksum:
                digest.update(block)

        write_parts(stream, Parts(self._parts(), self.size), written)
        self.checksum = digest.hexdigest() if self.wants_checksum else ""


class Spot(NamedTuple):
    """Where one tensor's bytes go."""

    shard: Shard
    offset: int
    data: Blob


class Keyed(NamedTuple):
    """A tensor on its way into a safetensors file."""

    key: str
    tensor: Tensor
    data: Blob


def raw_layout(blobs: list[Blob], location: str, options: ExternalData) -> list[Spot]:
    """A spot for each blob. Tied weights stay tied."""
    spots: dict[Hashable, Spot] = {}
    shards, limit = [Shard(location, options)], options.max_file_size
    for data in blobs:
        if data.identity() not in spots:
            # The end of the file, rounded up to the alignment.
            offset = -(-shards[-1].size // options.alignment) * options.alignment
            if offset and limit and offset + len(data) > limit:
                shards.append(Shard(f"{location}.{len(shards)}", options))
                offset = 0
            spots[data.identity()] = shards[-1].add(data, offset)
    return [spots[data.identity()] for data in blobs]


def safetensors_layout(items: list[Keyed], location: str, options: ExternalData) -> list[Spot]:
    """A spot for each item. The format allows no gaps and no sharing."""
    spots: dict[str, Spot] = {}
    stem, suffix = location[: -len(safetensors.SUFFIX)], location[-len(safetensors.SUFFIX) :]
    for index, group in enumerate(_groups(items, options)):
        _align(group)
        entries, offset = [], 0
        for key, tensor, data in group:
            entries.append(safetensors.entry(key, tensor, offset, len(data)))
            offset += len(data)
        shard = Shard(f"{stem}.{index}{suffix}" if index else location, options)
        shard.add(MemoryBlob(safetensors.header(entries, options.alignment)), 0)
        spots |= {item.key: shard.add(item.data, shard.size) for item in group}
    return [spots[item.key] for item in items]


def _align(group: list[Keyed]) -> None:
    """With the widest first, each starts at a multiple of its element's size."""
    if any(item.data.is_lazy for item in group):
        # They are computed in the model's order, so only those of an odd length give way.
        group.sort(key=lambda item: (1, -item.tensor.dtype.bits) if len(item.data) % 8 else (0, 0))
    else:
        group.sort(key=lambda item: -item.tensor.dtype.bits)


def _groups(items: list[Keyed], options: ExternalData) -> Iterator[list[Keyed]]:
    """The items of each file. `text` counts its header's bytes, and `size` its data's."""
    group: list[Keyed] = []
    text = size = 0
    for item in items:
        # The offset is not known yet, so it is taken to be as long as it can be.
        more = len(safetensors.entry(item.key, item.tensor, 10**15, len(item.data))) + 1
        total = safetensors.header_size(text + more, options.alignment) + size + len(item.data)
        is_too_large = options.max_file_size is not None and total > options.max_file_size
        if group and (is_too_large or text + more > _LONGEST_HEADER):
            yield group
            group, text, size = [], 0, 0
        group.append(item)
        text, size = text + more, size + len(item.data)
    if group:
        yield group
