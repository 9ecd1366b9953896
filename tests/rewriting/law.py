"""The law of rewriting, with onnxruntime as the oracle."""

import collections

import numpy as np

import onnxmodel as om
from onnxmodel.rewriting.simplifying.size_budget import stored_size
from tests import oracle

# onnxruntime gives an error of its own class for each kind of fault.
RUNTIME_ERRORS = tuple(
    error
    for error in vars(oracle.onnxruntime.capi.onnxruntime_pybind11_state).values()
    if isinstance(error, type) and issubclass(error, Exception)
)


def counts(model):
    return collections.Counter(
        n.op_type for n in om.walk(model, om.Node) if n.op_type != "Constant"
    )


def assert_close(found, expected, tolerance):
    if isinstance(expected, list):
        assert len(found) == len(expected)
        for pair in zip(found, expected, strict=True):
            assert_close(*pair, tolerance)
    elif isinstance(expected, np.ndarray) and expected.dtype.kind == "f":
        scale = np.abs(expected[np.isfinite(expected)]).max(initial=1)
        assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
        np.testing.assert_allclose(found, expected, rtol=tolerance, atol=tolerance * scale)
    else:
        assert np.shape(found) == np.shape(expected)
        np.testing.assert_equal(found, expected)


def fed_inputs(model):
    constants = {tensor.name for tensor in model.graph.initializers}
    return tuple(info for info in model.graph.inputs if info.name not in constants)


def of_ir_version_3(model):
    """As exporters wrote it then, with each weight among the inputs."""
    ports = [
        om.ValueInfo(t.name, om.TensorType(t.dtype, t.shape)) for t in om.weights(model).values()
    ]
    graph = om.replace(model.graph, inputs=[*model.graph.inputs, *ports])
    return om.replace(model, graph=graph, ir_version=3)


def assert_lawful(before, after, *runs, tolerance=1e-5):
    assert om.check(before) or om.check(after) == []
    inputs = before.graph.inputs
    if before.ir_version < 4 <= after.ir_version:  # they were listed, but could not be fed
        inputs = fed_inputs(before)
    if after.ir_version < 4:  # the listed weights follow the weights
        assert fed_inputs(after) == fed_inputs(before)
        listed = {info.name for info in after.graph.inputs}
        assert after is before or listed >= {tensor.name for tensor in after.graph.initializers}
    else:
        assert after.graph.inputs == inputs
    assert after.graph.outputs == before.graph.outputs
    if runs and after is not before:
        old, new = (
            oracle.session(om.loads(om.dumps(m, external_data=False))) for m in (before, after)
        )
        for feeds in runs:
            assert_close(new.run(None, feeds), old.run(None, feeds), tolerance)


def assert_same_when_optimized(before, after, *runs, tolerance=1e-4):
    """onnxruntime's optimizations trust declared shapes, which a plain run overlooks.

    A run in which they fail on the source, or change its results, says nothing of the edit.
    """
    for feeds in runs if after is not before else ():
        expected = oracle.run(before, **feeds)
        try:
            assert_close(oracle.session(before, True).run(None, feeds), expected, tolerance)
        except (AssertionError, *RUNTIME_ERRORS):
            continue
        assert_close(oracle.session(after, True).run(None, feeds), expected, tolerance)


def simplified(model, *runs, tolerance=1e-5, **options):
    """The simplified model, once all that `simplify` promises has been seen to hold."""
    result = om.simplify(model, **options)
    assert_lawful(model, result, *runs, tolerance=tolerance)
    assert (result.opset_imports, result.ir_version) == (model.opset_imports, model.ir_version)
    assert stored_size(result) <= stored_size(model) + options.pop("grow", 0)
    assert om.simplify(result, **options) is result
    return result
