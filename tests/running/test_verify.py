import random

import numpy as np
import onnx.reference
import pytest

import onnxmodel as om
from onnxmodel.running import causes
from tests import memory, oracle
from tests.running.samples import chain, encoder, faults, parsed, renumbered, with_node


def unary(body, dtype="float", shape="N"):
    return parsed(f"g ({dtype}[{shape}] x) => ({dtype}[?] y) {{ {body} }}")


def scaled(factor, dtype="float32"):
    g = om.GraphBuilder(opset=21)
    x = g.op.Cast(g.input("x", "float32", [64]), to=dtype)
    g.output(g.op.Cast(x * factor, to="float32"), "y")
    return g.model()


def test_equal_results_at_several_sizes():
    result = om.verify(encoder(), om.simplify(om.convert_opset(encoder(), 13)))
    assert (bool(result), result.cause, result.omissions) == (True, None, ())
    assert result.outputs["hidden"].max_error < 1e-5
    assert len({tuple(sizes.values()) for sizes in result.dims}) == 3


def test_the_error_is_that_of_the_two_runs():
    x = np.linspace(-2, 4, 64, dtype=np.float32)
    errors = om.verify(scaled(2), scaled(2.5), {"x": x}).outputs["y"]
    assert (errors.max_error, errors.compared, errors.ok) == (2, 64, False)


def test_a_fault_that_shows_only_at_one_size():
    assert not om.verify(unary("y = Identity(x)"), unary("y = Squeeze(x)"))
    assert om.verify(unary("y = Identity(x)"), unary("y = Squeeze(x)"), dims={"N": 3})


def test_tolerances_suit_the_narrowest_type():
    assert not om.verify(scaled(2), scaled(2.002))
    assert om.verify(scaled(2), scaled(2.002), rtol=2e-3)
    assert om.verify(scaled(2), scaled(2.002), atol=0.1)
    assert om.verify(scaled(2), scaled(2, "float16"))
    assert not om.verify(scaled(2), scaled(2.25, "float16"))
    assert not om.verify(scaled(1e-4), scaled(2e-4))


def test_small_numbers_beside_large_ones_are_judged_by_their_own_size():
    def detector(gain):
        g = om.GraphBuilder(opset=21)
        scales = np.array([640, 640, 640, 640, gain], np.float32)
        g.output(g.op.Sigmoid(g.input("x", "float32", [100, 5])) * scales, "boxes_and_scores")
        return g.model()

    assert not om.verify(detector(1), detector(1.02))
    assert om.verify(detector(1), detector(1.00002))


def test_outputs_near_zero_prove_nothing():
    result = om.verify(scaled(1e-8), scaled(2e-8))
    assert (result.verdict, "pass atol" in result.reason) == ("not verified", True)
    assert om.verify(scaled(1e-8), scaled(2e-8), atol=1e-12).verdict == "different"
    assert om.verify(scaled(1e-8), scaled(1e-8))
    assert om.verify(scaled(0), scaled(0)).verdict == "not verified"


def test_a_mask_that_no_longer_hides_is_found():
    result = om.verify(encoder(), encoder(fill=0.0))
    assert result.cause.node.op_type == "Mul"


def test_both_ends_of_a_table_are_tried():
    def lookup(table):
        g = om.GraphBuilder(opset=21)
        g.output(g.op.Gather(table, g.input("ids", "int64", ["n"])), "y")
        return g.model()

    table = np.arange(1, 5001, dtype=np.float32)
    assert not om.verify(lookup(table), lookup(table[:-1]))
    assert not om.verify(lookup(table), lookup(np.where(table == 1, 9, table)))


def test_a_bound_that_ordinary_numbers_do_not_reach_is_found():
    relu6 = unary("six = Constant<value_float = 6.0>()\n r = Relu(x)\n y = Min(r, six)")
    assert om.verify(unary("y = Relu(x)"), relu6).verdict == "different"


def test_a_branch_that_no_run_took_is_named():
    model = unary("""s = ReduceSum<keepdims = 0>(x)
        far = Constant<value_float = 1000.0>()
        c = Greater(s, far)
        y = If(c) <then_branch = t () => (float[N] a) { a = Neg(x) },
                   else_branch = e () => (float[N] b) { b = Abs(x) }>""")
    (omission,) = om.verify(model, model).omissions
    assert "no run took the then_branch" in omission


def test_two_conditions_do_not_always_agree():
    head = "g (bool a, bool b) => (bool y)"
    assert not om.verify(*(parsed(f"{head} {{ y = {op}(a, b) }}") for op in ("And", "Or")))


def test_an_input_with_a_default_is_named_as_not_tried():
    model = parsed("g (float[N] x, float k) => (float[N] y) <float k = {2}> { y = Mul(x, k) }")
    assert om.verify(model, model).omissions == ("only the default was tried for 'k'",)
    assert om.verify(model, model, {"k": 3}).omissions == ()


@pytest.mark.parametrize(
    "option", [{"seed": -1}, {"seed": None}, {"rtol": "1"}, {"atol": np.nan}, {"dims": [1]}]
)
def test_a_bad_option_is_named(option):
    with pytest.raises((TypeError, ValueError), match=next(iter(option))):
        om.verify(scaled(2), scaled(2), **option)


def test_two_faults_are_not_blamed_on_the_node_where_they_meet():
    before = unary("a = Sin(x)\n b = Cos(x)\n c = Add(a, b)\n y = Neg(c)")
    after = unary("a = Tanh(x)\n b = Exp(x)\n c = Add(a, b)\n y = Neg(c)")
    assert om.verify(before, after).cause.node.op_type == "Tanh"


def test_an_engine_that_writes_into_its_feeds_hides_nothing():
    def in_place(model, feeds):
        feeds["x"] *= 0
        return {"y": feeds["x"]}

    model = unary("y = Relu(x)")
    x = np.ones(3, np.float32)
    assert not om.verify(model, model, {"x": x}, runners=(in_place, om.run))
    assert x.all()


def check_planted(model, planted):
    """Tell how many of the faults show in an output, to judge by plain runs."""
    shown = 0
    for index, plant in planted:
        bad = plant()
        for result in (om.verify(model, bad), om.verify(model, renumbered(bad))):
            if result.ok:
                runs = [oracle.run(each, **result.feeds) for each in (model, bad)]
                for a, b in zip(*runs, strict=True):
                    np.testing.assert_allclose(a, b, rtol=1e-3, atol=1e-3 * np.abs(a).max())
            elif result.cause.result:  # otherwise the fault stops the run, at any later node
                assert result.cause.path == f"graph.nodes[{index}]", result
                shown += 1
    return shown


def test_each_planted_fault_is_named_at_its_node():
    planted = list(faults(encoder()))
    assert check_planted(encoder(), planted) >= 2 * (len(planted) - 3) >= 40


@pytest.mark.corpus
@pytest.mark.parametrize("seed", range(2))
def test_faults_planted_in_exports_are_named(seed):
    shown = 0
    for path in oracle.exports():
        planted = list(faults(model := om.load(path)))
        shown += check_planted(model, random.Random(seed).sample(planted, min(3, len(planted))))
    assert shown > len(oracle.exports()) * 3


def test_a_harmless_mask_is_not_the_cause():
    feeds = {"keep": np.array([[1, 1, 1, 0, 0]])}
    clipped = encoder(fill=-65504)
    assert om.verify(encoder(), clipped, feeds)
    index, node = [(i, x) for i, x in enumerate(clipped.graph.nodes) if x.op_type == "Tanh"][-1]
    bad = with_node(clipped, index, om.replace(node, op_type="Sigmoid"))
    result = om.verify(encoder(), bad, feeds)
    assert (result.cause.node.name, result.cause.counterpart) == (node.name, node)
    assert [operand.errors.ok for operand in result.cause.operands] == [True]
    assert "cause: the Sigmoid '/layer1/Tanh'" in str(result)


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("y = RandomUniformLike(x)", "differs from itself"),
        ("z = Sub(x, x)\n y = Div(z, z)", "NaN"),
    ],
)
def test_what_proves_nothing_is_not_verified(body, reason):
    result = om.verify(unary(body), unary(body))
    assert (result.ok, result.verdict, reason in result.reason) == (False, "not verified", True)


def test_other_ports_are_a_difference():
    two = parsed("g (float[N] x, float[N] z) => (float[N] y, float[N] x) { y = Add(x, z) }")
    assert "only the second model needs 'z'" in om.verify(unary("y = Neg(x)"), two).reason
    assert "only the first model gives 'x'" in om.verify(two, unary("y = Neg(x)")).reason


def test_a_failure_is_a_difference_in_the_second_and_an_error_in_the_first():
    broken = unary("s = Constant<value_ints = [1, 7, 11]>()\n t = Reshape(x, s)\n y = Squeeze(t)")
    result = om.verify(unary("y = Neg(x)"), broken)
    assert (result.verdict, result.cause.node.op_type) == ("different", "Reshape")
    with pytest.raises(om.RunError, match="in the first model"):
        om.verify(broken, unary("y = Neg(x)"), {"x": [1, 2, 3]})


def test_a_model_that_only_the_optimizer_refuses_is_reported(monkeypatch):
    import onnxruntime

    def load(data, options, *args, real=onnxruntime.InferenceSession, **keywords):
        if int(options.graph_optimization_level) and b"Identity" in data:
            raise RuntimeError("no such fusion")
        return real(data, options, *args, **keywords)

    monkeypatch.setattr(onnxruntime, "InferenceSession", load)
    result = om.verify(unary("y = Neg(x)"), unary("t = Neg(x)\n y = Identity(t)"))
    assert (result.ok, "default options" in result.reason) == (False, True)


def reference(model, feeds, operators=None):
    engine = onnx.reference.ReferenceEvaluator(om.to_proto(model), new_ops=operators)
    return dict(zip(engine.output_names, engine.run(None, feeds), strict=True))


def test_two_engines_on_one_model():
    class Tanh(onnx.reference.op_run.OpRun):
        def _run(self, x):
            return (np.clip(x, -1, 1),)

    model = encoder()
    assert om.verify(model, model, runners=(om.run, reference))
    result = om.verify(model, model, runners=(om.run, lambda *args: reference(*args, [Tanh])))
    assert result.cause.node.name == "/layer0/Tanh"


def test_inner_values_are_kept_a_few_at_a_time(monkeypatch):
    monkeypatch.setattr(causes, "MOST_KEPT", 1 << 20)
    held = []

    def runner(model, feeds):
        found = om.run(model, feeds)
        held.append(sum(x.nbytes for x in found.values()))
        return found

    models = chain(64), chain(64, bad=40, op="Cos")
    om.verify(*models)  # for the imports
    with memory.peak_below(16 << 20):  # of 32 MiB in the two
        result = om.verify(*models, dims={"n": 1 << 16}, runners=(runner, runner))
    assert result.cause.path == "graph.nodes[40]"
    assert max(held) <= 2 << 20  # a value may have one partner by name and one by structure


def check_no_false_alarm(path):
    model = om.load(path)
    for changed in (om.simplify(model), om.convert_opset(model, 21)):
        result = om.verify(model, changed)
        assert result.ok, f"{path}: {result}"


@pytest.mark.corpus
def test_no_false_alarm_on_exports():
    for path in oracle.exports():
        check_no_false_alarm(path)


@pytest.mark.real
def test_no_false_alarm_on_minilm(minilm):
    check_no_false_alarm(minilm)
