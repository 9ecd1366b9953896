"""What `verify` allows a model that holds float16, and what it does not."""

import numpy as np
import onnx.reference
import pytest

import onnxmodel as om
from onnxmodel.running import runtime
from tests import oracle
from tests.running.samples import parsed

WEIGHT = np.random.default_rng(0).standard_normal((8, 8)).astype(np.float32)


def built(body, shape=("n", 8)):
    g = om.GraphBuilder(opset=21)
    for name, value in body(g.op, g.input("x", "float32", list(shape))).items():
        g.output(value, name)
    return g.model()


def rounded(op, x, dtype="float16"):
    return op.Cast(op.Cast(x, to=dtype) * 1.5, to="float32")


def test_a_narrow_type_loosens_only_the_outputs_that_it_reaches():
    def model(dtype, gain):
        return built(lambda op, x: {"rough": rounded(op, x, dtype), "fine": x * gain})

    assert om.verify(model("float32", 2), model("float16", 2))
    result = om.verify(model("float32", 2), model("float16", 2.01))
    assert (result.reason, result.cause.node.outputs) == ("'fine' differs", ("fine",))
    assert "as for float16, in 'rough'" in result.tolerance


def test_a_narrow_constant_that_both_hold_loosens_nothing():
    def model(gain):
        half = WEIGHT.astype(np.float16)
        return built(lambda op, x: {"y": x @ op.Cast(half, to="float32") * gain})

    assert not om.verify(model(2), model(2.01))


@pytest.mark.parametrize("size", [8, 4096])
def test_weights_that_were_rounded_for_storage_are_allowed_for(size):
    weight = np.zeros(size, np.float32)
    weight[1] = 1.0004  # all others are the same in either type

    def model(dtype):
        return built(lambda op, x: {"y": x * op.Cast(weight.astype(dtype), to="float32")}, [size])

    assert om.verify(model("float32"), model("float16"))


def test_a_model_that_is_float16_only_inside_and_in_part():
    def model(dtype):
        def body(op, x):
            hidden = op.Tanh(op.Cast(x, to=dtype) @ WEIGHT.astype(dtype))
            scores = op.Softmax(op.Cast(hidden, to="float32"))
            return {"y": op.Cast(op.Cast(scores, to=dtype) @ WEIGHT.astype(dtype), to="float32")}

        return built(body)

    result = om.verify(model("float32"), model("float16"))
    assert (result.ok, result.omissions) == (True, ())
    assert result.outputs["y"].max_error > 1e-4


@pytest.mark.parametrize(
    ("count", "gain", "options", "agrees"),
    [
        (4, 1.08, {}, True),
        (5, 1.08, {}, False),
        (1, 1.2, {}, False),
        (1, 1.08, {"rtol": 0.02}, False),
    ],
)
def test_a_few_of_many_elements_may_stray_a_little(count, gain, options, agrees):
    gains = np.where(np.arange(4000) < count, gain, 1).astype(np.float32)
    before = built(lambda op, x: {"y": rounded(op, x, "float32")}, [4000])
    after = built(lambda op, x: {"y": rounded(op, x) * gains}, [4000])
    assert om.verify(before, after, {"x": np.ones(4000, np.float32)}, **options).ok == agrees


def picker(dtype, choose, gain=1):
    weight = np.array([1, 1.0004], dtype)  # which in float16 are equal

    def body(op, x):
        return {"y": choose(op, op.Cast(op.Cast(x, to=dtype) * weight, to="float32")) * gain}

    return built(body, ("n", 2))


NEAR_TIE = {"x": np.array([[1.0002, 1], [1, 2]], np.float32)}
CHOICES = {
    "ArgMax": lambda op, x: op.ArgMax(x, axis=1),
    "TopK": lambda op, x: op.TopK(x, [1])[1],
    "Greater": lambda op, x: op.Cast(op.Greater(x, 1.0003), to="int64"),
}


@pytest.mark.parametrize("op_type", CHOICES)
def test_a_close_choice_that_rounding_tips_is_no_difference(op_type):
    before, after = (picker(dtype, CHOICES[op_type]) for dtype in ("float32", "float16"))
    assert not np.array_equal(*(oracle.run(model, **NEAR_TIE) for model in (before, after)))
    result = om.verify(before, after, NEAR_TIE)
    assert (result.verdict, f"close choice of the {op_type}" in result.reason) == (
        "not verified",
        True,
    )
    faulty = picker("float16", CHOICES[op_type], gain=2)
    assert om.verify(before, faulty, NEAR_TIE).verdict == "different"


def test_a_run_with_a_tipped_choice_is_left_out():
    before, after = (picker(dtype, CHOICES["ArgMax"]) for dtype in ("float32", "float16"))
    results = (om.verify(before, after, dims={"n": 5000}, seed=seed) for seed in range(0, 30, 3))
    result = next(x for x in results if x.omissions and x.dims)
    assert (result.ok, len(result.dims) + len(result.omissions)) == (True, 3)
    assert result.outputs["y"].compared == 5000 * len(result.dims)


@pytest.mark.parametrize(
    "choose",
    [
        lambda op, x: op.ArgMin(x, axis=1),
        lambda op, x: op.ArgMax(x, axis=0),
        lambda op, x: op.ArgMax(-x, axis=1),
    ],
)
def test_another_choice_is_a_difference(choose):
    before = picker("float32", CHOICES["ArgMax"])
    assert om.verify(before, picker("float16", choose), NEAR_TIE).verdict == "different"


def test_an_engine_that_chooses_wrongly_is_not_excused():
    class ArgMax(onnx.reference.op_run.OpRun):
        def _run(self, x, **attributes):
            return (x.argmin(1, keepdims=True),)

    def engine(model, feeds):
        evaluator = onnx.reference.ReferenceEvaluator(om.to_proto(model), new_ops=[ArgMax])
        return dict(zip(evaluator.output_names, evaluator.run(None, feeds), strict=True))

    model = picker("float16", CHOICES["ArgMax"])
    assert om.verify(model, model, runners=(om.run, engine)).verdict == "different"


def test_a_crash_of_the_optimizer_is_reported(monkeypatch):
    crash = "import os, sys; os._exit(139 if b'Cast' in sys.stdin.buffer.read() else 0)"
    monkeypatch.setattr(runtime, "_LOAD_AND_EXIT", crash)
    before = parsed("g (float[N] x) => (float[N] y) { y = Identity(x) }")
    after = parsed("g (float[N] x) => (float[N] y) { h = Cast<to = 10>(x)\n y = Cast<to = 1>(h) }")
    result = om.verify(before, after)
    assert (result.verdict, "crashes" in result.reason) == ("different", True)
