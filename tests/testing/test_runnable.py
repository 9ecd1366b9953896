"""Random models that run, and our own inference and edits on them."""

import numpy as np
import pytest
from hypothesis import find, given, settings
from hypothesis import strategies as st

import onnxmodel as om
from onnxmodel.testing.strategies import runnable_models
from tests import feeds, oracle
from tests.inference import claims

pytestmark = pytest.mark.slow
FEW = settings(max_examples=settings().max_examples // 3)


def operators(model):
    return {node.op_type for node in om.walk(model, om.Node) if not node.domain}


def test_a_few_hundred_draws_run_and_reach_far():
    seen, features = set(), set()

    @settings(max_examples=2 * settings().max_examples)
    @given(runnable_models())
    def run(case):
        model, fed = case
        assert om.check(model, shapes=True) == []
        assert all(np.isfinite(result).all() for result in oracle.checked_run(model, **fed))
        seen.update(operators(model))
        features.update(["function"] * len(model.functions), *(x.shape for x in model.graph.inputs))

    run()
    assert len(seen) >= 80
    assert {"If", "Loop", "Shape", "Constant"} <= seen
    assert {"function", "batch"} <= features


@pytest.mark.parametrize("opset", [7, 9, 10, 11, 13, 18, 24])
@FEW
@given(st.data())
def test_every_claim_holds_at_other_opsets_and_sizes(opset, data):
    model, fed = data.draw(runnable_models(opset))
    assert (om.check(model, shapes=True), model.opsets[""]) == ([], opset)
    bare = claims.without_declared_shapes(model)
    found, run = claims.claims_of(bare), claims.run_every_value(bare)
    for given_feeds in (fed, feeds.any_feeds(model, 1), feeds.any_feeds(model, 5)):
        sizes = claims.input_sizes(model, given_feeds)
        assert claims.wrong_claims(found, run(given_feeds), sizes) == []


@FEW
@given(runnable_models(), st.randoms(use_true_random=False))
def test_edits_keep_the_results(case, rng):
    model, fed = case
    expected, graph = oracle.run(model, **fed), model.graph
    shuffled = om.replace(graph, nodes=rng.sample(graph.nodes, len(graph.nodes)))
    g = om.GraphBuilder()
    results = g.inline(model, *(g.input(x.name, x.type) for x in graph.inputs))
    for result in results if isinstance(results, tuple) else [results]:
        g.output(result, f"out{len(g.graph().outputs)}")
    sizes = claims.input_sizes(model, fed)
    edited = [
        om.sort(om.replace(model, graph=shuffled)),
        om.prune(model),
        om.rename(model, {"y0": "renamed"}),
        om.infer_shapes(model),
        om.set_dims(model, sizes),
        om.extract(model, outputs=[x.name for x in graph.outputs]),
        g.model(),
    ]
    for other in edited:
        used = {x.name: fed[x.name] for x in other.graph.inputs}
        assert om.check(other, shapes=True) == []
        np.testing.assert_equal(oracle.run(other, **used), expected)


@pytest.mark.parametrize("ops", [["Relu"], ["Conv", "Add"], ["If", "Loop", "Neg"]])
@FEW
@given(st.data())
def test_only_the_operators_that_are_named_are_used(ops, data):
    model, fed = data.draw(runnable_models(ops=ops))
    assert operators(model) <= {*ops, "Identity"}
    assert len(oracle.run(model, **fed)) == len(model.graph.outputs)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"opset": 6}, "from 7"),
        ({"ops": ["Rleu"]}, "did you mean 'Relu'"),
        ({"ops": ["Gelu"], "opset": 13}, "opset 13"),
        ({"ops": ["Range"]}, "Shape"),
        ({"ops": []}, "at least one"),
    ],
)
def test_what_cannot_be_made_is_refused_at_once(options, cause):
    with pytest.raises(ValueError, match=cause):
        runnable_models(**options)


@pytest.mark.parametrize("wanted", [{"Softmax"}, {"Transpose", "MatMul"}])
def test_a_failure_shrinks_to_a_few_nodes(wanted):
    found = settings(max_examples=2000, database=None)
    model, _ = find(runnable_models(), lambda case: wanted <= operators(case[0]), settings=found)
    assert len(list(om.walk(model, om.Node))) <= 4
