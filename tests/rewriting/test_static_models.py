"""`simplify` on models whose sizes are fixed, and the room that it may take."""

import warnings

import numpy as np
import onnx
import pytest

import onnxmodel as om
from onnxmodel.rewriting.simplifying.size_budget import stored_size
from tests import feeds, oracle
from tests.rewriting.law import counts, of_ir_version_3, simplified
from tests.texts import noise, parse

MASKED = """g (float[64, 64] x) => (float[64, 64] y) {
    ones = ConstantOfShape<value = float[1] {1}>(size)  mask = Trilu(ones)  y = Mul(x, mask) }"""


def targets(model):
    weights = om.weights(model)
    reshapes = (node for node in model.graph.nodes if node.op_type == "Reshape")
    return [weights[node.inputs[1]].numpy().tolist() for node in reshapes]


@pytest.mark.parametrize(("grow", "left"), [(0, 3), (16_000, 3), (16_400, 1), (2**20, 1)])
def test_a_constant_is_stored_if_the_file_may_grow_by_that_much(grow, left):
    model = parse(MASKED, size=np.array([64, 64]))
    assert counts(simplified(model, {"x": noise(64, 64)}, grow=grow)).total() == left


def test_the_room_is_for_all_constants_together():
    parts = "".join(f"c{n} = Expand(k{n}, size)  " for n in range(5))
    text = f"g (float[1000] x) => (float[1000] y) {{ {parts} y = Sum(x, c0, c1, c2, c3, c4) }}"
    model = parse(text, size=np.array([1000]), **{f"k{n}": noise(1, seed=n) for n in range(5)})
    assert counts(simplified(model, {"x": noise(1000)}, grow=13_000)) == {"Expand": 2, "Sum": 1}


@pytest.mark.parametrize(
    ("grow", "error"),
    [(-1, om.BuildError), (1e6, TypeError), ("1M", TypeError), (True, TypeError)],
)
def test_grow_is_a_number_of_bytes(grow, error):
    with pytest.raises(error, match="grow must be"):
        om.simplify(parse(MASKED, size=np.array([64, 64])), grow=grow)


def test_a_long_name_is_not_spread_over_many_nodes():
    long, parts = "n" * 200, [f"r{n}" for n in range(20)]
    readers = " ".join(f"r{n} = LeakyRelu<alpha = {n}.5>(a)" for n in range(20))
    nodes = f"a = Identity({long}) {readers} s = Sum({', '.join(parts)}) t = Neg(s) u = Neg(t)"
    model = parse(f"g (float[2] {long}) => (float[2] y) {{ {nodes} y = Abs(u) }}")
    left = counts(simplified(model, {long: noise(2)}))
    assert (left["Identity"], left["Neg"]) == (1, 0)
    assert counts(simplified(model, {long: noise(2)}, grow=4096))["Identity"] == 0


@pytest.mark.parametrize("simplified_first", [False, True])
def test_a_reshape_gets_its_numbers_whichever_ran_first(simplified_first):
    g = om.GraphBuilder()
    x = g.input("x", "float32", ["batch", "seq", 8])
    for index, value in enumerate([x, g.op.Abs(x), -x]):
        g.output(g.op.Reshape(value, [x.dim(0), x.dim(1), 2, 4]), f"y{index}")
    model = om.simplify(g.model()) if simplified_first else g.model()
    fixed = om.set_dims(model, {"batch": 3, "seq": 5})
    assert targets(simplified(fixed, {"x": noise(3, 5, 8)})) == [[3, 5, 2, 4]] * 3


def test_reshapes_that_share_a_target_each_get_their_own_numbers():
    outputs = ", ".join(f"float[?, ?, ?] {name}" for name in "xyz")
    text = f"""g (float[2, 6] a, float[3, 4] b, float[n, 4] c) => ({outputs}) {{
        x = Reshape(a, to)  y = Reshape(b, to)  z = Reshape(c, to) }}"""
    model = parse(text, to=np.array([0, 2, -1]))
    fed = {"a": noise(2, 6), "b": noise(3, 4), "c": noise(5, 4)}
    assert targets(simplified(model, fed, grow=100)) == [[2, 2, 3], [3, 2, 2], [0, 2, -1]]
    assert om.simplify(model, grow=100, skip=["static_shapes"]) is model


def test_an_empty_result_keeps_its_target():
    text = "g (float[0, 6] x) => (float[?, ?, ?] y) { y = Reshape(x, to) }"
    model = parse(text, to=np.array([0, 2, 3]))
    assert om.simplify(model, grow=100) is model


def test_weights_that_are_listed_as_inputs_are_constants():
    text = """g (float[2, 3] x) => (float[?, ?] y) {
        t = Transpose(w)  p = MatMul(x, t)  to = Concat<axis = 0>(one, last)
        y = Reshape(p, to) }"""
    arrays = {"w": noise(4, 3), "one": np.array([1]), "last": np.array([-1]), "unused": noise(2)}
    result = simplified(of_ir_version_3(parse(text, 8, **arrays)), {"x": noise(2, 3)})
    assert counts(result) == {"MatMul": 1, "Reshape": 1}
    assert [info.name for info in result.graph.inputs] == ["x", *om.weights(result)]
    assert oracle.checked_run(result, x=noise(2, 3))[0].shape == (1, 8)


def test_constants_of_old_branches_are_listed_in_the_main_graph():
    branch = "{0} () => (float[2] r) {{ n = {0}({1})  r = Mul(x, n) }}"
    branches = (
        f"then_branch = {branch.format('Neg', 'k')}, else_branch = {branch.format('Abs', 'm')}"
    )
    text = f"g (float[2] x, bool c) => (float[2] y) {{ y = If(c) <{branches}> }}"
    model = of_ir_version_3(parse(text, 8, k=noise(2), m=noise(2, seed=1)))
    runs = [{"x": noise(2), "c": np.array(c)} for c in (True, False)]
    result = simplified(model, *runs)
    assert counts(result) == {"If": 1, "Mul": 2}
    oracle.checked_run(result, **runs[0])


def chained_constants(graph):
    """The nodes that read nothing but constants."""
    known = {t.name for t in graph.initializers}
    known |= {node.outputs[0] for node in graph.nodes if node.op_type == "Constant"}
    plain = (node for node in graph.nodes if node.op_type not in ("Constant", "DequantizeLinear"))
    return [node.op_type for node in plain if known.issuperset(filter(None, node.inputs))]


@pytest.mark.corpus
def test_no_chain_of_constants_is_left_in_a_static_export():
    for path in oracle.corpus("exports/*.onnx"):
        model = om.load(path)
        fed = feeds.feeds_for(model, feeds.SIZES[2])
        fixed = om.set_dims(model, {name: array.shape for name, array in fed.items()})
        result = simplified(fixed, fed, grow=2**20, tolerance=1e-4)
        assert chained_constants(result.graph) == [], path.name
        assert min(min(target) for target in [[1], *targets(result)]) > 0, path.name
        assert all(isinstance(size, int) for x in result.graph.outputs for size in x.shape)
        assert stored_size(om.simplify(fixed)) <= stored_size(fixed)


def test_a_size_on_which_onnx_and_onnxruntime_differ_is_not_folded():
    g = om.GraphBuilder()
    x, weights = g.input("x", "float32", [1, 1, 5, 6]), np.ones((1, 1, 2, 2), np.float32)
    y = g.op.ConvTranspose(x, weights, strides=[2, 5], auto_pad="SAME_LOWER", output_padding=[1, 2])
    g.output(g.op.Reshape(y, [0, -1, y.dim(3)]), "y")
    simplified(g.model(), {"x": noise(1, 1, 5, 6)})


@pytest.mark.parametrize(
    ("window", "size"),
    [
        ("MaxPool<kernel_shape = [2], strides = [2], pads = [1, 1], ceil_mode = 1>(x)", 3),
        ('ConvTranspose<strides = [2], auto_pad = "SAME_LOWER", output_padding = [1]>(x, k)', 10),
    ],
)
def test_a_fixed_size_that_onnxruntime_infers_wrongly_is_warned_of(window, size):
    text = f"g (float[1, 1, n] x) => (float[1, 1, 1] y) {{ p = {window}  y = MatMul(p, w) }}"
    model, x = parse(text, 17, k=noise(1, 1, 2), w=noise(size, 1)), noise(1, 1, 5)
    (expected,) = oracle.run(model, x=x)
    with pytest.warns(om.ShapeWarning, match="infers another shape for the .* that makes 'p'"):
        fixed = om.set_dims(model, {"n": 5})
    with pytest.raises(Exception, match="Incompatible dimensions"):
        oracle.session(fixed)
    with warnings.catch_warnings(action="error"):
        om.set_dims(model, {"n": "length"})
        if "ceil_mode" in window:
            cured = om.set_dims(om.convert_opset(model, 22), {"n": 5})
            assert oracle.run(cured, x=x)[0] == pytest.approx(expected)


def test_nothing_rests_on_the_rank_that_a_slope_adds():
    text = """g (float[2, 1, 3] x) => (float[2, 1, 3] y) {
        p = PRelu(x, slope)  r = Reshape(p, s)  y = Transpose<perm = [1, 0, 2]>(r) }"""
    model = parse(text, slope=noise(1, 1, 1, 1), s=np.array([1, -1, 3]))
    simplified(model, {"x": noise(2, 1, 3)})


@pytest.mark.parametrize("kernel", [1, 2, 3, 4])
@pytest.mark.parametrize("extra", [1, 2])
def test_a_transposed_convolution_is_warned_of_only_where_onnx_errs(kernel, extra):
    window = f'ConvTranspose<strides = [4], auto_pad = "SAME_UPPER", output_padding = [{extra}]>'
    text = f"g (float[1, 1, n] x) => (float[1, 1, m] y) {{ y = {window}(x, k) }}"
    model = parse(text, k=noise(1, 1, kernel))
    with warnings.catch_warnings(record=True, action="always") as warned:
        fixed = om.set_dims(model, {"n": 5})
    (output,) = onnx.shape_inference.infer_shapes(om.to_proto(fixed)).graph.output
    (y,) = oracle.run(model, x=noise(1, 1, 5))
    assert bool(warned) == (output.type.tensor_type.shape.dim[2].dim_value != y.shape[2])
