"""Joining two transposes."""

from __future__ import annotations

from collections.abc import Sequence

from onnxmodel.inference.node_site import Site
from onnxmodel.rewriting.simplifying.base import Pass


def order_of(transpose: Site) -> Sequence[int]:
    return transpose.get("perm") or range(len(transpose.shape(0)))[::-1]


class Transposes(Pass):
    operators = frozenset({"Transpose"})

    def visit(self, step: int, site: Site) -> bool:
        return join_transposes(self, step, site)


def join_transposes(caller: Pass, step: int, site: Site) -> bool:
    inner = caller.workspace.source(site.node.inputs[0], "Transpose")
    if inner is None:
        return False
    first, second, data = order_of(inner), order_of(site), inner.node.inputs[0]
    if sorted(first) != sorted(second):
        return False
    order = [first[axis] for axis in second]
    if order == sorted(order) and caller.replace(site.node.outputs[0], data):
        return True
    caller.workspace.change(step, "Transpose", [data], perm=order or None)
    return True
