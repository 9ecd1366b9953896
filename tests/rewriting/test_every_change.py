"""Each change that keeps results, on old models and on calls that leave inputs out."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import onnxmodel as om
from onnxmodel.testing.strategies import runnable_models
from tests import oracle
from tests.rewriting.law import assert_close, assert_same_when_optimized, of_ir_version_3

pytestmark = pytest.mark.slow


def inlined(model, fed):
    g = om.GraphBuilder(opset=max(model.opsets[""], 13))
    inputs = {x.name: g.input(x.name, x.type) for x in model.graph.inputs if x.name in fed}
    results = g.inline(model, **inputs)
    for place, value in enumerate(results if isinstance(results, tuple) else [results]):
        g.output(value, f"y{place}")
    return g.model()


def with_a_copy_of_each_input(model, fed):
    g = om.GraphBuilder.from_model(model)
    for name in fed:
        g.replace(g[name], g.op.Identity(g[name]))
    return g.model()


CHANGES = [
    lambda model, fed: om.simplify(model),
    lambda model, fed: om.inline_functions(model),
    lambda model, fed: om.convert_opset(model, 21 if model.opsets[""] < 21 else 18),
    lambda model, fed: om.extract(model, list(fed)),
    lambda model, fed: om.set_dims(model, {name: array.shape for name, array in fed.items()}),
    lambda model, fed: om.set_weights(model, om.weights(model)),
    inlined,
    with_a_copy_of_each_input,
]


def leaves_an_input_out(drawn):
    return any(node.domain and "" in node.inputs for node in om.walk(drawn[0], om.Node))


MODELS = {
    "IR version 3": runnable_models(8).map(lambda drawn: (of_ir_version_3(drawn[0]), drawn[1])),
    "inputs left out": st.sampled_from([13, 21])
    .flatmap(runnable_models)
    .filter(leaves_an_input_out),
}


@pytest.mark.parametrize("kind", MODELS)
@settings(max_examples=settings().max_examples // 8)
@given(st.data())
def test_the_results_stay_and_no_weight_becomes_an_input(kind, data):
    model, fed = data.draw(MODELS[kind])
    model = om.infer_shapes(model)
    expected = oracle.run(model, **fed)
    for change in CHANGES:
        result = change(model, fed)
        assert om.check(result, shapes=True) == []
        session = oracle.session(result)
        assert session.get_overridable_initializers() == []
        assert_close(session.run(None, fed), expected, 1e-4)
        assert_same_when_optimized(model, result, fed)
