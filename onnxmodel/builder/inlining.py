"""Copying a finished model into a graph under construction."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from onnxmodel.analysis import scopes
from onnxmodel.analysis.functions import function_key, functions_of
from onnxmodel.builder import functions, operands
from onnxmodel.builder.scope import State
from onnxmodel.builder.value import Value
from onnxmodel.edit.renaming import rename_everywhere
from onnxmodel.errors import BuildError
from onnxmodel.inference import data_types
from onnxmodel.ir.graph import Graph, Node
from onnxmodel.ir.model import Model
from onnxmodel.ir.record import replace
from onnxmodel.ir.traversal import transform, walk
from onnxmodel.ir.types import plain
from onnxmodel.ops import signatures
from onnxmodel.ops.opsets import STANDARD_DOMAINS, canonical_domain, opsets_of


def inline(state: State, model: Model, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    given = _arguments(state, scopes.main_graph(model), args, kwargs)
    prefix = state.fresh("inlined")
    model = _without_clashing_functions(state, model, prefix)
    graph = scopes.main_graph(model)
    _adopt_opsets(state, model)
    for function in model.functions:
        functions.register(state, replace(function, opset_imports=state.opsets.imports([function])))
    inner = dict.fromkeys(name for g in walk(graph, Graph) for name in scopes.defined(g))
    names = {name: f"{prefix}/{name}" for name in inner}
    names = {
        old: state.fresh(new) if new in state.scope.unit.values else new
        for old, new in names.items()
    }
    copy = rename_everywhere(graph, names | {old: value.name for old, value in given.items()})
    copy = transform(copy, Node, lambda n: replace(n, name=f"{prefix}/{n.name}") if n.name else n)
    state.scope.unit.values |= dict.fromkeys(names.values())
    replaced = {value.name for value in given.values()}
    for tensor in scopes.constants(copy):
        if tensor.name not in replaced:
            state.constant(tensor, tensor.name)
    state.scope.nodes += copy.nodes
    state.scope.unit.node_names.update(node.name for node in copy.nodes if node.name)
    translate = _symbol_translator(graph, given)
    known = state.scope.unit.values
    results = [known.get(info.name) for info in copy.outputs]
    values = [
        state.define(info.name, data_types.map_dims(info, translate).type)
        if value is None
        else value
        for info, value in zip(copy.outputs, results, strict=True)
    ]
    return values[0] if len(values) == 1 else tuple(values)


def _without_clashing_functions(state: State, model: Model, prefix: str) -> Model:
    own = functions_of(model)
    if all(state.functions.get(k, f).nodes == f.nodes for k, f in own.items()):
        return model

    def call(node: Node) -> Node:
        return (
            replace(node, op_type=f"{prefix}_{node.op_type}") if function_key(node) in own else node
        )

    renamed = [replace(function, name=f"{prefix}_{function.name}") for function in model.functions]
    return transform(replace(model, functions=renamed), Node, call)


def _symbol_translator(graph: Graph, given: Mapping[str, Value]) -> Callable[[Any], Any]:
    """The model's symbols mean nothing here, except as the dimensions that they were given."""
    meanings: dict[Any, Any] = {}
    for info in graph.inputs:
        if info.name in given:
            dims = zip(
                getattr(info.type, "shape", None) or (), given[info.name].shape or (), strict=False
            )
            meanings |= {plain(theirs): ours for theirs, ours in dims}

    return lambda dim: meanings.get(plain(dim)) if isinstance(plain(dim), str) else dim


def _arguments(
    state: State, graph: Graph, args: Sequence[Any], kwargs: Mapping[str, Any]
) -> dict[str, Value]:
    types = {info.name: info.type for info in graph.inputs}
    optional = {tensor.name for tensor in scopes.constants(graph)}
    order = sorted(types, key=lambda name: name in optional)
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
    values = {
        n: operands.as_value(state, x, data_types.dtype_of(types[n])) for n, x in given.items()
    }
    for name, value in values.items():
        if pair := data_types.clash(types[name], value.type):
            raise BuildError(f"input {name!r} is {pair[0]}, not {pair[1]}")
        if data_types.shapes_clash(types[name], value.type):
            raise BuildError(f"input {name!r} cannot have the shape {value.shape}; see set_dims")
    return values


def _adopt_opsets(state: State, model: Model) -> None:
    """Opsets may differ, as long as no operator that the model uses changed in between."""
    theirs = opsets_of(model)
    used = {(canonical_domain(n.domain), n.op_type) for n in walk(model, Node)}
    for domain, op_type in sorted(used):
        if domain not in STANDARD_DOMAINS:
            state.opsets.fix(domain, theirs.get(domain))
            continue
        signature = signatures.find(domain, op_type, theirs.get(domain, 0))
        if signature and not state.opsets.narrow(domain, signature):
            raise BuildError(
                f"the model has opset {theirs[domain]} of {domain or 'ai.onnx'} and this graph "
                f"{state.opsets[domain]}, and {op_type} differs between them; use the same opset"
            )
