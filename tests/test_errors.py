"""A `BuildError` carries its node and the path to it."""

import pickle

import pytest

import onnxmodel as om
from tests.texts import parse

BRANCH = """g (float[2] x, float[3] z, bool c) => (float[2] y) {{
    a = Neg(x)
    y = If(c) <then_branch = t () => (float[2] b) {{ b = Abs(a) }},
               else_branch = e () => (float[2] b) {{ b = {} }}> }}"""
INSIDE = "graph.nodes[1].attributes[1].value.nodes[0]"
CALL = """g (float[2] x) => (float[2] y) { a = Neg(x)  y = local.F(a, "") }
    FUNCTION F (v, w) => (w) { u = Det(v) }"""


def widened(model):
    return om.rewrite(model, lambda op, x: op.Exp(x), lambda op, x: op.Concat(x, x, axis=0))


@pytest.mark.parametrize(
    ("text", "call", "op_type", "path"),
    [
        (BRANCH.format("Add(a, z)"), lambda m: om.infer_shapes(m, strict=True), "Add", INSIDE),
        (BRANCH.format("Det(a)"), lambda m: om.convert_opset(m, 10), "Det", INSIDE),
        (BRANCH.format("Exp(a)"), widened, "Exp", INSIDE),
        (BRANCH.format("Exp(b)"), om.sort, "Exp", INSIDE),
        (BRANCH.format("Exp(nowhere)"), om.prune, "Exp", INSIDE),
        (BRANCH.format("Exp(z)"), lambda m: om.extract(m, ["x", "c"]), "Exp", INSIDE),
        (CALL, om.inline_functions, "F", "graph.nodes[1]"),
        (CALL, lambda m: om.convert_opset(m, 10), "Det", "functions[0].nodes[0]"),
        (
            "g (float[2] x) => (float[3] y) { y = Neg(x) }",
            lambda m: om.infer_shapes(m, strict=True),
            "Neg",
            "graph.nodes[0]",
        ),
    ],
)
def test_an_error_about_a_model_has_the_node_and_its_path(text, call, op_type, path):
    model = parse(text)
    with pytest.raises(om.BuildError) as raised:
        call(model)
    error = raised.value
    assert (error.node.op_type, error.path) == (op_type, path)
    assert error.node is eval(f"model.{path}")
    again = pickle.loads(pickle.dumps(error))
    assert (str(again), again.node, again.path) == (str(error), error.node, path)


def test_a_builder_gives_the_node_that_it_refused():
    g = om.GraphBuilder(infer=True)
    for other in (g.input("z", "float32", [3]), g.input("k", "int64", [2])):
        with pytest.raises(om.BuildError) as raised:
            g.op.Add(g.initializer([1.0, 2.0]), other, name="sum")
        assert (raised.value.node.name, raised.value.path) == ("sum", None)


def test_an_error_about_no_node_has_neither():
    with pytest.raises(om.BuildError) as raised:
        om.rename(parse(CALL), {"nothing": "a"})
    assert (raised.value.node, raised.value.path) == (None, None)
