"""Making one `Gemm` of a product of matrices and the bias that is added to it."""

from __future__ import annotations

from onnxmodel.inference.node_site import Site
from onnxmodel.ir.data_types import DataType
from onnxmodel.ir.record import patch
from onnxmodel.rewriting.simplifying.base import Pass
from onnxmodel.rewriting.simplifying.constants import is_constant
from onnxmodel.workarounds.fused_patterns import touches_quantizing

# Runtimes have `MatMul` for integers, but not `Gemm`.
FLOATS = DataType.FLOAT16, DataType.FLOAT, DataType.DOUBLE


class Gemms(Pass):
    operators = frozenset({"Add"})

    def visit(self, step: int, site: Site) -> bool:
        return site.since >= 7 and any(self._fuse(step, site, place) for place in (0, 1))

    def _fuse(self, step: int, site: Site, place: int) -> bool:
        """`place` is where the `Add` reads the product."""
        workspace, middle = self.workspace, site.node.inputs[place]
        if site.fact(place).dtype not in FLOATS or len(site.fact(place).shape or ()) != 2:
            return False
        product = workspace.source(middle, "MatMul", "Gemm")
        if product is None or product.has(2) or not workspace.has_one_reader(middle):
            return False
        if not _is_bias(site, 1 - place) or {len(product.shape(i)) for i in (0, 1)} != {2}:
            return False
        maker = workspace.producers[middle]
        is_beside = self.editor.homes[maker] is self.editor.homes[step]
        if not is_beside or touches_quantizing(workspace, maker):
            return False
        # It stands where the `Add` does, since the bias may be made after the product.
        fused = patch(
            product.node,
            op_type="Gemm",
            inputs=(*product.node.inputs[:2], site.node.inputs[1 - place]),
            outputs=site.node.outputs,
            attributes=tuple(a for a in product.node.attributes if a.name != "beta"),
        )
        workspace.update(step, fused)
        return True


def _is_bias(add: Site, place: int) -> bool:
    """Whether an operand leaves the product's shape as it is, and is a constant or one row.

    A residual is not taken, since runtimes fuse that with the normalization after it.
    """
    bias, product = add.shape(place), add.shape(1 - place)
    pairs = zip(bias[::-1], product[::-1], strict=False)
    fits = len(bias) <= 2 and all(size in (1, other) for size, other in pairs)
    if not fits or add.node.inputs[0] == add.node.inputs[1]:
        return False
    return len(bias) < 2 or is_constant(add.fact(place))
