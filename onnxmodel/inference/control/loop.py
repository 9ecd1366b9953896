"""`Loop`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from onnxmodel.inference import data_types, declared, sizes
from onnxmodel.inference.control.bodies import Bodies, check_stackable
from onnxmodel.inference.facts import Dims, Fact, Renewal
from onnxmodel.inference.site import Site
from onnxmodel.inference.sizes import Size
from onnxmodel.ir.data_types import DataType
from onnxmodel.ir.graph import Graph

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
    limit = (
        sizes.maximum(count, 0) if isinstance(count := site.scalar(0), int | sizes.Expr) else None
    )
    starts = site.scalar(1) if site.has(1) else True
    if limit == 0 or starts is False:
        bodies.excuse("body")
    runs = starts is True and (not site.has(0) or (limit is not None and sizes.low(limit) > 0))
    if limit is not None and starts is True and carried[0].has_values:  # never told to stop
        turns = limit
    else:
        turns = sizes.bounded(sizes.new_size(), int(runs))
    finals = [
        renewal.fact(Fact(last.type or first.type, (last if runs else first).shape))
        for first, last in zip(carried[1:], results[1:], strict=False)
    ]
    return [*finals, *(_stacked(renewal.fact(x), turns, runs) for x in results[len(carried) :])]


def _counter_shape(body: Graph, place: int) -> Dims:
    """The turn and the condition are scalars, or vectors if the body declares them so."""
    shape = declared.extents(body.inputs[place].type) if place < len(body.inputs) else None
    return (1,) if shape else ()


def _start(fact: Fact) -> Fact:
    return Fact(fact.type, fact.shape, length=0 if fact.length == 0 else None)


def _stacked(result: Fact, turns: Size, runs: bool) -> Fact:
    if result.shape is None:
        return Fact(result.type)
    # After no turn at all, onnxruntime puts 0 for each dimension that is not a number.
    dims = (d if runs or isinstance(d, int) else sizes.new_size() for d in result.shape)
    return Fact(result.type, (turns, *dims))
