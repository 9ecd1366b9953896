"""`convert_opset` on generated, public and real models, against onnxruntime."""

import numpy as np
import onnx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import onnxmodel as om
from onnxmodel.inference.definitions import Trait
from onnxmodel.ops.opsets import newest_opset
from onnxmodel.testing import strategies
from tests import oracle
from tests.feeds import SIZES, any_feeds, feeds_for
from tests.operator_table.entries import TABLE
from tests.rewriting.law import (
    RUNTIME_ERRORS,
    assert_close,
    assert_lawful,
    assert_same_when_optimized,
)

NEWEST_TO_RUN = 25


def outputs_if_it_runs(model, feeds):
    try:
        return oracle.run(model, **feeds)
    except (*RUNTIME_ERRORS, RuntimeError, ValueError, TypeError):
        return None


def draws(node):
    found = TABLE.newest("", node.op_type)
    return (
        found
        and Trait.RANDOM in found.traits
        and (node.op_type != "Dropout" or len(node.inputs) > 2)
    )


def with_standard_scores(model, outputs):
    """In Attention's scores, onnxruntime has the lowest float where the standard has -inf."""
    if outputs is None or [node.op_type for node in model.graph.nodes] != ["Attention"]:
        return outputs
    return [np.where(array == np.finfo(array.dtype).min, -np.inf, array) for array in outputs]


def compare(model, feeds, targets, optimizes=False):
    """Follow a chain of opsets for as long as it has a form, and count the runs compared."""
    is_random = any(map(draws, om.walk(model, om.Node)))
    expected, runs = None if is_random else outputs_if_it_runs(model, feeds), 0
    expected, is_sound = with_standard_scores(model, expected), not om.check(model)
    for target in targets:
        try:
            result = om.convert_opset(model, target)
        except om.BuildError:
            if 7 <= model.opsets.get("", 0) < target:
                raise
            continue
        assert not is_sound or om.check(result) == [], target
        source, model = model, result
        if expected is not None and target <= NEWEST_TO_RUN:
            try:
                found = oracle.run(result, **feeds)
            except oracle.onnxruntime.capi.onnxruntime_pybind11_state.NotImplemented:
                continue  # it lacks many of the types that old opsets allow
            assert_close(found, expected, 2e-3 if "float16" in str(model.graph.inputs) else 1e-4)
            if optimizes and outputs_if_it_runs(source, feeds) is not None:
                assert_same_when_optimized(source, result, feeds)
            runs += 1
    return runs


def as_constants(case):
    """A generated case whose inputs, but for the first, are initializers."""
    model = om.from_proto(case.model)
    arrays = dict(zip((x.name for x in model.graph.inputs), case.data_sets[0][0], strict=False))
    if not arrays or not all(isinstance(a, np.ndarray | np.generic) for a in arrays.values()):
        return model, arrays
    first, *rest = arrays
    tensors = [om.Tensor.from_numpy(np.asarray(arrays[name]), name) for name in rest]
    graph = om.replace(model.graph, inputs=model.graph.inputs[:1], initializers=tensors)
    model = om.replace(model, graph=graph, ir_version=max(model.ir_version, 4))
    return model, {first: np.asarray(arrays[first])}


@pytest.mark.slow
def test_generated_cases_go_down_and_up_again():
    runs, failures = 0, {}
    for case in oracle.generated_cases():
        if "_expanded" not in case.name:
            try:
                runs += compare(*as_constants(case), [17, 12, 10, 7, 21, newest_opset("")])
            except (AssertionError, om.BuildError, *RUNTIME_ERRORS) as error:
                failures[case.name] = " ".join(str(error).split())[:230]
    assert not failures, "\n".join(f"{name}: {why}" for name, why in failures.items())
    assert runs > 2000


@pytest.mark.parametrize("opset", [13, 21])
@settings(max_examples=settings().max_examples // 5)
@given(data=st.data())
def test_random_models_go_down_and_up_again(opset, data):
    model, feeds = data.draw(strategies.runnable_models(opset))
    runs = compare(model, feeds, [22, 17, 12, 10, 7, 21], optimizes=True)
    assert runs or any(map(draws, om.walk(model, om.Node)))


@pytest.mark.slow
@pytest.mark.corpus
def test_the_corpus_goes_up():
    runs, failures = 0, {}
    for path in oracle.corpus("*.onnx"):
        try:
            onnx.checker.check_model(path)
            model = om.load(path)
            model = om.loads(om.dumps(model, external_data=False))
            feeds = any_feeds(model, 2)
        except Exception:  # the corpus has broken files too
            continue
        if 7 <= model.opsets.get("", 0) <= 21 and not om.check(model, shapes=True):
            try:
                runs += compare(model, feeds, [21, 13, 11])
            except (AssertionError, om.BuildError, *RUNTIME_ERRORS) as error:
                failures[path.name] = " ".join(str(error).split())[:230]
    assert not failures, "\n".join(f"{name}: {why}" for name, why in failures.items())
    assert runs > 50


@pytest.mark.slow
@pytest.mark.real
def test_real_models_go_up(real_path):
    model = om.load(real_path)
    result = om.convert_opset(model, 21)
    assert om.check(result) == om.check(model)
    if "Kokoro" not in str(real_path):  # which draws random numbers
        assert_lawful(model, result, feeds_for(model, SIZES[1]), tolerance=1e-4)
