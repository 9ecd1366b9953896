import numpy as np
import pytest
from hypothesis import given, settings

import onnxmodel as om
from onnxmodel.testing import strategies
from tests import oracle
from tests.running.samples import encoder, parsed, renumbered


def drawn(text, **options):
    """Feeds with which onnxruntime gives finite results."""
    model = parsed(text)
    feeds = om.random_feeds(model, **options)
    assert all(np.isfinite(x).all() for x in oracle.run(model, **feeds))
    return feeds


def test_the_graph_tells_ids_from_a_mask():
    ids, mask = om.random_feeds(renumbered(encoder()), {"batch": 40, "tokens": 50}).values()
    assert (ids.shape, ids.min(), ids.max()) == ((40, 50), 0, 49)
    assert (mask == 1).all()


def test_a_mask_that_marks_the_padding_is_all_false():
    feeds = drawn("""g (float[N] x, bool[N] mask) => (float[N] y) <float low = {-1e9}> {
        z = Where(mask, low, x)
        y = Softmax(z)
    }""")
    assert not feeds["mask"].any()


def test_a_name_counts_where_the_graph_tells_nothing():
    feeds = drawn("g (float[9] x, float[9] mask) => (float[9] y) { y = Mul(x, mask) }")
    assert (feeds["mask"] == 1).all()
    assert (feeds["x"] != 1).all()


@pytest.mark.parametrize(
    "body",
    [
        "t = Div(n, n)\n y = Cast<to = 1>(t)",
        "y = Log(x)",
        "t = Neg(x)\n y = Sqrt(t)",
        "y = Acos(x)",
        "t = Add(n, two)\n y = Gather(table, t)",
        "c = Less(n, zero)\n s = Add(n, five)\n t = Where(c, s, n)\n y = Gather(table, t)",
    ],
)
def test_values_lie_where_their_readers_have_results(body):
    constants = "float[5] table = {1, 2, 3, 4, 5}, int64 two = {2}, int64 zero = {0}"
    head = f"g (float[99] x, int64[99] n) => (float[99] y) <{constants}, int64 five = {{5}}>"
    for seed in range(3):
        drawn(f"{head} {{ {body} }}", seed=seed)


def test_uses_are_found_in_branches_and_functions():
    text = """g (int64[99] i, bool c) => (float[99] y) <float[3] w = {1, 2, 3}> {
        y = If(c) <then_branch = t () => (float[99] a) { a = local.Pick(w, i) },
                   else_branch = e () => (float[99] b) { b = Cast<to = 1>(i) }>
    }
    <domain: "local", opset_import: ["": 21]>
    Pick (table, at) => (y) { y = Gather(table, at) }"""
    assert drawn(text)["i"].max() == 2
    assert {bool(drawn(text, seed=seed)["c"]) for seed in (0, 1)} == {True, False}


def test_ids_span_their_table_through_a_choice_made_of_products():
    feeds = drawn(f"""g (int64[999] i) => (float[999] y)
        <float[50] table = {{{", ".join("1" * 50)}}}, int64 zero = {{0}}, int64 count = {{50}}> {{
        negative = Less(i, zero)
        other = Not(negative)
        wrapped = Add(i, count)
        on = Cast<to = 7>(negative)
        off = Cast<to = 7>(other)
        a = Mul(on, wrapped)
        b = Mul(off, i)
        at = Add(a, b)
        y = Gather(table, at)
    }}""")
    assert (feeds["i"].min(), feeds["i"].max()) == (0, 49)


def test_lengths_are_whole():
    g = om.GraphBuilder(opset=21)
    x, counts = g.input("x", "float32", ["t", "b", 2]), g.input("n", "int32", ["b"])
    w = np.ones((1, 2, 2), np.float32)
    g.output(g.op.RNN(x, w, w, None, counts, hidden_size=2)[0], "y")
    feeds = om.random_feeds(g.model())
    assert (feeds["n"] == len(feeds["x"])).all()


def test_symbols_differ_unless_the_model_needs_them_equal():
    feeds = drawn("g (float[A, B] x, float[C, D] z) => (float[?, ?] y) { y = MatMul(x, z) }")
    (a, b), (c, d) = feeds["x"].shape, feeds["z"].shape
    assert (b == c, len({a, b, d}), min(a, b, d) > 1) == (True, 3, True)


def test_sizes_suit_windows_and_reshapes():
    g = om.GraphBuilder(opset=21)
    x = g.input("x", "float32", ["n", 1, "h", "w"])
    small = g.op.MaxPool(x, kernel_shape=[4, 4], strides=[4, 4], outputs=1)
    g.output(g.op.Pad(small, [0, 0, 3, 3] * 2, mode="reflect"), "y")
    g.output(g.input("z", "float32", ["k"]).reshape(-1, 6), "r")
    assert all(x.size for x in oracle.run(g.model(), **om.random_feeds(g.model())))


def test_what_is_given_is_kept_and_a_seed_repeats():
    ids = np.zeros((7, 9), np.int64)
    feeds = om.random_feeds(encoder(), feeds={"ids": ids})
    assert (feeds["keep"].shape, feeds["ids"].any()) == ((7, 9), False)
    first, again, other = (om.random_feeds(encoder(), seed=seed)["ids"] for seed in (1, 1, 2))
    assert first.tolist() == again.tolist() != other.tolist()
    with pytest.raises(om.RunError, match="'ids' has 7"):
        om.random_feeds(encoder(), {"batch": 2}, feeds={"ids": ids})
    with pytest.raises(om.BuildError, match=r"'bach'.*'batch'"):
        om.random_feeds(encoder(), {"bach": 2})


def test_an_input_that_cannot_be_told_is_named():
    with pytest.raises(om.RunError, match=r"'axes'.*Squeeze"):
        drawn("g (float[1, 2] x, int64[1] axes) => (float[2] y) { y = Squeeze(x, axes) }")
    text = "g (float[] x) => (float[] y) { y = Neg(x) }"
    with pytest.raises(om.RunError, match=r"'x'.*rank"):
        drawn(text)
    assert drawn(text, dims={"x": [2, 3]})["x"].shape == (2, 3)


@settings(max_examples=40)
@given(strategies.runnable_models())
def test_random_models_run_on_them(case):
    oracle.run(case[0], **om.random_feeds(case[0]))


@pytest.mark.corpus
def test_every_export_runs_on_them():
    for path in oracle.exports():
        for seed in range(3):
            found = oracle.run(path, **om.random_feeds(om.load(path), seed=seed))
            assert all(np.isfinite(x).all() for x in found), path


@pytest.mark.real
def test_minilm_gets_words_and_a_whole_mask(minilm):
    feeds = om.random_feeds(om.load(minilm), {"sequence_length": 500})
    assert 30_000 < feeds["input_ids"].max() < 30_522
    assert (feeds["attention_mask"].min(), feeds["token_type_ids"].max()) == (1, 1)
    assert np.isfinite(oracle.run(minilm, **feeds)[0]).all()
