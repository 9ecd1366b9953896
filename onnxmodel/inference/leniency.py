"""Nodes that onnxruntime runs on an empty tensor, yet refuses on loading if it foresees one."""

from __future__ import annotations

from onnxmodel.inference.node_site import Site


def _joins_unlike_shapes(concat: Site) -> bool:
    """Whether two operands differ in rank, or in a number on an axis that is not joined."""
    axis = concat.node.get("axis", 1)
    shapes = [fact.shape for fact in concat.facts if fact.shape is not None]
    numbers: dict[int, int] = {}
    for shape in shapes:
        if len(shape) != len(shapes[0]):
            return True
        for place, size in enumerate(shape):
            is_joined = axis in (place, place - len(shape))
            if isinstance(size, int) and not is_joined and numbers.setdefault(place, size) != size:
                return True
    return False


def _infers_beside_nothing(reshape: Site) -> bool:
    """Whether the target has a -1, and a 0 that stands for an empty axis."""
    target = reshape.fact(1).values if reshape.node.get("allowzero") else None
    return target is not None and {0, -1} <= set(target.reshape(-1).tolist())


ONLY_RUNS = {"Concat": _joins_unlike_shapes, "Reshape": _infers_beside_nothing}
"""For each such operator, whether a node is of that kind."""
