"""Laying a pattern over a graph, from its first result backward, and trying each way round."""

from __future__ import annotations

import collections
import itertools
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from onnxmodel.analysis.functions import function_key
from onnxmodel.builder.fragments import Trace
from onnxmodel.builder.tracing.references import AttributeRef
from onnxmodel.edit.editor import Block
from onnxmodel.edit.workspace import Workspace
from onnxmodel.inference.definitions import Trait
from onnxmodel.inference.node_site import Site
from onnxmodel.ir.graph import Node
from onnxmodel.rewriting.patterns import literals
from onnxmodel.rewriting.patterns.pattern import Pattern, keywords_in, upstream


class Binding(NamedTuple):
    """A match, in the editor's terms.

    Attributes:
        inputs: The key for each positional parameter.
        attributes: The value for each keyword-only one.
        results: The keys of the pattern's results.
    """

    inputs: dict[str, str]
    attributes: dict[str, Any]
    steps: list[int]
    results: list[str]


class _State(NamedTuple):
    """What has been settled so far. Each step forward makes a new one, so going back is free."""

    keys: dict[str, str]
    attributes: dict[str, Any]


class Matcher:
    """Here a name is the pattern's, and a key the graph's.

    Most methods yield a state for each way in which a part of the pattern fits.
    """

    def __init__(self, workspace: Workspace, pattern: Trace, parameters: Pattern) -> None:
        self.workspace, self.pattern, self.parameters = workspace, pattern, parameters
        self.makers = {name: node for node in pattern.nodes for name in node.outputs if name}
        self._first_new = len(workspace.editor.nodes)  # what replaces a match is not matched
        self._cones = {name: upstream(name, self.makers) for name in pattern.results}
        self._keywords = {name: keywords_in(pattern, cone) for name, cone in self._cones.items()}
        self._fitting: dict[Hashable, dict[Hashable, collections.deque[str]]] = {}

    def match(self, step: int) -> Binding | None:
        first, *others = self.pattern.results
        node = self.makers[first]
        if self.workspace.editor.nodes[step].op_type != node.op_type:
            return None
        for begun in self._node(node, step, _State({}, {})):
            for state in self._results(others, begun, step):
                return self._binding(state)
        return None

    def _binding(self, state: _State) -> Binding:
        keys, producers = state.keys, self.workspace.producers
        steps = dict.fromkeys(producers[keys[name]] for name in self.makers if name in keys)
        inputs = {name: keys[name] for name in self.parameters.inputs}
        results = [keys[name] for name in self.pattern.results]
        return Binding(inputs, state.attributes, list(steps), results)

    def _results(self, names: Sequence[str], state: _State, anchor: int) -> Iterator[_State]:
        """Match the further results, whose nodes are found by going forward from what is known."""
        if not names:
            yield state
            return
        name = names[0]
        for key in self._fitting_keys(name, state, self.workspace.editor.homes[anchor]):
            if key not in state.keys.values() or state.keys.get(name) == key:
                for further in self._value(name, key, state):
                    yield from self._results(names[1:], further, anchor)

    def _fitting_keys(self, name: str, state: _State, block: Block) -> Iterable[str]:
        """The values of a block that fit a further result, given what it shares with the others.

        They are remembered, since each reader of a value would otherwise search all the rest.
        """
        if name in state.keys:
            return [state.keys[name]] if self.workspace.homes.get(state.keys[name]) is block else []
        shared = {x: key for x, key in state.keys.items() if x in self._cones[name]}
        keywords = sorted(self._keywords[name] & state.attributes.keys())
        question = name, block, frozenset(shared.items()), *keywords
        if question not in self._fitting:
            self._fitting[question] = self._search(name, shared, keywords, block)
        keys = self._fitting[question].get(_digests(state, keywords))
        while keys and self.workspace.producers.get(keys[0], self._first_new) >= self._first_new:
            keys.popleft()  # it has been replaced since
        return keys or ()

    def _search(
        self, name: str, shared: dict[str, str], keywords: list[str], block: Block
    ) -> dict[Hashable, collections.deque[str]]:
        """The keys that fit a name, by the values that they give to some keywords."""
        workspace, found = self.workspace, dict[Hashable, collections.deque[str]]()
        start = self._least_read(name, shared)
        for key in dict.fromkeys(self._candidates(name, _State(start, {})) or ()):
            if workspace.homes.get(key) is block:
                ways = self._value(name, key, _State(shared, {}))
                for values in {_digests(way, keywords) for way in ways}:
                    found.setdefault(values, collections.deque()).append(key)
        return found

    def _least_read(self, name: str, shared: dict[str, str]) -> dict[str, str]:
        """Of the matched values that the rest of a result reads, the one with fewest readers."""
        rest = {x: node for x, node in self.makers.items() if x not in shared}
        read = upstream(name, rest)
        border = [pair for pair in shared.items() if pair[0] in read and pair[1]]
        border.sort(key=lambda pair: self.workspace.editor.count_readers(pair[1]))
        return dict(border[:1])

    def _candidates(self, name: str, state: _State) -> list[str] | None:
        """The keys that a name could have, or `None` if nothing that it comes from is matched."""
        if state.keys.get(name):
            return [state.keys[name]]
        node, editor = self.makers.get(name), self.workspace.editor
        if node is None:
            return None
        place = node.outputs.index(name)
        for operand in node.inputs:
            if (keys := self._candidates(operand, state)) is not None:
                readers = (editor.nodes[step] for key in keys for step in editor.readers(key))
                alike = (reader for reader in readers if reader.op_type == node.op_type)
                return [reader.outputs[place] for reader in alike if place < len(reader.outputs)]
        return None

    def _value(self, name: str, key: str, state: _State) -> Iterator[_State]:
        if not key and name in self.parameters.optional_inputs:
            if not state.keys.get(name):
                yield state._replace(keys=state.keys | {name: ""})
        elif not name or not key:  # an input that is left out matches only another such
            if name == key:
                yield state
        elif name in state.keys:
            if state.keys[name] == key:
                yield state
        elif name not in self.makers:
            yield state._replace(keys=state.keys | {name: key})
        elif (step := self.workspace.producers.get(key)) is not None:
            matched = self._node(self.makers[name], step, state)
            yield from (further for further in matched if further.keys.get(name) == key)

    def _node(self, wanted: Node, step: int, state: _State) -> Iterator[_State]:
        site = self.workspace.site(step)
        node = site.node
        if step >= self._first_new or function_key(node) != function_key(wanted):
            return
        given = itertools.zip_longest(wanted.outputs, node.outputs, fillvalue="")
        outputs = {name: key for name, key in given if name}
        if "" in outputs.values():  # the pattern uses an output that the node leaves out
            return
        if site.has_trait(Trait.COUNTS_OUTPUTS) and len(node.outputs) != len(wanted.outputs):
            return
        attributes = literals.match_attributes(wanted, site, state.attributes)
        if attributes is not None:
            for pairs in _pairings(wanted, site):
                yield from self._operands(site, pairs, _State(state.keys | outputs, attributes))

    def _operands(
        self, site: Site, pairs: list[tuple[str, int]], state: _State
    ) -> Iterator[_State]:
        if not pairs:
            yield state
            return
        (name, place), rest = pairs[0], pairs[1:]
        if name in self.pattern.literals:
            found = self._literal(self.pattern.literals[name], site, place, state)
        else:
            found = self._value(name, site.node.inputs[place] if site.has(place) else "", state)
        for further in found:
            yield from self._operands(site, rest, further)

    def _literal(self, literal: Any, site: Site, place: int, state: _State) -> Iterator[_State]:
        fact, attributes = site.fact(place), None
        if site.has(place):
            # In a function, a number takes the type of each call through a CastLike.
            cast = self.workspace.source(site.node.inputs[place], "CastLike")
            if cast and not fact.has_values:
                fact = cast.fact(0)
            attributes = literals.match_operand(literal, fact, site, place, state.attributes)
        elif isinstance(literal, AttributeRef):
            attributes = literals.bound(state.attributes, literal.name, None)
        if attributes is not None:
            yield state._replace(attributes=attributes)


def _digests(state: _State, keywords: list[str]) -> Hashable:
    return tuple(literals.digest(state.attributes.get(name)) for name in keywords)


def _pairings(wanted: Node, site: Site) -> Iterator[list[tuple[str, int]]]:
    """Each way to give the pattern's operands a place among the node's inputs."""
    node = site.node
    names = [*wanted.inputs, *[""] * (len(node.inputs) - len(wanted.inputs))]
    yield [(name, place) for place, name in enumerate(names)]
    is_commutative = site.has_trait(Trait.COMMUTATIVE | Trait.NEARLY_COMMUTATIVE)
    # Before opset 7, `axis` says how the second operand lines up with the first.
    if is_commutative and len(names) == 2 and node.get("axis") is None:
        yield [(names[0], 1), (names[1], 0)]
