"""Large lazy weights are left uncomputed, and `simplify` puts off casts and transposes."""

import numpy as np
import pytest

import onnxmodel as om
from onnxmodel.files.system import scratch
from onnxmodel.rewriting.simplifying import constants

SIDE = 512
ARRAY = np.random.default_rng(0).normal(size=(SIDE, SIDE)).astype("float32")


def parsed(body, tensors, result="float", opset=21):
    head = f'<ir_version: 10, opset_import: ["" : {opset}]>'
    model = om.loads(f"{head} g ({result}[n, ?] x) => ({result}[?, ?] y) {{ {body} }}", "onnxtxt")
    return om.replace(model, graph=om.replace(model.graph, initializers=tensors))


def operators(model):
    return [node.op_type for node in model.graph.nodes]


@pytest.mark.parametrize("side", [16, SIDE])
def test_nothing_but_a_save_computes_a_large_lazy_weight(side):
    calls = []

    def lazy(name, dtype="float32", shape=(side, side)):
        return om.Tensor.lazy(
            lambda: calls.append(name) or np.ones(shape, dtype), dtype, shape, name
        )

    body = """
        t = Transpose(a) m = MatMul(x, t) c = Cast<to = 1>(b) n = Add(m, c) s = Mul(d, d)
        o = Mul(n, s) p = Pow(o, e) q = Add(p, f) i = Identity(h) r = Div(q, i) z = Gather(r, k)
        u = Constant<value_ints = [0]>() v = Unsqueeze(z, u) w = Conv(v, kernel)
        l = BatchNormalization(w, one, one, one, one) y = Squeeze(l, u)
    """
    tensors = [*map(lazy, "adefh"), lazy("b", "float64"), lazy("k", "int64", [128])]
    tensors += [lazy("kernel", shape=(8, 128, 1)), om.Tensor.from_numpy(np.ones(8, "f4"), "one")]
    model = parsed(body, tensors)
    assert om.check(model, shapes=True) == []
    for look in (om.infer_shapes, om.summary, om.draw, repr, str, hash, om.prune, om.strip_weights):
        repr(look(model))
    for opset in (9, 13, 24):
        om.convert_opset(model, opset)
    om.set_weights(model, {"a": lazy("new")})
    simple = om.simplify(model)
    assert calls == []
    assert {"Transpose", "Cast"}.isdisjoint(operators(simple))


@pytest.mark.parametrize(
    ("old", "new"), [("bfloat16", "float16"), ("float32", "bfloat16"), ("int32", "float32")]
)
def test_a_cast_and_a_transpose_fold_at_any_size_with_no_temporary_file(old, new, monkeypatch):
    monkeypatch.setattr(constants, "LARGEST", 1024)
    monkeypatch.setattr(scratch.Scratch, "kept", None)
    weight, dtype = om.Tensor.from_numpy(ARRAY * 9, "w", dtype=old), om.DataType(new)
    body = f"c = Cast<to = {int(dtype)}>(w) t = Transpose<perm = [1, 0]>(c) y = MatMul(x, t)"
    simple = om.simplify(parsed(body, [weight], dtype.name.lower()))
    assert operators(simple) == ["MatMul"]
    (folded,) = om.loads(om.dumps(simple)).graph.initializers
    assert np.array_equal(folded, weight.numpy().astype("float32").astype(dtype.numpy()).T)


def test_what_was_put_off_is_folded_further_and_merged():
    body = "t = Transpose(w) n = Neg(t) m = MatMul(x, n) u = Transpose(v) y = MatMul(m, u)"
    tensors = [om.Tensor.from_numpy(ARRAY, "w"), om.Tensor.from_numpy(-ARRAY, "v")]
    (folded,) = om.simplify(parsed(body, tensors)).graph.initializers
    assert np.array_equal(folded, -ARRAY.T)


@pytest.mark.parametrize(("scale", "after"), [(1e6, "Relu"), (1, "Floor")])
def test_a_rounding_that_a_runtime_may_skip_stays_where_it_would_show(scale, after):
    body = f"c = Cast<to = 10>(w) a = Add(x, c) y = {after}(a)"
    model = parsed(body, [om.Tensor.from_numpy(ARRAY * scale, "w")], "float16")
    assert operators(om.simplify(model)) == ["Cast", "Add", after]


def test_one_lazy_weight_under_two_names_is_merged():
    weight = om.Tensor.lazy(lambda: 1 / 0, "float32", [SIDE, SIDE])
    other = om.Tensor.lazy(lambda: 1 / 0, "float32", [SIDE, SIDE], "c")
    tensors = [om.replace(weight, name="a"), om.replace(weight, name="b"), other]
    model = parsed("m = MatMul(x, a) n = MatMul(m, b) y = MatMul(n, c)", tensors)
    assert list(om.weights(om.simplify(model))) == ["a", "c"]


def test_a_value_that_is_asked_for_its_constant_computes_it():
    weight = om.Tensor.lazy(lambda: ARRAY, "float32", ARRAY.shape, "w")
    model, seen = parsed("y = MatMul(x, w)", [weight]), []

    def replacement(op, x, w):
        seen.append(w.constant)
        return op.MatMul(x, w)

    om.rewrite(model, lambda op, x, w: op.MatMul(x, w), replacement)
    assert np.array_equal(seen[0], ARRAY)


@pytest.mark.parametrize("size", [4, 64])
def test_a_lazy_replacement_reads_the_old_weight_whose_name_it_takes(size):
    def lora(op, x, w, a, b):
        return x @ w + x @ a @ b

    def merged(op, x, w, a, b, *, match):
        total = om.Tensor.lazy(lambda: w.constant + a.constant @ b.constant, w.dtype, w.shape)
        return x @ op.initializer(total, match["w"])

    rng, g, expected = np.random.default_rng(0), om.GraphBuilder(), {}
    x = g.input("x", "float32", [1, size])
    for name in ("q", "k", "v"):
        w, a, b = (rng.random(s, "float32") for s in [(size, size), (size, 2), (2, size)])
        x = lora(g.op, x, g.initializer(om.Tensor.from_numpy(w, name).transpose()), a, b)
        expected[name] = om.Tensor.from_numpy(w.T + a @ b, name)
    g.output(x, "y")
    assert om.weights(om.rewrite(g.model(), lora, merged)) == expected
