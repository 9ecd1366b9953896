"""Matching the arguments of `GraphBuilder.inline` with the inputs of the model."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from onnxmodel.analysis import scopes
from onnxmodel.builder.calling import operands
from onnxmodel.builder.scope import State
from onnxmodel.builder.value import Value
from onnxmodel.edit import stale_shapes
from onnxmodel.errors import BuildError
from onnxmodel.inference import data_types, declared
from onnxmodel.inference.definitions import OperatorTable
from onnxmodel.inference.model_typing import type_model
from onnxmodel.ir.graph import Graph, ValueInfo
from onnxmodel.ir.model import Model
from onnxmodel.ir.record import patch
from onnxmodel.ir.sharing import each
from onnxmodel.ir.traversal import transform
from onnxmodel.ir.types import plain
from onnxmodel.ops import signatures


def chosen_prefix(
    graph: Graph, args: Sequence[Any], kwargs: Mapping[str, Any]
) -> tuple[str | None, Mapping[str, Any]]:
    """What the caller wants before each name, if anything was said, and the other keywords."""
    if "prefix" not in kwargs:
        return None, kwargs
    prefix = kwargs["prefix"]
    # The model may have an input of that name, which is still to be given.
    if prefix is not None and "prefix" in _input_order(graph)[len(args) :]:
        return None, kwargs
    if not isinstance(prefix, str | None):
        raise BuildError(f"a prefix must be text or None, not {prefix!r:.60}")
    others = {name: operand for name, operand in kwargs.items() if name != "prefix"}
    return (f"{prefix}/" if prefix else ""), others


def _input_order(graph: Graph) -> list[str]:
    """The inputs as arguments fill them: those with a default come last."""
    optional = {tensor.name for tensor in scopes.constants(graph)}
    return sorted(dict.fromkeys(x.name for x in graph.inputs), key=optional.__contains__)


def with_shapes_for(model: Model, given: Mapping[str, Value], table: OperatorTable) -> Model:
    """The model with the declared shapes that hold for these arguments."""
    defaults = [t.name for t in scopes.constants(model.graph) if t.name in given]
    model = _in_our_symbols(model, given)
    before = model.graph.inputs
    inputs = each(before, lambda x: _as_given(x, given[x.name]) if x.name in given else x)
    doubt = stale_shapes.after_new_dims(zip(before, inputs, strict=True))
    if defaults:
        # An argument takes the place of a default, from whose values shapes may have followed.
        of_defaults = stale_shapes.after_new_contents(model, type_model(model, table), defaults)
        doubt = doubt.joined(of_defaults)
    if not doubt.values:
        return model
    weights = tuple(t for t in model.graph.initializers if t.name not in given)
    model = patch(model, graph=patch(model.graph, inputs=inputs, initializers=weights))
    return _in_our_symbols(stale_shapes.renewed(model, doubt, table), given)


def _as_given(info: ValueInfo, argument: Value) -> ValueInfo:
    """An input with its argument's shape. If that has no known rank, the model's is assumed."""
    if declared.extents(argument.type) is None:
        return data_types.map_dims(info, lambda _: None)
    return patch(info, type=declared.with_shape(info.type, declared.extents(argument.type)))


def _in_our_symbols(model: Model, given: Mapping[str, Value]) -> Model:
    """Turn each symbol of the model into the size that its argument has."""
    graph, meanings = model.graph, dict[object, Any]()
    for info in graph.inputs:
        if info.name in given:
            theirs, ours = declared.extents(info.type), declared.extents(given[info.name].type)
            meanings |= zip(theirs or (), ours or (), strict=False)

    def translate(dim: Any) -> Any:
        extent = plain(dim)
        if data_types.is_fixed(extent) or extent is None:
            return dim
        meaning = meanings.get(extent) if isinstance(extent, str) else None
        return declared.with_extent(dim, meaning)

    graph = transform(graph, ValueInfo, lambda info: data_types.map_dims(info, translate))
    return patch(model, graph=graph)


def arguments(
    state: State, graph: Graph, args: Sequence[Any], kwargs: Mapping[str, Any]
) -> dict[str, Value]:
    types = {info.name: info.type for info in graph.inputs}
    optional = {tensor.name for tensor in scopes.constants(graph)}
    order = _input_order(graph)
    if len(args) > len(order):
        raise BuildError(f"the model takes {len(order)} inputs, but has {len(args)}")
    given = dict(zip(order, args, strict=False))
    for name, operand in kwargs.items():
        if name not in types:
            raise BuildError(f"the model has no input {name!r}{signatures.nearest(name, types)}")
        if name in given:
            raise BuildError(f"the input {name!r} is given twice")
        given[name] = operand
    if missing := [name for name in order if name not in given and name not in optional]:
        raise BuildError(f"the model needs the inputs {scopes.listing(missing)}")
    return {n: operands.as_value(state, x, data_types.dtype_of(types[n])) for n, x in given.items()}


def check_arguments(state: State, graph: Graph, given: Mapping[str, Value]) -> bool:
    """Report the arguments that differ from what the model declares, and say if none did."""
    types, fits = {info.name: info.type for info in graph.inputs}, True
    for name, value in given.items():
        if pair := data_types.clash(types[name], value.type):
            raise BuildError(f"input {name!r} is {pair[0]}, not {pair[1]}")
        if data_types.shapes_clash(types[name], value.type):
            message = f"input {name!r} cannot have the shape {value.shape}; see set_dims"
            state.report_shapes(message, is_stated=value._stated is not None)
            fits = False
    return fits
