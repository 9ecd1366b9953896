"""What each pass of `simplify` does, and where it must hold back."""

import collections

import numpy as np
import pytest

import onnxmodel as om
from onnxmodel.rewriting.simplifying import PASS_NAMES
from tests import oracle
from tests.rewriting.law import counts, simplified
from tests.texts import noise, parse

END = 2**63 - 1
ARRAYS = {
    **{f"i{n}": np.array(n) for n in range(3)},
    **{f"v{n}": np.array([n]) for n in range(5)},
    "last": np.array([-1]),
    "first": np.array([-END]),
    "end": np.array([END]),
    "zero": np.float32(0),
    "one": np.float32(1),
    "tiny": np.float32(1e-20),
    "ones": np.ones((2, 1, 1, 1), np.float32),
    "yes": np.array(True),
    "w": noise(4, 4),
    "twin": noise(4, 4),
    "k": noise(3, 3, 1),
    "gain": np.float32([2, 3, 4]),
}
RUNS = [{"x": noise(n, 3, m) * 3} for n, m in [(2, 4), (1, 1), (3, 5)]]
EMPTY = {"x": noise(2, 3, 0)}


def model_with(text, opset=18):
    """The output has the shape that the nodes give it. Constants that are not used are left out."""
    arrays = {name: array for name, array in ARRAYS.items() if name in text}
    model = om.prune(parse(f"g (float[n, 3, m] x) => (float[] y) {{ {text} }}", opset, **arrays))
    (output,) = om.infer_shapes(model).graph.outputs
    port = om.ValueInfo("y", om.TensorType("float32", [None] * len(output.shape or ())))
    return om.replace(model, graph=om.replace(model.graph, outputs=[port]))


SIZES = "s = Shape(x)  n = Gather(s, v0)  m = Gather(s, v2)"
CHANGES = [
    ("no_ops", "a = Identity(x)  b = Mul(one, a)  c = Sub(b, zero)  y = Abs(c)", "Abs"),
    ("no_ops", "a = Dropout(x)  b = Cast<to = 1>(a)  c = Concat<axis = 0>(b)  y = Abs(c)", "Abs"),
    ("no_ops", "a = Slice(x, v0, end, v2)  b = Expand(a, v1)  y = Abs(b)", "Abs"),
    ("no_ops", "a = Relu(x)  b = Relu(a)  c = Where(yes, b, x)  y = Abs(c)", "Relu Abs"),
    ("constants", "a = Transpose(k)  b = ReduceSum<keepdims = 0>(a)  y = Mul(x, b)", "Mul"),
    ("constants", "a = Exp(one)  b = Sqrt(a)  y = Mul(x, b)", "Mul"),
    (
        "constants",
        """size = Constant<value_ints = [300, 300]>()
        a = ConstantOfShape<value = float[1] {2}>(size)  b = ReduceMax(a)  y = Mul(x, b)""",
        "Mul",
    ),
    (
        "branches",
        """y = If(yes) <then_branch = p () => (float[] t) { [same] t = Abs(x) },
                        else_branch = q () => (float[] e) { e = Neg(x) }>""",
        "Abs",
    ),
    ("shapes", f"{SIZES}  t = Concat<axis = 0>(n, v3, m, v1)  y = Reshape(x, t)", "Reshape"),
    ("shapes", f"{SIZES}  t = Concat<axis = 0>(n, last)  y = Reshape(x, t)", "Reshape"),
    ("shapes", f"{SIZES}  a = Slice(x, v1, m, v2)  y = Abs(a)", "Slice Abs"),
    ("shapes", "a = Exp(x)  s = Shape(a)  y = ConstantOfShape(s)", "Shape ConstantOfShape"),
    ("casts", "a = Cast<to = 11>(x)  b = Cast<to = 6>(a)  y = Cast<to = 1>(b)", "Cast Cast"),
    (
        "transposes",
        "a = Transpose<perm = [1, 2, 0]>(x)  y = Transpose<perm = [1, 0, 2]>(a)",
        "Transpose",
    ),
    (
        "slices",
        "a = Slice(x, v1, v4, v2)  b = Slice(a, v1, end, v2)  y = Slice(b, v0, v2, v1)",
        "Slice",
    ),
    ("reshapes", "a = Unsqueeze(x, v0)  b = Unsqueeze(a, last)  y = Squeeze(b, v0)", "Unsqueeze"),
    ("reshapes", "a = Flatten(x)  y = Reshape(a, last)", "Reshape"),
    ("reshapes", "a = Gather<axis = 1>(x, v2)  y = Squeeze(a, v1)", "Gather"),
    ("reshapes", "a = Gather<axis = -2>(x, i2)  y = Unsqueeze(a, v1)", "Gather"),
    (
        "reshapes",
        "a = Flatten(x)  b = Exp(a)  c = Mul(a, b)  d = Add(c, one)"
        "  s = Shape(x)  y = Reshape(d, s)",
        "Exp Mul Add",
    ),
    ("batch_norms", "a = Conv(x, k)  y = BatchNormalization(a, gain, gain, gain, gain)", "Conv"),
    (
        "batch_norms",
        "a = ConvTranspose<group = 3>(x, k)  b = Concat<axis = 0>(gain, gain, gain)"
        "  y = BatchNormalization(a, b, b, b, b)",
        "ConvTranspose",
    ),
    ("equal_nodes", "a = Add(x, one)  b = Add(one, x)  y = Mul(a, b)", "Add Mul"),
    (
        "equal_weights",
        """fixed = Constant<value_ints = [1, 3, 4]>()  a = Resize(x, , , fixed)
        b = MatMul(a, w)  c = MatMul(a, twin)  y = Sub(b, c)""",
        "Resize MatMul Sub",
    ),
]


@pytest.mark.parametrize(("name", "text", "left"), CHANGES)
def test_a_pass_does_its_work_unless_it_is_skipped(name, text, left):
    model = model_with(text)
    assert counts(simplified(model, *RUNS)) == collections.Counter(left.split())
    assert counts(simplified(model, *RUNS, skip=[name])) != collections.Counter(left.split())


@pytest.mark.parametrize(
    "text",
    [
        "y = Sub(zero, x)",
        "y = Div(one, x)",
        "a = Gather<axis = 1>(x, i2)  y = Unsqueeze(a, v0)",
        "a = Unsqueeze(x, last)  b = Softmax(a)  y = Squeeze(b, last)",
        "a = Unsqueeze(x, v0)  b = Mul(a, ones)  y = Flatten(b)",
        "y = Mul(x, ones)",
        "a = Add(x, tiny)  y = Abs(a)",
        "a = Slice(x, last, first, v2, last)  y = Abs(a)",
        "a = Cast<to = 10>(x)  y = Cast<to = 1>(a)",
        "a = Cast<to = 6>(x)  b = Cast<to = 9>(a)  y = Where(b, x, zero)",
        "a, mask = Dropout(x)  y = Where(mask, a, zero)",
        "a = Conv(x, k)  b = BatchNormalization(a, gain, gain, gain, gain)  y = Add(a, b)",
        "a = RandomUniformLike<high = 0.0>(x)  b = RandomUniformLike<high = 0.0>(x)  y = Add(a, b)",
        "a = QuantizeLinear(w, one)  b = QuantizeLinear(w, one)  c = DequantizeLinear(a, one)"
        "  d = DequantizeLinear(b, one)  y = Add(c, d)",
        "a = Log(gain)  b = Floor(a)  y = Neg(b)",
        "size = Constant<value_ints = [300, 300]>()  y = ConstantOfShape(size)",
    ],
)
def test_what_only_looks_needless_stays(text):
    model = model_with(text)
    assert counts(simplified(model, *RUNS)) == counts(model)


def test_an_axis_that_may_be_empty_never_stands_beside_a_new_minus_one():
    text = """t = Transpose<perm = [2, 0, 1]>(x)  s = Shape(x)  n = Gather(s, v0)  m = Gather(s, v2)
        rows = Mul(n, v3)  sizes = Concat<axis = 0>(m, rows)  y = Reshape(t, sizes)"""
    simplified(model_with(text), *RUNS, EMPTY)


def test_a_computed_zero_copies_from_the_same_axis_as_before():
    text = f"""{SIZES}  c = Unsqueeze(x, v0)
        sizes = Concat<axis = 0>(v3, n, v1, m)  y = Reshape(c, sizes)"""
    simplified(model_with(text), *RUNS, EMPTY)


def test_a_declared_shape_justifies_nothing():
    model = parse("""g (float[n] x) => (int64[1] y) <float[3] a> { a = Neg(x)  y = Shape(a) }""")
    assert counts(simplified(model, {"x": noise(5)})) == {"Shape": 1}


def test_constants_are_merged_only_if_their_bits_are_equal():
    signs = {"plus": np.zeros(300, np.float32), "minus": np.zeros(300, np.float32)}
    signs["minus"][-1] = -0.0
    text = """g (float x) => (float[300] a, float[300] b, float[300] c) {
        a = Div(x, plus)  b = Div(x, minus)  c = Mul(x, again) }"""
    result = simplified(parse(text, **signs, again=signs["plus"]), {"x": np.array(1, np.float32)})
    assert list(om.weights(result)) == ["plus", "minus"]


def test_what_survives_keeps_its_names_and_notes_and_weights():
    model = om.infer_shapes(model_with("a = Identity(x)  [conv] b = Conv(a, k)  y = Abs(b)"))
    noted = om.transform(model, om.Node, lambda node: om.replace(node, doc_string=node.op_type))
    notes = [om.TensorAnnotation(name, {"SCALE_TENSOR": "k"}) for name in "ab"]
    noted = om.replace(noted, graph=om.replace(noted.graph, quantization_annotations=notes))
    graph = simplified(noted, *RUNS).graph
    assert [(node.name, node.doc_string) for node in graph.nodes] == [("conv", "Conv"), ("", "Abs")]
    assert (graph.quantization_annotations, [x.name for x in graph.value_infos]) == (
        (notes[1],),
        ["b"],
    )
    assert graph.initializers[0] is model.graph.initializers[0]


def test_a_branch_that_moves_out_gives_up_names_that_are_taken():
    branch = "{0} () => (float[] t) <float own = {{{1}}}> {{ [mul] t = Mul({2}, own) }}"
    both = "If(yes) <then_branch = {}, else_branch = {}>"
    first, second = (
        both.format(branch.format("p", n, v), branch.format("q", 9, v)) for n, v in ["2x", "3a"]
    )
    model = model_with(f"a = {first}  b = {second}  [mul] y = Mul(a, b)")
    assert counts(simplified(model, *RUNS)) == {"Mul": 3}


def test_a_function_gets_constant_nodes_and_keeps_its_references():
    model = parse("""g (float[2] x) => (float[2] y) { y = local.F<s = 0.5>(x) }
        FUNCTION F <s> (v) => (w) {
            four = Constant<value_float = 4.0>()  two = Sqrt(four)  root = Sqrt(two)
            given = Constant<value_float: float = @s>()  a = Neg(given)  b = Mul(v, root)
            w = Add(a, b) }""")
    assert counts(simplified(model, {"x": noise(2)})) == {"F": 1, "Neg": 1, "Mul": 1, "Add": 1}


def test_a_model_that_is_trained_is_only_pruned():
    model = model_with("a = Sqrt(gain)  b = Identity(a)  y = Abs(b)")
    trained = om.replace(model, training_infos=[om.TrainingInfo(update_bindings={"gain": "y"})])
    assert om.simplify(trained) is trained


def test_dead_nodes_stay_if_pruning_is_skipped():
    model = parse("g (float[2] x) => (float[2] y) { dead = Exp(x)  y = Abs(x) }")
    assert om.simplify(model, skip="prune") is om.simplify(model, skip=PASS_NAMES) is model
    assert counts(om.simplify(model)) == {"Abs": 1}


def test_an_unknown_pass_is_refused():
    with pytest.raises(om.BuildError, match="did you mean 'casts'"):
        om.simplify(model_with("y = Abs(x)"), skip=["cast"])


def test_a_weight_whose_file_is_missing_is_left_alone(tmp_path):
    model = parse(
        "g (float[32] x) => (float[32] y) { t = Transpose(w)  y = MatMul(x, t) }", w=noise(32, 32)
    )
    om.save(model, tmp_path / "m.onnx", external_data=True)
    (tmp_path / "m.onnx.data").rename(tmp_path / "moved")
    found = om.load(tmp_path / "m.onnx", external_data=tmp_path / "moved")
    assert counts(om.simplify(found)) == {"MatMul": 1}
    assert om.simplify(loaded := om.load(tmp_path / "m.onnx")) is loaded


@pytest.mark.large
def test_three_gibibytes_are_simplified_and_converted_with_a_small_heap(tmp_path):
    g, base = om.GraphBuilder(opset=11), np.arange(2**23 + 96, dtype=np.float32) / 2**33
    y = g.input("x", "float32", [1, 2048])
    for index in range(96):  # every fourth is transposed, which is more than the heap holds
        shape = (2048, 4096) if (index % 2 == 0) != (index % 4 == 0) else (4096, 2048)
        weight = om.Tensor.from_numpy(base[index : index + 2**23].reshape(shape), copy=False)
        y = y @ (g.op.Transpose(weight) if index % 4 == 0 else g.op.Identity(weight))
    g.output(y, "y")
    om.save(g.model(), path := tmp_path / "m.onnx")
    code = """import resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (512 * 2**20,) * 2)
import onnxmodel as om
om.save(om.convert_opset(om.simplify(om.load(sys.argv[1])), 21), sys.argv[1])"""
    oracle.python(code, path)
    result = om.load(path)
    assert (counts(result), result.opsets) == ({"MatMul": 96}, {"": 21})
    turned = om.weights(result)[result.graph.nodes[92].inputs[1]].numpy()
    np.testing.assert_array_equal(turned, base[92 : 92 + 2**23].reshape(4096, 2048).T)
    for file in tmp_path.iterdir():
        file.unlink()
