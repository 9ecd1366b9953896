"""Finding the local function that a node calls."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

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
