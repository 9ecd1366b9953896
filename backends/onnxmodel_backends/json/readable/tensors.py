"""A tensor's data in the readable format.

A small tensor is written as `values`, if reading those back gives exactly what it stores.
Any other is written as its fields stand, in base64.
"""

from __future__ import annotations

import contextlib
import struct
from typing import Any

import numpy as np

from onnxmodel.codec.layout import under_part
from onnxmodel.errors import DecodeError
from onnxmodel.ir.blob import Blob, MemoryBlob
from onnxmodel.ir.class_tools.convert import from_bytes, to_bytes
from onnxmodel.ir.data_types import DataType, facts_of
from onnxmodel.ir.elements import arrays, storage
from onnxmodel.ir.tensor import Tensor
from onnxmodel_backends.json import scalars
from onnxmodel_backends.json.readable import forms
from onnxmodel_backends.json.render import base64

SMALL = 256  # elements
KEYS = ("stored_in", "values", *storage.DATA_FIELDS)
_WIDE = (DataType.DOUBLE, DataType.COMPLEX128)


def write_data(tensor: Tensor) -> dict[str, Any]:
    stored = {
        name: data
        for name in storage.DATA_FIELDS
        if (data := storage.stored(tensor, name)) not in (None, ())
    }
    is_small = (tensor.size <= SMALL and len(tensor.shape) <= 32) or tensor.dtype is DataType.STRING
    is_inline = len(stored) == 1 and not tensor.data_location
    if is_small and is_inline and not storage.value_problem(tensor):
        (name,) = stored
        tree: dict[str, Any] = {} if name in ("raw_data", "string_data") else {"stored_in": name}
        with contextlib.suppress(DecodeError):
            tree["values"] = _values(tensor)
            if _from_values(tree, tensor.dtype, tensor.shape) == stored:
                return tree
    return {name: _write_field(name, data) for name, data in stored.items()}


def _write_field(name: str, data: Any) -> Any:
    if name == "string_data":
        return [forms.write_text(from_bytes(item)) for item in data]
    return base64(data)


def _values(tensor: Tensor) -> list[Any]:
    dtype = tensor.dtype
    if dtype is DataType.STRING:
        return [forms.write_text(from_bytes(item)) for item in tensor.string_data]
    flat = arrays.from_raw(MemoryBlob(bytes(storage.raw_values(tensor))), dtype, tensor.size)
    if dtype is DataType.BOOL:
        return flat.tolist()  # type: ignore[no-any-return]
    if facts_of(dtype).is_integer:
        return [forms.write_int(int(item)) for item in flat.tolist()]
    parts = flat.view(flat.real.dtype) if facts_of(dtype).kind == "complex" else flat
    write = forms.write_double if dtype in _WIDE else forms.write_float
    return [write(item) if item == item else "NaN" for item in map(float, parts.tolist())]


def read_data(tree: dict[str, Any], fields: dict[str, Any]) -> None:
    """Add the data fields to `fields`, which holds the tensor's other ones."""
    for name in storage.DATA_FIELDS:
        if tree.get(name) is not None:
            fields[name] = scalars.within(name, _read_field, name, tree[name])
    if tree.get("values") is None:
        if "stored_in" in tree:
            raise DecodeError("'stored_in' goes with 'values'")
        return
    if given := [name for name in storage.DATA_FIELDS if name in fields]:
        raise DecodeError(f"only one of 'values' and {given[0]!r} may be given")
    dtype = fields.get("dtype", DataType.UNDEFINED)
    flat, nesting = _flattened(tree["values"])
    if "shape" not in fields and facts_of(dtype).kind != "complex":
        fields["shape"] = nesting
    elif len(nesting) > 1:
        shape = [*fields.get("shape", ())]
        if nesting[: len(shape)] != shape:  # complex numbers may nest one level deeper
            raise DecodeError(f"the lists have the shape {nesting}, not {shape[:16]}", "values")
    fields |= _from_values({**tree, "values": flat}, dtype, tuple(fields.get("shape", ())))


def _read_field(name: str, value: Any) -> Any:
    if name == "string_data":
        return [to_bytes(text) for text in scalars.each(value, forms.read_text)]
    data = scalars.read_bytes(value)
    if len(data) % (width := struct.calcsize(storage.NUMBER_FIELDS.get(name, "B"))):
        raise DecodeError(f"{len(data)} bytes are not a whole number of {width}-byte entries")
    return MemoryBlob(data)


def _flattened(values: Any) -> tuple[list[Any], list[int]]:
    """People type values as nested lists, which also give a shape."""
    flat, shape = [values], []
    while flat and isinstance(flat[0], list):
        shape.append(len(flat[0]))
        if not all(isinstance(row, list) and len(row) == shape[-1] for row in flat):
            raise DecodeError("the nested lists differ in length", "values")
        flat = [item for row in flat for item in row]
    return flat, shape


def _from_values(tree: dict[str, Any], dtype: DataType, shape: tuple[int, ...]) -> dict[str, Any]:
    typed, values = facts_of(dtype).typed_field, tree["values"]
    if not typed:
        raise DecodeError("'values' needs a known 'dtype'")
    if tree.get("stored_in", typed) != typed:
        raise under_part(scalars.unexpected(repr(typed), tree["stored_in"]), "stored_in")
    needed = storage.count(shape) * (2 if facts_of(dtype).kind == "complex" else 1)
    if len(values) != needed:
        raise DecodeError(f"there are {len(values)} values, but the shape needs {needed}", "values")
    if dtype is DataType.STRING:
        return {typed: tuple(scalars.within("values", _read_field, typed, values))}
    array = scalars.within("values", _array, values, dtype)
    raw = arrays.to_raw(array, dtype, copy=False)
    return {typed: _widened(array, raw, dtype)} if "stored_in" in tree else {"raw_data": raw}


def _read_bool(value: Any) -> int:
    return value if isinstance(value, bool) else scalars.read_int(value, 0, 1)


def _array(values: list[Any], dtype: DataType) -> Any:
    if dtype is DataType.BOOL:
        return np.array(scalars.each(values, _read_bool), bool)
    if facts_of(dtype).is_integer:
        low = 0 if facts_of(dtype).kind == "uint" else -(1 << dtype.bits - 1)
        high = low + (1 << dtype.bits) - 1
        return np.array(
            scalars.each(values, lambda v: scalars.read_int(v, low, high)), dtype.numpy()
        )
    read = scalars.read_double if dtype in _WIDE else forms.read_float
    wide = np.array(scalars.each(values, read), np.float64)
    parts = {DataType.COMPLEX64: DataType.FLOAT, DataType.COMPLEX128: DataType.DOUBLE}
    array, lost = arrays.cast(wide, parts.get(dtype, dtype))
    if lost.any():
        raise DecodeError(f"{wide[lost][0]} is out of range for {dtype}", f"[{np.argmax(lost)}]")
    return array.view(dtype.numpy())


def _widened(array: Any, raw: Blob, dtype: DataType) -> Blob:
    """The entries of the typed field that holds these values."""
    code = storage.NUMBER_FIELDS[facts_of(dtype).typed_field]
    if dtype.bits >= 8 * struct.calcsize(code):
        return raw
    if dtype.bits in (2, 4):
        array = np.frombuffer(bytes(raw), np.uint8)
    elif not facts_of(dtype).is_integer:
        array = array.view(f"u{array.itemsize}")
    return MemoryBlob(array.astype(f"<{code}").tobytes())
