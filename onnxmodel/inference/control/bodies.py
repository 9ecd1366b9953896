"""Typing the subgraphs of one node."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from onnxmodel.analysis import scopes
from onnxmodel.errors import BuildError
from onnxmodel.inference import data_types, facts, sizes
from onnxmodel.inference.calls import TypeBody
from onnxmodel.inference.context import Context
from onnxmodel.inference.facts import UNKNOWN, VARIED, Dims, Fact
from onnxmodel.inference.node_site import Site
from onnxmodel.inference.sizes import Size
from onnxmodel.ir.graph import Graph
from onnxmodel.ir.types import OptionalType, TensorType

if TYPE_CHECKING:
    from onnxmodel.inference.nodes import Task


class Bodies:
    """The subgraphs of one node. Each may be typed several times, and the last time counts."""

    def __init__(self, site: Site, type_body: TypeBody) -> None:
        self.site, self.type_body = site, type_body
        self.contexts: dict[str, Context] = {}

    def run(self, name: str, inputs: Sequence[Fact]) -> Task[list[Fact]]:
        graph: Graph = self.site.need(name)
        self.contexts[name] = inner = self.site.context.of_subgraph()
        for tensor in scopes.constants(graph):
            inner.facts[tensor.name] = self._constant(tensor.name, facts.of_constant(tensor))
        for place, info in enumerate(graph.inputs):
            if place < len(inputs):
                # Only a missing type is filled in: a declared shape is often the first turn's.
                fact = inputs[place]
                known = fact.type or data_types.shapeless(info.type)
                inner.facts[info.name] = fact if fact.type else Fact(known, fact.shape)
            else:
                inner.facts.setdefault(info.name, UNKNOWN)
        return (yield from self.type_body(inner, graph))

    def _constant(self, name: str, fact: Fact) -> Fact:
        """onnxruntime prefers an outer value to an initializer, if another branch reads it."""
        outer = self.site.context.scope_of(name)
        if outer and name in scopes.reads(self.site.node):
            return facts.either(fact, outer.facts[name])
        return fact

    def excuse(self, name: str) -> None:
        """Let shapes clash in a body that never runs. That is often why it is guarded."""
        inner = self.contexts[name]
        inner.clashes = [clash for clash in inner.clashes if clash.is_of_types]

    def settle(self, turn: Fact, carried: list[Fact]) -> Task[tuple[list[Fact], list[Fact]]]:
        """What holds of the carried values at every turn, and the body's results given that.

        Start from the first turn, and forget whatever the body does not hand back unchanged.
        """
        world, forgetting = self.site.context.world, _Forgetting()
        first_clashes = None
        while True:
            if world.effort > 1:  # the allowed work is used up, so shapes are given up
                carried = [Fact(fact.type) for fact in carried]
            results = yield from self.run("body", [turn, *carried])
            check_carried(carried, results, "the condition and each carried value")
            inner = self.contexts["body"]
            if first_clashes is None:  # forgetting may hide these, but the first turn meets them
                # A path with a dot leads into a subgraph, which that turn may keep out of.
                first_clashes = [clash for clash in inner.clashes if "." not in clash.path]
            wider = list(map(forgetting.widened, carried, results))
            if all(a is b for a, b in zip(wider, carried, strict=True)):
                inner.clashes = inner.clashes or first_clashes
                return carried, results
            carried = wider


class _Forgetting:
    """Forgets each size at most once, so that a loop settles."""

    def __init__(self) -> None:
        self.mark = sizes.moment()
        self.forgotten: set[Size] = {VARIED}

    def widened(self, carried: Fact, result: Fact) -> Fact:
        """`carried` itself, if it covers what the body hands back."""
        if carried.length == 0:  # a list that the loop fills
            return Fact(carried.type, in_each_item(result.shape, self.mark), length=self._any())
        shape, length = self._shape(carried, result), carried.length
        if length is not None and length != result.length and length not in self.forgotten:
            length = self._any()
        keeps_values = not carried.has_values or facts.either(carried, result).has_values
        if shape == carried.shape and length == carried.length and keeps_values:
            return carried
        return Fact(carried.type, shape, length=length)

    def _any(self) -> Size:
        """A size that may be another at each turn."""
        size = sizes.new_size()
        self.forgotten.add(size)
        return size

    def _shape(self, carried: Fact, result: Fact) -> Dims | None:
        if carried.shape is None or result.shape is None or len(result.shape) != len(carried.shape):
            return None
        shape = list(carried.shape)
        for axis, size in enumerate(carried.shape):
            if size != result.shape[axis] and size not in self.forgotten:
                shape[axis] = VARIED if facts.is_sequence(carried) else self._any()
        return tuple(shape)


def in_each_item(shape: Dims | None, mark: int) -> Dims | None:
    """The shape of a sequence whose items a body has made, one at each turn since `mark`."""
    return shape and tuple(VARIED if sizes.is_new_since(size, mark) else size for size in shape)


def check_carried(carried: Sequence[Fact], results: Sequence[Fact], what: str) -> None:
    if len(results) < len(carried):
        count = len(carried)
        raise BuildError(f"the body must return {what}, {count} in all, but gives {len(results)}")
    for place, sides in enumerate(zip(carried, results, strict=False)):
        # An optional may go in where its content comes out, and the other way round.
        a, b = (x.type.elem_type if isinstance(x.type, OptionalType) else x.type for x in sides)
        if pair := data_types.clash(a, b):
            raise BuildError(
                f"result {place} is {pair[0]} going into the body but {pair[1]} coming out"
            )


def check_stackable(results: Sequence[Fact], start: int) -> None:
    for place, fact in enumerate(results[start:], start):
        if fact.type is not None and not isinstance(fact.type, TensorType):
            shown = data_types.spell(fact.type)
            raise BuildError(f"result {place} is {shown}, but only tensors can be stacked")
