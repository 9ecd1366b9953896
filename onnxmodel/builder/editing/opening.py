"""Teaching a new builder all that a model has."""

from __future__ import annotations

from onnxmodel.analysis import scopes
from onnxmodel.analysis.functions import functions_of
from onnxmodel.builder.editing.draft import Draft
from onnxmodel.builder.scope import State
from onnxmodel.builder.value import Value
from onnxmodel.inference.facts import UNKNOWN
from onnxmodel.inference.model_typing import given_facts
from onnxmodel.ir.graph import ValueInfo
from onnxmodel.ir.model import Model
from onnxmodel.ops.opsets import opsets_of


def opened(state: State, model: Model, inputs: dict[str, ValueInfo]) -> Draft:
    """A draft of the model. No node is typed yet, so no tensor is read."""
    state.opsets.adopt(opsets_of(model))
    state.functions.update(functions_of(model))
    state.configurations.update((x.name, x) for x in model.configurations)
    draft, main = Draft(state, model, inputs), state.main
    editor, unit = draft.wiring.editor, main.unit
    inputs.update((info.name, info) for info in draft.graph.inputs)
    unit.node_names.update(node.name for node in editor.nodes)
    for block in editor.blocks():
        if block is not editor.root:
            unit.values.update(dict.fromkeys(scopes.defined(block.given)))
    given = given_facts(state.world, draft.graph, draft.variables(), model.ir_version)
    for name, fact in given.items():
        state.define(name, fact, inputs[name].type if name in inputs else None)
    for name, step in editor.made_in(editor.root).items():
        main.context.facts[name], state.stale[name] = UNKNOWN, step
        unit.values[name] = Value(main, name, None)
    return draft
