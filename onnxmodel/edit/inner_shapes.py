"""Taking back what subgraphs declare, once a change outside may have made it wrong."""

from __future__ import annotations

from collections.abc import Callable
from typing import cast

from onnxmodel.edit.editor import Editor
from onnxmodel.inference.data_types import shapeless
from onnxmodel.ir.graph import Graph, ValueInfo
from onnxmodel.ir.record import patch


def without_shape(info: ValueInfo) -> ValueInfo:
    return patch(info, type=shapeless(info.type) or info.type) if info.type else info


def forget_inner_shapes(
    editor: Editor, step: int, for_ports: Callable[[ValueInfo], ValueInfo] = without_shape
) -> None:
    """Take the declared shapes out of a node's subgraphs. `for_ports` may leave them some."""
    # A loop's turn and condition keep their shapes, whatever it carries.
    fixed = 2 if editor.nodes[step].op_type == "Loop" else 0
    for block in editor.inner.get(step, ()):
        shell = cast(Graph, block.shell)
        editor.reshell(
            block,
            inputs=[*shell.inputs[:fixed], *map(for_ports, shell.inputs[fixed:])],
            outputs=[*map(for_ports, shell.outputs)],
            value_infos=[*map(without_shape, shell.value_infos)],
        )
        for inner in editor.steps(block):
            forget_inner_shapes(editor, inner, for_ports)
