"""`around=`: keeping the boxes near a chosen node."""

from __future__ import annotations

from collections import defaultdict

from onnxmodel.analysis.functions import function_key
from onnxmodel.analysis.reach import Links, reach
from onnxmodel.errors import BuildError
from onnxmodel.ops.signatures import nearest
from onnxmodel.views.drawing.scene import Box, Edge, Scene, path_of, segments


def named(scene: Scene, name: str) -> set[int]:
    """The boxes of the node with that name, or else of the value."""
    nodes = {n for n, box in scene.boxes.items() if box.node and box.node.name == name}
    return nodes or {n for n, box in scene.boxes.items() if name in box.values}


def under(scene: Scene, name: str) -> set[int]:
    """The boxes whose path starts with `name`. There must be some."""
    path = segments(name)
    found = {n for n, box in scene.boxes.items() if path and path_of(box)[: len(path)] == path}
    if not found:
        known = [box.node.name for box in scene.boxes.values() if box.node]
        known += [value for box in scene.boxes.values() for value in box.values]
        raise BuildError(f"no drawn node, value or path is named {name!r}{nearest(name, known)}")
    return found


def narrowed(scene: Scene, centre: set[int], radius: int) -> Scene:
    """The centre with its subgraphs and functions, and `radius` steps before and after it."""
    before, after = defaultdict(list), defaultdict(list)
    for edge in scene.edges:
        before[edge.target].append(edge.source)
        after[edge.source].append(edge.target)
    whole = reach(centre, _contents(scene), len(scene.boxes) + len(scene.frames))
    kept = reach(whole, before, radius) | reach(whole, after, radius)
    # A box in a subgraph needs the node that owns its frame.
    owners = {n: [o] for n, box in scene.boxes.items() if (o := scene.owner(box)) is not None}
    kept = reach(kept, owners, len(scene.frames))
    result = Scene({n: box for n, box in scene.boxes.items() if n in kept}, scene.frames)
    result.edges = [edge for edge in scene.edges if edge.source in kept and edge.target in kept]
    for number in list(result.boxes):
        if hidden := set(before[number]) - kept:
            result.edges.append(Edge(_rest(result, number, len(hidden)), number, dashed=True))
        if hidden := set(after[number]) - kept:
            result.edges.append(Edge(number, _rest(result, number, len(hidden)), dashed=True))
    return result


def _rest(scene: Scene, beside: int, count: int) -> int:
    """Mark a cut, so that a box does not seem to have fewer neighbours than it has."""
    return scene.add(Box((f"{count} more",), "rest", scene.boxes[beside].frame))


def _contents(scene: Scene) -> Links:
    """Links from a box to its frames, and from those to their boxes. Frame `n` is `~n`."""
    links = defaultdict(list)
    bodies = {frame.function: n for n, frame in enumerate(scene.frames) if frame.function}
    for number, frame in enumerate(scene.frames):
        if frame.owner is not None:
            links[frame.owner].append(~number)
    for number, box in scene.boxes.items():
        if box.frame is not None:
            links[~box.frame].append(number)
        if box.node and function_key(box.node) in bodies:
            links[number].append(~bodies[function_key(box.node)])
    return links
