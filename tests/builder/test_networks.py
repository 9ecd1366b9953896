"""Built models pass onnx's full check, and give numpy's results in onnxruntime."""

import numpy as np
import pytest

import onnxmodel as om
from tests import models, oracle
from tests.oracle import checked_run

RANDOM = np.random.default_rng(0)


def normal(*shape):
    return RANDOM.standard_normal(shape, np.float32)


def close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-4)


def softmax(x):
    e = np.exp(x - x.max(-1, keepdims=True))
    return e / e.sum(-1, keepdims=True)


@pytest.fixture(params=[False, True], ids=["plain", "inferring"])
def g(request):
    return om.GraphBuilder("g", infer=request.param)


def test_an_mlp(g):
    w1, b1, w2, x = normal(4, 8), normal(8), normal(8, 2), normal(5, 4)
    h = g.op.Relu(g.op.Gemm(g.input("x", "float32", ["batch", 4]), w1, b1, alpha=1))
    g.output(g.op.Softmax(h @ w2), "y", shape=["batch", 2])
    close(checked_run(g.model(), x=x)[0], softmax(np.maximum(x @ w1 + b1, 0) @ w2))


def test_a_convolutional_net(g):
    kernel, bias, dense, x = normal(3, 1, 3, 3), normal(3), normal(12, 2), normal(1, 1, 6, 6)
    h = g.op.Relu(g.op.Conv(g.input("x", "float32", x.shape), kernel, B=bias))
    h = g.op.MaxPool(h, kernel_shape=[2, 2], strides=(2, 2))
    g.output(g.op.Reshape(h, [1, -1]) @ dense, "y", shape=[1, 2])
    windows = np.lib.stride_tricks.sliding_window_view(x[0, 0], (3, 3))
    maps = np.maximum(np.einsum("ijkl,ckl->cij", windows, kernel[:, 0]) + bias[:, None, None], 0)
    close(
        checked_run(g.model(), x=x)[0],
        maps.reshape(3, 2, 2, 2, 2).max((2, 4)).reshape(1, -1) @ dense,
    )


def test_a_transformer_block(g):
    qkv, up, down, x = normal(8, 24), normal(8, 16), normal(16, 8), normal(5, 8)
    tokens = g.input("x", "float32", ["length", 8])
    parts = g.op.Split(tokens @ qkv, axis=1, num_outputs=3)
    q, k, v = (g.op.Transpose(g.op.Reshape(p, [-1, 2, 4]), perm=[1, 0, 2]) for p in parts)
    mixed = g.op.Softmax(q @ g.op.Transpose(k, perm=[0, 2, 1]) / 2) @ v
    h = tokens + g.op.Reshape(g.op.Transpose(mixed, perm=[1, 0, 2]), [-1, 8])
    h = g.op.LayerNormalization(h, [1] * 8)
    g.output(h + g.op.Relu(h @ up) @ down, "y", shape=["length", 8])

    q, k, v = (p.reshape(-1, 2, 4).transpose(1, 0, 2) for p in np.split(x @ qkv, 3, 1))
    h = x + (softmax(q @ k.transpose(0, 2, 1) / 2) @ v).transpose(1, 0, 2).reshape(-1, 8)
    h = (h - h.mean(1, keepdims=True)) / np.sqrt(h.var(1, keepdims=True) + 1e-5)
    close(checked_run(g.model(), x=x)[0], h + np.maximum(h @ up, 0) @ down)


def test_an_if_inside_a_loop_inside_an_if(g):
    x, flag = g.input("x", "float32", [2]), g.input("flag", "bool", [])

    def step(i, going, total):
        total = g.op.If(i % 2 == 0, then_branch=lambda: total + x, else_branch=lambda: total * 2)
        return going, total, total

    y, trace = g.op.If(
        flag,
        then_branch=lambda: g.op.Loop(4, True, x, body=step),
        else_branch=lambda: (x, np.zeros((1, 2), np.float32)),
    )
    g.output(y, "y", shape=[2])
    g.output(trace, "trace", shape=[None, 2])
    model, data = g.model(), normal(2)
    close(checked_run(model, x=data, flag=np.array(True))[1], np.outer([2, 4, 5, 10], data))
    close(checked_run(model, x=data, flag=np.array(False))[0], data)
    made = [name for node in om.walk(model, om.Node) for name in node.outputs]
    made += [info.name for graph in om.walk(model, om.Graph) for info in graph.inputs]
    assert len(made) == len(set(made))


def test_a_scan_and_a_sequence_map(g):
    x, data = g.input("x", "float32", [3, 2]), normal(3, 2)
    _, sums = g.op.Scan(
        np.zeros(2, np.float32), x, body=lambda s, row: [s + row] * 2, num_scan_inputs=1
    )
    doubled = g.op.SequenceMap(g.op.SplitToSequence(sums), body=lambda row: row * 2)
    g.output(g.op.ConcatFromSequence(doubled, axis=0), "y", shape=[3, 2])
    close(checked_run(g.model(), x=data)[0], data.cumsum(0) * 2)


def test_local_functions(g):
    @g.function
    def Leaky(x, *, alpha: float, shift=1.0):
        return g.op.LeakyRelu(x, alpha=alpha) * 0.1 + shift

    @g.function(domain="other", name="Pair")
    def pair(x, *, alpha: float = 0.5, perm: list[int], to: int = 11):
        return Leaky(x, alpha=alpha), g.op.Cast(g.op.Transpose(x, perm=perm), to=to)

    x, data = g.input("x", "float32", [2, 3]), normal(2, 3)
    a, b = pair(Leaky(x, alpha=2, shift=0), perm=[1, 0])
    g.output(a, "a", shape=[2, 3])
    g.output(b, "b", shape=[3, 2])
    model = g.model()
    h = np.where(data > 0, data, 2 * data) * 0.1
    results = checked_run(model, x=data)
    close(results[0], np.where(h > 0, h, h / 2) * 0.1 + 1)
    close(results[1], h.T)
    assert (a.dtype, b.dtype) == (om.DataType.FLOAT, om.DataType.DOUBLE)
    assert model.functions[0].nodes[1].attributes[0].ref_attr_name == "alpha"


def test_a_machine_learning_pipeline(g):
    x, data, weights = g.input("x", "float32", [None, 2]), normal(6, 2), normal(3, 2)
    scaled = g.op.Scaler(x, offset=[1, 2], scale=[2, 0.5])
    labels = ["a", "b", "c"]
    label, scores = g.op.LinearClassifier(
        scaled, coefficients=weights.ravel(), intercepts=[0] * 3, classlabels_strings=labels
    )
    g.output(label, "label", shape=[None])
    g.output(g.op.ZipMap(scores, classlabels_strings=labels), "scores")
    expected = (data - [1, 2]) * [2, 0.5] @ weights.T
    found, maps = checked_run(g.model(), x=data)
    assert found.tolist() == [labels[i] for i in expected.argmax(1)]
    close([row["b"] for row in maps], expected[:, 1])


def test_models_are_chained_by_inlining(g):
    x, flag, data = g.input("x", "float32", [2, 3]), g.input("c", "bool", []), normal(2, 3)
    inner = models.branching()
    g.output(g.inline(inner, g.inline(inner, x, flag), c=flag), "y")
    close(checked_run(g.model(), x=data, c=np.array(True))[0], np.maximum(data, 0) + 2)


@pytest.mark.real
def test_a_real_model_is_inlined(minilm):
    model = om.load(minilm)
    g = om.GraphBuilder(opset=dict(model.opset_imports)[""])
    hidden = g.inline(model, *(g.input(info.name, info.type) for info in model.graph.inputs))
    g.output(g.op.ReduceMean(hidden, axes=[1], keepdims=0), "embedding", shape=[None, 384])
    expected = oracle.run(minilm, **oracle.MINILM_FEEDS)[0].mean(1)
    close(checked_run(g.model(), **oracle.MINILM_FEEDS)[0], expected)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int32])
@pytest.mark.parametrize(
    "expression",
    [
        "x + 1", "1 - x", "a * x", "x ** 2", "2 ** abs(x)", "-x", "x % 3", "7 % x",
        "x @ a", "a @ x",
        "x < 2", "2 <= x", "x == 2", "x != a", "(x > 0) & (x < 4) | ~(x > -9)", "(x > 0) ^ True",
    ],
)  # fmt: skip
def test_python_operators_mean_what_they_do_in_numpy(expression, dtype):
    g, data, a = om.GraphBuilder(), np.array([-4, 2, 5], dtype), np.array([1, 2, 3], dtype)
    expected = eval(expression, {"x": data, "a": a})
    g.output(eval(expression, {"x": g.input("x", dtype, [3]), "a": a}), "y", shape=expected.shape)
    (found,) = checked_run(g.model(), x=data)
    assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
    np.testing.assert_allclose(found, expected, rtol=1e-6)
