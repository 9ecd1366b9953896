"""Typing a node in its context, and through that a whole body.

A node with a subgraph, or a call of a function, leads to more nodes. Functions can nest far
deeper than Python's stack, so that work is done by generators: a `Task` yields the task whose
result it needs, and `finish` keeps the stack.
"""

from __future__ import annotations

from collections.abc import Generator, Iterable, Sequence
from typing import Any, TypeAlias, TypeVar

from onnxmodel.analysis import scopes
from onnxmodel.analysis.functions import function_key
from onnxmodel.analysis.order import CycleError, dependency_order
from onnxmodel.analysis.scopes import Body
from onnxmodel.errors import BuildError, join_path
from onnxmodel.inference import calls, control, data_types, declared, operator_typing, sizes
from onnxmodel.inference.context import Clash, Context
from onnxmodel.inference.definitions import Definition
from onnxmodel.inference.facts import UNKNOWN, Fact
from onnxmodel.inference.node_site import Site
from onnxmodel.ir.graph import Graph, Node, ValueInfo

T = TypeVar("T")
Task: TypeAlias = Generator["Task[Any]", Any, T]


def type_node(context: Context, node: Node, definition: Definition | None = None) -> list[Fact]:
    """The facts of a node's outputs. What clashes is added to `context.clashes`.

    `definition` spares looking it up, for a caller that has it.
    """
    started = _start(context, node, -1, definition)
    return started if isinstance(started, list) else finish(started)


def finish(task: Task[T]) -> T:
    """Run a task to its result, and with it each task that it yields."""
    stack: list[Task[Any]] = [task]
    result: Any = None
    while stack:
        try:
            stack.append(stack[-1].send(result))
            result = None
        except StopIteration as done:
            stack.pop()
            result = done.value
    return result  # type: ignore[no-any-return]


def _start(
    context: Context, node: Node, index: int, definition: Definition | None = None
) -> list[Fact] | Task[list[Fact]]:
    """The facts at once for a plain operator, or else the task that finds them."""
    world, typed = context.world, node
    if context.in_function:
        try:
            typed = context.resolved(world.watch(context, node) if world.watch else node)
        except BuildError as error:
            context.clashes.append(Clash(node, "", str(error), is_of_types=True))
            return [UNKNOWN] * len(node.outputs)
    definition = definition or context.definition(typed)
    site = Site(context, typed, definition, list(map(context.fact, typed.inputs)))
    if definition is None and function_key(node) in world.functions:
        return calls.type_call(site, node, type_body)
    if definition and definition.control:
        return control.type_control(definition.control, site, node, index, type_body)
    return operator_typing.type_operator(site, node)


def type_body(context: Context, body: Body) -> Task[list[Fact]]:
    """Type a body's nodes, and give its results. The context already has what it is given."""
    context.world.count_visit(body)
    infos = (*body.value_infos, *body.outputs) if isinstance(body, Graph) else body.value_infos
    context.declared = {info.name: info for info in infos if info.type}
    clashes = context.clashes
    for index in _running_order(context, body):
        node, mark, found = body.nodes[index], sizes.moment(), len(clashes)
        started = _start(context, node, index)
        facts = started if isinstance(started, list) else (yield started)
        if len(clashes) == found:
            _record(context, node, facts, mark)
        else:  # what is declared of a node that clashes cannot be trusted
            _record(context, node, facts, None)
        if len(clashes) > found:  # `_record` may have added one
            clashes[found:] = _placed(clashes[found:], f"nodes[{index}]")
    return [context.fact(name) for name in scopes.results(body)]


def _record(context: Context, node: Node, facts: Sequence[Fact], mark: int | None) -> None:
    """Enter a node's outputs. With a `mark` from before it was typed, declarations fill in."""
    for place, name in enumerate(node.outputs):
        if name:
            fact = facts[place] if place < len(facts) else UNKNOWN
            if mark is not None and (info := context.declared.get(name)):
                fact = _as_declared(context, node, fact, info, mark)
            context.facts[name] = fact


def _as_declared(context: Context, node: Node, fact: Fact, info: ValueInfo, mark: int) -> Fact:
    # Runtimes overlook a wrong declared shape, but not a wrong type. One function's value info
    # cannot fit each of its calls.
    if not context.in_function and (pair := data_types.clash(fact.type, info.type)):
        reason = f"it makes {info.name!r} as {pair[0]}, which is declared as {pair[1]}"
        context.clashes.append(Clash(node, "", reason, is_of_types=True))
    return declared.filled_in(context, fact, info, mark)


def _placed(clashes: Iterable[Clash], step: str) -> list[Clash]:
    return [clash._replace(path=join_path(step, clash.path)) for clash in clashes]


def _running_order(context: Context, body: Body) -> Iterable[int]:
    standing = range(len(body.nodes))
    if context.world.is_sorted:
        return standing
    try:
        return dependency_order(
            standing, lambda index: scopes.reads(body.nodes[index]), scopes.producers(body)
        )
    except CycleError:
        return standing
