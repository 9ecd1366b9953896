"""Shapes that clash warn at the caller's line, or raise with `infer=True`."""

import numpy as np
import pytest

import onnxmodel as om
from tests import oracle
from tests.builder.running import built

W = np.ones((5, 2), np.float32)


def multiplier(shape):
    return built(lambda g, x: x @ W, W, shapes=[shape])


CLASHES = {
    "operator": lambda g, x: g.op.MatMul(x, W),
    "call": lambda g, x: g.call("MatMul", x, W),
    "sign": lambda g, x: x @ W,
    "reflected": lambda g, x: W + x,
    "reshape": lambda g, x: g.op.Reshape(x[0], [3]),
    "function": lambda g, x: g.function(lambda a: a @ W, name="f")(x),
    "branch": lambda g, x: g.op.If(x[0, 0] > 0, then_branch=lambda: x @ W, else_branch=lambda: x),
    "loop": lambda g, x: g.op.Loop(2, True, body=lambda i, going: (going, x @ W)),
    "inlined nodes": lambda g, x: g.inline(multiplier(["a", "b"]), x),
    "inlined input": lambda g, x: g.inline(multiplier(["a", 5]), -x),
    "remainder": lambda g, x: x % W,
    "floor division": lambda g, x: x // W,
}


@pytest.mark.parametrize("clash", CLASHES.values(), ids=CLASHES)
def test_a_clash_warns_once_at_the_callers_line(clash):
    g = om.GraphBuilder()
    with pytest.warns(om.ShapeWarning) as caught:
        y = clash(g, g.input("x", "float32", ["n", 4]))
    assert [(w.filename, w.lineno) for w in caught] == [(__file__, clash.__code__.co_firstlineno)]
    g.output(y + 1, "y")  # a second warning would be an error
    assert g.model().graph.value_infos == ()


@pytest.mark.parametrize("clash", CLASHES.values(), ids=CLASHES)
def test_with_infer_a_clash_raises_and_building_goes_on(clash):
    g = om.GraphBuilder(infer=True)
    x = g.input("x", "float32", ["n", 4])
    with pytest.raises(om.BuildError, match="4"):
        clash(g, x)
    g.output(-abs(x), "y")
    model = g.model()
    assert om.check(model) == []
    assert model.graph.value_infos[-1].shape == ("n", 4)


@pytest.mark.parametrize("infer", [False, True])
def test_a_stack_claims_only_what_holds_after_no_turn(infer):
    g = om.GraphBuilder(infer=infer)
    x, turns = g.input("x", "float32", [6]), g.input("turns", "int64", [])
    # onnxruntime cannot see this shape for itself, so it knows it only if it is declared.
    sizes = g.op.Abs(g.op.Shape(x)) // [3]
    stack = g.op.Loop(turns, body=lambda i, going: (going, g.op.Expand(x[0], sizes)))
    g.output(g.op.Shape(stack), "shape", shape=[None])
    (found,) = oracle.run(g.model(), x=np.ones(6, np.float32), turns=np.array(0))
    if infer:
        assert stack.shape[1:] == tuple(found[1:]) == (2,)
    else:
        assert tuple(found[1:]) != (2,)
        assert stack.shape is None
