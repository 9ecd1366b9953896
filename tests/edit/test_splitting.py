"""`split`: the parts, run in turn, give what the whole model gives."""

import numpy as np
import onnx
import pytest

import onnxmodel as om
from tests import oracle
from tests.rewriting.law import assert_close
from tests.texts import noise, parse

MODEL = parse(
    """g (float[N, 4] x, float[N, 4] late, bool c) => (float[N, 4] early, float[N, 4] y) {
        two = Constant<value = float {2}>()
        v = Mul(w, two)
        early = MatMul(x, v)
        a, b = Split<axis = 1, num_outputs = 2>(early)
        first = Relu(a)
        joined = Concat<axis = 1>(first, b)
        second = MatMul(joined, v)
        picked = If(c) <then_branch = t () => (float[N, 4] p) { p = Concat<axis = 1>(a, a) },
            else_branch = e () => (float[N, 4] q) { q = Mul(second, two) }>
        y = Sum(picked, second, late)
    }""",
    w=noise(4, 4),
)


def names(infos):
    return [info.name for info in infos]


def assert_parts_agree(model, parts, feeds):
    values = dict(feeds)
    for part in parts:
        assert om.check(part, shapes=True) == []
        values |= om.run(part, {x: values[x] for x in names(part.graph.inputs) if x in values})
    for name, expected in om.run(model, feeds).items():
        assert_close(values[name], expected, 1e-5)


@pytest.mark.parametrize("choice", [True, False])
@pytest.mark.parametrize(
    "at", [[], ["first"], ["second", "first"], [["a", "b"], "picked"], ["early", "a", "joined"]]
)
def test_the_parts_give_the_results_of_the_whole(at, choice):
    parts = om.split(MODEL, at=at)
    assert len(parts) == len(at) + 1
    for part in parts:
        onnx.checker.check_model(om.dumps(part), full_check=True)
    feeds = {"x": noise(3, 4), "late": noise(3, 4, seed=1), "c": np.array(choice)}
    assert_parts_agree(MODEL, parts, feeds)


def test_what_crosses_a_cut_is_passed_on_and_constants_are_copied():
    parts = om.split(MODEL, at=["first", "second"])
    assert [(names(x.graph.inputs), names(x.graph.outputs)) for x in parts] == [
        (["x"], ["first", "early", "b", "a"]),
        (["first", "b"], ["second"]),
        (["a", "second", "late", "c"], ["y"]),
    ]
    assert [names(x.graph.initializers) for x in parts] == [["w"], ["w"], []]
    assert parts[1].graph.inputs[0].shape == ("N", 2)


def test_a_random_value_is_drawn_once():
    text = """g (float[2] x) => (float[2] y) {
        r = RandomNormal<shape = [2]>()  a = Add(x, r)  y = Sub(a, r) }"""
    model = parse(text)
    assert_parts_agree(model, om.split(model, "a"), {"x": noise(2)})


@pytest.mark.parametrize(
    ("at", "reason"),
    [
        (["frist"], "no value named 'frist'"),
        (["x"], "an input or a constant"),
        (["v"], "an input or a constant"),
        (["y"], "would be empty"),
        (["a", "b"], "ends at 'b' would be empty"),
    ],
)
def test_a_cut_that_divides_nothing_is_refused(at, reason):
    with pytest.raises(om.BuildError, match=reason):
        om.split(MODEL, at=at)


def test_a_value_of_unknown_type_cannot_cross():
    text = """g (float[2] x) => (float[2] y) {
        s = local.Odd(x)  a = Neg(x)  b = Add(a, s)  y = Add(b, s) }"""
    with pytest.raises(om.BuildError, match="type of 's' is not known; declare it"):
        om.split(parse(text), at=["b"])


@pytest.mark.corpus
@pytest.mark.parametrize("name", ["gpt2-script", "neoxcache-dynamo", "resnet-dynamo", "vit-script"])
def test_exports_are_split(name):
    (path,) = oracle.corpus(f"{name}.onnx")
    model = om.load(path)
    cuts = [x.outputs[0] for x in model.graph.nodes if x.op_type in ("Softmax", "Relu")]
    parts = om.split(model, at=[cuts[0], cuts[len(cuts) // 2]])
    assert_parts_agree(model, parts, om.random_feeds(model))
