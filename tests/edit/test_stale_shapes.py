"""A declared shape survives an edit only if all that it may rest on is as it was.

onnxruntime's default optimizations trust declared shapes, so a stale one shows in a result.
"""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import onnxmodel as om
from onnxmodel.testing.strategies import runnable_models
from tests import oracle
from tests.inference import claims
from tests.rewriting.law import assert_close
from tests.texts import noise, parse

SEEDED = settings(max_examples=40, derandomize=True, deadline=None, database=None)


def optimized_run(model, /, **feeds):
    return oracle.session(model, optimized=True).run(None, feeds)


def shapes(model):
    return {x.name: x.shape for x in (*model.graph.value_infos, *model.graph.outputs)}


def assert_declared_shapes_hold(model, feeds):
    """Against a run that is told no shape, and so cannot be misled."""
    bare = claims.without_declared_shapes(model)
    values = claims.run_every_value(bare)(feeds)
    stated = {x.name: x.type for x in (*model.graph.value_infos, *model.graph.outputs)}
    assert claims.wrong_claims(stated, values, claims.input_sizes(model, feeds)) == []
    assert_close(optimized_run(model, **feeds), oracle.run(bare, **feeds), 1e-3)


def measured(sized, **arrays):
    """A model that gives the shape of `t`, which `sized` makes."""
    text = f"g (float[2, 3] x) => (int64[?] y) {{ {sized}  u = Relu(t)  y = Shape(u) }}"
    return om.infer_shapes(parse(text, **arrays))


SIZE_GIVERS = [
    ("t = Reshape(x, s)", np.int64([2, 3]), np.int64([3, 2]), [3, 2]),
    ("t, i = TopK(x, s)", np.int64([1]), np.int64([2]), [2, 2]),
    ('t = Resize(x, "", s)', np.float32([1, 1]), np.float32([2, 1]), [4, 3]),
    ("e = Abs(s)  t = Tile(x, e)", np.int64([1, 1]), np.int64([1, 2]), [2, 6]),
    ("t = Compress<axis = 0>(x, s)", np.array([True, True]), np.array([True, False]), [1, 3]),
]
giving_sizes = pytest.mark.parametrize(("sized", "old", "new", "expected"), SIZE_GIVERS)


@giving_sizes
def test_a_constant_that_gave_sizes_becomes_an_input(sized, old, new, expected):
    part = om.extract(measured(sized, s=old), ["x", "s"])
    assert optimized_run(part, x=noise(2, 3), s=new)[0].tolist() == expected


@giving_sizes
def test_a_constant_that_gave_sizes_gets_new_values(sized, old, new, expected):
    model = om.set_weights(measured(sized, s=old), {"s": new})
    assert optimized_run(model, x=noise(2, 3))[0].tolist() == expected
    assert_declared_shapes_hold(model, {"x": noise(2, 3)})


def test_a_computed_shape_becomes_an_input():
    part = om.extract(measured("s = Shape(x)  t = Reshape(x, s)"), ["x", "s"], ["y", "u"])
    assert optimized_run(part, x=noise(2, 3), s=np.int64([3, 2]))[0].tolist() == [3, 2]
    assert not any(isinstance(size, int) for size in shapes(part)["u"])


def test_a_constant_node_that_gave_sizes_gets_new_values():
    model = measured("s = Constant<value = int64[2] target {2, 3}>()  t = Reshape(x, s)")
    changed = om.set_weights(model, {"target": np.int64([6, 1])})
    assert optimized_run(changed, x=noise(2, 3))[0].tolist() == [6, 1]


def with_custom_operator():
    text = """g (float[n, 3] x) => (float[n, 5] y) <float[n, 3] a, float[n, 5] b> {
        a = Add(x, bias)  b = local.Widen(a, bias)  y = Neg(b) }"""
    return parse(text, bias=noise(3))


def test_shapes_that_rest_on_nothing_that_changed_stay():
    model = with_custom_operator()
    assert om.set_weights(model, {"bias": noise(3, seed=1)}).graph.outputs is model.graph.outputs
    for inputs in (["a"], ["x", "bias"]):
        found = shapes(om.extract(model, inputs))
        assert found["b"] == found["y"] == ("n", 5)


def test_what_cannot_be_inferred_again_is_left_open():
    part = om.extract(with_custom_operator(), [om.ValueInfo("a", om.TensorType("float32", [2, 4]))])
    assert (shapes(part)["b"], shapes(part)["y"]) == (None, (None, None))


def test_a_size_that_was_an_expression_is_free_after_the_cut():
    text = """g (float[n] x) => (float[?] y, float[?] z) {
        twice = Concat<axis = 0>(x, x)  y = Slice(twice, zero, far, zero, two)  z = Neg(x) }"""
    model = om.infer_shapes(parse(text, zero=[0], far=[2**63 - 1], two=[2]))
    assert shapes(model)["y"] == ("n",)
    part = om.extract(model, ["x", "twice"])
    assert shapes(part) == {"y": ("(`2*n`+1)//2",), "z": ("n",)}


@pytest.mark.parametrize("infer", [False, True])
@pytest.mark.parametrize("batch", ["batch", None])
def test_an_inlined_model_follows_its_arguments(batch, infer):
    text = """g (float[1, 4] x) => (int64[2] y, float[1, 4] u) {
        t = Relu(x)  u = Neg(t)  y = Shape(t) }"""
    g = om.GraphBuilder(opset=18, infer=infer)
    y, u = g.inline(om.infer_shapes(parse(text)), g.input("x", "float32", [batch, 4]))
    g.output(y, "y")
    g.output(-u, "z")
    assert u.shape == shapes(g.model())["inlined_0/t"] == (batch, 4)
    assert optimized_run(g.model(), x=noise(3, 4))[0].tolist() == [3, 4]


@pytest.mark.parametrize("ir_version", [3, 10])
def test_an_argument_takes_the_place_of_a_default_that_gave_sizes(ir_version):
    text = """g (float[2, 3] x, int64[2] s) => (int64[2] y) <float[2, 3] t, float[2, 3] u> {
        t = Reshape(x, s)  u = Relu(t)  y = Shape(u) }"""
    model = om.replace(parse(text, 8, s=np.int64([2, 3])), ir_version=ir_version)
    g = om.GraphBuilder(opset=8)
    g.output(g.inline(model, g.input("x", "float32", [2, 3]), g.input("s", "int64", [2])), "y")
    assert optimized_run(g.model(), x=noise(2, 3), s=np.int64([3, 2]))[0].tolist() == [3, 2]


SHARED = """g (float[2, 3] a, {other}[N, M] b) => (int64[2] p, int64[2] q) {{
    p = local.Measure(a)  q = local.Measure(b) }}
    FUNCTION Measure (x) => (y) <float[2, 3] t> {{ t = Neg(x)  y = Shape(t) }}"""


@pytest.mark.parametrize(("other", "dtype"), [("float", np.float32), ("int32", np.int32)])
def test_each_copy_of_a_function_has_the_types_of_its_own_call(other, dtype):
    model = om.inline_functions(parse(SHARED.format(other=other)))
    assert [x.shape for x in model.graph.value_infos] == [(2, 3), ("N", "M")]
    p, q = optimized_run(model, a=noise(2, 3), b=np.ones((4, 5), dtype))
    assert (p.tolist(), q.tolist()) == ([2, 3], [4, 5])


def test_a_replacement_reaches_the_shapes_in_a_function():
    g = om.GraphBuilder.from_model(parse(SHARED.format(other="float")))
    g.replace(g["a"], g.input("c", "float32", [7, 7]))
    assert g.model().functions[0].value_infos[0].shape is None


def fixed(model, feeds):
    """The model as an exporter writes it for one size, with every shape declared."""
    return om.infer_shapes(om.set_dims(model, {name: x.shape for name, x in feeds.items()}))


def resized(model, feeds):
    sizes = {"batch": 5, "seq": 4}
    shapes = {x.name: [sizes.get(n, n) for n in x.shape] for x in model.graph.inputs}
    return {name: np.resize(array, shapes[name]) for name, array in feeds.items()}


@pytest.mark.filterwarnings("ignore:.*has the old size in its target")  # a 2 there may be no batch
@SEEDED
@given(runnable_models(), st.booleans())
def test_a_random_model_of_one_size_is_freed_again(drawn, by_inlining):
    model, feeds = drawn
    if by_inlining:
        g = om.GraphBuilder()
        results = g.inline(fixed(*drawn), *(g.input(x.name, x.type) for x in model.graph.inputs))
        for place, value in enumerate(results if isinstance(results, tuple) else [results]):
            g.output(value, f"y{place}")
        freed = g.model()
    else:
        freed = om.set_dims(fixed(*drawn), {x.name: x.shape for x in model.graph.inputs})
    larger = resized(model, feeds)
    assert_declared_shapes_hold(freed, larger)
    assert_close(optimized_run(freed, **larger), oracle.run(model, **larger), 1e-3)


@SEEDED
@given(runnable_models())
def test_a_random_model_is_cut_at_its_sizes(drawn):
    """Each list of sizes is then fed from a run at other sizes, as is each free input."""
    model, feeds = om.infer_shapes(drawn[0]), drawn[1]
    cuts = [n.outputs[0] for n in model.graph.nodes if n.op_type in ("Shape", "Size")]
    free = [x for x in model.graph.inputs if x.name in feeds]
    part = om.extract(fixed(model, feeds), [*free, *cuts])
    larger = resized(model, feeds)
    values = claims.run_every_value(drawn[0])(larger)
    assert_declared_shapes_hold(part, larger | {name: values[name] for name in cuts})
