"""What the generated loops call on: weights, packed runs, split messages and errors."""

from __future__ import annotations

import re
import struct
from collections.abc import Callable
from typing import Any, NoReturn

from onnxmodel.codec import wire
from onnxmodel.codec.layout import FIXED32, Layout, under_part
from onnxmodel.codec.window import SHORT, DeferredBlob, FetchedBlob, Window
from onnxmodel.errors import DecodeError
from onnxmodel.ir.blob import Blob, MemoryBlob
from onnxmodel_backends.pure import packed
from onnxmodel_backends.pure.level import Level

_LONG_RUN = 4 * SHORT  # bytes; more than the varints of any small tensor take


def blob(buffer: Any, start: int, end: int, level: Level) -> Blob:
    if isinstance(buffer, Window):
        return buffer.blob(start, end)
    if buffer is level.source.buffer:
        return level.source.blob(start, end)  # type: ignore[no-any-return]
    return MemoryBlob(buffer[start:end])


def entries(buffer: Any, start: int, end: int, code: str, level: Level) -> Blob:
    """A packed run as fixed-width entries. Floats are that already, and stay where they are."""
    if code not in "fd":
        if isinstance(buffer, Window) and end - start > _LONG_RUN and buffer[end - 1] < 128:
            return DeferredBlob(lambda: packed.read_varints(buffer, start, end, code))
        return MemoryBlob(packed.read_varints(buffer, start, end, code))
    if (end - start) % struct.calcsize(code):
        raise DecodeError("a packed field is truncated in the middle of a float", offset=start)
    return blob(buffer, start, end, level)


def integers(buffer: Any, start: int, end: int) -> tuple[int, ...]:
    data = packed.read_varints(buffer, start, end, "q")
    return struct.unpack(f"<{len(data) // 8}q", data)


def rest_of_list(items: list[Any], buffer: Any, start: int, end: int, tag: int) -> int:
    """Add the numbers that follow under the same one-byte tag, and return where they stop."""
    import numpy as np

    if isinstance(buffer, Window):  # a pattern needs real bytes
        part = buffer[start : min(start + _LONG_RUN, end)]
        return start + rest_of_list(items, part, 0, len(part), tag)
    is_float = tag & 7 == FIXED32
    number = rb"(?s:.{4})" if is_float else rb"[\x80-\xff]{0,9}+[\x00-\x7f]"
    run = re.compile(rb"(?:\x%02x%b){1,65536}" % (tag, number))
    while match := run.match(buffer, start, end):
        if is_float:
            items.append(np.frombuffer(match[0], np.uint8).reshape(-1, 5)[:, 1:].tobytes())
        else:  # the tags are varints too
            items += integers(buffer, start, match.end())[1::2]
        start = match.end()
    return start


def joined(parts: list[Blob | bytes]) -> Blob | None:
    if len(parts) == 1 and isinstance(parts[0], Blob):
        return parts[0] or None
    if any(isinstance(part, FetchedBlob | DeferredBlob) for part in parts):
        return DeferredBlob(lambda: b"".join(map(bytes, parts)))
    return MemoryBlob(b"".join(map(bytes, parts))) or None


def merged(read: Callable[..., Any], buffer: Any, noted: list[int], level: Level) -> Any:
    """Decode a message that came in several parts, by protobuf's rule: as if they were one."""
    inner = level.inner or level.descend()
    # `noted` has where the first field starts, and then each part's start and end.
    spans = list(zip(noted[1::2], noted[2::2], strict=True))
    for start, end in spans:  # or else two broken parts could make a valid whole
        for _ in wire.field_starts(buffer, start, end, inner.depth):
            pass
    whole: Window | bytes
    if isinstance(buffer, Window):
        whole = buffer.spliced(spans)
    else:
        whole = b"".join(buffer[start:end] for start, end in spans)
    try:
        return read(whole, 0, len(whole), inner)
    except DecodeError as error:
        # Turn the offset in the joined bytes into one in the input.
        offset = error.offset or 0
        for start, end in spans:
            error.offset = start + offset
            if error.offset < end:
                break
            offset -= end - start
        raise


def cut_short(
    read: Callable[..., Any], buffer: Any, start: int, end: int, level: Level
) -> NoReturn:
    """Refuse a message that claims more than there is, reading it first to find where it stops."""
    if start < end == len(buffer):
        read(buffer, start, end, level.inner or level.descend())
    raise IndexError


def placed(
    error: Exception, layout: Layout, buffer: Any, start: int, repeats: dict[int, Any]
) -> DecodeError:
    """Add the field that starts at `start` to an error's path."""
    found = error if isinstance(error, DecodeError) else DecodeError(wire.TRUNCATED)
    if found.offset is None:
        found.offset = start
    try:
        field = layout.by_tag[wire.read_varint(buffer, start, 5)[0]]
    except (DecodeError, IndexError, KeyError):
        return found
    index = len(repeats.get(field.number) or ()) if field.is_message else None
    return under_part(found, field.step(index))
