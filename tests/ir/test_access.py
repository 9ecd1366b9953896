"""The short ways to what most programs ask of a model."""

import numpy as np
import pytest

import onnxmodel as om


def test_opsets_name_the_standard_domain_one_way():
    assert om.Model(opset_imports={"ai.onnx": 21, "mine": 1}).opsets == {"": 21, "mine": 1}
    assert [om.Model(ir_version=version).opsets for version in (0, 2, 3)] == [{}, {"": 1}, {}]


@pytest.mark.parametrize(
    ("declared", "dtype", "shape"),
    [
        (om.TensorType("float32", ["n", 4]), om.DataType.FLOAT, ("n", 4)),
        (om.SparseTensorType("int8", []), om.DataType.INT8, ()),
        (om.TensorType(), None, None),
        (om.SequenceType(om.TensorType("float32", [1])), None, None),
        (None, None, None),
    ],
)
def test_a_value_info_gives_its_dtype_and_shape(declared, dtype, shape):
    info = om.ValueInfo("x", declared)
    assert info.dtype is dtype
    assert info.shape == shape


def test_with_attributes_sets_adds_and_removes():
    node = om.Node("Op", attributes={"a": 0.5, "b": 1, "c": [1], "d": "kept"}, domain="")
    changed = node.with_attributes(self=2, c=[], b=None, a=1, absent=None)
    expected = [("a", 1.0), ("c", [], "ints"), ("d", "kept"), ("self", 2)]
    attributes = [om.Attribute(*arguments) for arguments in expected]
    assert om.dumps(changed) == om.dumps(om.Node("Op", attributes=attributes, domain=""))
    assert changed.attributes[2] is node.attributes[3]


def test_with_attributes_puts_a_value_in_place_of_a_reference():
    reference = om.Attribute("a", type="float", ref_attr_name="alpha", doc_string="slope")
    node = om.Node("Op", attributes=[reference])
    assert node.with_attributes(a=2).attributes == (om.Attribute("a", 2.0, doc_string="slope"),)
    assert node.with_attributes(a=om.Attribute("", 2)).attributes == (om.Attribute("a", 2),)
    with pytest.raises(ValueError, match="attribute 'b'"):
        node.with_attributes(b=[])


@pytest.mark.parametrize("dtype", list(om.DataType)[1:], ids=str)
def test_a_data_type_equals_its_own_spellings_only(dtype):
    for other in list(om.DataType)[1:]:
        numpy = other.numpy()
        for spelling in (other, int(other), np.int32(other), str(other), other.name, numpy.type):
            assert (dtype == spelling) == (spelling == dtype) == (other is dtype)
            assert (dtype != spelling) == (spelling != dtype) == (other is not dtype)
        assert (dtype == numpy) == (numpy == dtype) == (other is dtype)


@pytest.mark.parametrize("other", ["flaot32", "", None, om.Node, np.floating, np.dtype("M8"), [1]])
def test_a_data_type_differs_from_what_is_no_data_type(other):
    assert all(dtype != other for dtype in om.DataType)
    assert other not in list(om.DataType)


def test_a_data_type_is_found_in_a_dict_by_its_code():
    assert {1: "found"}[om.DataType.FLOAT] == {om.DataType.FLOAT: "found"}[1]
    assert {om.DataType(99): "found"}[om.DataType(99)] == "found"
