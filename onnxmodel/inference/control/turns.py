"""How many turns a `Loop` makes, when it is its condition that counts them.

`while i < n` and Keras's recurrent layers carry a counter, and compare it with a size. The body's
scalar nodes are typed once more, with a symbol for each counter. If a counter comes back greater
by a fixed step, it is `start + step * turn`, and so the condition is a size in the turn alone. The
turn at which it fails is guessed from its comparisons. A guess counts only if it is then proved.
"""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from onnxmodel.analysis import scopes
from onnxmodel.inference import operator_typing, sizes
from onnxmodel.inference.context import Context
from onnxmodel.inference.facts import Fact
from onnxmodel.inference.node_site import Site
from onnxmodel.inference.sizes import Expr, Size, Symbol
from onnxmodel.inference.sizes.expression import Compound, from_atom, terms_of
from onnxmodel.ir.data_types import DataType
from onnxmodel.ir.graph import Graph

_LARGEST_START = 2**16  # a counter from further out might not fit the type that it is compared in
_MOST_GUESSES = 12


def turns_until_false(site: Site, inner: Context, mark: int, starts: Size) -> Size | None:
    """How many turns the conditions allow, if that can be proved.

    `inner` is the body's scope, with what holds at every turn. It was typed since `mark`.
    `starts` is the condition before the first turn, as 1 or 0.
    """
    turn = Symbol()
    condition = _condition_at(turn, site, inner)
    if condition == 0:
        return if_it_starts(1, starts)
    last = _last_turn(condition, turn, mark)
    if last is None:
        return None
    if starts == _at(condition, {turn: -1}):  # the same test is made before the first turn
        return sizes.maximum(last + 1, 0)
    return if_it_starts(sizes.maximum(last + 1, 1), starts)


def if_it_starts(count: Size, starts: Size) -> Size:
    """`count` where `starts` is 1, and 0 where it is 0, with no product if that can be avoided."""
    return count if sizes.is_at_most(sizes.is_positive(count), starts) else count * starts


def _last_turn(condition: Size, turn: Symbol, mark: int) -> Size | None:
    """The condition is true before this turn, counted from 0, and false from it on."""
    guesses = (x for x in _guesses(condition, turn) if not sizes.is_new_since(x, mark))
    # This stands for any number from 0 up, so one test covers all the turns on a side.
    distance = sizes.new_size()
    for guess in list(dict.fromkeys(guesses))[:_MOST_GUESSES]:
        before, after = guess - 1 - distance, guess + distance
        if _at(condition, {turn: before}) == 1 and _at(condition, {turn: after}) == 0:
            return _with_plain_bounds(guess)
    return None


def _with_plain_bounds(size: Size) -> Size:
    """A size without the bounds that were learned in the body, which may never run."""
    symbols = size.symbols if isinstance(size, Expr) else ()
    return _at(size, {symbol: from_atom(symbol) for symbol in symbols})


def _condition_at(turn: Symbol, site: Site, inner: Context) -> Size:
    """What the body hands back as its condition: 1 to go on, and 0 to stop."""
    body: Graph = site.need("body")
    names, results = [info.name for info in body.inputs], list(scopes.results(body))
    if len(names) != len(site.facts) or len(results) < len(names) - 1 or len(names) < 2:
        return sizes.new_size()
    counters = {place: _any_integer() for place in range(2, len(names)) if _counts(site, place)}
    scope = inner.of_subgraph()
    for place, symbol in {0: turn, **counters}.items():
        fact = inner.fact(names[place])
        if _is_single(fact):
            element = np.full([1] * len(fact.shape or ()), from_atom(symbol), object)
            scope.facts[names[place]] = Fact(fact.type, fact.shape, element)
    going = inner.fact(names[1])
    if _is_single(going):  # a turn is made only while the condition holds
        true = np.ones([1] * len(going.shape or ()), bool)
        scope.facts[names[1]] = Fact(going.type, going.shape, true)
    _follow_scalars(body, scope)
    values = {}
    for place, symbol in counters.items():
        step = _element(scope.fact(results[place - 1])) - from_atom(symbol)
        if isinstance(step, int) and abs(step) < _LARGEST_START:
            values[symbol] = site.scalar(place) + step * from_atom(turn)
    return _at(_element(scope.fact(results[0])), values)


def _counts(site: Site, place: int) -> bool:
    """Whether a carried value starts as a known integer."""
    if site.fact(place).dtype not in (DataType.INT32, DataType.INT64):
        return False
    start = site.scalar(place)
    return isinstance(start, Expr) or (isinstance(start, int) and abs(start) < _LARGEST_START)


def _any_integer() -> Symbol:
    symbol = Symbol()
    symbol.low = -math.inf
    return symbol


def _is_single(fact: Fact) -> bool:
    return fact.shape is not None and all(size == 1 for size in fact.shape)


def _element(fact: Fact) -> Size:
    """A scalar's value, or else a symbol of which nothing can be proved."""
    value = None if fact.values is None or fact.values.size != 1 else fact.values.item()
    if isinstance(value, int | Expr):
        return value + 0  # a bool becomes an int
    return from_atom(_any_integer())


def _follow_scalars(body: Graph, scope: Context) -> None:
    """Type again the nodes that make one element from what the scope has of its own."""
    for node in body.nodes:
        if len(node.outputs) != 1 or scope.facts.keys().isdisjoint(node.inputs):
            continue
        typed = scope.resolved(node)
        definition = scope.definition(typed)
        if definition and definition.kernel and _is_single(scope.fact(node.outputs[0])):
            site = Site(scope, typed, definition, list(map(scope.fact, typed.inputs)))
            (scope.facts[node.outputs[0]],) = operator_typing.type_operator(site, node)


def _at(size: Size, values: dict[Symbol, Size]) -> Size:
    try:
        return sizes.substitute(size, values)
    except ZeroDivisionError:
        return from_atom(_any_integer())


def _guesses(size: Size, turn: Symbol) -> Iterator[Size]:
    """The turns about which the two sides of some `min` in a size change places."""
    for atom in (atom for monomial in terms_of(size) for atom in monomial):
        if not isinstance(atom, Compound) or turn not in atom.symbols:
            continue
        if atom.kind == "min":
            gap = atom.parts[0] - atom.parts[1]
            if slope := terms_of(gap).get((turn,)):
                crossing = (slope * from_atom(turn) - gap) // slope
                yield from (crossing, crossing + 1, crossing - 1)
        for part in atom.parts:
            yield from _guesses(part, turn)
