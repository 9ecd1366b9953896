"""`g.scope`, and the names that it gives."""

import re

import numpy as np
import pytest
import safetensors.numpy

import onnxmodel as om
from tests import oracle

W = np.eye(4, dtype=np.float32) * 2
X = np.arange(4, dtype=np.float32)


@pytest.fixture
def g():
    return om.GraphBuilder(infer=True)


@pytest.fixture
def x(g):
    return g.input("x", "float32", [4])


def node_names(graph):
    return [node.name for node in graph.nodes]


def test_nodes_values_and_weights_are_named_after_their_layer(g, x):
    with g.scope("layers.0"), g.scope("mlp"):
        h = x @ W @ W.T.copy()
    g.output(g.op.Relu(h), "y")
    graph = g.model().graph
    assert node_names(graph) == ["/layers.0/mlp/MatMul", "/layers.0/mlp/MatMul_1", ""]
    assert graph.nodes[1].outputs == ("/layers.0/mlp/MatMul_1_output_0",)
    assert [t.name for t in graph.initializers] == [f"/layers.0/mlp/const_{i}" for i in (0, 1)]
    np.testing.assert_array_equal(oracle.checked_run(g.model(), x=X)[0], X * 4)


def test_names_that_are_given_are_kept(g, x):
    with g.scope("a"):
        h = g.op.MatMul(x, g.initializer(W, "w"), name="mine", outputs="h")
        g.output(g.op.Relu(h, name="/a/Neg") + -h, "y")
    graph = g.model().graph
    assert node_names(graph) == ["mine", "/a/Neg", "/a/Neg_1", "/a/Add"]
    assert (graph.nodes[0].inputs, graph.nodes[0].outputs) == (("x", "w"), ("h",))


def test_a_scope_can_be_entered_again(g, x):
    for _ in range(3):
        with g.scope("a"):
            x = -x
    g.output(x, "y")
    assert node_names(g.model().graph) == ["/a/Neg", "/a/Neg_1", "/a/Neg_2"]
    assert om.check(g.model()) == []


def test_an_error_names_the_layer_and_closes_the_scope(g, x):
    with pytest.raises(om.BuildError, match=r"^MatMul in /a/b: "), g.scope("a"), g.scope("b"):
        x @ np.ones((3, 3), np.float32)
    assert (-x).name == "Neg_0"


def test_a_warning_names_the_layer():
    g = om.GraphBuilder()
    with pytest.warns(om.ShapeWarning, match="MatMul in /a: "), g.scope("a"):
        g.input("x", "float32", [4]) @ np.ones((3, 3), np.float32)


def test_a_subgraph_is_in_its_scope_and_a_function_in_none(g, x):
    with g.scope("a"):

        @g.function
        def Twice(v):
            return v + v

        flag = g.op.ReduceSum(x, keepdims=0) > 0
        g.output(g.op.If(flag, then_branch=lambda: Twice(x), else_branch=lambda: -x), "y")
    model = g.model()
    inner = [node_names(a.value) for a in model.graph.nodes[-1].attributes]
    assert sorted(inner) == [["/a/Neg"], ["/a/Twice"]]
    assert node_names(model.functions[0]) == [""]
    np.testing.assert_array_equal(oracle.checked_run(model, x=X)[0], X * 2)


def test_an_inlined_model_goes_under_the_scope(g, x):
    part = om.GraphBuilder()
    part.output(-part.op.Relu(part.input("v", "float32", [4])), "out")
    with g.scope("a"):
        g.output(g.inline(part.model(), x), "y")
    assert all(name.startswith("/a/") for name in node_names(g.model().graph))
    np.testing.assert_array_equal(oracle.checked_run(g.model(), x=X)[0], -X)


def test_names_avoid_those_of_an_opened_model(g, x):
    with g.scope("a"):
        g.output(abs(-x), "y")
    again = om.GraphBuilder.from_model(g.model())
    with again.scope("a"):
        again.output(abs(-again["y"]), "z")
    assert len(set(node_names(again.model().graph))) == 4
    np.testing.assert_array_equal(oracle.checked_run(again.model(), x=X)[1], X)


@pytest.mark.parametrize("name", ["", "/", 0, None])
def test_a_scope_needs_a_name(g, name):
    with pytest.raises(om.BuildError, match="a scope needs a name"), g.scope(name):
        pass


def test_a_drawing_folds_by_scopes(g, x):
    for layer in ("first", "second"):
        with g.scope(layer):
            x = g.op.Relu(x @ W)
    g.output(x, "y")
    dot = om.draw(g.model(), depth=1).dot
    assert re.findall(r"first|second", dot) == ["first", "second"]


def test_a_drawing_folds_by_the_modules_that_pytorch_lists(g, x):
    for number in range(4):
        modules = ["", "net", f"net.layers.{number // 2}", f"neg_{number}"]
        x = g.op.Neg(x, metadata_props={"pkg.torch.onnx.name_scopes": repr(modules)})
    g.output(x, "y")
    dot = om.draw(g.model(), depth=2).dot
    assert re.findall(r"net/layers\.\d", dot) == ["net/layers.0", "net/layers.1"]


def test_a_drawing_says_when_it_has_nothing_to_fold_by(g, x):
    g.output(abs(-x), "y")
    with pytest.warns(UserWarning, match="folds nothing"):
        om.draw(g.model(), depth=1)


def test_a_checkpoints_weights_keep_their_names_and_are_not_computed(tmp_path, g):
    calls = []

    def ones():
        calls.append(1)
        return np.ones((64, 64), np.float16)

    safetensors.numpy.save_file({"w": np.eye(64, dtype="float32") * 2}, tmp_path / "c.safetensors")
    w = om.load_tensors(tmp_path / "c.safetensors")["w"]
    lazy = om.Tensor.lazy(ones, "float16", [64, 64])
    x = g.input("x", "float32", [64]) @ w @ w.transpose() @ w.transpose()
    with g.scope("a"):
        x = x @ lazy.astype("float32") @ lazy.astype("float32") / np.float64(64)
        g.output(x @ g.initializer(lazy, "mine", "float32"), "y")
    model = g.model()
    assert (list(om.weights(model))[:3], calls) == (["w", "w_0", "/a/const_0"], [])
    assert len(model.graph.initializers) == 5
    assert oracle.checked_run(model, x=np.ones(64, "float32"))[0][0] == 8 * 64 * 64


def test_a_plain_tensor_keeps_its_name_only_in_a_scope(g, x):
    x = x @ om.Tensor.from_numpy(W, "outside")
    with g.scope("a"):
        g.output(x @ om.Tensor.from_numpy(W, "inside"), "y")
    assert list(om.weights(g.model())) == ["const_0", "inside"]


def test_a_higher_opset_does_not_change_what_a_node_means():
    old = om.operator("c", 1, name="V")(lambda x: om.TensorType(x.dtype, [1]))
    new = om.operator("c", 3, name="V")(lambda x: om.TensorType(x.dtype, [3]))
    other = om.operator("c", 3, name="W")(lambda x: x.type)
    with om.use_operators(old, new):
        x = old(om.GraphBuilder().input("x", "float32", ["n"]))
        for operator in (new, other):
            with pytest.raises(om.BuildError, match="version 1 of V is already in use"):
                operator(x)
        assert old(x).shape == (1,)
