"""onnxruntime's own operators: in the table, through `g.ort` and `g.call`, and under `check`."""

import importlib
import pkgutil

import numpy as np
import onnxruntime
import pytest
from onnxruntime import quantization

import onnxmodel as om
from onnxmodel.builder.generate import runtime_stubs
from onnxmodel.inference.definitions import Trait
from onnxmodel.operator_table import runtime
from onnxmodel.operator_table.family import families_in
from onnxmodel.ops import special
from onnxmodel.ops.generate import runtime_table
from tests import oracle
from tests.inference import claims
from tests.inference import test_contrib as run
from tests.inference import test_contrib_without_kernels as unrun
from tests.inference.single import given, model_of
from tests.operator_table.entries import runtime_definitions

MS = "com.microsoft"
DEFINITIONS = runtime_definitions()
X = given(2, 5, 16)
WITHOUT_RULES = [
    ("EPContext", [X], {"source": "a"}),
    ("Snpe", [X, X], {"DLC": "a", "outputs": 2}),
    ("GRUUnit", [X] * 4, run.OLD),
    ("GivenTensorFill", [], {"shape": [1], "values": [1.0], **run.OLD}),
]
GROUPED = (
    "GroupQueryAttention",
    [given(2, 5, 64), *[None] * 4, unrun.i32(2), unrun.i32()],
    unrun.GROUPS,
)
ALL = [*run.CASES, *run.PARTLY_KNOWN, *unrun.INFERRED, *unrun.DESCRIBED, *WITHOUT_RULES, GROUPED]
CALLS = {op: (operands, {"domain": MS, **options}) for op, operands, options, *_ in ALL}


@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("ops/runtime_signatures.json", runtime_table),
        ("builder/runtime_operators.pyi", runtime_stubs),
    ],
)
def test_the_generated_files_are_current(name, make):
    stored = (oracle.ROOT / "onnxmodel" / name).read_text("utf-8").splitlines()
    assert "from onnxruntime " in stored[0]
    if f"onnxruntime {onnxruntime.__version__}." not in stored[0]:
        pytest.skip(f"the file is from another onnxruntime than {onnxruntime.__version__}")
    assert stored == make().splitlines()


def test_each_operator_is_in_one_family():
    """Read a new operator's schema, and enter it with its traits and its cost."""
    found = pkgutil.iter_modules(runtime.__path__, f"{runtime.__name__}.")
    families = families_in(*(importlib.import_module(module.name) for module in found))
    assert sorted((x.domain, name) for x in families for name in x.reviewed) == sorted(DEFINITIONS)
    assert [key for key, x in DEFINITIONS.items() if not x.is_reviewed] == []
    without = {name for (_, name), x in DEFINITIONS.items() if not x.rule}
    assert without == {case[0] for case in WITHOUT_RULES}


def test_names_that_suggest_a_trait_or_a_cost_have_one():
    for (_, name), x in DEFINITIONS.items():
        assert (Trait.RANDOM in x.traits) == ("Dropout" in name or name == "Sampling"), name
        if any(word in name for word in ("MatMul", "Gemm", "LSTM")) and "Rotary" not in name:
            assert x.cost, name
        if name.endswith(("Attention", "Conv")):
            assert x.cost, name
        if any(output.name.startswith("present_key") for output in x.signature.outputs):
            assert Trait.EFFECTS in x.traits, name


@pytest.mark.parametrize(
    ("op", "count"),
    [("NhwcConv", 2 * 10 * 10 * 6 * 3 * 2 * 4), ("GemmFloat8", 5 * 16 * 7), ("MatMulPacked", 2240)],
)
def test_a_summary_counts_the_products(op, count):
    operands, options = CALLS[op]
    assert om.summary(model_of(op, operands, **options)).total_macs == count


def test_every_operator_is_offered():
    assert set(dir(om.GraphBuilder().ort)) == set(CALLS) == {name for _, name in DEFINITIONS}


@pytest.mark.parametrize("by_name", [False, True])
@pytest.mark.parametrize("op", CALLS)
def test_every_operator_can_be_called(op, by_name):
    operands, options = CALLS[op]
    model = model_of(op, operands, **options)
    (node,) = model.graph.nodes
    g = om.GraphBuilder(opset=model.opsets[""])
    values = {x.name: g.input(x.name, x.type) for x in model.graph.inputs}
    values |= {x.name: x.numpy() for x in model.graph.initializers}
    inputs = [values.get(name) for name in node.inputs]
    keywords = {attribute.name: attribute.value for attribute in node.attributes}
    parameters = DEFINITIONS[node.domain, op].signature.inputs
    if by_name and "*" not in parameters[-1].mark:
        keywords |= {x.name: value for x, value in zip(parameters, inputs, strict=False)}
        inputs = []
    results = getattr(g.ort, op)(*inputs, outputs=list(node.outputs), **keywords)
    first = next(x for x in (results if isinstance(results, tuple) else [results]) if x is not None)
    g.output(g.op.Size(first), "size", shape=[])
    built = g.model()
    made = built.graph.nodes[0]
    assert (made.domain, made.op_type, made.outputs) == (node.domain, op, node.outputs)
    assert [*map(bool, made.inputs)] == [*map(bool, node.inputs)][: len(made.inputs)]
    assert not any(node.inputs[len(made.inputs) :])
    assert made.attributes == node.attributes
    assert [x for x in om.check(built) if "onnxruntime's own" not in str(x)] == []


def test_an_input_that_is_named_like_a_keyword_has_an_underscore():
    assert DEFINITIONS[MS, "LongformerAttention"].signature.inputs[6].name == "global_"


def test_an_operator_that_needs_no_output_gives_its_first():
    g = om.GraphBuilder()
    scores = g.ort.MoEGroupRouter(g.input("x", "float32", ["n", 2]), [0, 1], top_k=1)
    g.output(scores, "y")
    assert oracle.run(g.model(), x=run.ones(3, 2))[0].shape == (3, 2)


def test_numbers_take_the_types_and_ranks_of_a_search():
    g = om.GraphBuilder(opset=17)
    ids = g.input("ids", "int32", ["batch", 2])
    best = g.ort.BeamSearch(ids, 10, 1, 3, 2, length_penalty=1, repetition_penalty=1, **run.SEARCH)
    g.output(best, "y")
    model = g.model()
    stored = {(str(x.dtype), x.shape) for x in model.graph.initializers}
    assert stored == {("int32", (1,)), ("float32", (1,))}
    assert best.shape == ("batch", 2, 10)
    assert oracle.run(model, ids=run.ones(1, 2, dtype="int32"))[0].shape == (1, 2, 10)


@pytest.mark.parametrize(
    ("opset", "call", "shape"),
    [
        (7, lambda ort, x: ort.DynamicSlice(x, 1, 3, axes=1), (1, 2, 32)),
        (21, lambda ort, x: ort.Pad(x, [0, 1, 0, 0, 1, 0], 2), (1, 5, 32)),
        (21, lambda ort, x: ort.ExpandDims(x, 0), (1, 1, 3, 32)),
        (21, lambda ort, x: ort.QuantizeLinear(x, 0.5, 3), (1, 3, 32)),
        (21, lambda ort, x: ort.QLinearSigmoid(x.astype("int8"), 0.5, -1, 1, 0), (1, 3, 32)),
        (
            21,
            lambda ort, x: ort.GroupQueryAttention(
                x, seqlens_k=2, total_sequence_length=3, num_heads=2, kv_num_heads=1, outputs=3
            )[0],
            (1, 3, 16),
        ),
    ],
)
def test_numbers_and_lists_are_operands(opset, call, shape):
    g = om.GraphBuilder(opset=opset)
    y = call(g.ort, g.input("x", "float32", [1, 3, 32]))
    g.output(y, "y")
    (result,) = oracle.run(g.model(), x=run.ones(1, 3, 32))
    assert (result.shape, result.dtype) == (shape, y.dtype.numpy())
    assert y.shape == shape


def packed(g):
    return g.input("x", "float32", [2, 16]), run.ones(5, 1, 8, dtype="uint8"), run.ones(5, 1)


def test_a_typo_raises():
    g = om.GraphBuilder()
    operands = packed(g)
    with pytest.raises(AttributeError, match="did you mean 'MatMulNBits'"):
        g.ort.MatMulNbits(*operands, K=16, N=5, block_size=16)
    with pytest.raises(om.BuildError, match="did you mean 'block_size'"):
        g.ort.MatMulNBits(*operands, K=16, N=5, blocksize=16)
    with pytest.raises(AttributeError, match=r"use op\.Relu"):
        g.ort.Relu(operands[0])


@pytest.mark.parametrize(
    ("op", "size", "hint"),
    [("MatMulNbits", "block_size", "MatMulNBits"), ("MatMulNBits", "blocksize", "block_size")],
)
def test_call_only_warns_of_a_typo_and_check_reports_it(op, size, hint):
    g = om.GraphBuilder()
    with pytest.warns(UserWarning, match=f"did you mean '{hint}'"):
        y = g.call(op, *packed(g), domain=MS, K=16, N=5, **{size: 16})
    g.output(y, "y", dtype="float32", shape=[2, 5])
    assert f"did you mean '{hint}'" in str(om.check(g.model())[0])


def test_call_leaves_numbers_as_they_come():
    """As it did before these operators had signatures: no peer gives them a type or a rank."""
    g = om.GraphBuilder()
    x = g.input("x", "float32", [2])
    g.output(g.call("QuickGelu", x, domain=MS, alpha=1.5), "y")
    g.output(g.call("Range", 1, 5, domain=MS), "z")
    model = g.model()
    assert {(str(x.dtype), x.shape) for x in model.graph.initializers} == {("int64", ())}
    assert model.graph.nodes[0].attributes == (om.Attribute("alpha", 1.5),)


@pytest.mark.parametrize("op", [name for domain, name in DEFINITIONS if domain])
def test_check_reports_the_unlisted_attributes_that_onnxruntime_refuses(op):
    operands, options = CALLS[op]
    model = model_of(op, operands, **options, unlisted=1)
    try:
        unrun.loaded(model)
        is_refused = False
    except Exception as error:
        is_refused = "unlisted" in str(error)
    assert any("unlisted" in str(problem) for problem in om.check(model)) == is_refused
    assert ((MS, op) in special.OPEN_TO_ATTRIBUTES) != is_refused


def network():
    """Layers that onnxruntime's optimizer fuses and its quantizers replace."""
    noise = np.random.default_rng(0).standard_normal
    g = om.GraphBuilder(opset=17)
    x = g.input("x", "float32", [1, 4, 8, 8])
    x = g.op.Relu(g.op.Conv(x, np.float32(noise((4, 4, 3, 3))), pads=[1] * 4))
    x = g.op.AveragePool(g.op.Concat(x, g.op.Sigmoid(x) * x, axis=1), kernel_shape=[1, 1])
    x = g.op.Reshape(g.op.MaxPool(x, kernel_shape=[2, 2], strides=[2, 2]), [1, 4, 32])
    h = x @ np.float32(noise((32, 32))) + np.float32(noise(32))
    h = h * (g.op.Erf(h / 1.4142135) + 1) * 0.5
    x = g.op.LayerNormalization(x + h, run.ones(32), run.ones(32))
    x = g.op.Softmax(x @ g.op.Transpose(x, perm=[0, 2, 1]) * 0.5)
    g.output(g.op.Relu(g.op.Gemm(g.op.Flatten(x), np.float32(noise((16, 3))), run.ones(3))), "y")
    return g.model()


FEEDS = {"x": run.ones(1, 4, 8, 8)}


def optimize(source, target):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = target
    onnxruntime.InferenceSession(source, options, providers=["CPUExecutionProvider"])


def quantize_statically(source, target):
    class Reader(quantization.CalibrationDataReader):
        batches = iter([FEEDS])

        def get_next(self):
            return next(self.batches, None)

    form = quantization.QuantFormat.QOperator
    unsigned = quantization.QuantType.QUInt8
    quantization.quantize_static(source, target, Reader(), form, activation_type=unsigned)


def quantize_dynamically(source, target):
    quantization.quantize_dynamic(source, target, op_types_to_quantize=["MatMul"])
    optimize(target, target)


@pytest.mark.parametrize("tool", [optimize, quantize_statically, quantize_dynamically])
def test_what_onnxruntime_writes_is_sound_and_fully_known(tool, tmp_path):
    source, target = str(tmp_path / "source.onnx"), str(tmp_path / "target.onnx")
    om.save(network(), source)
    tool(source, target)
    model = om.load(target)
    assert any(node.domain == MS for node in model.graph.nodes)
    assert om.check(model, shapes=True) == []
    model = claims.without_declared_shapes(model)
    found = claims.claims_of(model)
    assert all(claims.is_exact(found[name], {}) for name in claims.computed_names(model))
    assert claims.wrong_claims(found, claims.run_every_value(model)(FEEDS), {}) == []
