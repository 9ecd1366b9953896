"""The integers that the text may give for a tensor of each data type.

They go into a typed field that is often wider than the type, where any other would wrap around.
"""

from __future__ import annotations

import numpy as np

from onnxmodel.ir.data_types import DataType, facts_of
from onnxmodel.ir.elements import storage
from onnxmodel_backends.onnxtxt.numerals import Limits, Numbers


def entry_limits(dtype: DataType) -> Limits | None:
    """The least and the greatest entry, for a type that is narrower than its field."""
    facts = facts_of(dtype)
    field_bits = {"int32_data": 32, "uint64_data": 64}.get(facts.typed_field, 0)
    if facts.bits >= field_bits:
        return None
    if dtype is DataType.BOOL:
        return 0, 1
    if facts.bits in (2, 4):  # an entry is a byte of several elements; some writers give it a sign
        return (-128, 255) if facts.kind == "int" else (0, 255)
    least = -(1 << facts.bits - 1) if facts.kind == "int" else 0
    return least, least + (1 << facts.bits) - 1


def last_entry_limits(dtype: DataType, shape: tuple[int, ...], count: int) -> Limits | None:
    """The limits on the last of `count` entries, if that is a byte which elements fill in part."""
    bits = storage.count(shape) * dtype.bits % 8
    if dtype.bits not in (2, 4) or not bits or count != storage.raw_size(dtype, shape):
        return None
    least = -(1 << bits - 1) if facts_of(dtype).kind == "int" else 0
    return least, (1 << bits) - 1


def fitted(entries: Numbers, dtype: DataType, shape: tuple[int, ...]) -> Numbers:
    """The entries without the bits that no element uses. The same array, if it has none."""
    if not len(entries) or not (limits := entry_limits(dtype)):
        return entries
    least, greatest = limits
    if int(entries.min()) < least or int(entries.max()) > greatest:
        if dtype is DataType.BOOL:
            return np.minimum(entries.astype(np.uint8), 1)
        least = 0 if dtype.bits < 8 else least
        entries = (entries.astype(np.int64) - least) % (greatest + 1 - least) + least
    last = last_entry_limits(dtype, shape, len(entries))
    if last and not last[0] <= int(entries[-1]) <= last[1]:
        return np.append(entries[:-1], entries[-1] & last[1])
    return entries
