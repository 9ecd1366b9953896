"""The operators of onnxruntime, against onnxruntime."""

import numpy as np
import pytest
from onnxruntime import OrtValue

import onnxmodel as om
from tests import feeds, oracle
from tests.inference import claims
from tests.inference.single import (
    SIZES,
    assert_exact,
    feeds_for,
    given,
    inferred_and_true,
    model_of,
)
from tests.inference.test_contrib_without_kernels import DESCRIBED, INFERRED
from tests.operator_table.entries import runtime_rules

MS = "com.microsoft"


def ones(*shape, dtype="float32"):
    return np.ones(shape, dtype)


def bytes_(*shape):
    return given(*shape, dtype="uint8")


X, BYTES, BIAS = given("batch", "seq", 16), bytes_("batch", "seq", 16), ones(16)
ONE, ZERO = np.float32(1), np.uint8(0)
Q = [ONE, ZERO]
IDS = given("batch", "seq", dtype="int32")
TABLE, SMALL_TABLE = ones(9, 16), ones(9, 16, dtype="uint8")
NIBBLES = ones(9, 16, dtype=om.DataType.INT4.numpy())
CACHE, STACKED = given("batch", 2, "past", 8), given(2, "batch", 2, "past", 8)
TOKENS, EXPERTS = given("seq", 16), given("seq", 2)
PACKED = {"K": 16, "N": 5, "block_size": 16}
LSTM_WEIGHTS = [ones(2, 16, 12, dtype="uint8"), ones(2, 3, 12, dtype="uint8"), *[None] * 5]
LSTM_SCALES = [ones(2), ones(2, dtype="uint8")] * 2
POOL = {"kernel_shape": [3, 2], "strides": [2, 2], "pads": [1, 1, 1, 1]}
SUM_TOO = ["y", "", "", "sum"]
HEADS = {"num_heads": 2}

CASES = [
    *[(op, [X], {}) for op in ("Gelu", "QuickGelu", "FastGelu", "Trilu")],
    *[(op, [X, BIAS], {}) for op in ("BiasGelu", "FastGelu")],
    *[(op, [BYTES, *Q, *Q], {}) for op in ("QLinearSigmoid", "QLinearLeakyRelu")],
    *[(op, [bytes_("batch", 1, 1), *Q, BYTES, *Q, *Q], {}) for op in ("QLinearAdd", "QLinearMul")],
    ("Inverse", [given("batch", 1, 1)], {}),
    ("QLinearSoftmax", [BYTES, *Q, *Q], {"opset": 13}),
    ("QLinearWhere", [given("seq", 1, dtype="bool"), bytes_(16), *Q, BYTES, *Q, *Q], {}),
    ("QLinearConcat", [*Q, BYTES, *Q, bytes_("batch", "past", 16), *Q], {"axis": -2}),
    *[
        (op, [bytes_("batch", 4, "seq", 6), *Q, *Q], {"channels_last": last, **attributes})
        for op, attributes in [("QLinearGlobalAveragePool", {}), ("QLinearAveragePool", POOL)]
        for last in (0, 1)
    ],
    ("QuantizeLinear", [X, ONE, np.int8(0)], {}),
    ("QuantizeLinear", [X, ONE], {}),
    ("DequantizeLinear", [BYTES, *Q], {}),
    ("FusedConv", [given("batch", 4, "seq", 6), ones(5, 4, 3, 2)], {"activation": "Relu", **POOL}),
    ("FusedGemm", [TOKENS, ones(5, 16), ones(5)], {"transB": 1, "activation": "Relu"}),
    ("QGemm", [bytes_("seq", 9), *Q, SMALL_TABLE, *Q], {}),
    ("QGemm", [bytes_("seq", 16), *Q, SMALL_TABLE, *Q, None, *Q], {"transB": 1}),
    ("FusedMatMul", [X, X], {"transB": 1}),
    ("FusedMatMul", [X, BIAS], {"transB": 1}),
    (
        "FusedMatMul",
        [X, given("batch", "seq", 3)],
        {"transBatchA": 1, "transBatchB": 1, "transA": 1},
    ),
    ("TransposeMatMul", [X, X], {"transA": 1}),
    ("DynamicQuantizeMatMul", [given("batch", "seq", 9), SMALL_TABLE, *Q], {}),
    ("MatMulIntegerToFloat", [bytes_("batch", "seq", 9), SMALL_TABLE, ONE, ONE], {}),
    ("MatMulNBits", [X, ones(5, 1, 8, dtype="uint8"), ones(5, 1)], {"bits": 4, **PACKED}),
    ("MatMulBnb4", [X, ones(40, dtype="uint8"), ones(5)], {"quant_type": 1, **PACKED}),
    *[
        ("GatherBlockQuantized", [SMALL_TABLE, IDS, ones(9, 8 // n)], {"bits": n, "block_size": 16})
        for n in (2, 4, 8)
    ],
    ("GatherBlockQuantized", [NIBBLES, IDS, ones(9, 1)], {"block_size": 16}),
    (
        "DynamicQuantizeLSTM",
        [X, *LSTM_WEIGHTS, *LSTM_SCALES],
        {"outputs": 3, "hidden_size": 3, "direction": "bidirectional"},
    ),
    ("SkipLayerNormalization", [X, X, BIAS, BIAS, BIAS], {"outputs": 4}),
    ("SkipLayerNormalization", [X, TOKENS, BIAS], {"outputs": SUM_TOO}),
    ("SkipSimplifiedLayerNormalization", [TOKENS, TOKENS, BIAS], {"outputs": SUM_TOO}),
    ("SimplifiedLayerNormalization", [X, BIAS], {"domain": "", "outputs": 2}),
    ("LayerNormalization", [X, BIAS, BIAS], {"domain": "", "outputs": 3, "opsets": {"": 12}}),
    ("EmbedLayerNormalization", [IDS, IDS, *[TABLE] * 3, BIAS, BIAS, IDS], {"outputs": 3}),
    (
        "QEmbedLayerNormalization",
        [IDS, IDS, *[SMALL_TABLE] * 3, *[SMALL_TABLE[0]] * 2, IDS, *[ONE] * 5, *[ZERO] * 5],
        {"outputs": 2},
    ),
    ("RotaryEmbedding", [X, given("batch", "seq", dtype="int64"), ones(9, 4), ones(9, 4)], {}),
    ("MoE", [TOKENS, EXPERTS, ones(2, 32, 16), None, ones(2, 16, 32)], {"k": 1}),
    (
        "QMoE",
        [
            *(TOKENS, EXPERTS, ones(2, 64, 8, dtype="uint8"), ones(2, 64), None),
            *(ones(2, 16, 16, dtype="uint8"), ones(2, 16)),
        ],
        {"k": 1, "activation_type": "swiglu", "swiglu_fusion": 1},
    ),
    ("Attention", [X, ones(16, 20), ones(20)], {"qkv_hidden_sizes": [4, 4, 12], **HEADS}),
    ("Attention", [X, ones(16, 48), ones(48), None, STACKED], {"outputs": 2, **HEADS}),
    (
        "QAttention",
        [BYTES, ones(16, 48, dtype="uint8"), ones(48), ONE, ONE, None, ZERO, ZERO, STACKED],
        {"outputs": 2, **HEADS},
    ),
    ("MultiHeadAttention", [X, given("batch", 3, 16), given("batch", 3, 6)], HEADS),
    ("MultiHeadAttention", [X, *[given("batch", 2, 3, 8)] * 2], HEADS),
    ("MultiHeadAttention", [X, X, X], {"outputs": 3, **HEADS}),
    ("MultiHeadAttention", [X, X, X, None, None, None, CACHE, CACHE], {"outputs": 3, **HEADS}),
]

IMAGE, NHWC_BYTES = given("batch", 3, "seq+4", 6), bytes_("batch", "seq", 6, 4)
OLD = {"domain": "", "opsets": {"": 7}}
STREAMS = given("batch", "seq", 2, 8)
LONG_IDS = given("batch", "seq", dtype="int64")
STARTS = given(2, dtype="int32", fill="[0,seq]")
ROWS = given("seq", 2, 8)
NGRAMS = {"max_ngram_size": 3, "n_head_per_ngram": 2, "pad_id": 0}
NGRAM_TABLES = [ones(3, dtype="int64"), ones(4, dtype="int64")]
FILTERS = ones(5, 4, 3, 2, dtype="uint8")
STEP, BUFFER = given("batch", 1, 16), given("batch", 2, 9, 8)

CASES += [
    *[
        (op, [IMAGE], OLD)
        for op in ("Affine", "MeanVarianceNormalization", "Scale", "ThresholdedRelu")
    ],
    *[
        (op, [IMAGE], {"alpha": 1.0, "beta": 2.0, **OLD})
        for op in ("ParametricSoftplus", "ScaledTanh")
    ],
    ("ImageScaler", [IMAGE], {"bias": [1.0, 2.0, 3.0], **OLD}),
    ("Crop", [IMAGE], {"border": [1, 2, 3, 0], **OLD}),
    ("Crop", [IMAGE], {"border": [1, 2, 0, 0], "scale": [2, 3], **OLD}),
    ("DynamicSlice", [IMAGE, np.int64([1]), np.int64([-1]), np.int64([2])], OLD),
    ("DynamicSlice", [IMAGE, np.int64([0, 1]), np.int64([1, 9])], OLD),
    *[(op, [X], {}) for op in ("SampleOp", "ScaledSiLU")],
    *[(op, [X], {"domain": ""}) for op in ("MemcpyFromHost", "MemcpyToHost")],
    ("ScaledSiLU", [X, ONE], {}),
    ("GatedAdd", [X, X, given("batch", "seq", 1)], {}),
    ("GatedRMSNorm", [X, ones(8), X], {}),
    ("BranchwiseRMSNorm", [STREAMS], {}),
    ("BranchwiseRMSNorm", [X, BIAS], {"num_branches": 2}),
    ("LinearAttentionGate", [X, BIAS, BIAS], {}),
    ("LinearAttentionGate", [X, BIAS, BIAS, X], {"outputs": 2}),
    ("EngramGate", [STREAMS, STREAMS, given("batch", "seq", 8), *[ones(2, 8)] * 3], {"outputs": 2}),
    ("HyperConnectionPreMix", [STREAMS, given("batch", "seq", 2)], {}),
    ("HyperConnectionPreMix", [X, given("batch", "seq", 2)], {"num_branches": 2}),
    ("HyperConnectionPostMix", [STREAMS, given("batch", "seq", 8), given("batch", "seq", 2)], {}),
    (
        "MRotaryEmbedding",
        [X, given(3, "batch", "seq", dtype="int64"), ones(9, 4), ones(9, 4)],
        {"mrope_section": [2, 1, 1], **HEADS},
    ),
    ("CDist", [TOKENS, given("batch", 16)], {}),
    ("MatMulInteger16", [given("batch", "seq", 9, dtype="int16"), ones(9, 5, dtype="int16")], {}),
    ("MoEGroupRouter", [X, BIAS], {"top_k": 2}),
    (
        "MoEGroupRouter",
        [given("seq", 256), ones(4), ones(4, 256)],
        {"top_k": 2, "outputs": ["", "scores", "weights"]},
    ),
    (
        "GatherPacked",
        [ones(9, 34, dtype="uint8"), IDS],
        {"K": 32, "packed_type": 8, "output_dtype": 1},
    ),
    ("QLinearConv", [NHWC_BYTES, *Q, FILTERS, *Q, *Q], {"channels_last": 1, **POOL}),
    (
        "QLinearConv",
        [bytes_("batch", 4, "seq+2", 6), *Q, FILTERS, *Q, *Q, ones(5, dtype="int32")],
        {},
    ),
    ("NhwcMaxPool", [NHWC_BYTES], POOL),
    ("NhwcMaxPool", [NHWC_BYTES], {"ceil_mode": 1, **POOL}),
    ("MaxpoolWithMask", [given("batch", 3, "seq", 6), given(1, 1, "seq", 6, dtype="int32")], POOL),
    (
        "ConvTransposeWithDynamicPads",
        [given("batch", 4, "seq", 6), ones(4, 5, 3, 2), np.int64([1, 0, 0, 2]), ones(10)],
        {"strides": [2, 3], "output_padding": [1, 0], "group": 2},
    ),
    ("GridSample", [given("batch", 3, 4, 4), given("batch", "seq", 5, 2)], {}),
    (
        "CropAndResize",
        [given(2, 3, 4, 4), given("seq", 4), given("seq", dtype="int32"), np.int32([2, 5])],
        {},
    ),
    ("UnfoldTensor", [given("batch", "seq+3", 2)], {"dim": 1, "size": 3, "step": 2}),
    ("UnfoldTensor", [X], {"size": 5}),
    (
        "WordConvEmbedding",
        [given("seq", 5, dtype="int32"), ones(7, 1, 2, 3), ones(7), ones(4, 3)],
        {},
    ),
    ("ExpandDims", [X, np.int32(-2)], {}),
    ("GatherND", [X, given("past", 2, dtype="int64", fill=0)], {}),
    ("Pad", [X, np.int64([0, 1, 2, 3, 4, -5])], {}),
    ("Pad", [X, np.int64([[0, 1, 2, 3, 4, 5]]), ones(1)], {}),
    ("Range", [np.int32(2), np.int32(9), np.int32(3)], {}),
    ("Range", [np.float32(2), np.float32(8.5)], {}),
    *[("MurmurHash3", [IDS], {"positive": positive}) for positive in (0, 1)],
    ("NGramRepeatBlock", [LONG_IDS, given("batch", 9)], {"ngram_size": 2}),
    ("NGramHashMapping", [LONG_IDS, *NGRAM_TABLES], {"outputs": 2, **NGRAMS}),
    (
        "VarlenNGramHashMapping",
        [given("seq", dtype="int64"), *NGRAM_TABLES, STARTS],
        {"outputs": 2, **NGRAMS},
    ),
    (
        "AttnLSTM",
        [
            *(given("seq", "batch", 3), ones(1, 8, 8), ones(1, 8, 2), *[None] * 5),
            *(ones(1, 2, 4), ones(1, 5, 4), ones(1, 4), given("batch", 3, 5)),
        ],
        {"outputs": 3, "hidden_size": 2},
    ),
    (
        "CausalConvWithState",
        [given("batch", 4, "seq"), ones(4, 1, 3)],
        {"outputs": 2, "dilation": 2},
    ),
    (
        "CausalConvWithState",
        [given("batch", 4, "seq"), ones(4, 1, 3), ones(4), given("batch", 4, 2)],
        {"outputs": 2},
    ),
    ("CausalConvWithState", [STREAMS, ones(16, 1, 4)], {"outputs": 2, "channels_last": 1}),
    (
        "VarlenCausalConvWithState",
        [TOKENS, ones(16, 1, 3), STARTS, None, given(1, 16, 2)],
        {"outputs": 3},
    ),
    *[
        (
            "LinearAttention",
            [given("batch", "seq", 8 * heads), X, given("batch", "seq", 6)],
            {"outputs": 2, "q_num_heads": heads, "kv_num_heads": 2, "update_rule": "linear"},
        )
        for heads in (1, 2, 4)
    ],
    *[
        ("GatedDeltaNet", operands, {"outputs": 2, "update_rule": "linear"})
        for operands in (
            [STREAMS, STREAMS, given("batch", "seq", 4, 3)],
            [ROWS, ROWS, given("seq", 4, 3), STARTS],
            [given("seq", 44), None, None, STARTS, None, None, given(1, 4, 3, 8)],
            [given("batch", "seq", 44), *[None] * 5, given("batch", 4, 3, 8)],
        )
    ],
    (
        "DecoderMaskedMultiHeadAttention",
        [STEP, STEP, STEP, None, None, BUFFER, BUFFER, given(1, dtype="int32", fill="past")],
        {"outputs": 3, "past_present_share_buffer": 1, **HEADS},
    ),
    ("DecoderMaskedMultiHeadAttention", [STEP, BUFFER, BUFFER], HEADS),
]

DECODER = om.loads(
    """
    <ir_version: 8, opset_import: ["": 17]>
    decoder (
        int32[b, s] input_ids, int32[b, s] position_ids, int32[b, t] attention_mask,
        float[2, b, 1, p, 4] past_0
    ) => (float[b, s, 4] logits, float[2, b, 1, t, 4] present_0)
    <float[4, 4] table = {0, 1, 0, 0, 0, 0, 1, 0, 0, 1, 0, 0, 1, 0, 0, 0}, int64[2] axes = {0, 2}> {
        logits = Gather(table, input_ids)
        key = Unsqueeze(logits, axes)
        pair = Concat<axis = 0>(key, key)
        present_0 = Concat<axis = 3>(past_0, pair)
    }
    """,
    "onnxtxt",
).graph
SEARCH = {"decoder": DECODER, "eos_token_id": 3, "pad_token_id": 3}
LENGTHS, PENALTY = [np.int32([10]), np.int32([1])], np.float32([1])
BEAMS = [IDS, *LENGTHS, np.int32([3]), np.int32([2]), PENALTY, PENALTY]
CASES += [(op, [IDS, *LENGTHS, PENALTY], SEARCH) for op in ("GreedySearch", "Sampling")]
CASES += [("BeamSearch", BEAMS, {"outputs": 2, **SEARCH})]

# The data decides some size of these.
PARTLY_KNOWN = [
    ("Unique", [given("seq")], {"outputs": 3}),
    ("DynamicTimeWarping", [TOKENS], {}),
    ("ExpandDims", [X, given(dtype="int32")], {}),
    ("Pad", [X, given(6, dtype="int64")], {}),
    ("BeamSearch", BEAMS, {"outputs": 3, **SEARCH}),
    (
        "BifurcationDetector",
        [*[given("seq", dtype="int64")] * 2, given(1, dtype="int64", fill=0)],
        {"outputs": 2},
    ),
    (
        "Tokenizer",
        [given(2, 3, dtype="string", fill="a b")],
        {"mark": 0, "mincharnum": 1, "pad_value": "#", "separators": [" "]},
    ),
]


@pytest.mark.parametrize(("op", "operands", "options"), CASES, ids=[case[0] for case in CASES])
def test_every_output_is_exact(op, operands, options):
    assert_exact(op, operands, **{"domain": MS, **options})


@pytest.mark.parametrize(("op", "operands", "options"), PARTLY_KNOWN)
def test_every_output_has_a_rank(op, operands, options):
    model = model_of(op, operands, domain=MS, **options)
    assert None not in [known.shape for known in inferred_and_true(model, operands)]


def test_every_rule_has_a_case():
    run = {"GroupQueryAttention", "SparseAttention", *(case[0] for case in CASES + PARTLY_KNOWN)}
    assert {name for _, name in runtime_rules()} == run | {x[0] for x in INFERRED + DESCRIBED}


def grouped(operands, cache, **attributes):
    """The total length is that of a mask, as exporters have it."""
    lengths = given("batch", dtype="int32", fill="past+seq-1")
    operands = [*operands, cache, cache, lengths, given("total")]
    model = model_of("GroupQueryAttention", operands, domain=MS, num_heads=4, **attributes)
    (node,) = model.graph.nodes
    nodes = [
        om.Node("Size", ["x6"], ["wide"]),
        om.Node("Cast", ["wide"], ["total"], {"to": 6}),
        om.replace(node, inputs=[*node.inputs[:6], "total"]),
    ]
    return om.replace(model, graph=om.replace(model.graph, nodes=nodes)), operands


@pytest.mark.parametrize(
    "operands", [[given("batch", "seq", 32), X, X], [given("batch", "seq", 64), None, None]]
)
@pytest.mark.parametrize("options", [{"outputs": 3}, {"outputs": 4, "qk_output": 1}])
def test_a_grouped_cache_may_grow_or_be_shared(operands, options):
    model, operands = grouped(operands, given("batch", 2, "room", 8), kv_num_heads=2, **options)
    steps = [{**sizes, "total": sizes["past"] + sizes["seq"]} for sizes in SIZES]
    runs = [{**sizes, "room": room} for sizes in steps for room in (sizes["past"], 20)]
    result, key, value, *_ = inferred_and_true(model, operands, runs)
    assert result.shape == ("batch", "seq", 32)
    assert key.shape == value.shape == ("batch", 2, "max(room,total)", 8)


def test_grouped_attention_starts_a_cache():
    model, operands = grouped([given("batch", "seq", 32), X, X], None, kv_num_heads=2, outputs=3)
    runs = [{**sizes, "past": 0, "total": sizes["seq"]} for sizes in SIZES]
    assert inferred_and_true(model, operands, runs)[1].shape == ("batch", 2, "total", 8)


def test_a_sliding_cache_keeps_its_size():
    window = {"sliding_window_cache": 1, "local_window_size": 2, "kv_num_heads": 2, "outputs": 3}
    model, operands = grouped([given("batch", "seq", 32), X, X], given("batch", 2, 4, 8), **window)
    runs = [{"batch": 1, "seq": 1, "past": past, "total": past + 1} for past in (0, 2, 9)]
    assert inferred_and_true(model, operands, runs)[1].shape == ("batch", 2, 4, 8)


def test_a_quantized_cache_keeps_its_type_and_its_packed_width():
    cache = given(1, 2, "past", 4, dtype="uint8")
    lengths = given(1, dtype="int32", fill="past"), given(dtype="int32", fill="past+1")
    operands = [given(1, 1, 64), None, None, cache, cache, *lengths, *[None] * 5, ones(1), ones(1)]
    kinds = {"k_quant_type": "PER_TENSOR", "v_quant_type": "PER_TENSOR", "kv_cache_bit_width": 4}
    model = model_of("GroupQueryAttention", operands, 3, MS, num_heads=4, kv_num_heads=2, **kinds)
    result, key, _ = inferred_and_true(model, operands)
    assert (result.shape, key.dtype, key.shape[3]) == ((1, 1, 32), "uint8", 4)


def test_a_shared_cache_of_multi_head_attention_does_not_grow():
    step, cache = given("batch", 1, 16), given("batch", 2, 9, 8)
    used, beams = given(1, dtype="int32", fill="past"), given("batch", 1, 9, dtype="int32", fill=0)
    operands = [step, step, step, None, None, None, cache, cache, used, beams]
    model = model_of("MultiHeadAttention", operands, outputs=3, domain=MS, **HEADS)
    assert inferred_and_true(model, operands)[0].shape == ("batch", 1, 16)


def test_multi_head_attention_scores_the_past_too():
    operands = [X, X, X, None, None, None, CACHE, CACHE]
    model = model_of("MultiHeadAttention", operands, outputs=4, domain=MS, **HEADS)
    assert claims.claims_of(model)["y3"].dtype == "float32"
    # onnxruntime does not find the type of the scores by itself.
    outputs = [*model.graph.outputs[:3], om.ValueInfo("y3", om.TensorType("float32"))]
    model = om.replace(model, graph=om.replace(model.graph, outputs=outputs))
    assert inferred_and_true(model, operands)[3].shape == ("batch", 2, "seq", "past+seq")


@pytest.mark.parametrize(
    "qkv", [[given(1, 3, 32), *[given(1, 3, 16)] * 2], [given(1, 3, 64), None, None]]
)
def test_sparse_attention_keeps_its_shared_cache(qkv):
    layout = np.int32([[0, 1, 3]]), np.int32([[0, 0, 1]])
    operands = [*qkv, *[given(1, 2, 32, 8)] * 2, *layout, np.int32(3), np.int32([3])]
    sizes = {"num_heads": 4, "kv_num_heads": 2, "sparse_block_size": 16}
    model = model_of("SparseAttention", operands, 3, MS, **sizes)
    session = oracle.session(model)
    binding = session.io_binding()
    fed = {k: OrtValue.ortvalue_from_numpy(x) for k, x in feeds_for(operands, {}).items()}
    for name, value in fed.items():
        binding.bind_ortvalue_input(name, value)
    binding.bind_output("y0")
    binding.bind_ortvalue_output("y1", fed["x3"])
    binding.bind_ortvalue_output("y2", fed["x4"])
    session.run_with_iobinding(binding)
    found = claims.claims_of(model)
    assert [x.shape for x in binding.copy_outputs_to_cpu()] == [
        found[f"y{n}"].shape for n in range(3)
    ]


def test_weights_of_the_wrong_size_clash():
    operands = [given("batch", 15), ones(5, 1, 8, dtype="uint8"), ones(5, 1)]
    with pytest.raises(om.BuildError, match="the inner sizes are 15 and 16"):
        claims.claims_of(model_of("MatMulNBits", operands, domain=MS, **PACKED))


def test_a_local_function_wins_over_the_rule_of_its_name():
    body = [om.Node("Shape", ["a"], ["b"])]
    function = om.Function(
        name="Gelu", domain=MS, inputs=["a"], outputs=["b"], nodes=body, opset_imports={"": 21}
    )
    model = om.replace(model_of("Gelu", [X], domain=MS), functions=[function])
    assert claims.claims_of(model)["y0"] == om.TensorType("int64", [3])


@pytest.mark.real
def test_every_value_of_quantized_kokoro_has_a_rank_and_no_claim_is_wrong():
    model = claims.without_declared_shapes(om.load(oracle.real_model("Kokoro-quantized")))
    found, run = claims.claims_of(model), claims.run_every_value(model)
    names = claims.computed_names(model)
    assert [name for name in names if getattr(found.get(name), "shape", None) is None] == []
    for sizes in feeds.SIZES[:2]:
        fed = feeds.feeds_for(model, sizes)
        assert claims.wrong_claims(found, run(fed), claims.input_sizes(model, fed)) == []
