"""The safetensors format: the length of a JSON header, the header, and data with no gaps."""

from __future__ import annotations

import json

from onnxmodel.ir.data_types import DataType
from onnxmodel.ir.model import Model
from onnxmodel.ir.record import Message
from onnxmodel.ir.tensor import Tensor

SUFFIX = ".safetensors"
RESERVED = "__metadata__"
OUR_PADDING = 8
"""The fewest spaces after a header of ours. The safetensors library writes fewer than this."""
_DTYPES = {
    DataType.BOOL: "BOOL",
    DataType.UINT8: "U8",
    DataType.INT8: "I8",
    DataType.UINT16: "U16",
    DataType.INT16: "I16",
    DataType.UINT32: "U32",
    DataType.INT32: "I32",
    DataType.UINT64: "U64",
    DataType.INT64: "I64",
    DataType.FLOAT16: "F16",
    DataType.BFLOAT16: "BF16",
    DataType.FLOAT: "F32",
    DataType.DOUBLE: "F64",
    DataType.COMPLEX64: "C64",
    DataType.FLOAT8E4M3FN: "F8_E4M3",
    DataType.FLOAT8E4M3FNUZ: "F8_E4M3FNUZ",
    DataType.FLOAT8E5M2: "F8_E5M2",
    DataType.FLOAT8E5M2FNUZ: "F8_E5M2FNUZ",
    DataType.FLOAT8E8M0: "F8_E8M0",
}
BY_TYPE_NAME = {name: dtype for dtype, name in _DTYPES.items()} | {"F4": DataType.FLOAT4E2M1}


def has_suffix(name: str) -> bool:
    return name.lower().endswith(SUFFIX)


def can_hold(type_name: str, tensor: Tensor) -> bool:
    """Whether an entry of the header that has this type can be the tensor's."""
    return is_stored_as_bytes(tensor) or type_name in ("U8", _DTYPES[tensor.dtype])


def is_stored_as_bytes(tensor: Tensor) -> bool:
    """Whether the format lacks the type, so that the file has a vector of uint8."""
    return tensor.dtype not in _DTYPES


def keys_for(obj: Message, tensors: list[Tensor]) -> list[str]:
    """A key for each of `tensors`, which are all that `obj` has. No two are the same.

    The main graph's initializers have the first claim to their names. A tensor with no name, or
    with one that is taken, gets `name#2`, `name#3` and so on.
    """
    graph = obj.graph if isinstance(obj, Model) else None
    main = set(map(id, graph.initializers if graph else ()))
    names = [tensor.name.encode("utf-8", "replace").decode() for tensor in tensors]
    keys = [""] * len(tensors)
    taken = {"", RESERVED}
    for place in sorted(range(len(tensors)), key=lambda place: id(tensors[place]) not in main):
        if names[place] not in taken:
            keys[place] = names[place]
            taken.add(names[place])
    # Numbers are given only now, so that none takes a key that is a later tensor's own name.
    counts: dict[str, int] = {}
    for place, name in enumerate(names):
        while not keys[place]:
            counts[name] = counts.get(name, 1) + 1
            if (key := f"{name}#{counts[name]}") not in taken:
                keys[place] = key
                taken.add(key)
    return keys


def entry(key: str, tensor: Tensor, offset: int, size: int) -> str:
    """What the header says of `size` bytes, `offset` bytes after its end."""
    is_typed = not is_stored_as_bytes(tensor) and size == tensor.nbytes
    described = {
        "dtype": _DTYPES[tensor.dtype] if is_typed else "U8",
        "shape": tensor.shape if is_typed else [size],
        "data_offsets": [offset, offset + size],
    }
    # Without the outer braces, so that entries can be measured one by one and then joined.
    return json.dumps({key: described}, separators=(",", ":"))[1:-1]


def header_size(entries: int, alignment: int) -> int:
    """The bytes before the data, given the length of the entries with a comma after each."""
    # The format wants a multiple of 8. The length takes 8 bytes, and the braces one more.
    step = alignment if alignment % 8 == 0 else alignment * 8
    return -(-(8 + entries + 1 + OUR_PADDING) // step) * step


def header(entries: list[str], alignment: int) -> bytes:
    length = header_size(sum(map(len, entries)) + len(entries), alignment) - 8
    return length.to_bytes(8, "little") + ("{" + ",".join(entries) + "}").encode().ljust(length)
