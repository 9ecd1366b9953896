"""How many turns a `Loop` makes, and what it stacks and grows, against runs in onnxruntime."""

import itertools
import random

import numpy as np
import pytest

import onnxmodel as om
from tests import oracle
from tests.inference import claims
from tests.texts import noise, parse

ENDLESS = 2**63 - 1


def counting_loop(first="Less(start, n)", test="Less(k2, n)", limit="far", start=0, step=1):
    """A loop with a counter `k`. It stacks `state`, adds to `grown`, and fills two lists."""
    text = f"""g (float[seq] a, float[cap] b, float[batch, 8] state, bool flag)
        => (float[] stack) {{
        sa = Shape(a)  n = Squeeze(sa)  sb = Shape(b)  m = Squeeze(sb)
        on = {first or "Identity(flag)"}
        none = SequenceEmpty()  some = SequenceConstruct(a)
        last, grown, filled, longer, stack = Loop<body = b (
            int64 i, bool go, int64 k, float[] v, seq(float[]) p, seq(float[]) q
        ) => (bool c, int64 k2, float[] v2, seq(float[]) p2, seq(float[]) q2, float[] item) {{
            k2 = Add(k, step)
            below = Less(k2, n)  capped = Less(i, m)  twice = Add(k2, k2)  square = Mul(k2, k2)
            c = {test}
            v2 = Concat<axis = 0>(v, b)
            p2 = SequenceInsert(p, state)  q2 = SequenceInsert(q, a)
            item = Neg(state)
        }}>({limit}, {"on" if first else '""'}, start, a, none, some)
        joined = ConcatFromSequence<axis = 0, new_axis = 1>(longer)
        count = SequenceLength(filled)  places = Range(zero, count, one) }}"""
    numbers = {"start": start, "step": step, "far": ENDLESS, "five": 5, "zero": 0, "one": 1}
    return parse(text, **{name: np.array(x, np.int64) for name, x in numbers.items()})


def feeds(seq, cap, flag=True):
    return {"a": noise(seq), "b": noise(cap), "state": noise(3, 8), "flag": np.array(flag)}


def shapes_borne_out(model):
    """What `infer_shapes` writes. Only for a run with no turn may that of `stack` be off."""
    model = claims.without_declared_shapes(model)
    written, sure = claims.claims_of(model), claims.sure_claims_of(model)
    run = claims.run_every_value(model)
    for fed in itertools.starmap(feeds, itertools.product((0, 1, 2, 7), (0, 1, 4), (True, False))):
        values, given = run(fed), claims.input_sizes(model, fed)
        assert claims.wrong_claims(sure, values, given) == []
        if not len(values["stack"]):
            turns = written["stack"].shape[0]
            assert claims.is_open(turns, given) or claims.evaluate(turns, given) == 0
            del values["stack"]
        assert claims.wrong_claims(written, values, given) == []
    return {name: getattr(known, "shape", None) for name, known in written.items()}


def test_a_loop_that_counts_up_to_a_size_stacks_that_many_and_keeps_its_batch():
    shapes = shapes_borne_out(counting_loop())
    assert shapes["stack"] == ("seq", "batch", 8)
    assert shapes["grown"] == ("cap*seq+seq",)
    assert (shapes["places"], shapes["joined"]) == (("seq",), ("seq+1", "seq"))


@pytest.mark.parametrize(
    ("options", "turns"),
    [
        ({"step": 2}, "(seq+1)//2"),
        ({"limit": "m"}, "min(cap,seq)"),
        ({"limit": '""'}, "seq"),
        ({"first": "Less(zero, one)"}, "max(seq,1)"),
        ({"test": "And(go, below)"}, "seq"),
        ({"first": "Less(zero, one)", "test": "Identity(go)", "limit": "m"}, "cap"),
    ],
)
def test_the_turns_are_an_expression_in_the_inputs(options, turns):
    assert shapes_borne_out(counting_loop(**options))["stack"][0] == turns


@pytest.mark.parametrize(
    "options",
    [
        {"first": "Identity(flag)"},
        {"test": "And(flag, below)"},
        {"first": None, "limit": "five"},  # here the specification ignores the body's condition
    ],
)
def test_turns_that_are_not_sure_get_a_new_symbol(options):
    turns, *item = shapes_borne_out(counting_loop(**options))["stack"]
    assert (turns.startswith("size_"), item) == (True, ["batch", 8])


@pytest.mark.slow
def test_no_run_of_a_random_loop_contradicts_a_claim():
    chance, exact = random.Random(0), 0
    comparisons = ["Less", "LessOrEqual", "Greater", "GreaterOrEqual", "Equal"]
    for _ in range(60):
        sides = [chance.choice(["k", "k2", "i", "twice", "square"]), chance.choice(["n", "m"])]
        compared = f"{chance.choice(comparisons)}({', '.join(chance.sample(sides, 2))})"
        combined = f"{chance.choice(['And', 'Or', 'Xor'])}(below, capped)"
        model = counting_loop(
            first=chance.choice(["Less(start, n)", "Less(zero, one)", "Less(m, n)", None]),
            test=chance.choice([compared, compared, combined, "Less(k2, n)"]),
            limit=chance.choice(["five", "m", "n"]),
            start=chance.choice([-2, 0, 0, 1, 6]),
            step=chance.choice([-2, -1, 0, 1, 1, 2, 3]),
        )
        exact += not claims.is_open(shapes_borne_out(model)["stack"][0], {"seq": 0, "cap": 0})
    assert exact >= 15


def test_items_as_long_as_a_growing_list_do_not_share_a_size():
    model = parse("""g (float[2] x, int64 n, bool on) => (seq(float[]) kept) {
        some = SequenceConstruct(x)  none = SequenceEmpty()
        longer, kept = Loop<body = b (int64 i, bool go, seq(float[]) p, seq(float[]) q)
            => (bool c, seq(float[]) p2, seq(float[]) q2) {
            c = Identity(go)  p2 = SequenceInsert(p, x)
            all = ConcatFromSequence<axis = 0>(p)  q2 = SequenceInsert(q, all) }>(n, on, some, none)
        }""")
    fed = {"x": noise(2), "n": np.array(3), "on": np.array(True)}
    values = claims.run_every_value(model)(fed)
    assert [len(item) for item in values["kept"]] == [2, 4, 6]
    assert claims.wrong_claims(claims.claims_of(model), values, {}) == []


def test_simplify_does_not_count_on_a_turn():
    text = """g (float[seq] a, float[batch, 8] state) => (int64[3] y, int64[1] rows) {
        sa = Shape(a)  n = Squeeze(sa)
        stack = Loop<body = b (int64 i, bool go) => (bool c, float[batch, 8] item) {
            c = Identity(go)  item = Neg(state) }>(n, "")
        y = Shape(stack)  ours = Shape<start = 1, end = 2>(stack)  theirs = Shape<end = 1>(state)
        rows = Sub(ours, theirs) }"""
    model, fed = om.infer_shapes(parse(text)), {"a": noise(0), "state": noise(3, 8)}
    for each in (model, om.simplify(model)):
        assert [x.tolist() for x in oracle.run(each, **fed)] == [[0, 0, 8], [-3]]
