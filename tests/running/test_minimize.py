import math

import numpy as np
import pytest

import onnxmodel as om
from tests import oracle
from tests.running.samples import chain, encoder, parsed


def has(*op_types):
    return lambda model, _: set(op_types) <= {node.op_type for node in model.graph.nodes}


@pytest.mark.parametrize(("length", "bad"), [(16, 0), (16, 15), (100, 37), (500, 333)])
def test_tries_grow_as_the_logarithm(length, bad):
    tries, x = [], np.array([0.5, 1.5], np.float32)

    def fails(model, feeds):
        tries.append(oracle.checked_run(model, **feeds))
        return has("Exp")(model, feeds)

    small, feeds = om.minimize(chain(length, bad, "Exp"), {"x": x}, fails)
    assert [node.op_type for node in small.graph.nodes] == ["Exp"]
    assert len(tries) <= 2 * math.log2(length) + 3
    for _ in range(bad):
        x = np.sin(x)
    np.testing.assert_allclose(*feeds.values(), x, rtol=1e-4)


def test_a_fault_of_two_nodes_keeps_both_and_only_their_weights():
    model = encoder()
    small, feeds = om.minimize(model, om.random_feeds(model), has("Gather", "Tanh"))
    assert [node.op_type for node in small.graph.nodes] == ["Gather", "Tanh"]
    assert len(small.graph.initializers) == 1
    oracle.checked_run(small, **feeds)


def test_a_node_that_stops_the_run():
    model = parsed("""g (int64[2] i) => (float[2] y) <float[3] w = {1, 2, 3}> {
        j = Add(i, i)
        k = Abs(j)
        t = Gather(w, k)
        u = Neg(t)
        y = Exp(u)
    }""")

    def fails(model, feeds):
        try:
            om.run(model, feeds)
        except om.RunError:
            return True

    small, feeds = om.minimize(model, {"i": [1, -2]}, fails)
    assert ([x.op_type for x in small.graph.nodes], feeds["k"].tolist()) == (["Gather"], [2, 4])


def test_a_model_that_does_not_fail_is_an_error():
    with pytest.raises(om.RunError, match="does not fail"):
        om.minimize(chain(3), {"x": [1]}, has("Exp"))
