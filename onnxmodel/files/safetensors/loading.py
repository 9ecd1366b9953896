"""`load_tensors`: the tensors of a checkpoint, from its headers alone."""

from __future__ import annotations

import errno
import json
import os
import re
from collections.abc import Iterable
from pathlib import PureWindowsPath
from typing import Any

from onnxmodel.codec.foreign_files import HEAD_SIZE, other_checkpoint
from onnxmodel.errors import DecodeError, MissingDataError
from onnxmodel.files.external.data_file import DataFile, FileBlob, open_file
from onnxmodel.files.external.locations import StrPath, refuse_url
from onnxmodel.files.safetensors import file_format as safetensors
from onnxmodel.files.safetensors.checkpoints import INDEX_SUFFIX
from onnxmodel.files.safetensors.header import header_at, header_text
from onnxmodel.files.system.descriptor import Descriptor
from onnxmodel.files.writing.needed_files import Claim, claim
from onnxmodel.ir.data_types import DataType
from onnxmodel.ir.elements import storage
from onnxmodel.ir.tensor import Tensor

_USUAL = "model.safetensors"
_NUMBERED = re.compile(r"(?P<stem>.*-)(?P<number>\d{5})(?P<rest>-of-(?P<total>\d{5})\.\w+)", re.S)


class _CheckpointBlob(FileBlob):
    """While one of these is alive, no save replaces the files that it has claims on."""

    __slots__ = ("claims",)
    is_of_checkpoint = True

    def __init__(self, file: DataFile, offset: int, size: int, claims: list[Claim]) -> None:
        super().__init__(file, offset, size)
        self.claims = claims


def load_tensors(path: StrPath) -> dict[str, Tensor]:
    """Return the tensors of a safetensors checkpoint by name. Only the headers are read.

    The values stay in their files until they are used, and no save replaces those files.

    Args:
        path: A safetensors file, the `.json` index of several, or a folder. A folder stands for
            its index, or else its `model.safetensors`, or else all its safetensors files.

    Returns:
        The tensors by name.

    Raises:
        FileNotFoundError: The path or a shard does not exist, or the folder has no checkpoint.
        DecodeError: A header or the index is damaged, two files have the same name in them, or
            a folder has several checkpoints.
        ExternalDataError: Later, from a tensor whose file has changed since.

    Examples:
        >>> import pathlib, tempfile
        >>> folder = pathlib.Path(tempfile.mkdtemp())
        >>> graph = om.Graph(initializers=[om.Tensor.from_numpy(np.ones((16, 32)), "w")])
        >>> om.save(graph, folder / "g.pb", external_data=om.ExternalData("model.safetensors"))
        >>> om.load_tensors(folder)["w"].shape
        (16, 32)
    """
    refuse_url(path)
    path = os.fsdecode(path)
    is_folder = os.path.isdir(path)
    files = _checkpoint_in(path) if is_folder else [path]
    if files[0].lower().endswith(".json"):
        return _load_index(files[0], is_named=not is_folder)
    tensors: dict[str, Tensor] = {}
    for file in files:
        found = _load_file(file, [])
        if twice := found.keys() & tensors.keys():
            raise DecodeError(
                f"{min(twice)!r} is in {file!r} and in another file there; name the one to load"
            )
        tensors |= found
    return tensors


def _checkpoint_in(folder: str) -> list[str]:
    """One index, or some safetensors files."""
    names = sorted(name for name in os.listdir(folder) if not name.startswith("."))
    indexes = _usual_or_all(
        "model" + INDEX_SUFFIX, [name for name in names if name.endswith(INDEX_SUFFIX)]
    )
    if len(indexes) > 1:
        raise DecodeError(f"{folder!r} has several indexes, {indexes}; name the one to load")
    chosen = indexes or _usual_or_all(_USUAL, _weight_files(folder, names))
    if not chosen:
        raise FileNotFoundError(errno.ENOENT, "the folder has no safetensors file", folder)
    present = set(names)
    # With no index to say so, a missing shard shows only as a gap in the numbers.
    for shard in filter(None, map(_NUMBERED.fullmatch, chosen)):
        number = int(shard["number"])
        for beside in (number - 1, number + 1):
            name = f"{shard['stem']}{beside:05}{shard['rest']}"
            if 1 <= beside <= int(shard["total"]) and name not in present:
                raise MissingDataError(f"the shard {name!r} is missing from {folder!r}")
    return [os.path.join(folder, name) for name in chosen]


def _usual_or_all(usual: str, names: list[str]) -> list[str]:
    return [usual] if usual in names else names


def _weight_files(folder: str, names: list[str]) -> list[str]:
    """The data of a model that was saved beside a checkpoint is no part of it."""
    files = list(filter(safetensors.has_suffix, names))
    headers = {name: header_at(os.path.join(folder, name)) for name in files}
    return [name for name, header in headers.items() if not (header and header.is_ours)] or files


def _refuse_two_checkpoints(index: str, shards: Iterable[str]) -> None:
    """One may be left from an earlier save, and transformers would take the single file."""
    single = os.path.join(os.path.dirname(index), _USUAL)
    header = None if _USUAL in map(os.path.normpath, shards) else header_at(single)
    if header and not header.is_ours:
        raise DecodeError(f"{index!r} does not list the {_USUAL!r} beside it; name the one to load")


def _load_index(path: str, is_named: bool) -> dict[str, Tensor]:
    index = DataFile(path, Descriptor(path))
    try:
        places = json.loads(bytes(index.read(0, index.size)))["weight_map"]
        if not all(isinstance(shard, str) for shard in places.values()):
            raise TypeError
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
        expected = "JSON with a 'weight_map' from tensors to files"
        raise DecodeError(f"{path!r} is not a checkpoint's index: expected {expected}") from None
    if not is_named:
        _refuse_two_checkpoints(path, places.values())
    claims = [claim(index)]
    shards = {name: _load_shard(path, name, claims) for name in dict.fromkeys(places.values())}
    for name, shard in places.items():
        if name not in shards[shard]:
            raise DecodeError(f"{path!r} says that {name!r} is in {shard!r}, but it is not")
    return {name: shards[shard][name] for name, shard in places.items()}


def _load_shard(index: str, name: str, claims: list[Claim]) -> dict[str, Tensor]:
    spelled = PureWindowsPath(name)  # which knows both kinds of separator
    if spelled.anchor or ".." in spelled.parts or "\0" in name:
        raise DecodeError(f"{index!r} names the shard {name!r}, which is outside its folder")
    try:
        return _load_file(os.path.join(os.path.dirname(index), name), claims)
    except FileNotFoundError:
        raise MissingDataError(f"the shard {name!r}, which {index!r} names, is missing") from None


def _load_file(path: str, claims: list[Claim]) -> dict[str, Tensor]:
    """`claims` is shared by the tensors of a checkpoint, and gains this file."""
    file = open_file(os.path.realpath(path), Descriptor(path), mmap=True)
    claims.append(claim(file))
    try:
        return _tensors_of(file, claims)
    except (ValueError, RecursionError) as error:
        if kind := other_checkpoint(bytes(file.read(0, min(HEAD_SIZE, file.size)))):
            raise DecodeError(f"{path!r} is {kind}; only safetensors files are read") from None
        raise DecodeError(f"{path!r} is not a whole safetensors file: {error}") from None


def _tensors_of(file: DataFile, claims: list[Claim]) -> dict[str, Tensor]:
    text = header_text(FileBlob(file, 0, file.size))
    if text is None:
        raise ValueError("it does not start with a header; was its download cut short?")
    try:
        entries = json.loads(text)
    except ValueError as error:
        raise ValueError(f"its header is not JSON ({error})") from None
    entries.pop(safetensors.RESERVED, None)
    start = 8 + len(text)
    tensors, ranges = {}, []
    for name, entry in entries.items():
        low, high, dtype, shape = _described(name, entry)
        data = _CheckpointBlob(file, start + low, high - low, claims)
        tensors[name] = Tensor(dtype, shape, name=name, raw_data=data)
        ranges.append((low, high, name))
    # The format allows no gap and no overlap, which is what shows most damage.
    end = 0
    for low, high, name in sorted(ranges):
        if low != end:
            raise ValueError(f"{name!r} starts at {low}, but the data before it ends at {end}")
        end = high
    if start + end != file.size:
        raise ValueError(f"it has {file.size} bytes, but its header describes {start + end}")
    return tensors


def _described(name: str, entry: Any) -> tuple[int, int, DataType, list[int]]:
    """The range of an entry's data, its type and its shape."""
    match entry:
        case {"dtype": str(kind), "shape": list(shape), "data_offsets": [low, high]} if all(
            type(number) is int and 0 <= number < 2**63 for number in (*shape, low, high)
        ):
            if (dtype := safetensors.BY_TYPE_NAME.get(kind)) is None:
                raise ValueError(f"{name!r} has the unknown type {kind[:20]!r}")
            if high - low != (size := storage.raw_size(dtype, tuple(shape))):
                needs = f"{dtype}{shape[:16]} needs {size}"
                raise ValueError(f"{name!r} has {high - low} bytes, but {needs}")
            return low, high, dtype, shape
    raise ValueError(f"the entry for {name!r} lacks a valid dtype, shape or data_offsets")
