"""Copying a finished model into a graph under construction."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, cast

from onnxmodel.analysis import scopes
from onnxmodel.analysis.names import FreshNames
from onnxmodel.builder.inline import arguments
from onnxmodel.builder.inline.needs import adopt
from onnxmodel.builder.inline.notes import take_notes
from onnxmodel.builder.scope import State
from onnxmodel.builder.value import Value
from onnxmodel.edit.editor import Editor, name_in
from onnxmodel.errors import BuildError
from onnxmodel.inference import nodes
from onnxmodel.ir.graph import Graph, ValueInfo
from onnxmodel.ir.model import Model
from onnxmodel.ir.record import patch
from onnxmodel.ir.traversal import walk


def inline(state: State, model: Model, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    if not isinstance(model, Model):
        raise BuildError(f"expected a Model to inline, got {type(model).__name__}")
    original = scopes.main_graph(model)
    chosen, kwargs = arguments.chosen_prefix(original, args, kwargs)
    given = arguments.arguments(state, original, args, kwargs)
    fits = arguments.check_arguments(state, original, given)
    prefix = state.fresh("inlined")
    model = arguments.with_shapes_for(model, given, state.world.table)
    graph = scopes.main_graph(adopt(state, model, prefix.rpartition("/")[2]))
    copy = _copy(state, graph, given, f"{prefix}/" if chosen is None else chosen)
    values = _add(state, copy, fits)
    return values[0] if len(values) == 1 else tuple(values)


def _copy(state: State, graph: Graph, given: Mapping[str, Value], prefix: str) -> Graph:
    """The graph with no inputs, reading the given values, and with every other name prefixed."""
    editor = Editor(graph, state.scope.unit.values)
    editor.is_rewired = True  # by the nodes that will stand around the copy
    editor.reshell(
        editor.root,
        inputs=(),
        initializers=[t for t in graph.initializers if t.name not in given],
        sparse_initializers=[t for t in graph.sparse_initializers if t.name not in given],
        value_infos=[info for info in graph.value_infos if info.name not in given],
    )
    if missing := [key for key in editor.captured(editor.root) if key not in given]:
        raise BuildError(f"nothing in {graph.name!r} defines {scopes.listing(missing)}")
    _add_prefix(state, editor, prefix)
    for name, value in given.items():
        editor.rename(name, value.name)
    return cast(Graph, editor.freeze())


def _add_prefix(state: State, editor: Editor, prefix: str) -> None:
    """Give each value and each named node a name that the builder does not have yet."""
    unit, fresh = state.scope.unit, FreshNames()
    wanted = {prefix + name_in(key) for block in editor.blocks() for key in editor.defined(block)}
    names: dict[str, str] = {}  # values that shared a name do so again, if they still can
    for block in [*editor.blocks()][::-1]:
        for key in editor.defined(block):
            if (old := name_in(key)) not in names:
                names[old] = _free_name(state, prefix + old, wanted)
            editor.rename(key, names[old])
        for step in editor.steps(block):
            if (node := editor.nodes[step]).name or state.naming.path:
                name = fresh.like(prefix + (node.name or node.op_type), unit.node_names)
                unit.node_names.add(name)
                editor.update(step, patch(node, name=name))


def _free_name(state: State, name: str, wanted: set[str]) -> str:
    """The name, or if it is in use, one like it that no other value of the copy wants."""
    if name not in state.scope.unit.values:
        return name
    other = state.like(name)
    while other in wanted:
        other = state.like(name)
    return other


def _add(state: State, copy: Graph, fits: bool) -> list[Value]:
    """Add a renamed graph's contents to the current scope, and give its outputs.

    If the arguments did not fit, that has been reported, and what follows from it is not.
    """
    scope, unit = state.scope, state.scope.unit
    for tensor in scopes.constants(copy):
        state.constant(tensor, tensor.name)
    for name in (name for graph in walk(copy, Graph) for name in scopes.defined(graph)):
        unit.values.setdefault(name, None)
    _type_nodes(state, copy, fits)
    scope.nodes += copy.nodes
    for info in copy.outputs:  # after a custom operator, nothing else tells their types
        if unit.values.get(info.name) is None:
            scope.declare(info.name, info.type)
    take_notes(scope, copy)
    results = [_result(state, info) for info in copy.outputs]
    for name in scopes.producers(copy):
        if unit.values[name] is None:
            unit.values[name] = Value(scope, name, None)
    return results


def _type_nodes(state: State, copy: Graph, reports: bool) -> None:
    context = state.scope.context
    nodes.finish(nodes.type_body(context, copy))
    clashes, context.clashes, context.declared = context.clashes, [], {}
    if clashes and reports:
        first = clashes[0]
        message = f"in the inlined model, {first.node.op_type}: {first.reason}"
        state.report_shapes(message, node=first.node)
    state.warned |= {id(clash.node): clash.node for clash in clashes}


def _result(state: State, info: ValueInfo) -> Value:
    known = state.scope.unit.values.get(info.name)
    return state.define(info.name, state.scope.context.fact(info.name)) if known is None else known
