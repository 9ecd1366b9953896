"""The expected versions are those of the history in onnx.proto, and not read from our tables."""

import onnx
import pytest

import onnxmodel as om
from onnxmodel.ops import ir_versions
from onnxmodel.ops.ir_versions import lowest_ir_version

CLASSES = {om.SparseTensor: 6, om.OptionalType: 8, om.SparseTensorType: 8, om.Function: 8}
FIELDS = [
    (om.Model, "training_infos", [om.TrainingInfo()], 7),
    (om.Model, "configurations", [om.DeviceConfiguration()], 11),
    (om.Graph, "quantization_annotations", [om.TensorAnnotation("x")], 5),
    (om.Function, "attribute_defaults", {"alpha": 1}, 9),
    (om.Function, "overload", "other", 10),
    (om.Function, "value_infos", [om.ValueInfo("x")], 10),
    (om.Node, "overload", "other", 10),
    (om.Node, "device_configurations", [om.NodeDeviceConfiguration()], 11),
    *(
        (cls, "metadata_props", {"key": "value"}, 10)
        for cls in (om.Graph, om.Function, om.Node, om.Tensor, om.ValueInfo)
    ),
]
LATER_DATA_TYPES = {
    4: "BFLOAT16",
    9: "FLOAT8E4M3FN FLOAT8E4M3FNUZ FLOAT8E5M2 FLOAT8E5M2FNUZ",
    10: "UINT4 INT4",
    11: "FLOAT4E2M1",
    12: "FLOAT8E8M0",
    13: "UINT2 INT2",
    14: "FLOAT6E2M3 FLOAT6E3M2",
}


def model_with(obj):
    """A model that holds one object, and otherwise only what IR version 3 had."""
    match obj:
        case om.Model():
            return obj
        case om.Graph():
            return om.Model(obj)
        case om.Function():
            return om.Model(functions=[obj])
        case om.Node():
            return om.Model(om.Graph([obj]))
        case om.ValueInfo():
            return om.Model(om.Graph(inputs=[obj]))
    return model_with(om.Node("Op", attributes={"value": obj}))


@pytest.mark.parametrize(("cls", "version"), CLASSES.items())
def test_a_class_needs_the_version_that_added_it(cls, version):
    assert lowest_ir_version(model_with(cls())) == version


@pytest.mark.parametrize(("cls", "field", "value", "version"), FIELDS)
def test_a_field_needs_the_version_that_added_it(cls, field, value, version):
    assert lowest_ir_version(model_with(cls())) < version
    assert lowest_ir_version(model_with(cls(**{field: value}))) == version


@pytest.mark.parametrize("cls", [om.Tensor, om.TensorType])
def test_a_data_type_needs_the_version_that_added_it(cls):
    expected = dict.fromkeys(onnx.TensorProto.DataType.keys(), 3)
    for version, names in LATER_DATA_TYPES.items():
        expected |= dict.fromkeys(names.split(), version)
    assert {name: lowest_ir_version(model_with(cls(name))) for name in expected} == expected


def test_every_entry_of_the_tables_is_tested():
    fields = {(cls, name) for cls, names in ir_versions.FIELD_SINCE.items() for name in names}
    assert fields == {(cls, name) for cls, name, _, _ in FIELDS}
    assert ir_versions.CLASS_SINCE.keys() == CLASSES.keys()
    assert ir_versions.NEWEST_IR == onnx.IR_VERSION


def test_an_initializer_that_is_not_an_input_needs_version_4():
    graph = om.Graph(initializers=[om.Tensor.from_numpy([1], "w")])
    assert lowest_ir_version(om.Model(graph)) == 4
    assert lowest_ir_version(om.Model(om.replace(graph, inputs=[om.ValueInfo("w")]))) == 3


@pytest.mark.parametrize("opset", [1, *range(5, 26)])
def test_an_opset_needs_the_version_that_onnx_gives_it(opset):
    expected = onnx.helper.find_min_ir_version_for([onnx.helper.make_opsetid("", opset)])
    assert lowest_ir_version(om.Model(opset_imports={"": opset})) == expected
