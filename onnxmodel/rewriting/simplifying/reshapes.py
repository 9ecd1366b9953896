"""Joining nodes that change a shape but leave the elements in their order."""

from __future__ import annotations

from onnxmodel.inference import sizes
from onnxmodel.inference.definitions import Trait
from onnxmodel.inference.facts import Dims
from onnxmodel.inference.node_site import Site, UnknownError, axis_in, with_dim
from onnxmodel.ir.record import patch
from onnxmodel.rewriting.simplifying.base import Pass
from onnxmodel.rewriting.simplifying.round_trips import undo_round_trip
from onnxmodel.rewriting.simplifying.transposes import order_of
from onnxmodel.workarounds.fused_patterns import touches_quantizing


def fixed_target(source: Dims | None, target: Dims, last: Site) -> list[int] | None:
    """Numbers, with 0 and -1, by which `Reshape` gets from one shape to another at every size.

    `last` is the node that gives that shape now.
    """
    numbers = []
    for axis, size in enumerate(target):
        if isinstance(size, int) and size > 0:
            numbers.append(size)
        elif source and axis < len(source) and source[axis] == size:
            numbers.append(0)  # which copies that axis
        else:
            numbers.append(-1)
    if -1 not in numbers:
        return numbers
    # A -1 cannot be worked out beside an empty axis, so there was none beside the old one.
    listed = _listed_shape(last)
    for axis, (number, size) in enumerate(zip(numbers, target, strict=True)):
        was_beside = -1 in listed and listed[axis] != -1
        if number == 0 and not was_beside and sizes.low(size) < 1:
            return None
    return numbers if numbers.count(-1) == 1 else None


def _listed_shape(site: Site) -> list[sizes.Size | None]:
    """The target of a `Reshape` that fails with a -1 beside an empty axis, or else nothing."""
    try:
        # With `allowzero`, onnxruntime works the -1 out from the axes that are not empty.
        is_strict = site.node.op_type == "Reshape" and not site.get("allowzero")
        if not is_strict:
            return []
        return site.listed(1, "shape") or []
    except UnknownError:
        return []


def _extra_ones(short: Dims, long: Dims) -> list[int] | None:
    """The axes of size 1 that one shape has beyond another, if that is all that they differ in."""
    axes, matched = [], 0
    for axis, size in enumerate(long):
        if short[matched : matched + 1] == (size,):
            matched += 1
        elif size == 1:
            axes.append(axis)
        else:
            return None
    return axes if matched == len(short) else None


class Reshapes(Pass):
    operators = frozenset({"Transpose", "Expand", "Gather"})  # which sometimes only reshape
    traits = Trait.RESHAPES

    def visit(self, step: int, site: Site) -> bool:
        workspace, (output,) = self.workspace, site.node.outputs
        inner = workspace.source(site.node.inputs[0])
        if inner is None or not self._keeps_order(site):
            return False
        if inner.has_trait(Trait.ELEMENTWISE):
            return undo_round_trip(self, step, site)
        if not self.looks_at(inner):
            return False
        if not self._keeps_order(inner):
            return inner.node.op_type == "Gather" and self._reshape_indices(step, site, inner)
        data = inner.node.inputs[0]
        source, target = inner.fact(0).shape, workspace.fact(output).shape
        if source is not None and target is not None:
            if source == target:
                return self.replace(output, data)
            if not workspace.has_one_reader(site.node.inputs[0]) and site.node.op_type != "Reshape":
                return False
            for op_type, pair in (("Unsqueeze", (source, target)), ("Squeeze", (target, source))):
                if axes := _extra_ones(*pair):
                    return self.change(step, op_type, [data], axes=axes)
        if site.node.op_type == "Reshape" and _ignores_axes(site, source):
            workspace.update(step, patch(site.node, inputs=(data, *site.node.inputs[1:])))
            return True
        numbers = None if target is None else fixed_target(source, target, site)
        if numbers is None or not workspace.has_one_reader(site.node.inputs[0]):
            return False
        return self.change(step, "Reshape", [data], shape=numbers)

    def _reshape_indices(self, step: int, site: Site, gather: Site) -> bool:
        """A `Gather` of one index gives an axis of 1, or none, as that is a vector or a scalar."""
        workspace, middle = self.workspace, site.node.inputs[0]
        index, source = gather.scalar(1), gather.shape(0)
        if not isinstance(index, int) or not workspace.has_one_reader(middle):
            return False
        if self.editor.homes[step] is not workspace.homes[middle]:
            return False
        if touches_quantizing(workspace, step):
            return False
        axis, data = axis_in(gather.get("axis"), len(source)), gather.node.inputs[:1]
        for indices, dims in (index, ()), ([index], (1,)):
            if site.result() == with_dim(source, axis, *dims):
                return self.change(step, "Gather", data, indices=indices, axis=axis or None)
        return False

    def _keeps_order(self, site: Site) -> bool:
        op_type, before = site.node.op_type, site.fact(0).shape
        after = self.workspace.fact(site.node.outputs[0]).shape
        if site.has_trait(Trait.RESHAPES):
            return True
        if before is None or after is None:
            return False
        if op_type == "Transpose":
            moved = [axis for axis in order_of(site) if before[axis] != 1]
            return moved == sorted(moved)
        if op_type == "Gather":
            return before[site.get("axis")] == 1 and site.scalar(1) in (0, -1)
        # An `Expand` that only puts axes of size 1 in front.
        keeps_the_rest = after[len(after) - len(before) :] == before
        return keeps_the_rest and _extra_ones(before, after) is not None


def _ignores_axes(reshape: Site, source: Dims | None) -> bool:
    """Whether a `Reshape` does the same to a tensor of another shape. A 0 copies an axis."""
    if reshape.get("allowzero"):
        return True
    pairs = zip(source or (), reshape.fact(0).shape or (), strict=False)
    alike = {axis for axis, (new, present) in enumerate(pairs) if new == present}
    for axis, size in enumerate(reshape.listed(1, "shape") or ()):
        if axis not in alike and (size is None or not sizes.differs(size, 0)):
            return False
    return True
