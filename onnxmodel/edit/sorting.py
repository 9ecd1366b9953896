"""Putting nodes in an order in which they can run."""

from __future__ import annotations

from onnxmodel.analysis.scopes import Editable
from onnxmodel.edit.editor import Editor, edit_all, needed_steps, refuse_missing


def sort(obj: Editable) -> Editable:
    """Order the nodes of every graph and function so that each comes after those it needs.

    Nodes that are in order stay as they are. If any move, a subgraph's value is renamed where
    an outer value of its name could be made before it.

    Args:
        obj: A model, a graph or a function.

    Returns:
        The same with its nodes in order.

    Raises:
        BuildError: There is a cycle, or a value that nothing defines.

    Examples:
        >>> nodes = [om.Node("Relu", ["h"], ["y"]), om.Node("Neg", ["x"], ["h"])]
        >>> graph = om.Graph(nodes, inputs=[om.ValueInfo("x")], outputs=[om.ValueInfo("y")])
        >>> [node.op_type for node in om.sort(graph).nodes]
        ['Neg', 'Relu']
    """
    return edit_all(obj, _sort)


def _sort(editor: Editor) -> None:
    refuse_missing(editor)
    for block in editor.blocks():
        order = needed_steps(editor, block, editor.steps(block), editor.made_in(block))
        editor.arrange(block, order)
