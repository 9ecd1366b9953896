"""Dependencies among an editor's nodes, with errors that a user can read."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from onnxmodel.analysis import scopes
from onnxmodel.analysis.order import CycleError, dependency_order
from onnxmodel.edit.editor.blocks import Block, name_in
from onnxmodel.edit.editor.core import Editor
from onnxmodel.errors import BuildError
from onnxmodel.ir.graph import Node


def needed_steps(
    editor: Editor, block: Block, roots: Iterable[int], made: Mapping[str, int]
) -> list[int]:
    """The steps `roots` and those of `made` that they need, in an order in which they can run."""
    try:
        return dependency_order(roots, editor.reads, made)
    except CycleError as cycle:
        names = scopes.listing(map(name_in, cycle.names))
        message = f"the values {names} form a cycle in {block.given.name!r}"
        raise BuildError(message, node=editor.nodes[made[cycle.names[0]]]) from None


def refuse_missing(editor: Editor) -> None:
    if missing := editor.captured(editor.root):
        message = f"nothing in {editor.root.given.name!r} defines {scopes.listing(missing)}"
        raise BuildError(message, node=first_reader(editor, missing[0]))


def first_reader(editor: Editor, key: str) -> Node | None:
    return next((editor.nodes[step] for step in editor.readers(key)), None)
