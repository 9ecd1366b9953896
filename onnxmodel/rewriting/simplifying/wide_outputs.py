"""Nodes with many outputs, which would take quadratic time to rename one output at a time."""

from __future__ import annotations

from onnxmodel.edit.workspace import Workspace
from onnxmodel.ir.record import patch

WIDE = 64  # outputs


def settle_outputs(workspace: Workspace, step: int, drops_copies: bool) -> None:
    """Rename all at once what can be now, and pin the outputs for the rest of the round.

    A pass that wants to rename one of them leaves an `Identity`, which the next round drops.
    """
    if drops_copies:
        _drop_copies(workspace, step)
    workspace.pinned.update(filter(None, workspace.editor.nodes[step].outputs))


def _drop_copies(workspace: Workspace, step: int) -> None:
    editor, node = workspace.editor, workspace.editor.nodes[step]
    names: dict[str, str] = {}
    for key in node.outputs:
        if key and key not in workspace.pinned and (copy := _pinned_copy(workspace, key)):
            workspace.take_out(workspace.producers[copy])
            editor.redirect(key, copy)
            names[key] = copy
    if names:
        workspace.update(step, patch(node, outputs=tuple(names.get(x, x) for x in node.outputs)))


def _pinned_copy(workspace: Workspace, key: str) -> str:
    """An output of the same graph that an `Identity` makes of a value, if there is one."""
    editor = workspace.editor
    for reader in editor.readers(key):
        node = editor.nodes[reader]
        is_copy = (
            node.op_type == "Identity"
            and workspace.site(reader).is_standard
            and len(node.outputs) == 1
        )
        is_beside = editor.homes[reader] is workspace.homes[key]
        if is_copy and is_beside and node.outputs[0] in workspace.pinned:
            return node.outputs[0]
    return ""
