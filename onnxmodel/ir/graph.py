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
    """The name and type of a value.

    Attributes:
        name: The value's name.
        type: Its type, or `None` if that is not declared.
        doc_string: Free text for people to read.
        metadata_props: Notes of your own, as `Entry` pairs. A dict may be passed.

    Examples:
        >>> om.ValueInfo("x", om.TensorType("float32", ["batch", 4])).shape
        ('batch', 4)
    """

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

    Attributes:
        op_type: The operator's name.
        inputs: The names of the values that it reads.
        outputs: The names of the values that it makes.
        attributes: The operator's settings. A dict of names and values may be passed.
        name: The node's own name, which may be empty.
        domain: The operator's domain; empty for the standard one.
        overload: Which of the model's functions it calls, where several share a name.
        doc_string: Free text for people to read.
        metadata_props: Notes of your own, as `Entry` pairs. A dict may be passed.
        device_configurations: How it is spread over devices.

    Examples:
        >>> node = om.Node("Softmax", ["x"], ["y"], {"axis": 1})
        >>> node.inputs, node.get("axis")
        (('x',), 1)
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
        """Look up one attribute's value.

        Args:
            name: The attribute's name.
            default: What to return if the node lacks it. The operator's own default is not looked
                up.

        Returns:
            The value, or `default`.

        Examples:
            >>> node = om.Node("Flatten", ["x"], ["y"], {"axis": 2})
            >>> node.get("axis"), node.get("alpha", 1.0)
            (2, 1.0)
        """
        for candidate in self.attributes:
            if candidate.name == name:
                return candidate.value
        return default

    def with_attributes(self, /, **changes: Any) -> Self:
        """Return a copy with some attributes set, and the others as they are.

        An attribute that the node has keeps its place and its doc string, and its type if the value
        fits that. Pass an `Attribute` to state its type and doc string yourself.

        Args:
            **changes: The new values by name. `None` removes an attribute.

        Returns:
            The changed node.

        Raises:
            TypeError: A value is of no type that an attribute can have.

        Examples:
            >>> node = om.Node("Gemm", ["a", "b"], ["y"], {"transA": 1})
            >>> [(x.name, x.value) for x in node.with_attributes(transA=None, transB=1).attributes]
            [('transB', 1)]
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
    """Names the tensors that hold a quantized tensor's scale and zero point.

    Attributes:
        tensor_name: The quantized tensor.
        quant_parameter_tensor_names: Pairs of a role, such as `SCALE_TENSOR`, and a tensor's name.

    Examples:
        >>> note = om.TensorAnnotation("w", {"SCALE_TENSOR": "w_scale"})
        >>> dict(note.quant_parameter_tensor_names)
        {'SCALE_TENSOR': 'w_scale'}
    """

    tensor_name: str = field(default="", converter=convert.text)
    quant_parameter_tensor_names: tuple[Entry, ...] = field(default=(), converter=entries)


@frozen(eq=False, repr=False, getstate_setstate=False)
class Graph(Message):
    """Nodes in the order they run, with the values that enter and leave.

    Attributes:
        nodes: The operator calls.
        name: The graph's name.
        inputs: The name and type of each value that it is given.
        outputs: The name and type of each value that it returns.
        initializers: Its named constants, such as weights. One with an input's name is that input's
            default.
        sparse_initializers: Its named constants that are stored sparse.
        value_infos: The declared types of the values between the nodes.
        quantization_annotations: Where the scales and zero points of quantized tensors are.
        doc_string: Free text for people to read.
        metadata_props: Notes of your own, as `Entry` pairs. A dict may be passed.

    Examples:
        >>> x, y = (om.ValueInfo(name, om.TensorType("float32", [2])) for name in "xy")
        >>> graph = om.Graph([om.Node("Relu", ["x"], ["y"])], "main", inputs=[x], outputs=[y])
        >>> om.check(graph)
        []
    """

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
