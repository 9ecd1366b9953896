"""When a declared shape survives an edit.

Runtimes trust declared shapes: onnxruntime folds `Shape` by them, and plans its memory. So a stale
one gives wrong results, and every edit keeps one rule:

    A declared shape survives only if all that it may rest on is as it was.

A shape may rest on the shape of any value before it, and on the contents of one that gives sizes,
such as the target of a `Reshape`. What a function declares rests on the arguments of some call,
and so does not survive being copied to one.

An edit says what it changed, as a `Doubt`. `renewed` then forgets every shape from there on, and
infers those again. The builder keeps the same rule, one replacement at a time.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable
from typing import Any, NamedTuple, TypeVar, cast

from onnxmodel.analysis import scopes
from onnxmodel.analysis.functions import called_functions, function_key, functions_of
from onnxmodel.edit.editor import Editor, needed_steps
from onnxmodel.inference import declared, sizes
from onnxmodel.inference.annotation import refreshed
from onnxmodel.inference.context import Context
from onnxmodel.inference.data_types import is_fixed, map_dims, shapeless
from onnxmodel.inference.definitions import OperatorTable
from onnxmodel.inference.facts import MOST_VALUES, Fact
from onnxmodel.inference.model_typing import type_model
from onnxmodel.inference.nodes import type_node
from onnxmodel.inference.sizes.spelling import is_made_up, symbols_in
from onnxmodel.ir.data_types import DataType
from onnxmodel.ir.graph import Graph, Node, ValueInfo
from onnxmodel.ir.model import Function, Model
from onnxmodel.ir.record import patch
from onnxmodel.ir.sharing import changed, each
from onnxmodel.ir.tensor import Tensor
from onnxmodel.ir.traversal import walk
from onnxmodel.ir.types import plain

T = TypeVar("T", bound=Model | Graph)

SIZE_TYPES = (DataType.INT32, DataType.INT64, DataType.BOOL)
"""The types of the sizes, axes, masks and conditions from which operators take a shape."""
MOST_SCALES = 16
"""A float tensor of no more elements may give sizes too, as the scales of a `Resize` do."""


class Doubt(NamedTuple):
    """What an edit changed.

    Attributes:
        values: Those of the main graph that may have another shape now.
        symbols: The symbols that an output can no longer count on.
        spares_numbers: Whether the numbers in an output's shape still hold.
        spares_ranks: Whether ranks do.
    """

    values: frozenset[str] = frozenset()
    symbols: frozenset[str] = frozenset()
    spares_numbers: bool = True
    spares_ranks: bool = True

    def joined(self, other: Doubt) -> Doubt:
        return Doubt(
            self.values | other.values,
            self.symbols | other.symbols,
            self.spares_numbers and other.spares_numbers,
            self.spares_ranks and other.spares_ranks,
        )


def symbols_of(infos: Iterable[ValueInfo]) -> frozenset[str]:
    extents = (extent for info in infos for extent in declared.extents(info.type) or ())
    return frozenset(extent for extent in extents if isinstance(extent, str))


def after_new_dims(pairs: Iterable[tuple[ValueInfo, ValueInfo]]) -> Doubt:
    """For values that are declared anew, each given as it was and as it is."""
    values, dropped, spares_ranks = set[str](), set[object](), True
    for old, new in pairs:
        before, after = declared.extents(old.type), declared.extents(new.type)
        if before is None:
            continue
        if after is None or len(before) != len(after):
            values.add(new.name)
            spares_ranks = False
        elif gone := [a for a, b in zip(before, after, strict=True) if a not in (b, None)]:
            values.add(new.name)
            dropped.update(gone)
    symbols = frozenset(extent for extent in dropped if isinstance(extent, str))
    return Doubt(frozenset(values), symbols, not any(map(is_fixed, dropped)), spares_ranks)


def of_any_size(graph: Graph, values: Iterable[str]) -> Doubt:
    """For values of which nothing but the rank can be counted on."""
    values = frozenset(values)
    return Doubt(values, symbols_of(graph.inputs), spares_numbers=False) if values else Doubt()


def after_new_contents(model: Model, typed: Context, names: Iterable[str]) -> Doubt:
    """For values that keep their shapes, and may hold other elements. `typed` knows the old ones.

    Each node that reads one is typed again without knowing the elements. If its shapes are then
    open, they rested on those.
    """
    blind = typed.of_subgraph()
    blind.facts = {name: _without_contents(typed.fact(name)) for name in names}
    if not blind.facts:
        return Doubt()
    editor, resized = Editor(model), list[str]()
    root, nodes = editor.root, scopes.main_graph(model).nodes
    for step in needed_steps(editor, root, editor.steps(root), editor.made_in(root)):
        node, read = nodes[step], [*filter(None, editor.reads(step))]
        operands = [blind.facts[name] for name in read if name in blind.facts]
        if not operands:
            continue
        if _takes_sizes(blind, node, operands):
            resized += filter(None, node.outputs)
        is_constant = all(name in blind.facts or typed.fact(name).has_values for name in read)
        for name in filter(None, node.outputs):
            if is_constant or may_give_sizes(typed.fact(name)):
                blind.facts[name] = _without_contents(typed.fact(name))
    return of_any_size(scopes.main_graph(model), resized)


def after_new_tensors(old: Model, new: Model, table: OperatorTable) -> Doubt:
    """For a model that differs from another only in the values of some tensors."""
    if old.graph is None:
        return Doubt()
    pairs = zip(old.graph.initializers, new.graph.initializers, strict=True)
    constants, holders = [a.name for a, b in pairs if _has_new_sizes(a, b)], list[str]()
    functions = zip(old.functions, new.functions, strict=True)
    is_call_changed = any(_has_new_sizes(*pair) for pair in functions)
    for a, b in zip(old.graph.nodes, new.graph.nodes, strict=True):
        if _has_new_sizes(a, b):
            if a.op_type == "Constant":
                constants += a.outputs
            else:  # the tensor is in an attribute or a subgraph, where its use is not followed
                holders += a.outputs
        elif is_call_changed and (a.domain or scopes.subgraphs(a)):
            holders += a.outputs
    doubt = of_any_size(old.graph, filter(None, holders))
    if not constants:  # as for ordinary weights, which spares typing the model
        return doubt
    return doubt.joined(after_new_contents(old, type_model(old, table), constants))


def _has_new_sizes(old: Tensor | Node | Function, new: Tensor | Node | Function) -> bool:
    """Ordinary weights are told by their type and size, so that they are not read."""
    if old is new:
        return False
    for a, b in zip(walk(old, Tensor), walk(new, Tensor), strict=True):
        could_be_sizes = a.dtype in SIZE_TYPES or a.size <= MOST_SCALES
        if could_be_sizes and a is not b and (a.size > MOST_VALUES or a != b):
            return True
    return False


def may_give_sizes(fact: Fact) -> bool:
    """Whether whoever declared the shapes may have known the value's elements."""
    if fact.has_values:
        return True
    shape = fact.shape
    is_short_list = shape is not None and len(shape) <= 1
    return is_short_list and sizes.high(math.prod(shape or ())) <= MOST_SCALES


def _without_contents(fact: Fact) -> Fact:
    return Fact(fact.type, fact.shape)


def _takes_sizes(blind: Context, node: Node, operands: list[Fact]) -> bool:
    if scopes.subgraphs(node) or function_key(node) in blind.world.functions:
        return True  # even if its outputs keep their shapes, the values inside may not
    blind.counts.clear()
    mark = sizes.moment()
    shapes = [fact.shape for fact in type_node(blind, node)]
    if None in shapes:  # as for a custom operator
        return any(fact.dtype in SIZE_TYPES for fact in operands)
    return any(sizes.is_new_since(size, mark) for shape in shapes for size in shape or ())


def renewed(model: Model, doubt: Doubt, table: OperatorTable) -> Model:
    """The model with each shape that is in doubt inferred again, and all else as it was."""
    if not doubt.values:
        return model
    model, names = forgotten(model, doubt)
    return refreshed(model, table, only=names)


def forgotten(obj: T, doubt: Doubt) -> tuple[T, set[str]]:
    """Take out each shape that is in doubt. Also give the names of those values, at any depth."""
    editor, graph = Editor(obj), scopes.main_graph(obj)
    stale, steps = _downstream(editor, doubt.values)
    given = symbols_of(graph.inputs)
    editor.reshell(
        editor.root,
        outputs=[_loosened(x, doubt, given) if x.name in stale else x for x in graph.outputs],
        value_infos=[without_shape(x) if x.name in stale else x for x in graph.value_infos],
    )
    for step in steps:
        forget_inner_shapes(editor, step, doubt.spares_ranks)
    nodes = [graph.nodes[step] for step in steps]
    stale.update(info.name for node in nodes if node.attributes for info in walk(node, ValueInfo))
    result = editor.freeze()
    if isinstance(result, Model):
        result = forgotten_in_functions(result, nodes, doubt.spares_ranks)
    return cast(T, result), stale


def _downstream(editor: Editor, names: Collection[str]) -> tuple[set[str], set[int]]:
    """Some values of the main graph with all that depend on them, and the nodes that make them."""
    if not names:
        return set(), set()
    readers: dict[str, list[int]] = {}
    for step in editor.steps(editor.root):
        for name in editor.reads(step):
            readers.setdefault(name, []).append(step)
    made = editor.made_in(editor.root)
    found, pending, steps = set(names), list(names), {made[x] for x in names if x in made}
    while pending:
        for step in readers.pop(pending.pop(), ()):
            if step not in steps:
                steps.add(step)
                pending += filter(None, editor.nodes[step].outputs)
                found.update(editor.nodes[step].outputs)
    return found, steps


def _loosened(output: ValueInfo, doubt: Doubt, given: Collection[str]) -> ValueInfo:
    """An output keeps what it can: checkers want its rank, and callers know its symbols."""
    if not doubt.spares_ranks:
        return without_shape(output)

    def loosen(dim: Any) -> Any:
        extent = plain(dim)
        if isinstance(extent, int):
            is_stale = not doubt.spares_numbers
        else:
            is_stale = extent in doubt.symbols or follows_from(extent, doubt.symbols, given)
        return declared.with_extent(dim, None) if is_stale else dim

    return map_dims(output, loosen)


def follows_from(extent: object, symbols: Iterable[str], given: Collection[str]) -> bool:
    """Whether a dimension may follow from some symbols. An input's own is only a name."""
    if not isinstance(extent, str) or extent in given:
        return False
    words = symbols_in(extent)
    if any(is_made_up(word) and word not in given for word in words):
        return True  # a new symbol may stand for any expression
    # Other writers do not quote, and an extracted input may itself be called `a+b`.
    return any(symbol in words or not words.isdisjoint(symbols_in(symbol)) for symbol in symbols)


def without_shape(info: ValueInfo) -> ValueInfo:
    if declared.extents(info.type) is None:
        return info
    return patch(info, type=shapeless(info.type) or info.type)


def _rank_only(info: ValueInfo) -> ValueInfo:
    return map_dims(info, lambda dim: declared.with_extent(dim, None))


def forget_inner_shapes(editor: Editor, step: int, spares_ranks: bool = False) -> None:
    """Take the declared shapes out of a node's subgraphs. Runtimes need their ports' ranks."""
    for_ports = _rank_only if spares_ranks else without_shape
    # A loop's turn and condition keep their shapes, whatever it carries.
    fixed = 2 if editor.nodes[step].op_type == "Loop" else 0
    for block in editor.inner.get(step, ()):
        shell = cast(Graph, block.shell)
        editor.reshell(
            block,
            inputs=[*shell.inputs[:fixed], *map(for_ports, shell.inputs[fixed:])],
            outputs=[*map(for_ports, shell.outputs)],
            value_infos=[*map(without_shape, shell.value_infos)],
        )
        for inner in editor.steps(block):
            forget_inner_shapes(editor, inner, spares_ranks)


def for_any_call(function: Function, spares_ranks: bool = True) -> Function:
    """The function without the shapes that it declares, which are those of some one call."""
    editor = Editor(function)
    editor.reshell(editor.root, value_infos=[*map(without_shape, function.value_infos)])
    for step in editor.steps(editor.root):
        forget_inner_shapes(editor, step, spares_ranks)
    result = cast(Function, editor.freeze())
    return function if result == function else result


def forgotten_in_functions(model: Model, calls: Iterable[Node], spares_ranks: bool) -> Model:
    """For nodes whose arguments have changed, and that may call the model's functions."""
    called = called_functions(calls, functions_of(model))

    def forget(function: Function) -> Function:
        is_called = function_key(function) in called
        return for_any_call(function, spares_ranks) if is_called else function

    return changed(model, functions=each(model.functions, forget))
