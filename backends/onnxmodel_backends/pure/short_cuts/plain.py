"""What the short cuts share."""

from __future__ import annotations

import struct

from onnxmodel.codec.table import LAYOUTS
from onnxmodel.errors import DecodeError

LARGEST = 1024  # bytes; a larger message may hold a weight, which must not be read
NOT_PLAIN = LookupError, ValueError, DecodeError, struct.error


def tags(message: str, names: str) -> list[int]:
    by_name = {field.wire_name: field.tag for field in LAYOUTS[message].fields}
    return [by_name[name] for name in names.split()]
