"""`load` and `loads`."""

from __future__ import annotations

import contextlib
import mmap as memory_map
import os
import re
from collections.abc import Iterator
from typing import Any, BinaryIO, NamedTuple, TypeVar, overload

from onnxmodel.codec.base import Codec, Readable, decode_source
from onnxmodel.codec.built_in import Ability, can, codec_by_content
from onnxmodel.codec.registry import codec_for, get_codec
from onnxmodel.codec.source import BINARY_START, Bytes, Source
from onnxmodel.codec.table import layout_of
from onnxmodel.codec.window import Window
from onnxmodel.errors import DecodeError, ExternalDataError
from onnxmodel.files.external.data_file import SMALL_FILE, DataFile, FileBlob, open_file
from onnxmodel.files.external.linking import check_checksums, link, warn_of_missing_checksums
from onnxmodel.files.external.locations import StrPath, anchored, refuse_url
from onnxmodel.files.reading.outline_source import OutlineSource, outline
from onnxmodel.files.system.descriptor import Descriptor, open_stream
from onnxmodel.files.system.identity import stamp
from onnxmodel.files.system.locking import locked
from onnxmodel.ir.blob import Blob, MemoryBlob, Origin
from onnxmodel.ir.elements import storage
from onnxmodel.ir.model import Model
from onnxmodel.ir.record import Message
from onnxmodel.ir.tensor import Tensor

M = TypeVar("M", bound=Message)

_ATTEMPTS = 10
_TINY = 1024  # bytes; such data is copied, which costs less than a system call for each use
# Dimensions, one by one or packed, and then a data type. A model has text in that second field.
_TENSOR_START = rb"(?s)((\x08[\x80-\xff]*[\0-\x7f])*|\x0a.+?)\x10"


class _MappedSource(Source):
    def __init__(self, buffer: memory_map.mmap, file: DataFile) -> None:
        super().__init__(buffer)
        self.file = file

    def blob(self, start: int, stop: int) -> Blob:
        if stop - start < _TINY:
            return MemoryBlob(self.buffer[start:stop])
        return FileBlob(self.file, start, stop - start)


class _Request(NamedTuple):
    """The arguments of `load`."""

    codec: str | Codec | None
    cls: type[Message]
    moved_to: StrPath | None
    mmap: bool
    weights: bool
    verify_checksums: bool


def stream_name(stream: object) -> str:
    """The name whose suffix chooses a stream's codec. fsspec's files have a `path` instead."""
    for attribute in ("name", "path"):
        name = getattr(stream, attribute, None)
        if isinstance(name, str | bytes | os.PathLike) and (name := os.fsdecode(name)):
            is_url = name.startswith(("http://", "https://"))
            return name.partition("#")[0].partition("?")[0] if is_url else name
    return ""


@overload
def load(
    file: StrPath | Readable,
    codec: str | Codec | None = ...,
    *,
    external_data: StrPath | None = ...,
    weights: bool = ...,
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
    weights: bool = ...,
    mmap: bool = ...,
    verify_checksums: bool = ...,
) -> M: ...
def load(
    file: StrPath | Readable,
    codec: str | Codec | None = None,
    *,
    type: Any = Model,
    external_data: StrPath | None = None,
    weights: bool = True,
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
        weights: With `False` the result is that of `strip_weights`, and the weights of a binary
            model are stepped over.
        mmap: Leave weights in their files until they are used. With `False` the model and its
            data files are read into memory.
        verify_checksums: Read each data file that has a checksum, and compare. A warning names
            those that have none.

    Returns:
        The model, or the object of class `type`.

    Raises:
        OSError: The file cannot be opened.
        DecodeError: The file is not a `type` in this codec, or is an empty model. The message names
            what it is instead, such as a checkpoint or a lone tensor.
        ExternalDataError: A checksum is wrong, or cannot be verified. A missing data file is an
            error only when its values are used.

    Examples:
        >>> g = om.GraphBuilder()
        >>> g.output(g.op.Relu(g.input("x", "float32", [2])), "y")
        >>> om.save(g.model(), "relu.onnx")
        >>> om.load("relu.onnx").graph.nodes[0].op_type
        'Relu'
    """
    request = _Request(codec, type, external_data, mmap or not weights, weights, verify_checksums)
    if isinstance(file, str | os.PathLike):
        refuse_url(file)
        obj = _load_path(anchored(file), request)
    else:
        obj = _load_stream(file, request)
    if verify_checksums:
        warn_of_missing_checksums(obj)
    return obj if weights else outline(obj, mmap)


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
    """Read a model, or any other message, from bytes.

    Weights stay views of a `bytes` object; a buffer that could change is copied once.

    Args:
        data: The bytes. The text formats also take a `str`.
        codec: A codec or its name. By default binary ONNX, or what `use_codec` chose.
        type: The class that the bytes hold.
        external_data: The data file, or the folder of the data files, for external tensors.
        verify_checksums: Read each data file that has a checksum, and compare.

    Returns:
        The model, or the object of class `type`.

    Raises:
        DecodeError: The data is not a `type` in this codec.
        TypeError: A binary codec is given a `str`.
        ExternalDataError: A checksum is wrong, or cannot be verified.

    Examples:
        >>> om.loads('{"opType": "Relu"}', "json", type=om.Node).op_type
        'Relu'
    """
    chosen = get_codec(codec)
    if isinstance(data, str):
        if chosen.binary:
            raise TypeError("expected bytes, got str; name a text codec, or use load for a path")
        data = data.encode("utf-8", "surrogatepass")
    source = Source.of(data)
    obj = link(decode_source(chosen, source, type), source, _origin(), external_data, True)
    if verify_checksums:
        check_checksums(obj)
        warn_of_missing_checksums(obj)
    return obj


def _origin(path: str | None = None, stream: Any = None) -> Origin:
    try:
        return Origin(path, frozenset(), stamp(os.fstat(stream.fileno())))
    except (AttributeError, OSError):  # not a file
        return Origin(path, frozenset())


def _load_stream(stream: Readable, request: _Request) -> Message:
    if not hasattr(stream, "read"):
        raise TypeError(f"expected a path or a stream, got {type(stream).__name__}; see loads")
    obj, source = _decode_stream(stream, stream_name(stream), request)
    linked = link(obj, source, _origin(None, stream), request.moved_to, request.mmap)
    if request.verify_checksums:
        check_checksums(linked)
    return linked


def _load_path(path: str, request: _Request) -> Message:
    """Only if a save gets in the way does the load take the lock that holds saves back."""
    layout_of(request.cls)  # refuses a class that is no message
    with contextlib.suppress(FileNotFoundError):  # on Windows a save may move the file aside
        if (obj := _try_path(path, request)) is not None:
            return obj
    for _ in range(_ATTEMPTS):
        with locked(os.path.dirname(path), is_needed=False):
            if (obj := _try_path(path, request)) is not None:
                return obj
    raise ExternalDataError(f"{path!r} keeps being replaced while it is loaded")


def _try_path(path: str, request: _Request) -> Message | None:
    """`None` if a save replaced the model meanwhile, so that the load must start again."""
    with open_stream(path) as stream:  # held open, so that its number cannot pass to another file
        before = os.fstat(stream.fileno())
        maps = request.mmap and request.weights and before.st_size >= SMALL_FILE
        buffer = _map(stream) if maps else None
        if buffer is None:
            obj, source = _decode_stream(stream, path, request)
        else:
            with _closing(buffer):
                descriptor = Descriptor(stream)
                file = open_file(os.path.realpath(path), descriptor, mmap=True)
                source = _MappedSource(buffer, file)
                obj = decode_file(source, path, request.codec, request.cls)
            file.check(descriptor)
        linked = link(obj, source, _origin(path, stream), request.moved_to, request.mmap)
        # A save in between would pair the old model with the new data files.
        if linked is not obj and _is_replaced(path, before):
            return None
        try:
            if request.verify_checksums:
                check_checksums(linked)
        except ExternalDataError:
            if _is_replaced(path, before):  # and with it a data file that holds no descriptor
                return None
            raise
        return linked


def _is_replaced(path: str, before: os.stat_result) -> bool:
    return not os.path.samestat(before, os.stat(path))


def _decode_stream(stream: Readable, name: str, request: _Request) -> tuple[Message, Source]:
    if request.weights:
        data = stream.read()
        if isinstance(data, str):
            raise TypeError("the stream gives text; open the file in binary mode")
        source = Source.of(data)
        return decode_file(source, name, request.codec, request.cls), source
    # Here, since its imports would slow every first load.
    from onnxmodel.files.reading.stream_window import window_on

    with window_on(stream) as window:
        source = OutlineSource(window)
        return decode_file(source, name, request.codec, request.cls), source


def _map(stream: BinaryIO) -> memory_map.mmap | None:
    try:
        return memory_map.mmap(stream.fileno(), 0, access=memory_map.ACCESS_READ)
    except (OSError, ValueError):  # some mounts cannot map
        return None


@contextlib.contextmanager
def _closing(buffer: memory_map.mmap) -> Iterator[None]:
    try:
        yield
    finally:
        # A codec's traceback may hold a view. The mapping then ends when that does.
        with contextlib.suppress(BufferError):
            buffer.close()


def decode_file(source: Source, name: str, codec: str | Codec | None, cls: type[M]) -> M:
    """Decode with the codec that was asked for, or else by the content or the file's name."""
    if not len(source.buffer) and cls is Model:
        raise DecodeError("the file is empty; was its download or export cut short?", offset=0)
    chosen = codec_for(name, codec_by_content(source) if codec is None else codec)
    try:
        obj = _decode(chosen, source, cls)
    except DecodeError:
        if cls is Model:
            _refuse_lone_tensor(source)
        # Earlier versions wrote binary under an installed codec's suffix, and to fsspec's files.
        if codec is None and not chosen.binary and source.buffer[:1] == BINARY_START:
            with contextlib.suppress(DecodeError):
                return _decode(get_codec("pure"), source, cls)
        raise
    # A tensor with no name parses as a model, of fields that a model does not have.
    if isinstance(obj, Model) and obj.unknown_fields and obj.graph is None:
        _refuse_lone_tensor(source)
    return obj


def _refuse_lone_tensor(source: Source) -> None:
    """Test data for a model lies beside it in such files, as in `input_0.pb`."""
    if not re.match(_TENSOR_START, source.buffer[:128]):
        return
    try:
        tensor = _decode(get_codec("pure"), source, Tensor)
    except DecodeError:
        return
    is_elsewhere = tensor.omitted or tensor.data_location
    if not tensor.unknown_fields and (is_elsewhere or not storage.value_problem(tensor)):
        what = f"a lone tensor, {tensor.dtype}{list(tensor.shape[:16])}, and not a model"
        raise DecodeError(f"this is {what}; load it with type=Tensor") from None


def _decode(codec: Codec, source: Source, cls: type[M]) -> M:
    if isinstance(source.buffer, Window) and not can(codec, Ability.SKIPS_WEIGHTS):
        source = Source(source.buffer[:])
    return decode_source(codec, source, cls)
