"""Operators that keep the shape, and work along some of its axes."""

from __future__ import annotations

import numpy as np

from onnxmodel.inference.definitions import Trait
from onnxmodel.inference.facts import Array, Dims
from onnxmodel.inference.kernels import FIRST, Call, exact
from onnxmodel.inference.node_site import Site, UnknownError, axis_in
from onnxmodel.operator_table.family import Family
from onnxmodel.operator_table.standard.elementwise import same_shape

family = Family(
    """
    CumProd-26 CumSum-14 Hardmax-13 LRN-13 LogCumSumExp-29 LogSoftmax-13 LpNormalization-22
    MeanVarianceNormalization-29 ReverseSequence-28 Softmax-13 Trilu-14
    """,
)
family.mark("Hardmax", Trait.JUMPS)
family.mark("ReverseSequence Trilu", Trait.MOVES)
family.mark("CumSum", Trait.SUMS)
family.mark("LogSoftmax Softmax", Trait.SOFTMAX)
family.mark("Hardmax LpNormalization MeanVarianceNormalization Softmax", Trait.MODEST)
family.scalars("CumSum Trilu", 1)

family.rule("CumProd CumSum LRN LogCumSumExp LpNormalization MeanVarianceNormalization")(same_shape)
family.rule("ReverseSequence Trilu")(same_shape)


@family.rule("Softmax LogSoftmax Hardmax")
def _along_an_axis(site: Site) -> Dims:
    if site.since >= 13 and not any(a.ref_attr_name for a in site.node.attributes):
        axis_in(site.get("axis"), len(site.shape(0)))  # only to find a clash
    return site.shape(0)


@family.rounding("Softmax")
def _softmax(call: Call) -> Array:
    data, axis = call.arrays[0], call.site.get("axis")
    # Before opset 13 it works on all the axes from `axis` on, as if they were one.
    axes = axis if call.site.since >= 13 else tuple(range(axis % data.ndim, data.ndim))
    powers = np.exp(data - data.max(axes, keepdims=True))
    return np.asarray(powers / powers.sum(axes, keepdims=True))


@family.kernel("CumSum")
def _cumulative_sum(call: Call) -> Array:
    data, axis = call.arrays[0], int(call.arrays[1].reshape(()))
    exact.require_small_sum(data, np.abs(data.astype(np.float64)).sum(axis))
    flipped = (axis,) if call.site.get("reverse") else ()
    sums = np.flip(np.cumsum(np.flip(data, flipped), axis), flipped)
    return sums - data if call.site.get("exclusive") else sums


@family.kernel("Trilu", FIRST)
def _triangle(call: Call) -> Array:
    offset = call.site.scalar(1) if call.site.has(1) else 0
    if not isinstance(offset, int) or abs(offset) > 2**31 or call.arrays[0].ndim < 2:
        raise UnknownError
    cut = np.triu if call.site.get("upper") else np.tril
    return np.asarray(cut(call.arrays[0], offset))
