"""Erasing the nodes that nothing needs.

`keep_needed` goes through a whole block, and erases all that is dead. `erase_unread` starts from
the values that an edit let go of. It costs only as much as it erases, and leaves the nodes that
were dead before the edit.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence

from onnxmodel.edit.editor.blocks import Block
from onnxmodel.edit.editor.core import Editor
from onnxmodel.edit.editor.ordering import needed_steps
from onnxmodel.ir.graph import Node


def keep_needed(editor: Editor, block: Block, wanted: Iterable[str], cut: Iterable[str]) -> None:
    """Keep the nodes of a block that `wanted` needs, not looking behind the values in `cut`."""
    made = editor.made_in(block)
    for key in cut:
        made.pop(key, None)
    live = needed_steps(editor, block, [made[key] for key in wanted if key in made], made)
    present = editor.steps(block)
    if len(live) < len(present):
        editor.arrange(block, [*filter(set(live).__contains__, present)])


def erase_unread(
    editor: Editor, pending: list[str], is_needed: Callable[[str], bool]
) -> Iterator[tuple[Sequence[str], Node | None, Sequence[str]]]:
    """Erase the nodes behind those of `pending` that are not needed, and then what they read.

    Yields the keys that went, the node that made them, and what it read. A value that no node
    makes comes with `None`, and is the caller's to remove. The caller may add to `pending`.
    """
    while pending:
        if is_needed(key := pending.pop()):
            continue
        step = editor.producers.get(key)
        if step is None:
            yield [key], None, ()
        elif not any(map(is_needed, filter(None, editor.outputs(step)))):
            made, read = editor.made_by(step), editor.reads(step)
            editor.erase(step)
            pending += read
            yield made, editor.nodes[step], read
