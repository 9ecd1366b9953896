"""What each version of the IR added."""

from __future__ import annotations

from onnxmodel.ir.graph import Graph, Node, ValueInfo
from onnxmodel.ir.model import Function, Model
from onnxmodel.ir.record import Record
from onnxmodel.ir.sparse import SparseTensor
from onnxmodel.ir.tensor import Tensor
from onnxmodel.ir.traversal import walk
from onnxmodel.ir.types import OptionalType, SparseTensorType
from onnxmodel.ops.opsets import STANDARD_DOMAINS, release_of

NEWEST_IR = 14


_CLASS_SINCE = {SparseTensor: 6, OptionalType: 8, SparseTensorType: 8, Function: 8}


_METADATA = (("metadata_props", 10),)


_FIELD_SINCE: dict[type, tuple[tuple[str, int], ...]] = {
    Model: (("training_infos", 7), ("configurations", 11)),
    Graph: (("quantization_annotations", 5), *_METADATA),
    Function: (("attribute_defaults", 9), ("overload", 10), ("value_infos", 10), *_METADATA),
    Node: (("overload", 10), ("device_configurations", 11), *_METADATA),
    Tensor: _METADATA,
    ValueInfo: _METADATA,
}


def lowest_ir_version(model: Model) -> int:
    standard = [x for x in model.opset_imports if x.domain in STANDARD_DOMAINS]
    needed = {3, *(release_of(x.domain, x.version)[0] for x in standard)}
    for obj in walk(model, Record):
        cls = type(obj)
        needed.add(_CLASS_SINCE.get(cls, 0))
        for name, since in _FIELD_SINCE.get(cls, ()):
            if getattr(obj, name):
                needed.add(since)
        if dtype := getattr(obj, "dtype", None):
            needed.add(dtype._facts.since_ir)
        elif isinstance(obj, Graph) and obj.initializers:
            inputs = {info.name for info in obj.inputs}
            needed.add(4 if any(t.name not in inputs for t in obj.initializers) else 0)
    return max(needed)
