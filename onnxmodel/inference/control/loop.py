"""`Loop`.

The body is typed until its carried values settle on what holds at every turn. Then the turns are
counted, from the limit or, in `turns`, from the condition. That count is the length of each stacked
output, and gives the final size of a carried value that grows by the same step at each turn.

The node's inputs are the limit, the condition and the carried values. The body takes the turn's
number in place of the limit. It returns the condition, the carried values and the items to stack.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from onnxmodel.inference import data_types, declared, sizes
from onnxmodel.inference.control.bodies import Bodies, check_stackable
from onnxmodel.inference.control.turns import if_it_starts, turns_until_false
from onnxmodel.inference.facts import Dims, Fact, Renewal, is_sequence
from onnxmodel.inference.node_site import Site
from onnxmodel.inference.sizes import Expr, Size
from onnxmodel.ir.data_types import DataType
from onnxmodel.ir.graph import Graph, ValueInfo

if TYPE_CHECKING:
    from onnxmodel.inference.nodes import Task


_INT64, _BOOL = data_types.tensor(DataType.INT64), data_types.tensor(DataType.BOOL)
_ENDLESS = 2**62  # exporters give a `while` loop the largest int64 as its limit


def any_turn(site: Site) -> list[Fact]:
    """The inputs of a body that has not been seen yet."""
    return [Fact(_INT64, ()), Fact(_BOOL, ()), *(Fact(fact.type) for fact in site.facts[2:])]


def type_loop(site: Site, bodies: Bodies) -> Task[list[Fact]]:
    body: Graph = site.need("body")
    renewal = Renewal(sizes.moment())
    turn, going = Fact(_INT64, _counter_shape(body, 0)), _counter_shape(body, 1)
    start = [Fact(_BOOL, going, np.ones([1] * len(going), bool)), *map(_start, site.facts[2:])]
    carried, results = yield from bodies.settle(turn, start)
    check_stackable(results, len(carried))
    turns, mark = _turns(site, bodies, carried[0], renewal.mark), renewal.mark
    if turns == 0:
        bodies.excuse("body")
    runs = sizes.low(turns) > 0
    finals = []
    for given, first, last in zip(site.facts[2:], carried[1:], results[1:], strict=False):
        # After no turn the value is still the given one, which only `first` covers.
        shape = last.shape if runs else first.shape
        final = renewal.fact(Fact(last.type or first.type, shape))
        finals.append(_grown(final, (given, first, last), turns, mark))
    stacks = []
    for result, port in zip(results[len(carried) :], body.outputs[len(carried) :], strict=True):
        item = renewal.fact(result).shape
        if item is not None and not runs:
            item = _even_after_no_turn(site, item, port, turns)
        stacks.append(Fact(result.type, None if item is None else (turns, *item)))
    return [*finals, *stacks]


def _turns(site: Site, bodies: Bodies, condition: Fact, mark: int) -> Size:
    """How often the body runs. `condition` is what holds of that at every turn."""
    limit, starts = _limit(site), _starts(site)
    if limit == 0 or starts is False:
        return 0
    unknown = sizes.bounded(sizes.new_size(), int(always_runs(site)))
    if not isinstance(starts, int | Expr) or (limit is None and site.has(0)):
        return unknown
    if condition.has_values:  # never told to stop
        return unknown if limit is None else if_it_starts(limit, starts)
    count = turns_until_false(site, bodies.contexts["body"], mark, starts)
    if count is None:
        return unknown
    if limit is not None and sizes.low(limit) < _ENDLESS:
        count = sizes.minimum(limit, count)
    # With no condition to start from, onnxruntime heeds the body's, and the specification does not.
    return count if site.has(1) or count == limit else unknown


def _grown(final: Fact, stages: tuple[Fact, Fact, Fact], turns: Size, mark: int) -> Fact:
    """A carried value after the loop, with the sizes to which each turn adds the same.

    `stages` are the value before the loop, and going into and coming out of any turn.
    """

    def at_the_end(start: Size | None, before: Size | None, after: Size | None) -> Size | None:
        if start is None or before is None or after is None:
            return None
        step = after - before
        step_varies = sizes.is_new_since(step, mark)
        is_endless = sizes.high(turns) == sizes.low(turns) >= _ENDLESS
        if step_varies or is_endless:
            return None
        return sizes.bounded(start + step * turns, 0)

    if is_sequence(final):
        return Fact(final.type, final.shape, length=at_the_end(*(x.length for x in stages)))
    shapes = [x.shape for x in stages if x.shape is not None]
    if final.shape is None or len(shapes) < len(stages):
        return final
    ends = (at_the_end(*axis) for axis in zip(*shapes, strict=True))
    pairs = zip(ends, final.shape, strict=True)
    return Fact(final.type, tuple(known if end is None else end for end, known in pairs))


def always_runs(site: Site) -> bool:
    """Whether a loop is sure to make at least one turn."""
    limit = _limit(site)
    allows_a_turn = not site.has(0) or (limit is not None and sizes.low(limit) > 0)
    return allows_a_turn and _starts(site) is True


def _limit(site: Site) -> Size | None:
    """The most turns that the loop makes, if that is known."""
    count = site.scalar(0)
    return sizes.maximum(count, 0) if isinstance(count, int | Expr) else None


def _starts(site: Site) -> object:
    """The condition before the first turn: `True`, `False`, a size that is 1 or 0, or `None`."""
    return site.scalar(1) if site.has(1) else True


def _counter_shape(body: Graph, place: int) -> Dims:
    """The turn and the condition are scalars, or vectors if the body declares them so."""
    shape = declared.extents(body.inputs[place].type) if place < len(body.inputs) else None
    return (1,) if shape else ()


def _start(fact: Fact) -> Fact:
    """A carried value without its elements, which hold for the first turn only."""
    return Fact(fact.type, fact.shape, length=fact.length)


def _even_after_no_turn(site: Site, item: Dims, port: ValueInfo, turns: Size) -> Dims | None:
    """What holds of the shape of a stack's items, if the body may never run.

    onnxruntime then goes by what it knows of the body's output. It puts 0 for each dimension that
    it does not know as a number, and gives a vector if it does not know the rank. We can only
    count on it to know what is declared. Where a turn is assumed, the symbols stay as well.
    """
    world, place = site.context.world, (id(site.need("body")), port.name)
    # `infer_shapes` declares what it finds, except in a function and where it holds back.
    is_left_out = site.context.in_function or place in world.withheld
    is_written_down = world.gets_annotated and not is_left_out
    stated = item if is_written_down else declared.extents(port.type)
    if stated is None or len(stated) != len(item):
        return None
    if world.assumes_nonempty and is_written_down and turns != 0:
        return item
    pairs = zip(item, stated, strict=True)
    return tuple(a if isinstance(a, int) and a == b else sizes.new_size() for a, b in pairs)
