"""Unusual models, for which the law must hold too."""

import numpy as np
import pytest

import onnxmodel as om
from tests.rewriting.law import counts, simplified
from tests.texts import noise, parse


@pytest.mark.parametrize("placeholder", ["?", "-1", "None"])
def test_axes_with_a_placeholder_need_not_be_equal(placeholder):
    g = om.GraphBuilder(opset=18)
    x = g.input("x", "float32", [placeholder, placeholder])
    g.output(g.op.Shape(g.op.Transpose(x)), "y")
    simplified(g.model(), {"x": noise(2, 3)})


@pytest.mark.parametrize(("axis", "left"), [(-1, 1), (0, 2)])
def test_a_default_that_is_written_out_does_not_keep_nodes_apart(axis, left):
    nodes = f"a = Softmax(x) b = Softmax<axis = {axis}>(x) y = Add(a, b)"
    model = parse(f"g (float[2, 3] x) => (float[2, 3] y) {{ {nodes} }}")
    assert counts(simplified(model, {"x": noise(2, 3)}))["Softmax"] == left


def test_each_input_of_a_wide_node_is_redirected():
    copies = " ".join(f"c{n} = Identity({'xz'[n % 2]})" for n in range(20))
    parts = ", ".join(f"c{n % 20}" for n in range(30))
    nodes = f"z = Neg(x) {copies} y = Concat<axis = 0>({parts})"
    model = parse(f"g (float[2] x) => (float[60] y) {{ {nodes} }}")
    assert counts(simplified(model, {"x": noise(2)})) == {"Neg": 1, "Concat": 1}


def test_an_output_that_the_opset_cannot_copy_is_refused():
    nodes = "a = SequenceInsert(x, k) y = SequenceErase(a)"
    text = f"g (seq(float[2]) x) => (seq(float[2]) y) {{ {nodes} }}"

    def undone(op, x, k):
        return op.SequenceErase(op.SequenceInsert(x, k))

    def rewritten(opset):
        return om.rewrite(parse(text, opset, k=np.float32([1, 2])), undone, lambda op, x, k: x)

    assert counts(rewritten(14)) == {"Identity": 1}
    with pytest.raises(om.BuildError, match=r"SequenceErase.*needs an Identity"):
        rewritten(13)


def test_a_function_cannot_return_an_input_that_is_left_out():
    model = parse("""g (float[2] x) => (float[2] y) { y, z = local.F(x) }
        FUNCTION F (a, extra) => (b, extra) { b = Neg(a) }""")
    with pytest.raises(om.BuildError, match="F returns its input 'extra' as 'z'"):
        om.inline_functions(model)


@pytest.mark.parametrize(("width", "operands"), [("width", 2), (3, 1)])
def test_an_empty_first_operand_of_a_concat_stays_if_it_may_decide_the_shape(width, operands):
    text = f"g (float[n, {width}] x) => (float[?, ?] y) {{ y = Concat<axis = 0>(none, x) }}"
    model = parse(text, none=noise(0, 3))
    columns = 3 if width == 3 else 5
    result = simplified(model, {"x": noise(0, columns)}, {"x": noise(2, columns)})
    assert len(result.graph.nodes[-1].inputs) == operands


DOUBLED = "s = Shape(x) k = Constant<value_ints = [2]>() m = Mul(s, k) a = ConstantOfShape(m)"


@pytest.mark.parametrize(
    "node",
    [
        f"""If(c) <then_branch = t () => (float[?] a) {{ {DOUBLED} }},
            else_branch = e () => (float[?] b) {{ b = Concat<axis = 0>(x, x) }}>""",
        f"""Loop(two, "") <body = l (int64 i, bool go) => (bool on, float[?] a) {{
            on = Identity(go) {DOUBLED} }}>""",
    ],
    ids=["If", "Loop"],
)
def test_a_body_does_not_take_its_sizes_from_its_own_node(node):
    nodes = f"y = {node} total = ReduceSum<keepdims = 0>(y)"
    model = parse(f"g (float[n] x, bool c) => (float total) {{ {nodes} }}", two=np.array(2))
    simplified(model, {"x": noise(3), "c": np.array(True)})


def test_a_model_from_before_imports_keeps_its_opset_when_it_gains_a_domain():
    model = parse("g (float[2] x) => (float[2] y) { a = Neg(x)  y = Abs(a) }")
    model = om.replace(model, ir_version=2, opset_imports=())
    result = om.rewrite(model, lambda op, x: op.Abs(x), lambda op, x: op.call("F", x, domain="my"))
    assert (result.opsets, result.ir_version, om.check(result)) == ({"": 1, "my": 1}, 3, [])
