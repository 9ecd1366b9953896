"""The ONNX IR as immutable classes, with interchangeable codecs."""

from typing import TYPE_CHECKING, Any

from onnxmodel.codec.base import Codec
from onnxmodel.codec.merge import merge
from onnxmodel.codec.registry import codec_names, get_codec, register_codec, use_codec
from onnxmodel.errors import (
    BuildError,
    DecodeError,
    EncodeError,
    ExternalDataError,
    LossWarning,
    OnnxModelError,
    TensorError,
)
from onnxmodel.files.loading import load, loads
from onnxmodel.files.options import ExternalData
from onnxmodel.files.saving import dumps, save
from onnxmodel.ir.attribute import Attribute, StrayValue
from onnxmodel.ir.data_types import DataType
from onnxmodel.ir.devices import (
    DeviceConfiguration,
    DeviceGroup,
    NodeDeviceConfiguration,
    ShardedDim,
    ShardingSpec,
    SimpleShardedDim,
)
from onnxmodel.ir.enums import AttributeType, DataLocation, ValueKind
from onnxmodel.ir.graph import Graph, Node, TensorAnnotation, ValueInfo
from onnxmodel.ir.metadata import Entry, OpsetImport
from onnxmodel.ir.model import Function, Model, TrainingInfo
from onnxmodel.ir.record import Message, has, replace
from onnxmodel.ir.sparse import SparseTensor
from onnxmodel.ir.tensor import Omitted, Segment, Tensor
from onnxmodel.ir.traversal import transform, walk
from onnxmodel.ir.types import (
    Dim,
    MapType,
    OpaqueType,
    OptionalType,
    SequenceType,
    SparseTensorType,
    TensorType,
    ValueType,
)
from onnxmodel.ir.values import MapValue, OptionalValue, SequenceValue

__version__ = "0.1.0"
