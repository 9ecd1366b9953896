"""Codecs by name. This is the only way in which the library reaches a backend."""

from __future__ import annotations

import contextlib
import functools
import importlib
import os
import sys
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any

from onnxmodel.codec.base import Codec, M, Writable
from onnxmodel.codec.built_in import BUILT_IN
from onnxmodel.codec.source import Bytes
from onnxmodel.errors import UnknownCodecError, warn, with_article
from onnxmodel.ir.record import Message

ENTRY_POINT_GROUP = "onnxmodel.backends"

_codecs: dict[str, Codec] = {}
_default: ContextVar[Codec | None] = ContextVar("onnxmodel_codec", default=None)


class _Adapted(Codec):
    """Completes an object that has only `name`, `encode` and `decode`."""

    def __init__(self, inner: Any) -> None:
        self._inner = inner
        self.name = inner.name
        self.suffixes = tuple(getattr(inner, "suffixes", ()))
        self.binary = getattr(inner, "binary", False)
        self.zero_copy = getattr(inner, "zero_copy", False)

    def encode(self, obj: Message) -> bytes:
        return self._inner.encode(obj)  # type: ignore[no-any-return]

    def decode(self, data: Bytes, type: type[M]) -> M:
        return self._inner.decode(data, type)  # type: ignore[no-any-return]

    def write(self, obj: Message, stream: Writable) -> None:
        getattr(self._inner, "write", super().write)(obj, stream)

    def size(self, obj: Message) -> int:
        return getattr(self._inner, "size", super().size)(obj)


def _complete(codec: Any) -> Codec:
    if isinstance(codec, type):
        codec = codec()
    missing = [part for part in ("name", "encode", "decode") if not hasattr(codec, part)]
    if missing:
        raise TypeError(
            f"{with_article(type(codec).__name__)} is not a codec: it has no {', '.join(missing)}"
        )
    return codec if isinstance(codec, Codec) else _Adapted(codec)


def _entry_points() -> dict[str, Any]:
    from importlib.metadata import entry_points

    return {point.name: point for point in entry_points(group=ENTRY_POINT_GROUP)}


def codec_names() -> list[str]:
    """List the codecs that `get_codec` knows.

    Returns:
        The names of the built-in, registered and installed codecs.

    Examples:
        >>> {"pure", "json", "readable"} <= set(om.codec_names())
        True
    """
    return list(dict.fromkeys([*BUILT_IN, *_codecs, *_entry_points()]))


def new_built_in(name: str) -> Codec:
    """A built-in codec, whatever has been registered in its place."""
    entry = BUILT_IN[name]
    module = importlib.import_module(f"onnxmodel_backends.{entry.module}")
    codec: Codec = getattr(module, entry.cls)()
    codec.suffixes = entry.suffixes
    return codec


def _find(name: str) -> Codec:
    if name in BUILT_IN:
        return new_built_in(name)
    if point := _entry_points().get(name):
        return _complete(point.load())
    raise UnknownCodecError(f"no codec is named {name!r}; there are {', '.join(codec_names())}")


def get_codec(name: str | Codec | None = None) -> Codec:
    """Look up a codec.

    Args:
        name: One of `codec_names()`, or a codec itself. Without it, the current default.

    Returns:
        The codec.

    Raises:
        LookupError: No codec has that name.
        TypeError: It is neither a name nor a codec.

    Examples:
        >>> om.get_codec("json").binary
        False
    """
    if name is None:
        return _default.get() or get_codec("pure")
    if not isinstance(name, str):
        return _complete(name)
    return _codecs.get(name) or _codecs.setdefault(name, _find(name))


def register_codec(codec: Any, *, replace: bool = False) -> None:
    """Make a codec known by its name and its suffixes, in the whole process.

    Args:
        codec: A `Codec`, or any object with `name`, `encode` and `decode`.
        replace: Whether it may take a name that is in use.

    Raises:
        ValueError: The name is in use.
        TypeError: The object lacks one of the three.

    Examples:
        >>> class Hex(om.Codec):
        ...     name, suffixes = "hex", (".hex",)
        ...     def encode(self, obj):
        ...         return om.dumps(obj, "pure").hex().encode()
        ...     def decode(self, data, type):
        ...         return om.loads(bytes.fromhex(data.decode()), "pure", type=type)
        >>> om.register_codec(Hex())
        >>> om.dumps(om.Model(ir_version=10), "hex")
        b'080a'
    """
    codec = _complete(codec)
    if not replace and (codec.name in BUILT_IN or _codecs.get(codec.name, codec) is not codec):
        raise ValueError(f"a codec is already named {codec.name!r}; pass replace=True to swap it")
    _codecs[codec.name] = codec


@contextlib.contextmanager
def use_codec(codec: str | Codec) -> Iterator[Codec]:
    """Make `codec` the default inside a `with` block, for this thread or task only.

    The default serves `loads`, `dumps`, and every suffix that no codec claims.

    Args:
        codec: A codec or its name.

    Yields:
        The codec, for `with ... as`.

    Raises:
        LookupError: No codec has that name.

    Examples:
        >>> with om.use_codec("json"):
        ...     om.loads('{"producerName": "me"}').producer_name
        'me'
    """
    chosen = get_codec(codec)
    token = _default.set(chosen)
    try:
        yield chosen
    finally:
        _default.reset(token)


@functools.lru_cache(maxsize=1)
def _installed_names(search_path: tuple[str, ...]) -> list[str]:
    """Reading entry points takes longer than most loads, so it is done once for each `sys.path`."""
    return list(_entry_points())


def _load_installed(filename: str) -> None:
    """Make the installed codecs' suffixes known, unless the name is plainly none of theirs."""
    _, dot, rest = os.path.basename(filename).partition(".")
    is_built_in = any(dot + rest in entry.suffixes for entry in BUILT_IN.values())
    if not dot or is_built_in or filename.endswith(".onnx"):
        return
    for name in _installed_names(tuple(sys.path)):
        try:
            if name not in BUILT_IN:
                get_codec(name)
        except Exception as error:  # another package's fault should stop only its own files
            if filename.endswith(f".{name.lower()}"):
                raise
            reason = f"the installed codec {name!r} cannot be loaded, so its suffixes do not count"
            warn(f"{reason}: {error}", UserWarning)


def codec_for(filename: str, codec: str | Codec | None) -> Codec:
    """The codec that was asked for, or else the one that the file's suffix chooses."""
    if codec is None:
        lowered = filename.lower()
        _load_installed(lowered)
        claims = [(name, entry.suffixes) for name, entry in BUILT_IN.items()]
        claims += [(name, known.suffixes) for name, known in list(_codecs.items())]
        matches = [
            (len(s), name) for name, own in claims for s in own if lowered.endswith(s.lower())
        ]
        if matches:  # the longest suffix wins, and of equal ones the first
            _, codec = max(matches, key=lambda match: match[0])
    return get_codec(codec)
