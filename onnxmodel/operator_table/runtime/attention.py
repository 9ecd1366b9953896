"""The attention operators of onnxruntime.

A cache either grows with each step, or is one buffer that `past` and `present` share.
"""

from __future__ import annotations

from onnxmodel.inference.data_types import Known
from onnxmodel.inference.facts import Dims
from onnxmodel.inference.node_site import ShapeError, Site
from onnxmodel.inference.sizes import Size, maximum, new_size
from onnxmodel.operator_table.standard.attention import Heads
from onnxmodel.operator_table.standard.registry import contributed, typed_as


@contributed("QAttention", typed_as(2, 2))
@contributed("Attention", typed_as(0, 0))
def _with_projections(site: Site) -> list[Dims]:
    (batch, length, given), (expected, packed) = site.shape(0, rank=3), site.shape(1, rank=2)
    site.agree(given, expected, "the input sizes given and expected")
    _, key_width, value_width = site.get("qkv_hidden_sizes") or [packed // 3] * 3
    heads = site.need("num_heads")
    past_at = 8 if site.node.op_type == "QAttention" else 4
    total = length
    if site.has(past_at):
        past = site.shape(past_at, rank=5)[3]
        # Not every kernel heeds the request to share.
        total = new_size() if site.get("past_present_share_buffer") else past + length
    return [(batch, length, value_width), (2, batch, heads, total, key_width // heads)]


def _by_head(site: Site, index: int) -> Heads:
    """An operand of `MultiHeadAttention`. One of rank 5 holds those that follow it too."""
    shape, heads = site.shape(index), site.need("num_heads")
    if len(shape) == 3:
        return Heads(shape[0], heads, shape[1], shape[2] // heads)
    if len(shape) == 4:
        return Heads(shape[0], heads, shape[2], shape[3])
    if len(shape) == 5:
        return Heads(shape[0], heads, shape[1], shape[4])
    raise ShapeError(f"input {index} must have rank 3, 4 or 5")


@contributed("MultiHeadAttention", typed_as(0, 0, 0, 0))
def _multi_head(site: Site) -> list[Dims]:
    query = _by_head(site, 0)
    key = _by_head(site, 1) if site.has(1) else query
    value = _by_head(site, 2) if site.has(2) else key
    width = site.agree(query.width, key.width, "the head sizes of query and key")
    total = key.length
    if site.has(6):  # a past key; input 8 is its length, if the buffer is shared
        is_appended = not site.has(8) and len(site.fact(1).shape or ()) != 4
        total = site.shape(6, rank=4)[2] + total if is_appended else new_size()
    front = query.batch, query.heads
    caches = [(*front, total, width), (*front, total, value.width)]
    scores = *front, query.length, new_size() if site.has(8) else total
    return [(query.batch, query.length, query.heads * value.width), *caches, scores]


def _grouped_types(site: Site) -> list[Known]:
    query = site.fact(0).type
    cache = site.fact(3).type if site.has(3) else query
    return [query, cache, cache, query]


@contributed("GroupQueryAttention", _grouped_types)
def _grouped(site: Site) -> list[Dims]:
    batch, length, packed = site.shape(0, rank=3)
    heads, groups = site.need("num_heads"), site.need("kv_num_heads")
    width = packed // (heads if site.has(1) else heads + 2 * groups)
    total = site.size(6)
    if site.has(3):  # a past key
        _, _, past, stored = site.shape(3, rank=4)
        if not site.get("kv_cache_bit_width"):
            width = stored = site.agree(width, stored, "the head sizes of the query and the cache")
        cache = batch, groups, _capacity(site, past, total), stored
    else:
        cache = batch, groups, total, new_size() if site.get("kv_cache_bit_width") else width
    result = batch, length, packed if site.has(1) else heads * width
    return [result, cache, cache, (batch, heads, length, total)]


def _capacity(site: Site, past: Size, total: Size) -> Size:
    """A cache that grows has the total length, and a shared one is at least that long already."""
    return past if site.get("sliding_window_cache") else maximum(past, total)
