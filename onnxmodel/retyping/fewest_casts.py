"""Choosing the type of each slot that has no reason to stay.

A slot that computes on data is *wanted*, and gets the new type. Each of the others may go either
way, and the choice that needs the fewest casts is a minimum cut. The slots that must stay are the
source of a flow network and the wanted ones its sink. Flow is pushed until no more gets through.
The slots that the source still reaches then keep the old type.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Hashable, Iterable

from onnxmodel.inference.definitions import Trait
from onnxmodel.retyping.network import Link, Network, Port, Slot, Use, Value, reached

_LONGEST_SHAPE = 16
_COMPUTING_NOTHING = Trait.MOVES | Trait.FILLS
_OLD, _NEW = "old", "new"

Capacities = dict[Hashable, dict[Hashable, float]]


def from_data(network: Network) -> Collection[Value]:
    """The values, of any type, that depend on more than sizes and small constants."""

    def step(value: Value) -> Iterable[Value]:
        readers = (link for link in value.readers if not link.has_trait(Trait.MEASURES))
        return (result for link in readers for result in link.outputs if result)

    random = (link for link in network.links if link.has_trait(Trait.RANDOM))
    weights = (x for body in network.bodies for x in body.values.values() if x.is_weight)
    return reached([*network.inputs, *weights, *(x for r in random for x in r.outputs if x)], step)


def choose(network: Network, data: Collection[Value]) -> None:
    """Set `is_new` in every slot."""
    inner = []
    for link in network.links:
        for port in link.ports():
            slot = port.slot
            slot.is_wanted = slot.is_wanted or _is_worth_a_cast(link, port, data)
            inner.append(port)
    if not any(port.slot.is_wanted or port.slot.reason for port in inner):
        for port in inner:  # the model only moves values, and so that is what was meant
            port.slot.is_wanted = True
    ports = {value: value.ports() for value in network.values()}
    staying = _old_side(_capacities(x for value, x in ports.items() if value.tensor is None))
    for slot in (port.slot for each in ports.values() for port in each):
        slot.is_new = not slot.reason and (slot.is_wanted or slot not in staying)


def _is_worth_a_cast(link: Link, port: Port, data: Collection[Value]) -> bool:
    value = port.value if isinstance(port, Use) else port
    assert isinstance(value, Value)
    if value not in data and _is_like_a_shape(value):
        return False
    if not link.has_trait(_COMPUTING_NOTHING):
        return True
    is_index = link.operator != "Identity" and all(x.slot is not port.slot for x in link.results())
    # A table of embeddings is only moved, but halving it is much of the point.
    indexes = (use.value for use in link.inputs if use and use.value is not value)
    return is_index or (value.is_weight and any(x in data for x in indexes))


def _is_like_a_shape(value: Value) -> bool:
    shape = value.fact.shape
    if shape is None or len(shape) > 1:
        return False
    return all(isinstance(size, int) and size <= _LONGEST_SHAPE for size in shape)


def _capacities(values: Iterable[list[Port]]) -> Capacities:
    """A flow network in which a cut between the old and the new costs as much as it takes casts.

    A value needs one cast however many of its ports differ. So its slots are all connected through
    one edge of capacity 1, which a cut must cross if it parts any two of them.
    """
    capacities: Capacities = {_OLD: {}, _NEW: {}}

    def connect(start: Hashable, end: Hashable, capacity: float) -> None:
        capacities.setdefault(start, {})[end] = capacity
        capacities.setdefault(end, {}).setdefault(start, 0)

    for number, ports in enumerate(values):
        sides = dict.fromkeys(_side(port.slot) for port in ports)
        if len(sides) > 1 and not (_OLD in sides and _NEW in sides):
            connect((number, "in"), (number, "out"), 1)
            for side in sides:
                connect(side, (number, "in"), math.inf)
                connect((number, "out"), side, math.inf)
    return capacities


def _side(slot: Slot) -> Hashable:
    if slot.reason:
        return _OLD
    return _NEW if slot.is_wanted else slot


def _old_side(capacities: Capacities) -> set[Hashable]:
    """The old side of a least cut, as small as it can be: what a greatest flow still reaches."""
    while True:
        seen: set[Hashable] = {_OLD}
        pushed = [_push(capacities, first, seen) for first in capacities[_OLD]]
        if not any(pushed):
            return seen


def _push(capacities: Capacities, first: Hashable, seen: set[Hashable]) -> bool:
    """Send one unit from the old side to the new. `seen` gains the places that lead nowhere."""
    if first in seen or capacities[_OLD][first] <= 0:
        return False
    seen.add(first)
    path, choices = [_OLD, first], [iter(capacities[first])]
    while choices:
        edges = capacities[path[-1]]
        if edges.get(_NEW, 0) > 0:
            for start, end in zip(path, [*path[1:], _NEW], strict=True):
                capacities[start][end] -= 1
                capacities[end][start] += 1
            seen.difference_update(path[1:])
            return True
        ahead = next((x for x in choices[-1] if edges[x] > 0 and x not in seen), None)
        if ahead is None:
            del path[-1], choices[-1]
        else:
            seen.add(ahead)
            path.append(ahead)
            choices.append(iter(capacities[ahead]))
    return False
