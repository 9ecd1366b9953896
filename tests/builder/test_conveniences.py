"""What a value does as numpy does, with numpy as the oracle."""

import operator

import numpy as np
import pytest

import onnxmodel as om
from tests import oracle

X = np.arange(60, dtype=np.float32).reshape(3, 4, 5)
INDICES = np.array([[2, 0], [-1, 1]])


def built(expression, opset=21, **arrays):
    g = om.GraphBuilder(opset=opset, infer=True)
    value = expression(*(g.input(name, a.dtype, a.shape) for name, a in arrays.items()))
    g.output(value, "y")
    return value, oracle.checked_run(g.model(), **arrays)[0]


@pytest.mark.parametrize(
    "expression",
    [
        lambda x, i: x.T,
        lambda x, i: x.transpose(),
        lambda x, i: x.transpose(0, -1, 1),
        lambda x, i: x.transpose([2, 0, 1]),
        lambda x, i: x.reshape(-1),
        lambda x, i: x.reshape(6, -1),
        lambda x, i: x.reshape((5, np.int64(12))),
        lambda x, i: x[:0].reshape(4, 0),
        lambda x, i: x[:1, :1, :1].reshape(()),
        lambda x, i: x[i],
        lambda x, i: x[:, i],
        lambda x, i: x[..., i],
        lambda x, i: x[1, i],
        lambda x, i: x[:, i, 2],
        lambda x, i: x[None, 1:, i, None],
        lambda x, i: x[:, [3, 0]],
        lambda x, i: x[[]],
        lambda x, i: x[INDICES.astype(np.uint8) % 3],
        lambda x, i: x / np.sqrt(64).item(),
    ],
)
def test_a_value_does_what_an_array_does(expression):
    value, got = built(expression, x=X, i=INDICES)
    np.testing.assert_array_equal(got, expression(X, INDICES), strict=True)
    assert value.shape == got.shape


@pytest.mark.parametrize(
    "expression", [lambda x: x[x[:, 0, 0] > 5], lambda x: x[:, [True, False] * 2]]
)
def test_a_mask_picks_along_one_axis(expression):
    np.testing.assert_array_equal(built(expression, x=X)[1], expression(X), strict=True)


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        (lambda x: x.transpose(1, 2), "to swap two, list the others too"),
        (lambda x: x.transpose(0, 0, 1), "not an order"),
        (lambda x: x[[0], [1]], "only one array"),
        (lambda x: x[0, :, [1]], "index in two steps"),
        (lambda x: x[[0.5]], "neither integers nor a mask"),
        (lambda x: x[x > 0], "neither integers nor a mask"),
        (lambda x: x[:, [True, False]], "mask"),
        (lambda x: x.reshape(x.shape[0] * 2, -1), r"'bb' is no size.*x\.dim\(axis\)"),
        (lambda x: x[: x.shape[0] * 2], r"'bb' is no size"),
        (lambda x: x * (x.shape[0] * 2), r"'bb' is no size"),
        (lambda x: x.reshape("c", -1), "no value in reach has the size 'c'"),
        (lambda x: x.astype("int64") * np.float64(0.5), "0.5"),
        (lambda x: x.builder.op.Relu(x, metadata_props={"a": 1}), "Relu: "),
    ],
)
def test_a_mistake_is_named(expression, message):
    x = om.GraphBuilder().input("x", "float32", ["b", 4, 5])
    with pytest.raises(om.BuildError, match=message):
        expression(x)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_a_numpy_scalar_takes_the_type_of_its_peer(dtype):
    def expression(x):
        return np.int64(3) * x / np.sqrt(64) - np.float32(0.5)

    _, got = built(expression, x=X.astype(dtype))
    np.testing.assert_array_equal(got, expression(X).astype(dtype), strict=True)


@pytest.mark.parametrize("opset", [7, 9, 10, 11, 12])
@pytest.mark.parametrize("compare", [operator.le, operator.ge])
def test_or_equal_works_in_every_opset(opset, compare):
    numbers = np.array([np.nan, -np.inf, 0, 0.5, 1, np.inf], np.float32)
    a, b = numbers[:, None], numbers
    np.testing.assert_array_equal(built(compare, opset, a=a, b=b)[1], compare(a, b))
    for number in (0.5, np.nan):
        _, got = built(lambda a, number=number: compare(a, number), opset, a=a)
        np.testing.assert_array_equal(got, compare(a, number))


def test_a_value_knows_its_builder_and_that_its_opset():
    g = om.GraphBuilder(opset=17)
    assert g.input("x", "float32").builder is g
    g.output(g["x"], "y", shape=[1])
    assert g.opset == om.GraphBuilder.from_model(g.model()).opset == 17


def test_a_node_takes_metadata():
    g = om.GraphBuilder(opset=17)
    g.output(g.op.Relu(g.input("x", "float32", X.shape), metadata_props={"layer": "3"}), "y")
    (node,) = g.model().graph.nodes
    assert node == om.Node("Relu", ["x"], ["y"], metadata_props={"layer": "3"})
    assert g.model().ir_version == 10
    np.testing.assert_array_equal(oracle.checked_run(g.model(), x=X)[0], X)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("axes", [(0, 1), (-2, -1)])
def test_the_swap_that_torch_would_make_is_warned_of(axes):
    value = om.GraphBuilder().input("x", "float32", [2, 3])
    for matrix in (value, om.Tensor.from_numpy(np.ones((2, 3)))):
        with pytest.warns(UserWarning, match="unlike torch"):
            assert matrix.transpose(*axes).shape == (2, 3)
        assert matrix.transpose(axes).shape == (2, 3)
        assert matrix.transpose(*axes[::-1]).shape == (3, 2)
