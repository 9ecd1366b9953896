"""numpy arrays to and from the bytes of `raw_data`."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import numpy.typing as npt

from onnxmodel.ir.blob import Blob, MemoryBlob
from onnxmodel.ir.class_tools import convert
from onnxmodel.ir.data_types import DataType
from onnxmodel.ir.elements import storage

if TYPE_CHECKING:
    from onnxmodel.ir.tensor import Tensor

Array = npt.NDArray[Any]

# So many elements stay in the cache from one pass to the next, and fill whole bytes at any width.
IN_CACHE = 1 << 16


def _group(bits: int) -> tuple[int, int]:
    """How many elements fill how many bytes exactly."""
    common = math.lcm(bits, 8)
    return common // bits, common // 8


def _rows(flat: Array, width: int) -> Array:
    """The array in rows of `width`, with zeros to fill the last."""
    return np.pad(flat, (0, -len(flat) % width)).reshape(-1, width)


def pack_bits(codes: Array, bits: int) -> bytes:
    """Pack the low bits of each uint8, least significant first."""
    elements, size = _group(bits)
    rows = _rows(codes & (1 << bits) - 1, elements)
    packed = np.zeros((len(rows), size), np.uint8)
    for index in range(elements):
        byte, shift = divmod(index * bits, 8)
        packed[:, byte] |= rows[:, index] << shift
        if shift + bits > 8:
            packed[:, byte + 1] |= rows[:, index] >> 8 - shift
    return packed.reshape(-1)[: (len(codes) * bits + 7) // 8].tobytes()


def unpack_bits(data: bytes | memoryview, bits: int, count: int) -> Array:
    """The reverse of `pack_bits`."""
    elements, size = _group(bits)
    rows = _rows(np.frombuffer(data, np.uint8), size)
    codes = np.empty((len(rows), elements), np.uint8)
    for index in range(elements):
        byte, shift = divmod(index * bits, 8)
        codes[:, index] = rows[:, byte] >> shift
        if shift + bits > 8:
            codes[:, index] |= rows[:, byte + 1] << 8 - shift
    codes &= (1 << bits) - 1
    return codes.reshape(-1)[:count]


def narrow(field: Blob, code: str, bits: int) -> Blob:
    """Turn the entries of a typed field that is wider than its elements into raw bytes."""
    entries = np.frombuffer(field.read(0, len(field)), f"<{code}")
    low = entries.astype(f"<u{max(bits // 8, 1)}")
    return MemoryBlob(pack_bits(low, 6) if bits == 6 else low.tobytes())


@functools.cache
def _little_endian(dtype: DataType) -> np.dtype[Any]:
    native = dtype.numpy()
    return native if np.little_endian else native.newbyteorder("<")


def from_raw(data: Blob, dtype: DataType, count: int) -> Array:
    """A flat, read-only array; a view of `data` unless its elements share bytes."""
    if dtype.bits >= 8:
        return np.frombuffer(data.view(), _little_endian(dtype))
    return frozen(unpack_bits(data.read(0, len(data)), dtype.bits, count).view(dtype.numpy()))


def pieces(tensor: Tensor) -> Iterator[Array]:
    """The numbers of a tensor with no `value_problem`, so that it need not fit in memory.

    The lengths of the pieces do not depend on the data type.
    """
    data, bits, size = storage.raw_values(tensor).opened(), tensor.dtype.bits, tensor.size
    for start in range(0, size, IN_CACHE):
        stop = min(start + IN_CACHE, size)
        part = MemoryBlob(data.read(start * bits // 8, (stop * bits + 7) // 8))
        yield from_raw(part, tensor.dtype, stop - start)


def from_strings(strings: tuple[bytes, ...]) -> Array:
    return frozen(np.array([convert.from_bytes(x) for x in strings], dtype=object))


def to_raw(array: Array, dtype: DataType, copy: bool) -> Blob:
    """An array's values, little-endian and row-major."""
    ordered = np.asarray(array, _little_endian(dtype), order="C")
    flat = ordered.reshape(-1).view(np.uint8)
    if dtype.bits < 8:
        return MemoryBlob(pack_bits(flat, dtype.bits))
    if copy and np.may_share_memory(ordered, array):
        return MemoryBlob(flat.tobytes())
    return MemoryBlob(flat.data.toreadonly())


def cast(given: Array, dtype: DataType) -> tuple[Array, Array]:
    """Convert numbers, and mark those that this changes by more than a float's rounding."""
    kind = dtype._facts.kind
    with np.errstate(all="ignore"):
        converted = given.astype(dtype.numpy())
        if kind not in ("float", "complex"):
            exact = converted if dtype._facts.in_numpy else converted.astype(np.int8)
            return converted, exact != given
        wide = np.result_type(np.float64, given.dtype) if kind == "float" else complex
        back = converted.astype(wide)
        lost = (np.isfinite(back) != np.isfinite(given)) | (np.isnan(back) != np.isnan(given))
        if dtype.bits < 8:  # these have no infinity, and stop at their largest value instead
            # Rounding stays within this margin, so a number beyond it was cut off.
            lost |= np.abs(given) > 1.25 * np.abs(back) + 1
        return converted, lost


def frozen(array: Array) -> Array:
    array.flags.writeable = False
    return array
