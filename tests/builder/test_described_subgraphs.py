"""`GraphBuilder.subgraph`, and `inputs=` of a function."""

import numpy as np
import pytest

import onnxmodel as om
from tests import oracle

VECTOR, FLAG = om.TensorType("float32", [2]), om.TensorType("bool", [])


def start():
    g = om.GraphBuilder()
    return g, g.input("x", VECTOR), g.input("flag", FLAG)


def test_a_body_has_the_names_and_types_that_were_given():
    g, x, flag = start()
    inputs = {"i": om.TensorType("int64", []), "go": FLAG, "sum.1": VECTOR}

    @g.subgraph("step", inputs=inputs, output_types=[FLAG, VECTOR])
    def step(i, going, total):
        return going, g.op.Add(total, g.initializer(1.0, "one"), outputs="sum.2")

    g.output(g.op.Loop(3, flag, x, body=step), "y", shape=[2])
    assert g.graph().nodes[0].get("body") == om.Graph(
        [om.Node("Add", ["sum.1", "one"], ["sum.2"])],
        "step",
        [om.ValueInfo(*pair) for pair in inputs.items()],
        [om.ValueInfo("go", FLAG), om.ValueInfo("sum.2", VECTOR)],
        [om.Tensor.from_numpy(np.float32(1), "one")],
    )
    (y,) = oracle.checked_run(g.model(), x=np.zeros(2, "float32"), flag=np.array(True))
    assert y.tolist() == [3, 3]


def test_siblings_share_names_but_hide_none():
    g, x, flag = start()
    branch = g.subgraph("b")(lambda: g.op.Neg(x, outputs="inner"))
    g.output(g.op.If(flag, then_branch=branch, else_branch=branch), "y")
    assert om.check(g.model()) == []
    with pytest.raises(om.BuildError, match="'inner' is already in use"):
        g.op.Neg(x, outputs="inner")
    hiding = g.subgraph("b")(lambda: g.op.Neg(x, outputs="x"))
    with pytest.raises(om.BuildError, match="'x' is already in use"):
        g.op.If(flag, then_branch=hiding, else_branch=branch)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"inputs": {"a": VECTOR}}, "inputs of then_branch are 0, but 1 are described"),
        ({"output_types": []}, "results of then_branch are 1, but 0 are described"),
        ({"output_types": [FLAG]}, "is float32, not bool"),
        ({"output_types": ["float32"]}, "need types such as TensorType"),
    ],
)
def test_a_wrong_description_is_refused(options, message):
    g, x, flag = start()
    with pytest.raises(om.BuildError, match=message):
        g.op.If(flag, then_branch=g.subgraph("b", **options)(lambda: -x), else_branch=lambda: x)


def test_the_inputs_of_a_function_can_be_named():
    g, x, _ = start()
    g.output(g.function(lambda a: -a, name="F", inputs=["a.1"])(x), "y")
    assert g.model().functions[0].inputs == ("a.1",)
    with pytest.raises(om.BuildError, match="a name for each"):
        g.function(lambda a, b: a + b, inputs=["a"])
