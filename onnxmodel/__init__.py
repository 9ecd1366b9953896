"""The ONNX IR as immutable classes, with interchangeable codecs."""

import importlib as _importlib
import typing as _typing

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
    RunError,
    ShapeWarning,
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

__all__ = [
    "Attribute",
    "AttributeType",
    "BuildError",
    "Codec",
    "DataLocation",
    "DataType",
    "DecodeError",
    "DeviceConfiguration",
    "DeviceGroup",
    "DiffSummary",
    "Difference",
    "Dim",
    "EncodeError",
    "Entry",
    "ExternalData",
    "ExternalDataError",
    "Finding",
    "Function",
    "Graph",
    "GraphBuilder",
    "GraphIndex",
    "LossWarning",
    "MapType",
    "MapValue",
    "Message",
    "Model",
    "Node",
    "NodeDeviceConfiguration",
    "Omitted",
    "OnnxModelError",
    "OpaqueType",
    "Operator",
    "OpsetImport",
    "OptionalType",
    "OptionalValue",
    "Problem",
    "RunError",
    "Segment",
    "SequenceType",
    "SequenceValue",
    "ShapeWarning",
    "ShardedDim",
    "ShardingSpec",
    "SimpleShardedDim",
    "SparseTensor",
    "SparseTensorType",
    "StrayValue",
    "Summary",
    "Tensor",
    "TensorAnnotation",
    "TensorError",
    "TensorType",
    "TrainingInfo",
    "Value",
    "ValueInfo",
    "ValueKind",
    "ValueType",
    "Verification",
    "anonymize",
    "check",
    "codec_names",
    "configure_converter",
    "convert_dtype",
    "convert_opset",
    "diff",
    "diff_summary",
    "draw",
    "dumps",
    "extract",
    "find",
    "from_dict",
    "from_proto",
    "get_codec",
    "get_operator",
    "has",
    "infer_shapes",
    "inline_functions",
    "load",
    "load_tensors",
    "loads",
    "merge",
    "minimize",
    "operator",
    "prune",
    "random_feeds",
    "register_codec",
    "register_operator",
    "rename",
    "replace",
    "restore_weights",
    "rewrite",
    "run",
    "save",
    "set_dims",
    "set_weights",
    "simplify",
    "sort",
    "split",
    "strip_weights",
    "summary",
    "to_dict",
    "to_proto",
    "to_python",
    "transform",
    "use_codec",
    "use_operators",
    "verify",
    "walk",
    "weights",
]

if _typing.TYPE_CHECKING:
    from onnxmodel import testing as testing
    from onnxmodel.builder.graph_builder import GraphBuilder
    from onnxmodel.builder.value import Value
    from onnxmodel.checking.models import check
    from onnxmodel.checking.problem import Problem
    from onnxmodel.codec.plain import from_dict, to_dict
    from onnxmodel.comparing.difference import Difference
    from onnxmodel.comparing.entry import diff
    from onnxmodel.comparing.summing.entry import DiffSummary, diff_summary
    from onnxmodel.comparing.summing.parts import Finding
    from onnxmodel.converters import configure_converter
    from onnxmodel.converting import convert_opset
    from onnxmodel.edit.anonymizing import anonymize
    from onnxmodel.edit.dims import set_dims
    from onnxmodel.edit.extraction import extract
    from onnxmodel.edit.index import GraphIndex
    from onnxmodel.edit.pruning import prune
    from onnxmodel.edit.renaming import rename
    from onnxmodel.edit.shapes import infer_shapes
    from onnxmodel.edit.sorting import sort
    from onnxmodel.edit.splitting import split
    from onnxmodel.edit.weights import set_weights, weights
    from onnxmodel.files.restoring import restore_weights
    from onnxmodel.files.safetensors.loading import load_tensors
    from onnxmodel.files.stripping import strip_weights
    from onnxmodel.interop import from_proto, to_proto
    from onnxmodel.operator_table.current import get_operator, register_operator, use_operators
    from onnxmodel.operator_table.declaring import Operator, operator
    from onnxmodel.retyping.models import convert_dtype
    from onnxmodel.rewriting.functions import inline_functions
    from onnxmodel.rewriting.patterns import find, rewrite
    from onnxmodel.rewriting.simplifying import simplify
    from onnxmodel.running.feeds.drawing import random_feeds
    from onnxmodel.running.minimizing import minimize
    from onnxmodel.running.runtime import run
    from onnxmodel.running.verification import Verification
    from onnxmodel.running.verifying import verify
    from onnxmodel.views.drawing.entry import draw
    from onnxmodel.views.python_code.entry import to_python
    from onnxmodel.views.summary import Summary, summary
else:
    # Imported on first use, so that a program that only loads models starts quickly.
    _LAZY = {
        "GraphBuilder": "builder.graph_builder",
        "Value": "builder.value",
        "check": "checking.models",
        "Problem": "checking.problem",
        "from_dict": "codec.plain",
        "to_dict": "codec.plain",
        "configure_converter": "converters",
        "diff": "comparing.entry",
        "Difference": "comparing.difference",
        "diff_summary": "comparing.summing.entry",
        "DiffSummary": "comparing.summing.entry",
        "Finding": "comparing.summing.parts",
        "anonymize": "edit.anonymizing",
        "set_dims": "edit.dims",
        "extract": "edit.extraction",
        "GraphIndex": "edit.index",
        "prune": "edit.pruning",
        "load_tensors": "files.safetensors.loading",
        "restore_weights": "files.restoring",
        "to_python": "views.python_code.entry",
        "draw": "views.drawing.entry",
        "convert_opset": "converting",
        "convert_dtype": "retyping.models",
        "summary": "views.summary",
        "Summary": "views.summary",
        "inline_functions": "rewriting.functions",
        "rewrite": "rewriting.patterns",
        "find": "rewriting.patterns",
        "simplify": "rewriting.simplifying",
        "random_feeds": "running.feeds.drawing",
        "minimize": "running.minimizing",
        "run": "running.runtime",
        "Verification": "running.verification",
        "verify": "running.verifying",
        "rename": "edit.renaming",
        "sort": "edit.sorting",
        "split": "edit.splitting",
        "strip_weights": "files.stripping",
        "set_weights": "edit.weights",
        "weights": "edit.weights",
        "from_proto": "interop",
        "infer_shapes": "edit.shapes",
        "to_proto": "interop",
        "get_operator": "operator_table.current",
        "register_operator": "operator_table.current",
        "use_operators": "operator_table.current",
        "Operator": "operator_table.declaring",
        "operator": "operator_table.declaring",
    }

    def __getattr__(name: str) -> object:
        if name == "testing":  # not in `__all__`, since it needs an extra
            return _importlib.import_module("onnxmodel.testing")
        if name not in _LAZY:
            raise AttributeError(f"module 'onnxmodel' has no attribute {name!r}")
        globals()[name] = getattr(_importlib.import_module(f"onnxmodel.{_LAZY[name]}"), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
