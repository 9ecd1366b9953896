"""`anonymize`.

The result is built anew from the fields that are known to be harmless. Nothing is copied and then
cleaned, so a field that the IR gains later is left out until someone decides otherwise.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from onnxmodel.analysis import scopes
from onnxmodel.analysis.functions import function_key, functions_of
from onnxmodel.edit.anonymizing import constants, public_words
from onnxmodel.edit.anonymizing.aliases import Aliases
from onnxmodel.edit.anonymizing.constants import Constants
from onnxmodel.errors import warn
from onnxmodel.ir import types
from onnxmodel.ir.attribute import Attribute
from onnxmodel.ir.enums import AttributeType
from onnxmodel.ir.graph import Graph, Node, ValueInfo
from onnxmodel.ir.metadata import OpsetImport
from onnxmodel.ir.model import Function, Model
from onnxmodel.ir.sparse import SparseTensor
from onnxmodel.ir.tensor import Tensor
from onnxmodel.ir.traversal import walk
from onnxmodel.ops import signatures, special
from onnxmodel.ops.opsets import canonical_domain, opsets_of


def anonymize(model: Model) -> Model:
    """Return a model of the same operators and shapes, fit to attach to a bug report.

    Names and text are replaced by numbered ones, metadata is dropped, and each large weight
    becomes a single number, repeated. Small constants stay, since shapes depend on them. The
    manual's page on bug reports lists all that survives. No large weight is read.

    The result runs where the model did, with its inputs and outputs in the same order, but gives
    other numbers. A custom operator loses its name too, with a warning, and so cannot run.

    Args:
        model: A model, or its outline.

    Returns:
        The model to share.

    Raises:
        BuildError: The model has no graph.
        TensorError: A small constant cannot be read.

    Examples:
        >>> g = om.GraphBuilder()
        >>> g.output(g.input("salary", "float32", ["staff", 64]) @ np.eye(64, dtype="f4"), "bonus")
        >>> [(x.name, x.shape) for x in om.anonymize(g.model()).graph.inputs]
        [('v0', ('d0', 64))]
    """
    if not isinstance(model, Model):
        raise TypeError(f"expected a Model, got {type(model).__name__}")
    copier = _Copier(model)
    graph = copier.graph(scopes.main_graph(model), is_main=True)
    functions = [copier.function(function) for function in model.functions]
    if copier.custom:
        names = scopes.listing(copier.custom)
        warn(f"the custom operators {names} lose their names, so no runtime has them", UserWarning)
    imports = copier.imports(model.opset_imports)
    return Model(graph, ir_version=model.ir_version, opset_imports=imports, functions=functions)


def _present(**fields: Any) -> dict[str, Any]:
    """Leaves blanks out, which a constructor would take for written."""
    return {name: value for name, value in fields.items() if value}


class _Copier:
    """One alias serves a name in every scope, so whatever referred to a thing still does."""

    def __init__(self, model: Model) -> None:
        self.values, self.symbols, self.texts = Aliases("v"), Aliases("d"), Aliases("")
        self.nodes, self.graphs, self.parameters = Aliases("n"), Aliases("g"), Aliases("a")
        self.operators, self.domains = Aliases("Op"), Aliases("domain")
        self.functions = functions_of(model)
        self.settings = public_words.function_settings(self.functions)
        self.used_domains = {"", *(canonical_domain(x.domain) for x in walk(model, Node))}
        self.used_domains.update(function.domain for function in model.functions)
        self.constants = Constants(model, self.texts)
        self.opset = opsets_of(model).get("", 0)
        self.inside: Function | None = None  # the one that is being copied
        self.custom: list[str] = []

    def imports(self, imports: Iterable[OpsetImport]) -> list[OpsetImport]:
        used = [x for x in imports if canonical_domain(x.domain) in self.used_domains]
        return [OpsetImport(self._domain(x.domain), x.version) for x in used]

    def _domain(self, domain: str) -> str:
        return domain if public_words.is_domain(domain) else self.domains[domain]

    def _operator(self, item: Node | Function) -> tuple[str, dict[str, Any]]:
        """Its name, and the rest of what it is known by."""
        domain, name, overload = function_key(item)
        if public_words.attributes_of(domain, name) is None:
            name = self.operators[name]
        return name, _present(domain=self._domain(domain), overload=self.operators[overload])

    def graph(self, graph: Graph, is_main: bool = False) -> Graph:
        ports = {info.name for info in graph.inputs}
        # A subgraph's inputs are told apart by their places, so none can be taken away.
        made = {
            tensor.name: tensor
            for tensor in graph.initializers
            if (is_main or tensor.name not in ports) and self._is_made(tensor, tensor.name)
        }
        inputs = [self._info(info) for info in graph.inputs if info.name not in made]
        stored = [self._stored(x, x.name) for x in graph.initializers if x.name not in made]
        sparse = [self._stored(x, x.name) for x in graph.sparse_initializers]
        nodes = [node for name, tensor in made.items() for node in self._makers(tensor, name)]
        nodes += self._nodes(graph.nodes)
        return Graph(
            nodes,
            self.graphs[graph.name] or "g",
            inputs,
            [self._info(info) for info in graph.outputs],
            stored,
            sparse_initializers=sparse,
            value_infos=[self._info(info) for info in graph.value_infos],
        )

    def function(self, function: Function) -> Function:
        self.inside, self.opset = function, opsets_of(function).get("", 0)
        name, identity = self._operator(function)
        return Function(
            name,
            self.values.each(function.inputs),
            self.values.each(function.outputs),
            self._nodes(function.nodes),
            opset_imports=self.imports(function.opset_imports),
            attribute_names=[self._parameter(function, x) for x in function.attribute_names],
            attribute_defaults=[self._attribute(x, function) for x in function.attribute_defaults],
            value_infos=[self._info(info) for info in function.value_infos],
            **identity,
        )

    def _is_made(self, tensor: Tensor, name: str) -> bool:
        return self.constants.is_made(tensor, name, self.opset)

    def _makers(self, tensor: Tensor, name: str) -> list[Node]:
        return self.constants.makers(tensor, name, self.values[name])

    def _stored(self, tensor: Any, name: str) -> Any:
        return self.constants.stored(tensor, name, self.values[name])

    def _nodes(self, nodes: Iterable[Node]) -> list[Node]:
        copies = []
        for node in nodes:
            name = constants.name_of(node)
            value = node.get("value")
            if name and isinstance(value, Tensor) and self._is_made(value, name):
                copies += self._makers(value, name)
            else:
                copies.append(self._node(node))
        return copies

    def _node(self, node: Node) -> Node:
        op_type, identity = self._operator(node)
        is_known = public_words.attributes_of(node.domain, node.op_type) is not None
        if not is_known and function_key(node) not in self.functions:
            self.custom.append(node.op_type)
        # On a known operator, such attributes are a tool's own notes.
        attributes = [
            attribute
            for attribute in node.attributes
            if not (is_known and attribute.name.startswith(signatures.INTERNAL_PREFIX))
        ]
        return Node(
            op_type,
            self.values.each(node.inputs),
            self.values.each(node.outputs),
            [self._attribute(attribute, node) for attribute in attributes],
            **_present(name=self.nodes[node.name], **identity),
        )

    def _parameter(self, owner: Node | Function, name: str) -> str:
        return name if public_words.has_attribute(owner, name) else self.parameters[name]

    def _attribute(self, attribute: Attribute, owner: Node | Function) -> Attribute:
        name, kind = self._parameter(owner, attribute.name), attribute.type
        if attribute.ref_attr_name:
            return Attribute(name, None, kind, ref_attr_name=self._reference(attribute))
        if attribute.value is None:
            return Attribute(name, None, kind)
        return Attribute(name, self._value(attribute, owner), kind)

    def _reference(self, attribute: Attribute) -> str:
        if self.inside is None:
            return self.parameters[attribute.ref_attr_name]
        return self._parameter(self.inside, attribute.ref_attr_name)

    def _value(self, attribute: Attribute, owner: Node | Function) -> Any:
        value = attribute.value
        if attribute.type in (AttributeType.STRING, AttributeType.STRINGS):
            if public_words.is_setting(owner, attribute.name, self.settings):
                return value
            naming = special.naming_attributes(owner) if isinstance(owner, Node) else ()
            aliases = self.values if attribute.name in naming else self.texts
            return aliases[value] if isinstance(value, str) else aliases.each(value)
        if attribute.type in (AttributeType.INTS, AttributeType.FLOATS):
            return self.constants.listed(attribute, owner)
        if isinstance(value, tuple):
            return [self._item(item, attribute.name, owner) for item in value]
        return self._item(value, attribute.name, owner)

    def _item(self, item: Any, name: str, owner: Node | Function) -> Any:
        if isinstance(item, Graph):
            return self.graph(item)
        if isinstance(item, types.ValueType):
            return self._type(item)
        if isinstance(item, Tensor | SparseTensor):
            return self.constants.held(item, name, owner)
        assert isinstance(item, int | float)
        return item

    def _info(self, info: ValueInfo) -> ValueInfo:
        return ValueInfo(self.values[info.name], self._type(info.type))

    def _type(self, known: types.ValueType | None) -> Any:
        if isinstance(known, types.ShapedType):
            shape = known.shape and [self._extent(types.plain(dim)) for dim in known.shape]
            if isinstance(known, types.SparseTensorType):
                return types.SparseTensorType(known.dtype, shape)
            return types.TensorType(known.dtype, shape)
        if isinstance(known, types.SequenceType):
            return types.SequenceType(self._type(known.elem_type))
        if isinstance(known, types.OptionalType):
            return types.OptionalType(self._type(known.elem_type))
        if isinstance(known, types.MapType):
            return types.MapType(known.key_type, self._type(known.value_type))
        if isinstance(known, types.OpaqueType):
            return types.OpaqueType(self._domain(known.domain), self.operators[known.name])
        return None if known is None else types.ValueType()

    def _extent(self, extent: int | str | None) -> int | str | None:
        return self.symbols[extent] if isinstance(extent, str) else extent
