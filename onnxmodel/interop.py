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
    """Convert an object to the class that the `onnx` package has for it.

    Args:
        obj: A model, or any other message.
        inline: Whether to put in the values of external tensors. Otherwise they keep their
            references.

    Returns:
        A new `ModelProto` for a `Model`, a `NodeProto` for a `Node`, and so on.

    Raises:
        ImportError: The `onnx` package is not installed.
        EncodeError: The object is too large or too deep for one message.
        ExternalDataError: With `inline`, a weight cannot be read.

    Examples:
        >>> proto = om.to_proto(om.Node("Relu", ["x"], ["y"]))
        >>> type(proto).__name__, proto.input
        ('NodeProto', ['x'])
    """
    cls = functools.reduce(getattr, layout_of(type(obj)).name.split("."), _onnx())
    return cls.FromString(dumps(obj, "pure", external_data=False if inline else None))


def from_proto(proto: Any, *, external_data: StrPath | None = None) -> Any:
    """Convert a message of the `onnx` package to an object of this library.

    Args:
        proto: A `ModelProto`, or any other message of that package.
        external_data: The data file, or the folder of the data files, for external tensors.

    Returns:
        A `Model` for a `ModelProto`, and so on. A `TensorShapeProto` gives a shape tuple.

    Raises:
        TypeError: It is not such a message.

    Examples:
        >>> import onnx
        >>> om.from_proto(onnx.helper.make_node("Relu", ["x"], ["y"])).inputs
        ('x',)
    """
    name = getattr(getattr(proto, "DESCRIPTOR", None), "full_name", "").partition(".")[2]
    if name not in LAYOUTS or isinstance(proto, type):
        raise TypeError(f"expected a message of the onnx package, got {type(proto).__name__}")
    if name == "TensorShapeProto":
        known: TensorType = from_proto(_onnx().TypeProto.Tensor(shape=proto))
        return known.shape
    # A kind of type, such as `TypeProto.Tensor`, is read inside a `TypeProto`.
    for field in layout_of(ValueType).fields:
        if field.type == name:
            return from_proto(_onnx().TypeProto(**{field.wire_name: proto}))
    return loads(
        proto.SerializeToString(), "pure", type=LAYOUTS[name].cls, external_data=external_data
    )
