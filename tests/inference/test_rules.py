"""The table of rules is whole, and cases that no generated model has."""

import numpy as np
import pytest

import onnxmodel as om
from tests import oracle
from tests.inference import claims
from tests.inference.single import given, inferred_and_true, model_of


def test_a_gradient_is_like_what_it_is_taken_by():
    operands = [given("batch", 3), given(3, dtype="float64"), given(1)]
    names = {"xs": ["x0", "x1"], "zs": ["x2"], "y": "x0"}
    model = model_of("Gradient", operands, 2, "ai.onnx.preview.training", **names)
    assert list(claims.claims_of(model).values()) == [known for known, _ in operands[:2]]


def test_the_strides_of_col2im_tell_its_rank():
    lists = [given("axes", dtype="int64")] * 2
    model = model_of("Col2Im", [given("batch", 9, 4), *lists], strides=[2, 2])
    assert len(claims.claims_of(model)["y0"].shape) == 4


NO_RANK = om.TensorType("float32"), 1
NO_INTEGERS = np.zeros(0, np.int64)


@pytest.mark.parametrize(
    ("op", "operands", "attributes", "shape"),
    [
        ("Pad", [given("batch", 2), NO_INTEGERS, None, NO_INTEGERS], {}, ("batch", 2)),
        ("MaxPool", [given(1, 1, 5)], {"kernel_shape": [10], "strides": [3]}, (1, 1, 0)),
        ("MaxPool", [given(1, 1, 8)], {"kernel_shape": [10], "strides": [3]}, (1, 1, 1)),
        ("ReduceL2", [given()], {"axes": [0], "opsets": {"": 10}}, ()),
        (
            "GroupNormalization",
            [given(1, 2, 3), given(1, 2), given(1)],
            {"num_groups": 1},
            (1, 2, 3),
        ),
    ],
)
def test_what_onnxruntime_runs_has_no_clash(op, operands, attributes, shape):
    (known,) = inferred_and_true(model_of(op, operands, **attributes), operands)
    assert known.shape == shape


def test_a_flag_that_is_neither_0_nor_1_is_not_taken_for_true():
    operands = [given(2, 3)]
    model = model_of("ReduceSum", operands, keepdims=2)
    assert inferred_and_true(model, operands)[0].shape is None


def test_scales_of_unknown_length_may_be_for_the_whole_tensor():
    model = model_of("QuantizeLinear", [given(4), given("count")])
    assert claims.claims_of(model)["y0"].shape == (4,)


def test_a_slope_of_unknown_rank_may_stretch_the_data():
    model = model_of("PRelu", [given(1), NO_RANK])
    ones = np.ones((2, 1), np.float32)
    assert oracle.run(model, x0=ones[0], x1=ones)[0].shape == (2, 1)
    assert claims.claims_of(model)["y0"].shape is None


def test_a_dilated_pool_with_same_padding_has_no_size_that_holds_for_both():
    window = {"kernel_shape": [3], "strides": [2], "dilations": [2], "auto_pad": "SAME_UPPER"}
    model = model_of("AveragePool", [given(1, 1, 6)], **window)
    feeds = {"x0": np.ones((1, 1, 6), np.float32)}
    assert oracle.run(model, **feeds)[0].shape == (1, 1, 2)  # 3 by the specification
    assert claims.claims_of(model)["y0"].shape == (1, 1, "size_0")


def test_a_node_with_an_operand_too_many_is_not_computed():
    model = model_of("Add", [np.array([1]), np.array([2]), np.array([5])])
    filled = [om.Node("ConstantOfShape", [name], [f"{name}_filled"]) for name in ("y0", "x2")]
    graph = om.replace(model.graph, nodes=[*model.graph.nodes, *filled])
    found = claims.claims_of(om.replace(model, graph=graph))
    assert (found["y0_filled"].shape, found["x2_filled"].shape) == (("size_0",), (5,))
