"""The tensors that other tools must find inside the model file.

`onnx.checker` reads a sparse tensor's indices. onnxruntime reads the constants that shapes depend
on before it opens any data file, and refuses the model if one is external.
"""

from __future__ import annotations

import collections
import math
from collections.abc import Hashable, Iterator

from onnxmodel.errors import OnnxModelError
from onnxmodel.ir.attribute import Attribute
from onnxmodel.ir.data_types import DataType
from onnxmodel.ir.elements import storage
from onnxmodel.ir.graph import Node
from onnxmodel.ir.model import Function
from onnxmodel.ir.record import Message
from onnxmodel.ir.sparse import SparseTensor
from onnxmodel.ir.tensor import Tensor
from onnxmodel.ir.traversal import walk

_LARGEST_LIST = 1 << 24  # bytes; anything longer is a weight
_LARGEST_INDICES = 1 << 29
_LONGEST_SHARED = 8  # elements; up to here, onnxruntime lets one constant stand for its equals

# The operators whose shape inference reads every input, or all but the first.
_READ_ALL = "BlackmanWindow ConstantOfShape HammingWindow HannWindow MelWeightMatrix OneHot Range"
_READ_OTHERS = """
AffineGrid CenterCropPad Col2Im DFT Expand Pad Reshape Resize STFT Slice Split SplitToSequence
Squeeze Tile TopK Unsqueeze Upsample
"""
_FIRST_READ = dict.fromkeys(_READ_ALL.split(), 0) | dict.fromkeys(_READ_OTHERS.split(), 1)
# What onnxruntime may remove as it loads, so that the readers get the first input itself.
_HANDING_ON = frozenset({"Identity", "Cast", "CastLike", "Dropout"})


def must_stay_inline(obj: Message, tensors: list[Tensor]) -> set[int]:
    """The ids of those of `tensors`, which are in `obj`, that must stay inline."""
    indices = (sparse.indices for sparse in walk(obj, SparseTensor))
    found = {id(tensor) for tensor in indices if tensor and tensor.nbytes <= _LARGEST_INDICES}
    lists = [t for t in tensors if len(t.shape) <= 1 and t.nbytes <= _LARGEST_LIST]
    if not lists:
        return found
    nodes = list(walk(obj, Node))
    read = _read_names(nodes, list(walk(obj, Function)))
    # A local function, or a runtime's own operator, may take any list of integers for a shape.
    passed = {name for node in nodes if node.domain for name in node.inputs} - {""}
    # Nodes read a `Constant`'s tensor by that node's output, and not by its own name.
    names = {id(tensor): [tensor.name] for tensor in lists}
    for node in nodes:
        if node.op_type == "Constant" and id(value := node.get("value")) in names:
            names[id(value)] += node.outputs
    for tensor in lists:
        is_passed = tensor.dtype is DataType.INT64 and not passed.isdisjoint(names[id(tensor)])
        if is_passed or not read.isdisjoint(names[id(tensor)]):
            found.add(id(tensor))
    originals = [tensor for tensor in lists if id(tensor) in found]
    return found | _twins(lists, [*originals, *_listed_constants(nodes, read)])


def _read_names(nodes: list[Node], functions: list[Function]) -> set[str]:
    """The values that shape inference reads, and those that are handed on to become them."""
    sources = collections.defaultdict[str, list[str]](list)
    by_name = {(f.domain, f.name, f.overload): f for f in functions}
    for node in nodes:
        if node.op_type in _HANDING_ON and node.outputs:
            sources[node.outputs[0]] += node.inputs[:1]
        if function := by_name.get((node.domain, node.op_type, node.overload)):
            for inner, outer in zip(function.inputs, node.inputs, strict=False):
                sources[inner].append(outer)
            for outer, inner in zip(node.outputs, function.outputs, strict=False):
                sources[outer].append(inner)
    pending = [name for node in nodes for name in node.inputs[_first_read(node) :]]
    read = set[str]()
    while pending:
        if name := pending.pop():
            read.add(name)
            pending += sources.pop(name, ())
    return read


def _first_read(node: Node) -> int:
    """The place from which shape inference reads a node's inputs; past the last if it does not."""
    if node.op_type.startswith("Reduce"):
        return 1
    return _FIRST_READ.get(node.op_type, len(node.inputs))


def _listed_constants(nodes: list[Node], names: set[str]) -> Iterator[Tensor]:
    """As tensors, those of the named constants that are given as plain numbers."""
    for node in nodes:
        if node.op_type == "Constant" and not names.isdisjoint(node.outputs):
            yield from filter(None, map(_numbers_of, node.attributes))


def _numbers_of(attribute: Attribute) -> Tensor | None:
    match attribute.value:
        case int(number):
            return Tensor(DataType.INT64, (), int64_data=[number])
        case float(number):
            return Tensor(DataType.FLOAT, (), float_data=[number])
        case [int(), *_] as numbers:
            return Tensor(DataType.INT64, [len(numbers)], int64_data=numbers)
        case [float(), *_] as numbers:
            return Tensor(DataType.FLOAT, [len(numbers)], float_data=numbers)
    return None


def _twins(lists: list[Tensor], originals: list[Tensor]) -> set[int]:
    """The ids of the short lists that equal an original, and so may be read in its place."""
    wanted = collections.defaultdict[Hashable, set[Hashable]](set)
    for tensor in filter(_is_short, originals):
        wanted[tensor.dtype, tensor.shape].add(_contents(tensor))

    def may_be_twin(tensor: Tensor) -> bool:
        if not (others := wanted.get((tensor.dtype, tensor.shape))):
            return False
        contents = _contents(tensor)
        return contents is None or None in others or contents in others

    return {id(tensor) for tensor in lists if _is_short(tensor) and may_be_twin(tensor)}


def _is_short(tensor: Tensor) -> bool:
    return math.prod(tensor.shape) <= _LONGEST_SHARED and not storage.value_problem(tensor)


def _contents(tensor: Tensor) -> Hashable:
    """`None` for values that could be any. A lazy tensor waits for its turn in the save."""
    if any(data.is_lazy for data in storage.inline_blobs(tensor)):
        return None
    try:
        return storage.sample(tensor)
    except OnnxModelError:  # its file has changed, which whatever needs the values will report
        return b""
