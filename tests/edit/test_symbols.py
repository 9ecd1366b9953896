"""Setting a symbol leaves no dimension behind that followed from it."""

import numpy as np
import pytest

import onnxmodel as om


def doubled(symbol):
    g = om.GraphBuilder()
    x = g.input("x", "float32", [symbol])
    twice = g.op.Concat(x, x, axis=0, outputs="twice")
    g.output(g.op.Concat(twice, twice, axis=0), "y")
    return g.model()


def test_a_symbol_that_no_expression_can_hold():
    model = om.set_dims(doubled("past length"), {"past length": 3})
    assert model.graph.outputs[0].shape == (12,)


def test_a_symbol_that_was_an_expression_before_a_cut():
    part = om.extract(doubled("n"), ["twice"], ["y"])
    assert om.set_dims(part, {"2*n": 6}).graph.outputs[0].shape == (12,)


def test_a_size_that_becomes_known():
    g = om.GraphBuilder()
    g.output(g.op.Resize(g.input("x", "float32", ["n"]), None, np.float32([0.7])), "y")
    assert om.set_dims(g.model(), {"n": 20}).graph.outputs[0].shape == (14,)


def test_a_size_that_depends_on_data_stays_apart_from_a_symbol_of_its_name():
    g = om.GraphBuilder()
    g.output(g.op.NonZero(g.input("x", "float32", ["n"])), "y")
    assert g.model().graph.outputs[0].shape == (1, "size_0")
    assert om.set_dims(g.model(), {"n": "size_0"}).graph.outputs[0].shape == (1, "size_1")


def test_a_negative_numpy_size_is_refused():
    with pytest.raises(om.BuildError, match="'n' cannot be -2"):
        om.set_dims(doubled("n"), {"n": np.int64(-2)})
