"""Going through a main graph whose inputs have new sizes, to mend it or to find what pins them."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from typing import NamedTuple

from onnxmodel.analysis import scopes
from onnxmodel.analysis.functions import function_key
from onnxmodel.edit.baked_sizes import operands, targets
from onnxmodel.edit.baked_sizes.pins import Numbers, lost_size, why_pinned
from onnxmodel.edit.baked_sizes.rows import Rows
from onnxmodel.edit.baked_sizes.trace import Plan, Trace, UntracedError
from onnxmodel.edit.editor import Editor
from onnxmodel.edit.editor.error_places import described
from onnxmodel.edit.pruning import needed_by_training
from onnxmodel.edit.sorting import sort
from onnxmodel.errors import BuildError
from onnxmodel.inference import declared, sizes
from onnxmodel.inference.declared import Extent
from onnxmodel.inference.definitions import OperatorTable
from onnxmodel.inference.facts import Fact
from onnxmodel.inference.model_typing import type_model
from onnxmodel.inference.node_site import ShapeError, Site, UnknownError
from onnxmodel.inference.operator_typing import MALFORMED
from onnxmodel.inference.sizes.expression import from_atom
from onnxmodel.ir.graph import Graph, Node, ValueInfo
from onnxmodel.ir.model import Model
from onnxmodel.ir.record import patch, replace
from onnxmodel.ir.traversal import walk
from onnxmodel.ir.types import TensorType, plain
from onnxmodel.ops.ir_versions import lists_initializers

_NOT_KNOWN = "too little is known of its shapes"


class NewSize(NamedTuple):
    """An axis of an input that had a number, and has something else."""

    input: str
    axis: int
    old: int
    new: Extent


def new_sizes(before: Sequence[ValueInfo], after: Sequence[ValueInfo]) -> list[NewSize]:
    found = []
    for a, b in zip(before, after, strict=True):
        olds, news = declared.extents(a.type) or (), declared.extents(b.type) or ()
        for axis, (old, new) in enumerate(zip(olds, news, strict=False)):
            if len(olds) == len(news) and isinstance(old, int) and old > 0 and new != old:
                found.append(NewSize(a.name, axis, old, new))
    return found


def freed(model: Model, changes: Sequence[NewSize], table: OperatorTable) -> Model:
    """A model whose inputs have been given new sizes, with its constants made to follow them."""
    model, refusals = sort(model), []
    # A batch either moves to an axis of size 1 or merges with another. Only a trial tells which.
    for moves in (True, False):
        trace, wanted = _started(model, changes, table)
        rows = Rows(trace, model.graph)
        for index, node in enumerate(model.graph.nodes):
            try:
                _follow(trace, rows, node, wanted, moves)
            except (UntracedError, UnknownError, ShapeError, *MALFORMED) as error:
                is_told = isinstance(error, UntracedError | ShapeError)
                refusals.append((index, str(error) if is_told else _NOT_KNOWN))
                break
        else:
            outputs = _named_outputs(model.graph, trace, changes)
            return patch(model, graph=patch(_rewritten(model, trace), outputs=outputs))
    # The trial that got further made the better guess, so its reason is the one to give.
    index, reason = max(refusals)
    node = model.graph.nodes[index]
    raise BuildError(f"cannot trace the new size through {described(node)}: {reason}", node=node)


def pin_of(model: Model, changes: Sequence[NewSize], table: OperatorTable) -> str:
    """Words for the first node that holds to an old size, if there is one."""
    try:
        model = sort(model)
    except BuildError:  # it does not run at any size, which is for `check` to say
        return ""
    trace, wanted = _started(model, changes, table)
    # Where one number takes another's place, other clashes are for `check` to show.
    is_plain_change = len(wanted) == len(trace.numbers) and not trace.batches
    for node in model.graph.nodes:
        plan = None
        if _reads_free_sizes(trace, node):
            is_asked = not is_plain_change or node.op_type == "Reshape"
            if is_asked and (reason := why_pinned(trace, node, wanted)):
                return f"{described(node)} takes only the old size: {reason}"
            with contextlib.suppress(UntracedError, UnknownError, ShapeError, *MALFORMED):
                if node.op_type == "Reshape" and targets.is_reshaping(trace, trace.site(node)):
                    plan, is_met = targets.plan_of(trace, trace.site(node))
                    if not is_met:
                        return f"{described(node)} has the old size in its target"
        trace.enter(node, plan)
    return ""


def _started(
    model: Model, changes: Sequence[NewSize], table: OperatorTable
) -> tuple[Trace, Numbers]:
    """A trace with a symbol for each new size. Also give the numbers that some stand for."""
    bare = patch(model.graph, nodes=(), outputs=(), value_infos=())
    context = type_model(patch(model, graph=bare), table, trusts_declared=False)
    shared: dict[tuple[int, Extent, int | None], sizes.Symbol] = {}
    numbers, wanted = {}, {}
    for name, axis, old, new in changes:
        # Sizes that are left without a name may differ, as a height and a width do.
        key = (old, new, axis if new is None and old != 1 else None)
        symbol = shared.setdefault(key, sizes.Symbol())
        numbers[symbol] = old
        if isinstance(new, int) and new >= 0:
            wanted[symbol] = new
        fact = context.fact(name)
        if fact.shape is not None:
            shape = (*fact.shape[:axis], from_atom(symbol), *fact.shape[axis + 1 :])
            context.facts[name] = Fact(fact.type, shape)
    # An input that had the new symbol all along now moves with those that get it.
    named: dict[sizes.Size, sizes.Size] = {
        sizes.new_size(new): from_atom(symbol)
        for (_, new, _), symbol in shared.items()
        if isinstance(new, str)
    }
    for info in model.graph.inputs:
        fact = context.fact(info.name)
        if fact.shape and not named.keys().isdisjoint(fact.shape):
            shape = tuple(named.get(size, size) for size in fact.shape)
            context.facts[info.name] = Fact(fact.type, shape)
    taken = {name for graph in walk(model, Graph) for name in scopes.defined(graph)}
    return Trace(context, numbers, taken), wanted


def _reads_free_sizes(trace: Trace, node: Node) -> bool:
    return any(map(trace.free_axes, scopes.reads(node)))


def _follow(trace: Trace, rows: Rows, node: Node, wanted: Numbers, moves: bool) -> None:
    """Mend a node, enter it in the trace, and refuse it unless it takes the new sizes."""
    site, is_free = trace.site(node), _reads_free_sizes(trace, node)
    plan = None
    if scopes.subgraphs(node) and (is_free or not rows.counted.isdisjoint(scopes.reads(node))):
        raise UntracedError("sizes are not followed into subgraphs")
    if is_free:
        node, plan = _mended(trace, rows, site, moves)
        if reason := why_pinned(trace, node, wanted):
            raise UntracedError(reason)
    trace.enter(node, plan)
    rows.check(trace.site(node), site.node.inputs, is_planned=plan is not None)
    if is_free or not rows.counted.isdisjoint(node.inputs):
        for name in rows.read.intersection(node.outputs):
            if trace.context.fact(name).shape is None:
                raise UntracedError(f"the rank of {name!r} is not known")
    if is_free and not plan and (name := lost_size(trace, node)):
        raise UntracedError(f"the new shape of {name!r} cannot be worked out")


def _mended(trace: Trace, rows: Rows, site: Site, moves: bool) -> tuple[Node, Plan | None]:
    node = site.node
    if site.definition is None:
        is_call = function_key(node) in trace.context.world.functions
        raise UntracedError("inline the functions first" if is_call else "its operator is unknown")
    if targets.is_reshaping(trace, site, moves):
        return targets.reshaped(trace, site, moves)
    if site.is_standard and operands.writes_into_the_batch(trace, site):
        if node.inputs[1] in rows.counted:
            raise UntracedError("its indices are computed from the size; simplify the model first")
        return operands.writing_each_row(trace, site)
    if site.is_standard and operands.picks_from_the_batch(trace, site):
        if node.inputs[1] in rows.counted:  # its indices follow the batch already
            return node, None
        return operands.picking_each_row(trace, site), None
    return operands.mended(trace, site), None


def _named_outputs(graph: Graph, trace: Trace, changes: Sequence[NewSize]) -> tuple[ValueInfo, ...]:
    """The outputs, with each open axis that is a new size named so. Inference may see less."""
    new_names = {
        shape[change.axis]: change.new
        for change in changes
        if (shape := trace.context.fact(change.input).shape)
    }

    def named(info: ValueInfo) -> ValueInfo:
        traced = trace.context.fact(info.name).shape
        if not isinstance(info.type, TensorType) or traced is None:
            return info
        dims = info.type.shape or (None,) * len(traced)
        if len(dims) != len(traced):
            return info
        shape = [
            declared.with_extent(dim, new_names.get(size)) if plain(dim) is None else dim
            for dim, size in zip(dims, traced, strict=True)
        ]
        return replace(info, type=replace(info.type, shape=shape))

    return tuple(map(named, graph.outputs))


def _rewritten(model: Model, trace: Trace) -> Graph:
    """The graph with the trace's nodes, and without what only the old constants needed."""
    graph = model.graph
    read, dropped, nodes = set(scopes.results(graph)), set(trace.dropped), []
    read.update(needed_by_training(Editor(model)))
    for note in graph.quantization_annotations:
        read.update([note.tensor_name], (x.value for x in note.quant_parameter_tensor_names))
    # Backwards, so that a node's readers are settled before it. One that was dead before stays.
    for node in reversed(trace.nodes):
        if read.isdisjoint(node.outputs) and not dropped.isdisjoint(node.outputs):
            dropped.update(node.outputs, scopes.reads(node))
        else:
            nodes.append(node)
            read.update(scopes.reads(node))
    gone = dropped - read - {name for node in nodes for name in node.outputs}
    inputs, weights = list(graph.inputs), {tensor.name for tensor in graph.initializers}
    added = [tensor for tensor in trace.constants if tensor.name not in gone]
    if lists_initializers(model.ir_version):  # every initializer is an input too
        inputs = [info for info in inputs if info.name not in weights or info.name not in gone]
        inputs += [ValueInfo(x.name, TensorType(x.dtype, x.shape)) for x in added]
    gone -= {info.name for info in inputs}
    return replace(
        graph,
        nodes=nodes[::-1],
        inputs=inputs,
        initializers=[*(x for x in graph.initializers if x.name not in gone), *added],
        value_infos=[info for info in graph.value_infos if info.name not in gone],
    )
