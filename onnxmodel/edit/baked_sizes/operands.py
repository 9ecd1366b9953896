"""Fitting a node's other operands, which were made for the old sizes, to those that are free."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np

from onnxmodel.edit.baked_sizes.trace import Layout, Plan, Trace, UntracedError, mentions, quotient
from onnxmodel.inference.definitions import Trait
from onnxmodel.inference.facts import Dims
from onnxmodel.inference.node_site import Site, axes_in, axis_in
from onnxmodel.inference.sizes import Size
from onnxmodel.inference.sizes.expression import from_atom
from onnxmodel.ir.data_types import DataType
from onnxmodel.ir.graph import Node
from onnxmodel.ops.special import PAST_THE_END

Axes = dict[int, int]
"""An axis of each of some inputs, by the input's place."""


def mended(trace: Trace, site: Site) -> Node:
    if site.is_standard and (mend := _MENDERS.get(site.node.op_type)):
        return mend(trace, site)
    return _with_matching_axes(trace, trace.site(_with_batches_in_line(trace, site)))


def batch_axes(site: Site) -> Axes:
    """For an operator whose inputs must all have the same batch, where each has it."""
    match site.node.op_type:
        case "GRU" | "LSTM" | "RNN":
            axis = 0 if site.get("layout") else 1
            return {0: axis, 4: 0, 5: axis, 6: axis}
        case "ReverseSequence":
            return {0: site.get("batch_axis"), 1: 0}
        case "Attention" if site.is_standard:
            return dict.fromkeys((0, 1, 2, 4, 5, 6), 0)
        case "RotaryEmbedding" if site.is_standard:
            return dict.fromkeys((0, 3) if site.has(3) else (0, 1, 2), 0)
        case "DeformConv":
            return {0: 0, 2: 0, 4: 0}
        case "GridSample":
            return {0: 0, 1: 0}
        case "GatherND" if site.get("batch_dims"):
            return {0: 0, 1: 0}
    return {}


def _with_batches_in_line(trace: Trace, site: Site) -> Node:
    """Inputs that start with a batch get one rank, as a mask `[1, n]` on scores `[1, h, n, n]`."""
    node, is_product = site.node, site.node.op_type == "MatMul"
    if not (site.has_trait(Trait.BROADCASTS) or is_product):
        return node
    least = 2 if is_product else 1  # to a MatMul, a vector is not a matrix of one row
    shapes = {i: x.shape for i, x in enumerate(site.facts) if x.shape and len(x.shape) >= least}
    for batch in map(from_atom, trace.batches):
        ranks = {place: len(shape) for place, shape in shapes.items() if shape[0] == batch}
        for place, rank in ranks.items():
            if axes := list(range(1, 1 + max(ranks.values()) - rank)):
                node = trace.with_input(node, place, trace.unsqueezed(node.inputs[place], axes))
    return node


def _matching_axes(site: Site) -> Iterator[tuple[Axes, bool]]:
    """The sets of axes that must have one size, and whether a size of 1 will do too."""
    op_type = site.node.op_type
    ranks = {place: len(x.shape) for place, x in enumerate(site.facts) if x.shape is not None}
    if site.has_trait(Trait.BROADCASTS) or op_type == "MatMul":
        # Axes are counted from the back. The last two of a MatMul do not broadcast.
        first = 3 if op_type == "MatMul" else 1
        for back in range(first, max(ranks.values(), default=0) + 1):
            yield {place: rank - back for place, rank in ranks.items() if rank >= back}, True
    elif op_type in ("Concat", "GatherElements", "ScatterElements"):
        rank = len(site.shape(0))
        for axis in range(rank):
            if axis != axis_in(site.get("axis", 1), rank):
                yield {place: axis for place in ranks if ranks[place] == rank}, False
    else:
        yield {x: axis for x, axis in batch_axes(site).items() if axis < ranks.get(x, 0)}, False


def _with_matching_axes(trace: Trace, site: Site) -> Node:
    node = site.node
    for axes, broadcasts in _matching_axes(site):
        found = {place: site.shape(place)[axis] for place, axis in axes.items()}
        leader = next((place for place in found if trace.is_free(found[place])), None)
        if leader is None:
            continue
        size, layout = found[leader], trace.layout(site.node.inputs[leader], axes[leader])
        for place, axis in axes.items():
            if found[place] == trace.old(size) and not (broadcasts and found[place] == 1):
                wider = _repeated(trace, node.inputs[place], axis, size, layout, broadcasts)
                node = trace.with_input(node, place, wider)
    return node


def _repeated(
    trace: Trace, name: str, axis: int, size: Size, layout: Layout, broadcasts: bool
) -> str:
    """A value with one axis of the old size, such as a class token, for the new size."""
    fact, times = trace.context.fact(name), quotient(size, trace.old(size))
    if times is None or not all(x.outer == 1 and trace.old(x.size) == 1 for x in layout):
        # Whole copies would not line up with the layout, so only a uniform constant can follow.
        array = fact.constant()
        if array is None or not array.size or (array != array.take([0], axis)).any():
            raise UntracedError(f"{name!r} has the old size on axis {axis}, and may vary along it")
        name, times = trace.constant(np.ascontiguousarray(array.take([0], axis))), size
        if broadcasts:
            return name
    repeats = [times if place == axis else 1 for place in range(len(fact.shape or ()))]
    return trace.op("Tile", name, trace.vector(repeats))


def _with_entries(trace: Trace, site: Site, place: int, changes: dict[int, Size]) -> Node:
    """The node with some entries changed, in an input that lists sizes."""
    if not changes:
        return site.node
    name = trace.edited(site.node.inputs[place], site.elements(place), changes)
    if site.fact(place).dtype is DataType.INT32:
        name = trace.op("Cast", name, to=int(DataType.INT32))
    return trace.with_input(site.node, place, name)


def _expand(trace: Trace, site: Site) -> Node:
    """Where the target only repeats an old size, a 1 leaves the axis as it is."""
    shape, target = site.shape(0), site.elements(1)
    pairs = zip(reversed(range(len(target))), reversed(shape), strict=False)
    baked = [i for i, size in pairs if trace.is_free(size) and target[i] == trace.old(size) != 1]
    return _with_entries(trace, site, 1, dict.fromkeys(baked, 1))


def _resize(trace: Trace, site: Site) -> Node:
    if not site.has(3):
        return site.node
    shape, changes = site.shape(0), {}
    axes = axes_in(site.get("axes") or range(len(shape)), len(shape))
    for index, (axis, wanted) in enumerate(zip(axes, site.elements(3), strict=False)):
        if trace.is_free(shape[axis]) and wanted is not None and not trace.is_free(wanted):
            if wanted != trace.old(shape[axis]):
                raise UntracedError(f"its size for axis {axis} may be fixed, or stand for a scale")
            changes[index] = shape[axis]
    return _with_entries(trace, site, 3, changes)


def _slice(trace: Trace, site: Site) -> Node:
    """An end at the old size means the whole axis."""
    shape, changes = site.shape(0), dict[int, Size]()
    starts, ends = site.listed(1, "starts") or [], site.listed(2, "ends") or []
    axes = axes_in(site.numbers(3, "axes") or range(len(ends)), len(shape))
    for index, (axis, start, end) in enumerate(zip(axes, starts, ends, strict=False)):
        old = trace.old(shape[axis])
        if not trace.is_free(shape[axis]) or not isinstance(old, int):
            continue
        if start == 0 and end == old and site.has(2):
            changes[index] = PAST_THE_END if site.fact(2).dtype is DataType.INT64 else 2**31 - 1
        else:
            _refuse_places(trace, shape[axis], axis, [start, end], old + 1)
    return _with_entries(trace, site, 2, changes)


def _refuse_places(
    trace: Trace, size: Size, axis: int, places: list[Size | None], end: int
) -> None:
    """An exporter writes the last of ten places as 9. `rows` judges the places in a batch."""
    if mentions(size, trace.batches):
        return
    if any(isinstance(place, int) and 0 < place < end for place in places):
        raise UntracedError(f"its places along axis {axis} may count from the start or the end")


def _gather(trace: Trace, site: Site) -> Node:
    shape = site.shape(0)
    axis = axis_in(site.get("axis"), len(shape))
    if trace.is_free(shape[axis]) and (indices := site.fact(1).constant()) is not None:
        _refuse_places(trace, shape[axis], axis, [int(indices.max(initial=0))], PAST_THE_END)
    return site.node


def picks_from_the_batch(trace: Trace, site: Site) -> bool:
    """Whether a node's indices run over the rows, as in `x[arange(batch), last]`."""
    if site.node.op_type not in ("Gather", "GatherND") or site.get("batch_dims"):
        return False
    shape = site.fact(0).shape or ()
    if not any(mentions(size, trace.batches) for size in shape):
        return False
    return mentions(shape[axis_in(site.get("axis", 0), len(shape))], trace.batches)


def picking_each_row(trace: Trace, site: Site) -> Node:
    """The node with indices that were written for the one row moved to each row's own part."""
    is_nd, (data, indices) = site.node.op_type != "Gather", site.node.inputs[:2]
    axis = axis_in(site.get("axis", 0), len(site.shape(0)))
    size, (batch, *others) = site.shape(0)[axis], trace.layout(data, axis)
    rows = site.shape(1)[:-1] if is_nd else site.shape(1)
    is_outermost = not others and batch.outer == 1 and trace.old(batch.size) == 1
    if not is_outermost or not _has_rows_first(trace, rows, batch.size):
        raise UntracedError("it picks from the batch, with indices that have no axis for the rows")
    if site.fact(1).dtype is not DataType.INT64:
        indices = trace.op("Cast", indices, to=int(DataType.INT64))
    end, step = (_scalar(trace, x) for x in (size, trace.old(size)))
    offsets = trace.op("Range", trace.constant(0), end, step)
    offsets = trace.op("Reshape", offsets, trace.constant([-1] + [1] * (len(site.shape(1)) - 1)))
    known = site.fact(1).constant()
    if is_nd:
        depth = site.shape(1)[-1]
        if not isinstance(depth, int) or size != batch.size:
            raise UntracedError("it picks from a batch that shares its axis")
        if known is None or known[..., 0].any():  # the one row is 0, or -1
            indices = trace.op("Mul", indices, trace.constant([0] + [1] * (depth - 1)))
        offsets = trace.op("Mul", offsets, trace.constant([1] + [0] * (depth - 1)))
    elif known is None or (known < 0).any():
        indices = trace.op("Mod", indices, step)  # from the end of a row, not of the batch
    return trace.with_input(site.node, 1, trace.op("Add", indices, offsets))


def _has_rows_first(trace: Trace, shape: Dims, batch: Size) -> bool:
    """Whether the first axis is the batch or can become it, and no other has a part in it."""
    is_elsewhere = any(mentions(size, trace.batches) for size in shape[1:])
    return bool(shape) and shape[0] in (1, batch) and not is_elsewhere


def writes_into_the_batch(trace: Trace, site: Site) -> bool:
    """Whether a node assigns to a part of each row, as in `y[..., :2] = centers`."""
    found = (size for fact in site.facts for size in fact.shape or ())
    return site.node.op_type == "ScatterND" and any(mentions(x, trace.batches) for x in found)


def writing_each_row(trace: Trace, site: Site) -> tuple[Node, Plan]:
    """The `ScatterND` with data, indices and updates for each row."""
    shapes = [site.shape(0), site.shape(1)[:-1], site.shape(2)]
    batch = next((x[0] for x in shapes if x and mentions(x[0], trace.batches)), 0)
    if trace.old(batch) != 1 or not all(_has_rows_first(trace, x, batch) for x in shapes):
        raise UntracedError("its data, indices and updates do not all have the rows first")
    node = site.node
    for place in (0, 2):
        if shapes[place][0] == 1:
            layout = trace.plain_layout(batch)
            wider = _repeated(trace, node.inputs[place], 0, batch, layout, broadcasts=False)
            node = trace.with_input(node, place, wider)
    shape = (batch, *shapes[0][1:])
    layouts = [trace.layout(node.inputs[0], axis) for axis in range(len(shape))]
    return picking_each_row(trace, trace.site(node)), Plan(shape, layouts)


def _scalar(trace: Trace, size: Size) -> str:
    if isinstance(size, int):
        return trace.constant(size)
    return trace.op("Reshape", trace.vector([size]), trace.constant([]))


_MENDERS: dict[str, Callable[[Trace, Site], Node]] = {
    "Expand": _expand,
    "Gather": _gather,
    "Resize": _resize,
    "Slice": _slice,
}
