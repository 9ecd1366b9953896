"""A model that onnxruntime runs still runs once its shapes are written."""

import numpy as np
import onnx
import pytest

import onnxmodel as om
from onnxmodel.inference.annotation import with_every_shape
from onnxmodel.workarounds import refused_nodes
from tests import oracle
from tests.inference import claims
from tests.operator_table.entries import TABLE
from tests.rewriting.law import simplified
from tests.texts import noise, parse

# `r` has the shape of `x`, which onnxruntime cannot see for itself.
HIDDEN = "s = Shape(x) t = Abs(s) r = Reshape<allowzero = 1>(x, t) w = Concat<axis = 1>(x, x)"
FAILS = "Concat<axis = 0>(w, r)"
FEEDS = {"x": noise(3, 2), "c": np.array(True), "turns": np.array(0)}
CONSTANTS = {"always": np.array(True), "none": noise(0, 5), "zero": np.array([0])}
CONSTANTS |= {"deep": noise(0, 2, 1), "axes": np.array([0, 1])}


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
    "with an operand of a rank that only the kernel takes": model_of(
        "m = Mul(r, r) k = Abs(zero) v = ReduceSum<keepdims = 0>(m, k) y = Gemm<transB = 1>(v, x)"
    ),
    "with an axis of a scalar": model_of(
        """k = Abs(axes) v = ReduceSum<keepdims = 0>(r, k) u = ReduceSum(v, zero) y = Mul(x, u)"""
    ),
    "beside an empty operand": model_of("y = Concat<axis = 0>(r, none)"),
}


@pytest.mark.parametrize("name", MODELS)
def test_a_node_that_a_runtime_would_refuse_stays_hidden_from_it(name):
    model = MODELS[name]
    with pytest.raises(Exception, match="InferenceError"):
        oracle.session(with_every_shape(model, TABLE))
    inferred = om.infer_shapes(model)
    for found, expected in zip(*(oracle.run(m, **FEEDS) for m in (inferred, model)), strict=True):
        np.testing.assert_equal(found, expected)
    assert written_shapes(inferred)["after"] == ("n", 2)
    assert om.infer_shapes(inferred) is inferred


def onnx_refuses(model):
    """onnxruntime loads a model with onnx's inference."""
    try:
        onnx.shape_inference.infer_shapes(om.to_proto(model), strict_mode=True)
    except onnx.shape_inference.InferenceError:
        return True
    return False


def at_rank(case, place, rank):
    """A case with one operand of another rank: as an input, and as a constant."""
    model = claims.without_declared_shapes(om.from_proto(case.model))
    (port,) = (x for x in model.graph.inputs if x.name == model.graph.nodes[0].inputs[place])
    others = [x for x in model.graph.inputs if x is not port]
    given = om.ValueInfo(port.name, om.TensorType(port.dtype, [None] * rank))
    fixed = om.Tensor.from_numpy(np.ones([1] * rank, port.dtype.numpy()), port.name)
    for fields in ({"inputs": [*others, given]}, {"inputs": others, "initializers": [fixed]}):
        yield om.replace(model, graph=om.replace(model.graph, **fields))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("op_type", "place"),
    [(op, place) for op, ranks in refused_nodes.RANKS.items() for place in ranks],
)
def test_no_rank_is_hidden_that_loading_would_accept(op_type, place):
    singles = (case for case in oracle.generated_cases() if len(case.model.graph.node) == 1)
    case = next(
        case
        for case in singles
        if (node := case.model.graph.node[0]).op_type == op_type and any(node.input[place:][:1])
    )
    hidden = [rank for rank in range(6) if rank not in refused_nodes.RANKS[op_type][place]]
    for rank in hidden:
        assert any(map(onnx_refuses, at_rank(case, place, rank))), rank


def test_nothing_is_withheld_once_the_specification_allows_a_rank():
    text = "g (float[2] x, float[2, 3] w) => (float[] y) { v = Neg(x) y = Gemm(v, w) }"
    found = [written_shapes(om.infer_shapes(parse(text, opset)))["v"] for opset in (28, 29)]
    assert found == [None, (2,)]


def test_a_symbol_that_starts_at_a_withheld_value_keeps_its_name():
    model = model_of(
        f"""found = NonZero(x) m = Cast<to = 1>(found)
        last, rows = Scan(m, m) <num_scan_inputs = 1, body = l (float[] s, float[] row)
            => (float[] e, float[] o) {{ e = Identity(s) o = Identity(x) }}>
        y = {branching("always", "b = Concat<axis = 0>(rows, x)")}"""
    )
    inferred = om.infer_shapes(model)
    assert (written_shapes(inferred)["m"], written_shapes(inferred)["last"]) == (
        None,
        (2, "size_0"),
    )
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
