"""What onnxruntime fuses in a model, it still fuses once that is simplified."""

import collections

import numpy as np
import pytest

import onnxmodel as om
from tests import oracle
from tests.rewriting.law import counts, simplified
from tests.texts import noise, parse

FUSED = ("QLinear", "QGemm", "Fused", "MatMulInteger", "MatMulNBits", "DynamicQuantize")


def fused_by_the_session(model, folder, kinds=FUSED):
    options = oracle.onnxruntime.SessionOptions()
    options.graph_optimization_level = oracle.onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(folder / "optimized.onnx")
    oracle.onnxruntime.InferenceSession(om.dumps(model), options, ["CPUExecutionProvider"])
    found = counts(om.load(folder / "optimized.onnx"))
    return collections.Counter({op: n for op, n in found.items() if op.startswith(kinds)})


@pytest.mark.real
def test_the_optimizer_for_transformers_finds_as_much_in_minilm():
    from onnxruntime.transformers.optimizer import optimize_by_fusion

    def fused(model):
        return optimize_by_fusion(om.to_proto(model), "bert").get_fused_operator_statistics()

    model = om.load(oracle.real_model("MiniLM"))
    found = fused(om.simplify(model))
    assert (found["Attention"], found["EmbedLayerNormalization"]) == (6, 1)
    assert found == fused(model)


@pytest.mark.corpus
@pytest.mark.parametrize(("name", "kind"), [("gpt2", "gpt2"), ("vit", "vit"), ("wav2vec2", "bert")])
def test_the_optimizer_for_transformers_finds_as_much_in_an_export(name, kind):
    from onnxruntime.transformers.optimizer import optimize_by_fusion

    def fused(model):
        found = optimize_by_fusion(om.to_proto(model), kind).get_fused_operator_statistics()
        return collections.Counter(found)

    (path,) = oracle.corpus(f"exports/{name}-script.onnx")
    model = om.load(path)
    # As after training, no gain is all ones and no bias all zeros.
    vectors = {key: t for key, t in om.weights(model).items() if len(t.shape) == 1 and t.size > 8}
    model = om.set_weights(model, {key: noise(t.size) for key, t in vectors.items()})
    assert collections.Counter() < fused(model) <= fused(om.simplify(model))


@pytest.mark.parametrize(("last", "left"), [("Sub(one, c)", 2), ("Add(one, c)", 1)])
def test_a_mask_keeps_both_its_unsqueezes(last, left):
    text = f"""g (int64[n, m] mask) => (float[n, 1, 1, m] y) {{
        a = Unsqueeze<axes = [1]>(mask)  b = Unsqueeze<axes = [2]>(a)  c = Cast<to = 1>(b)
        y = {last} }}"""
    model = parse(text, 11, one=np.float32(1))
    assert counts(simplified(model, {"mask": np.ones((2, 3), np.int64)}))["Unsqueeze"] == left


@pytest.mark.parametrize(("length", "left"), [("m", 5), (3, 0)])
def test_positions_keep_their_nodes_unless_they_are_constant(length, left):
    text = f"""g (int64[n, {length}] ids) => (float[1, ?, 2] y) {{
        s = Shape(ids)  m = Gather(s, second)  end = Unsqueeze(m, zero)
        places = Slice(row, zero, end, one)  y = Gather(table, places) }}"""
    arrays = {"second": np.array(1), "zero": np.array([0]), "one": np.array([1])}
    model = parse(text, **arrays, row=np.arange(8)[None], table=noise(8, 2))
    assert counts(simplified(model, {"ids": np.ones((2, 3), np.int64)})).total() == left


def written_out_norm(gain, bias):
    g = om.GraphBuilder(opset=14)
    x = g.input("x", "float32", ["n", 3, 8])
    x = x if bias is None else x - g.op.ReduceMean(x, axes=[-1])
    y = x / g.op.Sqrt(g.op.ReduceMean(x**2.0, axes=[-1]) + 1e-5) * gain
    g.output(g.op.Tanh(y if bias is None else y + bias), "y")
    return g.model()


ONES, ZEROS = np.ones(8, np.float32), np.zeros(8, np.float32)


@pytest.mark.parametrize(("gain", "bias"), [(noise(8), ZEROS), (ONES, noise(8)), (ONES, None)])
def test_a_norm_with_one_neutral_part_is_still_fused(gain, bias, tmp_path):
    result = simplified(written_out_norm(gain, bias), {"x": noise(2, 3, 8)})
    norm = "SimplifiedLayerNormalization" if bias is None else "LayerNormalization"
    assert fused_by_the_session(result, tmp_path, norm) == {norm: 1}


def test_an_untrained_norm_loses_its_gain_and_bias():
    left = counts(simplified(written_out_norm(ONES, ZEROS), {"x": noise(2, 3, 8)}))
    assert (left["Mul"], left["Add"]) == (0, 1)


def quantized(g, x):
    scale, zero = np.float32(0.05), np.uint8(128)
    return g.op.DequantizeLinear(g.op.QuantizeLinear(x, scale, zero), scale, zero)


def weight(g, *shape):
    return g.op.DequantizeLinear((noise(*shape) * 30).astype(np.int8), np.float32(0.01), np.int8(0))


def conv_and_its_shape(g, x):
    y = g.op.Relu(quantized(g, g.op.Conv(quantized(g, x), weight(g, 4, 3, 3, 3))))
    return y, g.op.Shape(g.op.Abs(y))


def product_and_bias(g, x):
    rows = quantized(g, g.op.ReduceMean(x, axes=[2, 3], keepdims=0))
    return (quantized(g, quantized(g, rows @ weight(g, 3, 4)) + weight(g, 4)),)


def scaled_conv(g, x):
    y = quantized(g, g.op.Conv(quantized(g, x), weight(g, 4, 3, 1, 1)))
    return (quantized(g, y * weight(g, 4, 1, 1)),)


def sigmoid_between_transposes(g, x):
    inner = quantized(g, x.transpose(0, 2, 3, 1))
    return (quantized(g, g.op.Sigmoid(inner)).transpose(0, 3, 1, 2),)


@pytest.mark.parametrize(
    "build", [conv_and_its_shape, product_and_bias, scaled_conv, sigmoid_between_transposes]
)
def test_quantized_groups_stay_whole(build, tmp_path):
    g = om.GraphBuilder(opset=18)
    for index, value in enumerate(build(g, g.input("x", "float32", ["n", 3, "h", "w"]))):
        g.output(value, f"y{index}")
    model = g.model()
    before = fused_by_the_session(model, tmp_path)
    result = simplified(model, {"x": noise(2, 3, 5, 5)}, grow=2**20)
    assert before
    assert fused_by_the_session(result, tmp_path) == before


@pytest.mark.parametrize(
    "build",
    [
        lambda g, x: quantized(g, x) @ weight(g, 3, 4) + noise(4),
        lambda g, x: g.op.Gemm(quantized(g, x), weight(g, 3, 4)) - noise(4),
        lambda g, x: quantized(g, g.op.Transpose(x) + g.op.Transpose(x * x)),
        lambda g, x: quantized(g, g.op.Sigmoid(y := quantized(g, x))) + g.op.Sigmoid(y),
    ],
)
def test_a_node_beside_quantizing_ones_is_not_fused_or_merged(build):
    g = om.GraphBuilder(opset=18)
    g.output(build(g, g.input("x", "float32", ["n", 3])), "y")
    assert om.simplify(model := g.model(), grow=2**20, skip=["equal_weights"]) is model


@pytest.mark.corpus
def test_the_exports_are_fused_as_before(tmp_path):
    for path in oracle.exports():
        model = om.load(path)
        before, after = (fused_by_the_session(m, tmp_path) for m in (model, om.simplify(model)))
        assert before <= after, path.name
