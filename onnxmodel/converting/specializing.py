"""Copying a function for each use, where its new form depends on the attributes that it gets."""

from __future__ import annotations

from onnxmodel.analysis.functions import FunctionKey, function_key, functions_of
from onnxmodel.analysis.names import FreshNames
from onnxmodel.converting.calls import callers_first
from onnxmodel.errors import BuildError
from onnxmodel.ir.attribute import Attribute
from onnxmodel.ir.graph import Node
from onnxmodel.ir.model import Function, Model
from onnxmodel.ir.record import patch, replace
from onnxmodel.ir.traversal import transform, walk

_MOST_COPIES = 100_000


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
