"""Removing what no output depends on."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from typing import cast

from onnxmodel.analysis import scopes
from onnxmodel.analysis.functions import called_functions, function_key, functions_of
from onnxmodel.analysis.scopes import Editable
from onnxmodel.edit.editor import Block, Editor, edit_all, keep_needed, refuse_missing
from onnxmodel.ir.graph import Graph
from onnxmodel.ir.model import Model
from onnxmodel.ir.record import replace


def prune(obj: Editable) -> Editable:
    """Remove the nodes, initializers, value info and functions that no output depends on.

    Subgraphs and function bodies are pruned too. Inputs stay, and so does what training uses.

    Args:
        obj: A model, a graph or a function.

    Returns:
        The same without its unused parts.

    Raises:
        BuildError: What is left has a cycle, or a value that nothing defines.

    Examples:
        >>> nodes = [om.Node("Relu", ["x"], ["y"]), om.Node("Neg", ["x"], ["unused"])]
        >>> graph = om.Graph(nodes, inputs=[om.ValueInfo("x")], outputs=[om.ValueInfo("y")])
        >>> [node.op_type for node in om.prune(graph).nodes]
        ['Relu']
    """
    pruned = edit_all(obj, _prune)
    return cast(Editable, without_unused_functions(pruned)) if isinstance(pruned, Model) else pruned


def _prune(editor: Editor) -> None:
    # Inner blocks go first, since what they stop reading may then be dead further out.
    for block in editor.blocks_in(editor.root):
        keep_live(editor, block, needed_by_training(editor) if block is editor.root else ())
    refuse_missing(editor)


def needed_by_training(editor: Editor) -> Iterator[str]:
    for info, _, algorithm in editor.training:
        yield from (entry.key for entry in (*info.initialization_bindings, *info.update_bindings))
        yield from (entry.value for entry in info.update_bindings)
        if algorithm:
            yield from editor.captured(algorithm)


def keep_live(
    editor: Editor, block: Block, also: Iterable[str] = (), cut: Collection[str] = ()
) -> None:
    """Keep what a block's outputs and `also` need, not looking behind the values in `cut`."""
    wanted = [*scopes.results(block.shell), *also]
    keep_needed(editor, block, wanted, cut)
    _drop_unused_entries(editor, block, wanted)


def _drop_unused_entries(editor: Editor, block: Block, wanted: list[str]) -> None:
    shell = block.shell
    fields = {"value_infos": "name"}  # each list, and the field by which its items name a value
    if isinstance(shell, Graph):
        fields |= {"initializers": "name", "sparse_initializers": "name"}
        fields |= {"quantization_annotations": "tensor_name"}
    if not any(getattr(shell, field) for field in fields):
        return
    used = {key for step in editor.steps(block) for key in editor.reads(step)}
    used.update(wanted, editor.made_in(block))
    if isinstance(shell, Graph):
        used.update(info.name for info in shell.inputs)
        notes = [note for note in shell.quantization_annotations if note.tensor_name in used]
        used.update(entry.value for note in notes for entry in note.quant_parameter_tensor_names)
    else:
        used.update(shell.inputs)
    for field, name in fields.items():
        kept = [item for item in getattr(shell, field) if getattr(item, name) in used]
        if len(kept) < len(getattr(shell, field)):
            editor.reshell(block, **{field: kept})


def without_unused_functions(model: Model) -> Model:
    called = called_functions(
        [scopes.main_graph(model), *model.training_infos], functions_of(model)
    )
    used = [function for function in model.functions if function_key(function) in called]
    return replace(model, functions=used) if len(used) < len(model.functions) else model
