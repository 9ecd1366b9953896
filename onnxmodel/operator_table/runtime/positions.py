"""What tells attention where a token is: rotary embeddings and relative biases."""

from __future__ import annotations

from onnxmodel.inference import data_types
from onnxmodel.inference.data_types import Known
from onnxmodel.inference.definitions import Trait
from onnxmodel.inference.facts import Dims
from onnxmodel.inference.node_site import Site
from onnxmodel.ir.data_types import DataType
from onnxmodel.operator_table.family import Family
from onnxmodel.operator_table.standard.elementwise import same_shape
from onnxmodel.ops.opsets import MICROSOFT

family = Family(
    """
    GatedRelativePositionBias-1 GemmaRotaryEmbedding-1 MRotaryEmbedding-1 RMSNormRotary-1
    RelativePositionBias-1 RotaryEmbedding-1
    """,
    MICROSOFT,
)
family.mark("RMSNormRotary", Trait.MODEST)
family.uncounted("GatedRelativePositionBias")

family.rule("MRotaryEmbedding RotaryEmbedding")(same_shape)


@family.rule("GemmaRotaryEmbedding")
def _gemma_rotary(site: Site) -> list[Dims]:
    return [site.shape(1, rank=4)] * 2


@family.types("RMSNormRotary")
def _normed_rotary_type(site: Site) -> list[Known]:
    return [data_types.tensor(DataType.FLOAT16 if site.get("output_fp16") else DataType.BFLOAT16)]


@family.rule("RMSNormRotary")
def _normed_rotary(site: Site) -> list[Dims | None]:
    batch, length, heads, _ = site.shape(0, rank=4)
    width = site.get("input_width") or site.shape(1, rank=1)[0]
    if site.get("flatten_batch"):
        return [(1, batch * length, heads * width), None]
    return [(batch, length, heads * width), (batch, length, heads, width)]


@family.rule("RelativePositionBias")
def _relative_bias(site: Site) -> Dims:
    return 1, site.shape(0, rank=2)[1], site.size(1), site.size(2)


@family.rule("GatedRelativePositionBias")
def _gated_relative_bias(site: Site) -> Dims:
    # A query without its padding comes with the offsets of its tokens.
    batch, length = site.shape(6, rank=2) if site.has(6) else site.shape(0, rank=3)[:2]
    return batch, site.need("num_heads"), length, length
