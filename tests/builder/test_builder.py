import os
import re

import numpy as np
import onnx
import pytest

import onnxmodel as om
from onnxmodel.builder import generate
from onnxmodel.ops.generate import table
from tests import models, oracle


@pytest.fixture
def g():
    return om.GraphBuilder()


def leaked(g, x):
    inner = []
    g.op.If(True, then_branch=lambda: inner.append(-x) or x, else_branch=lambda: x)
    return inner[0]


MISTAKES = {
    "g.op.Rellu(x)": "did you mean 'Relu'",
    "g.op.RMSNormalization(x, x)": "needs opset 23",
    "g.op.Upsample(x, x)": "withdrawn at opset 10",
    "g.op.LeakyRelu(x, alpah=1)": "did you mean 'alpha'",
    "g.op.LeakyRelu(x, alpha='a')": "expected a float",
    "g.op.LeakyRelu(x, alpha=x)": "must be a constant",
    "g.op.Flatten(x, axis=1.5)": "expected an int",
    "g.op.Concat(x, x)": "'axis' is required",
    "g.op.Concat([x, x], axis=0)": "spread it",
    "g.op.Add(x)": "takes 2 inputs (A, B), but has 1",
    "g.op.Relu(x, x)": "takes 1 input",
    "g.op.Gemm(x, None, x)": "input B is required",
    "g.op.Relu(x, X=x)": "given twice",
    "g.op.Relu(x, outputs=2)": "takes 1 output",
    "g.op.Relu(x, outputs='x')": "already in use",
    "g.op.BatchNormalization(x, x, x, x, x, outputs=2)": "takes 1 or 3 outputs",
    "g.op.Split(x)": "outputs=<count>",
    "g.op.Sqrt(i)": "cannot be int64",
    "g.op.Cast(x, to='flaot')": "not a data type",
    "x + i": "add a Cast",
    "x + np.ones(2)": "is float64",
    "i * 0.5": "cannot be held by int64",
    "x + 1e300": "cannot be held by float32",
    "x + 'a'": "cannot be held by float32",
    "x + object()": "not a value",
    "x + om.GraphBuilder().input('x', 'float32')": "another graph",
    "x + leaked(g, x)": "subgraph that has ended",
    "g.function(lambda a: a + x)": "only its arguments",
    "g.function(lambda a: g.op.Sqrt(a), name='f')(i)": "f: Sqrt: input X cannot be int64",
    "g.function(lambda a, *, b: a)": "annotate the attribute 'b'",
    "g.op.If(True, then_branch=lambda: x, else_branch=lambda: i)": "float32 in one branch",
    "g.op.If(True, then_branch=lambda: x, else_branch=lambda: (x, x))": "gives 1 values",
    "g.op.Loop(1, None, x, body=lambda a: a)": "function of 3 arguments",
    "g.op.Loop(1, None, x, body=lambda n, c, a: (c, n))": "going into the body",
    "g.function(lambda a: a * 0.5, name='f')(i)": "0.5 cannot be held by int64",
    "g.function(lambda a, *, k=1.0: a + k, name='f')(i, k=0.5)": "0.5 cannot be held by int64",
    "g.function(lambda a, b: a + b, name='f')(x, None)": "'b' is required",
    "g.function(lambda a, *, name='n': a)": "cannot be called 'name'",
    "g.op.Split(x, [1, 1], outputs=3)": "2 parts, not 3",
    "g.op.Constant(value_int=1, value_float=2)": "exactly one",
    "g.op.Cast(x, to=99)": "not a data type",
    "g.op.SequenceInsert(g.op.SequenceEmpty(dtype='int64'), x)": "holds int64",
    "g.call('Relu', x, output_types=['int64'])": "not int64",
    "g.call('Op', x, domain='my', output_types='float32')": "takes a list",
    "g.call('Op', x, domain='my', output_types=x.type)": "takes a list",
    "g.call('Op', x, domain='my', output_types=np.float32)": "takes a list",
    "g.output(x, 'y', shape=[3])": "has the shape (2,)",
    "g.initializer(np.array([1.7]), dtype='int8')": "cannot be held by int8",
    "g.initializer([1000.0], dtype='float4e2m1')": "cannot be held by float4",
    "g.initializer([1], dtype='flaot')": "not a data type",
    "g.inline(models.branching(), x, True)": "cannot have the shape (2,)",
    "bool(x > 0)": "use op.If",
    "list(x)": "outputs=",
    "g.input('x', 'float32')": "already in use",
    "g.output(x, 'y', 'int64')": "add a Cast",
    "g.output(g.call('Op', x, domain='d'))": "give dtype=",
    "g.call('Op', x, domain='d', a=[])": "empty list has no type",
    "g.inline(models.branching(), x)": "needs the inputs 'c'",
    "g.inline(models.branching(), i, True)": "is float32, not int64",
    "g.inline(om.replace(models.adder(), opset_imports={'': 99}))": "opsets 1 to 29, not 99",
    "g.model()": "no outputs",
    "om.GraphBuilder(opset=99)": "opsets 1 to 29",
}


@pytest.mark.parametrize("code", MISTAKES)
def test_a_mistake_raises_at_its_call_and_building_goes_on(g, code):
    x, i = g.input("x", "float32", [2]), g.input("i", "int64", [2])
    with pytest.raises(om.BuildError, match=re.escape(MISTAKES[code])):
        eval(code, {**globals(), "models": models, "g": g, "x": x, "i": i})
    g.output(-x, "y", shape=[2])
    model = om.prune(g.model())
    assert oracle.checked_run(model, x=np.float32([1, 2]), i=np.int64([0, 0]))[0].tolist() == [
        -1,
        -2,
    ]


def test_attributes_take_their_type_from_the_signature(g):
    x = g.input("x", "float32", [2])
    g.op.LeakyRelu(x, alpha=1)
    g.op.Transpose(x, perm=[])
    g.op.Cast(x, to=np.int8)
    g.op.ConstantOfShape([2], value=[1.5])
    assert [node.attributes[0] for node in g.graph().nodes] == [
        om.Attribute("alpha", 1.0),
        om.Attribute("perm", [], "ints"),
        om.Attribute("to", 3),
        om.Attribute("value", np.float32([1.5])),
    ]


def test_optional_inputs_and_outputs(g):
    x = g.input("x", "float32", [1, 1, 2])
    g.op.Clip(x, max=6)
    g.op.Clip(x, 0, None)
    skipped, last = g.op.RNN(x, x, [[[1.0]]], outputs=["", "h"], hidden_size=1)
    assert [[bool(name) for name in node.inputs] for node in g.graph().nodes[:2]] == [
        [1, 0, 1],
        [1, 1],
    ]
    assert (skipped, last.name) == (None, "h")
    assert [value.dtype.name for value in g.op.TopK(x, [1])] == ["FLOAT", "INT64"]
    assert len(g.op.Split(x, [1, 1], axis=2)) == 2


def test_an_array_is_stored_once_with_the_values_that_it_had(g):
    x, w = g.input("x", "float32", [2]), np.float32([1, 2])
    y = (x + w) * w
    w[:] = 0
    g.output(y + w, "y", shape=[2])
    assert [tensor.numpy().tolist() for tensor in g.graph().initializers] == [[1, 2], [0, 0]]


def test_any_value_can_be_an_output_under_any_name(g):
    x = g.input("x", "float32", [])
    y = -x
    for value, name in [(y, "a"), (y, "b"), (x, "c"), (y * 2, "d"), (g.initializer(3.0, "w"), "e")]:
        g.output(value, name, shape=[])
    assert oracle.checked_run(g.model(), x=np.array(1, np.float32)) == [-1, -1, 1, -2, 3]


def test_split_takes_its_parts_from_outputs(g):
    g.output(g.op.Split(g.input("x", "int64", [3]), outputs=3)[2], "y", shape=[1])
    assert oracle.checked_run(g.model(), x=np.array([4, 5, 6])) == [6]


@pytest.mark.parametrize("dtype", [np.float32, np.int32])
def test_modulo_in_a_function_suits_any_type(g, dtype):
    g.function(lambda a, b: a % b, name="f")
    g.output(g.call("f", g.input("x", dtype, [2]), b=dtype(3), domain="local"), "y", shape=[2])
    assert oracle.checked_run(g.model(), x=np.array([-4, 4], dtype))[0].tolist() == [2, 1]


def test_inlining_translates_symbols_and_keeps_functions_apart(g):
    def scaling(factor):
        inner = om.GraphBuilder()
        f = inner.function(lambda a: a * factor, name="f")
        inner.output(f(inner.input("x", "float32", ["batch"])), "y", shape=["batch"])
        return inner.model()

    y = g.inline(scaling(3), g.inline(scaling(2), g.input("x", "float32", ["n"])))
    assert y.shape == ("n",)
    g.output(y, "y")
    assert oracle.checked_run(g.model(), x=np.float32([1])) == [6]


@pytest.mark.parametrize("length", [512, 200_000])
def test_inference_copes_with_long_integer_vectors_and_constant_nodes(length):
    g = om.GraphBuilder(infer=True)
    part = g.op.Slice(np.arange(length), [0], [6])
    assert g.op.Reshape(part, g.op.Constant(value_ints=[3, 2])).shape == (3, 2)


def test_a_custom_operator_runs(g):
    y = g.call(
        "Gelu", g.input("x", "float32", [1]), domain="com.microsoft", output_types=["float32"]
    )
    g.output(y + 1, "y", shape=[1])
    assert dict(g.model().opset_imports) == {"": 21, "com.microsoft": 1}
    assert oracle.checked_run(g.model(), x=np.float32([0])) == [1]


@pytest.mark.parametrize("opset", range(7, 30))
def test_the_ir_version_is_the_lowest_that_suffices(opset):
    g = om.GraphBuilder(opset=opset)
    x = g.input("x", "float32", [1])
    g.output(-x, "y", shape=[1])
    lowest = onnx.helper.find_min_ir_version_for([onnx.helper.make_opsetid("", opset)])
    assert g.model().ir_version == lowest
    g.output(x + 1, "z", shape=[1])
    assert g.model().ir_version == max(lowest, 4)
    g.input("narrow", "int4", [1])
    assert g.model().ir_version == max(lowest, 10)
    onnx.checker.check_model(om.dumps(g.model()), full_check=True)


def test_the_ml_opset_follows_the_operators_that_are_used(g):
    x = g.input("x", "float32", [1, 1])
    g.output(g.op.Binarizer(x), "y")
    assert dict(g.model().opset_imports)["ai.onnx.ml"] == 5
    g.op.TreeEnsembleRegressor(x)
    assert dict(g.model().opset_imports)["ai.onnx.ml"] == 4
    with pytest.raises(om.BuildError, match="needs opset 5"):
        g.op.TreeEnsemble(x)


def test_inference_gives_shapes_and_finds_clashes_at_the_call():
    g = om.GraphBuilder(infer=True)
    x = g.input("x", "float32", ["n", 4])
    y = x @ np.zeros((4, 5000), np.float32)
    assert (y.shape, g.op.Reshape(y, [0, 50, 100]).shape) == (("n", 5000), ("n", 50, 100))
    with pytest.raises(om.BuildError, match="MatMul"):
        y @ np.zeros((4, 2), np.float32)
    g.output(y, "y")
    assert om.check(g.model()) == []


def test_the_bytes_are_the_same_on_every_run_and_need_no_onnx():
    code = """import sys; sys.modules["onnx"] = None
import onnxmodel as om
g = om.GraphBuilder()
x = g.input("x", "float32", [1])
f = g.function(lambda a, *, p=1.0, q=2: a * p + q, name="f")
y = g.op.If(x > 0, then_branch=lambda: f(x), else_branch=lambda: g.op.Binarizer(x))
g.output(y, "y", shape=[1])
print(om.check(g.model()), om.dumps(g.model()))"""
    (printed,) = {oracle.python(code, env={**os.environ, "PYTHONHASHSEED": seed}) for seed in "123"}
    assert printed.startswith("[] b'")


def test_the_generated_files_are_current():
    made = {
        "ops/signatures.json": table(),
        "builder/operators.pyi": generate.stubs(),
    }
    for name, text in made.items():
        stored = (oracle.ROOT / "onnxmodel" / name).read_text("utf-8")
        assert stored.splitlines()[1:] == text.splitlines()[1:]


def test_every_operator_is_offered(g):
    names = {
        s.name for s in onnx.defs.get_all_schemas_with_history() if s.domain in ("", "ai.onnx.ml")
    }
    assert set(dir(g.op)) == names
    assert not hasattr(g.op, "Nothing")


def test_output_types_of_none_state_nothing(g):
    x = g.input("x", "float32", [2])
    g.function(lambda a: a + a, name="F")
    assert g.call("Op", x, domain="my", output_types=None).shape is None
    assert g.call("Relu", x, output_types=None).type == x.type
    assert g.call("F", x, domain="local", output_types=None).type == x.type


def custom(g, x):
    return g.call("Op", x, domain="my", output_types=[om.TensorType("float32", ["n", 7])])


def retyped(g, x):
    y = g.call("Op", x, domain="my")
    y.type = om.TensorType("float32", ["n", 7])
    return y


def inlined(g, x):
    inner = om.GraphBuilder()
    inner.output(custom(inner, inner.input("x", x.type)), "y")
    return g.inline(inner.model(), x)


def in_a_function(g, x):
    g.function(lambda a: g.call("Op", a, domain="my"), name="F")
    return g.call("F", x, domain="local", output_types=[om.TensorType("float32", ["n", 7])])


@pytest.mark.parametrize("make", [custom, retyped, inlined, in_a_function])
@pytest.mark.parametrize("is_opened", [False, True])
def test_a_stated_type_is_written_and_later_shapes_follow(make, is_opened):
    g = om.GraphBuilder(infer=True)
    g.output(g.input("x", "float32", ["n", 3]))
    g = om.GraphBuilder.from_model(g.model(), infer=True) if is_opened else g
    made = make(g, g["x"])
    g.output(-g.op.Transpose(made, outputs="turned"), "y")
    shapes = [(info.name, info.shape) for info in g.model().graph.value_infos]
    assert shapes == [(made.name, ("n", 7)), ("turned", (7, "n"))]


@pytest.mark.parametrize("is_named_first", [True, False])
@pytest.mark.parametrize("make", [np.asarray, om.Tensor.from_numpy])
def test_an_initializer_serves_where_its_array_is_an_operand(make, is_named_first):
    g, table = om.GraphBuilder(), make(np.eye(3, dtype=np.float32))
    x = g.input("x", "float32", [3])
    if is_named_first:
        g.output(g.initializer(table, "embed") + x @ table, "y")
    else:
        g.output(x @ table + g.initializer(table, "embed"), "y")
    assert list(om.weights(g.model())) == ["embed"]
    assert oracle.checked_run(g.model(), x=np.ones(3, np.float32))[0].sum() == 12
