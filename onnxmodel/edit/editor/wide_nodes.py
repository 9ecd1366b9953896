"""Redirecting the inputs of a node that has thousands, one by one, in linear time."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from onnxmodel.ir.graph import Node
from onnxmodel.ir.record import patch


class LazyNodes(list[Node]):
    """An editor's nodes, in which a node is made again only when it is next looked at.

    Looking is slower than in a plain list, so an editor takes this up only once it needs it.
    """

    def __init__(self, nodes: Iterable[Node]) -> None:
        super().__init__(nodes)
        self._places: dict[int, dict[str, list[int]]] = {}  # where each step reads each key
        self._pending: dict[int, list[str]] = {}  # the inputs that a step's node does not have yet

    def is_rewiring(self, step: int) -> bool:
        return step in self._places

    def swap_input(self, step: int, old: str, new: str) -> None:
        if step not in self._pending:
            self._pending[step] = list(self[step].inputs)
        inputs = self._pending[step]
        if step not in self._places:
            self._places[step] = {}
            for place, key in enumerate(inputs):
                self._places[step].setdefault(key, []).append(place)
        moved = self._places[step].pop(old)
        self._places[step].setdefault(new, []).extend(moved)
        for place in moved:
            inputs[place] = new

    def __getitem__(self, step: Any) -> Any:
        node = super().__getitem__(step)
        if step in self._pending:
            node = patch(node, inputs=tuple(self._pending.pop(step)))
            super().__setitem__(step, node)
        return node

    def __setitem__(self, step: Any, node: Any) -> None:
        self._pending.pop(step, None)
        self._places.pop(step, None)
        super().__setitem__(step, node)

    def __iter__(self) -> Iterator[Node]:
        return map(self.__getitem__, range(len(self)))
