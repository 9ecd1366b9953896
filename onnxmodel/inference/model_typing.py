"""Typing a whole model or graph."""

from __future__ import annotations

import collections
from collections.abc import Collection, Mapping

from onnxmodel.analysis import scopes
from onnxmodel.analysis.functions import functions_of
from onnxmodel.collector import paused_collector
from onnxmodel.errors import BuildError
from onnxmodel.inference import declared, facts, nodes, sizes
from onnxmodel.inference.context import Context, Place, World
from onnxmodel.inference.definitions import OperatorTable
from onnxmodel.inference.facts import Fact
from onnxmodel.ir.graph import Graph
from onnxmodel.ir.model import Function, Model
from onnxmodel.ops.ir_versions import lists_initializers
from onnxmodel.ops.opsets import opsets_of


def type_model(
    model: Model,
    table: OperatorTable,
    *,
    needs_coverage: bool = False,
    trusts_declared: bool = True,
    gets_annotated: bool = True,
    assumes_nonempty: bool = True,
    withheld: Collection[Place] = (),
) -> Context:
    """The scope of the main graph, with every node typed. The nodes may be in any order."""

    def typed(is_sorted: bool) -> Context:
        world = World(
            table,
            functions_of(model),
            trusts_declared=trusts_declared,
            needs_coverage=needs_coverage,
        )
        world.gets_annotated &= gets_annotated
        world.assumes_nonempty &= assumes_nonempty and gets_annotated
        world.withheld, world.is_sorted = withheld, is_sorted
        return _typed(model, world)

    try:
        with paused_collector():
            # Nearly every model is in order, so only one that proves not to be pays for sorting.
            context = typed(is_sorted=True)
            if context.world.missed_a_name:
                context = typed(is_sorted=False)
    except RecursionError:
        raise BuildError("the subgraphs are nested too deep to follow") from None
    return context


def function_world(model: Model, table: OperatorTable, needs_coverage: bool) -> World:
    """What `type_function` shares among a model's functions, so that a callee is typed once."""
    return World(table, functions_of(model), trusts_declared=False, needs_coverage=needs_coverage)


def type_function(
    function: Function,
    world: World,
    opsets: Mapping[str, int],
    given: Mapping[str, Fact] | None = None,
) -> Context:
    """The scope of a function's body, with what holds for every call that has `given` inputs."""
    world.missed_a_name = False
    outer = Context(world, opsets)
    context = outer.of_function(opsets_of(function) or opsets, None)
    context.facts = {**dict.fromkeys(function.inputs, facts.UNKNOWN), **(given or {})}
    nodes.finish(nodes.type_body(context, function))
    return context


def _typed(model: Model, world: World) -> Context:
    graph, context = scopes.main_graph(model), Context(world, opsets_of(model))
    context.facts = given_facts(world, graph, updated_by_training(model), model.ir_version)
    nodes.finish(nodes.type_body(context, graph))
    return context


def updated_by_training(model: Model) -> set[str]:
    bindings = (x.initialization_bindings + x.update_bindings for x in model.training_infos)
    return {entry.key for entries in bindings for entry in entries}


def given_facts(
    world: World, graph: Graph, variables: Collection[str], ir_version: int
) -> dict[str, Fact]:
    """The facts of a main graph's inputs and initializers."""
    given = {tensor.name: facts.of_constant(tensor) for tensor in scopes.constants(graph)}
    for name in given.keys() & variables:
        given[name] = Fact(given[name].type, given[name].shape)
    uses = collections.Counter(
        x for info in graph.inputs for x in declared.extents(info.type) or ()
    )
    for info in graph.inputs:
        fact, default = declared.of_input(world, info.type), given.get(info.name)
        if default is None:
            given[info.name] = fact
        elif not lists_initializers(ir_version):
            # The initializer is only a default. Before, every initializer had to be an input.
            given[info.name] = _fed_or_not(fact, default, uses) if fact.type else Fact(default.type)
    return given


def _fed_or_not(fact: Fact, default: Fact, uses: Mapping[declared.Extent, int]) -> Fact:
    """What is sure of an input that has a default.

    A caller who feeds two inputs keeps to the symbols that they share. A default does not: it is
    `[1, 4]` whatever the `N` of the other inputs is.
    """
    if fact.shape is None or default.shape is None or len(fact.shape) != len(default.shape):
        return Fact(fact.type)

    def sure(size: sizes.Size, own: sizes.Size) -> sizes.Size:
        symbol = sizes.symbol_of(size)
        is_alone = symbol is not None and (symbol.name is None or uses[symbol.name] == 1)
        return size if is_alone or size == own else sizes.new_size(is_blank=True)

    return Fact(fact.type, tuple(map(sure, fact.shape, default.shape)))
