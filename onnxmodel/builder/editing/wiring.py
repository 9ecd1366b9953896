"""Which node of a main graph makes and reads which value."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Iterator, Sequence

from onnxmodel.analysis import scopes
from onnxmodel.edit.editor import Block, Editor, needed_steps
from onnxmodel.ir.graph import Node
from onnxmodel.ir.model import Model


def _append(editor: Editor, names: Iterable[str], nodes: Iterable[Node]) -> list[int]:
    editor.taken.update(names)  # so that no value of a subgraph gets one of them as its key
    return [editor.insert(node, editor.root) for node in nodes]


class Wiring:
    """An editor, in which a main graph's node stands for all that its subgraphs hold.

    Attributes:
        producers: The editor's index of that name.
        passed_on: The outer values that some subgraph gives as its own outputs.
    """

    def __init__(self, model: Model) -> None:
        self.model, self.editor = model, Editor(model)
        self.producers = self.editor.producers
        self.passed_on: set[str] = set()
        self._owners: dict[Block, int] = {}
        self._additions: list[tuple[list[str], list[Node]]] = []
        self._changed: set[int] = set()
        for step in self.editor.root.order:
            self._enter(step)

    def _enter(self, step: int) -> None:
        for block in self.blocks_of(step):
            self._owners[block] = step
            self.passed_on |= {*scopes.results(block.shell)} - {*self.editor.defined(block)}

    def blocks_of(self, step: int) -> Iterator[Block]:
        for inner in self.editor.inner.get(step, ()):
            yield from self.editor.blocks_in(inner)

    def owner(self, step: int) -> int | None:
        """The main graph's node that is or holds this one; `None` for a node of training."""
        home = self.editor.homes[step]
        return step if home is self.editor.root else self._owners.get(home)

    def readers(self, key: str) -> list[int]:
        return [step for step in map(self.owner, self.editor.readers(key)) if step is not None]

    def followers(self, step: int) -> list[int]:
        return [x for key in self.editor.outputs(step) if key for x in self.readers(key)]

    def sources(self, step: int) -> list[int]:
        return [self.producers[key] for key in self.editor.reads(step) if key in self.producers]

    @functools.cached_property
    def _ranks(self) -> dict[int, int]:
        """No node ranks below one that it reads from, which bounds a search for dependencies."""
        root = self.editor.root
        order = needed_steps(self.editor, root, self.editor.steps(root), self.producers)
        return {step: rank for rank, step in enumerate(order)}

    def add(self, nodes: Sequence[Node], given: Iterable[str]) -> list[int]:
        """Append nodes. `given` has the inputs and constants that the model did not."""
        ranks = self._ranks
        names = [*given, *(name for node in nodes for name in node.outputs)]
        self._additions.append((names, [*nodes]))
        steps = _append(self.editor, names, nodes)
        for step in steps:
            ranks[step] = max((ranks[source] for source in self.sources(step)), default=-1)
            self._enter(step)
        return steps

    def erase(self, step: int) -> None:
        self.editor.erase(step)
        self._changed.add(step)

    def redirect(self, old: str, new: str, in_training: bool) -> list[int | None]:
        """Make the readers of `old` read `new`, but for those that it needs. Give their owners."""
        spared, moved = self._between(old, new), []
        for step in self.editor.readers(old):
            owner = self.owner(step)
            if owner not in spared and (in_training or owner is not None):
                moved.append(step)
        self.editor.redirect(old, new, moved)
        self._changed.update(moved)
        owners = [*map(self.owner, moved)]
        self._lift([step for step in owners if step is not None], self._rank_of(new))
        return owners

    def _rank_of(self, key: str) -> int:
        return self._ranks[self.producers[key]] if key in self.producers else -1

    def _between(self, old: str, new: str) -> set[int]:
        """The nodes that `new` depends on, as far back as one of them could read `old`."""
        ranks, found = self._ranks, set[int]()
        floor = min((ranks[step] for step in self.readers(old)), default=len(ranks))
        pending = [self.producers[new]] if new in self.producers else []
        while pending:
            step = pending.pop()
            if step not in found and ranks[step] >= floor and step != self.producers.get(old):
                found.add(step)
                pending += self.sources(step)
        return found

    def _lift(self, pending: list[int], rank: int) -> None:
        """Raise these nodes and all that follows them to `rank`, so that `_ranks` stays true."""
        while pending:
            if self._ranks[step := pending.pop()] < rank:
                self._ranks[step] = rank
                pending += self.followers(step)

    def twin(self, reserved: Iterable[str]) -> Editor:
        """An editor with the same steps and keys, which can be finished while this one goes on."""
        editor = Editor(self.model, set(reserved))
        for names, nodes in self._additions:
            _append(editor, names, nodes)
        for step in self._changed:
            editor.update(step, self.editor.nodes[step])
        for step in self._changed:
            if not self.editor.has(step):
                editor.erase(step)
        return editor
