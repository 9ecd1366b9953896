"""Keeping the shapes that subgraphs declare enough for a runtime, through a change."""

from __future__ import annotations

from collections.abc import Callable
from typing import cast

from onnxmodel.edit.editor import Editor
from onnxmodel.inference import declared
from onnxmodel.inference.facts import Fact
from onnxmodel.ir.graph import Graph, ValueInfo
from onnxmodel.ir.record import patch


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
