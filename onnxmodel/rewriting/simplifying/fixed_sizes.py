"""Giving a node numbers that mean the same as the sizes that are computed for it."""

from __future__ import annotations

import numpy as np

from onnxmodel.edit.workspace import Workspace, compact
from onnxmodel.inference import sizes
from onnxmodel.inference.facts import Fact
from onnxmodel.inference.node_site import Site
from onnxmodel.inference.sizes import Size
from onnxmodel.ir.data_types import DataType
from onnxmodel.ir.record import patch
from onnxmodel.operator_table.standard.slicing import cuts
from onnxmodel.ops.special import PAST_THE_END
from onnxmodel.rewriting.simplifying.constants import is_constant
from onnxmodel.rewriting.simplifying.reshapes import fixed_target

SIZES_INPUT = {"Reshape": 1, "Expand": 1, "Slice": 2}
"""The input that may do with numbers. That of `Slice` is its ends."""


def fix_sizes(workspace: Workspace, step: int, site: Site, result: Fact) -> bool:
    """Say whether the node was changed."""
    op_type, inputs = site.node.op_type, site.node.inputs
    place = SIZES_INPUT[op_type]
    if not site.has(place) or is_constant(site.fact(place)):
        return False
    if op_type == "Reshape":
        return _fix_reshape(workspace, step, site, result)
    found = _fixed_ends(site) if op_type == "Slice" else _fixed_expansion(site)
    if not all(isinstance(number, int) for number in found):
        return False
    given = workspace.constant(compact(found) if op_type == "Expand" else _as_ends(site, found))
    workspace.update(step, patch(site.node, inputs=(*inputs[:place], given, *inputs[place + 1 :])))
    return True


def _fix_reshape(workspace: Workspace, step: int, site: Site, result: Fact) -> bool:
    if result.shape is None:
        return False
    numbers = fixed_target(site.fact(0).shape, result.shape, site)
    if numbers is None:
        return False
    workspace.change(step, "Reshape", site.node.inputs[:1], shape=numbers)
    return True


def _fixed_expansion(site: Site) -> list[Size | None]:
    """An axis that already has its size needs only a 1."""
    wanted, present = site.listed(1, "shape") or [], site.shape(0)
    aligned = [*[1] * len(wanted), *present][-len(wanted) :]
    return [1 if size == own else size for size, own in zip(wanted, aligned, strict=True)]


def _fixed_ends(site: Site) -> list[Size | None]:
    """An end that is known to reach the end of its axis needs only a large number."""
    shape = site.shape(0)
    ends: list[Size | None] = []
    for axis, _, end, step in cuts(site, len(shape)):
        reaches_the_end = end is not None and step == 1 and sizes.is_at_most(shape[axis], end)
        ends.append(PAST_THE_END if reaches_the_end else end)
    return ends


def _as_ends(site: Site, ends: list[Size | None]) -> object:
    """Ends in the type of the starts."""
    if site.fact(2).dtype is DataType.INT64:
        return ends
    return np.minimum(np.array(ends, np.int64), 2**31 - 1).astype(np.int32)
