"""Inference on the operator cases that onnx generates, whose outputs are known."""

import numpy as np
import onnx
import pytest

import onnxmodel as om
from tests import oracle
from tests.inference import claims

DISPUTED = [f"test_averagepool_1d_dilations_same_{side}" for side in ("upper", "lower")]


def plain(value):
    return onnx.numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value


def as_it_is(model, feeds):
    return model


def with_constant_inputs(model, feeds):
    fixed = [x.name for x in model.graph.inputs if isinstance(x.type, om.TensorType)]
    tensors = [om.Tensor.from_numpy(feeds[name], name) for name in fixed if name in feeds]
    inputs = [x for x in model.graph.inputs if x.name not in fixed]
    graph = om.replace(
        model.graph, inputs=inputs, initializers=[*model.graph.initializers, *tensors]
    )
    return om.replace(model, graph=graph, ir_version=max(model.ir_version, 4))


def with_symbolic_inputs(model, feeds):
    def symbolic(place, info):
        if not isinstance(info.type, om.TensorType) or not info.shape:
            return info
        return om.ValueInfo(
            info.name,
            om.TensorType(info.dtype, [f"d{place}_{axis}" for axis in range(len(info.shape))]),
        )

    inputs = [symbolic(*pair) for pair in enumerate(model.graph.inputs)]
    return om.replace(model, graph=om.replace(model.graph, inputs=inputs))


def known_to_onnx(model, values):
    """The shapes that onnx infers and that the outputs bear out."""
    try:
        inferred = om.from_proto(
            onnx.shape_inference.infer_shapes(om.to_proto(model), data_prop=True)
        )
    except onnx.shape_inference.InferenceError:
        return
    for info in inferred.graph.outputs:
        value = values[info.name]
        if (
            isinstance(value, np.ndarray)
            and info.shape is not None
            and len(info.shape) == value.ndim
        ):
            yield info.name, info.shape, value.shape


def faults(case, form):
    model = claims.without_declared_shapes(om.from_proto(case.model))
    inputs, outputs = ([*map(plain, side)] for side in case.data_sets[0])
    feeds = {x.name: v for x, v in zip(model.graph.inputs, inputs, strict=False) if v is not None}
    values = {x.name: v for x, v in zip(model.graph.outputs, outputs, strict=False)}
    model = form(model, feeds)
    try:
        found = claims.claims_of(model)
    except om.BuildError as error:
        yield str(error)
        return
    given = claims.input_sizes(model, feeds)
    yield from claims.wrong_claims(found, values, given)
    if case.name in DISPUTED:
        return
    for name, theirs, true in known_to_onnx(model, values):
        ours = found[name].shape
        known = [
            axis for axis, extent in enumerate(theirs) if given.get(extent, extent) == true[axis]
        ]
        if ours is None or any(claims.is_open(ours[axis], given) for axis in known):
            yield f"onnx knows {name} to be {theirs}, and we only {ours}"


@pytest.mark.parametrize("form", [as_it_is, with_constant_inputs, with_symbolic_inputs])
@pytest.mark.slow
def test_no_claim_is_wrong_and_none_that_onnx_makes_is_missing(form):
    cases = oracle.generated_cases()
    assert [f"{case.name}: {fault}" for case in cases for fault in faults(case, form)] == []


@pytest.mark.parametrize("name", DISPUTED)
@pytest.mark.slow
def test_onnxruntime_disputes_the_shapes_that_we_leave_open(name):
    case = next(case for case in oracle.generated_cases() if case.name == name)
    (x,), (expected,) = case.data_sets[0]
    model = claims.without_declared_shapes(om.from_proto(case.model))
    assert oracle.run(model, x=x)[0].shape != expected.shape
