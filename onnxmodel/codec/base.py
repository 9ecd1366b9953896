"""The codec interface."""

from __future__ import annotations

import abc
import errno
import io
from collections.abc import Iterable
from typing import Any, NamedTuple, Protocol, TypeVar, overload

from onnxmodel.codec import limits, wire
from onnxmodel.codec.source import Bytes, Source
from onnxmodel.codec.table import layout_of
from onnxmodel.codec.window import Window
from onnxmodel.errors import DecodeError, with_article
from onnxmodel.ir.blob import Blob
from onnxmodel.ir.model import Model
from onnxmodel.ir.record import Message

M = TypeVar("M", bound=Message)


class Writable(Protocol):
    def write(self, data: Any, /) -> object: ...


class Readable(Protocol):
    def read(self) -> Any: ...


class Parts(NamedTuple):
    """An encoding whose length is known before it is written."""

    items: Iterable[bytes | Blob]
    size: int


def write_all(stream: Writable, data: bytes | memoryview) -> None:
    """Write everything, even to an unbuffered stream that takes a part at a time."""
    while len(data):
        taken = stream.write(data)
        if taken is None and isinstance(stream, io.FileIO):
            raise BlockingIOError(errno.EAGAIN, "the stream is full, and set not to wait")
        # A stream that gives no count has taken it all.
        if not isinstance(taken, int) or taken >= len(data):
            return
        data = memoryview(data)[taken:]


class Codec(abc.ABC):
    """Turns objects of the model into bytes and back.

    A codec needs a `name`, `encode` and `decode`. For every object, `decode(encode(x)) == x`
    must hold, or `encode` must emit a `LossWarning`.

    Attributes:
        name: What `get_codec` and the `codec` arguments call it.
        suffixes: The file name endings that choose it, such as `".json"`.
        binary: Whether it reads and writes the ONNX binary format.
        zero_copy: Set it if `decode` can work on a `memoryview`. It then gets a read-only view
            of the input, which for a large file is mapped and not read. The file may change
            later, so the result must not depend on the view; constructors copy what they get.
        max_depth: How deep ONNX's messages may nest. A subgraph takes three levels.

    Examples:
        >>> import zlib
        >>> class Zipped(om.Codec):
        ...     name = "zipped"
        ...     def encode(self, obj):
        ...         return zlib.compress(om.dumps(obj, "pure"))
        ...     def decode(self, data, type):
        ...         try:
        ...             return om.loads(zlib.decompress(data), "pure", type=type)
        ...         except zlib.error as error:
        ...             raise om.DecodeError(str(error)) from None
        >>> om.loads(om.dumps(om.Model(ir_version=10), Zipped()), Zipped()).ir_version
        10
    """

    name: str
    suffixes: tuple[str, ...] = ()
    binary: bool = False
    zero_copy: bool = False
    max_depth: int = wire.MAX_DEPTH

    @abc.abstractmethod
    def encode(self, obj: Message) -> bytes:
        """Turn an object into bytes.

        Args:
            obj: A model, or any other message.

        Returns:
            Its bytes in this codec's format.

        Raises:
            EncodeError: The object cannot be written.

        Examples:
            >>> om.get_codec("pure").encode(om.Model(ir_version=10)).hex()
            '080a'
        """

    @abc.abstractmethod
    def decode(self, data: Bytes, type: type[M]) -> M:
        """Turn bytes into an object.

        Args:
            data: What `encode` gave.
            type: The class that the bytes hold.

        Returns:
            An object of that class.

        Raises:
            DecodeError: The bytes are damaged, or hold something else.

        Examples:
            >>> om.get_codec("pure").decode(bytes.fromhex("080a"), om.Model).ir_version
            10
        """

    def write(self, obj: Message, stream: Writable) -> None:
        """Write the bytes of `obj` to a binary stream.

        Args:
            obj: A model, or any other message.
            stream: Anything with a `write` method that takes bytes. It is left open.

        Raises:
            EncodeError: The object cannot be written.

        Examples:
            >>> import io
            >>> stream = io.BytesIO()
            >>> om.get_codec("pure").write(om.Model(ir_version=10), stream)
            >>> stream.getvalue().hex()
            '080a'
        """
        write_all(stream, self.encode(obj))

    def size(self, obj: Message) -> int:
        """Count the bytes that `encode` would give. The binary codecs do so without serializing.

        Args:
            obj: A model, or any other message.

        Returns:
            The number of bytes.

        Raises:
            EncodeError: The object cannot be written.

        Examples:
            >>> om.get_codec("pure").size(om.Model(ir_version=10))
            2
        """
        return len(self.encode(obj))

    @staticmethod
    def check_limits(obj: Message) -> None:
        """Refuse an object that no runtime could read back from the binary format.

        `to_dict`, `from_dict` and the built-in codecs check this themselves.

        Args:
            obj: A model, or any other message.

        Raises:
            EncodeError: It nests deeper than `max_depth`, or its unknown fields are malformed.

        Examples:
            >>> om.Codec.check_limits(om.Node("Relu", unknown_fields=bytes([255])))
            Traceback (most recent call last):
            onnxmodel.errors.EncodeError: ...
        """
        limits.check_limits(obj)

    def _load(self, source: Source, type: type[M]) -> M:
        if self.zero_copy and not isinstance(source.buffer, Window):
            return self.decode(memoryview(source.buffer), type)
        return self.decode(source.buffer[:], type)

    def __repr__(self) -> str:
        return f"<codec {self.name!r}>"


def decode_source(codec: Codec, source: Source, cls: type[M]) -> M:
    """Decode, leaving the weights in the source if the codec is able to."""
    return codec._load(source, cls)


class Backend(Codec):
    """The base of the built-in codecs, which read a `Source` and write in pieces."""

    @abc.abstractmethod
    def _read(self, source: Source, cls: type[Message]) -> Any: ...

    @abc.abstractmethod
    def _pieces(self, obj: Message) -> Iterable[bytes | memoryview]:
        """The encoding. Whatever is wrong with `obj` is raised before the first piece."""

    def _parts(self, obj: Message) -> Parts | None:
        """What `_pieces` gives, with the weights unread, if the format holds them as they are."""
        return None

    def _load(self, source: Source, type: type[M]) -> M:
        layout_of(type)  # refuses a class that is no message
        try:
            obj = self._read(source, type)
        except DecodeError as error:
            raise source.explain(error, self.binary) from None
        if not isinstance(obj, type):
            wanted, found = map(with_article, (type.__name__, obj.__class__.__name__))
            raise DecodeError(f"expected {wanted}, found {found}")
        return obj

    @overload
    def decode(self, data: Bytes) -> Model: ...
    @overload
    def decode(self, data: Bytes, type: type[M]) -> M: ...
    def decode(self, data: Bytes, type: Any = Model) -> Any:
        return self._load(Source.of(data), type)

    def encode(self, obj: Message) -> bytes:
        return b"".join(self._pieces(obj))

    def write(self, obj: Message, stream: Writable) -> None:
        for piece in self._pieces(obj):
            write_all(stream, piece)


def parts_of(codec: Codec, obj: Message) -> Parts | None:
    """What `codec.write` would write. A codec with a `write` of its own must be given a stream."""
    if isinstance(codec, Backend) and getattr(codec.write, "__func__", None) is Backend.write:
        return codec._parts(obj)
    return None
