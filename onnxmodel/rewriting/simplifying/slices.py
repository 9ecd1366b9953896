"""Joining two slices."""

from __future__ import annotations

from onnxmodel.inference.node_site import Site, UnknownError
from onnxmodel.operator_table.standard.slicing import cuts, is_open_end
from onnxmodel.rewriting.simplifying.base import Pass

Range = tuple[int, int, int]


def _ranges(site: Site) -> dict[int, Range]:
    """The start, the end and the step for each axis."""
    shape = site.fact(0).shape
    if shape is None and min(site.numbers(3, "axes") or [0]) < 0:
        raise UnknownError
    found: dict[int, Range] = {}
    # No axis counts from the back here unless the rank is known, so any large one will do.
    rank = 2**16 if shape is None else len(shape)
    for axis, start, end, step in cuts(site, rank):
        if not (isinstance(start, int) and isinstance(end, int) and isinstance(step, int)):
            raise UnknownError
        found[axis] = start, end, step
    return found


def _within(first: Range, second: Range) -> Range:
    """One range for two on the same axis, if both count forward from the front."""
    (start, end, step), (offset, stop, stride) = first, second
    if min(*first, *second) < 0 or step != 1 or max(start, offset) >= 2**30:
        raise UnknownError
    if is_open_end(stop):
        return start + offset, end, stride
    return start + offset, min(start + stop, end), stride


class Slices(Pass):
    operators = frozenset({"Slice"})

    def visit(self, step: int, site: Site) -> bool:
        middle = site.node.inputs[0]
        inner = self.workspace.source(middle, "Slice")
        if inner is None or not self.workspace.has_one_reader(middle):
            return False
        joined = _ranges(inner)
        for axis, later in _ranges(site).items():
            joined[axis] = _within(joined[axis], later) if axis in joined else later
        starts, ends, steps = zip(*joined.values(), strict=True)
        lists = {"starts": starts, "ends": ends, "axes": list(joined)}
        needed = None if set(steps) == {1} else steps
        return self.change(step, "Slice", inner.node.inputs[:1], **lists, steps=needed)
