"""Nodes in subgraphs that fail whenever they run.

A model that never runs one is sound, but a runtime refuses to load it once it can see the constant
that is at fault.
"""

from __future__ import annotations

from onnxmodel.edit.workspace import Workspace
from onnxmodel.inference.nodes import type_node
from onnxmodel.rewriting.simplifying.constants import known_values


def hiding_a_failure(workspace: Workspace) -> set[int]:
    """The steps that compute a constant for such a node, and so must stay."""
    editor, producers, found = workspace.editor, workspace.producers, set[int]()
    for step in workspace.sweep() if editor.inner else ():
        if editor.homes[step].parent and step not in editor.inner:
            computed = [key for key in editor.nodes[step].inputs if key in producers]
            makers = [producers[key] for key in computed if workspace.fact(key).has_values]
            if makers and _always_fails(workspace, step):
                found.update(makers)
    return found


def _always_fails(workspace: Workspace, step: int) -> bool:
    context, node = workspace.context, workspace.editor.nodes[step]
    type_node(context, node)
    clashes, context.clashes = context.clashes, []
    is_division = node.op_type in ("Div", "Mod")
    divisor = known_values(workspace.site(step).fact(1)) if is_division else None
    return bool(clashes) or (divisor is not None and divisor.dtype.kind in "iu" and 0 in divisor)
