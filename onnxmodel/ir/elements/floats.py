"""float32 values held in Python floats, exact to the bit.

The processor's own conversions turn a signalling NaN into a quiet one, so NaNs are widened
and narrowed by moving their bits.
"""

from __future__ import annotations

import math
import struct
from array import array
from collections.abc import Sequence

_ONE = struct.Struct("<f")


def _widen_nan(bits: int) -> float:
    sign, payload = bits >> 31, bits & 0x7FFFFF
    wide = sign << 63 | 0x7FF << 52 | payload << 29
    value: float = struct.unpack("<d", struct.pack("<Q", wide))[0]
    return value


def _narrow_nan(value: float) -> bytes:
    (wide,) = struct.unpack("<Q", struct.pack("<d", value))
    sign, payload = wide >> 63, wide >> 29 & 0x7FFFFF
    if not payload:  # which would spell infinity
        payload = 1 << 22
    return struct.pack("<I", sign << 31 | 0xFF << 23 | payload)


def _may_hold_nan(values: Sequence[float]) -> bool:
    """One NaN makes the sum a NaN, and `sum` is far quicker than a test of each value."""
    total = sum(values)
    return total != total


def unpack(data: bytes | bytearray | memoryview) -> tuple[float, ...]:
    """Read little-endian float32 values."""
    if len(data) == 4 and (one := _ONE.unpack(data))[0] == one[0]:
        return one
    count = len(data) // 4
    values = struct.unpack(f"<{count}f", data)
    if not _may_hold_nan(values):
        return values
    codes = struct.unpack(f"<{count}I", data)
    return tuple(v if v == v else _widen_nan(c) for v, c in zip(values, codes, strict=True))


def pack(values: Sequence[float]) -> bytes:
    """Write values as little-endian float32. Those too large for it become infinite."""
    rounded = array("f", values)
    if not _may_hold_nan(values):
        return struct.pack(f"<{len(values)}f", *rounded)
    pairs = zip(values, rounded, strict=True)
    return b"".join(struct.pack("<f", near) if v == v else _narrow_nan(v) for v, near in pairs)


def round32(value: float) -> float:
    """The nearest float32."""
    if -1e38 < value < 1e38:
        return _ONE.unpack(_ONE.pack(value))[0]  # type: ignore[no-any-return]
    return unpack(pack((value,)))[0]


def is_odd_nan(value: float) -> bool:
    """Whether it is a NaN with other bits than the one that the word NaN reads as."""
    return value != value and _narrow_nan(value) != _narrow_nan(math.nan)


def shortest(value: float) -> float:
    """The float with the fewest digits that rounds to the float32 `value`."""
    for digits in (".6g", ".7g", ".8g", ".9g"):  # the first also gives those that are shorter
        short = float(format(value, digits))
        if round32(short) == value:
            return short
    return value
