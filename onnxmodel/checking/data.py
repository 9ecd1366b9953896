"""Rules for text, tensors, types, attributes and opset imports, which hold wherever these stand."""

from __future__ import annotations

from onnxmodel.checking import tensors
from onnxmodel.checking.problem import Findings
from onnxmodel.codec.losses import fields_not_in_utf8
from onnxmodel.errors import with_article
from onnxmodel.ir.attribute import Attribute
from onnxmodel.ir.class_tools.fields import our_base
from onnxmodel.ir.data_types import DataType, facts_of
from onnxmodel.ir.elements import attribute_values
from onnxmodel.ir.internals import telling_strays, telling_value
from onnxmodel.ir.metadata import OpsetImport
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
from onnxmodel.ops.opsets import opset_problem

_WRITTEN_AT_ZERO = (
    ", because unused fields were written out at 0, as protobufjs can; == and diff ignore them"
)
_KEY_TYPES = {
    d for d in DataType if d is DataType.STRING or (facts_of(d).is_integer and d.bits >= 8)
}


def check_one(obj: Record, ir_version: int) -> Findings:
    """Check one object, but not those inside it."""
    for name in fields_not_in_utf8(obj):
        yield name, "the text is not UTF-8"
    if isinstance(obj, Attribute):
        yield from _attribute(obj, ir_version)
    elif isinstance(obj, Tensor):
        yield from _tensor(obj, ir_version)
    elif isinstance(obj, ValueType):
        yield from _type(obj, ir_version)
    elif isinstance(obj, SparseTensor):
        yield from tensors.sparse(obj)
    elif isinstance(obj, OpsetImport) and (problem := opset_problem(obj.domain, obj.version)):
        yield "version", problem


def _dtype(dtype: DataType, ir_version: int) -> Findings:
    if not dtype:
        yield "dtype", "the element type is undefined"
    elif not dtype.known:
        yield "dtype", f"the element type {dtype} is unknown"
    elif facts_of(dtype).since_ir > ir_version:
        yield "dtype", f"{dtype} needs IR version {facts_of(dtype).since_ir}, not {ir_version}"


def _tensor(tensor: Tensor, ir_version: int) -> Findings:
    yield from _dtype(tensor.dtype, ir_version)
    if facts_of(tensor.dtype).numpy_name:
        yield from tensors.dense(tensor)


def _type(known: ValueType, ir_version: int) -> Findings:
    if (since := CLASS_SINCE.get(our_base(type(known)), ir_version)) > ir_version:
        yield "", f"{with_article(type(known).__name__)} needs IR version {since}, not {ir_version}"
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
        cause = _WRITTEN_AT_ZERO if telling_value(attribute) is None else ""
        yield "value", f"the attribute {name!r} has both a reference and a value{cause}"
    elif (
        attribute.value is None
        and not attribute.ref_attr_name
        and kind in attribute_values.CLASS_NAMES
    ):
        yield "value", f"the attribute {name!r} has no value"
    if kind and attribute.stray_values:
        yield from _strays(attribute)


def _strays(attribute: Attribute) -> Findings:
    what = f"the attribute {attribute.name!r} is of type {attribute.type}"
    telling = [stray.type for stray in telling_strays(attribute)]
    for kind in telling:
        yield "stray_values", f"{what} but holds {kind}"
    if blank := [str(stray.type) for stray in attribute.stray_values if stray.type not in telling]:
        yield "stray_values", f"{what} but holds {' and '.join(blank)}{_WRITTEN_AT_ZERO}"
