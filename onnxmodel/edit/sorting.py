"""Putting nodes in an order in which they can run."""

from __future__ import annotations

from collections.abc import Iterable

from onnxmodel.analysis import scopes
from onnxmodel.analysis.scopes import B, Body, Editable
from onnxmodel.errors import BuildError
from onnxmodel.ir.graph import Graph
from onnxmodel.ir.model import Function, Model
from onnxmodel.ir.record import replace
from onnxmodel.ir.traversal import transform

_OPEN, _DONE = 1, 2


def dependency_order(body: Body, roots: Iterable[int], made: dict[str, int]) -> list[int]:
    """The nodes `roots` and all that they need, each after the nodes that it reads from."""
    nodes, state = body.nodes, bytearray(len(body.nodes))
    order: list[int] = []
    stack: list[int] = []
    for root in roots:
        stack.append(root)
        while stack:
            index = stack.pop()
            if index < 0:  # pushed when the node was opened, so all that it needs is done
                state[~index] = _DONE
                order.append(~index)
            elif not state[index]:
                state[index] = _OPEN
                stack.append(~index)
                for name in reversed(scopes.reads(nodes[index])):
                    source = made.get(name)
                    if source is not None and state[source] != _DONE:
                        if state[source]:
                            raise _cycle(body, [~i for i in stack if i < 0], source, made)
                        stack.append(source)
    return order


def _cycle(body: Body, path: list[int], start: int, made: dict[str, int]) -> BuildError:
    ring = path[path.index(start) :]
    names = [
        next(name for name in scopes.reads(body.nodes[reader]) if made.get(name) == source)
        for reader, source in zip(ring, [*ring[1:], start], strict=True)
    ]
    return BuildError(f"the values {scopes.listing(names[::-1])} form a cycle in {body.name!r}")


def refuse_missing(body: Body) -> None:
    if missing := scopes.captured(body):
        raise BuildError(f"nothing in {body.name!r} defines {scopes.listing(missing)}")


def sorted_body(body: B) -> B:
    order = dependency_order(body, range(len(body.nodes)), scopes.producers(body))
    if all(place == index for place, index in enumerate(order)):
        return body
    return replace(body, nodes=[body.nodes[index] for index in order])


def sort(obj: Editable) -> Editable:
    """Order the nodes of every graph and function so that each comes after those it needs.

    Nodes that are in order stay as they are.

    Raises:
        BuildError: There is a cycle, or a value that nothing defines.
    """
    for body in (scopes.body_of(obj), *(obj.functions if isinstance(obj, Model) else ())):
        refuse_missing(body)
    return transform(transform(obj, Graph, sorted_body), Function, sorted_body)
