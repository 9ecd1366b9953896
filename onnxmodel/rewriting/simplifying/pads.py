"""Letting a convolution do the padding with zeros that stands before it."""

from __future__ import annotations

from onnxmodel.inference.node_site import Site, UnknownError, axes_in
from onnxmodel.ir.attribute import Attribute
from onnxmodel.ir.record import patch
from onnxmodel.rewriting.simplifying.base import Pass


class Pads(Pass):
    operators = frozenset({"Pad"})

    def visit(self, step: int, site: Site) -> bool:
        """The `Pad` goes only if all that read it can do its work."""
        workspace, data, (padded,) = self.workspace, site.node.inputs[0], site.node.outputs
        readers = self.editor.readers(padded)
        if padded in workspace.pinned or not readers or not _adds_zeros(site):
            return False
        fused, size = {}, 0
        for reader in readers:
            convolution = workspace.site(reader)
            node = convolution.node
            if reader in self.staying or not _can_pad(convolution, padded):
                return False
            added = _spatial_pads(site, len(convolution.shape(1)))
            own = convolution.get("pads") or [0] * len(added)
            pads = Attribute("pads", [a + b for a, b in zip(own, added, strict=True)])
            others = [a for a in node.attributes if a.name not in ("pads", "auto_pad")]
            fused[reader] = patch(node, inputs=(data, *node.inputs[1:]), attributes=(*others, pads))
            size += self.budget.size_of(fused[reader]) - self.budget.size_of(node)
        if not self.budget.affords(size, step, kept=[data]):
            return False
        for reader, node in fused.items():
            workspace.update(reader, node)
        return True


def _adds_zeros(pad: Site) -> bool:
    value = pad.scalar(2) if pad.has(2) else pad.get("value", 0)
    return bool(pad.get("mode") == "constant" and value == 0)


def _can_pad(site: Site, padded: str) -> bool:
    node = site.node
    if node.op_type != "Conv" or not site.is_standard or padded in node.inputs[1:]:
        return False
    # With `SAME`, what it pads follows from the size of its input.
    auto_pad: str = site.get("auto_pad")
    return auto_pad == "NOTSET" or (auto_pad == "VALID" and not site.get("pads"))


def _spatial_pads(pad: Site, rank: int) -> list[int]:
    """The pads as a convolution lists them, if nothing is cut off and only space is padded."""
    listed, amounts = pad.numbers(3, "axes"), pad.numbers(1, "pads")
    axes = axes_in(range(rank) if listed is None else listed, rank)
    if not amounts or len(amounts) != 2 * len(set(axes)) or min(amounts) < 0 or rank < 3:
        raise UnknownError
    before, after = [0] * rank, [0] * rank
    for axis, start, end in zip(axes, amounts[: len(axes)], amounts[len(axes) :], strict=True):
        before[axis], after[axis] = start, end
    if any(before[:2] + after[:2]):
        raise UnknownError
    return before[2:] + after[2:]
