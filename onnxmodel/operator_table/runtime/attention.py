"""The attention operators of onnxruntime.

A cache either grows with each step, or is one buffer that `past` and `present` share.
"""

from __future__ import annotations

import math

from onnxmodel.inference import sizes
from onnxmodel.inference.data_types import Known
from onnxmodel.inference.definitions import Trait
from onnxmodel.inference.facts import Dims
from onnxmodel.inference.node_site import ShapeError, Site, UnknownError, with_dim
from onnxmodel.inference.sizes import Size, maximum, new_size
from onnxmodel.operator_table.family import Family
from onnxmodel.operator_table.runtime.borrowing import first_type
from onnxmodel.operator_table.standard.attention import Heads
from onnxmodel.ops.opsets import MICROSOFT

family = Family(
    """
    Attention-1 DecoderAttention-1 DecoderMaskedMultiHeadAttention-1 DecoderMaskedSelfAttention-1
    GroupQueryAttention-1 MultiHeadAttention-1 QAttention-1 QOrderedAttention-1
    """,
    MICROSOFT,
)
family.mark(" ".join(family.reviewed), Trait.EFFECTS)  # they may write into a shared cache
family.mark(
    "Attention DecoderAttention DecoderMaskedMultiHeadAttention DecoderMaskedSelfAttention "
    "GroupQueryAttention MultiHeadAttention QAttention QOrderedAttention",
    Trait.MODEST,
)
family.uncounted("DecoderAttention DecoderMaskedMultiHeadAttention DecoderMaskedSelfAttention")
family.uncounted("QOrderedAttention")
family.types("DecoderMaskedMultiHeadAttention MultiHeadAttention")(first_type)  # of the scores


def _past_place(site: Site) -> int:
    """Which input is the cache. `QAttention` has its scales and zero points in front of it."""
    return 8 if site.node.op_type == "QAttention" else 4


@family.rule("Attention QAttention")
def _with_projections(site: Site) -> list[Dims]:
    (batch, length, given), (expected, packed) = site.shape(0, rank=3), site.shape(1, rank=2)
    site.agree(given, expected, "the input sizes given and expected")
    _, key_width, value_width = site.get("qkv_hidden_sizes") or [packed // 3] * 3
    heads = site.need("num_heads")
    past_at = _past_place(site)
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


@family.rule("MultiHeadAttention")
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


@family.types("GroupQueryAttention")
def _grouped_types(site: Site) -> list[Known]:
    query = site.fact(0).type
    cache = site.fact(3).type if site.has(3) else query
    return [query, cache, cache, query]


@family.rule("GroupQueryAttention")
def _grouped(site: Site) -> list[Dims]:
    batch, length, packed = site.shape(0, rank=3)
    heads, groups = site.need("num_heads"), site.need("kv_num_heads")
    # With no key, input 0 holds the keys and the values too. Input 6 is the total length.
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


def query_width(site: Site, packed: Size) -> Size:
    """That of all the query's heads. With no key, the keys and the values lie beside them."""
    heads: int = site.need("num_heads")
    groups: int = site.need("kv_num_heads")
    return packed if site.has(1) else packed // (heads + 2 * groups) * heads


@family.rule("DecoderAttention")
def _decoder(site: Site) -> list[Dims]:
    (length, batch, width), heads = site.shape(0, rank=3), site.need("num_heads")
    cache = batch, heads, new_size(), width // heads
    return [(length, batch, width), cache, cache]


def _after_a_step(site: Site, index: int, rank: int) -> Dims | None:
    """A cache of the masked decoders, whose length is on the last axis but one."""
    if not site.has(index):
        return None
    past = site.shape(index, rank)
    return past if site.get("past_present_share_buffer") else with_dim(past, rank - 2, new_size())


@family.rule("DecoderMaskedSelfAttention")
def _masked_self(site: Site) -> list[Dims | None]:
    batch, length, _ = site.shape(0, rank=3)
    return [(batch, length, site.shape(1, rank=2)[1] // 3), _after_a_step(site, 4, rank=5)]


@family.rule("DecoderMaskedMultiHeadAttention")
def _masked_multi_head(site: Site) -> list[Dims | None]:
    (batch, length, packed), heads = site.shape(0, rank=3), site.need("num_heads")
    width = heads * _by_head(site, 2).width if site.has(2) else packed // 3
    caches = (_after_a_step(site, index, rank=4) for index in (5, 6))
    return [(batch, length, width), *caches, (batch, heads, length, new_size())]


@family.rule("QOrderedAttention")
def _ordered(site: Site) -> Dims:
    batch, length, width = site.shape(0, rank=3)
    # onnxruntime infers the input's width, where the schema has that of the values.
    return batch, length, width if width == site.shape(7, rank=2)[1] else new_size()


@family.cost("Attention QAttention")
def _cost_with_projections(site: Site) -> Size:
    batch, length, _ = site.shape(0, rank=3)
    weights = site.shape(1, rank=2)
    widths: Dims = site.get("qkv_hidden_sizes") or (weights[1] // 3,) * 3
    query_width, _, value_width = widths
    past_at = _past_place(site)
    past: Size = 0
    if site.has(past_at) and not site.get("past_present_share_buffer"):
        past = site.shape(past_at, rank=5)[3]
    elif site.has(past_at):  # a buffer, of which only a part is filled
        past = site.size(6) if site.node.op_type == "Attention" else sizes.new_size()
    return batch * length * (math.prod(weights) + (query_width + value_width) * (past + length))


@family.cost("MultiHeadAttention")
def _multi_head_cost(site: Site) -> Size:
    query = site.shape(0)
    key = site.shape(1) if site.has(1) else query
    if len(key) == 4:  # split by head already, as the keys of an encoder are
        keys = sizes.new_size() if site.has(6) else key[2]
    elif site.has(6):  # a past key; input 8 is its length, if the buffer is shared
        keys = key[1] + (site.size(8) if site.has(8) else site.shape(6, rank=4)[2])
    else:
        keys = key[1]
    # A query of rank 5 has the keys and the values beside it, on axis 3.
    queries = math.prod(query[:3]) * math.prod(query[4:])
    return (queries + math.prod(site.result())) * keys


@family.cost("GroupQueryAttention")
def _grouped_cost(site: Site) -> Size:
    keys: Size
    if site.scalar(6) is not None:  # the total length
        keys = site.size(6)
    elif not site.has(3):  # no past key
        keys = site.shape(1 if site.has(1) else 0, rank=3)[1]
    elif (keys := site.result(1)[2]) == site.shape(3, rank=4)[2]:
        raise UnknownError  # a buffer, and only the data says how much of it is filled
    return 2 * math.prod(site.result()) * keys
