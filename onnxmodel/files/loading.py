"""`load` and `loads`."""

from __future__ import annotations

import mmap as memory_map
import os
from typing import Any, TypeVar, overload

from onnxmodel.codec.base import Codec, Readable, decode_source
from onnxmodel.codec.built_in import codec_by_content
from onnxmodel.codec.registry import codec_for, get_codec
from onnxmodel.codec.source import Bytes, Source
from onnxmodel.codec.table import layout_of
from onnxmodel.errors import DecodeError, ExternalDataError
from onnxmodel.files.data_file import SMALL_FILE, DataFile, FileBlob, open_file
from onnxmodel.files.linking import link
from onnxmodel.files.locations import StrPath, anchored
from onnxmodel.ir.blob import Blob, MemoryBlob
from onnxmodel.ir.model import Model
from onnxmodel.ir.record import Message

M = TypeVar("M", bound=Message)

_CAN_MAP = os.name == "posix"
_TINY = 1024  # bytes; such data is copied, which costs less than a system call for each use


class _MappedSource(Source):
    def __init__(self, buffer: memory_map.mmap, file: DataFile) -> None:
        super().__init__(buffer)
        self.file = file

    def blob(self, start: int, stop: int) -> Blob:
        if stop - start < _TINY:
            return MemoryBlob(self.buffer[start:stop])
        return FileBlob(self.file, start, stop - start)


def stream_name(stream: object) -> str:
    name = getattr(stream, "name", "")
    return name if isinstance(name, str) else ""


@overload
def load(
    file: StrPath | Readable,
    codec: str | Codec | None = ...,
    *,
    external_data: StrPath | None = ...,
    mmap: bool = ...,
    verify_checksums: bool = ...,
) -> Model: ...
@overload
def load(
    file: StrPath | Readable,
    codec: str | Codec | None = ...,
    *,
    type: type[M],
    external_data: StrPath | None = ...,
    mmap: bool = ...,
    verify_checksums: bool = ...,
) -> M: ...
def load(
    file: StrPath | Readable,
    codec: str | Codec | None = None,
    *,
    type: Any = Model,
    external_data: StrPath | None = None,
    mmap: bool = True,
    verify_checksums: bool = False,
) -> Any:
    """Read a model, or any other message, from a path or a binary stream.

    Args:
        file: Where to read from.
        codec: A codec or its name. By default it follows the suffix.
        type: The class that the file holds.
        external_data: The data file, or the folder of the data files, if that is not beside
            the model. A stream has no folder, so its external tensors need this.
        mmap: Leave weights in their files until they are used. With `False`, and always on
            Windows, the model and its data files are read into memory.
        verify_checksums: Read each data file that has a checksum, and compare.

    Raises:
        DecodeError: The file is not a `type` in this codec, or is an empty model.
        ExternalDataError: A checksum is wrong, or cannot be verified.
    """
    mmap = mmap and _CAN_MAP
    if isinstance(file, str | os.PathLike):
        return _load_path(anchored(file), codec, type, external_data, mmap, verify_checksums)
    if not hasattr(file, "read"):
        raise TypeError(f"expected a path or a stream, got {file.__class__.__name__}; see loads")
    data = file.read()
    if isinstance(data, str):
        raise TypeError("the stream gives text; open the file in binary mode")
    source = Source.of(data)
    obj = _decode_file(source, stream_name(file), codec, type)
    return link(obj, source, None, external_data, mmap, verify_checksums)


@overload
def loads(
    data: Bytes | str,
    codec: str | Codec | None = ...,
    *,
    external_data: StrPath | None = ...,
    verify_checksums: bool = ...,
) -> Model: ...
@overload
def loads(
    data: Bytes | str,
    codec: str | Codec | None = ...,
    *,
    type: type[M],
    external_data: StrPath | None = ...,
    verify_checksums: bool = ...,
) -> M: ...
def loads(
    data: Bytes | str,
    codec: str | Codec | None = None,
    *,
    type: Any = Model,
    external_data: StrPath | None = None,
    verify_checksums: bool = False,
) -> Any:
    """Read a model, or any other message, from bytes. The arguments are those of `load`.

    Weights stay views of a `bytes` object; a buffer that could change is copied once.
    The text formats also take a `str`.
    """
    chosen = get_codec(codec)
    if isinstance(data, str):
        if chosen.binary:
            raise TypeError("expected bytes, got str; name a text codec, or use load for a path")
        data = data.encode("utf-8", "surrogatepass")
    source = Source.of(data)
    obj = decode_source(chosen, source, type)
    return link(obj, source, None, external_data, _CAN_MAP, verify_checksums)


def _load_path(
    path: str,
    codec: str | Codec | None,
    cls: type[M],
    moved_to: StrPath | None,
    mmap: bool,
    verify: bool,
) -> M:
    layout_of(cls)
    for _ in range(10):
        with open(path, "rb") as stream:  # held open, so that its inode cannot pass to another file
            before = os.fstat(stream.fileno())
            if mmap and before.st_size >= SMALL_FILE and os.path.isfile(path):
                obj, source = _decode_mapped(path, codec, cls)
            else:
                source = Source(stream.read())
                obj = _decode_file(source, path, codec, cls)
            linked = link(obj, source, path, moved_to, mmap, verify)
            # A save in between would pair the old model with the new data files.
            if linked is obj or os.path.samestat(before, os.stat(path)):
                return linked
    raise ExternalDataError(f"{path!r} keeps being replaced while it is loaded")


def _decode_mapped(path: str, codec: str | Codec | None, cls: type[M]) -> tuple[M, Source]:
    file = open_file(os.path.realpath(path), mmap=True)
    descriptor = file.open()
    with memory_map.mmap(descriptor.number, 0, access=memory_map.ACCESS_READ) as buffer:
        source = _MappedSource(buffer, file)
        obj = _decode_file(source, path, codec, cls)
    file.check(descriptor)
    return obj, source


def _decode_file(source: Source, name: str, codec: str | Codec | None, cls: type[M]) -> M:
    if not len(source.buffer) and cls is Model:
        raise DecodeError("the file is empty; was its download or export cut short?", offset=0)
    if codec is None:
        codec = codec_by_content(source)
    return decode_source(codec_for(name, codec), source, cls)
