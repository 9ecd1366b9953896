"""Which numbers of a model survive, and what stands in for the others."""

from __future__ import annotations

from typing import Any

import numpy as np

from onnxmodel.edit.anonymizing import public_words
from onnxmodel.edit.anonymizing.aliases import Aliases
from onnxmodel.ir.attribute import Attribute
from onnxmodel.ir.class_tools.convert import from_bytes
from onnxmodel.ir.data_types import DataType, facts_of
from onnxmodel.ir.enums import AttributeType
from onnxmodel.ir.graph import Node
from onnxmodel.ir.model import Function, Model
from onnxmodel.ir.sparse import SparseTensor
from onnxmodel.ir.tensor import Tensor
from onnxmodel.ir.traversal import walk
from onnxmodel.ops.opsets import canonical_domain

MOST_INDICES = 64
"""Constants of the types that shapes and indices have survive with up to this many elements."""
MOST_OTHERS = 8
"""Enough for the scales of a `Resize`, and for exponents, bounds and epsilons."""

_INDEX_TYPES = (DataType.INT32, DataType.INT64)
_FILLED_SINCE = 9  # the opset that brought ConstantOfShape
_WORTH_NODES = 128  # bytes; a smaller stand-in is shorter when it is stored
_SPLITS, _DIVISIONS = ("Split", "SplitToSequence"), ("Div", "Mod")


def _is_standard(node: Node | Function, *op_types: str) -> bool:
    return isinstance(node, Node) and not canonical_domain(node.domain) and node.op_type in op_types


def name_of(node: Node | Function) -> str:
    """The value that a `Constant` makes. It is empty for anything else."""
    return node.outputs[0] if _is_standard(node, "Constant") and node.outputs else ""


def _is_table(owner: Node | Function, attribute: str) -> bool:
    """Whether an operator's own structure is in it, as that of a tree or a lookup table is."""
    return public_words.has_attribute(owner, attribute) and not _is_standard(owner, "Constant")


def _ramp(values: Any) -> Any:
    """Distinct numbers, since they may be keys. NaNs stay, since they part a tree's sets."""
    ramp = np.arange(1, values.size + 1).reshape(values.shape) / values.size
    return np.where(np.isnan(values), np.nan, ramp)


class Constants:
    """In its methods, `name` is what the model calls a value, and `alias` what the result does."""

    def __init__(self, model: Model, texts: Aliases) -> None:
        self.texts = texts
        binary = [node for node in walk(model, Node) if len(node.inputs) == 2 and node.inputs[1]]
        # A split's lengths must still add up, and a divisor must not become 0.
        self.lengths = {node.inputs[1] for node in binary if _is_standard(node, *_SPLITS)}
        self.divisors = {node.inputs[1] for node in binary if _is_standard(node, *_DIVISIONS)}

    def _survives(self, dtype: DataType, size: int, name: str) -> bool:
        if dtype in _INDEX_TYPES:
            return size <= MOST_INDICES or name in self.lengths
        return size <= MOST_OTHERS

    def _filler(self, dtype: DataType, shape: tuple[int, ...], name: str) -> float:
        if dtype in _INDEX_TYPES:
            return 1 if name in self.divisors else 0  # an index that any axis has
        if facts_of(dtype).kind != "float":
            return 1
        # A layer then averages its inputs, so that a deep model does not overflow.
        return 1 / max(1, int(np.prod(shape[1:], dtype=object)))

    def is_made(self, tensor: Tensor, name: str, opset: int) -> bool:
        """Whether nodes can make its stand-in, which then takes no room in the file."""
        facts = facts_of(tensor.dtype)
        can_be_filled = facts.in_numpy and facts.kind in ("bool", "int", "uint", "float")
        if not can_be_filled or opset < _FILLED_SINCE or tensor.nbytes < _WORTH_NODES:
            return False
        return not self._survives(tensor.dtype, tensor.size, name)

    def makers(self, tensor: Tensor, name: str, alias: str) -> list[Node]:
        shape = Tensor.from_numpy(tensor.shape, dtype="int64")
        filler = self._filler(tensor.dtype, tensor.shape, name)
        value = Tensor.from_numpy([filler], dtype=tensor.dtype)
        return [
            Node("Constant", [], [f"{alias}_shape"], {"value": shape}),
            Node("ConstantOfShape", [f"{alias}_shape"], [alias], {"value": value}),
        ]

    def stored(self, tensor: Tensor | SparseTensor, name: str, alias: str = "") -> Any:
        if isinstance(tensor, SparseTensor):
            return self._sparse(tensor, name, alias)
        dtype, shape = tensor.dtype, tensor.shape
        named: dict[str, Any] = {"name": alias} if alias else {}
        if dtype is DataType.STRING:
            texts = self.texts.each(map(from_bytes, tensor.string_data))
            return Tensor(dtype, shape, string_data=texts, **named)
        if not dtype.bits or min(shape, default=0) < 0:  # no values could fit it
            return Tensor(dtype, shape, **named)
        if self._survives(dtype, tensor.size, name):
            return Tensor.from_numpy(tensor.numpy(), alias)
        one = Tensor.from_numpy(self._filler(dtype, shape, name), dtype=dtype).numpy()
        return Tensor.lazy(lambda: np.full(shape, one), dtype, shape, alias)

    def _sparse(self, tensor: SparseTensor, name: str, alias: str) -> SparseTensor:
        values = tensor.values
        if values is None or tensor.indices is None:
            return SparseTensor(values and self.stored(values, name, alias), None, tensor.shape)
        if self._survives(values.dtype, values.size, name):
            indices = Tensor.from_numpy(tensor.indices.numpy())
        else:
            indices = Tensor.from_numpy(np.arange(values.size), dtype="int64")
        return SparseTensor(self.stored(values, name, alias), indices, tensor.shape)

    def held(self, tensor: Tensor | SparseTensor, attribute: str, owner: Node | Function) -> Any:
        """What stands for a tensor in an attribute."""
        if isinstance(tensor, Tensor) and _is_table(owner, attribute):
            facts = facts_of(tensor.dtype)
            if facts.is_integer:
                return Tensor.from_numpy(tensor.numpy())
            if facts.kind == "float" and tensor.size > MOST_OTHERS:
                return Tensor.from_numpy(_ramp(tensor.numpy()), dtype=tensor.dtype)
        return self.stored(tensor, name_of(owner))

    def listed(self, attribute: Attribute, owner: Node | Function) -> Any:
        """What stands for an attribute's list of numbers."""
        values, name = attribute.value, name_of(owner)
        if attribute.type is AttributeType.FLOATS:
            return values if len(values) <= MOST_OTHERS else _ramp(np.array(values)).tolist()
        if _is_table(owner, attribute.name) or self._survives(DataType.INT64, len(values), name):
            return values
        return [self._filler(DataType.INT64, (), name)] * len(values)
