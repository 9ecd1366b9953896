"""The shape that a `Reshape` must give, for its elements to stay where they were.

A free size is located by the product of the old sizes in front of it, which a `Reshape` keeps.
From `[2, n, 6]` to `[2*n, 6]`, `n` starts at 2 in both, so it lies in axis 0 of the result.
The new target is the old one, with each axis scaled by the free sizes that lie in it.
"""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Sequence

from onnxmodel.edit.baked_sizes.pins import old_shape
from onnxmodel.edit.baked_sizes.trace import (
    Factor,
    Layout,
    Plan,
    Trace,
    UntracedError,
    mentions,
    quotient,
)
from onnxmodel.inference.node_site import Site, axes_in, axis_in
from onnxmodel.inference.sizes import Expr, Size, new_size
from onnxmodel.ir.graph import Node
from onnxmodel.ir.record import patch, replace


def is_reshaping(trace: Trace, site: Site, moves: bool = False) -> bool:
    """Whether a node lays out free axes anew. `moves` is as for `reshaped`."""
    node = site.node
    if not site.is_standard or not node.inputs or not trace.free_axes(node.inputs[0]):
        return False
    batched = [axis for axis, size in enumerate(site.shape(0)) if mentions(size, trace.batches)]
    if node.op_type == "Squeeze" and batched:
        axes = site.numbers(1, "axes")
        return not axes or not set(batched).isdisjoint(axes_in(axes, len(site.shape(0))))
    if node.op_type == "Unsqueeze":
        return moves and any(trace.old(site.shape(0)[axis]) != 1 for axis in batched)
    return node.op_type in ("Flatten", "Reshape")


def reshaped(trace: Trace, site: Site, moves: bool) -> tuple[Node, Plan | None]:
    """The node for the new sizes. With `moves`, a batch goes to an axis of size 1."""
    plan, is_met = plan_of(trace, site)
    if plan is None:
        return site.node, None
    if moves and (moved := _with_batch_moved(trace, site, plan)):
        return moved
    is_met = is_met and site.node.op_type in ("Flatten", "Reshape")
    if is_met:
        return site.node, plan
    return _following(trace, site, plan.shape), plan


def plan_of(trace: Trace, site: Site) -> tuple[Plan | None, bool]:
    """What a node must give to keep the layout, and whether its target says so as it stands."""
    stated = _stated(trace, site)
    old = _old_result(trace, site, stated)
    try:
        layouts = _laid_out(trace, site, stated, old)
    except UntracedError:
        if _is_left_to_its_author(trace, site, stated):
            return None, True
        raise
    shape = [_new_size(trace, *pair) for pair in zip(old, layouts, strict=True)]
    wrong = [a for a, b in zip(stated, shape, strict=True) if a not in (b, -1)]
    if any(map(trace.is_free, wrong)):
        if _is_left_to_its_author(trace, site, stated):
            return None, True
        raise UntracedError("its target has the new size in another place than its input has")
    return Plan(shape, layouts), not wrong


def _is_left_to_its_author(trace: Trace, site: Site, stated: Sequence[Size]) -> bool:
    """A target that is computed from the free sizes was written for any. A batch needs proof."""
    has_batch = any(mentions(size, trace.batches) for size in site.shape(0))
    return not has_batch and any(map(trace.is_free, stated))


def _stated(trace: Trace, site: Site) -> list[Size]:
    """The node's target, with each 0 that copies a size resolved."""
    shape = site.shape(0)
    if site.node.op_type == "Flatten":
        axis = site.get("axis")
        axis = axis if axis == len(shape) else axis_in(axis, len(shape))
        return [math.prod(shape[:axis]), math.prod(shape[axis:]) if axis else -1]
    if site.node.op_type != "Reshape":
        return list(old_shape(trace, site.node))
    entries = site.listed(1, "shape")
    stated = [entry for entry in entries or () if entry is not None]
    if entries is None or len(stated) < len(entries):
        raise UntracedError("its target is not known before the model runs")
    if site.get("allowzero"):
        return stated
    return [shape[i] if x == 0 and i < len(shape) else x for i, x in enumerate(stated)]


def _old_result(trace: Trace, site: Site, stated: Sequence[Size]) -> list[Size]:
    old = [trace.old(size) for size in stated]
    count = math.prod(map(trace.old, site.shape(0)))
    rest = quotient(count, math.prod(size for size in old if size != -1))
    if rest is None:  # it divides in every run that succeeds, though the symbols do not show it
        rest = new_size()
    return [rest if size == -1 else size for size in old]


def _starts(shape: Sequence[Size]) -> list[Size]:
    """The product of the sizes before each axis, and then of all."""
    first: Size = 1
    return list(itertools.accumulate(shape, operator.mul, initial=first))


def _laid_out(trace: Trace, site: Site, stated: Sequence[Size], old: list[Size]) -> list[Layout]:
    """Put each free size in the axis of the result that spans its place among the elements."""
    source = site.node.inputs[0]
    before, after = _starts([trace.old(size) for size in site.shape(0)]), _starts(old)
    layouts: list[Layout] = [()] * len(old)
    chosen = 0
    for axis in trace.free_axes(source):
        for outer, size in trace.layout(source, axis):
            start = before[axis] * outer
            end = start * trace.old(size)
            fitting = {
                place: new_outer
                for place in range(chosen, len(old))
                if (new_outer := quotient(start, after[place])) is not None
                and quotient(after[place + 1], end) is not None
            }
            if not fitting:
                raise UntracedError("its target has no one axis that holds the size")
            chosen = _likeliest(list(fitting), size, axis, stated, old)
            layouts[chosen] += (Factor(fitting[chosen], size),)
    return layouts


def _likeliest(
    places: list[int], size: Size, axis: int, stated: Sequence[Size], old: Sequence[Size]
) -> int:
    """Only a size of 1 fits in several places. `axis` is the one that it comes from."""
    symbols = size.symbols if isinstance(size, Expr) else ()
    if computed := [place for place in places if mentions(stated[place], symbols)]:
        return computed[0]
    if alone := [place for place in places if old[place] == 1]:
        return axis if axis in alone else alone[0]
    if left_open := [place for place in places if stated[place] == -1]:
        return left_open[0]
    # A batch is merged with the heads after it, but with a sequence before it sooner than with
    # the features, which are last.
    return places[0] if places[-1] == len(old) - 1 else places[-1]


def _new_size(trace: Trace, old: Size, layout: Layout) -> Size:
    free = math.prod(factor.size for factor in layout)
    rest = quotient(old, trace.old(free))
    if rest is None:
        raise UntracedError("its target has no one axis that holds the size")
    return rest * free


def _following(trace: Trace, site: Site, shape: Sequence[Size]) -> Node:
    """The node as a `Reshape` to this shape. Its target is a constant where 0 and -1 will do."""
    if trace.context.opsets.get("", 0) < 5:
        raise UntracedError("that takes a Reshape of a newer opset; convert the model first")
    node, source = site.node, site.shape(0)
    entries = list(shape)
    for axis, (size, given_size) in enumerate(zip(shape, source, strict=False)):
        if isinstance(size, Expr) and size == given_size:
            entries[axis] = 0  # which copies that axis of the input
    open_places = [place for place, size in enumerate(entries) if isinstance(size, Expr)]
    if len(open_places) > 1 and node.op_type == "Reshape":
        # What the old target computed rightly, or left to the runtime, is taken from it.
        given = site.elements(1)
        changes = {i: size for i, size in enumerate(entries) if given[i] not in (size, -1)}
        target = trace.edited(node.inputs[1], given, changes)
    else:
        entries[open_places[0] if open_places else entries.index(0)] = -1
        target = trace.vector(entries)
    trace.dropped.update(node.inputs[1:])
    return patch(node, op_type="Reshape", inputs=(node.inputs[0], target), attributes=())


def _with_batch_moved(trace: Trace, site: Site, plan: Plan) -> tuple[Node, Plan] | None:
    """Undo a simplifier's work: at batch 1, it could leave out a `Transpose` of the batch."""
    factors = [(place, x) for place, layout in enumerate(plan.layouts) for x in layout]
    old, stated = [trace.old(size) for size in plan.shape], _stated(trace, site)
    if len(factors) != 1 or 1 not in old:
        return None
    ((merged, (outer, batch)),) = factors
    is_meant = trace.is_free(stated[merged]) or (merged, stated[merged]) == (0, -1)
    before = math.prod(old[:merged]) * outer
    after = quotient(math.prod(old), before)
    if trace.old(batch) != 1 or old[merged] == 1 or is_meant or after is None:
        return None
    node, place = site.node, old.index(1)
    trace.dropped.update(node.inputs[1:])
    rows = node.inputs[0]
    if before != 1:
        rows = trace.op("Reshape", rows, trace.vector([before, -1, after]))
        rows = trace.op("Transpose", rows, perm=[1, 0, 2])
    target = trace.vector([-1, *old[:place], *old[place + 1 :]])
    if place == 0:
        node = patch(node, op_type="Reshape", inputs=(rows, target), attributes=())
    else:
        perm = [*range(1, place + 1), 0, *range(place + 1, len(old))]
        inputs = [trace.op("Reshape", rows, target)]
        node = replace(node, op_type="Transpose", inputs=inputs, attributes={"perm": perm})
    shape = [*old[:place], batch, *old[place + 1 :]]
    return node, Plan(shape, [trace.plain_layout(size) for size in shape])
