"""Finding the node where a difference between two models begins.

We compare their inner values, and walk back from a wrong output for as long as values differ. The
first value on that way is a suspect, but may be harmless, as a mask of -65504 in place of -3e38 is.
So we *heal* it: the second model runs again with the first one's value in its place. If that leaves
the outputs as they were, the suspect stays healed, and the search goes on behind it.
"""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from attrs import frozen

from onnxmodel.analysis import scopes
from onnxmodel.edit.sorting import sort
from onnxmodel.errors import OnnxModelError
from onnxmodel.inference import declared
from onnxmodel.inference.model_typing import type_model
from onnxmodel.ir.graph import Node
from onnxmodel.ir.model import Model
from onnxmodel.ir.record import patch
from onnxmodel.running import pairing
from onnxmodel.running.closeness import Errors, Tolerance, errors_of
from onnxmodel.running.failures import label
from onnxmodel.running.parts import Parts
from onnxmodel.running.values import Values, converted, type_of
from onnxmodel.views import text

MOST_KEPT = 128 << 20
"""The bytes of inner values that one model gives at a time."""
_MOST_SUSPECTS, _MOST_FAINT_ONES = 24, 3


@frozen
class Operand:
    """An input or output of the node where a difference begins.

    Attributes:
        name: Its name in the second model.
        type: Its type and shape in the run, as text.
        span: Its least and greatest number, if it has numbers.
        errors: How it differs from the first model's, if that has its like.
    """

    name: str
    type: str
    span: tuple[float, float] | None
    errors: Errors | None

    def __str__(self) -> str:
        span = f", from {self.span[0]:.4g} to {self.span[1]:.4g}" if self.span else ""
        verdict = "has no counterpart in the first model"
        if self.errors:
            verdict = "agrees" if self.errors.ok else f"differs: {self.errors}"
        return f"{text.name(self.name)}: {self.type}{span}; {verdict}"


@frozen
class Cause:
    """Where a difference begins.

    Attributes:
        node: The node of the second model. For a fault in a subgraph or a function, it is the
            node of the main graph that runs that.
        path: Its place, such as `graph.nodes[12]`.
        counterpart: The node that makes the same value in the first model, if one is known.
        operands: The node's inputs.
        result: The output that differs. It is `None` if the node failed.
    """

    node: Node
    path: str
    counterpart: Node | None = None
    operands: tuple[Operand, ...] = ()
    result: Operand | None = None

    def __str__(self) -> str:
        lines = [f"cause: {label(self.node)} (at {self.path})", *self._changes()]
        lines += [f"  reads {operand}" for operand in self.operands]
        if self.result:
            lines.append(f"  gives {self.result}")
        return "\n".join(lines)

    def _changes(self) -> Iterator[str]:
        was, now = self.counterpart, self.node
        if was and was.op_type != now.op_type:
            yield f"  the first model has {label(was)}"
        elif was:
            for name in sorted({x.name for x in (*was.attributes, *now.attributes)}):
                if was.get(name) != now.get(name):
                    a, b = (text.clipped(text.number(x.get(name)), 60) for x in (was, now))
                    yield f"  {text.name(name)} was {a}, and is {b}"


class Side(NamedTuple):
    """One of the two models, with its runner and its feeds."""

    parts: Parts
    load: Callable[[Model], Callable[[Values], Values]]
    feeds: Values

    def values(self, names: Sequence[str], healed: Values | None = None) -> Values:
        return self.load(self.parts.giving(names, healed))(self.feeds | (healed or {}))

    def sizes(self) -> Callable[[str], float]:
        """The bytes that each value takes at these feeds. An unknown one counts as the largest."""
        graph = self.parts.graph
        fed = {name: np.shape(x) for name, x in self.feeds.items() if isinstance(x, np.ndarray)}
        inputs = (patch(x, type=declared.with_shape(x.type, fed.get(x.name))) for x in graph.inputs)
        model = patch(self.parts.model, graph=patch(graph, inputs=tuple(inputs)))
        known = {}
        for name, fact in type_model(model, self.parts.table).facts.items():
            numbers = [x for x in fact.shape or () if isinstance(x, int)]
            if fact.dtype and fact.shape is not None and len(numbers) == len(fact.shape):
                known[name] = math.prod(numbers) * max(fact.dtype.bits // 8, 4)
        made = scopes.producers(graph)
        largest = max([MOST_KEPT >> 8, *(size for name, size in known.items() if name in made)])
        return lambda name: known.get(name, largest)


class Search:
    """For two models whose `outputs`, as `pairing` gives them, differ at the feeds of the sides."""

    def __init__(
        self,
        first: Side,
        second: Side,
        inputs: pairing.Pairs,
        outputs: pairing.Pairs,
        tolerance: Tolerance,
    ) -> None:
        self.first, self.second, self.outputs, self.tolerance = first, second, outputs, tolerance
        ordered = sort(second.parts.model)
        self.nodes = ordered.graph.nodes
        self.made = [name for node in self.nodes for name in node.outputs if name]
        # Names may have been kept or dealt out anew, so both ways of pairing get a try.
        self.pairings = [
            pairing.by_name(first.parts.model, ordered) | inputs | outputs,
            pairing.by_structure(first.parts.model, ordered, inputs | outputs),
        ]
        self.size_of = second.sizes()
        self.partners: pairing.Pairs = {}
        self.expected = first.values(list(outputs.values()))

    def cause(self) -> Cause | None:
        name = self._suspect()
        return None if name is None else self._described(name)

    def _suspect(self) -> str | None:
        """The value where the difference begins.

        `healed` has the harmless suspects, with the first model's values. `doubtful` has those
        whose healing changed the outputs, but mended no other value.
        """
        healed, cleared, doubtful = dict[str, Any](), set[str](), list[str]()
        errors, actual = self._errors(healed), self.second.values(list(self.outputs))
        first_trail = self._trail(errors, lambda x: not x.ok)
        for _ in range(_MOST_SUSPECTS):
            trail = self._trail(errors, lambda x: not x.ok)
            name = next((x for x in trail if x not in cleared), None)
            if name is None:
                break
            cleared.add(name)
            with contextlib.suppress(OnnxModelError):  # then the two values were no pair
                trial = healed | self._healing(name)
                outputs = self.second.values(list(self.outputs), trial)
                if self._are_right(outputs):
                    first_of_several = self._joined(name, doubtful, healed)
                    return first_of_several or self._fainter(name, errors, healed)
                later = self._errors(trial)
                if all(self._agree(actual[x], outputs[x]) for x in outputs):  # so it is harmless
                    healed, errors = trial, later
                    continue
                mended = {x for x in errors if later[x].ok and not errors[x].ok}
                if mended - {name} or name in self.outputs:
                    # There is another fault further on.
                    return self._joined(name, doubtful, healed) or name
                doubtful.append(name)
        # Errors that only add up have no one cause, so the first that counts must do.
        return next(iter(doubtful or first_trail), None)

    def _joined(self, name: str, doubtful: list[str], healed: Values) -> str | None:
        """The first of several faults that only meet at `name`, so that none mends it alone."""
        if len(doubtful) < 2:
            return None
        trial = dict(healed)
        with contextlib.suppress(OnnxModelError):
            for earlier in doubtful:
                trial |= self._healing(earlier)
            (expected,) = self.first.values([self.partners[name]]).values()
            if self._agree(expected, self.second.values([name], trial)[name]):
                return doubtful[0]
        return None

    def _fainter(self, name: str, errors: dict[str, Errors], healed: Values) -> str:
        """A fault may start within the tolerance, and only grow past it later."""
        trail = self._trail(errors, lambda x: x.max_error > 0)
        before, worst = set(trail[: trail.index(name)]), dict[str, float]()
        jumps = {}  # by how much each value is further off than all that it comes from
        for node in self.nodes:
            inherited = max((worst.get(x, 0) for x in scopes.reads(node)), default=0)
            for made in node.outputs:
                own = errors[made].max_relative_error if made in errors else inherited
                worst[made] = own
                if made in before and own > 100 * inherited:
                    jumps[made] = own
        for earlier in sorted(jumps, key=lambda x: -jumps[x])[:_MOST_FAINT_ONES]:
            with contextlib.suppress(OnnxModelError):
                trial = healed | self._healing(earlier)
                if self._are_right(self.second.values(list(self.outputs), trial)):
                    return earlier
        return name

    def _healing(self, name: str) -> Values:
        (value,) = self.first.values([self.partners[name]]).values()
        return {name: converted(value, self.second.parts.type_of(name))}

    def _agree(self, a: Any, b: Any) -> bool:
        return errors_of(a, b, self.tolerance).ok

    def _are_right(self, outputs: Values) -> bool:
        return all(self._agree(self.expected[a], outputs[b]) for b, a in self.outputs.items())

    def _trail(self, errors: dict[str, Errors], differs: Callable[[Errors], bool]) -> list[str]:
        """In order, the values that lead to a wrong output through values that all differ."""
        open_ends = {name for name in self.outputs if name in errors and not errors[name].ok}
        trail = []
        for node in reversed(self.nodes):
            # A value with no partner cannot be judged, so the trail leads through it.
            reached = (x for x in node.outputs if x in open_ends)
            ends = [x for x in reached if x not in errors or differs(errors[x])]
            trail += [name for name in reversed(ends) if name in errors]
            if ends:
                open_ends.update(scopes.reads(node))
        return trail[::-1]

    def _errors(self, healed: Values) -> dict[str, Errors]:
        """Those of every value that has a partner. Only a batch of values is in memory at once."""
        found: list[dict[str, Errors]] = [{} for _ in self.pairings]
        for batch in self._batches():
            partners = [pairs[name] for pairs in self.pairings for name in batch if name in pairs]
            ours, theirs = self.first.values(partners), self.second.values(batch, healed)
            for name in batch:
                names = {pairs[name] for pairs in self.pairings if name in pairs}
                each = {x: errors_of(ours[x], theirs[name], self.tolerance) for x in names}
                for pairs, errors in zip(self.pairings, found, strict=True):
                    if name in pairs:
                        errors[name] = each[pairs[name]]
            del ours, theirs  # before the next batch is computed
        # The pairing under which more values agree has the last word, but any agreement counts.
        ways = sorted(
            zip(self.pairings, found, strict=True), key=lambda x: -sum(e.ok for e in x[1].values())
        )
        merged: dict[str, Errors] = {}
        for pairs, errors in ways:
            for name, error in errors.items():
                if name not in merged or (error.ok and not merged[name].ok):
                    merged[name], self.partners[name] = error, pairs[name]
        return merged

    def _batches(self) -> Iterator[list[str]]:
        batch, total = list[str](), 0.0
        for name in self.made:
            if any(name in pairs for pairs in self.pairings):
                if batch and total + self.size_of(name) > MOST_KEPT:
                    yield batch
                    batch, total = [], 0
                batch.append(name)
                total += self.size_of(name)
        if batch:
            yield batch

    def _described(self, name: str) -> Cause:
        graph, theirs = self.second.parts.graph, self.first.parts.graph
        index = scopes.producers(graph)[name]
        node, twin_index = graph.nodes[index], scopes.producers(theirs).get(self.partners[name])
        twin = None if twin_index is None else theirs.nodes[twin_index]
        partners = self.pairings[1] | self.pairings[0] | self.partners
        if twin and twin.op_type == node.op_type:  # which pairs the weights too
            partners |= {b: a for a, b in zip(twin.inputs, node.inputs, strict=False) if a}
        names = [x for x in dict.fromkeys([*node.inputs, name]) if x]
        actual = self.second.values(names)
        expected = self.first.values([partners[x] for x in names if x in partners])

        def operand(name: str) -> Operand:
            value, errors = actual[name], None
            if name in partners:
                errors = errors_of(expected[partners[name]], value, self.tolerance)
            return Operand(name, text.value_type(type_of(value)), _span(value), errors)

        *operands, result = map(operand, names)
        return Cause(node, f"graph.nodes[{index}]", twin, tuple(operands), result)


def _span(value: Any) -> tuple[float, float] | None:
    if not isinstance(value, np.ndarray) or not value.size or value.dtype.kind in "OSUc":
        return None
    with np.errstate(invalid="ignore"):
        return float(value.min()), float(value.max())
