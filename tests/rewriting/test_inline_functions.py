"""`inline_functions`."""

import numpy as np
import pytest

import onnxmodel as om
from tests import oracle
from tests.inference.test_limits import nested_functions
from tests.rewriting.law import assert_lawful, counts
from tests.texts import parse

FEEDS = {"x": np.float32([-4, 6]), "c": np.array(True)}
NESTED = """[top] y = local.Outer<tilt = 0.25>(x) }
    FUNCTION Outer <tilt> (v) => (w) { [call] w = local.Inner<slope: float = @tilt>(v) }
    FUNCTION Inner <slope> (v) => (w) { [act] w = LeakyRelu<alpha: float = @slope>(v) """


def model_with(text):
    return parse(f"g (float[2] x, bool c) => (float[2] y) {{ {text} }}")


@pytest.mark.parametrize(
    "text",
    [
        NESTED,
        """a = local.Given(x)  b = local.Open(x)  y = Sub(a, b) }
        FUNCTION Given <s: float = 0.5> (v) => (w) { w = LeakyRelu<alpha: float = @s>(v) }
        FUNCTION Open <s> (v) => (w) { w = LeakyRelu<alpha: float = @s>(v) """,
        """t = Neg(x)  u = local.Pick(t, c)
        y = If(c) <then_branch = a () => (float[2] r) { r = local.Pick(u, c) },
                   else_branch = b () => (float[2] s) { s = Abs(u) }> }
        FUNCTION Pick (v, flag) => (w) { [named] w = If(flag) <
            then_branch = p () => (float[2] t) <float[2] u = {2, 3}> { [named] t = Mul(v, u) },
            else_branch = q () => (float[2] x) { x = Abs(v) }> """,
        """k = Constant<value_float = 1.0>()  a = local.Cap(x)  y = local.Cap(a, k) }
        FUNCTION Cap (v, top) => (w) { w = Clip(v, , top) """,
        """y, "" = local.Both(x, x) }
        FUNCTION Both (a, b) => (p, q) { q = Neg(b)  p = Mul(a, q) """,
    ],
)
def test_the_results_are_the_same(text):
    model = model_with(text)
    result = om.inline_functions(model)
    assert_lawful(model, result, FEEDS)
    assert (result.functions, result.opsets) == ((), {"": 18})
    assert om.inline_functions(result) is result


def test_nodes_are_named_by_the_path_of_calls():
    (node,) = om.inline_functions(model_with(NESTED)).graph.nodes
    assert (node.name, node.outputs, node.get("alpha")) == ("top/call/act", ("y",), 0.25)


@pytest.mark.parametrize(("names", "left"), [(["Inner"], "Outer"), ("local.Outer", "Inner")])
def test_only_those_that_are_named_go(names, left):
    result = om.inline_functions(model := model_with(NESTED), names)
    assert_lawful(model, result, FEEDS)
    assert [function.name for function in result.functions] == [left]


def test_a_function_that_gives_its_input_back_leaves_an_identity():
    model = model_with("y = local.Same(x) } FUNCTION Same (v) => (v) { ")
    assert oracle.checked_run(om.inline_functions(model), **FEEDS)[0].tolist() == [-4, 6]


@pytest.mark.parametrize(
    ("make", "names", "cause"),
    [
        (lambda: model_with(NESTED), ["inner"], "did you mean 'Inner'"),
        (lambda: model_with(NESTED.replace("local.Inner", "local.Outer")), None, "call themselves"),
        (lambda: nested_functions(40, 2), None, "more than 5,000,000 nodes"),
        (lambda: om.replace(model_with(NESTED), opset_imports={"": 13}), None, "convert_opset"),
        (lambda: model_with(NESTED.replace("<slope>", "<slope: float = 2.0>")), ["Inner"], "too"),
    ],
)
def test_what_cannot_be_inlined_is_refused(make, names, cause):
    with pytest.raises(om.BuildError, match=cause):
        om.inline_functions(make(), names)


def test_functions_may_nest_deeper_than_pythons_stack():
    assert counts(om.inline_functions(nested_functions(1500, 1))) == {"Concat": 1}
