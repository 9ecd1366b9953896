"""Counting bytes, so that folding does not make a file larger."""

from __future__ import annotations

import collections

from onnxmodel.codec.size import binary_size
from onnxmodel.edit.workspace import Workspace
from onnxmodel.files.system.scratch import Scratch
from onnxmodel.ir.elements import storage
from onnxmodel.ir.graph import Node
from onnxmodel.ir.record import Message
from onnxmodel.ir.tensor import Tensor
from onnxmodel.ir.traversal import walk

SLACK = 4096
"""The most by which one change may exceed what it frees, out of what others have saved."""
_OVERHEAD = 16  # bytes for a tensor's type, shape and framing
_LARGEST_CONE = 64  # nodes


def stored_size(obj: Message) -> int:
    """The bytes in the model's file and in its data files."""
    return binary_size(obj) + sum(t.nbytes for t in walk(obj, Tensor) if t.data_location)


class SizeBudget:
    """What lasts from round to round: the bytes that have been saved, and work on weights."""

    def __init__(self, credit: int) -> None:
        """`credit` may be spent in the hope that later changes make up for it."""
        self.credit, self.has_borrowed = credit, False
        self.scratch = Scratch()
        self._digests: dict[int, tuple[Tensor, str]] = {}
        self._saved = 0
        self._added: list[Node | Tensor] = []
        self._removed: list[Node | Tensor] = []

    def open(self, workspace: Workspace) -> None:
        self._workspace = workspace
        workspace.added, workspace.removed = self._added, self._removed

    def digest(self, tensor: Tensor) -> str:
        if id(tensor) not in self._digests:
            self._digests[id(tensor)] = tensor, storage.raw_values(tensor).digest("sha256")
        return self._digests[id(tensor)][1]

    def affords(self, size: int, *steps: int, staying: int | None = None) -> bool:
        """Whether constants of this many bytes may take the place of some nodes.

        `staying` is one of them that gives up only the inputs after its first.
        """
        node = self._workspace.editor.nodes[steps[0]]
        # Most folds give a few bytes, which the node's own text outweighs with no counting.
        if size <= len(node.op_type) + len(node.name) + sum(map(len, node.inputs)):
            return True
        excess = size + _OVERHEAD - self._freed_with(steps, staying)
        return excess <= 0 or (excess <= SLACK and self._has_saved(excess))

    def _freed_with(self, steps: tuple[int, ...], staying: int | None) -> int:
        """The size of some nodes, and of all that only they need."""
        workspace, editor = self._workspace, self._workspace.editor
        doomed, lost, total = list(steps), collections.Counter[str](), 0
        for step in doomed:  # which grows as it is read
            node = editor.nodes[step]
            total += 0 if step == staying else stored_size(node)
            for key in dict.fromkeys(node.inputs[1:] if step == staying else node.inputs):
                lost[key] += 1
                if key in workspace.pinned or lost[key] < editor.count_readers(key):
                    continue
                maker = workspace.producers.get(key)
                if key in workspace.initializers:
                    total += stored_size(workspace.initializers[key])
                if maker is None or maker in doomed or len(doomed) >= _LARGEST_CONE:
                    continue
                if len(editor.nodes[maker].outputs) == 1:
                    doomed.append(maker)
        return total

    def _has_saved(self, size: int) -> bool:
        # Counting is slow, so removals are counted only as far as is needed.
        self._saved -= sum(map(stored_size, self._added))
        self._added.clear()
        while self._saved < size and self._removed:
            self._saved += stored_size(self._removed.pop())
        can_borrow = self._saved < size <= self._saved + self.credit
        self.has_borrowed |= can_borrow
        return can_borrow or self._saved >= size
