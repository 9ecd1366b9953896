"""Telling beforehand whether Graphviz will be slow.

Graphviz puts boxes in rows, and gives an edge a hidden point in each row that it passes. Its time
grows with those points, far faster than in line, so a few values that every layer reads cost more
than a long chain of nodes.
"""

from __future__ import annotations

from collections import defaultdict

from onnxmodel.views.drawing.scene import Scene

_SLOW_FROM = 6000  # rows passed by all edges. MiniLM has under 2,000, and takes a second.


def is_slow(scene: Scene) -> bool:
    return rows_passed(scene) >= _SLOW_FROM


def rows_passed(scene: Scene) -> int:
    """The length of all edges, in rows, in a rough layout."""
    # Boxes are numbered as their nodes run. Leaving out the few edges that lead back ends cycles.
    sources, targets = defaultdict(list), defaultdict(list)
    for edge in scene.edges:
        if edge.source < edge.target:
            sources[edge.target].append(edge.source)
            targets[edge.source].append(edge.target)
    rows: dict[int, int] = {}
    for box in sorted(scene.boxes):
        rows[box] = 1 + max((rows[source] for source in sources[box]), default=0)
    # A box sinks toward its readers where that shortens the edges, as a weight's Cast does.
    for box in reversed(rows):
        if len(targets[box]) >= max(len(sources[box]), 1):
            rows[box] = min(rows[target] for target in targets[box]) - 1
    return sum(abs(rows[edge.target] - rows[edge.source]) for edge in scene.edges)
