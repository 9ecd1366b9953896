"""Nodes and graphs."""

from __future__ import annotations

from typing import Any

from attrs import field, frozen

from onnxmodel.ir import attribute, convert
from onnxmodel.ir.attribute import Attribute
from onnxmodel.ir.devices import NodeDeviceConfiguration
from onnxmodel.ir.metadata import Entry, entries
from onnxmodel.ir.record import Message
from onnxmodel.ir.sparse import SparseTensor
from onnxmodel.ir.tensor import Tensor
from onnxmodel.ir.types import ValueType


@frozen(eq=False, repr=False, getstate_setstate=False)
class ValueInfo(Message):
    """The name and type of a value."""

    name: str = field(default="", converter=convert.text)
    type: ValueType | None = None
    doc_string: str = field(default="", converter=convert.text, kw_only=True)
    metadata_props: tuple[Entry, ...] = field(default=(), converter=entries, kw_only=True)


@frozen(eq=False, repr=False, getstate_setstate=False)
class Node(Message):
    """One call of an operator: `Node("LeakyRelu", ["x"], ["y"], {"alpha": 0.1})`.

    An empty name in `inputs` or `outputs` stands for an optional one that is left out.
    """

    op_type: str = field(default="", converter=convert.text)
    inputs: tuple[str, ...] = field(default=(), converter=convert.texts)
    outputs: tuple[str, ...] = field(default=(), converter=convert.texts)
    attributes: tuple[Attribute, ...] = field(default=(), converter=attribute.attributes)
    name: str = field(default="", converter=convert.text, kw_only=True)
    domain: str = field(default="", converter=convert.text, kw_only=True)
    overload: str = field(default="", converter=convert.text, kw_only=True)
    doc_string: str = field(default="", converter=convert.text, kw_only=True)
    metadata_props: tuple[Entry, ...] = field(default=(), converter=entries, kw_only=True)
    device_configurations: tuple[NodeDeviceConfiguration, ...] = field(
        default=(), converter=convert.items, kw_only=True
    )

    def get(self, name: str, default: Any = None) -> Any:
        """Return the value of the attribute `name`, or `default` if the node has none."""
        for candidate in self.attributes:
            if candidate.name == name:
                return candidate.value
        return default

    def __hash__(self) -> int:
        outlines = tuple(map(Attribute._outline, self.attributes))
        operator = self.op_type, self.domain, self.overload
        notes = self.name, self.doc_string, self.metadata_props
        return hash((operator, self.inputs, self.outputs, outlines, notes))


@frozen(eq=False, repr=False, getstate_setstate=False)
class TensorAnnotation(Message):
    """Names the tensors that hold a quantized tensor's scale and zero point."""

    tensor_name: str = field(default="", converter=convert.text)
    quant_parameter_tensor_names: tuple[Entry, ...] = field(default=(), converter=entries)


@frozen(eq=False, repr=False, getstate_setstate=False)
class Graph(Message):
    """Nodes in the order they run, with the values that enter and leave."""

    nodes: tuple[Node, ...] = field(default=(), converter=convert.items)
    name: str = field(default="", converter=convert.text)
    inputs: tuple[ValueInfo, ...] = field(default=(), converter=convert.items)
    outputs: tuple[ValueInfo, ...] = field(default=(), converter=convert.items)
    initializers: tuple[Tensor, ...] = field(default=(), converter=convert.items)
    sparse_initializers: tuple[SparseTensor, ...] = field(
        default=(), converter=convert.items, kw_only=True
    )
    value_infos: tuple[ValueInfo, ...] = field(default=(), converter=convert.items, kw_only=True)
    quantization_annotations: tuple[TensorAnnotation, ...] = field(
        default=(), converter=convert.items, kw_only=True
    )
    doc_string: str = field(default="", converter=convert.text, kw_only=True)
    metadata_props: tuple[Entry, ...] = field(default=(), converter=entries, kw_only=True)

    def __hash__(self) -> int:
        # Names tell initializers apart, so none is read. A model also equals its copy that
        # has not found its data files, and must hash like it.
        weights = [tensor._key() for tensor in self.initializers]
        sparse = [(tensor.name, tensor.shape) for tensor in self.sparse_initializers]
        values = self.inputs, self.outputs, self.value_infos
        notes = self.name, self.doc_string, self.metadata_props
        return hash((self.nodes, values, notes, *weights, *sparse))
