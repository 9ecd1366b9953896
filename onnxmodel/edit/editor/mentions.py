"""Every field that names a value, and how to put other names there."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from onnxmodel.analysis import scopes
from onnxmodel.analysis.scopes import B
from onnxmodel.ir.attribute import Attribute
from onnxmodel.ir.devices import ShardingSpec
from onnxmodel.ir.graph import Graph, Node, TensorAnnotation, ValueInfo
from onnxmodel.ir.metadata import Entry
from onnxmodel.ir.model import Function, TrainingInfo
from onnxmodel.ir.record import patch
from onnxmodel.ir.sharing import changed, each
from onnxmodel.ir.sparse import SparseTensor
from onnxmodel.ir.tensor import Tensor
from onnxmodel.ir.traversal import transform
from onnxmodel.ops import special


class Respelling:
    """Swaps names in one node or one shell, and never looks into a subgraph."""

    def __init__(self, names: Mapping[str, str]) -> None:
        self.names = names

    def name(self, name: str) -> str:
        return self.names.get(name, name)

    def node(self, node: Node) -> Node:
        swapped = self.names.keys()
        if swapped.isdisjoint(node.outputs) and swapped.isdisjoint(scopes.mentions(node)):
            return node
        node = patch(
            node, inputs=each(node.inputs, self.name), outputs=each(node.outputs, self.name)
        )
        if naming := special.naming_attributes(node):
            attributes = each(node.attributes, lambda a: self._text(a) if a.name in naming else a)
            node = changed(node, attributes=attributes)
        if node.device_configurations:
            placed = each(
                node.device_configurations, lambda c: transform(c, ShardingSpec, self._sharding)
            )
            node = changed(node, device_configurations=placed)
        return node

    def shell(self, body: B) -> B:
        port = self.name if isinstance(body, Function) else self._named
        fields: dict[str, Callable[[Any], object]] = {"inputs": port, "outputs": port}
        fields["value_infos"] = self._named
        if isinstance(body, Graph):
            fields["initializers"] = self._named
            fields["sparse_initializers"] = self._sparse
            fields["quantization_annotations"] = self._annotation
        return changed(body, **{key: each(getattr(body, key), fn) for key, fn in fields.items()})

    def bindings(self, info: TrainingInfo, first_values: Respelling) -> TrainingInfo:
        """`first_values` serves for the outputs of the initialization, which has its own scope."""

        def bound(entries: tuple[Entry, ...], values: Respelling) -> tuple[Entry, ...]:
            return each(
                entries, lambda e: changed(e, key=self.name(e.key), value=values.name(e.value))
            )

        return changed(
            info,
            initialization_bindings=bound(info.initialization_bindings, first_values),
            update_bindings=bound(info.update_bindings, self),
        )

    def _named(self, item: ValueInfo | Tensor) -> ValueInfo | Tensor:
        return changed(item, name=self.name(item.name))

    def _sparse(self, tensor: SparseTensor) -> SparseTensor:
        return changed(tensor, values=tensor.values and self._named(tensor.values))

    def _text(self, attribute: Attribute) -> Attribute:
        value = attribute.value
        new = each(value, self.name) if isinstance(value, tuple) else self.name(value)
        return changed(attribute, value=new)

    def _sharding(self, spec: ShardingSpec) -> ShardingSpec:
        return changed(spec, tensor_name=self.name(spec.tensor_name))

    def _annotation(self, note: TensorAnnotation) -> TensorAnnotation:
        parameters = each(
            note.quant_parameter_tensor_names, lambda e: changed(e, value=self.name(e.value))
        )
        name = self.name(note.tensor_name)
        return changed(note, tensor_name=name, quant_parameter_tensor_names=parameters)
