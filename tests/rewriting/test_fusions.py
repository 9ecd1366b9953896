"""The passes of `simplify` that make one node of several, and where they must hold back."""

import collections

import numpy as np
import pytest

import onnxmodel as om
from tests.rewriting import fusable
from tests.rewriting.law import assert_same_when_optimized, counts, of_ir_version_3, simplified
from tests.texts import noise, parse

ARRAYS = {
    "kernel": noise(3, 3, 2, 2),
    "matrix": noise(4, 3),
    "planes": noise(3, 1, 1, seed=1),
    "row": noise(3, seed=2),
    "gain": np.float32([2, 3, 4]),
    "wide": noise(4, seed=3),
    "border": np.array([0, 0, 1, 2, 0, 0, 0, 1]),
    "lengths": np.array([1, 2]),
    "first": np.array(0),
    "last": np.array(-1),
    "two": np.array(2),
    "half": np.float32(0.5),
}
RUNS = [{"x": noise(n, 3, 4, 4), "m": noise(n, 4)} for n in (1, 3)]
NORM = "BatchNormalization({}, gain, row, row, gain)"
LAST, FIRST = "Transpose<perm = [0, 2, 3, 1]>", "Transpose<perm = [0, 3, 1, 2]>"


def model_with(text, opset=18):
    arrays = {name: array for name, array in ARRAYS.items() if name in text}
    model = parse(
        f"g (float[n, 3, 4, 4] x, float[n, 4] m) => (float[] y) {{ {text} }}", opset, **arrays
    )
    (output,) = om.infer_shapes(model).graph.outputs
    return om.replace(model, graph=om.replace(model.graph, outputs=[output]))


FUSIONS = [
    ("scales", "c = Conv(x, kernel)  y = Mul(planes, c)", "Conv"),
    ("scales", "c = ConvTranspose(x, kernel, row)  y = Div(c, half)", "ConvTranspose"),
    ("scales", "c = Gemm<beta = 2.0>(m, matrix, row)  y = Mul(c, gain)", "Gemm"),
    ("scales", "c = MatMul(m, matrix)  y = Mul(c, gain)", "MatMul"),
    ("biases", "c = Conv(x, kernel)  y = Add(c, planes)", "Conv"),
    ("biases", "c = Gemm(m, matrix, row)  y = Sub(c, gain)", "Gemm"),
    ("biases", f"c = {NORM.format('x')}  y = Add(c, planes)", "BatchNormalization"),
    ("batch_norms", f"c = Conv(x, kernel)  d = Add(c, planes)  y = {NORM.format('d')}", "Conv"),
    ("batch_norms", f"c = Gemm(m, matrix, row)  y = {NORM.format('c')}", "Gemm"),
    ("batch_norms", f"c = MatMul(m, matrix)  y = {NORM.format('c')}", "Gemm"),
    ("gemms", "c = MatMul(m, matrix)  y = Add(row, c)", "Gemm"),
    ("pads", "p = PAD  y = Conv<pads = [1, 0, 1, 0]>(p, kernel)", "Conv"),
    (
        "pads",
        "p = PAD  a = Conv(p, kernel)  b = Conv(p, kernel, row)  y = Mul(a, b)",
        "Conv Conv Mul",
    ),
    ("layouts", f"a = {LAST}(x)  b = Relu(a)  c = Mul(b, gain)  y = {FIRST}(c)", "Relu Mul"),
    (
        "layouts",
        f"a = {LAST}(x)  e = Exp(x)  b = {LAST}(e)  c = Add(a, b)  y = Relu(c)",
        "Exp Add Relu Transpose",
    ),
]
SEQUENCES = [
    ("s = SplitToSequence<axis = 1>(x, lengths)  y = SequenceAt(s, last)", "Split"),
    ("s = SplitToSequence<axis = 1>(x, two)  y = SequenceAt(s, last)", "Split"),
    ("s = SplitToSequence<keepdims = 0>(x)  y = SequenceAt(s, last)", "Gather"),
    ("a = Exp(x)  s = SequenceConstruct(x, a)  y = SequenceAt(s, last)", "Exp"),
    (
        """a = Exp(x)  e = SequenceEmpty()  s = SequenceInsert(e, x)  t = SequenceInsert(s, a)
        y = ConcatFromSequence<axis = 1>(t)""",
        "Exp Concat",
    ),
]


@pytest.mark.parametrize("is_old", [False, True])
@pytest.mark.parametrize(("name", "text", "left"), FUSIONS)
def test_a_fusion_is_made_unless_it_is_skipped(name, text, left, is_old):
    pad = f"Pad<pads = {ARRAYS['border'].tolist()}>(x)" if is_old else "Pad(x, border)"
    model = model_with(text.replace("PAD", pad), 8 if is_old else 18)
    model = of_ir_version_3(model) if is_old else model
    assert counts(simplified(model, *RUNS)) == collections.Counter(left.split())
    assert counts(simplified(model, *RUNS, skip=[name])).total() > len(left.split())


@pytest.mark.parametrize("opset", [11, 18])
@pytest.mark.parametrize(("text", "left"), SEQUENCES)
def test_a_sequence_that_is_only_taken_apart_goes(text, left, opset):
    model = model_with(text, opset)
    assert counts(simplified(model, *RUNS)) == collections.Counter(left.split())
    assert counts(simplified(model, *RUNS, skip=["sequences"])) == counts(model)


def test_parts_of_an_open_axis_become_slices():
    model = model_with("s = SplitToSequence(x, two)  y = SequenceAt(s, first)")
    assert counts(simplified(model, *RUNS, grow=100)) == {"Slice": 1}


@pytest.mark.parametrize(
    "text",
    [
        "c = Conv(x, kernel)  y = Mul(c, row)",  # 3 numbers, but along the width
        "c = Conv(x, kernel)  y = Sub(planes, c)",
        "c = Conv(x, kernel)  y = Div(planes, c)",
        "c = Conv(x, kernel)  d = Mul(c, planes)  y = Add(c, d)",
        "c = Gemm(m, matrix)  d = Div(c, gain)  y = Floor(d)",
        "c = MatMul(x, matrix)  y = Add(c, row)",
        "c = MatMul(m, matrix)  y = Add(c, planes)",
        "c = MatMul(m, matrix)  y = Add(c, c)",
        "p = Pad(x, border, half)  y = Conv(p, kernel)",
        'p = Pad<mode = "reflect">(x, border)  y = Conv(p, kernel)',
        'p = Pad(x, border)  y = Conv<auto_pad = "SAME_UPPER">(p, kernel)',
        "p = Pad(x, border)  c = Conv(p, kernel)  r = ReduceMax(p)  y = Add(c, r)",
        "p = Pad(x, border)  y = MaxPool<kernel_shape = [2, 2]>(p)",
        f"a = {LAST}(x)  b = Softmax(a)  y = {FIRST}(b)",
        f"a = {LAST}(x)  y = Relu(a)",
        "s = SplitToSequence(x, two)  y = SequenceAt(s, last)",
    ],
)
def test_what_only_looks_fusable_stays(text):
    model = model_with(text)
    assert counts(simplified(model, *RUNS, grow=2**20)) == counts(model)


def test_a_product_of_integers_stays():
    text = "g (int32[2, 2] x) => (int32[2, 2] y) { p = MatMul(x, w)  y = Add(p, b) }"
    model = parse(text, w=np.int32([[1, 2], [3, 4]]), b=np.int32([5, 6]))
    assert om.simplify(model) is model


@pytest.mark.parametrize(("factor", "left"), [(2, 1), (60000, 2), (1e-4, 2)])
def test_a_weight_of_16_bits_must_hold_its_factor(factor, left):
    text = "g (float16[1, 2] x) => (float16[1, 2] y) { p = Gemm(x, w)  y = Mul(p, k) }"
    model = parse(text, w=np.float16([[1, 2], [3, 4]]), k=np.array(factor, np.float16))
    fed = {"x": np.float16([[0.125, 0.0625]])}
    assert counts(simplified(model, fed, tolerance=1e-3)).total() == left


def test_empty_operands_are_fused_alike():
    product = (
        "g (float[n, k] x, float[k, 3] w) => (float[n, 3] y) { p = MatMul(x, w) y = Add(p, b) }"
    )
    runs = [{"x": noise(n, k), "w": noise(k, 3)} for n, k in [(0, 2), (2, 0)]]
    assert counts(simplified(parse(product, b=noise(3)), *runs)) == {"Gemm": 1}
    padded = "g (float[n, 1, m] x) => (float[n, 1, ?] y) { p = Pad(x, pads)  y = Conv(p, w, b) }"
    model = parse(padded, pads=np.array([0, 0, 2, 0, 0, 1]), w=noise(1, 1, 2), b=noise(1))
    runs = [{"x": noise(0, 1, 3)}, {"x": noise(1, 1, 0)}]
    assert counts(simplified(model, *runs)) == {"Conv": 1}


def test_a_shared_weight_is_copied_only_if_the_file_may_grow():
    text = """g (float[1, 64] x) => (float[1, 64] y) {
        p = Gemm(x, w)  s = Mul(p, k)  y = Gemm(s, w) }"""
    model, fed = parse(text, w=noise(64, 64), k=noise(64)), {"x": noise(1, 64)}
    assert om.simplify(model) is model
    assert counts(simplified(model, fed, grow=2**15)) == {"Gemm": 2}


def test_a_fused_layer_keeps_its_name_and_those_of_its_weights():
    model = model_with("[conv] c = Conv(x, kernel, row)  [scale] y = Mul(c, planes)")
    (node,) = om.simplify(model).graph.nodes
    assert (node.name, node.inputs, node.outputs) == ("conv", ("x", "kernel", "row"), ("y",))


def branch(name, op_type, weight):
    values = ", ".join(map(str, weight.reshape(-1)))
    held = f"<float[{', '.join(map(str, weight.shape))}] w = {{{values}}}>"
    return f"{name}_branch = {name} () => (float[?, ?] r) {held} {{ r = {op_type}(x, w) }}"


@pytest.mark.parametrize("size", [5, 20])
@pytest.mark.parametrize("is_outside_too", [False, True])
def test_a_weight_of_two_branches_is_stored_once(size, is_outside_too):
    w = noise(size, size)
    after = "y = Sub(i, outer)" if is_outside_too else "y = Abs(i)"
    nodes = f"i = If(c) <{branch('then', 'MatMul', w)}, {branch('else', 'Add', w)}>  {after}"
    text = f"g (float[{size}, {size}] x, bool c) => (float[?, ?] y) {{ {nodes} }}"
    model = parse(text, **{"outer": w} if is_outside_too else {})
    runs = [{"x": noise(size, size, seed=1), "c": np.array(c)} for c in (True, False)]
    (tensor,) = om.walk(simplified(model, *runs), om.Tensor)
    assert tensor.name == "w"
    assert om.simplify(model, skip=["equal_weights"]) is model


def test_weights_of_two_branches_that_differ_at_the_end_stay_apart():
    w, other = noise(20, 20), noise(20, 20)
    other[-1, -1] += 1
    nodes = f"y = If(c) <{branch('then', 'Add', w)}, {branch('else', 'Add', other)}>"
    model = parse(f"g (float[20, 20] x, bool c) => (float[?, ?] y) {{ {nodes} }}")
    assert om.simplify(model) is model


KINDS = [
    fusable.convolutions,
    fusable.products,
    fusable.transposes,
    fusable.reshapes,
    fusable.sequences,
]


def check_random_model(kind, seed):
    """Say how many nodes went."""
    opset = (11, 13, 18)[seed % 3] if kind is fusable.sequences else (8, 11, 18)[seed % 3]
    model, fed = fusable.drawn(kind, seed, opset)
    model = om.infer_shapes(model) if seed % 2 else model
    if opset == 8:
        model = of_ir_version_3(model)
    result = simplified(model, fed, tolerance=1e-4, grow=4096 * (seed % 5 > 1))
    assert om.check(result, shapes=True) == []
    assert_same_when_optimized(model, result, fed)
    return counts(model).total() - counts(result).total()


@pytest.mark.parametrize("kind", KINDS)
def test_random_models_compute_the_same(kind):
    assert sum(check_random_model(kind, seed) for seed in range(90)) > 60
