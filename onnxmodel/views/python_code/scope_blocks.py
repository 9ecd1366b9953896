"""The `with g.scope(...)` blocks that the names of nodes imply."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from onnxmodel.ir.graph import Node
from onnxmodel.ir.traversal import walk

_MOST_BLOCKS = 6  # beyond these the rest of a path is one scope, as Python nests only 20 blocks

Path = tuple[str, ...]


class NamedScope(NamedTuple):
    name: str
    items: list[Node | NamedScope]


def arranged(nodes: Iterable[Node], open_path: str) -> list[Node | NamedScope]:
    """The nodes in their order, with each run that shares a scope in a block."""
    depth = open_path.count("/")
    return list(_grouped([(_path(node)[depth:], node) for node in nodes], 1))


def _path(node: Node) -> Path:
    """A scope also holds for the node's subgraphs, so it is the one that all their nodes share."""
    return _shared([_own_path(inner.name) for inner in walk(node, Node)])


def _own_path(name: str) -> Path:
    parts = name.removeprefix("/").split("/")[:-1]
    return tuple(itertools.takewhile(bool, parts))


def _shared(paths: list[Path]) -> Path:
    columns = zip(*paths, strict=False)
    return tuple(parts[0] for parts in itertools.takewhile(lambda x: len(set(x)) == 1, columns))


def _grouped(placed: list[tuple[Path, Node]], level: int) -> Iterator[Node | NamedScope]:
    length = None if level == _MOST_BLOCKS else 1
    for start, group in itertools.groupby(placed, lambda pair: pair[0][:length]):
        run = list(group)
        if not start:
            yield from (node for _, node in run)
            continue
        # Scopes that hold nothing but the next one are opened at once.
        shared = _shared([path for path, _ in run])
        inside = [(path[len(shared) :], node) for path, node in run]
        yield NamedScope("/".join(shared), list(_grouped(inside, level + 1)))
