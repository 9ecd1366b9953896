import numpy as np
import pytest

import onnxmodel as om
from tests import oracle

USES = [
    *(f"k {sign} 1" for sign in ("==", "!=", "<", "<=", ">", ">=")),
    *(
        form.format(sign)
        for sign in ("+", "-", "*", "/", "//", "%", "**", "@", "&", "|", "^")
        for form in ("k {} 1", "1 {} k", "k {} k")
    ),
    *(f"{name}(k)" for name in ("bool", "int", "float", "abs", "round", "range", "len", "list")),
    "-k",
    "~k",
    "k[0]",
    "1 in k",
    "k in (1, 2)",
    "k in {1, 2}",
    "{1: 2}.get(k)",
    "np.ones(2) * k",
]


@pytest.mark.parametrize("use", USES)
def test_python_cannot_compute_with_an_attribute(use):
    def body(x, *, k: int):
        eval(use, {"k": k, "np": np})
        return x

    with pytest.raises(om.BuildError, match="'k' has no value until the function is called"):
        om.GraphBuilder().function(body)


@pytest.mark.parametrize("form", ["k {} x", "x {} k"])
@pytest.mark.parametrize("sign", ["+", "-", "*", "/", "%", "**", "<", "<=", ">", ">=", "==", "!="])
def test_an_attribute_and_a_value_combine_as_in_numpy(sign, form):
    code, x = form.format(sign), np.array([1, 2, 3], np.float32)
    g = om.GraphBuilder()
    f = g.function(lambda x, *, k=1.0: eval(code, {"x": x, "k": k}), name="f")
    g.output(f(g.input("x", "float32", [3]), k=2), "y", shape=[3])
    (y,) = oracle.checked_run(g.model(), x=x)
    np.testing.assert_allclose(y, eval(code, {"x": x, "k": 2}), rtol=1e-6)


def test_cast_like_makes_an_attribute_a_value():
    g, x = om.GraphBuilder(), np.array([1.0, 2.0])
    f = g.function(lambda x, *, k=0.5: x * (1 - g.op.CastLike(k, x)), name="f")
    g.output(f(g.input("x", "float64", [2]), k=0.25), "y", shape=[2])
    np.testing.assert_array_equal(oracle.checked_run(g.model(), x=x)[0], x * 0.75)
