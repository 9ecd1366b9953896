"""Copying a function for each use, where its new form depends on what its calls give."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import cast

from onnxmodel.analysis import scopes
from onnxmodel.analysis.functions import FunctionKey, function_key, functions_of
from onnxmodel.analysis.names import FreshNames
from onnxmodel.converting.calls import callers_first, left_out
from onnxmodel.edit.editor import Editor
from onnxmodel.errors import BuildError
from onnxmodel.ir.attribute import Attribute
from onnxmodel.ir.graph import Node
from onnxmodel.ir.model import Function, Model
from onnxmodel.ir.record import patch, replace
from onnxmodel.ir.traversal import transform, walk

_MOST_COPIES = 100_000


def specialized(
    model: Model, chosen: set[FunctionKey], optional_inputs: Mapping[FunctionKey, set[str]]
) -> Model:
    """Copy some functions for each set of attributes and absent inputs, with those written in."""
    functions, order = functions_of(model), callers_first(model)
    chosen = _with_forwarders(chosen, functions, reversed(order), optional_inputs)
    copier = _Copier(functions, chosen)
    main = transform(patch(model, functions=()), Node, copier.redirected)
    done: dict[FunctionKey, list[Function]] = {}
    for key in order:  # a function's copies are all known once its callers are done
        forms = copier.copies[key] if key in chosen else [functions[key]]
        if not forms:
            raise BuildError(f"converting {key[1]!r} needs its attributes, but nothing calls it")
        done[key] = [transform(function, Node, copier.redirected) for function in forms]
    return replace(main, functions=[function for key in functions for function in done[key]])


def _with_forwarders(
    chosen: set[FunctionKey],
    functions: Mapping[FunctionKey, Function],
    callees_first: Iterable[FunctionKey],
    optional_inputs: Mapping[FunctionKey, set[str]],
) -> set[FunctionKey]:
    """Add each function that hands its own attributes or optional inputs on to a chosen one."""
    found = set(chosen)
    for key in callees_first:
        for call in walk(functions[key], Node):
            refers = any(attribute.ref_attr_name for attribute in call.attributes)
            hands_on = refers or not optional_inputs[key].isdisjoint(call.inputs)
            if hands_on and function_key(call) in found:
                found.add(key)
    return found


class _Copier:
    """Points each call of a chosen function at a copy, which it makes when first needed."""

    def __init__(self, functions: Mapping[FunctionKey, Function], chosen: set[FunctionKey]) -> None:
        self._functions = functions
        self.copies: dict[FunctionKey, list[Function]] = {key: [] for key in chosen}
        self._names: dict[tuple[FunctionKey, tuple[Attribute, ...], tuple[str, ...]], str] = {}
        self._fresh, self._taken = FreshNames(), {function.name for function in functions.values()}

    def redirected(self, call: Node) -> Node:
        key = function_key(call)
        if key not in self.copies:
            return call
        # A graph reads the names of the place where it stands, so it stays there.
        graphs = tuple(a for a in call.attributes if a.type in scopes.HOLD_GRAPHS)
        values = tuple(a for a in call.attributes if a.type not in scopes.HOLD_GRAPHS)
        use = key, values, tuple(left_out(self._functions[key], call))
        if use not in self._names:
            self._names[use] = self._copy(*use)
        return replace(call, op_type=self._names[use], attributes=graphs)

    def _copy(self, key: FunctionKey, values: tuple[Attribute, ...], absent: Iterable[str]) -> str:
        """Make a copy, and return its name. The first one keeps the function's own."""
        if len(self._names) > _MOST_COPIES:
            raise BuildError(f"converting would take over {_MOST_COPIES:,} copies of functions")
        function, copies = self._functions[key], self.copies[key]
        name = self._fresh.like(function.name, self._taken) if copies else function.name
        self._taken.add(name)
        copies.append(replace(_without(_bound(function, values), absent), name=name))
        return name


def _without(function: Function, absent: Iterable[str]) -> Function:
    """The function with nodes that leave out what the call leaves out. Its own inputs stay."""
    editor = Editor(function)
    for key in absent:
        for step in editor.readers(key):
            node = editor.nodes[step]
            inputs = ["" if each == key else each for each in node.inputs]
            while inputs and not inputs[-1] and node.op_type != "Loop":  # which counts its blanks
                inputs.pop()
            editor.update(step, patch(node, inputs=tuple(inputs)))
    return cast(Function, editor.freeze())


def _bound(function: Function, given: tuple[Attribute, ...]) -> Function:
    """The function with these attributes, and its defaults, in place of references to them."""
    values = {attribute.name: attribute for attribute in (*function.attribute_defaults, *given)}
    references = (a for a in walk(function, Attribute) if a.ref_attr_name)
    graphs = {a.ref_attr_name for a in references if a.type in scopes.HOLD_GRAPHS}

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
