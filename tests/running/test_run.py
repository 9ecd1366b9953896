import pickle
import sys

import ml_dtypes
import numpy as np
import pytest

import onnxmodel as om
from onnxmodel.running import staging
from tests import models, oracle
from tests.running.samples import encoder, parsed

FEEDS = {"ids": np.array([[1, 2, 49]]), "keep": np.array([[1, 1, 0]])}


def test_it_gives_what_onnxruntime_gives():
    (wanted,) = oracle.run(encoder(), **FEEDS)
    np.testing.assert_array_equal(om.run(encoder(), FEEDS)["hidden"], wanted)
    np.testing.assert_allclose(om.run(encoder(), FEEDS, optimize=True)["hidden"], wanted, atol=1e-5)


def test_any_value_is_an_output():
    model = models.branching()
    x = np.array([[-1, 0, 1], [2, 3, 4]], np.float32)
    found = om.run(model, {"x": x}, outputs=["b", "w", "x", "dead"])  # none of which needs `c`
    assert list(found) == ["b", "w", "x", "dead"]
    np.testing.assert_allclose(found["b"], np.exp(np.maximum(x, 0)), rtol=1e-6)
    np.testing.assert_array_equal([found["x"], found["dead"]], [x, x])
    assert found["w"].tolist() == [1, 1, 1]
    with pytest.raises(om.BuildError, match="'n'"):
        om.run(model, {"x": x}, outputs=["n"])


@pytest.mark.parametrize("most_inline", [0, 1 << 30])
def test_weights_may_be_external_or_lazy(tmp_path, monkeypatch, most_inline):
    monkeypatch.setattr(staging, "_MOST_INLINE", most_inline)
    model, calls = models.adder(size=8192), []
    om.save(model, tmp_path / "m.onnx", external_data=True)
    lazy = om.Tensor.lazy(lambda: calls.append(1) or models.weights(1, 8192), "float32", [8192])
    for each in (om.load(tmp_path / "m.onnx"), om.set_weights(model, {"w1": lazy})):
        np.testing.assert_array_equal(om.run(each, {})["y"], np.arange(8192) * 2 + 1)
    assert calls == [1]


def test_an_outline_is_refused():
    with pytest.raises(om.OnnxModelError, match="w0"):
        om.run(om.strip_weights(models.adder()), {})


def test_sequences_strings_and_maps():
    model = parsed("""g (seq(float[?]) s, string[2] t, float[1, 2] p)
        => (seq(float[?]) r, string[4] u, seq(map(int64, float)) m) {
        r = SequenceErase(s)
        u = Concat<axis = 0>(t, t)
        m = ai.onnx.ml.ZipMap<classlabels_int64s = [3, 5]>(p)
    }""")
    found = om.run(model, {"s": [[1, 2], [3]], "t": ["a", "é"], "p": [[0.25, 0.75]]})
    assert [x.tolist() for x in found["r"]] == [[1, 2]]
    assert (found["u"].tolist(), found["m"]) == (["a", "é", "a", "é"], [{3: 0.25, 5: 0.75}])


@pytest.mark.parametrize("dtype", ["bfloat16", "float8_e4m3fn", "float8_e5m2", "int4", "uint4"])
def test_narrow_types_go_in_and_come_out(dtype):
    g, x = om.GraphBuilder(opset=21), np.array([1, 2, 3], getattr(ml_dtypes, dtype))
    wide = g.op.Cast(g.input("x", x.dtype, [3]), to="float32")
    g.output(g.op.Cast(wide * 2, to=om.DataType(x.dtype)), "y")
    y = om.run(g.model(), {"x": x})["y"]
    assert (y.dtype, y.astype(int).tolist()) == (x.dtype, [2, 4, 6])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"idz": [[1]]}, "no input 'idz'.*'ids'"),
        ({"ids": np.zeros((1, 3), np.int32)}, "'ids' takes int64.*is int32"),
        ({"ids": [1, 2, 3]}, r"'ids' takes .*shape \[3\]"),
        ({"ids": [[1.5]]}, "'ids' takes .*1.5"),
        ({"ids": None}, "'ids' takes"),
        ({"ids": [[1], [1, 2]]}, "'ids' takes"),
    ],
)
def test_a_wrong_feed_names_its_input(change, message):
    with pytest.raises(om.RunError, match=message):
        om.run(encoder(), FEEDS | change)


def test_a_missing_feed_and_a_missing_provider_are_named():
    with pytest.raises(om.RunError, match="no feed is given for 'keep'"):
        om.run(encoder(), {"ids": FEEDS["ids"]})
    with pytest.raises(om.RunError, match="no 'CUDAExecutionProvider'"):
        om.run(encoder(), FEEDS, providers=["CUDAExecutionProvider"])


def test_a_failure_names_its_node_and_prints_nothing(capfd):
    with pytest.raises(om.RunError, match=r"cannot run the Gather .*out of data bounds") as caught:
        om.run(encoder(), FEEDS | {"ids": [[1, 2, 50]]})
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.node, error.path) == (encoder().graph.nodes[0], "graph.nodes[0]")
    assert capfd.readouterr() == ("", "")


def test_a_failure_in_a_branch_names_the_inner_node():
    model = parsed("""g (float[N] x, bool c) => (float[?] y) <int64[1] s = {2}> {
        y = If(c) <then_branch = t () => (float[?] a) { a = Reshape(x, s) },
                   else_branch = e () => (float[?] b) { b = Neg(x) }>
    }""")
    with pytest.raises(om.RunError) as caught:
        om.run(model, {"x": [1, 2, 3], "c": True})
    assert caught.value.node.op_type == "Reshape"


def test_without_onnxruntime_it_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    feeds = om.random_feeds(encoder())
    for call in (lambda: om.run(encoder(), feeds), lambda: om.verify(encoder(), encoder())):
        with pytest.raises(ImportError, match=r"install 'onnxmodel\[run\]'"):
            call()


@pytest.mark.large
def test_a_model_of_more_than_2_gib():
    g, size = om.GraphBuilder(), 200 << 20
    index = g.input("i", "int64", [])
    for k in range(3):
        table = om.Tensor.lazy(lambda k=k: np.full(size, k, np.float32), "float32", [size])
        g.output(g.op.Gather(table, index), f"y{k}")
    assert om.run(g.model(), {"i": size - 1}) == {"y0": 0, "y1": 1, "y2": 2}
