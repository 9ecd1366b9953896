"""What a model's calls say of its functions, whose bodies alone may say too little."""

from __future__ import annotations

import graphlib
from collections.abc import Mapping

from onnxmodel.analysis import scopes
from onnxmodel.analysis.functions import FunctionKey, function_key, functions_of
from onnxmodel.analysis.names import FreshNames
from onnxmodel.edit.workspace import Workspace
from onnxmodel.errors import BuildError
from onnxmodel.inference.facts import UNKNOWN, Fact, new_dims
from onnxmodel.ir.attribute import Attribute
from onnxmodel.ir.graph import Node
from onnxmodel.ir.model import Function, Model
from onnxmodel.ir.record import patch, replace
from onnxmodel.ir.traversal import transform, walk

_MOST_COPIES = 100_000


class Calls:
    """The calls seen so far. A function's are all known once its callers have been noted."""

    def __init__(self, functions: Mapping[FunctionKey, Function]) -> None:
        self._functions = functions
        self._seen: dict[FunctionKey, list[tuple[Node, list[Fact]]]] = {}

    def note(self, node: Node, space: Workspace) -> None:
        if (key := function_key(node)) in self._functions:
            self._seen.setdefault(key, []).append((node, [*map(space.fact, node.inputs)]))

    def is_called(self, function: Function) -> bool:
        return function_key(function) in self._seen

    def inputs(self, function: Function) -> dict[str, Fact]:
        """The types, ranks and constants that all the calls agree on."""
        calls = self._seen.get(function_key(function), [])
        columns = zip(*(given for _, given in calls), strict=False)
        return dict(zip(function.inputs, map(_common, columns), strict=False))

    def sure_attributes(self, owner: Model | Function) -> set[str]:
        if isinstance(owner, Model):
            return set()
        sure = set(owner.attribute_names)
        for node, _ in self._seen.get(function_key(owner), []):
            sure &= {attribute.name for attribute in node.attributes if not attribute.ref_attr_name}
        return sure | {attribute.name for attribute in owner.attribute_defaults}


def _common(facts: tuple[Fact, ...]) -> Fact:
    first = facts[0]
    if any(fact.type != first.type for fact in facts):
        first = UNKNOWN
    if first.tensor is not None and all(fact.tensor is first.tensor for fact in facts):
        return first
    ranks = {None if fact.shape is None else len(fact.shape) for fact in facts}
    rank = ranks.pop() if len(ranks) == 1 and all(fact.dtype for fact in facts) else None
    return Fact(first.type, None if rank is None else new_dims(rank))


def _callees(model: Model) -> dict[FunctionKey, list[FunctionKey]]:
    functions = functions_of(model)
    return {
        key: [inner for inner in map(function_key, walk(function, Node)) if inner in functions]
        for key, function in functions.items()
    }


def callers_first(model: Model) -> list[FunctionKey]:
    try:
        return [*graphlib.TopologicalSorter(_callees(model)).static_order()][::-1]
    except graphlib.CycleError as error:
        names = scopes.listing(name for _, name, _ in error.args[1])
        raise BuildError(f"the functions {names} call themselves") from None


def specialized(model: Model, chosen: set[FunctionKey]) -> Model:
    """Copy some functions for each set of attributes that they get, with those written in.

    A function that hands its own attributes on to one of them is copied likewise.
    """
    functions, order, chosen = functions_of(model), callers_first(model), set(chosen)
    for key in reversed(order):
        calls = (node for node in walk(functions[key], Node) if function_key(node) in chosen)
        if any(attribute.ref_attr_name for node in calls for attribute in node.attributes):
            chosen.add(key)
    names: dict[tuple[FunctionKey, tuple[Attribute, ...]], str] = {}
    copies: dict[FunctionKey, list[Function]] = {key: [] for key in functions}
    fresh, taken = FreshNames(), {function.name for function in model.functions}

    def redirected(call: Node) -> Node:
        key = function_key(call)
        if key not in chosen:
            return call
        # A graph reads the names of the place where it stands, so it stays there.
        graphs = tuple(a for a in call.attributes if "graph" in str(a.type))
        values = tuple(a for a in call.attributes if "graph" not in str(a.type))
        if (key, values) not in names:
            if len(names) > _MOST_COPIES:
                raise BuildError(f"converting would take over {_MOST_COPIES:,} copies of functions")
            name = fresh.like(call.op_type, taken) if copies[key] else call.op_type
            taken.add(name)
            names[key, values] = name
            copies[key].append(replace(_bound(functions[key], values), name=name))
        return replace(call, op_type=names[key, values], attributes=graphs)

    main, done = transform(patch(model, functions=()), Node, redirected), {}
    for key in order:
        own = copies[key] if key in chosen else [functions[key]]
        if not own:
            raise BuildError(f"converting {key[1]!r} needs its attributes, but nothing calls it")
        done[key] = [transform(function, Node, redirected) for function in own]
    return replace(main, functions=[function for key in functions for function in done[key]])


def _bound(function: Function, given: tuple[Attribute, ...]) -> Function:
    values = {attribute.name: attribute for attribute in (*function.attribute_defaults, *given)}
    graphs = {a.ref_attr_name for a in walk(function, Attribute) if "graph" in str(a.type)} - {""}

    def resolve(attribute: Attribute) -> Attribute | None:
        if not attribute.ref_attr_name or attribute.ref_attr_name in graphs:
            return attribute
        source = values.get(attribute.ref_attr_name)
        return source and patch(source, name=attribute.name)

    return replace(
        transform(function, Attribute, resolve),
        attribute_names=[name for name in function.attribute_names if name in graphs],
        attribute_defaults=[a for a in function.attribute_defaults if a.name in graphs],
    )
