"""Typing a call of a local function, by typing its body with the call's arguments.

A model calls one function many times with like arguments, so the result is kept in the `World`.
A size that only a run of the body tells may differ from call to call. Each call therefore gets
new symbols for those that were made inside.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from onnxmodel.analysis.functions import function_key
from onnxmodel.analysis.scopes import Body
from onnxmodel.inference import operator_typing, sizes
from onnxmodel.inference.context import CallResult, Clash, Context
from onnxmodel.inference.facts import MOST_VALUES, UNKNOWN, Fact, Renewal
from onnxmodel.inference.node_site import Site
from onnxmodel.ir.graph import Node
from onnxmodel.ir.model import Function
from onnxmodel.ops.opsets import opsets_of

if TYPE_CHECKING:
    from onnxmodel.inference.nodes import Task

TypeBody = Callable[[Context, Body], "Task[list[Fact]]"]


def type_call(site: Site, given: Node, type_body: TypeBody) -> Task[list[Fact]]:
    world, call = site.context.world, site.node
    key = function_key(call)
    function = world.functions[key]
    inputs = [_passed(fact, world.effort) for fact in site.facts]
    are_given = tuple(map(bool, call.inputs))
    arguments = key, call.attributes, are_given, *(fact.key() for fact in inputs)
    if arguments not in world.calls:
        # A function that calls itself has no answer, and past twice the allowance none is sought.
        if key in world.running or world.effort > 2:
            return [UNKNOWN] * len(call.outputs)
        body, mark = body_context(site.context, function, call, inputs), sizes.moment()
        world.running.add(key)
        try:
            facts = yield from type_body(body, function)
        finally:
            world.running.remove(key)
        clash = _first_clash(body, function)
        world.calls[arguments] = CallResult(facts, clash, mark, body.holds_a_frail_node())
    facts, clash, mark, is_frail = world.calls[arguments]
    if is_frail:
        site.context.frail.append(given)
    if clash:
        operator_typing.refuse(site, given, clash.reason, is_of_types=clash.is_of_types)
    # A call that is not valid may have more outputs than its function.
    facts = [*map(Renewal(mark).fact, facts), *[UNKNOWN] * len(call.outputs)]
    return facts[: len(call.outputs)]


def body_context(outer: Context, function: Function, call: Node, inputs: list[Fact]) -> Context:
    """The scope of a function's body, for a call whose own references are resolved."""
    references = {a.name: a for a in (*function.attribute_defaults, *call.attributes)}
    body = outer.of_function(opsets_of(function) or outer.opsets, references)
    body.facts = dict(zip(function.inputs, inputs, strict=False))
    passed = {name for name, given in zip(function.inputs, call.inputs, strict=False) if given}
    body.absent = frozenset(function.inputs) - passed
    body.facts |= dict.fromkeys(body.absent, UNKNOWN)
    return body


def _passed(fact: Fact, effort: float) -> Fact:
    """Less is passed in where that lets calls share their work."""
    if effort > 1:
        return Fact(fact.type)
    if fact.tensor and fact.tensor.size > MOST_VALUES:  # each layer passes weights of its own
        return Fact(fact.type, fact.shape)
    return fact


def _first_clash(body: Context, function: Function) -> Clash | None:
    """One clash stands for the call. It names the innermost node, however deep that is."""
    if not body.clashes:
        return None
    clash = next((clash for clash in body.clashes if clash.is_of_types), body.clashes[0])
    if function_key(clash.node) in body.world.functions:
        return clash
    return clash._replace(reason=f"{clash.node.op_type}: {clash.reason}, in {function.name!r}")
