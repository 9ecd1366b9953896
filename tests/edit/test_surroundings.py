import numpy as np
import pytest

import onnxmodel as om
from tests import models, oracle
from tests.cli.running import run
from tests.models import info, model_of

STEPS = ["Neg", "Abs", "Exp", "Relu", "Sqrt", "Tanh", "Sin"]
CHAIN = model_of(
    [om.Node(op, [f"x{i}"], [f"x{i + 1}"], name=op.lower()) for i, op in enumerate(STEPS)],
    [info("x0", ["n"])],
    [info("x7", ["n"])],
)


def operators(model):
    return [node.op_type for node in model.graph.nodes]


@pytest.mark.parametrize(("radius", "steps"), [(0, 0), (1, 1), (None, 2), (99, 3)])
def test_the_radius_counts_steps_both_ways(radius, steps):
    part = om.extract(CHAIN, around="relu", radius=radius)
    assert operators(part) == STEPS[3 - steps : 4 + steps]
    assert part.graph.inputs == (info(f"x{3 - steps}", ["n"]),)
    assert part.graph.outputs == (info(f"x{4 + steps}", ["n"]),)
    assert part == om.extract(CHAIN, around="x4", radius=radius)


def test_nodes_may_be_in_any_order():
    backwards = om.replace(CHAIN, graph=om.replace(CHAIN.graph, nodes=CHAIN.graph.nodes[::-1]))
    assert operators(om.extract(backwards, around="relu", radius=1)) == STEPS[2:5]


def test_constants_and_shapes_come_along():
    nodes = [
        om.Node("Relu", ["x"], ["r"]),
        om.Node("Shape", ["r"], ["rows"], {"end": 1}),
        om.Node("Constant", [], ["rest"], {"value_ints": [2, 3]}),
        om.Node("Concat", ["rows", "rest"], ["target"], {"axis": 0}),
        om.Node("Reshape", ["r", "target"], ["y"]),
    ]
    model = model_of(nodes, [info("x", ["n", 6])], [info("y", ["n", 2, 3])])
    part = om.extract(model, around="y", radius=0)
    assert operators(part) == ["Shape", "Constant", "Concat", "Reshape"]
    assert oracle.checked_run(part, r=np.ones((5, 6), np.float32))[0].shape == (5, 2, 3)


def test_a_node_in_a_subgraph_stands_for_its_owner():
    part = om.extract(models.branching(), around="n", radius=0)
    assert operators(part) == ["If"]
    assert {x.name for x in part.graph.inputs} == {"a", "b", "c"}


def test_a_node_that_nothing_reads_is_kept():
    assert operators(om.extract(models.branching(), around="dead", radius=0)) == ["Mul"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"around": "rellu"}, "did you mean 'relu'"),
        ({"around": ""}, "no node"),
        ({"around": "relu", "radius": -1}, "at least 0"),
        ({"radius": 1}, "needs around"),
        ({"around": "relu", "outputs": ["x7"]}, "give it or them"),
    ],
)
def test_mistakes_are_named(arguments, message):
    with pytest.raises(om.BuildError, match=message):
        om.extract(CHAIN, **arguments)


def test_the_command_takes_the_same(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    om.save(CHAIN, "m.onnx")
    assert run("extract m.onnx p.onnx --around relu --radius 1") == (0, "", "")
    assert operators(om.load("p.onnx")) == STEPS[2:5]
    assert "--radius needs --around" in run("extract m.onnx p.onnx --radius 1")[2]
    assert "drop -i and -o" in run("extract m.onnx p.onnx --around relu -o x7")[2]
