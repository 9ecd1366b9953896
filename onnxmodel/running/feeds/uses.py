"""What the elements of an input may be, to judge by the nodes that read it.

An input is followed forward through the nodes that only move, scale or shift its elements, and a
`_Way` records what they did. Where a node demands something of such a value, the way is undone to
give bounds for the input. So if `x + 2` indexes a table of 10 rows, `x` lies from -2 to 7.
"""

from __future__ import annotations

import collections
import contextlib
import math
from typing import NamedTuple

import numpy as np
from attrs import define

from onnxmodel.analysis import scopes
from onnxmodel.inference.context import Context
from onnxmodel.inference.facts import known_values
from onnxmodel.inference.node_site import ShapeError, Site, UnknownError
from onnxmodel.ir.data_types import DataType, facts_of
from onnxmodel.ir.graph import Graph, Node
from onnxmodel.running.feeds.demands import Demand, demand_of, is_mask_fill

Place = tuple[int, str]
"""A value, by the `id` of its scope and its name."""

# These hand on the elements of their first operand, or of any. They only pick, move or convert.
_HAND_ON_FIRST = """
Cast CastLike Compress Dropout Expand Flatten Gather GatherElements GatherND Identity Pad ReduceMax
ReduceMin Relu Abs Reshape SequenceAt Slice Split Squeeze Tile TopK Transpose Trilu Unsqueeze
OptionalGetElement ConcatFromSequence SplitToSequence
""".split()  # noqa: SIM905
_HAND_ON_ANY = ("And", "Concat", "Max", "Min", "SequenceConstruct")
_COMPARISONS = ("Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual")
_READ_NO_ELEMENT = ("Shape", "Size")
_READ_MASKS_TOO = ("CumSum", "Mul", "Or", "ReduceSum", "Where")
_MOST_VISITS = 3  # of one value, by different ways


@define
class Needs:
    """What was found out about one input.

    Attributes:
        best: The one value that hides nothing, if it is a mask or a length.
        is_index: Whether `highest` is the end of a table, so that all up to it is worth drawing.
        is_data: Whether something computes with it, in a way in which nothing does with a mask.
        is_lost: Whether it goes into other integers, which may be indices for all that is known.
        exactly: All its elements, where only few will do.
        riddle: A node for which no valid value can be told.
    """

    lowest: float = -math.inf
    highest: float = math.inf
    best: float | None = None
    is_index: bool = False
    is_data: bool = False
    is_lost: bool = False
    exactly: tuple[int, ...] | None = None
    riddle: Node | None = None


class _Way(NamedTuple):
    """How a value follows from an input `x`: it is `scale * x`, plus between `least` and `most`.

    If `is_truth`, that holds only as long as `x` is 0 or 1.
    """

    scale: float = 1
    least: float = 0
    most: float = 0
    is_truth: bool = False

    def times(self, factor: float) -> _Way:
        least, most = sorted((self.least * factor, self.most * factor))
        return _Way(self.scale * factor, least, most, self.is_truth)

    def plus(self, least: float, most: float) -> _Way:
        return self._replace(least=self.least + least, most=self.most + most)

    def truth(self, is_negated: bool = False) -> _Way:
        return (self.times(-1).plus(1, 1) if is_negated else self)._replace(is_truth=True)


class Uses:
    """The readers of every value, at any depth, in a model that has been typed."""

    def __init__(self, graph: Graph, typed: Context) -> None:
        self._main = typed
        self._readers = collections.defaultdict[Place, list[tuple[Site, int]]](list)
        self._becomes = collections.defaultdict[Place, list[Place]](list)
        self._switches: set[Place] = set()  # booleans that were cast to integers
        self._switched: set[Place] = set()  # products with one of those
        self._index(graph, typed)

    def _index(self, graph: Graph, scope: Context) -> None:
        for number, node in enumerate(graph.nodes):
            site = Site(scope, node, scope.definition(node), [*map(scope.fact, node.inputs)])
            for index, name in enumerate(node.inputs):
                self._readers[_place(scope, name)].append((site, index))
            self._note_switch(site)
            for attribute in node.attributes:
                if inner := scope.inner.get((number, attribute.name)):
                    self._index(attribute.value, inner)
                    self._link(node, scope, attribute.value, inner)

    def _note_switch(self, site: Site) -> None:
        """tf2onnx writes a `Where` of integers as `Cast(c) * a + Cast(Not(c)) * b`."""
        node, scope = site.node, site.context
        made = [_place(scope, name) for name in node.outputs if _is_integer(scope, name)]
        if node.op_type == "Cast" and any(fact.dtype == "bool" for fact in site.facts):
            self._switches.update(made)
        elif node.op_type == "Mul" and any(_place(scope, x) in self._switches for x in node.inputs):
            self._switched.update(made)

    def _selected(self, site: Site, index: int, way: _Way) -> _Way | None:
        """A node of such a `Where` hands on its operand, if that is not shifted."""
        if site.node.op_type not in ("Mul", "Add") or way.is_truth or way.least or way.most:
            return None
        others = self._switches if site.node.op_type == "Mul" else self._switched
        return way if _place(site.context, site.node.inputs[1 - index]) in others else None

    def _link(self, node: Node, scope: Context, body: Graph, inner: Context) -> None:
        """Operands go into a subgraph, and results come out. Both line up from the back."""
        for outer, info in zip(node.inputs[::-1], body.inputs[::-1], strict=False):
            self._becomes[_place(scope, outer)].append(_place(inner, info.name))
        for result, outer in zip(scopes.results(body)[::-1], node.outputs[::-1], strict=False):
            self._becomes[_place(inner, result)].append(_place(scope, outer))

    def needs_of(self, name: str) -> Needs:
        needs, start = Needs(), _place(self._main, name)
        pending, seen = [(start, _Way())], collections.defaultdict[Place, set[_Way]](set)
        while pending:
            place, way = pending.pop()
            if way in seen[place] or len(seen[place]) >= _MOST_VISITS or not place[1]:
                continue
            seen[place].add(way)
            pending += [(other, way) for other in self._becomes.get(place, ())]
            for site, index in self._readers.get(place, ()):
                with contextlib.suppress(UnknownError, ShapeError, IndexError):
                    if demand := demand_of(site, index):
                        _meet(needs, demand, way, site.node, is_direct=place == start)
                    elif onward := self._selected(site, index, way) or _onward(site, index, way):
                        pending += [(_place(site.context, x), onward) for x in _handed(site.node)]
                    else:
                        _note_the_end(needs, site, way)
        return needs


def _place(scope: Context, name: str) -> Place:
    return id(scope.scope_of(name)), name


def _is_integer(scope: Context, name: str) -> bool:
    dtype = scope.fact(name).dtype
    return dtype is not None and facts_of(dtype).is_integer


def _handed(node: Node) -> tuple[str, ...]:
    """The outputs that get an operand's elements, unlike the indices of a `TopK`."""
    return node.outputs if node.op_type == "Split" else node.outputs[:1]


def _meet(needs: Needs, demand: Demand, way: _Way, node: Node, is_direct: bool) -> None:
    """Turn what a node demands of a value into what the input must be."""
    if demand.best is not None and way.least == way.most:
        needs.best = (demand.best - way.least) / way.scale
    if way.is_truth:
        return
    ends = (demand.lowest - way.least) / way.scale, (demand.highest - way.most) / way.scale
    lowest, highest = ends if way.scale > 0 else ends[::-1]
    needs.lowest, needs.highest = max(needs.lowest, lowest), min(needs.highest, highest)
    needs.is_index |= demand.is_index
    if demand.is_special and is_direct and demand.exactly is not None:
        needs.exactly = demand.exactly
    elif demand.is_special or needs.lowest > needs.highest:
        needs.riddle = node


def _onward(site: Site, index: int, way: _Way) -> _Way | None:
    """How a node's result follows from the input, if it does so plainly."""
    op_type = site.node.op_type
    if op_type == "Cast" and site.get("to") == int(DataType.BOOL):
        return way.truth()
    if (op_type in _HAND_ON_FIRST and index == 0) or op_type in _HAND_ON_ANY:
        return way
    if op_type == "Not":
        return way.truth(is_negated=True)
    if op_type == "Neg":
        return way.times(-1)
    if op_type == "Where":
        # A branch that is shifted, as in `Where(x < 0, x + count, x)`, is for other values of it.
        return way if index and way.least == way.most == 0 else None
    other = known_values(site.fact(1 - index)) if len(site.facts) == 2 else None
    if other is None or not other.size or other.dtype.kind not in "biuf":
        return None
    least, most = float(other.min()), float(other.max())
    if not math.isfinite(least + most):
        return None
    if op_type == "Add":
        return way.plus(least, most)
    if op_type == "Sub":
        return way.times(-1).plus(least, most) if index else way.plus(-most, -least)
    if least != most:
        return None
    if op_type in ("Mul", "Div") and least and not is_mask_fill(least):
        return way.times(least if op_type == "Mul" else 1 / least)
    return _compared(op_type, index, least, way) if op_type in _COMPARISONS else None


def _compared(op_type: str, index: int, number: float, way: _Way) -> _Way | None:
    """A comparison with a number keeps a mask, or turns it round, if it tells 0 from 1."""
    compare = (np.equal, np.greater, np.greater_equal, np.less, np.less_equal)
    operands = (number, np.arange(2)) if index else (np.arange(2), number)
    of_zero, of_one = compare[_COMPARISONS.index(op_type)](*operands)
    return None if of_zero == of_one else way.truth(is_negated=bool(of_zero))


def _note_the_end(needs: Needs, site: Site, way: _Way) -> None:
    node = site.node
    if node.op_type in _READ_NO_ELEMENT or way.is_truth or scopes.subgraphs(node):
        return
    needs.is_data |= node.op_type not in _READ_MASKS_TOO
    dtypes = (site.context.fact(name).dtype for name in node.outputs if name)
    needs.is_lost |= any(dtype is None or facts_of(dtype).is_integer for dtype in dtypes)
