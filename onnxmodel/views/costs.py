"""The multiply-accumulates of one node, by operator family.

An operator is in one of three states. It has a rule in `RULES`; or it is known to have no
products of matrices and no convolutions; or its work is not known, and a summary lists it.
"""

from __future__ import annotations

import math
from collections.abc import Callable

from onnxmodel.inference import sizes
from onnxmodel.inference.facts import Dims
from onnxmodel.inference.node_site import Site, UnknownError
from onnxmodel.inference.sizes import Size
from onnxmodel.ir.graph import Node
from onnxmodel.ops import signatures
from onnxmodel.ops.opsets import canonical_domain

Rule = Callable[[Site], Size]
Operator = tuple[str, str]
"""A domain and a name."""

_RUNTIME = "com.microsoft"
RULES: dict[Operator, Rule] = {}


def _operators(domain: str, names: str) -> set[Operator]:
    return {(domain, name) for name in names.split()}


# Operators of the specification that have such work, and no rule.
_WITHOUT_RULE = {
    *_operators("", "AffineGrid CausalConvWithState DFT Det GroupedMatMul LinearAttention STFT"),
    *_operators("ai.onnx.ml", "LinearClassifier LinearRegressor SVMClassifier SVMRegressor"),
    *_operators("ai.onnx.preview", "FlexAttention"),
    *_operators("ai.onnx.preview.training", "Gradient"),
}
# Operators of onnxruntime that have no such work.
_WITHOUT_WORK = {
    *_operators("", "LayerNormalization SimplifiedLayerNormalization"),
    *_operators(
        _RUNTIME,
        """BiasAdd BiasDropout BiasGelu BiasSoftmax BiasSplitGelu DequantizeLinear
        EmbedLayerNormalization ExpandDims FastGelu GatherBlockQuantized GatherND Gelu GroupNorm
        NhwcMaxPool Pad QEmbedLayerNormalization QLinearAdd QLinearAveragePool QLinearConcat
        QLinearGlobalAveragePool QLinearLeakyRelu QLinearMul QLinearReduceMean QLinearSigmoid
        QLinearSoftmax QLinearWhere QuantizeLinear QuickGelu Range RotaryEmbedding SkipGroupNorm
        SkipLayerNormalization SkipSimplifiedLayerNormalization Trilu Unique""",
    ),
}


def may_have_work(node: Node) -> bool:
    """False only for an operator that is known to have no multiply-accumulates."""
    operator = canonical_domain(node.domain), node.op_type
    if operator in RULES or operator in _WITHOUT_RULE:
        return True
    return operator not in _WITHOUT_WORK and not signatures.exists(*operator)


def work(site: Site) -> Size:
    """The count for a node that `may_have_work`. Raises `UnknownError` if it cannot be told."""
    rule = RULES.get((canonical_domain(site.node.domain), site.node.op_type))
    if rule is None:
        raise UnknownError
    return rule(site)


def _counts(standard: str = "", runtime: str = "") -> Callable[[Rule], Rule]:
    """Register a rule for these operators of ai.onnx, and those of onnxruntime."""

    def register(rule: Rule) -> Rule:
        RULES.update(dict.fromkeys(_operators("", standard) | _operators(_RUNTIME, runtime), rule))
        return rule

    return register


def _result(site: Site, index: int = 0) -> Dims:
    shape = site.context.fact(site.node.outputs[index]).shape
    if shape is None:
        raise UnknownError
    return shape


@_counts(
    "Gemm MatMul MatMulInteger QLinearMatMul",
    "DynamicQuantizeMatMul FusedGemm FusedMatMul MatMulBnb4 MatMulIntegerToFloat MatMulNBits QGemm "
    "TransposeMatMul",
)
def _product(site: Site) -> Size:
    shape = site.shape(0)
    rows_at = 0 if site.get("transBatchA") else -2
    is_turned = site.get("transA") and len(shape) > 1
    return math.prod(_result(site)) * shape[rows_at if is_turned else -1]


@_counts("Conv ConvInteger ConvTranspose DeformConv QLinearConv", "FusedConv QLinearConv")
def _convolution(site: Site) -> Size:
    weight = site.shape(3 if site.node.op_type == "QLinearConv" else 1)
    places = site.shape(0) if site.node.op_type == "ConvTranspose" else _result(site)
    return math.prod(places) * math.prod(weight[1:])


@_counts("GRU LSTM RNN", "DynamicQuantizeLSTM")
def _recurrent(site: Site) -> Size:
    """Each weight is used once for each step and each sample."""
    weights = math.prod(site.shape(1)) + math.prod(site.shape(2))
    return math.prod(site.shape(0, rank=3)[:2]) * weights


@_counts("Einsum")
def _einsum(site: Site) -> Size:
    terms = site.need("equation").replace(" ", "").partition("->")[0].split(",")
    if len(terms) == 1:
        return 0
    if len(terms) > 2:  # it depends on the order that a runtime chooses
        raise UnknownError
    extents: dict[object, Size] = {}
    for place, term in enumerate(terms):
        shape, (before, _, after) = site.shape(place), term.partition("...")
        # The axes under an ellipsis go by their place from its end, as they broadcast.
        labels = [*before, *range(len(before) + len(after) - len(shape), 0), *after]
        for label, size in zip(labels, shape, strict=True):
            extents[label] = sizes.broadcast(extents.get(label, 1), size)
    return math.prod(extents.values())


@_counts("Attention")
def _attention(site: Site) -> Size:
    """Two products: the queries with the keys, and the scores with the values."""
    keys = site.shape(1)[-2] + (site.shape(4)[-2] if site.has(4) else 0)
    return (math.prod(site.shape(0)) + math.prod(_result(site))) * keys


@_counts(runtime="Attention QAttention")
def _attention_with_projections(site: Site) -> Size:
    batch, length, _ = site.shape(0, rank=3)
    weights = site.shape(1, rank=2)
    widths: Dims = site.get("qkv_hidden_sizes") or (weights[1] // 3,) * 3
    query_width, _, value_width = widths
    past_at = 8 if site.node.op_type == "QAttention" else 4
    past: Size = 0
    if site.has(past_at) and not site.get("past_present_share_buffer"):
        past = site.shape(past_at, rank=5)[3]
    elif site.has(past_at):  # a buffer, of which only a part is filled
        past = site.size(6) if site.node.op_type == "Attention" else sizes.new_size()
    return batch * length * (math.prod(weights) + (query_width + value_width) * (past + length))


@_counts(runtime="MultiHeadAttention")
def _multi_head_attention(site: Site) -> Size:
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
    return (queries + math.prod(_result(site))) * keys


@_counts(runtime="GroupQueryAttention")
def _grouped_attention(site: Site) -> Size:
    keys: Size
    if site.scalar(6) is not None:  # the total length
        keys = site.size(6)
    elif not site.has(3):  # no past key
        keys = site.shape(1 if site.has(1) else 0, rank=3)[1]
    elif (keys := _result(site, 1)[2]) == site.shape(3, rank=4)[2]:
        raise UnknownError  # a buffer, and only the data says how much of it is filled
    return 2 * math.prod(_result(site)) * keys
