"""Activations, gates, dropouts and the mixing of residual streams."""

from __future__ import annotations

import math

from onnxmodel.inference.definitions import Trait
from onnxmodel.inference.facts import Dims
from onnxmodel.inference.node_site import Site
from onnxmodel.inference.sizes import Size, ceil_divide
from onnxmodel.operator_table.family import Family
from onnxmodel.operator_table.standard.elementwise import same_shape
from onnxmodel.operator_table.standard.normalization import per_channel
from onnxmodel.ops.opsets import MICROSOFT

family = Family(
    """
    BiasAdd-1 BiasDropout-1 BiasGelu-1 BiasSoftmax-1 BiasSplitGelu-1 BitmaskBiasDropout-1
    BitmaskDropout-1 EngramGate-1 FastGelu-1 GatedAdd-1 Gelu-1 HyperConnectionLowRankMix-1
    HyperConnectionPostMix-1 HyperConnectionPreMix-1 LinearAttentionGate-1 QuickGelu-1
    ScaledSiLU-1 SwiGLU-1
    """,
    MICROSOFT,
)
family.mark("BiasDropout BitmaskBiasDropout BitmaskDropout", Trait.RANDOM)
family.uncounted("HyperConnectionLowRankMix")

family.rule("BiasAdd BiasGelu BiasSoftmax FastGelu GatedAdd Gelu")(same_shape)
family.rule("HyperConnectionPostMix QuickGelu ScaledSiLU")(same_shape)

_MASK_BITS = 32


@family.rule("BiasDropout EngramGate LinearAttentionGate")
def _same_shape_twice(site: Site) -> list[Dims]:
    return [site.shape(0)] * 2


@family.rule("BitmaskBiasDropout BitmaskDropout")
def _bitmask_dropout(site: Site) -> list[Dims]:
    shape = site.shape(0)
    return [shape, (ceil_divide(math.prod(shape), _MASK_BITS),)]


@family.rule("BiasSplitGelu")
def _split_gelu(site: Site) -> Dims:
    batch, length, width = site.shape(0, rank=3)
    return batch, length, per_channel(site, width, [1]) // 2


@family.rule("SwiGLU")
def _swiglu(site: Site) -> Dims:
    """With one input, that holds both halves."""
    *rows, width = site.shape_from(0, 1)
    return *rows, width if site.has(1) else width // 2


@family.rule("HyperConnectionPreMix")
def _pre_mix(site: Site) -> Dims:
    if branches := site.get("num_branches"):
        *rows, packed = site.shape_from(0, 1)
        return *rows, packed // branches
    *rows, _, width = site.shape_from(0, 2)
    return *rows, width


@family.rule("HyperConnectionLowRankMix")
def _low_rank_mix(site: Site) -> list[Dims]:
    (*rows, packed), branches = site.shape_from(0, 1), site.need("num_branches")
    return [(*rows, packed // branches), (*rows, branches), (*rows, packed)]


@family.cost("GatedAdd")
def _gated_add_cost(site: Site) -> Size:
    """With input 3, the gate is projected to one number first."""
    return math.prod(site.shape(2)) if site.has(3) else 0
