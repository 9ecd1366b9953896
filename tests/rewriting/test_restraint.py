"""What `simplify` and patterns must not take for granted."""

import itertools

import numpy as np
import pytest

import onnxmodel as om
from tests import oracle
from tests.rewriting.law import (
    assert_close,
    assert_lawful,
    assert_same_when_optimized,
    counts,
    simplified,
)
from tests.texts import noise, parse


@pytest.mark.parametrize(
    "nodes",
    [
        "a = Neg@(k)  b = Abs(a)  y = Add(x, b)",
        "a = Identity@(x)  y = Abs(a)",
        "a = Relu@(x)  b = Relu@(x)  y = Add(a, b)",
        "a = Neg@(x)  b = Neg(a)  y = Abs(b)",
        "a = Transpose@(x)  b = Transpose(a)  y = Abs(b)",
        "a = Relu@(x)  s = Shape(a)  y = ConstantOfShape(s)",
        "a = local.F(k)  y = Abs(a) } FUNCTION F (v) => (w) { w = Neg@(v)",
        "a = local.F(x)  b = local.F(x)  y = Add(a, b) } FUNCTION F (v) => (w) { w = Neg@(v)",
    ],
)
def test_a_node_of_unknown_meaning_is_left(nodes):
    def model(attribute, opset):
        text = f"g (float[2, 2] x) => (float[?, ?] y) {{ {nodes.replace('@', attribute)} }}"
        return parse(text, opset, **{"k": noise(2, 2)} if "(k)" in nodes else {})

    for unknown in model("<new = 1>", 21), model("", 35):
        assert om.simplify(unknown) is unknown
    if "F(k)" not in nodes:  # which is not folded either way
        for known in model("", 21), model("<__note = 1>", 21):
            assert om.simplify(known) is not known


def test_the_nodes_beside_one_of_unknown_meaning_are_simplified():
    nodes = "a = Identity(x)  [kept] b = Relu<new = 1>(a)  c = Identity(b)  y = Abs(c)"
    relu, _ = om.simplify(parse(f"g (float[2] x) => (float[2] y) {{ {nodes} }}")).graph.nodes
    assert relu == om.Node("Relu", ["x"], ["b"], {"new": 1}, name="kept")


@pytest.mark.parametrize(
    "nodes",
    [
        "r = Relu(x)  s = Shape(r)  y = Expand(h, s)",
        "a = Shape(h)  b = Shape(x)  s = Add(a, b)  y = ConstantOfShape(s)",
        "r = Relu(h)  s = Shape(r)  y = ConstantOfShape(s)",
        "r = Add(h, x)  s = Shape(r)  y = ConstantOfShape(s)",
    ],
)
def test_a_default_need_not_have_the_sizes_of_other_inputs(nodes):
    text = f"g (float[N, 4] h, float[N, 4] x) => (float[?, ?] y) {{ {nodes} }}"
    feeds = {"x": noise(3, 4)}
    model, runs = parse(text, h=noise(1, 4)), [feeds, {**feeds, "h": noise(3, 4)}]
    assert_same_when_optimized(model, simplified(model, *runs), *runs)


def test_a_replacement_is_not_told_a_size_that_a_default_belies():
    text = "g (float[N, 4] h, float[N, 4] x) => (float[?, ?] y) { y = Sub(x, h) }"
    model = parse(text, h=noise(1, 4))

    def replacement(op, a, b):
        assert (a.shape, b.shape) == (("N", 4), (None, 4))
        return a + -b

    result = om.rewrite(model, lambda op, a, b: a - b, replacement)
    assert "Sub" not in counts(result)
    assert_lawful(model, result, {"x": noise(3, 4)})


ODD = np.float32([-np.inf, np.inf, np.nan, 0, -1, 2])
UNARY = """Abs Acos Asinh Atan Ceil Clip Cos Erf Exp Floor Log Neg Reciprocal ReduceL2 ReduceMax
    ReduceMean ReduceMin ReduceProd ReduceSum Relu Round Sigmoid Sign Softmax Softplus Softsign Sqrt
    Tanh Cast<to=9> Cast<to=11> Cast<to=7>"""
BINARY = "Add Clip Div Equal Greater LessOrEqual Max Mean Min Mod<fmod=1> Mul Pow Sub Sum"


@pytest.mark.parametrize(
    "call",
    [
        *(f"{name}(a)" for name in UNARY.split()),
        *(f"{name}(a, b)" for name in BINARY.split()),
        "Clip(a, , b)",
    ],
)
def test_what_is_not_finite_is_folded_as_it_runs(call):
    values = list(itertools.product(ODD, ODD if ", b" in call else [0]))
    nodes = [
        f"r{n} = {call.replace('(a', f'(a{n}').replace('b)', f'b{n})')}  y{n} = Cast<to = 11>(r{n})"
        for n in range(len(values))
    ]
    arrays = {f"a{n}": np.float32([a]) for n, (a, _) in enumerate(values)}
    arrays |= {f"b{n}": np.array(b, np.float32) for n, (_, b) in enumerate(values)}
    outputs = ", ".join(f"double[1] y{n}" for n in range(len(values)))
    model = parse(f"g () => ({outputs}) {{ {' '.join(nodes)} }}", **arrays)
    assert_close(oracle.run(om.simplify(model)), oracle.run(model), 1e-5)


def test_a_bound_that_is_left_out_is_the_limit_of_the_type():
    text = "g (float[1] x) => (float[1] y) { c = Clip(low, , top)  y = Mul(x, c) }"
    model = parse(text, low=np.float32([-np.inf]), top=np.array(0, np.float32))
    assert counts(simplified(model, {"x": np.float32([0])})) == {"Mul": 1}


@pytest.mark.parametrize(
    ("source", "middle", "target", "value", "casts"),
    [
        ("int32", 11, "int8", 70000, 2),  # as a float it is out of range, as an integer it wraps
        ("int32", 11, "int64", 70000, 1),
        ("float", 6, "double", 1.5, 2),
        ("float", 10, "double", 0.1, 2),
        ("int32", 3, "int64", 300, 2),
        ("int32", 7, "int8", 300, 1),
    ],
)
def test_casts_join_only_if_nothing_changes(source, middle, target, value, casts):
    number = {"int8": 3, "int64": 7, "double": 11}[target]
    nodes = f"m = Cast<to = {middle}>(x)  y = Cast<to = {number}>(m)"
    model = parse(f"g ({source}[1] x) => ({target}[1] y) {{ {nodes} }}")
    x = np.array([value], "float32" if source == "float" else source)
    assert counts(simplified(model, {"x": x})) == {"Cast": casts}


@pytest.mark.parametrize(
    ("opset", "first", "second", "left"),
    [
        (18, "Add(x, z)", "Add(z, x)", 1),
        (7, "Add(x, z)", "Add(z, x)", 1),
        (18, "Sub(x, z)", "Sub(z, x)", 2),
        (18, "Concat<axis = 0>(x, z)", "Concat<axis = 0>(z, x)", 2),
        (6, "Add<broadcast = 1>(x, z)", "Add<broadcast = 1>(z, x)", 2),
    ],
)
def test_operands_are_swapped_only_where_that_is_the_same(opset, first, second, left):
    nodes = f"a = {first}  b = {second}  y = Div(a, b)"
    model = parse(f"g (float[2] x, float[2] z) => (float[?] y) {{ {nodes} }}", opset)
    runs = [{"x": noise(2), "z": noise(2, seed=1)}] if opset > 6 else []
    assert counts(simplified(model, *runs)).total() == left + 1


@pytest.mark.parametrize(
    ("nodes", "pattern", "matches"),
    [
        ("c = Gather<axis = 1>(x, zero)  y = Sub(x, c)", lambda op, x: x - x[:, 0], 0),
        ("y = Gather(x, zero)", lambda op, x: op.Gather(x, 0), 0),
        ("y = CastLike(one, x)", lambda op, x: op.CastLike(1.0, x), 0),
        ("y = local.F(x, one)", lambda op, x: op.call("F", x, 1.0, domain="local"), 0),
        ("s = SplitToSequence(x, two)  y = Neg(x)", lambda op, x: op.SplitToSequence(x, 2), 0),
        ("y = Add(x, one)", lambda op, x: x + 1, 1),
        ("y = Clip(x, one)", lambda op, x: op.Clip(x, 1), 1),
        ("y = ReduceSum(x, zero)", lambda op, x: op.ReduceSum(x, 0), 1),
    ],
)
def test_a_scalar_matches_a_vector_only_where_that_is_the_same(nodes, pattern, matches):
    arrays = {"zero": np.array([0]), "one": np.float32([1]), "two": np.array([2])}
    model = parse(f"g (float[2, 2] x) => (float[?, ?] y) {{ {nodes} }}", **arrays)
    assert len(om.find(model, pattern)) == matches


@pytest.mark.parametrize(
    ("pattern", "replacement", "names"),
    [
        (lambda op, a, b: a @ b, lambda op, a, b: op.Relu(a @ b), ["product", "", "sum"]),
        (lambda op, a, b: a + b, lambda op, a, b: (a + b) + b, ["product", "sum", ""]),
        (lambda op, a, b: a @ b, lambda op, a, b: op.Gemm(a, b), ["product", "sum"]),
        (
            lambda op, a, b: a @ b + a,
            lambda op, a, b: op.Relu(op.Abs(a @ b) + a),
            ["product", "", "sum", ""],
        ),
    ],
)
def test_a_node_that_is_made_again_keeps_its_name(pattern, replacement, names):
    nodes = "[product] p = MatMul(x, z)  [sum] y = Add(p, x)"
    model = parse(f"g (float[2, 2] x, float[2, 2] z) => (float[2, 2] y) {{ {nodes} }}")
    assert [node.name for node in om.rewrite(model, pattern, replacement).graph.nodes] == names
