"""`convert_opset`, one kind of change at a time."""

import numpy as np
import onnx
import pytest

import onnxmodel as om
from onnxmodel.converting import migrations
from tests import oracle
from tests.rewriting.law import assert_close, assert_lawful, counts
from tests.texts import noise, parse

FEEDS = {"x": noise(2, 4, 3, 5), "c": np.array(True), "i": np.array([-1, 0, 2])}
HEAD = "g (float[N, 4, 3, W] x, bool c, int64[3] i) => (float[?, ?, ?, ?] y)"
ARRAYS = {
    "four": np.float32([1, 2, 3, 4]),
    "mixed": np.float32([1, 1, 0.7, 1.7]),
    "larger": np.float32([1, 1, 2, 1.75]),
    "half": np.float32(0.5),
    "one": np.array([1]),
    "two": np.array([2]),
    "last": np.array([-1]),
    "pair": np.array([1, 2]),
    "grid": noise(2, 2, 2, 2) / 2,
    "each": noise(4, 3, 5) ** 2,
    "row": noise(5),
}


def model_with(text, opset):
    used = {name: np.asarray(a) for name, a in ARRAYS.items() if name in text}
    return parse(f"{HEAD} {{ {text} }}", opset, **used)


def converted(model, opset, *runs):
    result = om.convert_opset(model, opset)
    assert result.opsets[""] == opset
    assert_lawful(model, result, *runs, tolerance=1e-4)
    onnx.checker.check_model(om.dumps(result), full_check=True)
    assert om.convert_opset(result, opset) is result
    return result


def test_every_version_step_of_onnx_is_classified():
    first = {}
    schemas = [s for s in onnx.defs.get_all_schemas_with_history() if s.domain == ""]
    known = sorted((s.name, s.since_version) for s in schemas)
    changes = [(n, v) for n, v in known if first.setdefault(n, v) < v]
    assert len(changes) > 300
    assert [change for change in changes if not migrations.is_classified(*change)] == []


@pytest.mark.parametrize(
    ("source", "targets", "text"),
    [
        (11, [13, 21], "y = Softmax(x)"),
        (11, [7, 13], "y = LogSoftmax<axis = -2>(x)"),
        (11, [13], "y = Hardmax<axis = 0>(x)"),
        (13, [7, 12], "y = Softmax<axis = 1>(x)"),
        (7, [9, 10, 11, 21], "y = Upsample<scales = [1.0, 1.0, 2.0, 1.5]>(x)"),
        (10, [7, 11, 19], 'y = Resize<mode = "linear">(x, larger)'),
        (10, [11, 19], "y = Resize(x, mixed)"),
        (18, [11, 17], "y = Resize<axes = [-1, 2]>(x, , , pair)"),
        (7, [11, 21], "y = Clip<min = -0.5>(x)"),
        (13, [7], "y = Clip(x, , half)"),
        (13, [8], "m = ReduceMean<keepdims = 0>(x)  y = Clip(x, m)"),
        (7, [11, 21], "y = Pad<pads = [0, 0, 1, 0, 0, 0, 0, 2], value = 3.0>(x)"),
        (18, [7, 17], "y = Pad(x, pair, half, last)"),
        (7, [10, 21], "y = Slice<starts = [1], ends = [-1], axes = [3]>(x)"),
        (13, [7, 10], "y = Slice(x, one, last, last)"),
        (7, [10, 21], "y, at = TopK<k = 2>(x)"),
        (11, [7], "y, at = TopK<largest = 0, axis = -3>(x, two)"),
        (11, [7, 13], "u = Unsqueeze<axes = [-1]>(x)  y = Squeeze<axes = [-1]>(u)"),
        (7, [13, 18], "a, y = Split<axis = 1>(x)"),
        (18, [10, 13], "a, y = Split<axis = -1, num_outputs = 2>(x)"),
        (18, [7, 13], "a, y = Split<axis = 2, num_outputs = 2>(x)"),
        (11, [7, 13, 18], "s = ReduceSum<axes = [-1]>(x)  y = ReduceL2<axes = [1]>(s)"),
        (18, [12], "s = ReduceSum<noop_with_empty_axes = 1>(x)  y = ReduceMax(s, last)"),
        (7, [10, 13], "y, unread = Dropout<ratio = 0.2>(x)"),
        (13, [7], "y = Dropout(x, half)"),
        (7, [9, 15], "y = BatchNormalization<spatial = 0>(x, each, each, each, each)"),
        (21, [11, 17, 18], "y = GroupNormalization<num_groups = 2>(x, four, four)"),
        (17, [7, 16], "y = LayerNormalization(x, row, row)"),
        (11, [13, 17, 21], "y = LayerNormalization(x, row, row)"),
        (23, [13], "y = RMSNormalization(x, row)"),
        (20, [16], 'y = GridSample<mode = "cubic">(x, grid)'),
        (16, [20], 'y = GridSample<mode = "bilinear">(x, grid)'),
        (13, [7, 10], "y = Gather<axis = -1>(x, i)"),
        (14, [11], "y = Trilu<upper = 0>(x)"),
        (20, [9, 19], 'a = Gelu(x)  b = Gelu<approximate = "tanh">(a)  y = Mish(b)'),
        (14, [7], "a = HardSwish(x)  y = Celu<alpha = 2.0>(a)"),
        (15, [9], "s = Shape<start = 1>(x)  f = CastLike(s, x)  m = ReduceSum(f)  y = Mul(x, m)"),
        (13, [7], 'y = DepthToSpace<blocksize = 2, mode = "CRD">(x)'),
        (7, [10, 21], "y = ImageScaler<scale = 0.5, bias = [1.0, 2.0, 3.0, 4.0]>(x)"),
        (7, [10, 21], "y = Crop<border = [1, 0, 2, 1]>(x)"),
        (7, [10, 21], "y = Crop<border = [2, 1, 0, 0]>(x)"),
        (7, [13], "y = Crop<border = [2, 1, 0, 0], scale = [1, 2]>(x)"),
        (7, [9, 21], "y = MeanVarianceNormalization(x)"),
        (7, [13], "y = MeanVarianceNormalization<across_channels = 1>(x)"),
        (8, [13], "y = MeanVarianceNormalization<normalize_variance = 0>(x)"),
        (9, [8], "s = Shape(x)  y = ConstantOfShape<value = float[1] {3}>(s)"),
        (13, [10], "top = Neg(half)  y = Clip(x, half, top)"),
        (13, [9], "m = Max(i, one)  y = Gather<axis = 1>(x, m)"),
        (
            10,
            [13],
            """y = If(c) <then_branch = a () => (float[?, ?, ?, ?] t) { t = Clip<min = 0.5>(x) },
                else_branch = b () => (float[?, ?, ?, ?] t) { t = Softmax(x) }>""",
        ),
        (
            8,
            [9, 21],
            """start = ReduceSum<axes = [1], keepdims = 0>(x)
            end, y = Scan<num_scan_inputs = 1, directions = [1], body = b (float[3, W] s,
                float[3, W] v) => (float[3, W] t, float[3, W] o) { t = Add(s, v)
                o = Clip<min = 0.0>(t) }>("", start, x)""",
        ),
        (
            11,
            [8],
            """y = Scan<num_scan_inputs = 1, body = b (float[4, 3, W] v) => (float[4, 3, W] o) {
                o = Clip(v, half) }>(x)""",
        ),
    ],
)
def test_a_changed_operator_computes_the_same(source, targets, text):
    model = model_with(text, source)
    for target in targets:
        if "LayerNorm" in text and source < 17 and target < 17:  # only runtimes know it there
            assert om.convert_opset(model, target).graph == model.graph
        else:
            converted(model, target, FEEDS)


@pytest.mark.parametrize("shape", [(0, 4, 3, 5), (2, 4, 3, 0)])
@pytest.mark.parametrize("target", [13, 14])
def test_empty_tensors_keep_their_shape(shape, target):
    converted(model_with("y = Softmax<axis = 2>(x)", 11), target, {**FEEDS, "x": noise(*shape)})


@pytest.mark.parametrize(
    ("source", "target", "text", "reason"),
    [
        (11, 10, "y = Round(x)", "needs opset 11"),
        (11, 10, "y = Resize(x, four, larger)", "way to place"),
        (10, 9, "y = Slice(x, one, last, two, two)", "no steps"),
        (13, 12, "y = ReduceSum(x, i)", "'axes' is not a constant"),
        (10, 9, "y = MaxPool<kernel_shape = [2, 2], ceil_mode = 1>(x)", "no ceil_mode=1"),
        (19, 18, 'y = Pad<mode = "wrap">(x, pair, , last)', "no mode='wrap'"),
        (11, 10, "y = Equal(x, x)", "no float32"),
        (12, 13, "y = Erf(i)", "no int64"),
        (7, 6, "y = Add(x, x)", "changed at opset 7, and only goes up"),
        (6, 7, "y = Dropout<is_test = 0>(x)", "no is_test=0"),
        (6, 7, "y = Add<broadcast = 1, axis = 2>(x, each)", "does not fit the first"),
        (1, 7, "y = GlobalLpPool<p = 1.5>(x)", "no p=1.5"),
        (7, 10, "y = Crop<border = [1, 1]>(x)", "four borders"),
        (18, 10, "y = Resize<axes = [2, 3]>(x, , , pair)", "ratio is not known"),
    ],
)
def test_a_node_with_no_equal_form_is_named(source, target, text, reason):
    with pytest.raises(om.BuildError, match=f"'here' to opset {target}: .*{reason}"):
        om.convert_opset(model_with(f"[here] {text}", source), target)


@pytest.mark.parametrize(
    ("text", "functions"),
    [
        (
            """a = local.F<over = [1]>(x)  y = local.F<over = [2]>(a) }
            FUNCTION F <over> (v) => (w) { w = ReduceSum<axes: ints = @over>(v)""",
            1,
        ),
        (
            """a = local.F<over = [1]>(x)  b = local.F(x)  y = Add(a, b) }
            FUNCTION F <over> (v) => (w) { w = ReduceSum<axes: ints = @over>(v)""",
            2,
        ),
        (
            """a = local.G<k = 2>(x)  y = local.G(a) }
            FUNCTION G <k> (v) => (w) { w = local.F<at: int = @k>(v) }
            FUNCTION F <at> (v) => (w) { w = Softmax<axis: int = @at>(v)""",
            4,
        ),
        (
            """y = local.F<low = 0.25>(x) }
            FUNCTION F <low> (v) => (w) { w = Clip<min: float = @low, max = 1.0>(v)""",
            1,
        ),
    ],
)
@pytest.mark.parametrize("target", [13, 21])
def test_functions_are_converted_with_their_references(text, functions, target):
    result = converted(model_with(text, 10), target, FEEDS)
    assert [function.opset_imports[0].version for function in result.functions] == [
        target
    ] * functions


def test_a_function_that_is_called_with_a_newer_type_is_refused():
    text = """y = local.F(x)  j = local.F(i) }  FUNCTION F (v) => (w) { w = Relu(v)"""
    with pytest.raises(om.BuildError, match="to opset 13"):
        om.convert_opset(model_with(text, 14), 13)


def called_with_two_types(body, opset):
    """Such a function's inputs have no one type."""
    text = f"""
        <ir_version: 10, opset_import: ["": {opset}, "local": 1]>
        g (float[2] x, double[2] z) => (float[2] y, double[2] w)
        {{ y = local.F(x)  w = local.F(z) }}
        <domain: "local", opset_import: ["": {opset}]>
        F (a) => (b) {{ {body} }}
    """
    return om.loads(text, "onnxtxt")


def test_a_floored_remainder_that_may_be_of_floats_is_refused():
    with pytest.raises(om.BuildError, match=r"Mod .* type of input 0 is not known"):
        om.convert_opset(called_with_two_types("b = Mod(a, a)", 28), 21)
    assert om.convert_opset(called_with_two_types("b = Mod<fmod = 1>(a, a)", 28), 21)


def test_a_clip_that_may_be_of_doubles_keeps_its_default_bounds():
    raised = om.convert_opset(called_with_two_types("b = Clip<min = 0.0>(a)", 10), 21)
    _, doubles = oracle.run(raised, x=np.float32([-1, 1]), z=np.float64([-1, 1e300]))
    assert doubles.tolist() == [0, np.finfo(np.float32).max]


def test_names_notes_and_weights_are_kept():
    model = model_with("a = Mul(x, each)  [soft] y = Softmax(a)", 11)
    first, soft = model.graph.nodes
    soft = om.replace(soft, doc_string="why", metadata_props={"k": "v"})
    graph = om.replace(model.graph, nodes=[first, soft])
    result = om.convert_opset(om.replace(model, graph=graph, ir_version=6), 21)
    (new,) = (node for node in result.graph.nodes if node.op_type == "Softmax")
    assert (new.name, new.doc_string, new.metadata_props) == ("soft", "why", soft.metadata_props)
    assert result.graph.nodes[0] is first
    assert result.graph.initializers[0] is model.graph.initializers[0]
    assert result.ir_version == 10


def test_the_builder_inlines_a_model_of_another_opset():
    model = model_with("s = ReduceSum<axes = [1]>(x)  y = Softmax(s)", 11)
    g = om.GraphBuilder()
    given = [g.input(info.name, info.dtype, info.shape) for info in model.graph.inputs]
    g.output(g.inline(model, *given), "y", shape=[None] * 4)
    built = g.model()
    assert counts(built)["Flatten"] == 1
    graph = om.replace(built.graph, outputs=model.graph.outputs)
    assert_lawful(model, om.replace(built, graph=graph), FEEDS)


def test_an_unknown_opset_is_refused():
    with pytest.raises(om.BuildError, match="has opsets 1 to"):
        om.convert_opset(model_with("y = Neg(x)", 11), 1000)


def test_nodes_that_a_later_step_makes_needless_are_left_out():
    assert counts(om.convert_opset(model_with("y = Pad(x, pair, half, last)", 18), 10)) == {
        "Pad": 1
    }


def test_a_group_scale_is_repeated_for_each_channel():
    text = "s = Cast<to = 1>(pair)  y = GroupNormalization<num_groups = 2>(x, s, s)"
    result = om.convert_opset(model_with(text, 18), 21)
    groups = FEEDS["x"].reshape(2, 2, -1)
    normal = (groups - groups.mean(2, keepdims=True)) / groups.std(2, keepdims=True)
    expected = ((normal + 1) * np.float32([[1], [2]])).reshape(2, 4, 3, 5)
    np.testing.assert_allclose(oracle.checked_run(result, **FEEDS)[0], expected, atol=1e-3)


@pytest.mark.parametrize(
    ("name", "target"),
    [
        ("gru_batchwise", 13),
        ("lstm_batchwise", 13),
        ("simple_rnn_batchwise", 7),
        ("hammingwindow", 17),
    ],
)
@pytest.mark.slow
def test_what_the_runtime_lacks_gives_the_specified_results(name, target):
    (case,) = (case for case in oracle.generated_cases() if case.name == f"test_{name}")
    result = om.convert_opset(om.from_proto(case.model), target)
    inputs, expected = case.data_sets[0]
    feeds = {x.name: np.asarray(a) for x, a in zip(result.graph.inputs, inputs, strict=True)}
    found = oracle.checked_run(om.replace(result, ir_version=10), **feeds)
    assert_close(found, list(expected), 1e-5)


def test_training_graphs_are_converted():
    model = model_with("y = Neg(x)", 11)
    step = om.Graph(
        [om.Node("Unsqueeze", ["y"], ["u"], {"axes": [0]})], "t", [], [om.ValueInfo("u")]
    )
    model = om.replace(model, training_infos=[om.TrainingInfo(algorithm=step)])
    axes, node = om.convert_opset(model, 13).training_infos[0].algorithm.nodes
    assert (node.inputs, node.attributes) == (("y", *axes.outputs), ())


def test_a_model_whose_initializers_must_be_inputs_gets_none():
    model = om.replace(model_with("y = Clip<min = 0.5>(x)", 8), ir_version=3)
    result = converted(model, 13, FEEDS)
    assert (result.ir_version, result.graph.initializers) == (7, ())
