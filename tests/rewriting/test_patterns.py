"""`find` and `rewrite`."""

import numpy as np
import pytest

import onnxmodel as om
from tests import feeds
from tests.rewriting.law import assert_lawful, counts
from tests.texts import noise, parse

X = {"x": noise(2, 3)}
YES = np.array(True)


def body(text, opset=21, outputs="float[n, 3] y", extras=""):
    return parse(f"g (float[n, 3] x) => ({outputs}) {extras} {{ {text} }}", opset)


def gelu(op, x):
    return x * (op.Erf(x / 2**0.5) + 1) * 0.5


def layer_norm(op, x, scale, bias, *, epsilon):
    centred = x - op.ReduceMean(x, axes=[-1])
    return centred / op.Sqrt(op.ReduceMean(centred**2, axes=[-1]) + epsilon) * scale + bias


def twice_negated(op, x):
    return op.Neg(op.Neg(x))


def built(make, dtype="float32", opset=21):
    g = om.GraphBuilder(opset=opset)
    g.output(make(g, g.input("x", dtype, ["n", 3])), "y")
    return g.model()


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_a_literal_matches_to_its_types_rounding_either_way_round(dtype):
    model = built(lambda g, x: 0.5 * ((1 + g.op.Erf(x / 2**0.5)) * x), dtype)
    (match,) = om.find(model, gelu)
    assert (match["x"], set(match.nodes)) == ("x", set(model.graph.nodes))
    assert om.find(built(lambda g, x: x * (g.op.Erf(x / 1.42) + 1) * 0.5, dtype), gelu) == []


def test_a_rewrite_keeps_names_and_drops_what_only_the_match_used():
    model = om.infer_shapes(built(lambda g, x: gelu(g.op, x)))
    last = om.replace(model.graph.nodes[-1], name="act", metadata_props={"layer": "3"})
    model = om.replace(model, graph=om.replace(model.graph, nodes=[*model.graph.nodes[:-1], last]))
    result = om.rewrite(model, gelu, lambda op, x: op.Gelu(x))
    assert_lawful(model, result, X)
    assert result.graph.nodes == (om.replace(last, op_type="Gelu", inputs=["x"]),)
    assert result.graph.initializers == result.graph.value_infos == ()


@pytest.mark.parametrize(
    ("text", "pattern", "is_found"),
    [
        ("y = Sub(one, x)", lambda op, x: x - 1, False),
        ("y = Add(x, row)", lambda op, x: x + 1, False),
        ("y = Add(x, row)", lambda op, x: op.Add(x, [1, 1, 1]), True),
        ("y = Add(x, row)", lambda op, x: x + np.ones(3, np.float32), True),
        ("y = Add(x, boxed)", lambda op, x: x + 1, True),
        ("a = Neg(x)  y = Add(x, a)", lambda op, x: x + x, False),
        ("y = Add(x, x)", lambda op, a, b: a + b, True),
        ("y = LeakyRelu<alpha = 0.01>(x)", lambda op, x: op.LeakyRelu(x), True),
        ("y = LeakyRelu(x)", lambda op, x: op.LeakyRelu(x, alpha=0.01), True),
        ("y = LeakyRelu<alpha = 0.2>(x)", lambda op, x: op.LeakyRelu(x), False),
        ("y = Softmax<axis = 1>(x)", lambda op, x: op.Softmax(x), True),
        ("y = Softmax<axis = 0>(x)", lambda op, x: op.Softmax(x), False),
        ("y = Clip(x, one)", lambda op, x: op.Clip(x), False),
        ("y = Clip(x)", lambda op, x, low: op.Clip(x, low), False),
        ("y = Clip(x, , one)", lambda op, x: op.Clip(x, max=1), True),
        ("y = Cast<to = 1>(x)", lambda op, x: x.astype("float32"), True),
        ("y, b, c = Split<num_outputs = 3, axis = 1>(x)", lambda op, x: op.Neg(x), False),
    ],
)
def test_what_matches(text, pattern, is_found):
    constants = "<float one = {1}, float[3] row = {1, 1, 1}, float[1] boxed = {1}>"
    assert bool(om.find(body(text, extras=constants), pattern)) == is_found


def test_a_default_that_can_be_overridden_is_no_literal():
    model = parse("g (float[3] x, float k) => (float[3] y) <float k = {1}> { y = Add(x, k) }")
    assert om.rewrite(model, lambda op, x: x + 1, lambda op, x: x) is model


@pytest.mark.parametrize("opset", [13, 18])
def test_a_keyword_binds_an_attribute_or_the_input_that_it_became(opset):
    def squares(op, x, *, axes, keepdims):
        return op.ReduceMean(x * x, axes=axes, keepdims=keepdims)

    def by_norm(op, x, *, axes, keepdims):
        return op.ReduceSumSquare(x, axes=axes, keepdims=keepdims) / x.shape[axes[0]]

    model = built(lambda g, x: g.op.ReduceMean(x * x, axes=[1]), opset=opset)
    (match,) = om.find(model, squares)
    assert (match["axes"], match["keepdims"]) == ((1,), 1)
    assert_lawful(model, result := om.rewrite(model, squares, by_norm), X)
    assert counts(result) == {"ReduceSumSquare": 1, "Div": 1}


def test_a_keyword_that_is_used_twice_must_be_the_same():
    def pattern(op, x, *, alpha):
        return op.Elu(op.LeakyRelu(x, alpha=alpha), alpha=alpha)

    text = "a = LeakyRelu<alpha = 0.5>(x)  y = Elu<alpha = {}>(a)"
    assert [len(om.find(body(text.format(alpha)), pattern)) for alpha in (0.5, 0.25)] == [1, 0]


def test_a_replacement_sees_constants_and_may_decline():
    def by_product(op, x, by):
        return None if by.constant is None else x * np.reciprocal(by.constant)

    model = body("a = Div(x, four)  y = Div(a, x)", extras="<float four = {4}>")
    assert_lawful(model, result := om.rewrite(model, lambda op, x, by: x / by, by_product), X)
    assert [node.op_type for node in result.graph.nodes] == ["Mul", "Div"]
    assert om.rewrite(result, lambda op, x, by: x / by, by_product) is result


@pytest.mark.parametrize(
    ("text", "left"),
    [
        ("a = Neg(x)  y = Neg(a)", ["Identity"]),
        ("a = Neg(x)  b = Neg(a)  y = Add(a, b)", ["Neg", "Add"]),
        ("a = Neg(x)  b = Neg(a)  c = Neg(b)  d = Neg(c)  y = Abs(d)", ["Abs"]),
    ],
)
def test_outputs_and_other_readers_are_served(text, left):
    assert_lawful(body(text), result := om.rewrite(body(text), twice_negated, lambda op, x: x), X)
    assert [node.op_type for node in result.graph.nodes] == left


def test_a_replacement_is_not_matched_again():
    model = body("a = Abs(x)  y = Abs(a)")
    result = om.rewrite(model, lambda op, x: op.Abs(x), lambda op, x: op.Abs(op.Abs(x)))
    assert_lawful(model, result, X)
    assert counts(result) == {"Abs": 4}


def test_it_reaches_subgraphs_that_shadow_names():
    model = parse("""g (float[2, 3] x, bool c) => (float[2, 3] y) <int64 n = {2}> {
        a = Neg(x)
        y = Loop(n, c, a) <body = b (int64 i, bool go, float[2, 3] x) => (bool on, float[2, 3] w) {
            on = Identity(go)  again = Neg(a)  w = Sub(again, x) }> }""")
    (match,) = om.find(model, twice_negated)
    assert [node.outputs for node in match.nodes] == [("a",), ("again",)]
    result = om.rewrite(model, twice_negated, lambda op, x: x)
    assert_lawful(model, result, X | {"c": YES})
    assert counts(result)["Neg"] == 1


def test_it_reaches_functions_and_their_attributes():
    def make(g, x):
        def both(a, *, slope: float):
            return g.op.LeakyRelu(gelu(g.op, a), alpha=slope)

        return g.function(both)(x, slope=0.5)

    def leaky(op, x, *, alpha):
        return op.LeakyRelu(x, alpha=alpha)

    model = built(make)
    result = om.rewrite(model, gelu, lambda op, x: op.Gelu(x))
    result = om.rewrite(result, leaky, lambda op, x, *, alpha: op.Where(x < 0, x * alpha, x))
    assert_lawful(model, result, X)
    assert {"Erf", "LeakyRelu"}.isdisjoint(counts(result))


def two_products(op, x, a, b):
    return x @ a, x @ b


def one_product(op, x, a, b):
    return op.Split(x @ op.Concat(a, b, axis=1), [a.shape[1], b.shape[1]], axis=1)


def test_a_pattern_may_have_several_results():
    model = parse(
        """g (float[n, 3] x) => (float[n, 3] y, float[n, 2] q) {
        p = MatMul(x, w)  y = Relu(p)  late = Neg(v)  q = MatMul(x, late) }""",
        w=noise(3, 3),
        v=noise(3, 2),
    )
    assert_lawful(model, result := om.rewrite(model, two_products, one_product), X)
    assert counts(result)["MatMul"] == 1


def test_a_cycle_is_refused():
    text = "g (float[3, 3] x) => (float[3, 3] y) { [first] p = MatMul(x, x)  y = MatMul(x, p) }"
    with pytest.raises(om.BuildError, match=r"match at MatMul 'first'.*cycle"):
        om.rewrite(parse(text), two_products, one_product)


@pytest.mark.parametrize(
    ("replacement", "cause"),
    [
        (lambda op, x: x.astype("int64"), r"is int64\[n, 3\], and not float32\[n, 3\]"),
        (lambda op, x: x[0], r"is float32\[3\]"),
        (lambda op, x: (x, x), "gives 2 values"),
        (lambda op, x: op.Gelu(x), "needs opset 20; see convert_opset"),
    ],
)
def test_a_wrong_replacement_names_the_match(replacement, cause):
    model = body("a = Neg(x)  [second] y = Neg(a)", 13)
    with pytest.raises(om.BuildError, match=f"match at Neg 'second', which makes 'y'.*{cause}"):
        om.rewrite(model, twice_negated, replacement)


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [
        (lambda op, x: x, "values that its nodes make"),
        (lambda op, x, spare: -x, "does not use 'spare'"),
        (lambda op, x, y: (-x, -y), "share a value"),
        (lambda op, *xs: -xs[0], r"no \*args"),
        (lambda op, x: op.Rleu(x), "did you mean 'Relu'"),
    ],
)
def test_a_wrong_pattern_is_refused(pattern, cause):
    with pytest.raises(om.BuildError, match=cause):
        om.find(body("y = Neg(x)"), pattern)


def test_an_operator_that_the_opset_lacks_matches_nothing():
    assert om.find(body("y = Neg(x)", 13), lambda op, x: op.Gelu(x)) == []


def test_an_operator_of_another_domain_comes_and_goes():
    def fused(op, x):
        return op.call("Gelu", x, domain="com.microsoft")

    model = built(lambda g, x: gelu(g.op, x), opset=13)
    assert_lawful(model, result := om.rewrite(model, gelu, fused), X)
    assert result.opsets == {"": 13, "com.microsoft": 1}
    assert counts(om.rewrite(result, fused, gelu)) == counts(model)


@pytest.mark.real
def test_minilm_has_its_layer_norms_and_gelus_fused(minilm):
    def fused(op, x, scale, bias, *, epsilon):
        return op.LayerNormalization(x, scale, bias, epsilon=epsilon)

    model = om.load(minilm)
    assert (len(om.find(model, layer_norm)), len(om.find(model, gelu))) == (13, 6)
    result = om.rewrite(om.convert_opset(model, 20), layer_norm, fused)
    result = om.rewrite(result, gelu, lambda op, x: op.Gelu(x))
    assert (counts(result)["LayerNormalization"], counts(result)["Gelu"]) == (13, 6)
    assert_lawful(model, result, *(feeds.feeds_for(model, x) for x in feeds.SIZES), tolerance=1e-4)
    assert all(om.weights(result)[name] is tensor for name, tensor in om.weights(model).items())
