"""Small models that come out wrong if every float32 simply becomes float16."""

import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator

import onnxmodel as om
from tests import oracle
from tests.retyping.strictly import assert_agrees, count, dtypes, half

F = np.float32
RANDOM = np.random.default_rng(0)
LOWEST = np.finfo(F).min


def normal(*shape):
    return RANDOM.normal(size=shape).astype(F)


def model_of(trap, feeds):
    """The trap, and then a product that shows whether float16 takes over again."""
    g = om.GraphBuilder(opset=18)
    y = trap(g.op, *(g.input(name, x.dtype, x.shape) for name, x in feeds.items()))
    g.output(g.op.Gemm(g.op.Flatten(y, axis=-1), np.eye(y.shape[-1], dtype=F)), "y")
    return g.model()


def layer_norm(op, x, epsilon=1e-12):
    centred = x - op.ReduceMean(x, [-1])
    return centred / op.Sqrt(op.ReduceMean(op.Pow(centred, F(2)), [-1]) + epsilon)


def rotary(op, positions):
    frequencies = (10000.0 ** -np.linspace(0, 1, 8)).astype(F)[None]
    return op.Sin(op.Unsqueeze(positions.astype("float32"), [1]) @ frequencies)


def masked_mean(op, x, mask):
    weights = op.Unsqueeze(mask.astype("float32"), [2])
    total = op.ReduceSum(x * weights, [1], keepdims=0)
    return total / op.Clip(op.ReduceSum(weights, [1], keepdims=0), F(1e-9))


MASKED = {"x": normal(2, 4) - 30, "mask": np.array([[1, 1, 0, 0], [0, 0, 0, 0]])}
ZERO_ROW = {"x": np.stack([normal(8), np.zeros(8, F)])}
TRAPS = {
    "added mask": (lambda op, x, m: op.Softmax(x + (1 - m.astype("float32")) * LOWEST), MASKED),
    "two masks": (
        lambda op, x, m: op.Softmax(x + op.Where(m > 0, F(0), F(-1e9)) + np.full(4, -4e4, F) * 0),
        MASKED,
    ),
    "mask by a fill": (
        lambda op, x, m: op.Softmax(
            x
            + op.ConstantOfShape([2, 4], value=om.Tensor.from_numpy(F([-1e30])))
            * (m < 1).astype("float32")
        ),
        MASKED,
    ),
    "mask in place of scores": (
        lambda op, x, m: op.Softmax(op.Where(m > 0, x + 30, LOWEST)),
        MASKED,
    ),
    "up and down": (lambda op, x: x * 1e6 / 1e6, {"x": normal(2, 4)}),
    "down and up": (lambda op, x: x * 1e-9 * 3e4 * 3e4, {"x": normal(2, 4)}),
    "up by two factors": (
        lambda op, x: op.Tanh(x * (op.Mul(F(300), F(300))) / 9e4),
        {"x": normal(2, 4)},
    ),
    "epsilon of a norm": (layer_norm, ZERO_ROW),
    "variance of large values": (lambda op, x: layer_norm(op, x, 1e-3), {"x": normal(2, 8) * 900}),
    "variance of small values": (layer_norm, {"x": normal(2, 8) / 8000}),
    "root mean square": (
        lambda op, x: x * op.Reciprocal(op.Sqrt(op.ReduceMean(x * x, [-1]) + 1e-10)),
        {"x": ZERO_ROW["x"] * 500},
    ),
    "clipped length": (lambda op, x: x / op.Max(op.ReduceL2(x, [-1]), F(1e-12)), ZERO_ROW),
    "epsilon for each channel": (
        lambda op, x: x / (op.Abs(x) + np.linspace(1e-10, 1e-9, 8, dtype=F)),
        ZERO_ROW,
    ),
    "log": (lambda op, x: op.Log(op.Relu(x) + 1e-20), ZERO_ROW),
    "log of a softmax": (lambda op, x: op.Log(op.Softmax(x)), {"x": F([[0, -30, 5]])}),
    "softmax by hand": (
        lambda op, x: (e := op.Exp(x)) / op.ReduceSum(e, [-1]),
        {"x": F([[20, 21, 3]])},
    ),
    "mean by hand": (
        lambda op, x: op.ReduceSum(x, [1], keepdims=0) / x.dim(1).astype("float32"),
        {"x": normal(1, 70_000, 2) + 5},
    ),
    "masked mean": (
        masked_mean,
        {"x": normal(2, 3000, 2) + 50, "mask": np.repeat([[1], [0]], 3000, axis=1)},
    ),
    "rotary": (rotary, {"positions": np.array([1, 2049, 70_001])}),
    "time step": (lambda op, t: op.Cos(t * F([[0.77, 1.3]])), {"t": F([[998.7]])}),
    "running phase": (
        lambda op, x: op.Sin(op.CumSum(x, np.int64(1)) * F(6.28)),
        {"x": np.full((1, 4000), 0.25, F)},
    ),
    "phase of a faint signal": (
        lambda op, x: op.Atan(op.Sinh(x)[:1] / op.Sinh(x)[1:]),
        {"x": F([[1e-9, 2], [3e-9, 1]])},
    ),
    "size by a scale": (
        lambda op, x: op.Tanh(
            op.Slice(x, [0], op.Floor(op.Shape(x, end=1).astype("float32") * 0.5).astype("int64"))
        ),
        {"x": normal(4102, 2)},
    ),
    "mask that fits": (lambda op, x, m: op.Softmax(x + op.Where(m > 0, F(0), F(-1e4))), MASKED),
    "lowest float16 as a mask": (
        lambda op, x, m: op.Softmax(x + op.Where(m > 0, F(0), F(-65504))),
        MASKED,
    ),
    "two masks that each fit": (
        lambda op, x, m: op.Softmax(x + (mask := op.Where(m > 0, F(0), F(-5e4))) + mask),
        MASKED,
    ),
    "mask that is fed": (
        lambda op, x, m: op.Softmax(op.Tanh(x) + op.Unsqueeze(m, [1])),
        {"x": normal(2, 3, 4), "mask": F([[0, 0, -1e9, -1e9], [-1e9] * 4])},
    ),
    "two factors that each fit": (lambda op, x: x * 300 * 400 / 6e4, {"x": normal(2, 4) + 3}),
    "bound just below 1": (
        lambda op, p: op.Log(1 - op.Clip(p, F(0), F(0.9999))),
        {"p": F([[0.5, 1]])},
    ),
    "number just above 1": (lambda op, p: op.Log(1.0001 - p), {"p": F([[0.5, 1]])}),
    "bounds of atanh": (
        lambda op, x: op.Atanh(op.Clip(x, F(-0.99999), F(0.99999))),
        {"x": F([[-1, 0.5, 1]])},
    ),
    "factor in an attribute": (
        lambda op, x: op.Gemm(x, x, alpha=1e6, transB=1) / 6e4,
        {"x": normal(2, 4)},
    ),
    "bounds": (lambda op, x: op.Clip(x, LOWEST, -LOWEST), {"x": normal(2, 4)}),
    "a weight with an outlier": (
        lambda op, x: op.Sigmoid(x @ np.diag(F([1e5, 1, 1, 1]))),
        {"x": F([[0, 1, 2, 3], [1e-5, 0, 0, 0]])},
    ),
    "tiny running variance": (
        lambda op, x: op.BatchNormalization(
            x, F([1, 1]), F([0, 0]), F([0, 0]), F([1e-8, 1]), epsilon=1e-12
        ),
        {"x": F([[1e-4, 1], [3e-4, 2]])},
    ),
    "scattered sums": (
        lambda op, x: op.ScatterElements(x * 2, [[0, 0, 1]], x, axis=1, reduction="add"),
        {"x": normal(1, 3)},
    ),
    "scattered maxima": (
        lambda op, x: op.ScatterND(x * 2, [[0], [0]], x, reduction="max"),
        {"x": normal(2, 3)},
    ),
    "large running variance": (
        lambda op, x: op.BatchNormalization(x, F([1, 1]), F([0, 0]), F([0, 0]), F([1e6, 4e6])),
        {"x": normal(3, 2) * 1000},
    ),
}


@pytest.mark.parametrize("name", TRAPS)
def test_a_trap_gives_the_same_results_and_the_rest_is_converted(name):
    trap, feeds = TRAPS[name]
    model = model_of(trap, feeds)
    result = half(model)
    assert_agrees(model, result, feeds)
    assert dtypes(result, "Gemm")[-1] == "float16"
    for tensor in om.walk(result, om.Tensor):
        assert np.isfinite(tensor.numpy()).all()


@pytest.mark.parametrize("name", ["bounds", "mask in place of scores"])
def test_a_mere_bound_is_cut_down_and_keeps_no_node(name):
    lines = []
    half(model_of(*TRAPS[name]), report=lines.append)
    assert lines == []


def test_the_lowest_float32_stays_finite_in_bfloat16():
    result = om.convert_dtype(model_of(*TRAPS["added mask"]), "float32", "bfloat16")
    assert all(np.isfinite(x.numpy().astype(F)).all() for x in om.walk(result, om.Tensor))
    assert dtypes(result, "Softmax") == ["bfloat16"]


@pytest.mark.parametrize(
    "trap",
    [
        lambda op, x: op.Log(op.Clip(x, min=1e-12)),
        lambda op, x: op.Pad(x, pads=[0, 1, 0, 1], value=-1e30) * F(0),
    ],
)
def test_the_attributes_of_old_operators_count_as_constants(trap):
    g = om.GraphBuilder(opset=10)
    g.output(trap(g.op, g.input("x", "float32", [2, 8])), "y")
    assert_agrees(g.model(), half(g.model()), ZERO_ROW)


@pytest.mark.parametrize(
    "draw",
    [
        lambda op, x: x + op.RandomNormal(shape=[4096], seed=1.0),
        lambda op, x: x + op.RandomUniform(shape=[4096], seed=1.0),
        lambda op, x: x + op.RandomNormalLike(x.astype("int64"), dtype="float32", seed=1.0),
        lambda op, x: op.Dropout(x, F(0.5), True, seed=1) * 2,
    ],
)
def test_onnxruntime_draws_the_same_random_numbers(draw):
    g = om.GraphBuilder(opset=21)
    g.output(draw(g.op, g.input("x", "float32", [4096])), "y")
    assert_agrees(g.model(), half(g.model()), {"x": np.ones(4096, F)}, reference=False)


def test_random_doubles_like_a_float32_input_still_load():
    g = om.GraphBuilder(opset=21)
    noise = g.op.RandomNormalLike(g.input("x", "float32", [64]), dtype="float64", seed=1.0)
    g.output(noise * 2, "y")
    result = om.convert_dtype(g.model(), "float64", "float16")
    assert_agrees(g.model(), result, {"x": np.ones(64, F)}, reference=False)


def test_uniform_noise_stays_below_one():
    g = om.GraphBuilder(opset=21)
    x = g.input("x", "float32", [100_000])
    noise = g.op.RandomUniformLike(g.op.Tanh(x), seed=1.0)
    g.output(x - g.op.Log(-g.op.Log(noise)), "y")
    result = half(g.model())
    assert dtypes(result, "Tanh") == dtypes(result, "Sub") == ["float16"]
    (y,) = ReferenceEvaluator(om.to_proto(result)).run(None, {"x": np.zeros(100_000, F)})
    assert np.isfinite(y).all()


@pytest.mark.parametrize("hidden", [-1e4, -1e9])
def test_the_attention_operator_keeps_a_row_that_is_masked_throughout(hidden):
    g = om.GraphBuilder(opset=23)
    q, mask = g.input("q", "float32", [1, 1, 3, 4]), g.input("mask", "float32", [3, 3])
    g.output(g.op.Attention(q, q, q * 2, mask), "y")
    feeds = {"q": normal(1, 1, 3, 4), "mask": np.triu(np.full((3, 3), hidden, F))}
    assert_agrees(g.model(), half(g.model()), feeds)


@pytest.mark.parametrize(
    "total",
    [
        lambda op, x: op.Loop(3000, True, x[0] * 0, body=lambda i, c, s: (c, s + x[0])),
        lambda op, x: op.Scan(F([0]), x, body=lambda s, t: s + t, num_scan_inputs=1),
    ],
)
def test_a_sum_in_a_loop_goes_beyond_2048(total):
    g = om.GraphBuilder(opset=18)
    g.output(total(g.op, g.input("x", "float32", [3000, 1])), "y", shape=[1])
    assert_agrees(g.model(), half(g.model()), {"x": np.ones((3000, 1), F)}, reference=False)


@pytest.mark.parametrize("last", [lambda op, y, x: y, lambda op, y, x: op.CastLike(y, x)])
def test_an_index_beside_a_score_comes_out_exact(last):
    g = om.GraphBuilder(opset=18)
    x = g.op.Tanh(g.input("x", "float32", [9000]))
    both = g.op.Concat(g.op.ArgMax(x).astype("float32"), g.op.ReduceMax(x), axis=0)
    g.output(last(g.op, both, x), "y")
    result = half(g.model())
    assert oracle.run(result, x=np.eye(1, 9000, 8191, F)[0])[0][0] == 8191
    assert dtypes(result, "ReduceMax") == ["float16"]


def test_a_declared_operator_keeps_its_type():
    @om.operator("com.example")
    def Silu(x):
        return om.TensorType(x.dtype, x.shape)

    g, lines = om.GraphBuilder(), []
    g.output(Silu(g.input("x", "float32", [4]) * 2), "y")
    with om.use_operators(Silu):
        half(g.model(), report=lines.append)
    assert "does not say which types it takes: Silu" in lines[0]


def test_random_numbers_beyond_float16_keep_their_type():
    g = om.GraphBuilder(opset=18)
    noise = g.op.RandomNormalLike(g.input("x", "float32", [2, 8]), mean=1e6)
    g.output(noise / 1e3, "y")
    assert_agrees(g.model(), half(g.model()), ZERO_ROW)


@pytest.mark.parametrize(
    ("old", "new", "bound"), [("float16", "bfloat16", 0.9995), ("float64", "float32", 1 - 1e-12)]
)
def test_a_bound_just_below_one_stays_in_each_type_with_fewer_digits(old, new, bound):
    g = om.GraphBuilder(opset=18)
    g.output(g.op.Log(1 - g.op.Min(g.input("p", old, [2]), np.array(bound, old))), "y")
    assert dtypes(om.convert_dtype(g.model(), old, new), "Min") == [old]


def test_a_loop_counts_beyond_2048_and_is_reported_once():
    g = om.GraphBuilder(opset=18)
    x = g.input("x", "float32", [2])
    _, total = g.op.Loop(3000, True, x, x, body=lambda i, going, a, b: (going, a, b + 1))
    g.output(total, "y", shape=[2])
    lines = []
    assert_agrees(g.model(), half(g.model(), report=lines.append), {"x": F([0, 1])})
    assert "".join(lines).count("Loop Loop") == 1


@pytest.mark.parametrize("dtype", ["int64", "float32"])
def test_a_hash_does_not_wrap_around(dtype):
    g = om.GraphBuilder()
    x = g.input("x", dtype, [1])
    g.output((x * 1_000_003).astype("int64") % 97 + 1, "y")
    result = om.convert_dtype(g.model(), "int64", "int32")
    assert_agrees(g.model(), result, {"x": np.array([123_456], dtype)})
    assert dtypes(result, "Add") == ["int32"]


HASHES = {
    "xor": lambda op, x: op.BitwiseXor(x * 16_777_619, x) % 1000,
    "a matrix": lambda op, x: x @ np.array([[1], [19_349_663], [83_492_791]]) % 1000,
    "two rounds": lambda op, x: op.Unsqueeze(x * 1_000_003 % (2**31 - 1), [0]) * 31 % 1000,
    "two remainders": lambda op, x: (-x % (2**31 - 1) + -x % (2**31 - 3)) % 1000,
    # With numpy 1, onnx's reference would give a scalar base the type of the exponent.
    "a power": lambda op, x: op.Pow(np.array([2], np.int64), x % 7 + 35) % 1000,
    "a power of constants": lambda op, x: op.Min(x, op.Pow(np.int64(2), np.int64(40))) % 1000,
}


@pytest.mark.parametrize("name", HASHES)
def test_a_hash_keeps_int64_up_to_its_last_remainder(name):
    g = om.GraphBuilder(opset=18)
    g.output(g.op.Abs(HASHES[name](g.op, g.input("x", "int64", [3])) - 5), "y")
    result = om.convert_dtype(g.model(), "int64", "int32")
    assert_agrees(g.model(), result, {"x": np.array([30_000, 999, 500])})
    assert dtypes(result, "Sub") == ["int32"]


def test_a_limit_on_how_many_does_not_make_indices_large():
    g = om.GraphBuilder()
    boxes, scores = g.input("boxes", "float32", [1, 4, 4]), g.input("scores", "float32", [1, 1, 4])
    g.output(g.op.NonMaxSuppression(boxes, scores, np.array([2**63 - 1])) * 2 + 1, "y")
    assert dtypes(om.convert_dtype(g.model(), "int64", "int32"), "Mul") == ["int32"]


@pytest.mark.parametrize(
    ("opset", "scaled", "dtype"),
    [
        (18, lambda op, x: x * 32767, "int16"),
        (18, lambda op, x: op.Round(op.Clip(x * 32768, F(-32768), F(32767))), "int16"),
        (10, lambda op, x: op.Floor(op.Clip(x * 32768, min=-32768.0, max=32767.0)), "int16"),
        (18, lambda op, x: op.Transpose(op.Abs(x) * 255.999), "uint8"),
        (18, lambda op, x: op.Floor(op.Min(x * 8192, F(4095))), "int64"),
    ],
)
def test_a_full_scale_value_stays_in_the_range_of_its_integer(opset, scaled, dtype):
    g = om.GraphBuilder(opset=opset)
    g.output(scaled(g.op, g.op.Tanh(g.input("x", "float32", [3]))).astype(dtype), "y")
    result, x = half(g.model()), F([20, -20, 0])
    assert oracle.run(result, x=x)[0].tolist() == oracle.run(g.model(), x=x)[0].tolist()
    assert_agrees(g.model(), result, {"x": x})
    assert dtypes(result, "Tanh") == ["float16"]


@pytest.mark.parametrize("place", range(6))
def test_converting_again_adds_no_cast_and_converting_back_leaves_none(place):
    g = om.GraphBuilder(opset=18)
    x = g.op.Relu(g.input("x", "float32", [2, 8]))
    g.output(g.op.Tanh(PLACES[place](g, x, lambda v: g.op.Sigmoid(v))), "y", shape=[2, 8])
    once = half(g.model())
    again, back = half(once), om.convert_dtype(once, "float16", "float32")
    assert (count(again, "Cast"), count(back, "Cast")) == (2, 0)
    for result in (again, back):
        assert_agrees(g.model(), result, ZERO_ROW)


def test_outputs_keep_their_names_when_their_casts_are_dropped():
    g = om.GraphBuilder(opset=18)
    x = g.input("x", "float16", [2])
    wide = g.op.Relu(g.op.Cast(x, to=1))
    for name, value in {"a": wide, "b": wide, "c": g.op.Cast(x, to=1)}.items():
        g.output(g.op.Cast(value, to=10), name)
    result = half(g.model())
    assert [x.name for x in result.graph.outputs] == ["a", "b", "c"]
    assert_agrees(g.model(), result, {"x": np.float16([-1, 2])})


def test_boxes_that_are_parted_by_class_keep_their_digits():
    g = om.GraphBuilder(opset=18)
    boxes, classes = g.input("boxes", "float32", [1, 2, 4]), g.input("classes", "int64", [1, 2, 1])
    parted = g.op.Relu(boxes) + classes.astype("float32") * 4096
    g.output(g.op.NonMaxSuppression(parted, F([[[0.9, 0.8]]]), [9], F([0.5])), "kept")
    feeds = {"boxes": F([[[0, 0, 3, 3], [0, 0, 3, 2.5]]]), "classes": np.full((1, 2, 1), 7)}
    assert_agrees(g.model(), half(g.model()), feeds)


def in_branch(g, x, compute):
    return g.op.If(g.op.Size(x) > 0, then_branch=lambda: compute(x), else_branch=lambda: -x)


def in_loop(g, x, compute):
    return g.op.Loop(2, True, x, body=lambda i, going, state: (going, compute(state)))


def in_scan(g, x, compute):
    return g.op.Scan(x, body=compute, num_scan_inputs=1, scan_output_directions=[0])


def in_function(g, x, compute):
    return g.function(compute, name="Inner")(x)


def in_loop_in_function(g, x, compute):
    return g.function(lambda y: in_loop(g, y, compute), name="Outer")(x)


PLACES = [
    lambda g, x, compute: compute(x),
    in_branch,
    in_loop,
    in_scan,
    in_function,
    in_loop_in_function,
]


@pytest.mark.parametrize("opset", [16, 21])
@pytest.mark.parametrize("place", PLACES)
def test_one_run_finds_the_nodes_that_overflow(place, opset):
    g = om.GraphBuilder(opset=opset)
    x = g.op.Relu(g.input("x", "float32", [2, 2]))
    g.output(g.op.Neg(place(g, x, lambda v: g.op.Sqrt(v * g.op.Abs(v)))), "y", shape=[2, 2])
    model, feeds = g.model(), {"x": F([[1, 10], [100, 1000]])}
    with pytest.raises(AssertionError):
        assert_agrees(model, half(model), feeds)
    lines = []
    result = half(model, feeds=feeds, report=lines.append)
    assert_agrees(model, result, feeds)
    assert dtypes(result, "Relu") == ["float16"]
    assert any(line.startswith("2 nodes keep float32, as the values in the run") for line in lines)
    assert half(model, feeds={"x": feeds["x"] / 100}) == half(model)


@pytest.mark.parametrize("place", PLACES)
def test_an_epsilon_is_followed_into_subgraphs_and_functions(place):
    g = om.GraphBuilder(opset=18)
    x = g.input("x", "float32", [2, 8])
    guarded = place(g, g.op.Relu(x) + 1e-12, lambda v: g.op.Sqrt(v))
    g.output(g.op.Tanh(g.op.Relu(x) / g.op.Abs(guarded)), "y", shape=[2, 8])
    assert_agrees(g.model(), half(g.model()), ZERO_ROW)


def test_a_run_finds_values_that_vanish_and_passes_over_infinite_and_empty_ones():
    g = om.GraphBuilder()
    x, z = g.input("x", "float32", [2]), g.input("z", "float32", ["n"])
    g.output(g.op.Sqrt(x * g.op.Abs(x)), "y")
    g.output(g.op.Softmax(g.op.Concat(g.op.Relu(z), F([1, -np.inf]), axis=0)), "p")
    feeds = {"x": F([1e-4, 2e-4]), "z": F([])}
    result = half(g.model(), feeds=feeds)
    assert_agrees(g.model(), result, feeds)
    assert dtypes(result, "Softmax") == ["float16"]


def test_a_run_finds_integers_that_overflow():
    g = om.GraphBuilder()
    x = g.input("x", "int64", [1])
    g.output(x * 100_003 % 97 + 1, "y")
    feeds = {"x": np.array([123_456])}
    result = om.convert_dtype(g.model(), "int64", "int32", feeds=feeds)
    assert_agrees(g.model(), result, feeds)
    assert (dtypes(result, "Add"), count(result, "Cast")) == (["int32"], 2)
