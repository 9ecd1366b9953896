"""Plain operations on tensors, most of which the standard has taken up since."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from onnxmodel.inference.definitions import Outcome
from onnxmodel.inference.facts import Dims, Fact, new_dims
from onnxmodel.inference.node_site import ShapeError, Site, axis_in
from onnxmodel.inference.sizes import new_size
from onnxmodel.operator_table.family import Family
from onnxmodel.operator_table.runtime.borrowing import rule_of, with_facts
from onnxmodel.operator_table.standard import constants, indexing
from onnxmodel.operator_table.standard.elementwise import broadcast_shapes, same_shape
from onnxmodel.ops.opsets import MICROSOFT

family = Family(
    """
    ComplexMul-1 ComplexMulConj-1 ExpandDims-1 GatherND-1 Irfft-1 IsAllFinite-1 Pad-1 Range-1
    Rfft-1 SampleOp-1 TorchEmbedding-1 Trilu-1 Unique-1
    """,
    MICROSOFT,
)
family.uncounted("Irfft Rfft")

family.rule("SampleOp Trilu")(same_shape)
family.rule("GatherND")(rule_of(indexing.family, "GatherND"))
family.rule("IsAllFinite")(lambda site: ())


@family.rule("ComplexMul ComplexMulConj")
def _complex_product(site: Site) -> Dims:
    return broadcast_shapes(site.shape(0), site.shape(1))


@family.rule("Rfft")
def _to_frequencies(site: Site) -> Dims:
    *rows, length = site.shape_from(0, 1)
    return *rows, length // 2 + 1 if site.get("onesided") else new_size(), 2


@family.rule("Irfft")
def _from_frequencies(site: Site) -> Dims:
    *rows, count, _ = site.shape_from(0, 2)
    return *rows, 2 * (count - 1) if site.get("onesided") else new_size()


@family.rule("ExpandDims")
def _expand_dims(site: Site) -> Dims:
    shape, axis = site.shape(0), site.scalar(1)
    if not isinstance(axis, int):
        return new_dims(len(shape) + 1)
    axis = axis_in(axis, len(shape) + 1)
    return *shape[:axis], 1, *shape[axis:]


@family.rule("Pad")
def _pad(site: Site) -> Dims:
    shape = site.shape(0)
    rank = len(shape)
    if not site.fact(1).has_values:
        return new_dims(rank)
    if len(pads := site.elements(1)) != 2 * rank:
        raise ShapeError(f"there are {len(pads)} pads for {rank} axes")
    return tuple(
        new_size() if None in (before, after) else size + before + after
        for size, before, after in zip(shape, pads[:rank], pads[rank:], strict=True)
    )


@family.rule("Range")
def _range(site: Site) -> Outcome | Sequence[Outcome]:
    start = site.fact(0)
    if not site.has(2) and start.dtype:
        step = Fact(start.type, (), np.ones((), start.dtype.numpy()))
        site = with_facts(site, [start, site.fact(1), step])
    return rule_of(constants.family, "Range")(site)


@family.rule("TorchEmbedding")
def _embedding(site: Site) -> Dims:
    return *site.shape(1), site.shape(0, rank=2)[1]


@family.rule("Unique")
def _unique(site: Site) -> list[Dims]:
    distinct = new_dims(1)
    return [distinct, site.shape(0, rank=1), distinct]
