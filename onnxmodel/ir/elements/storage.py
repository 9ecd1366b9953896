"""The fields in which a tensor can keep its values, and the one form they all reduce to.

That form is the bytes of `raw_data`. Typed fields are held as fixed-width little-endian
bytes too, so that ten million entries are one object.
"""

from __future__ import annotations

import itertools
import operator
import struct
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from onnxmodel.errors import ExternalDataError, OnnxModelError, TensorError
from onnxmodel.ir.blob import CHUNK, Blob, MemoryBlob, Unavailable
from onnxmodel.ir.class_tools import convert
from onnxmodel.ir.data_types import DataType
from onnxmodel.ir.elements import floats

if TYPE_CHECKING:
    from onnxmodel.ir.tensor import Tensor

NUMBER_FIELDS = {
    "float_data": "f",
    "int32_data": "i",
    "int64_data": "q",
    "double_data": "d",
    "uint64_data": "Q",
}
"""Each typed field, with the `struct` code of its entries."""
DATA_FIELDS = ("raw_data", *NUMBER_FIELDS, "string_data")
_blob_slots = operator.attrgetter(*(f"_{name}" for name in ("raw_data", *NUMBER_FIELDS)))
TOO_MANY = 1 << 64
SAMPLE_SIZE = 256  # bytes
LARGE = 1024
"""From this many bytes, a tensor's values are no part of its hash."""


def raw_data(value: bytes | bytearray | memoryview | Blob | None) -> Blob | None:
    if value is None or isinstance(value, Blob):
        return value
    return MemoryBlob(convert.binary(value))


def numbers(value: Iterable[Any] | Blob | None, code: str) -> Blob | None:
    """The stored form of a typed field, whose entries have this `struct` code. Empty is `None`."""
    if value is None or isinstance(value, Blob):
        return value or None
    if getattr(value, "dtype", None) == f"<{code}" and getattr(value, "ndim", 0) == 1:
        return MemoryBlob(value.tobytes()) or None  # type: ignore[attr-defined]
    entries = convert.items(value)
    wanted, method = ("numbers", "__float__") if code in "fd" else ("integers", "__index__")
    for kind in set(map(type, entries)):
        if not hasattr(kind, method):
            raise TypeError(f"expected {wanted}, got {kind.__name__}")
    try:
        if code == "f":
            return MemoryBlob(floats.pack(list(map(float, entries)))) or None
        return MemoryBlob(struct.pack(f"<{len(entries)}{code}", *entries)) or None
    except (struct.error, OverflowError):
        raise ValueError("a number does not fit in the field") from None


def entries(blob: Blob, code: str) -> tuple[Any, ...]:
    """The entries of a typed field as Python numbers."""
    if code == "f":
        return floats.unpack(bytes(blob))
    return struct.unpack(f"<{len(blob) // struct.calcsize(code)}{code}", bytes(blob))


def float_data(value: Iterable[float] | Blob | None) -> Blob | None:
    return numbers(value, "f")


def int32_data(value: Iterable[int] | Blob | None) -> Blob | None:
    return numbers(value, "i")


def int64_data(value: Iterable[int] | Blob | None) -> Blob | None:
    return numbers(value, "q")


def double_data(value: Iterable[float] | Blob | None) -> Blob | None:
    return numbers(value, "d")


def uint64_data(value: Iterable[int] | Blob | None) -> Blob | None:
    return numbers(value, "Q")


def string_data(value: Iterable[bytes | str]) -> tuple[bytes, ...]:
    return tuple(
        convert.to_bytes(convert.text(x)) if isinstance(x, str) else convert.binary(x)
        for x in convert.items(value)
    )


def count(shape: tuple[int, ...]) -> int:
    """The number of elements, cut off at `TOO_MANY` so that no shape is costly to multiply."""
    total = 1
    for extent in shape:
        if extent <= 0:
            return 0
        total *= extent
        if total > TOO_MANY:
            total = TOO_MANY
    return total


def raw_size(dtype: DataType, shape: tuple[int, ...]) -> int:
    return (count(shape) * dtype.bits + 7) // 8


def stored(tensor: Tensor, name: str) -> Any:
    """What one of `DATA_FIELDS` holds, without reading it."""
    return getattr(tensor, tensor._slots[name].storage)


def inline_blobs(tensor: Tensor) -> list[Blob]:
    """The numeric data that the tensor holds itself, in whichever fields."""
    return [data for data in _blob_slots(tensor) if data is not None]


def inline_size(tensors: Iterable[Tensor]) -> int:
    """The length of all their `inline_blobs`."""
    slots = itertools.chain.from_iterable(map(_blob_slots, tensors))
    return sum(data.size for data in slots if data is not None)


def filled_fields(tensor: Tensor) -> list[str]:
    return [name for name in DATA_FIELDS if stored(tensor, name)]


def value_field(tensor: Tensor) -> str:
    """The field that the values come from; empty for an external tensor."""
    if tensor.data_location:
        return ""
    if tensor._raw_data is not None and tensor.dtype is not DataType.STRING:
        return "raw_data"
    return tensor.dtype._facts.typed_field


def length_problem(tensor: Tensor) -> str | None:
    """How the amount of data differs from what the shape needs, if it does. Reads nothing."""
    name, bits, elements = value_field(tensor), tensor.dtype.bits, count(tensor.shape)
    data = stored(tensor, name) if name else tensor._external
    if isinstance(data, Unavailable) or (data is None and not name):
        return None
    found, needed, unit = len(data or ()), raw_size(tensor.dtype, tensor.shape), "bytes"
    if name == "string_data":
        needed, unit = elements, "entries"
    elif name in NUMBER_FIELDS:
        width = struct.calcsize(NUMBER_FIELDS[name])
        found, unit = found // width, "entries"
        if bits not in (2, 4):  # those take one packed byte for each entry
            # A complex number takes two entries.
            needed = elements * max(1, bits // 8 // width)
    if found == needed:
        return None
    what = f"{tensor.dtype}{list(tensor.shape[:16])}"
    return f"{name or 'its external data'} has {found} {unit}, but {what} needs {needed}"


def external_problem(tensor: Tensor) -> OnnxModelError | None:
    """Why an external tensor's bytes cannot be had, if they cannot."""
    link = tensor._external
    if link is None:
        link = Unavailable(
            ExternalDataError,
            "its data is in another file, and the folder is not known; "
            "pass external_data=<folder> when loading",
        )
    if isinstance(link, Unavailable):
        return link.kind(f"tensor {tensor.name!r}: {link.reason}")
    return None


def whole_raw_data(tensor: Tensor) -> Blob | None:
    """`raw_data`, if it holds all the values. That is the usual case, and is quick to tell."""
    data = tensor._raw_data
    if data is None or tensor.data_location or tensor.omitted or tensor.segment:
        return None
    # A negative dimension, and a data type with no width, make the size 0.
    return data if 0 < data.size == raw_size(tensor.dtype, tensor.shape) else None


def value_problem(tensor: Tensor) -> OnnxModelError | None:
    """Why the tensor has no values, if it has none. Reads nothing."""
    if whole_raw_data(tensor) is not None:
        return None
    if tensor.data_location and (error := external_problem(tensor)):
        return error
    reason: str | None
    if tensor.omitted is not None:
        reason = "its values were left out of the export that it came from"
    elif not tensor.dtype._facts.numpy_name:
        reason = f"its data type is {'undefined' if tensor.dtype.known else tensor.dtype}"
    elif tensor.segment is not None:
        reason = "it is one segment of a larger tensor"
    elif tensor.shape and min(tensor.shape) < 0:
        reason = "its shape has a negative dimension"
    elif tensor.data_location and tensor.dtype is DataType.STRING:
        reason = "strings cannot be stored in an external file"
    else:
        reason = length_problem(tensor)
    return TensorError(f"tensor {tensor.name!r}: {reason}") if reason else None


def raw_values(tensor: Tensor) -> Blob:
    """The values as `raw_data` would hold them, for a numeric tensor with no `value_problem`."""
    name, bits = value_field(tensor), tensor.dtype.bits
    data = stored(tensor, name) if name else tensor._external
    if not isinstance(data, Blob):
        return MemoryBlob(b"")
    if name not in NUMBER_FIELDS or bits >= 8 * struct.calcsize(NUMBER_FIELDS[name]):
        return data
    from onnxmodel.ir.elements import arrays

    return arrays.narrow(data, NUMBER_FIELDS[name], bits)


def is_large_and_lazy(tensor: Tensor) -> bool:
    """Whether the values may be computed only for a caller who asks for them, or for a save."""
    data = tensor._raw_data
    return data is not None and data.is_lazy and data.size >= LARGE


def same_values(a: Tensor, b: Tensor) -> bool:
    """Compare the values of two tensors of one type and shape, bit for bit."""
    if a.dtype is DataType.STRING:
        return a.string_data == b.string_data
    left, right = raw_values(a), raw_values(b)
    padding = _padding(a)
    if padding == 0:
        return left == right
    if left.identity() == right.identity():
        return True
    left, right, last = left.opened(), right.opened(), len(left) - 1
    for start in range(0, last, CHUNK):
        stop = min(start + CHUNK, last)
        if bytes(left.read(start, stop)) != bytes(right.read(start, stop)):
            return False
    differing_bits = left.read(last, last + 1)[0] ^ right.read(last, last + 1)[0]
    return differing_bits & (0xFF >> padding) == 0


def _padding(tensor: Tensor) -> int:
    """How many high bits of the last byte belong to no element, and so may hold anything."""
    return -count(tensor.shape) * tensor.dtype.bits % 8


def small_values(tensor: Tensor) -> bytes | tuple[bytes, ...]:
    """The values of a small tensor, in a form that does not depend on where they are stored."""
    if tensor.nbytes >= LARGE or value_problem(tensor):
        return b""
    if tensor.dtype is DataType.STRING:
        return tensor.string_data
    data = bytes(raw_values(tensor))
    if padding := _padding(tensor):
        return data[:-1] + bytes([data[-1] & (0xFF >> padding)])
    return data


def sample(tensor: Tensor) -> bytes | tuple[bytes, ...]:
    """The first values of a tensor with no `value_problem`. They tell nearly all weights apart."""
    if tensor.dtype is DataType.STRING:
        return tensor.string_data
    data = raw_values(tensor)
    return bytes(data.read(0, min(len(data), SAMPLE_SIZE)))
