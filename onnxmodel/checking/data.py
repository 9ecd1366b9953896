"""Rules for tensors, types and attributes, which hold wherever these stand."""

from __future__ import annotations

from collections.abc import Iterable

from onnxmodel.checking.problem import Findings
from onnxmodel.errors import TensorError
from onnxmodel.ir import attribute_values, storage
from onnxmodel.ir.attribute import Attribute
from onnxmodel.ir.data_types import DataType, facts_of
from onnxmodel.ir.internals import flat_positions
from onnxmodel.ir.record import Record, has
from onnxmodel.ir.sparse import SparseTensor
from onnxmodel.ir.tensor import Tensor
from onnxmodel.ir.types import (
    MapType,
    OptionalType,
    SequenceType,
    ShapedType,
    ValueType,
    plain,
)
from onnxmodel.ops.ir_versions import ATTRIBUTE_TYPES_SINCE, CLASS_SINCE

_KEY_TYPES = {
    d for d in DataType if d is DataType.STRING or (facts_of(d).is_integer and d.bits >= 8)
}


def check_one(obj: Record, ir_version: int) -> Iterable[tuple[str, str]]:
    """Check one object, but not those inside it."""
    if isinstance(obj, Attribute):
        return _attribute(obj, ir_version)
    if isinstance(obj, Tensor):
        return _tensor(obj, ir_version)
    if isinstance(obj, ValueType):
        return _type(obj, ir_version)
    return _sparse(obj) if isinstance(obj, SparseTensor) else ()


def _dtype(dtype: DataType, ir_version: int) -> Findings:
    if not dtype:
        yield "dtype", "the element type is undefined"
    elif not dtype.known:
        yield "dtype", f"the element type {dtype} is unknown"
    elif facts_of(dtype).since_ir > ir_version:
        yield "dtype", f"{dtype} needs IR version {facts_of(dtype).since_ir}, not {ir_version}"


def _tensor(tensor: Tensor, ir_version: int) -> Findings:
    yield from _dtype(tensor.dtype, ir_version)
    if not facts_of(tensor.dtype).numpy_name:
        return
    if tensor.segment is None and (error := storage.value_problem(tensor)):
        yield "", str(error)
    for name in storage.filled_fields(tensor):
        if name != storage.value_field(tensor):
            source = storage.value_field(tensor) or "an external file"
            yield name, f"tensor {tensor.name!r} has data here, but its values belong in {source}"


def _sparse(sparse: SparseTensor) -> Findings:
    if not sparse.shape or min(sparse.shape) <= 0:
        yield "shape", "a sparse tensor needs at least one dimension, and each must be positive"
    elif sparse.indices and sparse.indices.dtype is not DataType.INT64:
        yield "indices", f"the indices must be int64, not {sparse.indices.dtype}"
    elif not (sparse.indices and storage.value_problem(sparse.indices)):
        try:
            positions = flat_positions(sparse)
        except TensorError as error:
            yield "", str(error)
        else:
            if (positions[1:] <= positions[:-1]).any():
                yield "indices", "the indices must be in ascending order, with no repeats"


def _type(known: ValueType, ir_version: int) -> Findings:
    if (since := CLASS_SINCE.get(type(known), ir_version)) > ir_version:
        yield "", f"a {type(known).__name__} needs IR version {since}, not {ir_version}"
    if isinstance(known, ShapedType):
        yield from _dtype(known.dtype, ir_version)
        for axis, extent in enumerate(map(plain, known.shape or ())):
            if isinstance(extent, int) and extent < 0:
                yield f"shape[{axis}]", f"the dimension {extent} is negative; use None or a symbol"
    elif isinstance(known, SequenceType | OptionalType) and known.elem_type is None:
        yield "elem_type", "the element type is missing"
    elif isinstance(known, MapType):
        if known.key_type not in _KEY_TYPES:
            yield "key_type", f"a map's keys must be integers or strings, not {known.key_type}"
        if known.value_type is None:
            yield "value_type", "the value type is missing"


def _attribute(attribute: Attribute, ir_version: int) -> Findings:
    name, kind = attribute.name, attribute.type
    if not name:
        yield "name", "the attribute has no name"
    if not kind or (ir_version >= ATTRIBUTE_TYPES_SINCE and not has(attribute, "type")):
        yield "type", f"the attribute {name!r} does not state its type"
    elif attribute.ref_attr_name and attribute.value is not None:
        yield "value", f"the attribute {name!r} has both a reference and a value"
    elif (
        attribute.value is None
        and not attribute.ref_attr_name
        and kind in attribute_values.CLASS_NAMES
    ):
        yield "value", f"the attribute {name!r} has no value"
    for stray in attribute.stray_values if kind else ():
        yield "stray_values", f"the attribute {name!r} is of type {kind} but holds {stray.type}"
