"""The framing of the binary format, with the official runtime's limits.

It is shared because unknown fields are held in this framing whichever codec carries them.
Functions take a buffer and a position in it, and raise `IndexError` if the buffer ends.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from onnxmodel.codec.layout import (
    DELIMITED,
    END_GROUP,
    FIXED32,
    FIXED64,
    START_GROUP,
    VARINT,
    Layout,
    Scalar,
)
from onnxmodel.errors import DecodeError, EncodeError

MAX_DEPTH = 100
MAX_SIZE = 2**31 - 1
TOO_DEEP = f"messages are nested more than {MAX_DEPTH} deep, which no ONNX runtime can read"
TRUNCATED = "the data is truncated: a field runs past the end of its message"
MASK64 = 2**64 - 1


def too_large(size: int) -> EncodeError:
    return EncodeError(
        f"the result would be {size:,} bytes, and protobuf's limit is 2 GiB; "
        "save it to a path with external_data=True"
    )


def varint(number: int) -> bytes:
    """Encode an integer; a negative one takes ten bytes."""
    number &= MASK64
    out = bytearray()
    while number > 127:
        out.append(number & 127 | 128)
        number >>= 7
    out.append(number)
    return bytes(out)


def signed(number: int, bits: int) -> int:
    """The low `bits` of a varint, as two's complement."""
    half = 1 << bits - 1
    return (number + half & 2 * half - 1) - half


def read_varint(buffer: Any, position: int, longest: int = 10) -> tuple[int, int]:
    number = shift = 0
    for at in range(position, position + longest):
        byte = buffer[at]
        number |= (byte & 127) << shift
        if byte < 128:
            return number & MASK64, at + 1
        shift += 7
    raise DecodeError(f"a varint is longer than {longest} bytes", offset=position)


def read_header(buffer: Any, position: int) -> tuple[int, int, int]:
    """Read a tag and the varint after it, which is the field's value or its length.

    A field with no such varint gives a position one past its tag, as if it had a short one.
    """
    tag, after = read_varint(buffer, position, 5)
    if tag >> 32:
        raise DecodeError("a field number is too large", offset=position)
    if tag & 7 not in (VARINT, DELIMITED):
        return tag, 0, after + 1
    return tag, *read_varint(buffer, after, 5 if tag & 7 else 10)


def skip(buffer: Any, position: int, end: int, depth: int) -> int:
    """Step over the one field at `position`, in a message that is `depth` deep."""
    groups: list[int] = []
    while True:
        start = position
        tag, number, position = read_header(buffer, start)
        kind = tag & 7
        if tag < 8 or kind > FIXED32:
            raise DecodeError(f"{tag:#04x} is not a valid field tag", offset=start)
        # `read_header` has already stepped over one byte of a fixed-width value. A group's tag has
        # no value, so there that step is taken back.
        position += {VARINT: 0, DELIMITED: number, FIXED32: 3, FIXED64: 7}.get(kind, -1)
        if kind == START_GROUP:
            # The tag that will end this group.
            groups.append(tag + 1)
            if depth + len(groups) > MAX_DEPTH:
                raise DecodeError(TOO_DEEP, offset=start)
        elif kind == END_GROUP and (not groups or groups.pop() != tag):
            raise DecodeError("a group ends that was not open", offset=start)
        if position > end or (groups and position == end):
            raise DecodeError(TRUNCATED, offset=start)
        if not groups:
            return position


def field_starts(buffer: Any, position: int, end: int, depth: int) -> Iterator[int]:
    """Check the framing of a message, and yield where each field starts."""
    while position < end:
        start = position
        try:
            position = skip(buffer, start, end, depth)
        except IndexError:
            raise DecodeError(TRUNCATED, offset=start) from None
        yield start


def check_unknown(data: bytes, layout: Layout, depth: int) -> bytes:
    """Refuse `unknown_fields` that would not be read back as such."""
    try:
        starts = list(field_starts(data, 0, len(data), depth))
    except DecodeError as error:
        raise EncodeError(f"the unknown fields cannot be written: {error.reason}") from None
    for start in starts:
        tag, number, _ = read_header(data, start)
        field = layout.by_tag.get(tag)
        if field is None:
            continue
        # protobuf keeps a code that an enumeration lacks among the unknown fields.
        is_new_code = field.type is Scalar.ENUM and signed(number, 32) not in set(field.codes or ())
        if not is_new_code:
            raise EncodeError(f"the unknown fields hold the known field {field.wire_name!r}")
    return data
