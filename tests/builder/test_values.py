"""What a `Value` offers beyond operators, against numpy."""

import itertools
import random

import numpy as np
import onnxruntime
import pytest

import onnxmodel as om
from tests import oracle
from tests.builder.running import built, computed

X = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
SYMBOLS = [["batch", "seq", 4]]
BOUNDS = [*range(-6, 7), *[None] * 6, 2**31 - 1, -(2**31), 2**63 - 1, -(2**63), 10**30, -(10**30)]
STEPS = [None, None, 1, -1, -1, 2, -2, 3, -5, 2**31, -(2**63), 10**30]


def random_key(chance, shape, steps):
    def item(size):
        if size and chance.random() < 0.3:
            return chance.randrange(-size, size)
        return slice(chance.choice(BOUNDS), chance.choice(BOUNDS), chance.choice(steps))

    items = [*map(item, shape)]
    start, end = sorted(chance.randint(0, len(items)) for _ in range(2))
    key = [*items[:start], ..., *items[end:]] if chance.random() < 0.5 else items[:end]
    for _ in range(chance.choice([0, 0, 1, 2])):
        key.insert(chance.randint(0, len(key)), None)
    return tuple(key)


def run_without_reuse(model, array):
    """onnx takes Slice 10 to keep a symbolic size, so onnxruntime would share the wrong buffers."""
    options = onnxruntime.SessionOptions()
    options.enable_mem_reuse = False
    return onnxruntime.InferenceSession(om.dumps(model), options).run(None, {"x0": array})


def size_of(claim, symbols):
    """A claimed dimension as a number, or `None` if it is no expression in the symbols."""
    try:
        return eval(str(claim), dict(symbols))
    except NameError:
        return None


@pytest.mark.parametrize("opset", [9, 10, 11, 13, 21])
@pytest.mark.parametrize("sizes", ["fixed", "symbolic"])
@pytest.mark.parametrize("seed", range(10))
@pytest.mark.slow
def test_indexing_gives_numpys_values_and_shapes(seed, sizes, opset):
    chance = random.Random(f"{seed}{sizes}{opset}")
    shape = [chance.choice([0, 1, 1, 2, 3, 4, 5, 5]) for _ in range(seed % 5)]
    array = np.arange(np.prod(shape), dtype=np.float32).reshape(shape)
    symbols = dict(zip("abcd", shape, strict=False))
    keys = [random_key(chance, shape, STEPS if opset > 9 else [None, 1]) for _ in range(25)]
    shapes = [list(symbols) if sizes == "symbolic" else shape]
    model = built(lambda g, x: tuple(x[key] for key in keys), array, shapes=shapes, opset=opset)
    results = (
        run_without_reuse(model, array) if opset == 10 else oracle.checked_run(model, x0=array)
    )
    for key, found, info in zip(keys, results, model.graph.outputs, strict=True):
        np.testing.assert_array_equal(found, array[key], str(key), strict=True)
        for claim, size in zip(info.shape, found.shape, strict=True):
            assert size_of(claim, symbols) in ([size] if sizes == "fixed" else [size, None]), key


@pytest.mark.parametrize("seed", range(10))
def test_indexing_needs_no_rank(seed):
    chance = random.Random(seed)
    keys = [random_key(chance, X.shape, STEPS) for _ in range(25)]

    def program(g, x):
        return g.function(lambda a: tuple(a[key] for key in keys), name="f")(x)

    for key, found in zip(keys, computed(program, X), strict=True):
        np.testing.assert_array_equal(found, X[key], str(key), strict=True)


@pytest.mark.parametrize("dtype", [np.int64, np.int32])
@pytest.mark.parametrize("step", [1, 2, -1, -2])
def test_the_bounds_of_a_slice_may_be_values(step, dtype):
    def program(g, x, start, end):
        return x[start:end:step], x[start::step], x[:end:step]

    row, zero = np.arange(4), np.array(0, dtype)
    session = oracle.session(built(program, row, zero, zero))
    for start, end in itertools.product([*range(-6, 7), np.iinfo(dtype).max], repeat=2):
        feeds = {"x0": row, "x1": np.array(start, dtype), "x2": np.array(end, dtype)}
        found = [result.tolist() for result in session.run(None, feeds)]
        assert found == [part.tolist() for part in program(None, row, start, end)]


USES = {
    "x[:, x.dim(1) - 1]": (X[:, 2], ("batch", 4)),
    "x[:, : x.dim(1) // 2]": (X[:, :1], ("batch", "seq//2", 4)),
    "g.initializer(np.arange(9))[: x.shape[1]]": (np.arange(3), ("min(seq,9)",)),
    "x[..., :2].astype('float16')": (X[..., :2].astype("float16"), ("batch", "seq", 2)),
    "x.astype(bool)": (X.astype(bool), ("batch", "seq", 4)),
    "x.dim(-2)": (np.array(3), ()),
    "g.op.Reshape(x, [x.shape[0], x.shape[1], 2, 2])": (
        X.reshape(2, 3, 2, 2),
        ("batch", "seq", 2, 2),
    ),
    "g.op.Reshape(x, [x.dim(0) * x.dim(1), -1])": (X.reshape(6, 4), ("batch*seq", 4)),
    "g.op.Reshape(x, [g.op.Shape(x)[:2], 1, np.int32(4)])": (X[:, :, None], ("batch", "seq", 1, 4)),
    "g.op.Reshape(x, ['seq', x.dim(0).astype('int32'), 4])": (
        X.reshape(3, 2, 4),
        ("seq", "batch", 4),
    ),
    "g.op.Reshape(x, x.shape[::-1])": (X.reshape(4, 3, 2), (4, "seq", "batch")),
    "g.op.Expand(x[0, 0], ['seq', 1])": (X[0, [0, 0, 0]], ("seq", 4)),
    "g.op.Range(0, x.shape[1], 1)": (np.arange(3), ("seq",)),
    "g.op.ConstantOfShape(x.shape)": (X * 0, ("batch", "seq", 4)),
    "x * [x[0, 0, 2], 1, 'seq', 0.5]": (X * np.float32([2, 1, 3, 0.5]), ("batch", "seq", 4)),
    "x * x.shape[1]": (X * 3, ("batch", "seq", 4)),
}


@pytest.mark.parametrize("opset", [11, 21])
@pytest.mark.parametrize("code", USES)
def test_sizes_are_operands_and_carry_on_into_shapes(code, opset):
    expected, shape = USES[code]
    model = built(
        lambda g, x: eval(code, {"g": g, "x": x, "np": np}), X, shapes=SYMBOLS, opset=opset
    )
    np.testing.assert_array_equal(oracle.checked_run(model, x0=X)[0], expected, strict=True)
    assert model.graph.outputs[0].shape == shape


MISTAKES = {
    "x[0, 0, 0, 0]": "4 indices for rank 3",
    "x[..., 4]": "no index 4",
    "x[..., -5]": "no index -5",
    "x[..., ...]": "one ellipsis",
    "x[::0]": "other than 0",
    "x[{0, 1}]": "op.Gather",
    "x[True]": "op.Gather",
    "x[0.5:]": "not an integer",
    "x[x > 0]": "op.Compress",
    "x.dim(3)": "no axis 3",
    "x.astype('flaot')": "not a data type",
    "g.op.Reshape(x, ['sqe', -1])": "the size 'sqe'",
    "g.op.Reshape(x, [None, -1])": "use dim",
    "g.op.Reshape(x, [x, -1])": "scalars and vectors",
    "(old := om.GraphBuilder(opset=9)).input('x', 'float32', [4])[::2]": "needs opset 10",
}


@pytest.mark.parametrize("code", MISTAKES)
def test_a_mistake_names_its_cause(code):
    with pytest.raises(om.BuildError, match=MISTAKES[code]):
        built(lambda g, x: eval(code, {"g": g, "x": x, "om": om}), X, shapes=SYMBOLS)


@pytest.mark.parametrize("in_function", [False, True])
@pytest.mark.parametrize("dtype", ["int8", "int32", "int64", "uint8", "float32", "float64"])
@pytest.mark.parametrize("code", ["a // b", "a % b", "a // 3", "7 // b", "7 % b"])
def test_floor_division_and_remainder_are_pythons(code, dtype, in_function):
    numbers = [-7, -6, -2, -1, 1, 2, 3, 6, 7]
    if dtype.startswith("float"):
        numbers += [-2.5, 0.1, 0.75]
    else:
        numbers += [np.iinfo(dtype).max, np.iinfo(dtype).min + 1]
    numbers = [x for x in numbers if x > 0 or dtype != "uint8"]
    a, b = np.meshgrid(np.array([0, *numbers], dtype), np.array(numbers, dtype))

    def use(a, b):
        return eval(code, {"a": a, "b": b})

    found = computed(lambda g, a, b: (g.function(use) if in_function else use)(a, b), a, b)
    np.testing.assert_array_equal(found, use(a, b), strict=True)


@pytest.mark.parametrize("code", ["(n - 10) // 4", "n // -2", "-n % 5", "n % -2", "-7 // n"])
def test_sizes_that_go_negative_divide_as_in_python(code):
    for shapes in (None, SYMBOLS):
        assert computed(lambda g, x: eval(code, {"n": x.dim(1)}), X, shapes=shapes) == eval(
            code, {"n": 3}
        )
    g = om.GraphBuilder()
    assert eval(code, {"n": g.input("x", "float32", [3]).dim(0)}).constant == eval(code, {"n": 3})


def test_constant_is_what_is_known_before_the_model_runs():
    g = om.GraphBuilder()
    x, large = g.input("x", "float32", ["batch", 6]), np.arange(100_000)
    known = {
        x.dim(1) // 4: np.array(1),
        g.op.Shape(x)[1:] * 2: np.array([12]),
        g.initializer(large): large,
        g.op.Constant(value=large): large,
        g.op.Constant(value_floats=[1.5]).astype("int32"): np.int32([1]),
    }
    for value, expected in known.items():
        np.testing.assert_array_equal(value.constant, expected, strict=True)
        assert not value.constant.flags.writeable
    for value in (x, x + 1, x.dim(0), g.op.Shape(x), g.op.RandomUniform(shape=[1])):
        assert value.constant is None
