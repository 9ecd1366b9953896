"""Python's numbers and lists, and a function's attributes, keep their values as operands."""

import numpy as np
import pytest

import onnxmodel as om
from tests.builder.running import computed


@pytest.mark.parametrize("dtype", ["int64", "float64", "float16", "bool"])
@pytest.mark.parametrize("op_type", ["Identity", "Transpose"])
def test_a_tensor_attribute_that_is_the_only_operand_is_not_cast(dtype, op_type):
    table = np.array([[2049, 0], [1, 3]]).astype(dtype)

    def program(g):
        @g.function
        def f(*, t: om.Tensor):
            return g.call(op_type, t)

        return f(t=table)

    expected = table if op_type == "Identity" else table.T
    np.testing.assert_array_equal(computed(program), expected, strict=True)


def test_lists_of_long_arrays_that_differ_in_the_middle_are_two_constants():
    a, b = np.zeros((2, 2000), np.float32)
    b[1000] = 1
    assert repr([a]) == repr([b])
    first, second = computed(lambda g, x: (x + [a], x + [b]), a)  # noqa: RUF005
    np.testing.assert_array_equal([first, second], [[a], [b]])


@pytest.mark.parametrize("literal", [[0x9E3779B97F4A7C15, 1], [2**64 - 1, 0], 2**64 - 1])
def test_large_unsigned_literals_are_exact(literal):
    x = np.uint64([5, 6])
    assert computed(lambda g, x: x ^ literal, x).tolist() == (x ^ np.uint64(literal)).tolist()


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.float16])
def test_an_exponent_in_a_function_is_as_exact_as_outside_one(dtype):
    def root(a):
        return a ** (1 / 3)

    inside, outside = computed(lambda g, x: (g.function(root)(x), root(x)), dtype([6e4, 27]))
    tolerance = np.finfo(dtype).eps * 4 if dtype is np.float16 else 0
    assert (inside.dtype, inside.shape) == (outside.dtype, outside.shape)
    np.testing.assert_allclose(inside, outside, rtol=tolerance)


def test_each_call_gets_the_exponent_for_its_type_at_any_depth():
    def program(g, *inputs):
        @g.function
        def inner(a):
            return g.op.If(True, then_branch=lambda: a**0.1, else_branch=lambda: a)

        outer = g.function(lambda a: inner(a), name="outer")
        return *map(outer, inputs), *(x**0.1 for x in inputs)

    results = computed(program, np.float32([1e30]), np.float64([1e30]))
    np.testing.assert_array_equal(results[:2], results[2:])


@pytest.mark.parametrize("in_function", [False, True])
@pytest.mark.parametrize(
    ("dtype", "use", "message"),
    [
        ("int64", lambda x: x**0.5, "cut to an integer"),
        ("int32", lambda x: x**-1, "cut to an integer"),
        ("float16", lambda x: x + 1e-12, "becomes 0"),
    ],
)
def test_a_literal_that_loses_its_effect_warns_once(dtype, use, message, in_function):
    g = om.GraphBuilder()
    call = g.function(use, name="f") if in_function else use
    with pytest.warns(om.LossWarning, match=message) as caught:
        call(g.input("x", dtype, [2]))
    assert [warning.filename for warning in caught] == [__file__]
    call(g.input("wide", "float32", [2]))  # a warning here would be an error


X = np.arange(10, dtype=np.float32).reshape(1, 10)
VECTORS = {
    "g.op.ReduceMean(x, axes=-1)": X.mean(-1, keepdims=True),
    "g.op.ReduceSum(x, np.int64(0))": X,
    "g.op.Slice(x, 0, 8, -1)": X[:, :8],
    "g.op.Slice(x, 0, x.dim(1) - 1, 1, 2)": X[:, :9:2],
    "g.op.Squeeze(x, 0)": X[0],
    "g.op.Unsqueeze(x, 0)": X[None],
    "g.op.Reshape(x, -1)": X[0],
    "g.op.TopK(x, 2)[0]": X[:, :7:-1],
    "g.op.ConstantOfShape(g.op.Shape(x), value=1.0)": np.ones_like(X),
    "g.op.ConstantOfShape(3, value=np.float32(2))": np.full(3, 2, np.float32),
}


@pytest.mark.parametrize("code", VECTORS)
def test_a_lone_number_becomes_a_vector_where_one_is_needed(code):
    found = computed(lambda g, x: eval(code, {"g": g, "x": x, "np": np}), X)
    np.testing.assert_array_equal(found, VECTORS[code], strict=True)


@pytest.mark.parametrize("name", ["literal", "literal_0", "other"])
def test_the_name_of_a_constant_changes_nothing(name):
    def program(g, x):
        @g.function
        def f(a):
            return a + g.op.CastLike(g.op.Constant(value_float=2.5, outputs=name), a)

        return f(x)

    assert computed(program, np.int64([1])).tolist() == [3]
