"""Writing types and tensors."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import numpy as np

from onnxmodel.ir import types
from onnxmodel.ir.data_types import DataType, facts_of
from onnxmodel.ir.elements import storage
from onnxmodel.ir.graph import ValueInfo
from onnxmodel.ir.metadata import Entry
from onnxmodel.ir.tensor import Tensor
from onnxmodel_backends.onnxtxt import numerals, ranges, words


def value_type(known: types.ValueType | None) -> str:
    """Empty for a type that is absent or of no kind."""
    match known:
        case types.TensorType():
            return _shaped(known.dtype, known.shape)
        case types.SparseTensorType():
            return f"sparse_tensor({_shaped(known.dtype, known.shape)})"
        case types.SequenceType():
            return f"seq({value_type(known.elem_type)})"
        case types.OptionalType():
            return f"optional({value_type(known.elem_type)})"
        case types.MapType():
            return f"map({_data_type(known.key_type)}, {value_type(known.value_type)})"
        case types.OpaqueType():
            return f"opaque({words.quoted(known.domain)}, {words.quoted(known.name)})"
    return ""


def _data_type(dtype: DataType) -> str:
    return dtype.name.lower() if dtype.known else "undefined"


def _shaped(dtype: DataType, shape: tuple[types.Dim | int | str | None, ...] | None) -> str:
    if shape == ():
        return _data_type(dtype)
    return f"{_data_type(dtype)}[{', '.join(map(_dimension, shape or ()))}]"


def _dimension(dim: types.Dim | int | str | None) -> str:
    size = dim.value if isinstance(dim, types.Dim) else dim
    if size is None:
        return "?"
    return words.name(size) if isinstance(size, str) else str(size)


def value_info(info: ValueInfo) -> str:
    return f"{value_type(info.type)} {words.name(info.name)}".lstrip()


def pairs(items: Iterable[tuple[str, object]]) -> str:
    """A list such as `["key": value]`. The values are already spelled."""
    listed = ", ".join(f"{words.quoted(key)}: {value}" for key, value in items)
    return f"[{listed}]"


def entries(items: Iterable[Entry]) -> str:
    return pairs((entry.key, words.quoted(entry.value)) for entry in items)


def strings_of(tensor: Tensor) -> list[str]:
    return [item.decode(errors="surrogateescape") for item in tensor.string_data]


def written_field(tensor: Tensor) -> str:
    """The one field that the text gives the values from; empty if there is none."""
    if tensor.data_location and tensor.external_data:
        return "external_data"
    field = storage.value_field(tensor)
    # Entries can be written whatever their number, but bytes must divide into elements.
    return "" if field == "raw_data" and storage.value_problem(tensor) else field


def tensor(held: Tensor, name: str, indent: str) -> Iterator[str]:
    """`name` is already spelled, and is empty for a tensor that goes without."""
    field = written_field(held)
    yield _shaped(held.dtype, held.shape) + (f" {name}" if name else "")
    if field == "external_data":
        yield f" = {entries(held.external_data)}"
        return
    yield " = {" if name else " {"
    if field == "string_data":
        yield ", ".join(map(words.quoted, strings_of(held)))
    elif field:
        yield from numerals.write_list(
            ranges.fitted(numbers_of(held, field), held.dtype, held.shape), indent
        )
    yield "}"


def numbers_of(held: Tensor, field: str) -> numerals.Numbers:
    """The entries that the tensor's typed field has, or would have in place of `raw_data`."""
    facts, data = facts_of(held.dtype), storage.stored(held, field)
    if field != "raw_data":
        code = storage.NUMBER_FIELDS[field]
    elif facts.bits == 6:  # an entry for each element, where 2 and 4 bits have one for each byte
        return held.numpy().reshape(-1).view(np.uint8)
    elif facts.bits < 8:
        code = "u1"
    elif facts.typed_field in ("float_data", "double_data"):
        code = storage.NUMBER_FIELDS[facts.typed_field]
    else:
        sign = "i" if facts.kind == "int" else "u"  # a narrow float is written as its bits
        code = f"{sign}{facts.bits // 8}"
    return np.frombuffer(bytes(data or b""), f"<{code}")
