"""Builder code with no `GraphBuilder` of its own: as a pattern, or to add to a graph."""

from __future__ import annotations

from collections.abc import Callable, Container, Mapping
from typing import Any, NamedTuple

from onnxmodel.builder.calling import operands
from onnxmodel.builder.graph_builder import GraphBuilder
from onnxmodel.builder.scope import Scope
from onnxmodel.builder.tracing import bodies
from onnxmodel.builder.value import Value
from onnxmodel.builder.versions import Opsets
from onnxmodel.errors import BuildError
from onnxmodel.inference.context import Context
from onnxmodel.inference.definitions import OperatorTable
from onnxmodel.inference.facts import UNKNOWN, Fact
from onnxmodel.ir.graph import Node
from onnxmodel.ir.sparse import SparseTensor
from onnxmodel.ir.tensor import Tensor
from onnxmodel.ops.opsets import STANDARD_DOMAINS, newest_opset


def _builder(opsets: Mapping[str, int], table: OperatorTable) -> GraphBuilder:
    """A builder for a model's opsets, or for the nearest that it knows."""
    known = {domain: max(version, 1) for domain, version in opsets.items()}
    for domain in known.keys() & STANDARD_DOMAINS:
        known[domain] = min(known[domain], newest_opset(domain))
    builder = GraphBuilder.__new__(GraphBuilder)  # its constructor would take the current table
    builder._start("fragment", Opsets(known.pop("", newest_opset("")), known), table, infer=True)
    return builder


class Trace(NamedTuple):
    """The nodes that a Python function makes of values that could be anything.

    Attributes:
        literals: What was passed for each name that stands for a number, a list, an array or an
            attribute. Only a match can tell its type.
        table: The one that was given, with the declared operators that the function calls.
    """

    nodes: list[Node]
    results: list[str]
    literals: dict[str, Any]
    table: OperatorTable


def trace(
    fn: Callable[..., Any], inputs: list[str], opsets: Mapping[str, int], table: OperatorTable
) -> Trace:
    """Call `fn` with the operators and a value for each of `inputs`."""
    g, literals = _builder(opsets, table), dict[str, Any]()
    state = g._state

    def stand_in(literal: Any) -> Value:
        name = state.fresh("literal")
        literals[name] = literal
        return state.define(name, UNKNOWN)

    state.stand_in = stand_in
    results = bodies.several(fn(g.op, *(state.define(name, UNKNOWN) for name in inputs)))
    if not all(isinstance(result, Value) for result in results):
        raise BuildError("a pattern must return the values that its nodes make")
    literals |= {name: tensor.numpy() for name, tensor in state.main.unit.constants.items()}
    return Trace(state.main.nodes, [result.name for result in results], literals, state.world.table)


class Fragment(NamedTuple):
    """New nodes and constants, which read a graph's own values too. All names are keys."""

    nodes: list[Node]
    constants: list[Tensor | SparseTensor]
    results: list[str]
    facts: dict[str, Fact]
    wanted_names: dict[str, str]


class _Names(dict[str, Value | None]):
    """A table of values in which the graph's own names count as taken, without a copy of them."""

    def __init__(self, taken: Container[str]) -> None:
        self.taken = taken

    def __contains__(self, name: object) -> bool:
        return super().__contains__(name) or name in self.taken


class Fragments:
    """Builds additions to one graph, whose values `context` knows and whose names are `taken`."""

    def __init__(self, context: Context, taken: Container[str]) -> None:
        self._builder, self._context = _builder(context.opsets, context.world.table), context
        self._state = self._builder._state
        self._state.functions.update(context.world.functions)
        self._state.world.speller = context.world.speller
        self._taken = taken

    @property
    def opsets(self) -> Mapping[str, int]:
        return self._state.opsets

    def build(self, fn: Callable[..., Any], inputs: list[str], like: list[Fact]) -> Fragment | None:
        """Call `fn` with the operators and some of the graph's values. It may give `None`.

        A literal that it returns takes the type of its counterpart in `like`.
        """
        state = self._state
        context = Context(state.world, state.opsets)
        context.in_function = self._context.in_function
        context.references = self._context.references
        state.main = state.scope = scope = Scope(state, None, context)
        scope.unit.values = _Names(self._taken)
        state.wanted_names = wanted_names = dict[str, str]()
        values = {
            key: state.define(key, self._context.facts.get(key, UNKNOWN)) for key in inputs if key
        }
        returned = fn(self._builder.op, *map(values.get, inputs))
        if returned is None:
            return None
        given = bodies.several(returned)
        if len(given) != len(like):
            raise BuildError(
                f"the replacement gives {len(given)} values, and the pattern {len(like)}"
            )
        pairs = zip(given, like, strict=True)
        results = [operands.as_value(state, x, fact.dtype).name for x, fact in pairs]
        scope.open = False
        constants = scope.unit.used_constants(scope.nodes, results)
        return Fragment(scope.nodes, constants, results, context.facts, wanted_names)
