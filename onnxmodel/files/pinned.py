"""The tensors that other tools must find inside the model file.

`onnx.checker` reads a sparse tensor's indices. onnxruntime reads the constants that shapes depend
on before it opens any data file, and refuses the model if one is external.
"""

from __future__ import annotations

from onnxmodel.ir.data_types import DataType
from onnxmodel.ir.graph import Node
from onnxmodel.ir.record import Message
from onnxmodel.ir.sparse import SparseTensor
from onnxmodel.ir.tensor import Tensor
from onnxmodel.ir.traversal import walk

_LARGEST_LIST = 1 << 24  # bytes; anything longer is a weight
_LARGEST_INDICES = 1 << 29

# The operators whose shape inference reads every input, or all but the first.
_READ_ALL = "BlackmanWindow ConstantOfShape HammingWindow HannWindow MelWeightMatrix OneHot Range"
_READ_OTHERS = """
AffineGrid CenterCropPad Col2Im DFT Expand Pad Reshape Resize STFT Slice Split SplitToSequence
Squeeze Tile TopK Unsqueeze Upsample
"""
_FIRST_READ = dict.fromkeys(_READ_ALL.split(), 0) | dict.fromkeys(_READ_OTHERS.split(), 1)


def pinned(obj: Message, tensors: list[Tensor]) -> set[int]:
    """The ids of those of `tensors`, which are in `obj`, that must stay inline."""
    indices = (sparse.indices for sparse in walk(obj, SparseTensor))
    found = {id(tensor) for tensor in indices if tensor and tensor.nbytes <= _LARGEST_INDICES}
    lists = [t for t in tensors if len(t.shape) <= 1 and t.nbytes <= _LARGEST_LIST]
    if not lists:
        return found
    nodes = list(walk(obj, Node))
    read = {name for node in nodes for name in node.inputs[_first_read(node) :]} - {""}
    # A local function, or a runtime's own operator, may take any list of integers for a shape.
    passed = {name for node in nodes if node.domain for name in node.inputs} - {""}
    names = {id(tensor): [tensor.name] for tensor in lists}
    for node in nodes:
        if node.op_type == "Constant" and id(value := node.get("value")) in names:
            names[id(value)] += node.outputs
    for tensor in lists:
        is_passed = tensor.dtype is DataType.INT64 and not passed.isdisjoint(names[id(tensor)])
        if is_passed or not read.isdisjoint(names[id(tensor)]):
            found.add(id(tensor))
    return found


def _first_read(node: Node) -> int:
    return 1 if node.op_type.startswith("Reduce") else _FIRST_READ.get(node.op_type, 2**31)
