"""What the calls of a function tell of its inputs and attributes, which its body does not."""

from __future__ import annotations

from collections.abc import Collection, Mapping

from onnxmodel.analysis.functions import FunctionKey, callees_first, function_key, functions_of
from onnxmodel.edit.workspace import Workspace
from onnxmodel.inference.facts import UNKNOWN, Fact
from onnxmodel.inference.sizes import new_size
from onnxmodel.ir.graph import Node
from onnxmodel.ir.model import Function, Model


class Calls:
    """The calls seen so far. A function's are all known once its callers have been noted.

    Attributes:
        optional_inputs: For each function, the inputs that some call leaves out.
    """

    def __init__(self, functions: Mapping[FunctionKey, Function]) -> None:
        self._functions = functions
        self._seen: dict[FunctionKey, list[tuple[Node, list[Fact]]]] = {}
        self.optional_inputs: dict[FunctionKey, set[str]] = {key: set() for key in functions}

    def note(self, node: Node, space: Workspace, optional: Collection[str]) -> None:
        """`optional` are the caller's own inputs that may be left out, which it can hand on."""
        if (key := function_key(node)) in self._functions:
            self._seen.setdefault(key, []).append((node, [*map(space.fact, node.inputs)]))
            self.optional_inputs[key].update(left_out(self._functions[key], node, optional))

    def is_called(self, function: Function) -> bool:
        return function_key(function) in self._seen

    def inputs(self, function: Function) -> dict[str, Fact]:
        """The types, ranks and constants that all the calls agree on."""
        calls = self._seen.get(function_key(function), [])
        columns = zip(*(given for _, given in calls), strict=False)
        common = (_common(place, facts) for place, facts in enumerate(columns))
        return dict(zip(function.inputs, common, strict=False))

    def sure_attributes(self, owner: Model | Function) -> set[str]:
        """A function's attributes that have a value in every call, given or by default."""
        if isinstance(owner, Model):
            return set()
        sure = set(owner.attribute_names)
        for node, _ in self._seen.get(function_key(owner), []):
            sure &= {attribute.name for attribute in node.attributes if not attribute.ref_attr_name}
        return sure | {attribute.name for attribute in owner.attribute_defaults}


def left_out(function: Function, call: Node, optional: Collection[str] = ()) -> list[str]:
    """The inputs of a function for which a call gives nothing, or one of `optional`."""
    given = dict(zip(function.inputs, call.inputs, strict=False))
    return [name for name in function.inputs if not given.get(name) or given[name] in optional]


def _common(place: int, facts: tuple[Fact, ...]) -> Fact:
    """What holds of an input in every call: its value, or else its type and rank, or nothing."""
    first = facts[0]
    if any(fact.type != first.type for fact in facts):
        first = UNKNOWN
    if first.tensor is not None and all(fact.tensor is first.tensor for fact in facts):
        return first
    ranks = {len(fact.shape) if fact.dtype and fact.shape is not None else None for fact in facts}
    rank = ranks.pop() if len(ranks) == 1 else None
    if rank is None:
        return Fact(first.type)
    # The same names in each function let inference use again what it found for a caller.
    return Fact(first.type, tuple(new_size(f"input {place}, axis {axis}") for axis in range(rank)))


def callers_first(model: Model) -> list[FunctionKey]:
    """The functions, each after all those that call it."""
    return callees_first(functions_of(model))[::-1]
