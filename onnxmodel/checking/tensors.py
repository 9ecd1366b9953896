"""Rules for what a tensor stores, inline or in a data file."""

from __future__ import annotations

import posixpath
import re

from onnxmodel.checking.problem import Findings
from onnxmodel.errors import TensorError
from onnxmodel.ir.blob import Blob
from onnxmodel.ir.data_types import DataType
from onnxmodel.ir.elements import storage
from onnxmodel.ir.elements.lazy import ComputedBlob
from onnxmodel.ir.internals import flat_positions
from onnxmodel.ir.record import patch
from onnxmodel.ir.sparse import SparseTensor
from onnxmodel.ir.tensor import Segment, Tensor

_REFERENCE_KEYS = ("location", "offset", "length", "checksum")


def dense(tensor: Tensor) -> Findings:
    """The rules for a tensor whose data type is known."""
    if tensor.omitted is not None:
        yield from _omitted(tensor, tensor.omitted.size)
    elif tensor.segment is not None:
        yield from _segment(tensor, tensor.segment)
    else:
        yield from _values(tensor)
    for name in storage.filled_fields(tensor):
        if name != storage.value_field(tensor):
            source = storage.value_field(tensor) or "an external file"
            yield name, f"tensor {tensor.name!r} has data here, but its values belong in {source}"
    if tensor.data_location:
        for index, entry in enumerate(tensor.external_data):
            if problem := _entry_problem(entry.key, entry.value, tensor):
                yield f"external_data[{index}]", f"tensor {tensor.name!r}: {problem}"


def _omitted(tensor: Tensor, size: int) -> Findings:
    """An outline keeps a weight's size, which an edit to its type or shape must still fit."""
    needed = storage.raw_size(tensor.dtype, tensor.shape)
    if min(tensor.shape, default=0) < 0:
        yield "", f"tensor {tensor.name!r}: its shape has a negative dimension"
    elif tensor.dtype.bits and size != needed:
        what = f"{tensor.dtype}{list(tensor.shape[:16])}"
        yield "", f"tensor {tensor.name!r}: {size} bytes were left out, but {what} needs {needed}"


def _values(tensor: Tensor) -> Findings:
    if error := storage.value_problem(tensor):
        yield "", str(error)
    elif tensor.dtype.bits == 6 and tensor.size and not tensor.data_location:
        # Readers ignore the spare bits of the other narrow types.
        field = storage.value_field(tensor)
        if _has_spare_bits_set(field, storage.stored(tensor, field), tensor.size):
            yield field, f"tensor {tensor.name!r} has padding bits set; {tensor.dtype} needs them 0"


def _has_spare_bits_set(field: str, data: Blob, count: int) -> bool:
    if isinstance(data, ComputedBlob):  # we pack those ourselves
        return False
    if field == "raw_data":
        used = count * 6 % 8
        return bool(used and data.read(len(data) - 1, len(data))[0] >> used)
    import numpy as np

    return any((np.frombuffer(chunk, "<u4") >> 6).any() for chunk in data.chunks())


def _segment(tensor: Tensor, segment: Segment) -> Findings:
    begin, end = segment.begin, segment.end
    if not 0 <= begin <= end <= tensor.size:
        span = f"the segment from {begin} to {end}"
        yield "segment", f"{span} is not within the {tensor.size} elements of {tensor.name!r}"
    elif not tensor.data_location:
        yield from _values(patch(tensor, segment=None, shape=(end - begin,)))
    elif error := storage.external_problem(tensor):
        yield "", str(error)


def _entry_problem(key: str, value: str, tensor: Tensor) -> str:
    """What other readers refuse in a reference that loading here is able to follow."""
    if key not in _REFERENCE_KEYS:
        return f"onnxruntime refuses the key {key!r}; it takes {', '.join(_REFERENCE_KEYS)}"
    if key == "location":
        return _location_problem(value)
    if key in ("offset", "length") and value != value.strip():
        return f"its {key} must be digits alone, not {value[:30]!r}"
    if key == "length" and set(value) == {"0"} and tensor.size:
        return f"its length is 0, but it has {tensor.size} elements"
    return ""


def _location_problem(location: str) -> str:
    if location.endswith(("/", "/.")):
        return f"the location {location!r} must end in the name of a file"
    # A backslash separates folders on Windows, so onnx takes it for a separator everywhere.
    if ".." in re.split(r"[/\\]", posixpath.normpath(location)):
        return f"the location {location!r} must not use '..' to go up a folder"
    return ""


def sparse(tensor: SparseTensor) -> Findings:
    if not tensor.shape or min(tensor.shape) <= 0:
        yield "shape", "a sparse tensor needs at least one dimension, and each must be positive"
    elif tensor.indices and tensor.indices.dtype is not DataType.INT64:
        yield "indices", f"the indices must be int64, not {tensor.indices.dtype}"
    elif not (tensor.indices and storage.value_problem(tensor.indices)):
        try:
            positions = flat_positions(tensor)
        except TensorError as error:
            yield "", str(error)
        else:
            if (positions[1:] <= positions[:-1]).any():
                yield "indices", "the indices must be in ascending order, with no repeats"
