"""A model that onnxruntime runs still runs once its shapes are written."""

import numpy as np
import pytest

import onnxmodel as om
from onnxmodel.inference.annotation import with_every_shape
from tests import oracle
from tests.inference import claims
from tests.rewriting.law import simplified
from tests.texts import noise, parse

# `r` has the shape of `x`, which onnxruntime cannot see for itself.
HIDDEN = "s = Shape(x) t = Abs(s) r = Reshape<allowzero = 1>(x, t) w = Concat<axis = 1>(x, x)"
FAILS = "Concat<axis = 0>(w, r)"
FEEDS = {"x": noise(3, 2), "c": np.array(True), "turns": np.array(0)}
CONSTANTS = {"always": np.array(True), "none": noise(0, 5), "zero": np.array([0])}
CONSTANTS |= {"deep": noise(0, 2, 1)}


def branching(condition, failing):
    return f"""If({condition}) <then_branch = p () => (float[?, ?] a) {{ a = Neg(x) }},
        else_branch = q () => (float[?, ?] b) {{ {failing} }}>"""


def model_of(nodes, functions=""):
    ports = "(float[n, 2] x, bool c, int64 turns) => (float[?, ?] y, float[?, ?] z)"
    text = f"g {ports} {{ {HIDDEN} {nodes} after = Neg(r) z = Neg(after) }} {functions}"
    return parse(text, 21, **CONSTANTS)


def written_shapes(model):
    return {info.name: info.shape for info in model.graph.value_infos}


MODELS = {
    "in an open branch": model_of(f"y = {branching('c', f'b = {FAILS}')}"),
    "in a dead branch": model_of(f"y = {branching('always', f'b = {FAILS}')}"),
    "further down a branch": model_of(
        f"y = {branching('c', 'u = Abs(t) v = Reshape(x, u) b = Concat<axis = 0>(w, v)')}"
    ),
    "through an earlier branch": model_of(
        f"""m = If(c) <then_branch = i () => (float[] j) {{ j = Neg(r) }},
                else_branch = k () => (float[] l) {{ l = Abs(r) }}>
            y = {branching("c", "b = Concat<axis = 0>(w, m)")}"""
    ),
    "in an idle loop": model_of(
        f"""y = Loop(turns, "", x) <body = l (int64 i, bool go, float[] v)
            => (bool on, float[] b) {{ on = Identity(go) b = {FAILS} }}>"""
    ),
    "through a scanned input": model_of(
        f"""y = Scan(r) <num_scan_inputs = 1, body = l (float[] row) => (float[] o) {{
            m = Unsqueeze(row, zero) f = {branching("c", "b = Concat<axis = 0>(w, m)")}
            o = ReduceSum<keepdims = 0>(f, zero) }}>"""
    ),
    "in a function in a branch": model_of(
        f"y = {branching('c', 'b = local.F(w, r)')}", f"FUNCTION F (w, r) => (b) {{ b = {FAILS} }}"
    ),
    "in a dead branch in a function": model_of(
        "y = local.F(x, w, r, always)",
        f"FUNCTION F (x, w, r, on) => (y) {{ y = {branching('on', f'b = {FAILS}')} }}",
    ),
    "beside an empty operand of a higher rank": model_of(
        "u = Unsqueeze(x, zero) k = Abs(zero) v = Squeeze(u, k) y = Concat<axis = 0>(v, deep)"
    ),
    "beside an empty operand": model_of("y = Concat<axis = 0>(r, none)"),
}


@pytest.mark.parametrize("name", MODELS)
def test_a_node_that_a_runtime_would_refuse_stays_hidden_from_it(name):
    model = MODELS[name]
    with pytest.raises(Exception, match="InferenceError"):
        oracle.session(with_every_shape(model))
    inferred = om.infer_shapes(model)
    for found, expected in zip(*(oracle.run(m, **FEEDS) for m in (inferred, model)), strict=True):
        np.testing.assert_equal(found, expected)
    assert written_shapes(inferred)["after"] == ("n", 2)
    assert om.infer_shapes(inferred) is inferred


def test_a_withheld_value_keeps_what_it_declared_truly():
    model = MODELS["in a dead branch"]
    stated = [om.ValueInfo("w", om.TensorType("float32", ["n", 9]))]
    inferred = om.infer_shapes(om.replace(model, graph=om.replace(model.graph, value_infos=stated)))
    assert (written_shapes(inferred)["w"], written_shapes(inferred)["r"]) == (("n", None), None)
    assert {info.dtype for info in inferred.graph.value_infos} == {
        om.DataType.FLOAT,
        om.DataType.INT64,
    }


def test_a_model_that_never_runs_has_its_shapes_up_to_the_clash():
    assert written_shapes(om.infer_shapes(model_of(f"y = {FAILS}")))["r"] == ("n", 2)


def test_a_drawing_has_the_withheld_shapes():
    assert "[n, 4]" in om.draw(MODELS["in a dead branch"]).dot


def test_a_stack_is_not_claimed_by_a_shape_that_is_withheld():
    model = model_of(
        f"""stack = Loop(turns, "") <body = l (int64 i, bool go) => (bool on, float[] item) {{
                on = Identity(go) item = ReduceSum(r, zero) }}>
            u = ReduceSum<keepdims = 0>(stack, zero) copy = Identity(stack)
            y = {branching("always", "b = Concat<axis = 0>(w, u)")}"""
    )
    inferred = om.infer_shapes(model)
    graph = om.replace(inferred.graph, outputs=[om.ValueInfo("copy")])
    (copy,) = oracle.run(om.replace(inferred, graph=graph), **FEEDS)
    assert claims.wrong_claims(claims.claims_of(model), {"copy": copy}, {"n": 3}) == []


def test_simplify_keeps_a_dead_branch_in_a_function_hidden():
    model = parse(
        f"""g (float[2, 2] x) => (float[?, ?] y) {{
            w = Concat<axis = 1>(x, x) t = Abs(sizes) r = Reshape(x, t)
            y = local.F(x, w, r, always) }}
        FUNCTION F (x, w, r, on) => (y) {{ y = {branching("on", f"b = {FAILS}")} }}""",
        sizes=np.array([2, 2]),
        always=np.array(True),
    )
    simplified(model, {"x": noise(2, 2)})
