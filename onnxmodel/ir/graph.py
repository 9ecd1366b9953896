"""Nodes and graphs."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, Self

from attrs import field, frozen

from onnxmodel.ir import attribute
from onnxmodel.ir.attribute import Attribute
from onnxmodel.ir.class_tools import convert
from onnxmodel.ir.class_tools.hints import MaybeNone
from onnxmodel.ir.data_types import DataType
from onnxmodel.ir.devices import NodeDeviceConfiguration
from onnxmodel.ir.metadata import Entry, entries
from onnxmodel.ir.record import Message, clear, replace
from onnxmodel.ir.sparse import SparseTensor
from onnxmodel.ir.tensor import Tensor
from onnxmodel.ir.types import Shape, ShapedType, TypeField, optional_type


def _node_device_configuration_tuple(
    value: Iterable[NodeDeviceConfiguration],
) -> tuple[NodeDeviceConfiguration, ...]:
    return convert.items_of(NodeDeviceConfiguration, value)


def node_tuple(value: Iterable[Node]) -> tuple[Node, ...]:
    return convert.items_of(Node, value)


def value_info_tuple(value: Iterable[ValueInfo]) -> tuple[ValueInfo, ...]:
    return convert.items_of(ValueInfo, value)


def _tensor_tuple(value: Iterable[Tensor]) -> tuple[Tensor, ...]:
    return convert.items_of(Tensor, value)


def _sparse_tensor_tuple(value: Iterable[SparseTensor]) -> tuple[SparseTensor, ...]:
    return convert.items_of(SparseTensor, value)


def _tensor_annotation_tuple(value: Iterable[TensorAnnotation]) -> tuple[TensorAnnotation, ...]:
    return convert.items_of(TensorAnnotation, value)


@frozen(eq=False, repr=False, getstate_setstate=False)
class ValueInfo(Message):
    """The name and type of a value."""

    name: str = field(default="", converter=convert.text)
    type: TypeField = field(default=None, converter=optional_type)
    doc_string: str = field(default="", converter=convert.text, kw_only=True)
    metadata_props: tuple[Entry, ...] = field(default=(), converter=entries, kw_only=True)

    @property
    def dtype(self) -> DataType | MaybeNone:
        """The element type of a dense or sparse tensor, or `None` if the value has none."""
        if isinstance(self.type, ShapedType) and self.type.dtype:
            return self.type.dtype
        return None

    @property
    def shape(self) -> Shape | MaybeNone:
        """The shape of a dense or sparse tensor, or `None` if the value has none."""
        return self.type.shape if isinstance(self.type, ShapedType) else None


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
        default=(), converter=_node_device_configuration_tuple, kw_only=True
    )

    def get(self, name: str, default: Any = None) -> Any:
        """Return the value of the attribute `name`, or `default` if the node has none."""
        for candidate in self.attributes:
            if candidate.name == name:
                return candidate.value
        return default

    def with_attributes(self, /, **changes: Any) -> Self:
        """Return a copy with some attributes set, and the others as they are.

        `None` removes an attribute. One that the node has keeps its place and its doc string,
        and its type if the value fits that. Pass an `Attribute` to state all of these.
        """
        if not changes:
            return self
        result = []
        for old in self.attributes:
            if old.name not in changes:
                result.append(old)
            elif changes[old.name] is not None:
                result.append(_changed(old, changes[old.name]))
        present = {old.name for old in self.attributes}
        for name, value in changes.items():
            if name not in present and value is not None:
                result.append(_changed(Attribute(name), value))
        return replace(self, attributes=result)

    def __hash__(self) -> int:
        return self._hash_with(self.attributes)

    def _outline(self) -> int:
        """What stands for it in the hash of a graph or a function, which reads no tensor."""
        return self._hash_with(tuple(map(Attribute._outline, self.attributes)))

    def _hash_with(self, attributes: tuple[object, ...]) -> int:
        operator = self.op_type, self.domain, self.overload
        notes = self.name, self.doc_string, self.metadata_props, self.device_configurations
        return hash((operator, self.inputs, self.outputs, attributes, notes))

    def _repr_html_(self) -> str:
        """What a notebook shows."""
        from onnxmodel.views.notebook import as_html

        return as_html(self)


def _changed(old: Attribute, value: Any) -> Attribute:
    if isinstance(value, Attribute):
        return replace(value, name=old.name)
    return replace(clear(old, "ref_attr_name", "stray_values"), value=value)


@frozen(eq=False, repr=False, getstate_setstate=False)
class TensorAnnotation(Message):
    """Names the tensors that hold a quantized tensor's scale and zero point."""

    tensor_name: str = field(default="", converter=convert.text)
    quant_parameter_tensor_names: tuple[Entry, ...] = field(default=(), converter=entries)


@frozen(eq=False, repr=False, getstate_setstate=False)
class Graph(Message):
    """Nodes in the order they run, with the values that enter and leave."""

    nodes: tuple[Node, ...] = field(default=(), converter=node_tuple)
    name: str = field(default="", converter=convert.text)
    inputs: tuple[ValueInfo, ...] = field(default=(), converter=value_info_tuple)
    outputs: tuple[ValueInfo, ...] = field(default=(), converter=value_info_tuple)
    initializers: tuple[Tensor, ...] = field(default=(), converter=_tensor_tuple)
    sparse_initializers: tuple[SparseTensor, ...] = field(
        default=(), converter=_sparse_tensor_tuple, kw_only=True
    )
    value_infos: tuple[ValueInfo, ...] = field(default=(), converter=value_info_tuple, kw_only=True)
    quantization_annotations: tuple[TensorAnnotation, ...] = field(
        default=(), converter=_tensor_annotation_tuple, kw_only=True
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
        nodes = tuple(map(Node._outline, self.nodes))
        return hash((nodes, values, notes, *weights, *sparse))

    def _repr_html_(self) -> str:
        """What a notebook shows."""
        from onnxmodel.views.notebook import as_html

        return as_html(self)
