"""Joining two casts, where the first loses nothing."""

from __future__ import annotations

from onnxmodel.inference.node_site import Site
from onnxmodel.ir.data_types import DataType, facts_of
from onnxmodel.ir.record import patch
from onnxmodel.rewriting.simplifying.base import Pass

# The bits of a float's significand and of its exponent.
_FLOATS = {
    DataType.BFLOAT16: (8, 8),
    DataType.FLOAT16: (11, 5),
    DataType.FLOAT: (24, 8),
    DataType.DOUBLE: (53, 11),
}


def _is_ordinary(dtype: DataType) -> bool:
    is_integer = facts_of(dtype).is_integer and dtype.bits >= 8
    return is_integer or dtype in _FLOATS or dtype is DataType.BOOL


def _is_exact(source: DataType, target: DataType) -> bool:
    """Whether every value of one type is a value of the other."""
    if source in (target, DataType.BOOL):
        return True
    if target is DataType.BOOL:
        return False
    if source in _FLOATS:
        return target in _FLOATS and all(map(int.__le__, _FLOATS[source], _FLOATS[target]))
    is_signed = facts_of(source).kind == "int"
    digits = source.bits - is_signed
    if target in _FLOATS:
        return digits <= _FLOATS[target][0]
    has_sign = facts_of(target).kind == "int"
    return has_sign >= is_signed and digits <= target.bits - has_sign


class Casts(Pass):
    operators = frozenset({"Cast", "CastLike"})

    def visit(self, step: int, site: Site) -> bool:
        workspace, node = self.workspace, site.node
        middle, target = site.fact(0).dtype, workspace.fact(node.outputs[0]).dtype
        if target is None or not _is_ordinary(target):
            return False
        if node.op_type == "CastLike":  # which keeps its second input alive for the type alone
            workspace.change(step, "Cast", node.inputs[:1], to=int(target))
            return True
        inner = workspace.source(node.inputs[0], "Cast")
        source = inner.fact(0).dtype if inner else None
        if not (inner and source and middle and _is_ordinary(source) and _is_ordinary(middle)):
            return False
        # An integer out of range wraps round, but as a float it has no defined result.
        may_overflow = facts_of(target).is_integer and not _is_exact(source, target)
        becomes_float = middle in _FLOATS and source not in _FLOATS
        if not _is_exact(source, middle) or (may_overflow and becomes_float):
            return False
        workspace.update(step, patch(node, inputs=inner.node.inputs))
        return True
