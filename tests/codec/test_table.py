import traceback

import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st
from onnx import onnx_data_pb2, onnx_ml_pb2

import onnxmodel as om
from onnxmodel.codec.table import LAYOUTS, ROOTS
from onnxmodel.ops.ir_versions import NEWEST_IR
from onnxmodel.testing import samples, strategies


def descriptors():
    pending = [
        d for m in (onnx_ml_pb2, onnx_data_pb2) for d in m.DESCRIPTOR.message_types_by_name.values()
    ]
    for descriptor in pending:
        pending += descriptor.nested_types
    return {d.full_name.removeprefix("onnx."): d for d in pending}


def test_the_table_has_every_message_and_field_of_onnx():
    assert descriptors().keys() == LAYOUTS.keys()
    for name, descriptor in descriptors().items():
        theirs = {
            (
                f.number,
                f.name,
                f.message_type.full_name if f.message_type else f.type,
                f.is_repeated,
                f.is_packed,
                bool(f.containing_oneof),
            )
            for f in descriptor.fields
        }
        ours = {
            (
                f.number,
                f.wire_name,
                f"onnx.{f.type}" if f.is_message else f.type.value,
                f.repeated,
                f.packed,
                f.oneof,
            )
            for f in LAYOUTS[name].fields
        }
        assert ours == theirs, name


def test_the_enums_have_every_value_of_onnx():
    ours = {
        "onnx.AttributeProto.AttributeType": om.AttributeType,
        "onnx.TensorProto.DataType": om.DataType,
        "onnx.TensorProto.DataLocation": om.DataLocation,
        "onnx.SequenceProto.DataType": om.ValueKind,
        "onnx.OptionalProto.DataType": om.ValueKind,
    }
    for enum in (enum for descriptor in descriptors().values() for enum in descriptor.enum_types):
        assert {v.name: v.number for v in enum.values} == {
            c.name: c.value for c in ours[enum.full_name]
        }
    assert NEWEST_IR == onnx.IR_VERSION


@pytest.mark.parametrize(("path", "obj"), samples.every_field().items())
def test_each_sample_sets_the_field_that_it_is_named_for(path, obj):
    proto = om.to_proto(obj)
    field = path.removeprefix(proto.DESCRIPTOR.full_name.removeprefix("onnx.")).split(".")[1]
    assert field in [found.name for found, _ in proto.ListFields()]
    assert len(proto.ListFields()) == 1 + (
        isinstance(obj, om.ValueType) and path.count(".") == 2 and path.endswith("denotation")
    )


@pytest.mark.parametrize("cls", ROOTS)
@given(data=st.data())
@pytest.mark.slow
def test_merge_follows_the_official_runtime(cls, data):
    a, b = data.draw(strategies.messages(cls)), data.draw(strategies.messages(cls))
    expected = om.to_proto(a)
    expected.MergeFromString(om.dumps(b))
    assert om.dumps(om.merge(a, b)) == expected.SerializeToString()
    assert om.merge(a, b) == om.from_proto(expected)


def test_a_traceback_shows_generated_source():
    with pytest.raises(om.EncodeError) as caught:
        om.Codec.check_limits(om.Node(unknown_fields=b"\xff"))
    assert "check_unknown(unknown, layout, depth)" in "".join(traceback.format_tb(caught.tb))
