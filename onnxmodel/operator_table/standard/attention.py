"""Attention, and what goes with it."""

from __future__ import annotations

import math
from typing import NamedTuple

from onnxmodel.inference.definitions import Trait
from onnxmodel.inference.facts import Dims
from onnxmodel.inference.node_site import Site
from onnxmodel.inference.sizes import Size
from onnxmodel.operator_table.family import Family

family = Family("Attention-25 LinearAttention-29 RotaryEmbedding-23")
family.mark("Attention", Trait.MODEST)
preview = Family("FlexAttention-1", "ai.onnx.preview")
preview.mark("FlexAttention", Trait.MODEST)


class Heads(NamedTuple):
    batch: Size
    heads: Size
    length: Size
    width: Size


def _heads(site: Site, index: int, count: str) -> Heads:
    """An operand by head, whether or not its heads are packed into its last axis."""
    # If its own rank is unknown, it is that of the query.
    rank = len(site.fact(index).shape or site.shape(0))
    if rank != 3:
        return Heads(*site.shape(index, rank=4))
    (batch, length, packed), heads = site.shape(index, rank=3), site.need(count)
    return Heads(batch, heads, length, packed // heads)


@family.rule("Attention")
def _attention(site: Site) -> list[Dims]:
    query = _heads(site, 0, "q_num_heads")
    key, value = _heads(site, 1, "kv_num_heads"), _heads(site, 2, "kv_num_heads")
    site.agree(query.width, key.width, "the head sizes of query and key")
    length = site.agree(key.length, value.length, "the lengths of key and value")
    total = length + (site.shape(4, rank=4)[2] if site.has(4) else 0)
    result: Dims = query.batch, query.heads, query.length, value.width
    if len(site.shape(0)) == 3:
        result = query.batch, query.length, query.heads * value.width
    caches = [(query.batch, x.heads, total, x.width) for x in (key, value)]
    return [result, *caches, (query.batch, query.heads, query.length, total)]


@preview.rule("FlexAttention")
def _flex_attention(site: Site) -> Dims:
    return *site.shape(0, rank=4)[:3], site.shape(2, rank=4)[3]


@family.rule("RotaryEmbedding")
def _rotary(site: Site) -> Dims:
    return site.shape(0)


@family.rule("LinearAttention")
def _linear_attention(site: Site) -> list[Dims]:
    batch, length, packed = site.shape(0, rank=3)
    query_heads, own_heads = site.need("q_num_heads"), site.get("v_num_heads")
    value_heads = own_heads or site.need("kv_num_heads")
    width = site.shape(2, rank=3)[2] // value_heads
    state = value_heads, packed // query_heads, width
    result = batch, length, (own_heads or query_heads) * width
    return [result, (batch, *state), (batch, length, *state)]


@family.cost("Attention")
def _attention_cost(site: Site) -> Size:
    """Two products: the queries with the keys, and the scores with the values."""
    keys = site.shape(1)[-2] + (site.shape(4)[-2] if site.has(4) else 0)
    return (math.prod(site.shape(0)) + math.prod(site.result())) * keys


family.uncounted("LinearAttention")
preview.uncounted("FlexAttention")
family.types("LinearAttention")(lambda site: site.fact(0).type)
