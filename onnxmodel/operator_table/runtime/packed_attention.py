"""Attention over tokens without their padding, and over caches in pages.

The tokens of all the sequences in a batch stand in a row, on one axis.
"""

from __future__ import annotations

from onnxmodel.inference.definitions import Trait
from onnxmodel.inference.facts import Dims
from onnxmodel.inference.node_site import Site
from onnxmodel.inference.sizes import new_size
from onnxmodel.operator_table.family import Family
from onnxmodel.operator_table.runtime.attention import query_width
from onnxmodel.operator_table.standard import linear
from onnxmodel.ops.opsets import MICROSOFT

family = Family(
    """
    PackedAttention-1 PackedMultiHeadAttention-1 PagedAttention-1 RemovePadding-1 RestorePadding-1
    SparsePagedAttention-1
    """,
    MICROSOFT,
)
family.mark("PagedAttention SparsePagedAttention", Trait.EFFECTS)  # they write into their caches
family.mark(
    "PackedAttention PackedMultiHeadAttention PagedAttention SparsePagedAttention", Trait.MODEST
)
# Only the data says how long each sequence is.
family.uncounted("PackedAttention PackedMultiHeadAttention PagedAttention SparsePagedAttention")


@family.rule("RemovePadding")
def _remove_padding(site: Site) -> list[Dims]:
    batch, length, width = site.shape(0, rank=3)
    return [(new_size(), width), (batch, length), (batch + 1,), (1,)]


@family.rule("RestorePadding")
def _restore_padding(site: Site) -> Dims:
    return *site.shape(1, rank=2), site.shape(0, rank=2)[1]


@family.rule("PackedAttention")
def _with_projections(site: Site) -> Dims:
    tokens, packed = linear.matrix_product(site, site.shape(0, rank=2), site.shape(1, rank=2))
    widths = site.get("qkv_hidden_sizes")
    return tokens, widths[2] if widths else packed // 3


@family.rule("PackedMultiHeadAttention")
def _multi_head(site: Site) -> Dims:
    if site.has(2):
        return site.shape(0, rank=2)[0], site.shape(2, rank=2)[1]
    tokens, heads, _, width = site.shape(0, rank=4)
    return tokens, heads * width


@family.rule("PagedAttention SparsePagedAttention")
def _paged(site: Site) -> list[Dims | None]:
    tokens, packed = site.shape(0, rank=2)
    if site.get("kv_cache_layout") != "LATENT":
        width = query_width(site, packed)
    elif narrow := site.get("v_head_size"):
        width = site.need("num_heads") * narrow
    else:
        width = packed if site.has(1) else new_size()
    return [(tokens, width), site.fact(3).shape, site.fact(4).shape]
