"""Each operator that the standard defines by a function body goes below its first opset."""

import itertools

import numpy as np
import onnx
import pytest

import onnxmodel as om
from tests import oracle
from tests.converting.lowering import Case, reference
from tests.converting.test_models import as_constants

OLDEST = 7
NO_FORM = {"Shrink": "it needs Where, which came with it"}
# The lowest opset that every generated case of the operator reaches.
FLOORS = {
    7: "Celu HardSwish MeanVarianceNormalization Mish Swish SwiGLU",
    9: "Bernoulli CastLike GeGLU Gelu LayerNormalization Range RMSNormalization ThresholdedRelu "
    "AffineGrid BlackmanWindow HammingWindow HannWindow GroupedMatMul",
    10: "DynamicQuantizeLinear RotaryEmbedding",
    11: "Attention CausalConvWithState CenterCropPad GreaterOrEqual GroupNormalization LessOrEqual "
    "LinearAttention LogCumSumExp NegativeLogLikelihoodLoss Pack SoftmaxCrossEntropyLoss Unpack",
    13: "SequenceMap",
}
# These are old, but got their body together with a new feature.
WIDENED = {"Gemm": 11, "SpaceToDepth": 9}
FLOOR_OF = {op_type: floor for floor, names in FLOORS.items() for op_type in names.split()}


def first_opsets():
    """When each operator that has a function body in some version came."""
    schemas = [s for s in onnx.defs.get_all_schemas_with_history() if s.domain == ""]
    names = {s.name for s in schemas if s.has_function or s.has_context_dependent_function}
    return {name: min(s.since_version for s in schemas if s.name == name) for name in names}


def test_each_operator_with_a_body_goes_down_or_has_a_reason():
    late = {name: first for name, first in first_opsets().items() if first > OLDEST}
    assert late.keys() == FLOOR_OF.keys() | NO_FORM.keys()
    assert all(floor < late[name] for name, floor in FLOOR_OF.items())


def results(model, feeds):
    """By onnxruntime, unless it lacks the opset or one of the types."""
    lacks = oracle.onnxruntime.capi.onnxruntime_pybind11_state.NotImplemented
    if model.opsets[""] > 25 or "bfloat16" in str(model.graph.outputs):
        return reference(model, feeds)
    try:
        return oracle.run(model, **feeds)
    except lacks:
        return reference(om.convert_opset(model, max(model.opsets[""], 18)), feeds)


def assert_same(found, expected):
    if isinstance(expected, list | tuple):
        for pair in zip(found, expected, strict=True):
            assert_same(*pair)
        return
    assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
    if expected.dtype.kind in "biu":
        np.testing.assert_array_equal(found, expected)
    else:
        tolerance = {"bfloat16": 5e-2, "float16": 5e-3}.get(expected.dtype.name, 2e-5)
        pair = found.astype(np.float64), expected.astype(np.float64)
        np.testing.assert_allclose(*pair, atol=tolerance, rtol=tolerance)


@pytest.mark.slow
@pytest.mark.parametrize("op_type", sorted({*FLOOR_OF, *WIDENED} - {"Bernoulli", "CastLike"}))
def test_the_generated_cases_give_their_outputs(op_type):
    runs, failures, first = 0, {}, first_opsets()[op_type]
    for case in oracle.generated_cases():
        if [node.op_type for node in case.model.graph.node] != [op_type]:
            continue
        model, (inputs, expected) = om.from_proto(case.model), case.data_sets[0]
        arrays = (x if isinstance(x, list) else np.asarray(x) for x in inputs)
        feeds = dict(zip((x.name for x in model.graph.inputs), arrays, strict=True))
        floor = 13 if "bfloat16" in str(model.graph.inputs) else (FLOOR_OF | WIDENED)[op_type]
        for target in {floor, max(first - 1, floor)}:
            for source, given in (model, feeds), as_constants(case):
                try:
                    lowered = om.convert_opset(source, target)
                    onnx.checker.check_model(om.dumps(lowered), full_check=True)
                    assert om.check(lowered, shapes=True) == []
                    assert_same(results(lowered, given), expected)
                    runs += 1
                except Exception as error:
                    failures[case.name, target] = " ".join(str(error).split())[:260]
    assert not failures, "\n".join(f"{name}: {why}" for name, why in failures.items())
    assert runs


def f(*shape):
    return "float32", list(shape)


def i(*shape):
    return "int64", list(shape)


def delta_net(opset, q, kv, v, outputs, past):
    heads = v or kv
    state = f("B", heads, 2, 3) if past else None
    inputs = [f("B", "S", q * 2), f("B", "S", kv * 2), f("B", "S", heads * 3), state]
    inputs += [f("B", "S", heads), f("B", "S", 1)]
    attributes = {"q_num_heads": q, "kv_num_heads": kv} | ({"v_num_heads": v} if v else {})
    return Case("LinearAttention", opset, inputs, attributes, outputs)


CONVOLVED = [f("B", 3, "S"), f(3, 1, 3)]
OPEN_SIZES = [
    delta_net(27, 4, 2, 0, 2, past=True),
    delta_net(29, 2, 2, 4, 3, past=False),
    Case("CausalConvWithState", 27, [*CONVOLVED, f(3), f("B", 3, 2)], {"activation": "silu"}, 2),
    Case("CausalConvWithState", 29, CONVOLVED, {"dilation": 2}, 2),
    Case("GeGLU", 29, [f("B", "S")] * 2, {"approximate": "tanh"}),
    Case("SwiGLU", 28, [f("B", "S")] * 2, {"alpha": 0.5}),
    Case("LogCumSumExp", 29, [f("B", 2, "S")], {"axis": -1}),
    Case("GroupedMatMul", 29, [f("S", 4), f(3, 5, 4), i("S", "B"), f(3, 5)], {"transB": 1}),
    Case("Gemm", 29, [f("B", 4, "S"), f(4, 3), f("S", 1)], {"transA": 1, "alpha": 0.5}),
    Case("RMSNormalization", 23, [f("B", "S", 4), f(4)], {}),
    Case("SpaceToDepth", 28, [f(2, "B", 4, 2)], {"blocksize": 2, "mode": "CRD"}),
    Case("MeanVarianceNormalization", 29, [f("B", 4)], {"axes": [1], "epsilon": 0.5}),
    Case("SoftmaxCrossEntropyLoss", 13, [f("B", 3), i("B"), f(3)], {"ignore_index": 0}, 2),
]


@pytest.mark.parametrize("in_function", [False, True])
@pytest.mark.parametrize("case", OPEN_SIZES, ids=lambda case: case.op_type)
def test_one_model_serves_every_size(case, in_function):
    for target in 11, 21:
        lowered = case.lowered(target, in_function)
        for batch, length in (2, 5), (1, 1), (3, 0):
            case.assert_as_reference(lowered, case.feeds(B=batch, S=length), 1e-4)


@pytest.mark.parametrize("case", OPEN_SIZES, ids=lambda case: case.op_type)
def test_it_goes_down_inside_a_branch(case):
    model = case.model()
    typed = om.infer_shapes(model).graph.outputs
    branch = om.Graph(model.graph.nodes, "branch", [], typed)
    outputs = [om.replace(info, name=f"chosen_{info.name}") for info in typed]
    branches = {"then_branch": branch, "else_branch": branch}
    node = om.Node("If", ["c"], [info.name for info in outputs], branches)
    inputs = [*model.graph.inputs, om.ValueInfo("c", om.TensorType("bool", []))]
    lowered = om.convert_opset(om.replace(model, graph=om.Graph([node], "g", inputs, outputs)), 11)
    feeds = case.feeds(B=2, S=3)
    assert_same(oracle.checked_run(lowered, c=np.array(True), **feeds), reference(model, feeds))


@pytest.mark.parametrize(
    "case",
    [
        Case("Attention", 24, [*[f(1, 2, 256, 64)] * 3, f(256, 200)], {"is_causal": 1}),
        Case("RotaryEmbedding", 23, [f(1, 2, 256, 64), *[f(512, 32)] * 2, i(1, 256)], {}),
        Case("GroupedMatMul", 29, [f(256, 64), f(4, 64, 64), i(256, 2)], {"transB": 1}),
        Case("Unpack", 29, [("uint8", [256, 256]), i()], {"bits": 4}),
    ],
    ids=lambda case: case.op_type,
)
def test_no_large_weight_is_computed_or_made(case):
    model, calls = case.model(), []
    large = [info for info in model.graph.inputs if info.shape]
    weights = [om.Tensor.lazy(lambda: calls.append(1), x.dtype, x.shape, x.name) for x in large]
    inputs = [info for info in model.graph.inputs if not info.shape]
    graph = om.replace(model.graph, inputs=inputs, initializers=weights)
    lowered = om.convert_opset(om.replace(model, graph=graph), 13)
    assert calls == []
    assert all(np.prod(new.shape) < 64 for new in lowered.graph.initializers[len(weights) :])


@pytest.mark.parametrize("word", ["uint8", "uint32"])
@pytest.mark.parametrize(("radix", "group"), [(3, 5), (8, 1), (2, 62), (255, 7)])
def test_packing_is_exact_for_every_length(word, radix, group):
    coding = {"radix": radix, "group_size": group, "axis": 0}
    pack = Case("Pack", 29, [("uint8", ["S", 2])], coding | {"output_type": int(om.DataType(word))})
    unpack = Case("Unpack", 29, [(word, ["S", 2]), i()], coding)
    packer, unpacker = (om.convert_opset(case.model(), 13) for case in (pack, unpack))
    for length in 0, 1, 130:
        codes = np.random.default_rng(0).integers(0, radix, (length, 2), np.uint8)
        (words,) = oracle.run(packer, x0=codes)
        assert_same([words], reference(pack.model(), {"x0": codes}))
        assert_same(oracle.run(unpacker, x0=words, x1=np.array(length)), [codes])


def test_a_running_log_sum_exp_keeps_infinities_and_nan():
    values = [-np.inf, np.inf, np.nan, -1e4, 1e4, 1]
    x = np.array(list(itertools.product(values, repeat=3)), np.float32)
    case = Case("LogCumSumExp", 29, [f(*x.shape)], {"axis": 1})
    case.assert_as_reference(case.lowered(13), {"x0": x}, 1e-5)


@pytest.mark.parametrize("dtype", ["int64", "float32"])
def test_a_range_counts_as_the_runtime_does(dtype):
    model = Case("Range", 11, [(dtype, [])] * 3, {}).model()
    before, after = oracle.session(model), oracle.session(om.convert_opset(model, 9))
    for numbers in itertools.product([-3, 0, 4], [-3, 0, 1, 7], [-2, 1, 3]):
        feeds = {f"x{place}": np.array(number, dtype) for place, number in enumerate(numbers)}
        assert_same(after.run(None, feeds), before.run(None, feeds))


@pytest.mark.parametrize("corners", [0, 1])
@pytest.mark.parametrize("size", [(2, 1, 3, 4), (2, 1, 1, 4), (2, 1, 2, 1, 3)])
def test_an_affine_grid_is_the_runtimes(corners, size):
    axes = len(size) - 2
    case = Case("AffineGrid", 20, [f(2, axes, axes + 1), i(len(size))], {"align_corners": corners})
    feeds = case.feeds() | {"x1": np.array(size)}
    found = oracle.run(om.convert_opset(case.model(), 13), **feeds)
    assert_same(found, oracle.run(case.model(), **feeds))


def test_bernoulli_draws_with_the_given_chances():
    case = Case("Bernoulli", 15, [f(4000, 3)], {"seed": 1.0, "dtype": int(om.DataType.INT32)})
    chances = np.float32([0, 0.2, 1])
    (drawn,) = oracle.run(case.lowered(FLOOR_OF["Bernoulli"]), x0=np.tile(chances, (4000, 1)))
    assert drawn.dtype == np.int32
    np.testing.assert_allclose(drawn.mean(axis=0), chances, rtol=0.15)


def test_cast_like_becomes_a_cast():
    case = Case("CastLike", 15, [f(3), i(1)], {})
    case.assert_as_reference(case.lowered(FLOOR_OF["CastLike"]), case.feeds(), 0)


def test_the_body_of_a_sequence_map_is_converted_and_reads_from_outside():
    text = """
        <ir_version: 10, opset_import: ["": 20]>
        g (seq(float[N]) xs, float[1] w, float[1] b) => (seq(float[N]) ys) {
            ys = SequenceMap<body = each (float[N] x, float[1] v) => (float[N] y) {
                m = Mul(x, v)  a = Add(m, b)  y = Gelu(a) }>(xs, w)
        }
    """
    model = om.loads(text, "onnxtxt")
    for count in 0, 3:
        xs = [np.arange(n + 1, dtype=np.float32) for n in range(count)]
        feeds = {"xs": xs, "w": np.float32([0.5]), "b": np.float32([-1])}
        found = oracle.checked_run(om.convert_opset(model, 13), **feeds)
        assert_same(found, oracle.run(model, **feeds))


@pytest.mark.parametrize(
    ("case", "target", "reason"),
    [
        (Case("Shrink", 9, [f(2)], {}), 8, "Shrink is not in opset 8"),
        (Case("GeGLU", 29, [f(2)] * 2, {"approximate": "x"}), 21, "must be one of none, tanh"),
        (Case("Pack", 29, [("uint8", [2])], {"bits": 9}), 21, "bits from 1 to 8"),
        (Case("LogCumSumExp", 29, [f(2)], {"axis": 1}), 21, "no axis 1 in rank 1"),
        (delta_net(27, 3, 2, 0, 2, past=False), 21, "multiple of its kv_num_heads"),
    ],
)
def test_what_has_no_form_is_refused_by_name(case, target, reason):
    with pytest.raises(om.BuildError, match=f"'/layer/{case.op_type}' to opset .*{reason}"):
        om.convert_opset(case.model(), target)
