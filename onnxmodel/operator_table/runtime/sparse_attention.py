"""Attention to some of the keys, and the operators that choose them."""

from __future__ import annotations

from onnxmodel.inference import data_types
from onnxmodel.inference.data_types import Known
from onnxmodel.inference.definitions import Trait
from onnxmodel.inference.facts import Dims, new_dims
from onnxmodel.inference.node_site import Site, as_size, with_dim
from onnxmodel.inference.sizes import Size, new_size
from onnxmodel.ir.data_types import DataType
from onnxmodel.operator_table.family import Family
from onnxmodel.operator_table.runtime.attention import query_width
from onnxmodel.operator_table.runtime.borrowing import first_type
from onnxmodel.operator_table.standard.elementwise import same_shape
from onnxmodel.ops.opsets import MICROSOFT

family = Family(
    """
    DynamicSparseAttention-1 LongformerAttention-1 PackedSparseAttentionIndexer-1
    PackedSparseAttentionIndexerMerge-1 QOrderedLongformerAttention-1 SparseAttention-1
    SparseAttentionIndexer-1
    """,
    MICROSOFT,
)
_CACHING = (
    "DynamicSparseAttention PackedSparseAttentionIndexer SparseAttention SparseAttentionIndexer"
)
family.mark(_CACHING, Trait.EFFECTS)  # they may write into a shared cache
family.mark(
    "DynamicSparseAttention LongformerAttention PackedSparseAttentionIndexer "
    "PackedSparseAttentionIndexerMerge QOrderedLongformerAttention SparseAttention "
    "SparseAttentionIndexer",
    Trait.MODEST,
)
family.uncounted(f"{_CACHING} LongformerAttention QOrderedLongformerAttention")

family.rule("LongformerAttention QOrderedLongformerAttention")(same_shape)


@family.rule("SparseAttention")
def _block_sparse(site: Site) -> list[Dims]:
    batch, length, packed = site.shape(0, rank=3)
    return [(batch, length, query_width(site, packed)), site.shape(3, 4), site.shape(4, 4)]


@family.types("DynamicSparseAttention")
def _selected_types(site: Site) -> list[Known]:
    return [data_types.tensor(DataType.BFLOAT16) if site.get("output_bf16") else first_type(site)]


@family.rule("DynamicSparseAttention")
def _selected(site: Site) -> list[Dims]:
    batch, length, packed = site.shape(0, rank=3)
    cache = batch, site.need("kv_num_heads"), *new_dims(2)
    return [(batch, length, query_width(site, packed)), cache, cache]


def _capacity(site: Site) -> Size:
    """How many keys an indexer may choose for each query."""
    if site.get("max_output_entries"):
        return new_size()
    if site.need("policy_mode") == "qsa":
        return as_size(site.need("token_budget") + site.need("compress_ratio") - 1)
    return as_size(site.get("index_topk"))


@family.rule("SparseAttentionIndexer")
def _indexer(site: Site) -> list[Dims]:
    batch, length, _ = site.shape(0, rank=3)
    keys = site.shape(7, rank=3)
    if not site.has(12):  # with the length of the past, the cache is a shared buffer
        is_by_token = site.need("policy_mode") == "qsa"
        keys = with_dim(keys, 1, keys[1] + length if is_by_token else new_size())
    return [(batch, length, _capacity(site)), keys]


@family.rule("PackedSparseAttentionIndexer")
def _packed_indexer(site: Site) -> list[Dims | None]:
    tokens, _ = site.shape(0, rank=2)
    # With input 18 it may hand on the choice of an earlier call, which has rows of its own.
    rows = new_size() if site.has(18) else tokens
    states = (site.fact(index).shape for index in range(12, 16))
    return [(rows, _capacity(site)), (rows,), *states]


@family.rule("PackedSparseAttentionIndexerMerge")
def _merge(site: Site) -> list[Dims]:
    rows = site.shape(2, rank=1)
    return [(*rows, site.need("max_output_entries")), rows, rows]
