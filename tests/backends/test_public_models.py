"""Models that others wrote go through every codec and come back as the same bytes."""

import onnx
import pytest
from google.protobuf import json_format

import onnxmodel as om
from tests import oracle


def assert_carried(data, cls=om.Model, official=onnx.ModelProto):
    ours, theirs = om.loads(data, "pure", type=cls), om.loads(data, "protobuf", type=cls)
    assert ours == theirs
    assert om.dumps(ours, "pure") == om.dumps(theirs, "protobuf") == data
    assert om.get_codec("pure").size(ours) == len(data)
    assert om.dumps(om.loads(om.dumps(ours, "readable"), "readable", type=cls)) == data
    assert json_format.Parse(om.dumps(ours, "json"), official()).SerializeToString() == data
    text = json_format.MessageToJson(official.FromString(data), preserving_proto_field_name=True)
    assert om.dumps(om.loads(text, "json", type=cls)) == data


@pytest.mark.slow
def test_the_generated_models():
    for case in oracle.generated_cases():
        assert_carried(case.model.SerializeToString())


@pytest.mark.corpus
def test_the_corpus():
    for path in oracle.corpus("*.onnx"):
        assert_carried(path.read_bytes())
        assert om.dumps(om.load(path)) == path.read_bytes()
    for path in oracle.corpus("*.pb"):
        assert_carried(path.read_bytes(), om.Tensor, onnx.TensorProto)


@pytest.mark.corpus
def test_the_corpus_in_protobuf_text(tmp_path):
    for path in oracle.corpus("*.textproto"):
        expected = onnx.load(path, load_external_data=False)
        assert om.dumps(om.load(path)) == expected.SerializeToString()
        om.save(om.load(path), tmp_path / "m.txtpb", external_data="keep")
        assert onnx.load(tmp_path / "m.txtpb", load_external_data=False) == expected


@pytest.mark.real
def test_the_real_models(real_path, tmp_path):
    assert_carried(real_path.read_bytes())
    om.save(om.load(real_path), tmp_path / "m.onnx")
    assert (tmp_path / "m.onnx").read_bytes() == real_path.read_bytes()
