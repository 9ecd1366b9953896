"""`convert_opset` where inputs are absent, empty or not finite, and on unusual models."""

import itertools
import random

import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator

import onnxmodel as om
from tests import oracle
from tests.converting.test_migrations import converted
from tests.rewriting.law import assert_close, assert_same_when_optimized, counts
from tests.texts import noise, parse

ODD = np.float32([np.nan, -np.inf, np.inf, 1, -2, np.nan, 1, 0])
ARRAYS = {
    "lengths": np.array([1, 3]),
    "half": np.array(0.5, np.float32),
    "twice": np.float32([1, 2]),
    "nothing": np.float32([]),
    "sizes": np.array([4, 6]),
    "first": np.array([0]),
    "one": np.array([1]),
    "pads": np.array([0, 1, 0, 1]),
}


def with_arrays(text, opset):
    return parse(text, opset, **{name: a for name, a in ARRAYS.items() if name in text})


@pytest.mark.parametrize(
    ("source", "target", "body", "given"),
    [
        (13, 18, "w, rest = Split(v, o)", "lengths"),
        (13, 11, "w, rest = Split(v, o)", "lengths"),
        (18, 13, "w = ReduceMax(v, o)", "first"),
        (13, 11, "w = ReduceSum(v, o)", "first"),
        (13, 10, "w = Gemm(v, v, o)", "half"),
        (13, 10, "w = Clip(v, o)", "half"),
        (13, 10, "w = Clip(v, , o)", "half"),
        (13, 11, "w = Dropout(v, o)", "half"),
        (14, 11, "w = Trilu(v, o)", "one"),
        (
            17,
            13,
            "s = Constant<value_floats = [1., 2., 3., 4.]>() w = LayerNormalization(v, s, o)",
            None,
        ),
        (13, 9, "a = Constant<value_ints = [1]>() b = Add(a, a) w = Slice(v, a, b, o)", "one"),
        (13, 10, "p = Constant<value_ints = [0, 1, 0, 1]>() w = Pad(v, p, o)", "half"),
        (18, 13, "p = Constant<value_ints = [0, 1, 0, 1]>() w = Pad(v, p, , o)", None),
        (
            11,
            13,
            "e = Constant<value = float[0] {}>() s = Constant<value = float[2] {1, 2}>()"
            "w = Resize(v, e, s, o)",
            None,
        ),
    ],
)
@pytest.mark.parametrize("callee", ["F", "G"])
def test_a_call_may_leave_an_input_out(source, target, body, given, callee):
    second = f"local.{callee}(x, {given})" if given else f'local.{callee}(x, "")'
    text = f"""g (float[4, 4] x) => (float[?, ?] y, float[?, ?] z)
        {{ y = local.{callee}(x)  z = {second} }}
        FUNCTION F (v, o) => (w) {{ {body} }}"""
    if callee == "G":
        text += " FUNCTION G (a, b) => (c) { c = local.F(a, b) }"
    converted(with_arrays(text, source), target, {"x": noise(4, 4)})


def test_a_function_is_not_copied_for_an_absent_input_that_does_not_matter():
    text = """g (float[4] x) => (float[4] y) { a = local.F(x)  y = local.F(a, half) }
        FUNCTION F (v, o) => (w) { w = Clip(v, o) }"""
    assert len(converted(with_arrays(text, 11), 21, {"x": noise(4)}).functions) == 1


def pool_of(draw, is_fixed):
    op_type = draw.choice(["MaxPool", "AveragePool", "AveragePool", "LpPool"])
    kernel, strides, gaps = ([draw.randint(1, most) for _ in "hw"] for most in (3, 4, 2))
    attributes = {"kernel_shape": kernel, "strides": strides, "dilations": gaps, "ceil_mode": 1}
    if draw.random() < 0.2:
        attributes["auto_pad"] = "VALID"
    else:
        attributes["pads"] = [draw.randrange(length) for length in kernel * 2]
    if op_type == "AveragePool":
        attributes["count_include_pad"] = draw.randrange(2)
    x = noise(1, 2, draw.randint(5, 9), draw.randint(5, 9))
    g = om.GraphBuilder(opset=22)
    fed = g.input("x", "float32", x.shape if is_fixed else [1, 2, "h", "w"])
    pooled = getattr(g.op, op_type)(fed, **attributes)
    g.output(g.op.Relu(pooled), "y")
    return om.infer_shapes(g.model()), x


@pytest.mark.parametrize("seed", range(4))
def test_pools_that_round_up_go_down(seed):
    draw = random.Random(seed)
    for turn in range(40):
        model, x = pool_of(draw, is_fixed=turn % 2)
        result = converted(model, 19, {"x": x})
        assert_same_when_optimized(model, result, {"x": x})
        # onnx's own count of the windows is the one that runs.
        fixed = om.replace(
            result.graph, inputs=[om.ValueInfo("x", om.TensorType("float32", x.shape))]
        )
        bare = om.replace(fixed, value_infos=[], outputs=[om.ValueInfo("y")])
        inferred = onnx.shape_inference.infer_shapes(om.to_proto(om.replace(result, graph=bare)))
        sizes = om.from_proto(inferred).graph.outputs[0].shape
        for size, found in zip(sizes, oracle.run(model, x=x)[0].shape, strict=True):
            assert size == found or not isinstance(size, int)


POOL = """g (float[1, 1, 7, 7] x) => (float[?, ?, ?, ?] y) {
    p = MaxPool<ceil_mode = 1, kernel_shape = [2, 2], strides = [2, 2], pads = [1, 1, 1, 1]>(x)
    y = Relu(p) }"""


@pytest.mark.parametrize("opset", [17, 22])
def test_the_shapes_of_a_pool_that_rounds_up_pass_the_full_check(opset):
    inferred = om.infer_shapes(parse(POOL, opset))
    assert oracle.checked_run(inferred, x=noise(1, 1, 7, 7))[0].shape == (1, 1, 4, 4)
    assert (inferred.graph.outputs[0].shape[2] == 4) == (opset == 22)


def test_a_window_that_onnx_counted_is_not_declared_once_it_is_dropped():
    counted = om.from_proto(onnx.shape_inference.infer_shapes(om.to_proto(parse(POOL, 17))))
    result = om.convert_opset(counted, 22)
    assert (counted.graph.outputs[0].shape[2], result.graph.outputs[0].shape[2]) == (5, 4)
    assert oracle.checked_run(result, x=noise(1, 1, 7, 7))[0].shape == (1, 1, 4, 4)


@pytest.mark.parametrize("past", ["", ", p, p"])
@pytest.mark.parametrize("mask", ["float[2, 1]", "float[2, K]", "bool[2, 1]"])
def test_a_mask_that_was_broadcast_is_expanded(mask, past):
    outputs = "y, k, v" if past else "y"
    text = f"""g (float[1, 1, S, 2] q, float[1, 1, 3, 2] p, {mask} m) => (float[?, ?, ?, ?] y)
        {{ {outputs} = Attention(q, q, q, m{past}) }}"""
    feeds = {"q": noise(1, 1, 2, 2), "p": noise(1, 1, 3, 2, seed=1)}
    column = np.ones((2, 1), bool) if "bool" in mask else noise(2, 1)
    model = parse(text, 23)
    expected = (
        oracle.run(model, m=np.tile(column, 5 if past else 2), **feeds) if "K" in mask else None
    )
    result = om.convert_opset(model, 24)
    found = oracle.checked_run(result, m=column, **feeds)
    # A mask that is the same for every key changes nothing.
    plain = parse(text.replace("q, m", "q, ").replace("q, )", "q)"), 23)
    assert_close(found, expected or oracle.run(plain, m=column, **feeds), 1e-5)
    assert_close(
        ReferenceEvaluator(om.to_proto(result)).run(None, {"m": column, **feeds}), found, 1e-5
    )


@pytest.mark.parametrize("shape", [(0, 8, 2, 3), (1, 8, 0, 3), (1, 8, 2, 0), (2, 8, 2, 3)])
@pytest.mark.parametrize("channels", ["C", 8])
def test_depth_to_space_takes_empty_tensors(shape, channels):
    text = f"""g (float[N, {channels}, H, W] x) => (float[?, ?, ?, ?] y)
        {{ y = DepthToSpace<blocksize = 2, mode = "CRD">(x) }}"""
    converted(parse(text, 13), 10, {"x": noise(*shape)})


@pytest.mark.parametrize("op_type", ["LayerNormalization", "RMSNormalization"])
@pytest.mark.parametrize("stash_type", [0, 1, 10, 11, 16])
def test_any_stash_type_goes_down(op_type, stash_type):
    text = (
        f"g (float[2, 4] x) => (float[2, 4] y) {{ y = {op_type}<stash_type = {stash_type}>(x, s) }}"
    )
    model = parse(text, 23, s=noise(4))
    feeds = {"x": noise(2, 4) * 1000}
    found = oracle.checked_run(om.convert_opset(model, 16), **feeds)
    assert_close(found, oracle.run(model, **feeds), 1e-5)


def test_doubles_are_normalized_as_doubles():
    text = "g (double[2] x) => (double[2] y) { y = LayerNormalization(x, s) }"
    converted(parse(text, 17, s=np.float64([1, 2])), 16, {"x": np.float64([1e9, 1e9 + 1])})


@pytest.mark.parametrize("target", [8, 10])
@pytest.mark.parametrize("is_constant", [False, True])
@pytest.mark.parametrize(
    ("name", "dtype"), [("float", "float32"), ("double", "float64"), ("float16", "float16")]
)
def test_clip_keeps_what_is_not_finite(name, dtype, is_constant, target):
    for bounds in itertools.product([None, np.nan, 0.5, np.inf], [None, np.nan, -1, -np.inf]):
        given = {k: np.array(v, dtype) for k, v in zip("ab", bounds, strict=True) if v is not None}
        ports = "" if is_constant else "".join(f", {name} {key}" for key in given)
        operands = ", ".join(key if key in given else '""' for key in "ab")
        text = f"g ({name}[8] x{ports}) => ({name}[8] y) {{ y = Clip(x, {operands}) }}"
        model = parse(text, 13, **given if is_constant else {})
        feeds = {"x": ODD.astype(dtype), **({} if is_constant else given)}
        result = om.convert_opset(model, target)
        if dtype != "float64" or "Clip" not in counts(result):  # which onnxruntime lacks
            found = oracle.checked_run(result, **feeds)
            np.testing.assert_equal(found, oracle.run(model, **feeds), str(bounds))


def clip_of_two_types(operands):
    text = f"""g (float[8] x, float a, float b) => (float[8] y, double[8] z) {{
        p = Cast<to = 11>(x)  q = Cast<to = 11>(a)  r = Cast<to = 11>(b)
        y = local.F(x, a, b)  z = local.F(p, q, r) }}
        FUNCTION F (v, low, high) => (w) {{ w = Clip({operands}) }}"""
    return parse(text, 13)


@pytest.mark.parametrize("target", [10, 9])
def test_clip_in_a_function_of_several_types_keeps_what_is_not_finite(target):
    model = clip_of_two_types("v, low, high")
    result = om.convert_opset(model, target)
    for bounds in itertools.product([np.nan, 0.5, np.inf, -np.inf], [np.nan, -1, np.inf, -np.inf]):
        feeds = {"x": ODD, **{k: np.array(v, "f") for k, v in zip("ab", bounds, strict=True)}}
        found = oracle.checked_run(result, **feeds)
        np.testing.assert_equal(found, oracle.run(model, **feeds), str(bounds))


@pytest.mark.parametrize("operands", ["v", "v, low", 'v, "", high'])
def test_clip_to_the_limit_of_a_type_that_varies_is_refused(operands):
    model = clip_of_two_types(operands)
    with pytest.raises(om.BuildError, match="inline the functions"):
        om.convert_opset(model, 10)
    feeds = {"x": ODD, "a": np.array(0, "f"), "b": np.array(1, "f")}
    result = om.convert_opset(om.inline_functions(model), 10)
    np.testing.assert_equal(oracle.run(result, **feeds), oracle.run(model, **feeds))


@pytest.mark.parametrize(("size", "target"), [("N", 10), (8, 10), (8, 7)])
@pytest.mark.parametrize("k", [1, 4, 7, 8])
def test_the_smallest_keep_their_order_beside_nan(size, target, k):
    text = f"g (float[{size}] x) => (float[?] y, int64[?] i) {{ y, i = TopK<largest = 0>(x, k) }}"
    converted(parse(text, 11, k=np.array([k])), target, {"x": ODD})


@pytest.mark.parametrize("scales", [[0.5, 1.25], [1.25, 1.25], [0.5, 2.5], [0.7, 0.5]])
@pytest.mark.parametrize("is_constant", [False, True])
def test_a_resize_that_shrinks_and_enlarges_picks_the_same(scales, is_constant):
    given = {"s": np.float32(scales)}
    port = "" if is_constant else ", float[2] s"
    text = f"g (float[N, M] x{port}) => (float[?, ?] y) {{ y = Resize(x, s) }}"
    model = parse(text, 10, **given if is_constant else {})
    sizes = itertools.product(range(2, 6), repeat=2)
    runs = [{"x": noise(*shape), **({} if is_constant else given)} for shape in sizes]
    for target in 11, 19:
        converted(model, target, *runs)


OLD = """<ir_version: 3, opset_import: ["": 8]>
    g (float[2, 2] x, bool c, int64[1] s) => (float[?] y) <int64[1] s = {-1}> {
        r = Reshape(x, s)
        y = If(c) <then_branch = t (float[1] k) => (float[?] a) <float[1] k = {2}>
            { a = Mul(r, k) },
            else_branch = e () => (float[?] b) { b = Neg(r) }> }"""


@pytest.mark.parametrize(("target", "inputs"), [(7, "xcs"), (9, "xc"), (21, "xc")])
def test_weights_do_not_become_inputs_when_the_ir_version_rises(target, inputs):
    result = om.convert_opset(om.loads(OLD, "onnxtxt"), target)
    assert [info.name for info in result.graph.inputs] == list(inputs)
    assert om.check(result) == []
    session = oracle.session(result)
    assert session.get_overridable_initializers() == []
    feeds = {"x": np.ones((2, 2), np.float32), "c": np.array(True)}
    assert session.run(None, feeds)[0].tolist() == [2] * 4


@pytest.mark.parametrize("imports", [{}, {"ai.onnx.ml": 1}])
def test_standard_nodes_with_no_opset_are_refused(imports):
    model = om.replace(
        parse("g (float[2] x) => (float[2] y) { y = Relu(x) }"), opset_imports=imports
    )
    with pytest.raises(om.BuildError, match=r"Relu .* no opset of ai.onnx is imported"):
        om.convert_opset(model, 21)


def test_a_model_with_no_standard_nodes_gains_the_import():
    model = parse("g (float[2] x) => (float[2] y) { y = ai.onnx.ml.Binarizer(x) }")
    result = om.convert_opset(om.replace(model, opset_imports={"ai.onnx.ml": 1}), 21)
    assert result.opsets == {"ai.onnx.ml": 1, "": 21}


@pytest.mark.parametrize(
    ("source", "target", "nodes", "reason"),
    [
        (11, 13, "y = Softmax<new = 1>(x)", "no attribute 'new'"),
        (20, 13, "y = Gelu<new = 1>(x)", "no attribute 'new'"),
        (11, 17, "y = LayerNormalization<new = 1>(x, x)", "no attribute 'new'"),
        (18, 17, "a = Neg<new = 1>(first)  y = ReduceMax(x, a)", "not a constant"),
    ],
)
def test_an_unknown_attribute_is_not_converted(source, target, nodes, reason):
    model = with_arrays(f"g (float[2] x) => (float[?] y) {{ {nodes} }}", source)
    with pytest.raises(om.BuildError, match=reason):
        om.convert_opset(model, target)


def test_a_default_does_not_prove_that_shapes_are_equal():
    text = "g (float[N] x, float[N] h) => (float[N] y) { y = Sum(x, h) }"
    converted(parse(text, 13, h=noise(1)), 7, {"x": noise(3)})
    assert "Sum" not in counts(om.convert_opset(parse(text, 13, h=noise(1)), 7))
