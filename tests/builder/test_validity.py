"""What the builder accepts is a valid model, and what cannot be one is refused at the call."""

import numpy as np
import onnx
import onnx.inliner
import pytest

import onnxmodel as om
from tests import models, oracle
from tests.builder.running import built, computed

X = np.float32([[1, 2, 3], [4, 5, 6]])


@pytest.mark.parametrize("code", ["x * 2", "2 * x", "2 - x", "x / row", "row + x", "x + x"])
def test_operands_broadcast_before_opset_7(code):
    model = built(lambda g, x: eval(code, {"x": x, "row": X[0]}), X, opset=6)
    onnx.checker.check_model(om.dumps(model), full_check=True)
    # onnxruntime has no such old kernels, so the attribute is looked at and then left out.
    node = model.graph.nodes[-1]
    is_stretched = code == "x + x" or "Tile" in [node.op_type for node in model.graph.nodes]
    assert node.attributes == (() if is_stretched else (om.Attribute("broadcast", 1),))
    assert is_stretched or node.inputs[0] == "x0"
    (found,) = oracle.run(om.replace(without_broadcast(model), opset_imports={"": 7}), x0=X)
    np.testing.assert_array_equal(found, eval(code, {"x": X, "row": X[0]}))


def without_broadcast(model):
    return om.transform(model, om.Attribute, lambda a: None if a.name == "broadcast" else a)


def test_the_remainder_of_integers_in_a_function_has_no_fmod():
    def program(g, whole, real):
        inner = g.function(lambda a: a % 3, name="inner")
        outer = g.function(lambda a: inner(a) + 0, name="outer")
        return outer(whole), outer(real)

    arrays = np.int64([-4, 2**60 + 1]), np.float32([-4.5, 4])
    for found, array in zip(computed(program, *arrays), arrays, strict=True):
        np.testing.assert_array_equal(found, array % 3, strict=True)
    model = built(lambda g, x: g.function(lambda a: a % 3, name="f")(x), arrays[0])
    assert [n.attributes for n in om.walk(model, om.Node) if n.op_type == "Mod"] == [()]


def test_a_loop_needs_only_its_count():
    found = computed(lambda g: g.op.Loop(3, body=lambda i, going: (going, i * 2)))
    assert found.tolist() == [0, 2, 4]


@pytest.mark.parametrize("infer", [False, True])
def test_a_sparse_initializer_is_an_operand(infer):
    dense = np.float32([[0, 0, 7], [0, 0, 0]])
    sparse = om.SparseTensor.from_numpy(dense)
    model = built(lambda g, x: x + g.initializer(sparse, "w"), X, infer=infer)
    assert om.check(model) == []
    assert model.graph.outputs[0].shape == (2, 3)
    np.testing.assert_array_equal(oracle.run(model, x0=X)[0], X + dense)


def absent(a, *, k: float = None):  # noqa: RUF013
    return a * k


REFUSED = {
    "g.op.Loop(2, None, sequence, body=lambda i, c, s: (c, x))": "going into the body",
    "g.op.Loop(2, None, x, body=lambda i, c, a: (c, sequence))": "going into the body",
    "g.op.Loop(2, None, body=lambda i, c: (c, sequence))": "stack",
    "g.op.Scan(x, body=lambda row: sequence, num_scan_inputs=1)": "stack",
    "g.function(absent)(x)": "'k' is required",
    "om.GraphBuilder(models.adder())": "use inline",
    "g.op.StringConcat(text, ['a', 1])": "list of one kind",
    "g.op.StringConcat(text, [1, 2])": "cannot be held by string",
}


@pytest.mark.parametrize("code", REFUSED)
def test_what_cannot_be_valid_is_refused_at_the_call(code):
    g = om.GraphBuilder()
    x, text = g.input("x", "float32", [2, 3]), g.input("text", "string", [2])
    names = {"g": g, "x": x, "text": text, "sequence": g.op.SequenceConstruct(x)}
    with pytest.raises(om.BuildError, match=REFUSED[code]):
        eval(code, {**names, "om": om, "models": models, "absent": absent})


def test_a_call_writes_out_the_defaults_that_it_leaves_alone():
    def program(g, x):
        inner = g.function(lambda a, *, alpha=0.5: g.op.LeakyRelu(a, alpha=alpha), name="inner")
        return inner(x), g.function(lambda a: inner(a), name="outer")(x)

    inlined = onnx.inliner.inline_local_functions(om.to_proto(built(program, -X)))
    np.testing.assert_array_equal(oracle.run(om.from_proto(inlined), x0=-X), [-X / 2] * 2)


@pytest.mark.parametrize("infer", [False, True])
@pytest.mark.parametrize("axis", [0, 1, 2, -1, -3])
def test_a_scan_body_sees_slices_along_scan_input_axes(axis, infer):
    cube, seen = np.arange(24, dtype=np.float32).reshape(2, 3, 4), []

    def body(first, second):
        seen.extend([first.shape, second.shape])
        return first - second

    def program(g, x, turned):
        axes = {"scan_input_axes": [axis, 0], "scan_output_axes": [axis]}
        result = g.op.Scan(x, turned, body=body, num_scan_inputs=2, **axes)
        assert result.shape == cube.shape
        return result

    found = computed(program, cube * 3, np.moveaxis(cube, axis, 0).copy(), infer=infer)
    np.testing.assert_array_equal(found, cube * 2)
    assert seen == [cube.take(0, axis).shape] * 2


def test_a_function_may_leave_the_number_of_scanned_inputs_to_its_call():
    def program(g, x):
        @g.function
        def total(start, rows, *, count: int):
            return g.op.Scan(start, rows, body=lambda a, row: a + row, num_scan_inputs=count)

        return total(x[0], x, count=1)

    np.testing.assert_array_equal(computed(program, X), X[0] + X.sum(0))
