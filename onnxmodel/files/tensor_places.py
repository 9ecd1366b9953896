"""Where each tensor sits, told by names, so that the answer outlasts reordering and dropping."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from onnxmodel.ir.attribute import Attribute
from onnxmodel.ir.graph import Node
from onnxmodel.ir.model import Function
from onnxmodel.ir.record import Message
from onnxmodel.ir.sparse import SparseTensor
from onnxmodel.ir.tensor import Tensor
from onnxmodel.ir.traversal import locate

Labels = tuple[str, ...]

_STEP = re.compile(r"(\w+)(?:\[(\d+)\])?")
_INITIALIZERS = ("initializers", "sparse_initializers")
_CONSTANT_VALUES = ("value", "sparse_value")


class Place(NamedTuple):
    scope: Labels  # the functions, nodes and attributes around its graph
    name: Labels  # its initializer's name or its node's output, and then the way in from there


class Placed(NamedTuple):
    tensor: Tensor
    path: str
    place: Place


def placed_tensors(root: Message) -> Iterator[Placed]:
    """Every tensor, in the order in which `transform` meets them."""
    for path, tensor in locate(root, Tensor):
        yield Placed(tensor, path, _place(root, path))


def _place(root: Message, path: str) -> Place:
    scope: Labels = ()
    name: Labels = (root.name,) if isinstance(root, Tensor | SparseTensor) else ()
    obj = root
    for field, index in _STEP.findall(path):
        holder = obj
        obj = getattr(holder, field)[int(index)] if index else getattr(holder, field)
        if isinstance(obj, Function):
            name = (obj.domain, obj.name, obj.overload)
        elif isinstance(obj, Node):
            first_output = next(filter(None, obj.outputs), obj.name)
            scope, name = scope + name, (first_output,)
        elif isinstance(obj, Tensor | SparseTensor) and field in _INITIALIZERS:
            scope, name = scope + name, (obj.name,)
        elif isinstance(obj, Attribute):
            # A Constant's value is named like the initializer that it may be turned into.
            is_constant = isinstance(holder, Node) and holder.op_type == "Constant"
            if not (is_constant and obj.name in _CONSTANT_VALUES):
                name += (obj.name,)
        elif index or field not in ("graph", "value"):
            name += (field + index,)
    return Place(scope, name)
