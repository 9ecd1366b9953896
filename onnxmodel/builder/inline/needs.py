"""Taking over what an inlined model's nodes need: opsets, devices and functions."""

from __future__ import annotations

from onnxmodel.analysis.functions import function_key, functions_of
from onnxmodel.builder.scope import State
from onnxmodel.builder.tracing import functions
from onnxmodel.converting import fit_to_opset
from onnxmodel.errors import BuildError
from onnxmodel.ir.graph import Node
from onnxmodel.ir.model import Function, Model
from onnxmodel.ir.record import replace
from onnxmodel.ir.traversal import transform, walk
from onnxmodel.ops import signatures
from onnxmodel.ops.opsets import STANDARD_DOMAINS, canonical_domain, opsets_of


def adopt(state: State, model: Model, prefix: str) -> Model:
    """Return the model as the builder can hold it. Its functions may have to take the prefix."""
    model = fit_to_opset(model, state.opsets[""], state.world.table)
    _adopt_opsets(state, model)
    _adopt_devices(state, model)
    model = _without_clashing_functions(state, model, prefix)
    for function in model.functions:
        functions.register(state, _as_ours(state, function))
    return model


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
