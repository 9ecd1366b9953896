"""What an edit declares holds where a pool has no room for a window, or a loop makes no turn."""

import numpy as np
import pytest

import onnxmodel as om
from tests import oracle
from tests.texts import parse

POOL = """g (float[n, 1, h] x) => (float[?, ?, ?] y) <float[?, ?, ?] a, float[?, ?, ?] b> {
    a = MaxPool<kernel_shape = [2], strides = [2]>(x)  b = Neg(a)  y = Exp(b)
}"""
LOOP = """g (float[n, 1, h] x, int64 turns) => (float[?, ?, ?, ?] y) <float[?, ?, ?, ?] b> {
    on = Constant<value = bool {1}>()
    a = Loop(turns, on) <body = turn (int64 i, bool go) => (bool more, float[?, ?, ?] item) {
        more = Identity(go)  item = Abs(x)
    }>
    b = Neg(a)  y = Exp(b)
}"""
FEEDS = {"x": np.ones((3, 1, 1), np.float32), "turns": np.array(0)}
SYMBOLS = {"n": 3, "rows": 3, "h": 1, "min": min, "max": max}
X = om.ValueInfo("x", om.TensorType("float32", ["rows", 1, "h"]))
EDITS = {
    "set_dims": lambda model: [om.set_dims(model, {"n": "rows"})],
    "extract": lambda model: [om.extract(model, outputs=["b"])],
    "extract with a stated input": lambda model: [om.extract(model, [X, *model.graph.inputs[1:]])],
    "split": lambda model: om.split(model, at=["a"]),
    "simplify": lambda model: [om.simplify(model)],
    "convert_opset": lambda model: [om.convert_opset(model, 22)],
    "inline_functions": lambda model: [om.inline_functions(model)],
}


def false_claims(model, shape):
    """`a`, `b` and `y` all have this shape. A new symbol claims nothing."""
    graph, found = model.graph, []
    for info in (*graph.inputs, *graph.value_infos, *graph.outputs):
        if info.name in ("a", "b", "y") and info.shape is not None:
            for dim, size in zip(info.shape, shape, strict=True):
                is_open = dim is None or "size_" in str(dim)
                if not is_open and eval(str(dim), dict(SYMBOLS)) != size:
                    found.append((info.name, dim))
    return found


@pytest.mark.parametrize("edit", EDITS)
@pytest.mark.parametrize("text", [POOL, LOOP], ids=["pool", "loop"])
def test_an_edit_writes_no_shape_that_rests_on_the_assumption(text, edit):
    model = parse(text, 18)
    (y,) = oracle.session(model).run(None, {x.name: FEEDS[x.name] for x in model.graph.inputs})
    assert false_claims(om.infer_shapes(model), y.shape)
    for part in EDITS[edit](model):
        assert not false_claims(part, y.shape)
