"""`If` and `SequenceMap`, whose bodies carry nothing from one run to the next."""

from __future__ import annotations

from typing import TYPE_CHECKING

from onnxmodel.errors import BuildError
from onnxmodel.inference import data_types, facts, sizes
from onnxmodel.inference.control.bodies import Bodies, check_stackable, in_each_item
from onnxmodel.inference.facts import UNKNOWN, Fact
from onnxmodel.inference.node_site import Site
from onnxmodel.ir.types import SequenceType

if TYPE_CHECKING:
    from onnxmodel.inference.nodes import Task


def type_if(site: Site, bodies: Bodies) -> Task[list[Fact]]:
    then = yield from bodies.run("then_branch", ())
    otherwise = yield from bodies.run("else_branch", ())
    if len(then) != len(otherwise):
        raise BuildError(f"one branch gives {len(then)} values and the other {len(otherwise)}")
    for place, (a, b) in enumerate(zip(then, otherwise, strict=True)):
        if pair := data_types.clash(a.type, b.type):
            raise BuildError(
                f"result {place} is {pair[0]} in one branch but {pair[1]} in the other"
            )
    if not isinstance(condition := site.scalar(0), int):
        return list(map(facts.either, then, otherwise))
    bodies.excuse("else_branch" if condition else "then_branch")
    taken, other = (then, otherwise) if condition else (otherwise, then)
    # The branches agree in their types, so the idle one can supply a type that is missing.
    return [a if a.type else Fact(b.type, a.shape) for a, b in zip(taken, other, strict=True)]


def mapped_items(site: Site) -> list[Fact]:
    """The inputs of a `SequenceMap`'s body: an item of each sequence, and each tensor whole."""
    return [_mapped_item(fact) for fact in site.facts]


def _mapped_item(fact: Fact) -> Fact:
    if facts.is_sequence(fact):
        return facts.item_of(fact)
    return fact if fact.type else UNKNOWN  # with no type, it may be a sequence too


def type_sequence_map(site: Site, bodies: Bodies) -> Task[list[Fact]]:
    mark, length = sizes.moment(), site.fact(0).length
    results = yield from bodies.run("body", mapped_items(site))
    check_stackable(results, 0)
    return [
        Fact(x.type and SequenceType(x.type), in_each_item(x.shape, mark), length=length)
        for x in results
    ]
