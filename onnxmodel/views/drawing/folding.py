"""`depth=`: one box for the nodes whose names start with the same path."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence

from onnxmodel.views import text
from onnxmodel.views.drawing.scene import Box, Edge, Scene, path_of

_Module = tuple[int | None, tuple[str, ...]]  # a frame, and a path in it
_MOST_OPERATORS = 3


def folded(scene: Scene, depth: int, spared: Collection[int]) -> tuple[Scene, dict[int, int]]:
    """The folded scene, and the box in it that stands for each box of the old one."""
    modules = _modules(scene, depth, _with_owners(scene, spared))
    stand_in = _stand_ins(scene, modules)
    members = defaultdict(list)
    for number, box in scene.boxes.items():
        members[stand_in.get(number, number)].append(box)
    boxes = {number: box for number, box in scene.boxes.items() if number in members}
    for (frame, path), (first, *_) in modules.items():
        if first in members:  # or else the module is in a subgraph that is folded away
            boxes[first] = Box(("/".join(path), *_counts(members[first])), "folded", frame)
    result = Scene(boxes, scene.frames, list(_moved_edges(scene, stand_in)))
    return result, {number: stand_in.get(number, number) for number in scene.boxes}


def _stand_ins(scene: Scene, modules: Mapping[_Module, list[int]]) -> dict[int, int]:
    """For each box that is folded, the first of its module. A subgraph goes with its node."""
    stand_in = {number: members[0] for members in modules.values() for number in members}
    for number, box in scene.boxes.items():
        if (owner := scene.owner(box)) in stand_in:
            stand_in[number] = stand_in[owner]
    return stand_in


def _moved_edges(scene: Scene, stand_in: Mapping[int, int]) -> Iterator[Edge]:
    """The edges, without those inside a folded box and those that folding has made alike."""
    seen = set()
    for edge in scene.edges:
        source, target = (stand_in.get(end, end) for end in (edge.source, edge.target))
        moved = edge._replace(source=source, target=target)
        is_untouched = edge.source not in stand_in and edge.target not in stand_in
        if is_untouched or (source != target and moved not in seen):
            seen.add(moved)
            yield moved


def _with_owners(scene: Scene, numbers: Collection[int]) -> set[int]:
    found = set(numbers)
    for number, box in reversed(scene.boxes.items()):
        if number in found and (owner := scene.owner(box)) is not None:
            found.add(owner)
    return found


def _modules(scene: Scene, depth: int, spared: set[int]) -> dict[_Module, list[int]]:
    """The boxes to fold together. Folding a module of one node would only hide that node."""
    paths = {n: (box.frame, path_of(box)) for n, box in scene.boxes.items() if n not in spared}
    # A module with nodes of its own and only plain parts, as embeddings are, reads best whole.
    with_nodes = {(frame, path) for frame, path in paths.values() if 0 < len(path) == depth - 1}
    deep = {(frame, path[: depth - 1]) for frame, path in paths.values() if len(path) > depth}
    with_parts = {(frame, path[:-1]) for frame, path in paths.values() if len(path) == depth}
    whole = (with_nodes & with_parts) - deep
    modules = defaultdict(list)
    for number, (frame, path) in paths.items():
        if (frame, path[: depth - 1]) in whole:
            modules[frame, path[: depth - 1]].append(number)
        elif len(path) >= depth:
            modules[frame, path[:depth]].append(number)
    return {module: numbers for module, numbers in modules.items() if len(numbers) > 1}


def _counts(boxes: Sequence[Box]) -> tuple[str, str]:
    nodes = [box.node for box in boxes if box.node]
    # Products and convolutions tell what a module is for, however many reshapes surround them.
    layers = [box.node for box in boxes if box.node and box.family == "layer"]
    common = Counter(map(text.operator, layers or nodes)).most_common(_MOST_OPERATORS)
    listed = ", ".join(f"{count} {operator}" for operator, count in common)
    is_all = sum(count for _, count in common) == len(nodes)
    return f"{len(nodes)} nodes", listed if is_all else f"{listed}, ..."
