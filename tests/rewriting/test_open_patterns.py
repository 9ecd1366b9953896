"""Patterns with `**attributes`, and replacements with `match` and `op.initializer`."""

import numpy as np
import pytest

import onnxmodel as om
from tests import oracle

RNG = np.random.default_rng(0)


def weight(*shape):
    return RNG.standard_normal(shape).astype(np.float32)


def conv(op, x, w, b=None, **attributes):
    return op.Conv(x, w, b, **attributes)


def convolutions():
    g = om.GraphBuilder()
    x = g.input("x", "float32", [1, 2, 9, 9])
    x = g.op.Conv(x, g.initializer(weight(2, 2, 3, 3), "w0"))
    x = g.op.Conv(x, g.initializer(weight(2, 1, 3, 3), "w1"), group=2, strides=[2, 2])
    x = g.op.Conv(
        x, g.initializer(weight(2, 2, 3, 3), "w2"), np.zeros(2, "f"), auto_pad="SAME_UPPER"
    )
    g.output(x, "y")
    return g.model()


def test_every_conv_matches_with_its_own_attributes():
    matches = om.find(convolutions(), conv)
    assert [m["attributes"] for m in matches] == [
        {},
        {"group": 2, "strides": (2, 2)},
        {"auto_pad": "SAME_UPPER"},
    ]
    assert [m["b"] is None for m in matches] == [True, True, False]


def test_an_input_without_a_default_must_be_there():
    assert len(om.find(convolutions(), lambda op, x, w, **rest: op.Conv(x, w, **rest))) == 2
    assert len(om.find(convolutions(), lambda op, x, w, b, **rest: op.Conv(x, w, b, **rest))) == 1


def test_a_named_attribute_is_not_among_the_others():
    (match,) = om.find(convolutions(), lambda op, x, w, **rest: op.Conv(x, w, group=2, **rest))
    assert match["rest"] == {"strides": (2, 2)}


def test_the_others_may_hold_required_attributes():
    g = om.GraphBuilder()
    g.output(g.op.MaxPool(g.input("x", "float32", [1, 1, 4]), kernel_shape=[2]), "y")
    model = om.rewrite(
        g.model(),
        lambda op, x, **rest: op.MaxPool(x, **rest),
        lambda op, x, **rest: op.AveragePool(x, **rest),
    )
    x = np.array([[[0, 2, 4, 8]]], np.float32)
    assert oracle.checked_run(model, x=x)[0].tolist() == [[[1, 3, 6]]]


@pytest.mark.parametrize("suffix", ["", ".doubled"])
def test_a_replacement_names_its_weights(suffix):
    def doubled(op, x, w, b, *, match, **attributes):
        return op.Conv(x, op.initializer(w.constant * 2, match["w"] + suffix), b, **attributes)

    before, x = convolutions(), weight(1, 2, 9, 9)
    after = om.rewrite(before, conv, doubled)
    assert [node.inputs[1] for node in after.graph.nodes] == [f"w{i}{suffix}" for i in range(3)]
    assert len(after.graph.initializers) == 4
    np.testing.assert_allclose(oracle.checked_run(after, x=x)[0], oracle.run(before, x=x)[0] * 8)


def lora(op, x, w, a, b):
    return x @ w + x @ a @ b


def merged(op, x, w, a, b, *, match):
    return x @ op.initializer(w.constant + a.constant @ b.constant, match["w"])


@pytest.mark.parametrize("is_shared", [False, True])
def test_a_lora_is_merged_and_a_weight_that_stays_keeps_its_name(is_shared):
    g = om.GraphBuilder()
    x, w = g.input("x", "float32", [4]), g.initializer(weight(4, 4), "w")
    y = lora(g.op, x, w, weight(4, 1), weight(1, 4))
    g.output(y @ w if is_shared else y, "y")
    before, feed = g.model(), weight(4)
    after = om.rewrite(before, lora, merged)
    named = {tensor.name: tensor for tensor in after.graph.initializers}
    assert len(named) == len(after.graph.nodes) == 1 + is_shared
    assert (named["w"] == before.graph.initializers[0]) is is_shared
    got, wanted = oracle.checked_run(after, x=feed)[0], oracle.run(before, x=feed)[0]
    np.testing.assert_allclose(got, wanted, atol=1e-5)


@pytest.mark.parametrize(
    ("pattern", "replacement", "message"),
    [
        (conv, lambda op, x, w, b: x, "so the replacement must too"),
        (lambda op, x, **rest: -x, lambda op, x, **rest: x, "does not use 'rest'"),
        (lambda op, *xs: -xs[0], lambda op, x: x, r"no \*args"),
    ],
)
def test_a_mistake_is_named(pattern, replacement, message):
    with pytest.raises(om.BuildError, match=message):
        om.rewrite(convolutions(), pattern, replacement)


def test_shapes_that_rest_on_replaced_sizes_are_inferred_again():
    g = om.GraphBuilder(infer=True)
    sizes = -g.initializer(np.array([-2, -3]))
    g.output(g.op.Shape(g.op.Relu(g.op.Reshape(g.input("x", "float32", [6]), sizes))), "y")
    model = om.rewrite(g.model(), lambda op, s: -s, lambda op, s: s + 5)
    got = oracle.session(model, optimized=True).run(None, {"x": weight(6)})
    assert got[0].tolist() == [3, 2]
