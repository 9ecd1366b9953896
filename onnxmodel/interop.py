"""Working with the `onnx` package, which the `onnx` extra installs."""

from __future__ import annotations

import functools
from typing import Any

from onnxmodel.codec.table import LAYOUTS, layout_of
from onnxmodel.files.external.locations import StrPath
from onnxmodel.files.loading import loads
from onnxmodel.files.saving import dumps
from onnxmodel.ir.record import Message
from onnxmodel.ir.types import TensorType, ValueType


def _onnx() -> Any:
    try:
        import onnx
    except ImportError as error:
        raise ImportError("this needs the onnx package: pip install onnx") from error
    return onnx


def to_proto(obj: Message, *, inline: bool = False) -> Any:
    """Return the `onnx` message for an object of the model.

    An external tensor keeps its reference, unless `inline` asks for its data.
    """
    cls = functools.reduce(getattr, layout_of(type(obj)).name.split("."), _onnx())
    return cls.FromString(dumps(obj, "pure", external_data=False if inline else None))


def from_proto(proto: Any, *, external_data: StrPath | None = None) -> Any:
    """Return the object for an `onnx` message. `external_data` is as for `load`.

    A `TensorShapeProto` has no class of its own, and gives a shape tuple.
    """
    name = getattr(getattr(proto, "DESCRIPTOR", None), "full_name", "").partition(".")[2]
    if name not in LAYOUTS or isinstance(proto, type):
        raise TypeError(f"expected a message of the onnx package, got {type(proto).__name__}")
    if name == "TensorShapeProto":
        known: TensorType = from_proto(_onnx().TypeProto.Tensor(shape=proto))
        return known.shape
    for field in layout_of(ValueType).fields:
        if field.type == name:
            return from_proto(_onnx().TypeProto(**{field.wire_name: proto}))
    return loads(
        proto.SerializeToString(), "pure", type=LAYOUTS[name].cls, external_data=external_data
    )
