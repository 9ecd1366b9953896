"""Finding the local function that a node calls."""

from __future__ import annotations

import graphlib
from collections.abc import Iterable, Mapping
from typing import Any

from onnxmodel.analysis import scopes
from onnxmodel.errors import BuildError
from onnxmodel.ir.graph import Node
from onnxmodel.ir.model import Function, Model
from onnxmodel.ir.traversal import walk

FunctionKey = tuple[str, str, str]


def function_key(item: Function | Node) -> FunctionKey:
    """What a function is known by, and what a node calls it by."""
    return item.domain, item.name if isinstance(item, Function) else item.op_type, item.overload


def functions_of(model: Model) -> dict[FunctionKey, Function]:
    return {function_key(function): function for function in model.functions}


def called_functions(
    users: Iterable[Any], functions: Mapping[FunctionKey, Function]
) -> dict[FunctionKey, Function]:
    """The functions that the nodes in `users` call, directly or not."""
    found: dict[FunctionKey, Function] = {}
    pending = list(users) if functions else []
    while pending:
        for key in map(function_key, walk(pending.pop(), Node)):
            if key in functions and key not in found:
                found[key] = functions[key]
                pending.append(found[key])
    return found


def callees_first(functions: Mapping[FunctionKey, Function]) -> list[FunctionKey]:
    """The functions, each after all those that it calls.

    Raises:
        BuildError: Some call themselves, directly or not.
    """
    callees = {
        key: [inner for inner in map(function_key, walk(function, Node)) if inner in functions]
        for key, function in functions.items()
    }
    try:
        return list(graphlib.TopologicalSorter(callees).static_order())
    except graphlib.CycleError as error:
        names = scopes.listing(name for _, name, _ in error.args[1])
        raise BuildError(f"the functions {names} call themselves") from None
