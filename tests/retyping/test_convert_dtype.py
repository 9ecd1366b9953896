import itertools
import pickle
import random
from unittest import mock

import numpy as np
import pytest

import onnxmodel as om
from onnxmodel.retyping import opening
from tests import oracle
from tests.memory import peak_below
from tests.retyping.strictly import assert_agrees, assert_close, assert_valid, count, dtypes, half
from tests.rewriting.law import RUNTIME_ERRORS, of_ir_version_3

F = np.float32
X = {"x": F([[1, -2, 3, 0.5], [0, 1, 2, -1]])}
W = np.random.default_rng(0).normal(size=(4, 4)).astype(F)


def start(dtype="float32", **options):
    g = om.GraphBuilder(**options)
    return g, g.input("x", dtype, [2, 4])


def mlp(**options):
    g, x = start(**options)
    hidden = g.op.Relu(x @ g.initializer(W, "w"), name="act", outputs="hidden")
    g.output(g.op.Softmax(hidden @ g.initializer(W.T, "v")), "y")
    return g.model()


def narrow(model, **options):
    return om.convert_dtype(model, "int64", "int32", **options)


def test_inputs_and_outputs_keep_their_names_and_types():
    model = om.infer_shapes(mlp())
    result = half(model)
    assert_agrees(model, result, X)
    assert (result.graph.inputs, result.graph.outputs) == (model.graph.inputs, model.graph.outputs)
    assert count(result, "Cast") == 2
    assert {str(x.dtype) for x in (*result.graph.initializers, *result.graph.value_infos)} == {
        "float16"
    }
    assert pickle.loads(pickle.dumps(result)) == result == half(model)


@pytest.mark.parametrize(
    ("old", "new"), [*itertools.permutations(["float64", "float32", "float16", "bfloat16"], 2)]
)
def test_each_float_goes_to_each_other_with_no_cast(old, new):
    model = mlp() if old == "float32" else om.convert_dtype(mlp(), "float32", old, keep_io=False)
    result = om.convert_dtype(model, old, new, keep_io=False)
    assert_valid(result)
    assert [x.op_type for x in result.graph.nodes] == [x.op_type for x in model.graph.nodes]
    assert {str(x.dtype) for x in om.walk(result, om.TensorType)} == {new}
    np.testing.assert_allclose(om.weights(result)["w"].numpy().astype(F), W, rtol=0.01)


@pytest.mark.parametrize("name", ["Relu", "act", "hidden", ["act", "Relu"]])
def test_a_node_is_kept_by_its_operator_its_name_or_its_output(name):
    lines = []
    result = half(mlp(), keep=name, report=lines.append)
    assert (dtypes(result, "Relu"), dtypes(result, "MatMul")) == (["float32"], ["float16"] * 2)
    assert lines == ["1 node keeps float32, as it was asked for: Relu act"]


def test_a_name_that_keeps_nothing_is_not_passed_over():
    with pytest.raises(om.BuildError, match=r"cannot keep 'hiden'.*did you mean 'hidden'"):
        half(mlp(), keep=["hiden"])
    lines, model = [], mlp()
    assert narrow(model, keep=["Conv"], report=lines.append) is model
    assert lines == ["the model has no Conv to keep", "the model has no int64 to convert"]


def test_requests_that_cannot_be_met_are_refused():
    for old, new in [("float32", "int8"), ("int32", "int64"), ("float32", "float32")]:
        with pytest.raises(ValueError, match=f"cannot convert {old} to {new}"):
            om.convert_dtype(mlp(), old, new)
    with pytest.raises(om.BuildError, match="needs opset 13, and the model has 11"):
        om.convert_dtype(mlp(opset=11), "float32", "bfloat16")
    with pytest.raises(om.RunError, match="no feed is given for 'x'"):
        half(mlp(), feeds={})
    with pytest.raises(om.BuildError, match="training"):
        half(om.replace(mlp(), training_infos=[om.TrainingInfo()]))


def test_an_output_that_is_too_large_is_refused_or_kept_by_name():
    g, x = start()
    g.output(x * 1e9, "y")
    with pytest.raises(om.BuildError, match="'y' cannot become float16, as the values may be too"):
        half(g.model(), keep_io=False)
    result = half(g.model(), keep_io=False, keep=["y"])
    assert (result.graph.inputs[0].dtype, result.graph.outputs[0].dtype) == ("float16", "float32")


def test_nodes_that_only_move_values_take_the_side_with_fewer_casts():
    g, x = start()
    joined = g.op.Concat(*(g.op.Softmax(x * k) for k in (1, 2, 3)), axis=0)
    g.output(g.op.Sum(*map(g.op.Tanh, g.op.Split(joined, num_outputs=3, outputs=3))), "y")
    g.output(g.op.Softmax(x).transpose(), "z")
    result = half(g.model(), keep=["Softmax", "Mul"])
    assert_agrees(g.model(), result, X)
    assert count(result, "Cast") == 2
    assert dtypes(result, "Concat") + dtypes(result, "Split") == ["float32", "float16"]


@pytest.mark.parametrize("seed", range(25))
def test_no_other_choice_of_types_takes_fewer_casts(seed):
    rng, (g, x) = random.Random(seed), start()
    values, free = [x], []
    for _ in range(12):
        a, b = rng.choice(values), rng.choice(values)
        kind = rng.choice(["Tanh", "Softsign", "Where", "Where"])
        values.append(g.op.Where(True, a, b) if kind == "Where" else getattr(g.op, kind)(a))
        free += [values[-1].name] * (kind == "Where")
    g.output(g.op.Tanh(values[-1], outputs="y"))
    model = g.model()
    made = [node for node in model.graph.nodes if node.op_type != "Constant"]

    def casts(new):
        sides = {"x": {False}, "y": {False}}
        for node in made:
            for name in (*node.outputs, *node.inputs[node.op_type == "Where" :]):
                sides.setdefault(name, set()).add(node.op_type == "Tanh" or node.outputs[0] in new)
        return sum(len(each) > 1 for each in sides.values())

    choices = (new for k in range(len(free) + 1) for new in itertools.combinations(free, k))
    assert count(half(model, keep=["Softsign"]), "Cast") == min(map(casts, choices))


def test_a_cast_of_the_model_is_used_or_dropped():
    g = om.GraphBuilder()
    pixels, light = g.input("x", "uint8", [2]), g.input("light", "float16", [2])
    g.output((pixels.astype("float32") * light.astype("float32")).astype("float16") * 2, "y")
    result = half(g.model())
    assert [node.get("to") for node in result.graph.nodes if node.op_type == "Cast"] == [10]
    assert_agrees(g.model(), result, {"x": np.uint8([3, 9]), "light": np.float16([0.5, 2])})


@pytest.mark.parametrize("form", [lambda m: m, of_ir_version_3])
def test_a_constant_that_both_types_need_is_copied_if_small_and_cast_if_large(form):
    g, x = start(opset=8)
    small, large = g.initializer(W, "small"), g.initializer(np.tile(W, 100), "large")
    g.output(g.op.MatMul(g.op.MatMul(x, small, name="a"), large, name="b"), "y")
    g.output(x @ small @ large, "z")
    result = half(model := form(g.model()), keep=["a", "b"])
    assert_agrees(model, result, X)
    assert sum(tensor.size > 16 for tensor in om.walk(result, om.Tensor)) == 1
    assert [n.inputs[0] for n in result.graph.nodes if n.op_type == "Cast"].count("small") == 0


def test_weights_that_are_listed_as_inputs():
    old = of_ir_version_3(mlp(opset=8))
    assert_agrees(old, result := half(old), X)
    assert om.weights(result)["w"].dtype == "float16"
    lines, defaults = [], om.replace(old, ir_version=7)
    assert half(defaults, report=lines.append).graph.inputs == defaults.graph.inputs
    assert lines[0].startswith("2 of the initializers are inputs too")
    assert_valid(result := half(defaults, keep_io=False))
    assert result.graph.initializers[0].dtype == "float16"


def test_attributes_that_name_a_type_and_sequences_are_reached():
    g, x = start(opset=18)
    items = g.op.SequenceInsert(g.op.SequenceEmpty(), g.op.Tanh(x))
    items = g.op.SequenceMap(items, body=lambda item: item + g.op.ConstantOfShape(g.op.Shape(x)))
    boxed = g.op.OptionalGetElement(g.op.Optional(g.op.SequenceAt(items, np.int64(0))))
    g.output(boxed + g.op.RandomNormalLike(x, scale=1e-4) + g.op.Constant(value_float=2.0), "y")
    result = half(g.model())
    assert_agrees(g.model(), result, X, reference=False)
    assert count(result, "Cast") == 2
    assert dtypes(result, "SequenceAt") == ["float16"]


def test_a_sequence_that_is_an_output_keeps_its_type():
    g, x = start()
    g.output(g.op.SequenceConstruct(g.op.Tanh(x), x), "y")
    assert_agrees(g.model(), result := half(g.model()), X, reference=False)
    assert dtypes(result, "Tanh") == ["float16"]


def test_a_function_stays_one_unless_its_calls_differ():
    g, x = start()
    dense = g.function(lambda a, b: g.op.Tanh(a @ b), name="Dense")
    twice = g.function(lambda a: a + a, name="Twice")

    @g.function
    def Scaled(a, *, gain: float):
        return a * gain

    g.output(Scaled(twice(dense(dense(x, W), W)), gain=3.0), "y")
    g.output(twice(g.op.Shape(x)), "z")
    result = half(g.model())
    assert_agrees(g.model(), result, X)
    assert [function.name for function in result.functions] == ["Dense"]
    assert dtypes(result, "Dense") == ["float16"] * 2
    assert dtypes(half(g.model(), keep=["Dense"]), "Dense") == ["float32"] * 2


def test_many_functions_are_inlined_at_once(monkeypatch):
    g, x = start()
    sizes = g.op.Shape(x)
    for index in range(20):
        twice = g.function(lambda a: a + a, name=f"Twice{index}")
        x, sizes = twice(x / 2), twice(sizes)
    g.output(x, "y")
    g.output(sizes, "z")
    inlining = mock.Mock(wraps=opening.with_functions_inlined)
    monkeypatch.setattr(opening, "with_functions_inlined", inlining)
    result = half(g.model())
    assert (result.functions, inlining.call_count) == ((), 1)
    assert_agrees(g.model(), result, X)


def test_operators_of_onnxruntime_are_converted_and_unknown_ones_are_not():
    g, x = start()
    gelu = g.ort.BiasGelu(x, W[0])
    g.output(gelu, "y")
    assert_agrees(g.model(), half(g.model()), X, reference=False)
    assert dtypes(half(g.model()), "BiasGelu") == ["float16"]
    odd = g.call("Odd", gelu, domain="x", version=1, output_types=[om.TensorType("float32", [2])])
    g.output(odd, "z")
    lines = []
    assert count(half(g.model(), report=lines.append), "Cast") == 2
    assert lines[0].startswith("1 node keeps float32, as the operator is not known: Odd")


def test_integers_are_converted_and_shapes_are_left_alone():
    g, x = start("int64")
    rows = g.op.Slice(x + 1, [1], [2**63 - 1], [1])
    g.output(rows.reshape(g.op.Concat(g.op.Shape(x, end=1) * 3, [-1], axis=0)), "y")
    result = narrow(g.model(), keep_io=False)
    assert_valid(result)
    assert (count(result, "Cast"), dtypes(result, "Mul")) == (0, ["int64"])
    feed = np.arange(8).reshape(2, 4)
    (found,) = oracle.run(result, x=feed.astype("int32"))
    assert found.dtype == "int32"
    np.testing.assert_array_equal(found, oracle.run(g.model(), x=feed)[0])


def test_to_the_end_may_be_put_beside_a_computed_end():
    g, x = start("int64")
    ends = g.op.Concat(g.op.ReduceMin(x, [0, 1]).reshape(1), [2**63 - 1], axis=0)
    g.output(g.op.Slice(x, [0, 0], ends) * 2, "y")
    assert_agrees(g.model(), narrow(g.model()), {"x": np.arange(1, 9).reshape(2, 4)})


@pytest.mark.parametrize(
    "use",
    [
        lambda op, x: op.Add(x, 2**40, name="n"),
        lambda op, x: op.Equal(x, -(2**63), name="n"),
        lambda op, x: op.Gather(np.array([1, 2**31]), x, name="n"),
        lambda op, x: op.Mul(x, op.Mul(np.int64(2**20), np.int64(2**20)), name="n"),
    ],
)
def test_an_integer_that_does_not_fit_is_refused_unless_its_node_is_kept(use):
    g, x = start("int64")
    g.output(g.op.Identity(use(g.op, x)), "y")
    with pytest.raises(om.BuildError, match=r"does not fit in int32.*keep 'n'"):
        narrow(g.model())
    assert_agrees(g.model(), narrow(g.model(), keep=["n"]), {"x": np.ones((2, 4), "int64")})


def test_weights_are_converted_a_piece_at_a_time(tmp_path):
    g = om.GraphBuilder()
    g.output(g.input("x", "float32", [1, 4096]) @ g.initializer(np.ones((4096, 4096), F), "w"), "y")
    om.save(g.model(), tmp_path / "a.onnx")
    with peak_below(20 << 20):
        om.save(half(om.load(tmp_path / "a.onnx")), tmp_path / "b.onnx")
    assert (om.weights(om.load(tmp_path / "b.onnx"))["w"].numpy() == np.float16(1)).all()


def test_a_lazy_weight_is_not_computed_until_it_is_saved_and_then_must_fit():
    calls, shape = [], (4, 1 << 18)
    weight = om.Tensor.lazy(lambda: calls.append(1) or np.full(shape, 1e5, F), "float32", shape)
    g, x = start()
    g.output(x @ g.initializer(weight, "w"), "y")
    result = half(g.model())
    assert calls == []
    with pytest.raises(om.TensorError, match=r"100000\.0 is out of bounds for float16"):
        om.dumps(result)


def random_model(rng):
    g, x = start(opset=18)
    flag = g.input("flag", "bool", [])

    def one_more(values, depth):
        a, b = rng.choice(values), values[-1]

        def branch():
            return grow(values, depth - 1)

        simple = [
            lambda: g.op.Tanh(a + b),
            lambda: g.op.Softsign(b @ W),
            lambda: g.op.Identity(b),
            lambda: g.op.Where(flag, a, b),
            lambda: b.transpose().transpose(),
            lambda: g.op.Softmax(b + F([0, 0, -1e9, 0])),
            lambda: -b.astype("float16").astype("float32"),
            lambda: -b.astype("float64").astype("float32"),
            lambda: g.op.SequenceAt(g.op.SequenceConstruct(a, b), np.int64(1)),
        ]
        nested = [
            lambda: g.op.If(flag, then_branch=branch, else_branch=branch),
            lambda: g.op.Loop(
                2, True, b, body=lambda i, on, s: (on, grow([*values, s], depth - 1))
            ),
        ]
        return rng.choice(simple + nested * 2 * (depth > 0))()

    def grow(values, depth):
        for _ in range(rng.randint(1, 4)):
            values = [*values, one_more(values, depth)]
        return values[-1]

    g.output(grow([x, grow([x], 1)], 2), "y", shape=[2, 4])
    return g.model()


@pytest.mark.parametrize("seed", range(60))
def test_random_graphs_with_subgraphs_agree(seed):
    rng = random.Random(seed)
    model = random_model(rng)
    model = om.infer_shapes(model) if seed % 2 else model
    keep = rng.sample(["Tanh", "Add", "MatMul", "Where", "Identity", "Loop", "Cast"], 2)
    for flag in (True, False):
        feeds = {**X, "flag": np.array(flag)}
        result = half(model, keep=keep, feeds=feeds if flag else None)
        assert_agrees(model, result, feeds, tolerance=0.03, reference=False)


@pytest.mark.parametrize(("old", "new"), [("float32", "float16"), ("int64", "int32")])
def test_each_operator_case_of_onnx_still_loads_and_agrees(old, new):
    converted = 0
    for case in oracle.generated_cases():
        model = om.from_proto(case.model)
        # onnxruntime fills masked scores with the lowest number of whichever type they have.
        if "expanded" in case.name or "qk_matmul" in case.name or model.opsets.get("", 6) < 6:
            continue
        result = om.convert_dtype(model, old, new)
        inputs = (np.asarray(x) if isinstance(x, np.generic) else x for x in case.data_sets[0][0])
        feeds = dict(zip((info.name for info in model.graph.inputs), inputs, strict=False))
        try:
            expected = oracle.run(model, **feeds) if result != model else None
        except (*RUNTIME_ERRORS, RuntimeError):
            continue
        if expected is not None and "bernoulli" not in case.name:
            converted += 1
            assert_close(oracle.session(result, True).run(None, feeds), expected, 0.02)
    assert converted > (600 if new == "float16" else 60)


@pytest.mark.corpus
@pytest.mark.parametrize(("old", "new"), [("float32", "float16"), ("int64", "int32")])
def test_every_export_loads_and_agrees(old, new):
    for path in oracle.exports():
        model = om.load(path)
        feeds, result = om.random_feeds(model), om.convert_dtype(model, old, new)
        assert_agrees(model, result, feeds, reference=False)
        if new == "float16" and "qdq" not in path.name:
            assert "float32" not in dtypes(result, "MatMul") + dtypes(result, "Conv"), path


@pytest.mark.real
def test_minilm_halves_and_agrees_even_on_a_row_of_padding():
    model = om.load(oracle.real_model("MiniLM"))
    result = half(model)
    assert len(om.dumps(result)) < 0.51 * len(om.dumps(model))
    ids = np.array([[101, 7592, 2088, 102], [101, 102, 0, 0], [0, 0, 0, 0]])
    feeds = {"input_ids": ids, "attention_mask": np.sign(ids), "token_type_ids": ids * 0}
    assert_agrees(model, result, feeds)
