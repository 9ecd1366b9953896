"""Keeping the shapes that subgraphs declare true, and enough for a runtime, through a change."""

from __future__ import annotations

from collections.abc import Callable
from typing import cast

from onnxmodel.edit.editor import Editor
from onnxmodel.inference import declared
from onnxmodel.inference.data_types import shapeless
from onnxmodel.inference.facts import Fact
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


def declare_scanned_ranks(editor: Editor, fact_of: Callable[[str], Fact]) -> None:
    """Give each result of a `Scan`'s body a rank, where it has none.

    onnxruntime needs one, and may have had it from a node that has gone, such as a `Reshape`.
    """

    def with_rank(port: ValueInfo) -> ValueInfo:
        fact = fact_of(port.name)
        known = port.type or fact.type
        if fact.shape is None or known is None or declared.extents(known) is not None:
            return port
        return patch(port, type=declared.with_shape(known, [None] * len(fact.shape)))

    for step, blocks in editor.inner.items():
        if editor.nodes[step].op_type == "Scan" and editor.has(step):
            for block in blocks:
                editor.reshell(block, outputs=[*map(with_rank, cast(Graph, block.shell).outputs)])
