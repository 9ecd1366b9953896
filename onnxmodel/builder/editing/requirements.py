"""The functions, imports and IR version of an opened model, which change only where they must."""

from __future__ import annotations

from onnxmodel.analysis import scopes
from onnxmodel.analysis.functions import called_functions, function_key, functions_of
from onnxmodel.builder.scope import State
from onnxmodel.converting.ir_version import with_ir_version
from onnxmodel.ir.graph import Node, ValueInfo
from onnxmodel.ir.metadata import OpsetImport
from onnxmodel.ir.model import Function, Model
from onnxmodel.ir.record import patch, replace
from onnxmodel.ir.sharing import changed, shared
from onnxmodel.ir.traversal import walk
from onnxmodel.ir.types import TensorType
from onnxmodel.ops.ir_versions import FREE_INITIALIZERS_SINCE, lists_initializers, lowest_ir_version
from onnxmodel.ops.opsets import OPSET_IMPORTS_SINCE, canonical_domain, opsets_of


def with_requirements(state: State, given: Model, model: Model) -> Model:
    """`model` is `given` with edited graphs."""
    model = changed(
        model,
        functions=shared(given.functions, _functions(state, given, model)),
        configurations=shared(given.configurations, state.configurations.values()),
    )
    if model is given:
        return given
    added = _new_imports(state, given, model)
    if added:
        implied = [OpsetImport(*pair) for pair in opsets_of(given).items()]
        model = replace(model, opset_imports=[*(given.opset_imports or implied), *added])
    if lists_initializers(given.ir_version):
        # So old a version needs each constant listed as an input, unless it is raised anyway.
        listed = _with_new_constants_listed(given, model)
        if _ir_version(given, listed, added) < FREE_INITIALIZERS_SINCE:
            model = listed
    return with_ir_version(model, _ir_version(given, model, added))


def _new_imports(state: State, given: Model, model: Model) -> list[OpsetImport]:
    missing = _domains(model) - opsets_of(given).keys()
    if missing:
        missing -= _domains(given)  # an import that the model always lacked is not ours to add
    for domain in missing:
        state.opsets.fix(domain, None)
    return [OpsetImport(domain, state.opsets[domain]) for domain in sorted(missing)]


def _domains(model: Model) -> set[str]:
    called = {node.domain for node in walk(model, Node)}
    return set(map(canonical_domain, called | {function.domain for function in model.functions}))


def _functions(state: State, given: Model, model: Model) -> list[Function]:
    """The model's own, but for those that edits left uncalled, and then the new ones."""
    graph, own = scopes.main_graph(model), functions_of(given)
    new = [
        replace(function, opset_imports=state.opsets.imports([function]))
        for function in state.generics.needed_functions(graph)
        if function_key(function) not in own
    ]
    # A function that nothing called to begin with is kept, and so is all that it calls.
    before = called_functions([given.graph, *given.training_infos], own)
    idle = [function for key, function in own.items() if key not in before]
    after = called_functions([graph, *model.training_infos, *idle, *new], own)
    unused = before.keys() - after.keys()
    return [*(x for x in model.functions if function_key(x) not in unused), *new]


def _with_new_constants_listed(given: Model, model: Model) -> Model:
    graph = scopes.main_graph(model)
    known = {*scopes.given(scopes.main_graph(given)), *(info.name for info in graph.inputs)}
    new = [t for t in graph.initializers if t.name not in known]
    ports = [ValueInfo(t.name, TensorType(t.dtype, t.shape)) for t in new]
    return patch(model, graph=replace(graph, inputs=[*graph.inputs, *ports])) if new else model


def _ir_version(given: Model, model: Model, added: list[OpsetImport]) -> int:
    """Only what is new counts, since many a model has a version older than its opsets."""
    after = lowest_ir_version(patch(model, opset_imports=tuple(added)))
    if after <= given.ir_version:
        return given.ir_version
    before = lowest_ir_version(patch(given, opset_imports=()))
    for_contents = after if after > before else 0
    for_imports = OPSET_IMPORTS_SINCE if added else 0
    return max(given.ir_version, for_contents, for_imports)
