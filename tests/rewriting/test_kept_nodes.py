"""`simplify` keeps a model loading and running, though a runtime then knows more or less."""

import numpy as np
import pytest

import onnxmodel as om
from tests.rewriting.law import assert_lawful, counts, simplified
from tests.texts import noise, parse


@pytest.mark.parametrize("op_type", ["Squeeze", "Div"])
def test_a_branch_that_would_fail_does_not_stop_the_model_from_loading(op_type):
    text = f"""g (int64[2] x, bool c) => (int64[?] y) {{
        k = Sub(four, four)
        y = If<then_branch = a () => (int64[?] p) {{ p = {op_type}(x, k) }},
               else_branch = b () => (int64[?] q) {{ q = Neg(x) }}>(c) }}"""
    simplified(parse(text, four=np.array([4])), {"x": np.array([1, 2]), "c": np.array(False)})


@pytest.mark.parametrize(
    "sizes",
    [
        "s = Add(one, two)",
        "total = ReduceSum(table) s = Add(total, two)",  # too large for inference to follow
    ],
)
@pytest.mark.parametrize(
    "branch", ["p = Add(x, wide)", "w = Neg(wide) p = Add(x, w)", "p = local.F(x, wide)"]
)
def test_a_branch_that_fails_by_a_computed_shape_does_not_stop_the_model_from_loading(
    sizes, branch
):
    text = f"""g (float[2] x, float[1] z, bool c) => (float[?] y) {{
        {sizes} wide = Expand(z, s)
        y = If<then_branch = a () => (float[?] p) {{ {branch} }},
               else_branch = b () => (float[?] q) {{ q = Neg(x) }}>(c) }}"""
    if "local" in branch:
        text += " FUNCTION F (a, b) => (c) { c = Add(a, b) }"
    table = np.eye(1, 2000, dtype=np.int64)[0]
    model = parse(text, one=np.array([1]), two=np.array([2]), table=table)
    simplified(model, {"x": noise(2), "z": noise(1), "c": np.array(False)})


def loop_of(declared, body):
    text = f"""g (float[6] x, int64 n) => (float[] y, int64[?] size) {{
        s = Abs(sizes)
        y = Loop<body = b (int64 i, bool c) => (bool d, {declared} item) {{
            d = Identity(c) {body} }}>(n, "")
        size = Shape<start = 1>(y) }}"""
    return parse(text, sizes=np.array([2, 3]))


@pytest.mark.parametrize("declared", ["float[]", "float[?, ?]", "float[2, ?]", "float[2, 3]"])
@pytest.mark.parametrize(
    "body", ["item = Reshape(x, s)", "t = Abs(s) r = Reshape(x, t) item = Neg(r)"]
)
def test_a_loop_that_makes_no_turn_stacks_the_same_shape(declared, body):
    runs = [{"x": noise(6), "n": np.array(turns)} for turns in (0, 2)]
    result = simplified(loop_of(declared, body), *runs)
    assert ("Abs" in counts(result)) == (declared != "float[2, 3]")


def test_a_function_that_fails_only_in_a_branch_does_not_stop_the_model_from_loading():
    model = parse("""g (float[2] x, bool c) => (float[?] y) {
        y = If<then_branch = a () => (float[?] p) { p = local.F(x) },
               else_branch = b () => (float[?] q) { q = Neg(x) }>(c) }
        FUNCTION F (a) => (b) {
            minus = Constant<value_ints = [-3]>() three = Abs(minus) b = Expand(a, three) }""")
    simplified(model, {"x": noise(2), "c": np.array(False)})


def test_a_branch_in_a_function_that_fails_by_its_argument_does_not_stop_the_model_from_loading():
    model = parse(
        """g (float[2] x, float[1] z, bool c) => (float[?] y) {
            s = Abs(three) wide = Expand(z, s) y = local.F(x, wide, c) }
        FUNCTION F (a, b, c) => (r) {
            r = If<then_branch = t () => (float[?] p) { p = Add(a, b) },
                   else_branch = e () => (float[?] q) { q = Neg(a) }>(c) }""",
        three=np.array([3]),
    )
    simplified(model, {"x": noise(2), "z": noise(1), "c": np.array(False)})


def test_a_loop_in_a_function_that_makes_no_turn_stacks_the_same_shape():
    model = parse(
        """g (float[6] x, int64 n) => (float[] y) {
            s = Abs(sizes) r = Reshape(x, s) y = local.F(r, n) }
        FUNCTION F (a, n) => (stack) {
            stack = Loop<body = b (int64 i, bool c) => (bool d, float[] item) {
                d = Identity(c) item = Neg(a) }>(n, "") }""",
        sizes=np.array([2, 3]),
    )
    simplified(model, *({"x": noise(6), "n": np.array(turns)} for turns in (0, 2)))


@pytest.mark.parametrize(
    ("given", "nodes", "shape"),
    [
        (
            "2, a",
            "s = Shape<end = 1>(x) e = Sub(s, two) v = Slice(x, zero, e, zero) "
            "j = Concat<axis = 1>(v, x) y = Unsqueeze(j, zero)",
            (2, 0),
        ),
        (
            "2, 0, 2",
            "s = Shape(x) z = ConstantOfShape(s) h = Shape<start = 1, end = 2>(x) "
            "t = Concat<axis = 0>(h, h, rest) y = Reshape<allowzero = 1>(z, t)",
            (2, 0, 2),
        ),
        (
            "b, 1, a",
            "p = Shape<end = 1>(x) q = Shape<start = 2>(x) "
            "t = Concat<axis = 0>(p, q, rest) y = Reshape<allowzero = 1>(x, t)",
            (0, 1, 3),
        ),
    ],
    ids=["unlike operands", "a fixed 0 beside -1", "an empty batch beside -1"],
)
def test_what_runs_only_on_an_empty_tensor_still_runs(given, nodes, shape):
    constants = {"zero": np.array([0]), "two": np.array([2]), "rest": np.array([-1])}
    model = parse(f"g (float[{given}] x) => (float[?, ?, ?] y) {{ {nodes} }}", 21, **constants)
    simplified(model, {"x": noise(*shape)})


def hiding(source):
    """A loop that hands a value on, after which onnxruntime knows nothing of its shape."""
    return f"""Loop(two, "", {source}) <body = l (int64 i, bool go, float[] v)
        => (bool on, float[] w) {{ on = Identity(go) w = Relu(v) }}>"""


@pytest.mark.parametrize("copies", ["o = Identity(last)", "m = Identity(last) o = Identity(m)"])
def test_an_operand_of_a_failing_branch_does_not_take_the_shape_of_an_output(copies):
    text = f"""g (float[n] x, bool c) => (float[?] o, float[?] y) {{
        last = {hiding("x")} {copies}
        y = If(c) <then_branch = t () => (float[] p) {{ p = Softmax<axis = 1>(last) }},
                   else_branch = e () => (float[] q) {{ q = Neg(x) }}> }}"""
    simplified(parse(text, two=np.array(2)), {"x": noise(3), "c": np.array(False)})


def test_a_scan_still_has_the_rank_that_a_needless_reshape_gave_it():
    text = f"""g (float[2, 3] x) => (float[?, ?] y) {{
        y = Scan(x) <num_scan_inputs = 1, body = b (float[] row) => (float[] out) {{
            last = {hiding("row")} out = Reshape(last, three) }}> }}"""
    model, feeds = parse(text, two=np.array(2), three=np.array([3])), {"x": noise(2, 3)}
    assert "Reshape" not in counts(simplified(model, feeds))
    rewritten = om.rewrite(model, lambda op, x: op.Reshape(x, [3]), lambda op, x: x)
    assert "Reshape" not in counts(rewritten)
    assert_lawful(model, rewritten, feeds)
