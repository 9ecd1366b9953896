"""What a node does with the free sizes, found by typing it with numbers in their place."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

import numpy as np

from onnxmodel.analysis import scopes
from onnxmodel.edit.baked_sizes.trace import Trace, mentions
from onnxmodel.inference import sizes
from onnxmodel.inference.facts import Dims, Fact
from onnxmodel.inference.node_site import UnknownError
from onnxmodel.inference.nodes import type_node
from onnxmodel.inference.sizes import Symbol
from onnxmodel.ir.graph import Node

Numbers = Mapping[Symbol, int]


def why_pinned(trace: Trace, node: Node, wanted: Numbers) -> str:
    """What does not fit, if the node takes no new size. `wanted` has those that are numbers."""
    for symbol in trace.numbers:
        reason = ""
        for numbers in _trials(trace, symbol, wanted):
            if not (reason := _clash(trace, node, numbers)):
                break
        if reason and not _clash(trace, node, trace.numbers):
            return f"{reason}, if {trace.numbers[symbol]} becomes {numbers[symbol]}"
    return ""


def _trials(trace: Trace, symbol: Symbol, wanted: Numbers) -> Iterator[Numbers]:
    """A model may take only multiples, or sizes up to a limit, and still be free."""
    old = trace.numbers[symbol]
    if symbol in wanted:
        yield {**trace.numbers, **wanted}
        return
    for number in (old * 7, old + 1, old - 1, old // 2, old * 3):
        if number > 1 and number != old:
            yield {**trace.numbers, **wanted, symbol: number}
    # Two sizes may have to change together.
    yield {other: wanted.get(other, number * 5) for other, number in trace.numbers.items()}


def old_shape(trace: Trace, node: Node) -> Dims:
    """The shape that a node's result had."""
    results = _typed(trace, node, trace.numbers)[0]
    if not results or results[0].shape is None:
        raise UnknownError
    return results[0].shape


def lost_size(trace: Trace, node: Node) -> str:
    """A result in which a number has become an unknown size, so that no pin of it would show."""
    for name, before in zip(node.outputs, _typed(trace, node, trace.numbers)[0], strict=False):
        for old, new in zip(before.shape or (), trace.context.fact(name).shape or (), strict=False):
            if isinstance(old, int) and not isinstance(trace.old(new), int):
                return name
    return ""


def _clash(trace: Trace, node: Node, numbers: Numbers) -> str:
    return _typed(trace, node, numbers)[1]


def _typed(trace: Trace, node: Node, numbers: Numbers) -> tuple[list[Fact], str]:
    """The node's results with numbers for the free sizes, and what clashes then."""
    scope = trace.context.of_subgraph()
    try:
        scope.facts = {x: _at(trace.context.fact(x), numbers) for x in scopes.reads(node) if x}
    except ZeroDivisionError:
        return [], ""
    results = type_node(scope, node)
    return results, scope.clashes[0].reason if scope.clashes else ""


def _at(fact: Fact, numbers: Numbers) -> Fact:
    shape = fact.shape and tuple(sizes.substitute(size, numbers) for size in fact.shape)
    items = fact.items and tuple(_at(item, numbers) for item in fact.items)
    values = None if fact.tensor else fact.values
    if values is not None and values.dtype == object:
        elements = [
            sizes.substitute(x, numbers) if mentions(x, numbers) else x for x in values.flat
        ]
        values = np.array(elements, object).reshape(values.shape)
        if fact.dtype and all(isinstance(x, int) for x in elements):
            values = values.astype(fact.dtype.numpy())
    return Fact(fact.type, shape, values, tensor=fact.tensor, items=items, length=fact.length)
