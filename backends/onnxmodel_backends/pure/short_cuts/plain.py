"""What reading and writing share: the tags of the usual fields, and the limits of plainness."""

from __future__ import annotations

import struct

from onnxmodel.codec import wire
from onnxmodel.codec.table import LAYOUTS
from onnxmodel.errors import DecodeError
from onnxmodel.ir.data_types import DataType
from onnxmodel.ir.enums import AttributeType


def _tags(message: str, names: str) -> list[int]:
    by_name = {field.wire_name: field.tag for field in LAYOUTS[message].fields}
    return [by_name[name] for name in names.split()]


INPUT, OUTPUT, NAME, OP_TYPE, ATTRIBUTE = _tags("NodeProto", "input output name op_type attribute")
KEY, FLOAT, INT, STRING, _KIND = _tags("AttributeProto", "name f i s type")
INFO_NAME, TYPE = _tags("ValueInfoProto", "name type")
(TENSOR,) = _tags("TypeProto", "tensor_type")
DTYPE, SHAPE = _tags("TypeProto.Tensor", "elem_type shape")
(DIM,) = _tags("TensorShapeProto", "dim")
NUMBER, SYMBOL = _tags("TensorShapeProto.Dimension", "dim_value dim_param")

KINDS = {FLOAT: AttributeType.FLOAT, INT: AttributeType.INT, STRING: AttributeType.STRING}
ENDINGS = {tag: wire.varint(_KIND) + wire.varint(kind) for tag, kind in KINDS.items()}
"""The last field of an attribute, by the tag of its value."""
DATA_TYPES = {int(dtype): dtype for dtype in DataType if 0 < dtype < 128}

LARGEST = 1024  # bytes; a larger message may hold a weight, which must not be read
TYPE_LEVELS = 4  # from value info down to a dimension
NOT_PLAIN = LookupError, ValueError, DecodeError, struct.error
