"""Opsets before 7 going up, and what an old runtime needs of a model that goes down."""

import itertools

import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator

import onnxmodel as om
from tests import oracle
from tests.rewriting.law import assert_close
from tests.texts import noise, parse

X = noise(2, 3, 4, 3)
C = np.float32([0.5, 2, 3])
PER_CHANNEL = C.reshape(3, 1, 1)
NORMALIZED = (X - PER_CHANNEL) / np.sqrt(PER_CHANNEL + 1e-5) * PER_CHANNEL + PER_CHANNEL


def old(text, opset, rank=4):
    head = f"g (float[2, 3, 4, 3] x, float[3] c) => (float[{', '.join('?' * rank)}] y)"
    return om.replace(parse(f"{head} {{ {text} }}", opset), ir_version=3)


# No runtime has most of these versions, so numpy says what their specifications mean.
@pytest.mark.parametrize("target", [7, 13, 21])
@pytest.mark.parametrize(
    ("opset", "text", "expected"),
    [
        (1, "y = Relu<consumed_inputs = [0]>(x)", np.maximum(X, 0)),
        (1, "y = Selu(x)", 1.0507 * np.where(X > 0, X, 1.6732 * np.expm1(X))),
        (1, "y = Clip<min = 0.0>(x)", np.maximum(X, 0)),
        (1, "y = Add<broadcast = 1, axis = 1>(x, c)", X + PER_CHANNEL),
        (6, "y = Div<broadcast = 1>(x, c)", X / C),
        (6, "y = Mul<broadcast = 1, axis = 3>(x, c)", X * C),
        (6, "y = Sub<axis = 1>(x, x)", X - X),
        (6, "y = PRelu(x, c)", np.where(X > 0, X, X * PER_CHANNEL)),
        (1, "y = Concat(x, x)", np.concatenate([X, X], 1)),
        (1, "y = Reshape<shape = [0, -1]>(x)", X.reshape(2, -1)),
        (1, 'i = Cast<to = "INT32">(x)  y = Cast<to = "FLOAT">(i)', np.trunc(X)),
        (
            1,
            "y = Pad<paddings = [0, 0, 1, 0, 0, 0, 0, 2]>(x)",
            np.pad(X, [(0, 0), (0, 0), (1, 0), (0, 2)]),
        ),
        (
            1,
            "s = Constant<value = float[2] {1, 2}>()  a, y = Split<axis = 1>(x, s)",
            X[:, 1:],
        ),
        (1, "t = Constant<value = float {2}>()  y = Tile(x, t, t)", np.tile(X, (1, 1, 2, 1))),
        (1, "y = GlobalLpPool<p = 1.0>(x)", abs(X).sum((2, 3), keepdims=True)),
        (1, "y = AveragePool<kernel_shape = [4, 3]>(x)", X.mean((2, 3), keepdims=True)),
        (1, "y = Upsample<height_scale = 2.0, width_scale = 1.0>(x)", X.repeat(2, 2)),
        (6, "y = Dropout<is_test = 1>(x)", X),
        (6, "y = BatchNormalization<is_test = 1, spatial = 0>(x, c, c, c, c)", NORMALIZED),
        (1, "y = BatchNormalization<consumed_inputs = [0, 1]>(x, c, c, c, c)", NORMALIZED),
        (
            1,
            "f = Flatten<axis = 3>(x)  w = Reshape<shape = [3, 1]>(c)  k = ReduceSum(c)"
            "  y = Gemm<broadcast = 1>(f, w, k)",
            (X.reshape(-1, 3) @ C + C.sum())[:, None],
        ),
    ],
)
def test_the_first_opsets_go_up(opset, text, expected, target):
    result = om.convert_opset(old(text, opset, expected.ndim), target)
    onnx.checker.check_model(om.dumps(result), full_check=True)
    found = om.run(result, {"x": X, "c": C})["y"]
    np.testing.assert_allclose(found, expected, rtol=2e-6, atol=2e-6)


@pytest.mark.parametrize(
    ("text", "shape"),
    [
        ("y = ConstantFill<shape = [2, 5], value = 3.0>()", (2, 5)),
        ("y = ConstantFill<extra_shape = [2], value = 3.0>(c)", (3, 2)),
        ("s = Shape(x)  y = ConstantFill<input_as_shape = 1, value = 3.0>(s)", X.shape),
    ],
)
def test_constant_fill_goes_up(text, shape):
    result = om.convert_opset(old(text, 6, len(shape)), 13)
    assert_close(om.run(result, {"x": X, "c": C})["y"], np.full(shape, 3, np.float32), 0)


@pytest.mark.corpus
def test_old_exports_give_what_the_reference_gives_for_them():
    compared = 0
    for path in oracle.corpus("pytorch-*.onnx"):
        model = om.load(path)
        if model.opsets[""] >= 7:
            continue
        result = om.convert_opset(model, 14)
        onnx.checker.check_model(om.dumps(result), full_check=True)
        feeds = om.random_feeds(result)
        expected = ReferenceEvaluator(str(path)).run(None, feeds)
        assert_close(list(om.run(result, feeds).values()), expected, 1e-4)
        compared += 1
    assert compared > 100


@pytest.mark.parametrize(("target", "version"), [(21, 10), (18, 8), (13, 7), (9, 4), (7, 3)])
def test_the_ir_version_goes_down_with_the_opset(target, version):
    model = parse("g (float[2] x) => (float[2] y) { y = Relu(x) }", 22)
    result = om.convert_opset(om.replace(model, ir_version=11), target)
    assert result.ir_version == version
    onnx.checker.check_model(om.dumps(result), full_check=True)


def test_the_ir_version_keeps_what_the_model_holds():
    text = "g (float[2] x) => (float[2] y) { y = local.F(x) } FUNCTION F (a) => (b) { b = Neg(a) }"
    model = parse(text, 21)
    assert om.convert_opset(model, 13).ir_version == 8
    noted = om.transform(model, om.Node, lambda x: om.replace(x, metadata_props={"a": "b"}))
    assert om.convert_opset(noted, 13).ir_version == 10


def test_a_default_can_still_be_overridden_in_opset_7():
    model = parse("g (float[3] x, float[3] c) => (float[3] y) { y = Add(x, c) }", c=C)
    session = oracle.session(om.convert_opset(model, 7))
    assert [x.name for x in session.get_overridable_initializers()] == ["c"]


def resize(shape, sizes, mode, rounding="floor"):
    text = f"""g (float{list(shape)} x) => (float[?, ?, ?, ?] y) {{
        y = Resize<mode = "{mode}", nearest_mode = "{rounding}",
            coordinate_transformation_mode = "asymmetric">(x, , , sizes) }}"""
    return parse(text, 13, sizes=np.array(sizes))


@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_a_resize_to_known_sizes_goes_down_to_scales(mode):
    pairs, refusals = list(itertools.product([3, 5, 7, 12, 13], range(2, 30, 3))), []
    for before, after in pairs:
        rounding = "floor" if after >= before else "ceil"
        model = resize((1, 2, before, 3), (1, 2, after, 3), mode, rounding)
        try:
            result = om.convert_opset(model, 10)
        except om.BuildError as error:
            refusals.append(str(error))
            continue
        feeds = {"x": noise(1, 2, before, 3)}
        assert_close(om.run(result, feeds)["y"], om.run(model, feeds)["y"], 1e-5)
    assert len(refusals) < 0.2 * len(pairs)
    assert all(mode == "nearest" and "picks the same elements" in text for text in refusals)


@pytest.mark.parametrize("target", [10, 9, 7])
def test_a_resize_to_a_multiple_of_an_open_size_goes_down(target):
    text = """g (float[N, 3, H, W] x) => (float[?, ?, ?, ?] y) {
        s = Shape(x)  sizes = Mul(s, times)
        y = Resize<nearest_mode = "floor", coordinate_transformation_mode = "asymmetric">(
            x, , , sizes) }"""
    model = parse(text, 13, times=np.array([1, 1, 2, 3]))
    result = om.convert_opset(model, target)
    assert_close(om.run(result, {"x": X})["y"], om.run(model, {"x": X})["y"], 0)


@pytest.mark.parametrize("source", [9, 13])
def test_a_slice_of_an_open_axis_runs_at_opset_10(source):
    g = om.GraphBuilder(opset=source)
    x = g.input("x", "float32", ["a", "b"])
    g.output(g.op.Cos(x * g.op.ReduceSum(x[:, 1:])), "y")
    model, feeds = g.model(), {"x": np.ones((3, 4), np.float32)}
    model = om.replace(model, graph=om.replace(model.graph, value_infos=[]))
    result = om.convert_opset(model, 10)
    assert len(result.graph.value_infos) == 1
    np.testing.assert_array_equal(oracle.run(result, **feeds), oracle.run(model, **feeds))


def test_a_slice_that_is_an_output_too_runs_at_opset_10():
    text = """g (float[a, b] x) => (float[?, ?] y, float[?, ?] k) {
        k = Slice(x, one, end, one)  n = Neg(k)  z = ReduceSum(n)  w = Mul(x, z)  y = Cos(w) }"""
    model, x = parse(text, 13, one=np.array([1]), end=np.array([99])), np.ones((3, 4), np.float32)
    result = om.convert_opset(model, 10)
    assert result.graph.outputs == model.graph.outputs
    for found, expected in zip(
        oracle.checked_run(result, x=x), oracle.run(model, x=x), strict=True
    ):
        np.testing.assert_array_equal(found, expected)
