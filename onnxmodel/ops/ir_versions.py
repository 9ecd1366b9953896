"""What each version of the IR added. Data types have theirs in their own table."""

from __future__ import annotations

import collections
from collections.abc import Iterator
from operator import attrgetter
from typing import cast

from onnxmodel.ir.class_tools.fields import our_base
from onnxmodel.ir.data_types import facts_of
from onnxmodel.ir.graph import Graph, Node, ValueInfo
from onnxmodel.ir.model import Function, Model
from onnxmodel.ir.record import Record
from onnxmodel.ir.sparse import SparseTensor
from onnxmodel.ir.tensor import Tensor
from onnxmodel.ir.traversal import walk
from onnxmodel.ir.types import OptionalType, SparseTensorType
from onnxmodel.ops.opsets import OPSET_IMPORTS_SINCE, STANDARD_DOMAINS, release_of

NEWEST_IR = 14

ATTRIBUTE_TYPES_SINCE = 2
"""Before this version an attribute did not state its type."""

FREE_INITIALIZERS_SINCE = 4
"""Before this version every initializer is also an input of its graph."""

CLASS_SINCE: dict[type[Record], int] = {
    SparseTensor: 6,
    OptionalType: 8,
    SparseTensorType: 8,
    Function: 8,
}

_METADATA = {"metadata_props": 10}

FIELD_SINCE: dict[type[Record], dict[str, int]] = {
    Model: {"training_infos": 7, "configurations": 11},
    Graph: {"quantization_annotations": 5, **_METADATA},
    Function: {"attribute_defaults": 9, "overload": 10, "value_infos": 10, **_METADATA},
    Node: {"overload": 10, "device_configurations": 11, **_METADATA},
    Tensor: _METADATA,
    ValueInfo: _METADATA,
}


def lowest_ir_version(model: Model) -> int:
    """The oldest version that has the model's opsets and everything that the model holds."""
    standard = [x for x in model.opset_imports if x.domain in STANDARD_DOMAINS]
    versions = [OPSET_IMPORTS_SINCE]
    versions += [release_of(x.domain, x.version).ir_version for x in standard]
    # A model has many objects of few classes, so each question is put to a whole class at once.
    by_class = collections.defaultdict[type[Record], list[Record]](list)
    for obj in walk(model, Record):
        by_class[type(obj)].append(obj)
    for cls, objects in by_class.items():
        versions += _needs(our_base(cls), objects)
    return max(versions)


def _needs(cls: type[Record], objects: list[Record]) -> Iterator[int]:
    """The versions that added what some objects use, apart from the objects inside them."""
    if cls in CLASS_SINCE:
        yield CLASS_SINCE[cls]
    for name, since in FIELD_SINCE.get(cls, {}).items():
        if any(map(attrgetter(name), objects)):
            yield since
    if hasattr(objects[0], "dtype"):
        for dtype in filter(None, set(map(attrgetter("dtype"), objects))):
            yield facts_of(dtype).since_ir
    if issubclass(cls, Graph) and any(map(_has_free_initializers, cast(list[Graph], objects))):
        yield FREE_INITIALIZERS_SINCE


def _has_free_initializers(graph: Graph) -> bool:
    inputs = {info.name for info in graph.inputs}
    return any(tensor.name not in inputs for tensor in graph.initializers)


def lists_initializers(ir_version: int) -> bool:
    """Whether each initializer must be an input too, which nobody can feed. 0 means not stated."""
    return 0 < ir_version < FREE_INITIALIZERS_SINCE
