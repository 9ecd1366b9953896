"""Copying a finished model into a graph under construction."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, cast

from onnxmodel.analysis import scopes
from onnxmodel.analysis.functions import function_key, functions_of
from onnxmodel.analysis.names import FreshNames
from onnxmodel.builder import functions, operands
from onnxmodel.builder.scope import State
from onnxmodel.builder.value import Value
from onnxmodel.converting import fit_to_opset
from onnxmodel.edit.editor import Editor, name_in
from onnxmodel.errors import BuildError
from onnxmodel.inference import data_types, declared, nodes
from onnxmodel.ir.graph import Graph, Node, ValueInfo
from onnxmodel.ir.model import Function, Model
from onnxmodel.ir.record import patch, replace
from onnxmodel.ir.traversal import transform, walk
from onnxmodel.ir.types import Dim, plain
from onnxmodel.ops import signatures
from onnxmodel.ops.opsets import STANDARD_DOMAINS, canonical_domain, opsets_of


def inline(state: State, model: Model, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    if not isinstance(model, Model):
        raise BuildError(f"expected a Model to inline, got {type(model).__name__}")
    chosen, kwargs = _chosen_prefix(scopes.main_graph(model), args, kwargs)
    given = _arguments(state, scopes.main_graph(model), args, kwargs)
    fits = _check_arguments(state, scopes.main_graph(model), given)
    prefix = state.fresh("inlined")
    model = fit_to_opset(model, state.opsets[""])
    _adopt_opsets(state, model)
    _adopt_devices(state, model)
    model = _without_clashing_functions(state, model, prefix)
    for function in model.functions:
        functions.register(state, _as_ours(state, function))
    graph = scopes.main_graph(model)
    translate = _symbol_translator(graph, given)
    graph = transform(graph, ValueInfo, lambda info: data_types.map_dims(info, translate))
    copy = _copy(state, graph, given, f"{prefix}/" if chosen is None else chosen)
    values = _add(state, copy, fits)
    return values[0] if len(values) == 1 else tuple(values)


def _chosen_prefix(
    graph: Graph, args: Sequence[Any], kwargs: Mapping[str, Any]
) -> tuple[str | None, Mapping[str, Any]]:
    """What the caller wants before each name, if anything was said, and the other keywords."""
    if "prefix" not in kwargs:
        return None, kwargs
    prefix = kwargs["prefix"]
    if prefix is not None and "prefix" in _input_order(graph)[len(args) :]:
        return None, kwargs
    if not isinstance(prefix, str | None):
        raise BuildError(f"a prefix must be text or None, not {prefix!r:.60}")
    return f"{prefix}/" if prefix else "", {k: v for k, v in kwargs.items() if k != "prefix"}


def _input_order(graph: Graph) -> list[str]:
    """The inputs as arguments fill them: those with a default come last."""
    optional = {tensor.name for tensor in scopes.constants(graph)}
    return sorted(dict.fromkeys(x.name for x in graph.inputs), key=optional.__contains__)


def _copy(state: State, graph: Graph, given: Mapping[str, Value], prefix: str) -> Graph:
    """The graph with no inputs, reading the given values, and with every other name prefixed."""
    unit, fresh = state.scope.unit, FreshNames()
    editor = Editor(graph, unit.values)
    editor.is_rewired = True  # by the nodes that will stand around the copy
    editor.reshell(
        editor.root,
        inputs=(),
        initializers=[t for t in graph.initializers if t.name not in given],
        sparse_initializers=[t for t in graph.sparse_initializers if t.name not in given],
        value_infos=[info for info in graph.value_infos if info.name not in given],
    )
    if missing := [key for key in editor.captured(editor.root) if key not in given]:
        raise BuildError(f"nothing in {graph.name!r} defines {scopes.listing(missing)}")
    wanted = {prefix + name_in(key) for block in editor.blocks() for key in editor.defined(block)}
    names: dict[str, str] = {}  # values that shared a name do so again, if they still can
    for block in [*editor.blocks()][::-1]:
        for key in editor.defined(block):
            if (old := name_in(key)) not in names:
                names[old] = _free_name(state, prefix + old, wanted)
            editor.rename(key, names[old])
        for step in editor.steps(block):
            if (node := editor.nodes[step]).name:
                name = fresh.like(prefix + node.name, unit.node_names)
                unit.node_names.add(name)
                editor.update(step, patch(node, name=name))
    for name, value in given.items():
        editor.rename(name, value.name)
    return cast(Graph, editor.freeze())


def _free_name(state: State, name: str, wanted: set[str]) -> str:
    """The name, or if it is in use, one like it that no other value of the copy wants."""
    if name not in state.scope.unit.values:
        return name
    while (other := state.fresh(name)) in wanted:
        pass
    return other


def _add(state: State, copy: Graph, fits: bool) -> list[Value]:
    """Add a renamed graph's contents to the current scope, and give its outputs.

    If the arguments did not fit, that has been reported, and what follows from it is not.
    """
    scope, unit = state.scope, state.scope.unit
    for tensor in scopes.constants(copy):
        state.constant(tensor, tensor.name)
    for name in (name for graph in walk(copy, Graph) for name in scopes.defined(graph)):
        unit.values.setdefault(name, None)
    context = scope.context
    nodes.finish(nodes.type_body(context, copy))
    clashes, context.clashes, context.declared = context.clashes, [], {}
    for clash in clashes[:1] if fits else ():
        state.report_shapes(f"in the inlined model, {clash.node.op_type}: {clash.reason}")
    state.warned |= {id(clash.node): clash.node for clash in clashes}
    scope.nodes += copy.nodes
    described = [x for x in copy.outputs if _has_notes(x) and unit.values.get(x.name) is None]
    scope.value_infos += {info.name: info for info in (*copy.value_infos, *described)}.values()
    annotated = {note.tensor_name for note in scope.annotations}
    for note in copy.quantization_annotations:
        if note.tensor_name not in annotated and not (context.in_function and not context.parent):
            scope.annotations.append(note)
            unit.declared.update(entry.value for entry in note.quant_parameter_tensor_names)
    results = [_result(state, info) for info in copy.outputs]
    for name in scopes.producers(copy):
        if unit.values[name] is None:
            unit.values[name] = Value(scope, name, None)
    return results


def _result(state: State, info: ValueInfo) -> Value:
    known = state.scope.unit.values.get(info.name)
    return state.define(info.name, state.scope.context.fact(info.name)) if known is None else known


def _has_notes(info: ValueInfo) -> bool:
    """Whether value info says more than inference would."""
    dims = (dim for dim in walk(info, Dim) if dim.denotation)
    return bool(
        info.doc_string or info.metadata_props or (info.type and info.type.denotation) or any(dims)
    )


def with_notes_on_outputs(graph: Graph) -> Graph:
    """Where an inlined value has become an output, move its notes there from its value info."""
    inner, names = {info.name: info for info in graph.value_infos}, set(scopes.results(graph))

    def noted(port: ValueInfo) -> ValueInfo:
        info = inner.get(port.name)
        if info is None:
            return port
        is_alike = declared.extents(info.type) == declared.extents(port.type)
        return (
            info
            if is_alike and not data_types.clash(info.type, port.type) and info.type
            else patch(info, type=port.type)
        )

    infos = [info for info in graph.value_infos if info.name not in names]
    return replace(graph, outputs=map(noted, graph.outputs), value_infos=infos)


def _as_ours(state: State, function: Function) -> Function:
    return replace(function, opset_imports=state.opsets.imports([function]))


def _without_clashing_functions(state: State, model: Model, prefix: str) -> Model:
    """If one function differs from ours of its name, all are renamed: they call each other."""
    own = functions_of(model)
    shared = (key for key in own if key in state.functions)
    if all(state.functions[key] == _as_ours(state, own[key]) for key in shared):
        return model

    def call(node: Node) -> Node:
        is_own = function_key(node) in own
        return replace(node, op_type=f"{prefix}_{node.op_type}") if is_own else node

    renamed = [replace(function, name=f"{prefix}_{function.name}") for function in model.functions]
    return transform(replace(model, functions=renamed), Node, call)


def _symbol_translator(graph: Graph, given: Mapping[str, Value]) -> Callable[[Any], Any]:
    """The model's symbols mean nothing here, except as the dimensions that they were given."""
    meanings: dict[object, Any] = {}
    for info in graph.inputs:
        if info.name in given:
            theirs, ours = declared.extents(info.type), declared.extents(given[info.name].type)
            meanings |= zip(theirs or (), ours or (), strict=False)

    def translate(dim: Any) -> Any:
        extent = plain(dim)
        if data_types.is_fixed(extent) or extent is None:
            return dim
        meaning = meanings.get(extent) if isinstance(extent, str) else None
        return replace(dim, value=meaning) if isinstance(dim, Dim) else meaning

    return translate


def _arguments(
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


def _check_arguments(state: State, graph: Graph, given: Mapping[str, Value]) -> bool:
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


def _adopt_opsets(state: State, model: Model) -> None:
    """Opsets may still differ, as long as no operator that the model uses changed in between."""
    theirs = opsets_of(model)
    used = {(canonical_domain(n.domain), n.op_type) for n in walk(model, Node)}
    for domain, op_type in sorted(used):
        if domain not in STANDARD_DOMAINS:
            state.opsets.fix(domain, theirs.get(domain))
            continue
        signature = signatures.find(domain, op_type, theirs.get(domain, 0))
        if signature is None and domain in theirs and signatures.exists(domain, op_type):
            raise BuildError(signatures.why_missing(domain, op_type, theirs[domain]))
        if signature and not state.opsets.narrow(domain, signature):
            raise BuildError(
                f"the model has opset {theirs[domain]} of {domain or 'ai.onnx'} and this graph "
                f"{state.opsets[domain]}, and {op_type} differs between them; use the same opset"
            )


def _adopt_devices(state: State, model: Model) -> None:
    for configuration in model.configurations:
        if state.configurations.setdefault(configuration.name, configuration) != configuration:
            raise BuildError(f"another device configuration is named {configuration.name!r}")
