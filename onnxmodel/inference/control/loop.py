"""`Loop`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from onnxmodel.inference import data_types, declared, sizes
from onnxmodel.inference.control.bodies import Bodies, check_stackable
from onnxmodel.inference.facts import Dims, Fact, Renewal
from onnxmodel.inference.node_site import Site
from onnxmodel.ir.data_types import DataType
from onnxmodel.ir.graph import Graph, ValueInfo

if TYPE_CHECKING:
    from onnxmodel.inference.nodes import Task


_INT64, _BOOL = data_types.tensor(DataType.INT64), data_types.tensor(DataType.BOOL)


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
    limit, starts, runs = _limit(site), _starts(site), always_runs(site)
    if limit == 0 or starts is False:
        bodies.excuse("body")
    if limit is not None and starts is True and carried[0].has_values:  # never told to stop
        turns = limit
    else:
        turns = sizes.bounded(sizes.new_size(), int(runs))
    finals = [
        renewal.fact(Fact(last.type or first.type, (last if runs else first).shape))
        for first, last in zip(carried[1:], results[1:], strict=False)
    ]
    stacks = []
    for result, port in zip(results[len(carried) :], body.outputs[len(carried) :], strict=True):
        item = renewal.fact(result).shape
        if item is not None and not runs:
            item = _even_after_no_turn(site, item, port)
        stacks.append(Fact(result.type, None if item is None else (turns, *item)))
    return [*finals, *stacks]


def always_runs(site: Site) -> bool:
    """Whether a loop is sure to make at least one turn."""
    limit = _limit(site)
    allows_a_turn = not site.has(0) or (limit is not None and sizes.low(limit) > 0)
    return allows_a_turn and _starts(site) is True


def _limit(site: Site) -> sizes.Size | None:
    """The most turns that the loop makes, if that is known."""
    count = site.scalar(0)
    return sizes.maximum(count, 0) if isinstance(count, int | sizes.Expr) else None


def _starts(site: Site) -> object:
    """The condition before the first turn: `True`, `False`, or anything else if it is open."""
    return site.scalar(1) if site.has(1) else True


def _counter_shape(body: Graph, place: int) -> Dims:
    """The turn and the condition are scalars, or vectors if the body declares them so."""
    shape = declared.extents(body.inputs[place].type) if place < len(body.inputs) else None
    return (1,) if shape else ()


def _start(fact: Fact) -> Fact:
    return Fact(fact.type, fact.shape, length=0 if fact.length == 0 else None)


def _even_after_no_turn(site: Site, item: Dims, port: ValueInfo) -> Dims | None:
    """What holds of the shape of a stack's items, if the body may never run.

    onnxruntime then goes by what it knows of the body's output. It puts 0 for each dimension that
    it does not know as a number, and gives a vector if it does not know the rank. We can only
    count on it to know what is declared.
    """
    world, place = site.context.world, (id(site.need("body")), port.name)
    # `infer_shapes` declares what it finds, except in a function and where it holds back.
    is_left_out = site.context.in_function or place in world.withheld
    is_written_down = world.gets_annotated and not is_left_out
    stated = item if is_written_down else declared.extents(port.type)
    if stated is None or len(stated) != len(item):
        return None
    pairs = zip(item, stated, strict=True)
    return tuple(a if isinstance(a, int) and a == b else sizes.new_size() for a, b in pairs)
