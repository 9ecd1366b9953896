"""One scope of a graph that is being edited, and the keys of its values."""

from __future__ import annotations

import os
from collections import ChainMap

from onnxmodel.analysis.scopes import Body

# A key must be text that a `Node` accepts, and yet nobody's name. No mark outlives freezing, so
# results are the same on every run.
_MARK = f"\0{os.urandom(8).hex()}:"


def marked(name: str, number: int) -> str:
    return f"{name}{_MARK}{number}"


def name_in(key: str) -> str:
    """The name that a value had when the editor met it."""
    return key.partition(_MARK)[0]


class Block:
    """A main graph, a function or a subgraph.

    Attributes:
        given: The body as it came.
        shell: Its present ports, initializers and notes, under keys. Its nodes are not used.
        order: Its nodes, by step. `Editor.steps` also knows those inserted and erased.
        keys: For a subgraph, the key of each name that it defined.
        marks: The names that are not their own key here, this block's and those around it.
    """

    def __init__(self, body: Body, parent: Block | None, outer_marks: ChainMap[str, str]) -> None:
        self.given = self.shell = body
        self.parent = parent
        self.order: list[int] = []
        self.keys: dict[str, str] = {}
        self.marks: ChainMap[str, str] = outer_marks.new_child()

    def hidden_by(self, key: str) -> str | None:
        """The outer value that a value of this block hid when the block was opened."""
        name, block = name_in(key), self.parent
        while block and name not in block.keys:
            block = block.parent
        return block.keys[name] if block else None
