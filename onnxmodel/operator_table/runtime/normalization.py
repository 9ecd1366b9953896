"""Normalizations, and the layers that onnxruntime fuses with them."""

from __future__ import annotations

from onnxmodel.inference.definitions import Trait
from onnxmodel.inference.facts import Dims
from onnxmodel.inference.node_site import Site, with_dim
from onnxmodel.operator_table.family import Family
from onnxmodel.operator_table.standard.elementwise import same_shape
from onnxmodel.operator_table.standard.normalization import layer_norm, per_channel, statistics_type
from onnxmodel.ops.opsets import MICROSOFT

family = Family(
    """
    BranchwiseRMSNorm-1 EmbedLayerNormalization-1 GatedRMSNorm-1 GroupNorm-1
    QEmbedLayerNormalization-1 QOrderedLayerNormalization-1 SkipGroupNorm-1
    SkipLayerNormalization-1 SkipSimplifiedLayerNormalization-1
    """,
    MICROSOFT,
)
family.mark(
    "BranchwiseRMSNorm EmbedLayerNormalization GatedRMSNorm GroupNorm QEmbedLayerNormalization "
    "QOrderedLayerNormalization SkipGroupNorm SkipLayerNormalization "
    "SkipSimplifiedLayerNormalization",
    Trait.MODEST,
)

# onnxruntime has had both in the standard domain since before opset 17.
default_domain = Family("LayerNormalization-1 SimplifiedLayerNormalization-1")
default_domain.mark("LayerNormalization SimplifiedLayerNormalization", Trait.MODEST)
default_domain.types("LayerNormalization SimplifiedLayerNormalization")(statistics_type)
default_domain.rule("LayerNormalization SimplifiedLayerNormalization")(layer_norm)

family.rule("BranchwiseRMSNorm GatedRMSNorm QOrderedLayerNormalization")(same_shape)


@family.rule("GroupNorm SkipGroupNorm")
def _group_norm(site: Site) -> list[Dims]:
    shape = site.shape_from(0, 2)
    axis = len(shape) - 1 if site.get("channels_last") else 1
    return [with_dim(shape, axis, per_channel(site, shape[axis], (1, 2)))] * 2


@family.rule("SkipLayerNormalization SkipSimplifiedLayerNormalization")
def _skip_norm(site: Site) -> list[Dims]:
    *rows, width = site.shape_from(0, 1)
    shape = *rows, per_channel(site, width, range(2, 5))
    return [shape, (*rows, 1), (*rows, 1), shape]


@family.rule("EmbedLayerNormalization QEmbedLayerNormalization")
def _embed(site: Site) -> list[Dims]:
    batch, length = site.shape(0, rank=2)
    shape = batch, length, per_channel(site, site.shape(2, rank=2)[1], (5, 6))
    return [shape, (batch,), shape]
