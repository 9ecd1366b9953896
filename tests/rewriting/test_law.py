"""The law of rewriting, on random, generated and public models."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import onnxmodel as om
from onnxmodel.inference import kernels
from onnxmodel.inference.model_typing import type_model
from onnxmodel.inference.node_site import Site, UnknownError
from onnxmodel.testing.strategies import runnable_models
from tests import feeds, oracle
from tests.edit import scoped_graphs
from tests.inference import claims
from tests.inference.test_generated import plain, with_constant_inputs
from tests.operator_table.entries import TABLE
from tests.rewriting.law import (
    assert_close,
    assert_lawful,
    assert_same_when_optimized,
    counts,
    simplified,
)

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("opset", [9, 13, 21])
@settings(max_examples=settings().max_examples // 2)
@given(st.data())
def test_random_models(opset, data):
    model, fed = data.draw(runnable_models(opset))
    runs = [fed, feeds.any_feeds(model, 1), feeds.any_feeds(model, 4)]
    assert_lawful(model, inlined := om.inline_functions(model), *runs)
    result = simplified(model, *runs, tolerance=1e-4)
    assert om.check(result, shapes=True) == []
    assert_same_when_optimized(model, result, *runs)
    fixed = om.infer_shapes(om.set_dims(inlined, claims.input_sizes(model, fed)))
    assert_same_when_optimized(fixed, simplified(fixed, fed, tolerance=1e-4), fed)


REWRITES = [
    (lambda op, a, b: a + b, lambda op, a, b: op.Identity(b + a)),
    (lambda op, a, b: a * b, lambda op, a, b: op.Identity(b) * a),
    (lambda op, x: op.Identity(x), lambda op, x: x),
    (lambda op, x: op.Relu(x), lambda op, x: op.Relu(op.Relu(x))),
    (lambda op, x, s: op.Reshape(x, s), lambda op, x, s: op.Reshape(op.Identity(x), s)),
]


@pytest.mark.parametrize("opset", [9, 21])
@settings(max_examples=settings().max_examples // 2)
@given(st.data())
def test_random_models_are_rewritten(opset, data):
    model, fed = data.draw(runnable_models(opset))
    result = model = om.infer_shapes(model)
    for pattern, replacement in REWRITES:
        result = om.rewrite(result, pattern, replacement)
    runs = [fed, feeds.any_feeds(model, 4)]
    assert_lawful(model, result, *runs)
    assert_same_when_optimized(model, result, *runs)


@pytest.mark.parametrize("seed", range(15))
def test_graphs_that_shadow_names(seed):
    model, fed = scoped_graphs.scoped_case(seed).model, scoped_graphs.feeds(seed)
    simplified(model, fed)

    def settled(node):
        return om.Node("Constant", [], node.outputs, {"value": np.array(seed % 2 == 0)})

    known = om.transform(model, om.Node, lambda n: settled(n) if n.op_type == "Less" else n)
    assert "If" not in counts(simplified(known, fed))
    swapped = om.rewrite(model, lambda op, a, b: a - b, lambda op, a, b: a + b * -1)
    assert_lawful(model, swapped, fed)
    assert "Sub" not in counts(swapped)


def generated():
    """Each case with its inputs, and the same with those as constants."""
    for case in oracle.generated_cases():
        model = om.from_proto(case.model)
        inputs, outputs = ([*map(plain, side)] for side in case.data_sets[0])
        fed = {x.name: v for x, v in zip(model.graph.inputs, inputs, strict=False) if v is not None}
        yield case.name, model, with_constant_inputs(model, fed), fed, outputs


def test_the_kernels_give_the_outputs_of_the_generated_cases():
    newest = {name: TABLE.newest("", name) for name in TABLE.names("")}
    computed, with_kernels = set(), {name for name, x in newest.items() if x.kernel or x.rounding}
    for name, _, model, _, outputs in generated():
        node, *others = model.graph.nodes
        if others or node.domain or node.op_type not in with_kernels:
            continue
        context = type_model(model, TABLE, trusts_declared=False)
        site = Site(context, node, context.definition(node), [*map(context.fact, node.inputs)])
        results = [*map(context.fact, node.outputs)]
        if not all(fact.tensor and fact.dtype.bits for fact in site.facts if fact.type):
            continue
        if not all(
            fact.shape is not None and set(map(type, fact.shape)) <= {int} for fact in results
        ):
            continue
        for may_round in (False, True):
            try:
                found = kernels.compute(
                    site, [x.constant() for x in site.facts], results, may_round
                )
            except UnknownError:
                continue
            computed.add(node.op_type)
            for array, expected in zip(found, outputs, strict=True):
                assert array.dtype == expected.dtype, name
                assert_close(array, np.asarray(expected), 2e-3 if array.itemsize == 2 else 1e-5)
    assert computed >= with_kernels - {"CastLike"}


def runs_in_onnxruntime(model, fed):
    try:
        oracle.run(model, **fed)
    except Exception:  # it lacks the operator, the type or the opset
        return False
    return True


def is_random(model):
    return any(
        "Random" in op or op in ("Bernoulli", "Dropout", "Multinomial") for op in counts(model)
    )


def test_the_generated_models():
    changed = 0
    for name, model, fixed, fed, _ in generated():
        for each in (model, fixed):
            given_feeds = {x.name: fed[x.name] for x in each.graph.inputs if x.name in fed}
            if om.simplify(each) is not each and not is_random(each):
                runs = [given_feeds] if runs_in_onnxruntime(each, given_feeds) else []
                changed += len(runs)
                try:
                    simplified(each, *runs, tolerance=2e-3)
                except AssertionError as error:
                    raise AssertionError(name) from error
    assert changed > 500


@pytest.mark.corpus
def test_the_corpus():
    for path in oracle.corpus("*.onnx"):
        model = om.load(path)
        if om.check(model) or is_random(model):
            continue
        whole = om.loads(om.dumps(model, external_data=False))
        attempts = (feeds.any_feeds(model, size) for size in (1, 3))
        runs = [fed for fed in attempts if runs_in_onnxruntime(whole, fed)]
        try:
            assert_lawful(model, om.inline_functions(model), *runs)
            simplified(model, *runs, tolerance=1e-3)
        except Exception as error:
            raise AssertionError(path.name) from error


def nodes_left(path):
    model = om.load(path)
    runs = [feeds.feeds_for(model, sizes) for sizes in feeds.SIZES]
    return counts(simplified(model, *runs, tolerance=1e-4)).total()


@pytest.mark.corpus
def test_the_exports_have_few_nodes_left():
    assert sum(map(nodes_left, oracle.corpus("exports/*.onnx"))) <= 948


@pytest.mark.corpus
def test_the_awkward_exports_have_few_nodes_left():
    paths = [path for path in oracle.exports() if path.parent.name == "awkward"]
    if not paths:
        pytest.skip("they do not lie beside the corpus")
    assert sum(counts(simplified(om.load(path))).total() for path in paths) <= 746


@pytest.mark.real
@pytest.mark.parametrize(
    ("name", "most"),
    [
        ("MiniLM", 323),
        ("MiniLM-quantized", 458),
        ("Piper", 1669),
        ("Kokoro", 2010),
        ("Kokoro-quantized", 3150),
    ],
)
def test_the_real_models_have_few_nodes_left(name, most):
    assert nodes_left(oracle.real_model(name)) <= most
