"""Multiply-accumulates of unusual models."""

import re

import numpy as np
import onnxruntime
import pytest

import onnxmodel as om
from tests.texts import parse


def looping(turns, outputs="bool d, float[2,2] r"):
    return parse(f"""g (float[2,2] x) => (float[2,2] y) {{
        n = Constant <value = int64 {{{turns}}}> ()
        y = Loop (n, "", x) <body = b (int64 i, bool c, float[2,2] v) => ({outputs}) {{
            d = Identity (c)
            r = MatMul (v, v)
        }}>
    }}""")


@pytest.mark.parametrize(("turns", "total"), [(3, 24), (0, 0), (-3, 0)])
def test_a_loop_never_runs_less_than_not_at_all(turns, total):
    assert om.summary(looping(turns)).total_macs == total


def test_a_body_without_outputs_is_not_counted():
    assert om.summary(looping(3, outputs="")).uncounted == {"MatMul": 1}


def test_the_standard_domain_may_be_spelled_out():
    model = parse("g (float[2,3] x, float[3] v) => (float[2] y) { y = ai.onnx.MatMul (x, v) }")
    assert om.summary(model).total_macs == 6


def lone(operator, shapes, outputs=("y",), constants=None, **attributes):
    """The summary of one node. `shapes` has its inputs, with None for one that is left out."""
    domain, _, op_type = operator.rpartition(".")
    names = ["" if shape is None else f"x{i}" for i, shape in enumerate(shapes)]
    tensors = [om.Tensor.from_numpy(np.int32(x), names[i]) for i, x in (constants or {}).items()]
    inputs = [
        om.ValueInfo(name, om.TensorType("float32", shape))
        for i, (name, shape) in enumerate(zip(names, shapes, strict=True))
        if name and i not in (constants or {})
    ]
    node = om.Node(op_type, names, outputs, attributes, domain=domain)
    graph = om.Graph([node], "g", inputs, [om.ValueInfo("y")], initializers=tensors)
    return om.summary(om.Model(graph, opset_imports={domain: 1, "": 23}, ir_version=10))


ORT = "com.microsoft."
Q, K, PAST = [2, 3, 8], [2, 5, 8], [2, 2, 7, 4]
HEADS, GROUPS = {"num_heads": 2}, {"num_heads": 4, "kv_num_heads": 2}
TURNED = {"transBatchA": 1, "transBatchB": 1}


@pytest.mark.parametrize(
    ("operator", "shapes", "attributes", "expected"),
    [
        ("Gemm", [[4, 3], [4, 5]], {"transA": 1}, 3 * 4 * 5),
        ("ConvTranspose", [[1, 4, 5], [4, 3, 2]], {"strides": [2]}, 4 * 5 * 3 * 2),
        ("Attention", [[2, 2, 3, 4]] * 3 + [None, PAST, PAST], {}, 2 * 48 * 10),
        (ORT + "FusedMatMul", [[5, 2, 3], [5, 2, 7]], {"transA": 1, **TURNED}, 210),
        (ORT + "FusedMatMul", [[5, 2, 3], [3, 2, 7]], TURNED, 210),
        (ORT + "TransposeMatMul", [[5, 3], [5, 7]], {"transA": 1}, 105),
        (ORT + "MatMulBnb4", [[3, 16], [64], [8]], {"K": 16, "N": 8}, 3 * 16 * 8),
        (ORT + "Attention", [Q, [8, 24]], HEADS, 6 * 8 * 24 + 2 * 48 * 3),
        (ORT + "Attention", [Q, [8, 24], None, None, [2, *PAST]], HEADS, 1152 + 2 * 48 * 10),
        (ORT + "Attention", [Q, [8, 10]], {"qkv_hidden_sizes": [2, 2, 6], **HEADS}, 480 + 144),
        (ORT + "QAttention", [Q, [8, 24], [24], [], []], HEADS, 6 * 8 * 24 + 2 * 48 * 3),
        (ORT + "MultiHeadAttention", [Q, K, [2, 5, 4]], HEADS, (48 + 24) * 5),
        (ORT + "MultiHeadAttention", [Q, PAST, PAST], HEADS, 2 * 48 * 7),
        (ORT + "MultiHeadAttention", [[2, 3, 2, 3, 4]], HEADS, 2 * 48 * 3),
        (ORT + "MultiHeadAttention", [Q, K, K, None, None, None, PAST, PAST], HEADS, 2 * 48 * 12),
        (ORT + "GroupQueryAttention", [[2, 3, 32], *[None] * 4, [2], []], GROUPS, 2 * 96 * 3),
    ],
)
def test_each_family_agrees_with_a_count_by_hand(operator, shapes, attributes, expected):
    facts = lone(operator, shapes, **attributes)
    assert (facts.macs, facts.uncounted) == ({operator: expected}, {})


def test_a_quantized_convolution_has_its_weight_in_the_fourth_place():
    model = parse("""g (uint8[1,4,7] x, uint8[6,4,3] w, float s, uint8 z) => (uint8[1,6,5] y) {
        y = QLinearConv (x, s, z, w, s, z, s, z)
    }""")
    assert om.summary(model).total_macs == 6 * 5 * 4 * 3


def test_grouped_attention_with_a_cache_needs_the_total_length():
    operator, shapes = ORT + "GroupQueryAttention", [[2, 3, 16], Q, Q, PAST, PAST, [2], []]
    outputs = ["y", "k", "v"]
    assert lone(operator, shapes, outputs, {6: 10}, **GROUPS).total_macs == 2 * 96 * 10
    assert lone(operator, shapes, outputs, **GROUPS).uncounted == {operator: 1}


def test_no_operator_of_onnxruntime_that_is_named_for_products_is_passed_over():
    products = re.compile("MatMul|Gemm|Conv|Attention|LSTM|GRU|RNN|MoE|^Linear|SVM|FFT|DFT|Search")
    schemas = onnxruntime.capi.onnxruntime_pybind11_state.get_all_operator_schema()
    names = {f"{x.domain}.{x.name}".lstrip(".") for x in schemas if products.search(x.name)}
    # These copy, merge or work element by element, whatever their names suggest.
    plain = "ConvStateReplay GemmaRotaryEmbedding LinearAttentionGate"
    names -= {ORT + name for name in (*plain.split(), "PackedSparseAttentionIndexerMerge")}
    names.discard("DisentangledAttention_TRT")
    assert len(names) > 50
    for operator in [*names, "ours.Swirl", "Swirl", "ours.Relu"]:
        facts = lone(operator, [[2, 2], [2, 2]])
        assert operator in facts.macs | facts.uncounted


@pytest.mark.parametrize("operator", ["Relu", ORT + "FastGelu", "ai.onnx.ml.Scaler"])
def test_an_operator_without_products_is_not_listed(operator):
    assert lone(operator, [[2, 2]]).uncounted == {}


def test_work_in_the_subgraphs_of_an_unknown_operator_is_listed():
    body = om.Graph([om.Node("MatMul", ["x0", "x0"], ["r"])], "body", [], [om.ValueInfo("r")])
    assert lone("ours.Run", [[2, 2]], bodies=[body]).uncounted == {"ours.Run": 1, "MatMul": 1}
