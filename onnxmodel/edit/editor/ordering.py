"""Dependencies among an editor's nodes, with errors that a user can read."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from onnxmodel.analysis import scopes
from onnxmodel.analysis.order import CycleError, dependency_order
from onnxmodel.edit.editor.blocks import Block, name_in
from onnxmodel.edit.editor.core import Editor
from onnxmodel.errors import BuildError


def needed_steps(
    editor: Editor, block: Block, roots: Iterable[int], made: Mapping[str, int]
) -> list[int]:
    """The steps `roots` and those of `made` that they need, in an order in which they can run."""
    try:
        return dependency_order(roots, editor.reads, made)
    except CycleError as cycle:
        names = scopes.listing(map(name_in, cycle.names))
        raise BuildError(f"the values {names} form a cycle in {block.given.name!r}") from None


def refuse_missing(editor: Editor) -> None:
    if missing := editor.captured(editor.root):
        name = editor.root.given.name
        raise BuildError(f"nothing in {name!r} defines {scopes.listing(missing)}")
