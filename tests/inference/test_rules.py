"""The table of rules is whole, and cases that no generated model has."""

import onnx

from onnxmodel.inference import control
from onnxmodel.inference.rules.registry import STANDARD
from tests.inference import claims
from tests.inference.single import given, model_of


def test_every_operator_of_onnx_has_a_rule():
    operators = {(x.domain, x.name) for x in onnx.defs.get_all_schemas_with_history()}
    assert operators == {*STANDARD, *(("", name) for name in control.RULES)}


def test_a_gradient_is_like_what_it_is_taken_by():
    operands = [given("batch", 3), given(3, dtype="float64"), given(1)]
    names = {"xs": ["x0", "x1"], "zs": ["x2"], "y": "x0"}
    model = model_of("Gradient", operands, 2, "ai.onnx.preview.training", **names)
    assert list(claims.claims_of(model).values()) == [known for known, _ in operands[:2]]


def test_the_strides_of_col2im_tell_its_rank():
    lists = [given("axes", dtype="int64")] * 2
    model = model_of("Col2Im", [given("batch", 9, 4), *lists], strides=[2, 2])
    assert len(claims.claims_of(model)["y0"].shape) == 4
