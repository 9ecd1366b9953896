"""What the syntax cannot hold, found before anything is written.

The table lists what is held, so that a field which ONNX gains is warned of from the start.
"""

from __future__ import annotations

import math

import numpy as np

from onnxmodel.codec.losses import NOT_UTF8, Losses, has_other_bytes, places_of_losses, warn_of
from onnxmodel.errors import with_article
from onnxmodel.ir import types
from onnxmodel.ir.attribute import Attribute
from onnxmodel.ir.class_tools.fields import our_base, per_class
from onnxmodel.ir.data_types import DataType, facts_of
from onnxmodel.ir.elements import floats, storage
from onnxmodel.ir.elements.attribute_values import is_blank
from onnxmodel.ir.enums import AttributeType as Kind
from onnxmodel.ir.graph import Graph, Node, ValueInfo
from onnxmodel.ir.internals import slots_of
from onnxmodel.ir.metadata import Entry, OpsetImport
from onnxmodel.ir.model import Function, Model
from onnxmodel.ir.record import Message, Record
from onnxmodel.ir.tensor import STORAGE_FIELDS, Tensor
from onnxmodel_backends.onnxtxt import ranges, words, write_values, writer

_HELD: dict[type[Record], tuple[str, ...]] = {
    Model: ("graph", "functions", *map(words.field_of, words.MODEL_KEYS)),
    Function: (
        *("name", "inputs", "outputs", "nodes", "attribute_names", "attribute_defaults"),
        *("value_infos", *map(words.field_of, words.FUNCTION_KEYS)),
    ),
    Graph: ("name", "nodes", "inputs", "outputs", "initializers", "value_infos"),
    Node: ("name", "op_type", "domain", "overload", "inputs", "outputs", "attributes"),
    Attribute: ("name", "type", "value", "ref_attr_name", "stray_values"),
    ValueInfo: ("name", "type"),
    Tensor: ("name", "dtype", "shape", *STORAGE_FIELDS),
    Entry: ("key", "value"),
    OpsetImport: ("domain", "version"),
    types.TensorType: ("dtype", "shape"),
    types.SparseTensorType: ("dtype", "shape"),
    types.SequenceType: ("elem_type",),
    types.OptionalType: ("elem_type",),
    types.MapType: ("key_type", "value_type"),
    types.OpaqueType: ("domain", "name"),
    types.Dim: ("value",),
}
_NAN_PAYLOAD = "the payload of a NaN"


def warn(obj: Message) -> None:
    """Emit one `LossWarning` for each kind of loss, naming the places."""
    for what, found in places_of_losses(obj, _inspect).items():
        warn_of(what, found, "onnxtxt")


@per_class
def _fields(cls: type[Record]) -> list[tuple[str, str, bool]]:
    """The name and the slot of each field, and whether it is held."""
    slots = slots_of(cls).items()
    return [(name, slot.storage, name in _HELD[cls]) for name, slot in slots]


def _inspect(record: Record) -> Losses:
    cls = our_base(type(record))
    if cls is types.ValueType:
        yield "", "a type of no known kind"
    if cls not in _HELD:
        return  # its holder has reported the whole field as lost
    for name, slot, is_held in _fields(cls):
        if not (value := getattr(record, slot)):
            continue
        if not is_held:
            yield name, f"the {name} of {with_article(cls.__name__)}"
        elif isinstance(value, DataType) and not value.known:
            yield name, "an unknown data type"
        elif has_other_bytes(value):
            yield name, NOT_UTF8
    if isinstance(record, Attribute):
        yield from _of_attribute(record)
    elif isinstance(record, Tensor):
        yield from _of_tensor(record)
    elif isinstance(record, Model) and record.graph is None:
        yield "graph", "a model without a graph"


def _of_attribute(attribute: Attribute) -> Losses:
    kind, items = attribute.type, writer.items_of(attribute)
    if not all(is_blank(stray.value, stray.type) for stray in attribute.stray_values):
        yield "stray_values", "a second value of an attribute"
    if attribute.ref_attr_name:
        if attribute.value is not None and not is_blank(attribute.value, kind):
            yield "value", "a value beside a reference"
    elif not writer.can_write(attribute):
        yield "value", "an attribute that has no value, or a sparse tensor or a type of no kind"
    elif kind in (Kind.FLOAT, Kind.FLOATS):
        # The sign of a NaN survives, as `-nan`.
        if any(floats.is_odd_nan(abs(item)) for item in items if math.isnan(item)):
            yield "value", _NAN_PAYLOAD
    elif kind in writer.LISTS_OF_MESSAGES and items:
        yield "value", "a list of tensors, graphs or types so that onnx.parser keeps it"
    elif any(map(_loses_its_name, items[:1])):
        yield "value.name", "a name that needs quotes on a graph or tensor in an attribute"


def _loses_its_name(item: object) -> bool:
    if isinstance(item, Graph):
        return words.subgraph_name(item.name) != item.name
    return isinstance(item, Tensor) and bool(item.name) and not words.is_word(item.name)


def _of_tensor(tensor: Tensor) -> Losses:
    written = write_values.written_field(tensor)
    for name in (*storage.DATA_FIELDS, "external_data"):
        if name != written and storage.stored(tensor, name):
            yield name, "data that does not fit its tensor"
    if tensor.data_location and written != "external_data":
        yield "data_location", "an external tensor with no location"
    elif written == "string_data":
        if has_other_bytes(tuple(write_values.strings_of(tensor))):
            yield written, NOT_UTF8
    elif written in storage.DATA_FIELDS and _has_nan_payload(tensor, written):
        yield written, _NAN_PAYLOAD
    elif written in storage.DATA_FIELDS and _has_telling_excess(tensor, written):
        yield written, "a number outside its tensor's data type"


def _has_telling_excess(tensor: Tensor, field: str) -> bool:
    """Bits that no element uses are dropped. As a rule they are no part of the tensor's value."""
    if tensor.dtype is not DataType.BOOL and not storage.value_problem(tensor):
        return False
    entries = write_values.numbers_of(tensor, field)
    return ranges.fitted(entries, tensor.dtype, tensor.shape) is not entries


def _has_nan_payload(tensor: Tensor, field: str) -> bool:
    if facts_of(tensor.dtype).typed_field not in ("float_data", "double_data"):
        return False  # narrower floats are written as their bits
    values = write_values.numbers_of(tensor, field)
    nans = np.abs(values[np.isnan(values)])
    return nans.tobytes() != np.full_like(nans, np.nan).tobytes()
