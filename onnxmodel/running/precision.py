"""Which float type's rounding may show in each output of two models.

A narrow type earns an output a wider tolerance only if numbers are rounded to it on the way to
that output. One that serves another output, or only stores what both models hold alike, does not.
"""

from __future__ import annotations

import zlib
from collections.abc import Iterable, Iterator

import numpy as np

from onnxmodel.analysis import scopes
from onnxmodel.edit.sorting import sort
from onnxmodel.inference import declared
from onnxmodel.inference.definitions import OperatorTable
from onnxmodel.inference.model_typing import type_model
from onnxmodel.ir.data_types import DataType, facts_of
from onnxmodel.ir.graph import Graph, Node, ValueInfo
from onnxmodel.ir.model import Function, Model
from onnxmodel.ir.tensor import Tensor
from onnxmodel.ir.traversal import walk
from onnxmodel.ops.special import DTYPE_ATTRIBUTES
from onnxmodel.running.pairing import Pairs

Floats = set[DataType]

_PIECE = 1 << 16  # elements that are widened at a time
_READ_NO_ELEMENT = ("Shape", "Size")
_ONLY_MOVE = """
Concat Constant Expand Flatten Gather Identity Reshape Slice Split Squeeze Tile Transpose Unsqueeze
""".split()  # noqa: SIM905


def roundings(
    before: Model, after: Model, outputs: Pairs, table: OperatorTable
) -> dict[str, Floats]:
    """For each output of the first model, the types that either model rounds to on the way."""
    everywhere = _floats_in(before) | _floats_in(after)
    if len(everywhere) < 2:
        return dict.fromkeys(outputs.values(), everywhere)
    first, second = _Tracer(before, table), _Tracer(after, table)
    ours, theirs = first.roundings(second), second.roundings(first)
    return {a: ours.get(a, set()) | theirs.get(b, set()) for b, a in outputs.items()}


class _Tracer:
    """Follows the roundings of one model through its main graph."""

    def __init__(self, model: Model, table: OperatorTable) -> None:
        self.graph, self.typed = sort(model).graph, type_model(model, table)
        self.functions = {(x.domain, x.name) for x in model.functions}
        self.in_functions = {dtype for x in model.functions for dtype in _floats_in(x)}
        stored = {x.name: x for x in self.graph.initializers}
        for node in self.graph.nodes:
            if node.op_type == "Constant" and isinstance(value := node.get("value"), Tensor):
                stored[node.outputs[0]] = value
        self.stored = {name: x for name, x in stored.items() if _is_float(x.dtype) and x.size}
        self.digests = {name: _digest(x) for name, x in self.stored.items()}

    def roundings(self, other: _Tracer) -> dict[str, Floats]:
        found = {x.name: self._floats([x.name]) for x in self.graph.inputs}
        shared = set(other.digests.values())
        for name, tensor in self.stored.items():
            found[name] = set() if self.digests[name] in shared else {tensor.dtype}
        for node in self.graph.nodes:
            reads = () if node.op_type in _READ_NO_ELEMENT else scopes.reads(node)
            floats = self._own(node).union(*(found.get(name, ()) for name in reads))
            found |= {name: floats for name in node.outputs if name and name not in self.stored}
        names = scopes.results(self.graph)
        return {name: found.get(name, set()) | self._floats([name]) for name in names}

    def _own(self, node: Node) -> Floats:
        """What a node rounds to by itself."""
        if node.op_type in _ONLY_MOVE:
            return set()
        if node.op_type == "Cast" and all(self.typed.fact(x).dtype == "bool" for x in node.inputs):
            return set()  # every type holds 0 and 1
        floats = self._floats(node.outputs)
        for body in scopes.subgraphs(node):
            floats |= _floats_in(body)
        if scopes.subgraphs(node) or (node.domain, node.op_type) in self.functions:
            floats |= self.in_functions
        return floats

    def _floats(self, names: Iterable[str]) -> Floats:
        types = (declared.innermost(self.typed.fact(name).type) for name in names if name)
        return {x.dtype for x in types if x and _is_float(x.dtype)}


def _is_float(dtype: DataType) -> bool:
    return facts_of(dtype).kind == "float"


def _digest(tensor: Tensor) -> tuple[int, int]:
    """It is equal for constants that hold the same numbers, whatever their types."""
    flat, checksum = tensor.numpy().reshape(-1), 0
    for start in range(0, flat.size, _PIECE):
        checksum = zlib.crc32(flat[start : start + _PIECE].astype(np.float64).data, checksum)
    return flat.size, checksum


def _floats_in(whole: Model | Graph | Function) -> Floats:
    return {dtype for dtype in _data_types(whole) if _is_float(dtype)}


def _data_types(whole: Model | Graph | Function) -> Iterator[DataType]:
    """Every type of a model is that of an input or a constant, or is named by an attribute."""
    yield from (tensor.dtype for tensor in walk(whole, Tensor) if tensor.size)
    yield from (x.dtype for info in walk(whole, ValueInfo) if (x := declared.innermost(info.type)))
    for node in walk(whole, Node):
        named = (x.value for x in node.attributes if x.name in DTYPE_ATTRIBUTES)
        yield from (DataType(code) for code in named if isinstance(code, int))
