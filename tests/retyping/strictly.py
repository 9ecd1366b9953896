"""Running a converted model so that every node really rounds to its type."""

import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator

import onnxmodel as om
from tests import oracle


def half(model, **options):
    return om.convert_dtype(model, "float32", "float16", **options)


def count(model, op_type):
    return sum(node.op_type == op_type for node in om.walk(model, om.Node))


def dtypes(model, op_type):
    """The type of the first output of each such node of the main graph."""
    graph = om.infer_shapes(model).graph
    known = {info.name: str(info.dtype) for info in (*graph.value_infos, *graph.outputs)}
    return [known[node.outputs[0]] for node in graph.nodes if node.op_type == op_type]


def assert_valid(model):
    onnx.checker.check_model(om.dumps(model), full_check=True)
    assert om.check(model) == []


def assert_close(found, expected, tolerance):
    if isinstance(expected, list):
        for pair in zip(found, expected, strict=True):
            assert_close(*pair, tolerance)
    elif expected is not None and expected.dtype.kind == "f":
        assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
        scale = np.abs(expected[np.isfinite(expected)]).max(initial=0)
        np.testing.assert_allclose(found, expected, atol=tolerance * scale + 1e-30, rtol=0)
    else:
        np.testing.assert_array_equal(found, expected)


def assert_agrees(before, after, feeds, tolerance=0.01, reference=True):
    """onnxruntime's CPU computes most float16 nodes in float32. onnx's reference does not."""
    assert_valid(after)
    expected = oracle.run(before, **feeds)
    for optimized in (False, True):
        assert_close(oracle.session(after, optimized).run(None, feeds), expected, tolerance)
    if reference:
        with np.errstate(all="ignore"):
            found = ReferenceEvaluator(om.to_proto(after)).run(None, feeds)
        assert_close([np.asarray(x) for x in found], expected, tolerance)
