"""What a function's body must leave open until a call gives it types.

The Python function runs once, on values of no type. So the builder notes the nodes that it made
on a guess, and looks at them again whenever inference goes through the body for a call.
"""

from __future__ import annotations

from typing import NamedTuple

from onnxmodel.analysis.functions import FunctionKey, called_functions, function_key
from onnxmodel.analysis.names import FreshNames
from onnxmodel.builder.calling import literals
from onnxmodel.errors import BuildError
from onnxmodel.inference import calls, nodes
from onnxmodel.inference.context import Context
from onnxmodel.inference.facts import Fact
from onnxmodel.ir.data_types import DataType, facts_of
from onnxmodel.ir.graph import Graph, Node
from onnxmodel.ir.model import Function
from onnxmodel.ir.record import Record, patch
from onnxmodel.ir.sharing import changed, shared


class _Alternative(NamedTuple):
    for_floats: Node
    for_integers: Node


class Generics:
    """The noted nodes of all functions. A table goes by id, and keeps its nodes alive for that."""

    def __init__(self, functions: dict[FunctionKey, Function]) -> None:
        self.functions = functions
        self._literal_uses: dict[int, Node] = {}
        self._alternatives: dict[int, _Alternative] = {}
        self._exact_exponents: dict[int, Node] = {}  # their `Pow` is held as a literal use
        self._variants: dict[object, Function] = {}
        self._varied: set[FunctionKey] = set()
        self._fresh = FreshNames()

    def note_literal(self, use: Node) -> None:
        """Note a `CastLike` of a literal, or a `Pow` with one as its exponent."""
        self._literal_uses[id(use)] = use

    def note_exact_exponent(self, power: Node, constant: Node) -> None:
        """Note the `Constant` that a `Pow` must read if its base turns out to be a float64."""
        self._exact_exponents[id(power)] = constant

    def note_alternative(self, for_floats: Node, for_integers: Node) -> None:
        self._alternatives[id(for_floats)] = _Alternative(for_floats, for_integers)

    def watch(self, context: Context, node: Node) -> Node:
        """Check a node of a body against a call, and give the form that suits the call's types."""
        if context.references is not None:
            _refuse_absent(context, node)
        if id(node) in self._literal_uses:
            _check_literal(context, node)
        return self._chosen(context, node)

    def _chosen(self, context: Context, node: Node) -> Node:
        if alternative := self._alternatives.get(id(node)):
            dtype = context.fact(node.inputs[0]).dtype
            if dtype and facts_of(dtype).is_integer:
                return alternative.for_integers
        return node

    def specialized(self, context: Context, call: Node) -> Node:
        """The call, or one of a variant of its function in which some types get their own nodes.

        ONNX has no remainder that is valid for both floats and integers, and no cast that gives
        an exponent the precision of a float base but leaves it whole for an integer one.
        """
        if not self._alternatives and not self._exact_exponents:
            return call
        function, inputs = self.functions[function_key(call)], [*map(context.fact, call.inputs)]
        resolved = context.resolved(call)
        key = function_key(call), resolved.attributes, *(fact.type for fact in inputs)
        if key not in self._variants:
            self._variants[key] = self._variant(context, function, resolved, inputs)
        variant = self._variants[key]
        return call if variant is function else changed(call, op_type=variant.name)

    def _variant(
        self, context: Context, function: Function, call: Node, inputs: list[Fact]
    ) -> Function:
        body = calls.body_context(context, function, call, inputs)
        nodes.finish(nodes.type_body(body, function))
        variant = changed(function, nodes=self._nodes(body, function.nodes))
        if variant is function:
            return function
        is_wide = any(fact.dtype is DataType.DOUBLE for fact in inputs)
        return self._added(variant, "float64" if is_wide and self._exact_exponents else "integer")

    def _nodes(self, context: Context, body: tuple[Node, ...]) -> tuple[Node, ...]:
        made: list[Node] = []
        for index, node in enumerate(body):
            exact = self._exact_exponents.get(id(node))
            if exact and context.fact(node.inputs[0]).dtype is DataType.DOUBLE:
                made += [exact, patch(node, inputs=(node.inputs[0], *exact.outputs))]
            else:
                made.append(self._node(context, index, node))
        return shared(body, made)

    def _node(self, context: Context, index: int, node: Node) -> Node:
        if function_key(node) in self.functions:
            return self.specialized(context, node)
        attributes = []
        for attribute in node.attributes:
            inner, graph = context.inner.get((index, attribute.name)), attribute.value
            if inner and isinstance(graph, Graph):
                graph = changed(graph, nodes=self._nodes(inner, graph.nodes))
                attributes.append(changed(attribute, value=graph))
            else:
                attributes.append(attribute)
        return self._chosen(context, changed(node, attributes=shared(node.attributes, attributes)))

    def _added(self, variant: Function, suffix: str) -> Function:
        """Enter a variant under a name of its own, unless an equal function is there already."""
        self._varied.add(function_key(variant))
        for known in self.functions.values():
            if known.nodes == variant.nodes and known == patch(variant, name=known.name):
                return known
        taken = {name for _, name, _ in self.functions}
        variant = patch(variant, name=self._fresh.like(f"{variant.name}_{suffix}", taken))
        self.functions[function_key(variant)] = variant
        return variant

    def needed_functions(self, graph: Graph) -> list[Function]:
        """Every function, but for those that are only ever called as a variant."""
        others: list[Record] = [f for key, f in self.functions.items() if key not in self._varied]
        called = called_functions([graph, *others], self.functions) if self._varied else {}
        return [f for key, f in self.functions.items() if key in called or key not in self._varied]


def _refuse_absent(context: Context, node: Node) -> None:
    """A call may leave an attribute out only if the body can do without it."""
    for attribute in node.attributes:
        if attribute.ref_attr_name and attribute.ref_attr_name not in (context.references or ()):
            definition = context.definition(node)
            if definition is None:
                continue
            signature = definition.signature
            if signature.standard_name == "Constant" or attribute.name in signature.required:
                raise BuildError(f"the attribute {attribute.ref_attr_name!r} is required")


def _check_literal(context: Context, node: Node) -> None:
    """A literal must fit the type that it gets at each call."""
    first, second = map(context.fact, node.inputs)
    literal, other = (second, first) if node.op_type == "Pow" else (first, second)
    if (array := literal.constant()) is None or other.dtype is None:
        return
    if node.op_type == "Pow":
        literals.check_exponent(other.dtype, array)
    else:
        literals.literal_tensor(array.tolist(), other.dtype)
