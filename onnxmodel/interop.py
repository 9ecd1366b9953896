"""Working with the `onnx` package, which the `onnx` extra installs."""

from __future__ import annotations

import functools
from typing import Any

from onnxmodel.codec.table import LAYOUTS, layout_of
from onnxmodel.errors import BuildError
from onnxmodel.files import placement
from onnxmodel.files.loading import loads
from onnxmodel.files.locations import StrPath
from onnxmodel.files.saving import dumps
from onnxmodel.ir.blob import Blob
from onnxmodel.ir.data_types import DataType
from onnxmodel.ir.enums import DataLocation
from onnxmodel.ir.graph import Graph
from onnxmodel.ir.model import Model
from onnxmodel.ir.record import Message, clear, replace
from onnxmodel.ir.tensor import STORAGE_FIELDS, Tensor
from onnxmodel.ir.traversal import transform, walk
from onnxmodel.ir.types import TensorType, ValueType

# Inference reads the values of scales and the like, which are small, and of integer vectors.
_LARGE, _LARGE_VECTOR = 4096, 2**20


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


def infer_shapes(model: Model, *, strict: bool = False) -> Model:
    """Return the model with the types and shapes that `onnx` can work out.

    Large weights are not sent to `onnx`, so the model may be of any size.

    Raises:
        BuildError: `onnx` refuses the model; with `strict`, also if any node fails to infer.
    """
    if not isinstance(model, Model):
        raise TypeError(f"expected a Model, got {type(model).__name__}")
    onnx = _onnx()
    # Following values through nodes reads every integer vector, and fails on one that is withheld.
    follow = not any(_is_vector(t) and _lightened(t).data_location for t in walk(model, Tensor))
    light = dumps(transform(model, Tensor, _lightened), "pure")
    try:
        result = onnx.shape_inference.infer_shapes(light, strict, strict, data_prop=follow)
    except (onnx.shape_inference.InferenceError, onnx.checker.ValidationError) as error:
        raise BuildError(f"shape inference failed: {str(error).strip()}") from None
    inferred: list[Graph] = []

    def collect(graph: Graph) -> Graph:
        inferred.append(graph)
        return graph

    def adopt(graph: Graph) -> Graph:
        source = next(in_order)
        fields = {name: getattr(source, name) for name in ("inputs", "outputs", "value_infos")}
        return replace(graph, **{k: v for k, v in fields.items() if v != getattr(graph, k)})

    transform(from_proto(result), Graph, collect)
    in_order = iter(inferred)
    return transform(model, Graph, adopt)


def _is_vector(tensor: Tensor) -> bool:
    return len(tensor.shape) <= 1 and tensor.dtype in (DataType.INT32, DataType.INT64)


def _lightened(tensor: Tensor) -> Tensor:
    if tensor.nbytes < (_LARGE_VECTOR if _is_vector(tensor) else _LARGE) and not tensor.omitted:
        return placement.inline(tensor) if isinstance(tensor._external, Blob) else tensor
    return replace(clear(tensor, *STORAGE_FIELDS), data_location=DataLocation.EXTERNAL)
