"""Models of IR version 3 or older, in which each initializer must also be an input.

Such an input cannot be fed. The passes see the model at version 4, with its weights not listed,
and the weights that are left are listed again afterwards.
"""

from __future__ import annotations

from typing import cast

from onnxmodel.analysis import scopes
from onnxmodel.converting.ir_version import with_ir_version
from onnxmodel.edit.editor import Editor, edit_all
from onnxmodel.ir.graph import Graph, ValueInfo
from onnxmodel.ir.model import Model
from onnxmodel.ir.record import replace
from onnxmodel.ir.types import TensorType
from onnxmodel.ops.ir_versions import FREE_INITIALIZERS_SINCE, lists_initializers


def lists_weights(model: Model) -> bool:
    return lists_initializers(model.ir_version)


def unlisted(model: Model) -> Model:
    return with_ir_version(model, FREE_INITIALIZERS_SINCE)


def listed_again(model: Model, source: Model) -> Model:
    """The model at the IR version of `source`, with the inputs that it shares in their order."""
    model = edit_all(model, _gather_initializers)
    graph, before = scopes.main_graph(model), scopes.main_graph(source)
    old = {tensor.name: (tensor.dtype, tensor.shape) for tensor in scopes.constants(before)}
    new = {tensor.name: (tensor.dtype, tensor.shape) for tensor in scopes.constants(graph)}
    inputs = {x.name: x for x in before.inputs if old.get(x.name) in (None, new.get(x.name))}
    for name, (dtype, shape) in new.items():
        inputs.setdefault(name, ValueInfo(name, TensorType(dtype, shape)))
    # An input with notes was a value info while it was not listed.
    declared = {info.name for info in before.value_infos}
    infos = [x for x in graph.value_infos if x.name in declared or x.name not in inputs]
    graph = replace(graph, inputs=list(inputs.values()), value_infos=infos)
    return replace(model, graph=graph, ir_version=source.ir_version)


def _gather_initializers(editor: Editor) -> None:
    """Move those of subgraphs to the main graph, since a subgraph's node sets all its inputs."""
    root = editor.root.shell
    if not isinstance(root, Graph):
        return
    tensors = list(root.initializers)
    for block in editor.blocks_in(editor.root):
        own = cast(Graph, block.shell).initializers
        if block.parent and own:
            for tensor in own:
                if editor.name(tensor.name) != tensor.name:  # another value has its name
                    editor.rename(tensor.name, editor.fresh(tensor.name))
            results = scopes.results(block.shell)
            tensors += [tensor for tensor in own if tensor.name not in results]
            editor.reshell(block, initializers=[t for t in own if t.name in results])
    if len(tensors) > len(root.initializers):
        editor.reshell(editor.root, initializers=tensors)
