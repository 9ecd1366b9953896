"""The operators of onnxruntime that its CPU does not run, against its inference or its schemas."""

import numpy as np
import onnxruntime
import pytest

import onnxmodel as om
from tests.inference import claims
from tests.inference.single import given, model_of

MS = "com.microsoft"


def of(dtype):
    return lambda *shape: given(*shape, dtype=dtype)


f, half, brain, flags = map(of, ("float32", "float16", "bfloat16", "bool"))
i8, u8, i32, i64 = map(of, ("int8", "uint8", "int32", "int64"))
X, H, Q, ONE = f(2, 5, 16), half(2, 5, 16), i8(2, 5, 16), f()
HEADS, GROUPS = {"num_heads": 2}, {"num_heads": 4, "kv_num_heads": 2}
NORM = {"groups": 2, "activation": 1}
PACKED = {"K": 16, "block_size": 16}
WEIGHTS = [u8(7, 1, 8), f(7, 1), None]
ORDERS = {"order_input": 1, "order_output": 1}
TRT = {"domain": "", "plugin_version": "1"}
PYRAMID = [f(2, 9, 4), *[f(2, 3, 8, 8)] * 4]
PAGES = [half(3, 256, 2, 8), half(3, 256, 2, 8), i32(3), i32(2), i32(2, 4)]
CACHE = half(2, 2, 32, 8)
INDEXER = {"policy_mode": "qsa", "token_budget": 8, "compress_ratio": 4}
INDEXER_WEIGHTS = [f(8), f(8), f(32, 8), f(32, 8)]
ROTATED = [brain(2, 5, 3, 8), f(8), i64(2, 5), brain(9, 2), brain(9, 2)]

INFERRED = [
    ("BiasAdd", [X, f(16), X], {}),
    ("BiasSoftmax", [X, X], {"is_inner_broadcast": 0}),
    ("BiasSplitGelu", [X, f(16)], {}),
    ("BiasDropout", [X, f(16)], {"outputs": 2}),
    ("GroupNorm", [f(2, 5, 6, 4), f(4), f(4)], NORM),
    ("GroupNorm", [f(2, 4, 5, 6), f(4), f(4)], {"channels_last": 0, **NORM}),
    ("SkipGroupNorm", [f(2, 5, 6, 4), f(4), f(4), f(2, 4)], {"outputs": 2, **NORM}),
    # Without `kernel_shape`, onnxruntime's inference reads the weights in another order than that
    # in which its optimizer writes them.
    ("NhwcConv", [f(2, 9, 8, 4), f(6, 3, 2, 2), f(6)], {"group": 2, "kernel_shape": [3, 2]}),
    ("NhwcFusedConv", [half(2, 9, 8, 4), half(6, 4, 3, 2)], {"strides": [2, 1]}),
    ("SwiGLU", [X], {}),
    ("SwiGLU", [X, X], {}),
    (
        "HyperConnectionLowRankMix",
        [H, half(16), half(16, 3), half(3, 16), half(16, 2)],
        {"num_branches": 2, "outputs": 3},
    ),
    ("GemmFastGelu", [X, f(16, 7), f(7)], {}),
    ("GemmFloat8", [f(16, 5), f(16, 7)], {"transA": 1, "dtype": 10}),
    ("FusedMatMulActivation", [X, f(7, 16)], {"transB": 1, "activation": "Relu"}),
    ("MatMulBlockQuantizedFp4Weight", [H, u8(7, 8), u8(7, 1), ONE], {}),
    ("MatMulBlockQuantizedFp8Weight", [H, of("float8e4m3fn")(7, 16), f(7, 1)], {}),
    ("MatMulFpQ4", [X, u8(140), np.int64([16, 7])], {"blk_quant_type": 0}),
    (
        "MatMulNBitsMlp",
        [X, X, f(16), *WEIGHTS * 2],
        {"N": 7, "activation": "silu", "outputs": 2, **PACKED},
    ),
    (
        "MatMulNBitsQkv",
        [X, X, f(16), u8(14, 1, 8), f(14, 1), None, *WEIGHTS * 2],
        {"Nq": 14, "Nkv": 7, "outputs": 4, **PACKED},
    ),
    (
        "MatMulNBitsQLoRA",
        [X, *WEIGHTS[:2], u8(4, 1, 32), f(4, 1), u8(7, 1, 32), f(7, 1)],
        {"N": 7, **PACKED},
    ),
    ("MatMulPacked", [half(2, 5, 32), u8(7, 34)], {"K": 32, "N": 7, "packed_type": 8}),
    (
        "MoEPacked",
        [half(5, 32), half(5, 2), u8(2, 32, 34), u8(2, 32, 34), u8(2, 32, 34)],
        {"gate_type": 8, "up_type": 8, "down_type": 8},
    ),
    ("RouterGateUpProj", [H, half(16, 10)], {"router_size": 4, "outputs": 2}),
    ("QOrderedMatMul", [Q, ONE, i8(16, 7), ONE, ONE], {"order_A": 1, "order_B": 0, "order_Y": 1}),
    ("QOrderedGelu", [Q, ONE, ONE], {}),
    ("QOrderedLayerNormalization", [Q, ONE, f(16), f(16), ONE], {}),
    ("QuantizeWithOrder", [X, ONE], ORDERS),
    ("DequantizeWithOrder", [Q, ONE], {"to": 10, **ORDERS}),
    ("MulInteger", [u8(2, 1, 4), None, u8(5, 1)], {}),
    ("QLinearReduceMean", [Q, ONE, i8(), ONE, i8()], {"axes": [-2], "keepdims": 0}),
    ("IsAllFinite", [X, f(3)], {}),
    ("TorchEmbedding", [f(9, 16), i64(2, 5)], {}),
    ("GemmaRotaryEmbedding", [f(2, 5, 8), *[half(2, 3, 5, 8)] * 4], {"outputs": 2}),
    ("RMSNormRotary", ROTATED, {"rotary_embedding_dim": 4, "outputs": 2}),
    ("RMSNormRotary", ROTATED, {"rotary_embedding_dim": 4, "flatten_batch": 1, "output_fp16": 1}),
    *[
        (
            "GatedRelativePositionBias",
            [q, f(16), f(1, 2, 5, 5), f(8, 4), f(4), f(1, 2, 1, 1), at],
            HEADS,
        )
        for q, at in [(X, None), (f(7, 16), i32(2, 5))]
    ],
    ("RestorePadding", [f(7, 16), i32(2, 5)], {}),
    ("PackedAttention", [f(7, 16), f(16, 48), f(48), i32(2, 5), i32(3)], HEADS),
    (
        "PackedAttention",
        [f(7, 16), f(16, 20), f(20), i32(2, 5), i32(3)],
        {"qkv_hidden_sizes": [4, 4, 12], **HEADS},
    ),
    ("PackedMultiHeadAttention", [f(7, 16), f(7, 16), f(7, 6), None, i32(2, 5), i32(3)], HEADS),
    ("PackedMultiHeadAttention", [f(7, 2, 3, 8), None, None, None, i32(2, 5), i32(3)], HEADS),
    ("PagedAttention", [half(7, 32), half(7, 16), half(7, 16), *PAGES], {"outputs": 3, **GROUPS}),
    ("PagedAttention", [half(7, 64), None, None, *PAGES], GROUPS),
    (
        "PagedAttention",
        [half(7, 32), half(7, 8), None, half(3, 256, 1, 8), None, *PAGES[2:]],
        {**GROUPS, "kv_num_heads": 1, "kv_cache_layout": "LATENT", "v_head_size": 6, "scale": 1.0},
    ),
    (
        "SparsePagedAttention",
        [half(7, 64), None, None, *PAGES, None, i32(7, 4), i32(7)],
        {"outputs": 3, **GROUPS},
    ),
    (
        "SparseAttention",
        [half(2, 5, 64), None, None, CACHE, CACHE, i32(1, 3), i32(1, 3), i32(), i32(2)],
        {"sparse_block_size": 16, "outputs": 3, **GROUPS},
    ),
    (
        "DynamicSparseAttention",
        [half(2, 5, 32), H, H, CACHE, CACHE, None, None, i32(10, 4), i32(10), i32(2), i32()],
        GROUPS,
    ),
    (
        "SparseAttentionIndexer",
        [X, f(2, 5, 8), *INDEXER_WEIGHTS, i64(2, 8), f(2, 3, 8)],
        {"outputs": 2, **INDEXER},
    ),
    (
        "PackedSparseAttentionIndexer",
        [
            f(7, 16),
            f(7, 8),
            *INDEXER_WEIGHTS,
            i32(3),
            i32(2),
            *[None] * 4,
            f(2, 6, 8),
            f(2, 7, 8),
            None,
            i32(2, 2),
        ],
        {"outputs": ["y0", "y1", "y2", "y3", "", "y5"], "state_capacity": 6, **INDEXER},
    ),
    (
        "PackedSparseAttentionIndexerMerge",
        [i32(2, 4), i32(2), i32(7), i32(7), i32(7)],
        {"max_output_entries": 9, "policy_mode": "append_range", "outputs": 3},
    ),
    (
        "LongformerAttention",
        [X, f(16, 48), f(48), f(2, 5), f(16, 48), f(48), i32(2, 5)],
        {"window": 2, **HEADS},
    ),
    (
        "QOrderedLongformerAttention",
        [
            Q,
            ONE,
            i8(16, 48),
            ONE,
            f(48),
            ONE,
            ONE,
            half(2, 5),
            i8(16, 48),
            ONE,
            f(48),
            ONE,
            i32(2, 5),
            ONE,
        ],
        {"window": 2, "order_weight": 0, "order_global_weight": 0, **ORDERS, **HEADS},
    ),
    (
        "QOrderedAttention",
        [Q, *[ONE] * 4, *[i8(16, 16)] * 3, *[ONE] * 3, *[f(16)] * 3, *[ONE] * 3],
        {"order_weight": 0, **ORDERS, **HEADS},
    ),
    (
        "DecoderAttention",
        [X, X, f(16, 16), f(16, 32), f(48), None, None, None, *[flags()] * 4],
        HEADS,
    ),
    ("ConvStateReplay", [f(9), f(8), f(7), i64(8)], {}),
    ("GatedDeltaNetStateReplay", [f(9), f(8), f(7), i64(11)], {}),
    (
        "Mamba2Verify",
        [
            *(brain(3, 514), brain(4, 384, 3), f(4, 2, 128, 64), brain(384, 4), brain(384)),
            *(f(2), f(2), f(2), f(128), i32(1)),
        ],
        {"heads": 2, "n_groups": 1, "outputs": 5},
    ),
    (
        "SpeculativePrefixCommit",
        [i64(1, 4), i64(1, 4), i32(1), i64(8), i64(2), i64(8), i64(8)],
        {"outputs": 3},
    ),
    ("DisentangledAttention_TRT", [X, X, X], {"domain": "", "span": 2, "factor": 1.0}),
    (
        "EfficientNMS_TRT",
        [f(2, 9, 4), f(2, 9, 3)],
        {"score_threshold": 0.5, "iou_threshold": 0.5, "max_output_boxes": 6, "outputs": 4}
        | {"score_activation": 0, "box_coding": 0, "background_class": -1, **TRT},
    ),
    ("PyramidROIAlign_TRT", PYRAMID, {"pooled_size": 7, **TRT}),
    ("MultilevelCropAndResize_TRT", PYRAMID, {"pooled_size": 7, "image_size": [8, 8], **TRT}),
]

SEARCH = {"decoder": om.Graph(name="decoder"), "eos_token_id": 0, "pad_token_id": 0}
SPARSE = om.SparseTensorType("float32", [5, 16]), 1

# onnxruntime infers too little of these, so each has the types that its schema describes.
DESCRIBED = [
    ("NhwcConv", [f(2, 9, 8, 4), f(6, 3, 2, 4)], {"pads": [1, 0, 2, 3]}, [f(2, 10, 10, 6)]),
    (
        "DecoderMaskedSelfAttention",
        [f(2, 1, 16), f(16, 48), f(48), None, f(2, 2, 2, 9, 8), None, i32(1)],
        {"past_present_share_buffer": 1, "outputs": 2, **HEADS},
        [f(2, 1, 16), f(2, 2, 2, 9, 8)],
    ),
    ("BitmaskDropout", [f(5, 7)], {"outputs": 2}, [f(5, 7), of("uint32")(2)]),
    ("BitmaskBiasDropout", [X, f(16)], {"outputs": 2}, [X, of("uint32")(5)]),
    *[(op, [f(5, 1, 2), f(3, 2)], {}, [f(5, 3, 2)]) for op in ("ComplexMul", "ComplexMulConj")],
    ("Rfft", [X], {}, [f(2, 5, 9, 2)]),
    ("Irfft", [f(2, 5, 9, 2)], {"signal_ndim": 1}, [X]),
    ("ReduceSumInteger", [Q], {"axes": [1], "keepdims": 1}, [i32(2, 1, 16)]),
    ("QuantizeBFP", [X], {"bfp_type": 0, "outputs": 3}, [u8(None), i64(3), i64(3)]),
    ("DequantizeBFP", [u8(9), np.int64([2, 5, 16]), i64(3)], {"bfp_type": 0, "dtype": 10}, [H]),
    ("RemovePadding", [X, i32(2)], {"outputs": 4}, [f(None, 16), i32(2, 5), i32(3), i32(1)]),
    ("RelativePositionBias", [f(32, 2), *[np.int64(5)] * 2], {"max_distance": 8}, [f(1, 2, 5, 5)]),
    ("SparseToDenseMatMul", [SPARSE, f(7, 16)], {"transB": 1}, [f(5, 7)]),
    (
        "WhisperBeamSearch",
        [f(2, 80, 30), np.int32([9]), None, np.int32([4]), np.int32([3])],
        SEARCH,
        [i32(2, 3, 9)],
    ),
]


def fixed(shape):
    return [size if isinstance(size, int) else None for size in shape]


def our_types(model):
    found = claims.claims_of(model)
    return [found[info.name] for info in model.graph.outputs]


def loaded(model):
    """A session that has checked and typed the model, but has not looked for kernels."""
    state = onnxruntime.capi.onnxruntime_pybind11_state
    return state.InferenceSession(onnxruntime.SessionOptions(), om.dumps(model), False, False)


@pytest.mark.parametrize(("op", "operands", "options"), INFERRED, ids=[x[0] for x in INFERRED])
def test_onnxruntime_infers_the_same(op, operands, options):
    model = model_of(op, operands, **{"domain": MS, **options})
    ours = [(f"tensor({x.dtype.name.lower()})", fixed(x.shape)) for x in our_types(model)]
    try:
        theirs = loaded(model).outputs_meta
    except onnxruntime.capi.onnxruntime_pybind11_state.Fail as error:
        if "not yet supported on this hardware" in str(error):
            pytest.skip("onnxruntime types this operator only on a processor with AVX-512")
        raise
    assert ours == [(x.type, fixed(x.shape)) for x in theirs]


@pytest.mark.parametrize(
    ("op", "operands", "options", "expected"), DESCRIBED, ids=[x[0] for x in DESCRIBED]
)
def test_the_schema_describes_the_same(op, operands, options, expected):
    ours = our_types(model_of(op, operands, domain=MS, **options))
    assert [(x.dtype, fixed(x.shape)) for x in ours] == [(x.dtype, [*x.shape]) for x, _ in expected]
