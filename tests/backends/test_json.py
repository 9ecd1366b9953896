import base64
import json
import math

import numpy as np
import onnx
import pytest
from google.protobuf import json_format
from hypothesis import given

import onnxmodel as om
from onnxmodel.testing import strategies
from tests import models

LARGEST = 3.4028234663852886e38


def read(text, cls=om.Model):
    return om.loads(text, "json", type=cls)


@given(strategies.messages(plain=True))
def test_onnx_reads_our_json_as_the_same_message(obj):
    official = type(om.to_proto(obj))
    assert json_format.Parse(om.dumps(obj, "json"), official()).SerializeToString() == om.dumps(obj)


@given(strategies.messages(plain=True))
def test_we_read_the_json_of_onnx_in_each_of_its_spellings(obj):
    for options in ({}, {"preserving_proto_field_name": True, "use_integers_for_enums": True}):
        text = json_format.MessageToJson(om.to_proto(obj), **options)
        assert om.dumps(read(text, type(obj))) == om.dumps(obj)


@pytest.mark.parametrize(
    "value", [LARGEST, math.nan, math.inf, -math.inf, -0.0, 2**63 - 1, 7.038531e-26]
)
def test_extreme_numbers_come_back_from_valid_json(value):
    attribute = om.Attribute("a", value)
    text = om.dumps(attribute, "json")
    json.loads(text, parse_constant=pytest.fail)
    assert read(text, om.Attribute) == attribute
    assert om.from_proto(json_format.Parse(text, onnx.AttributeProto())) == attribute


@pytest.mark.parametrize(
    "text",
    [
        '{"dims": ["2"], "data_type": 1, "raw_data": "AAAAAP/7AAA="}',
        '{"dims": [2], "dataType": "FLOAT", "rawData": "AAAAAP_7AAA", "segment": null}',
        '{"dims": [2.0], "data_type": "1", "raw_data": "AAAAAP\\/7AAA=", "data_location": 0}',
        '{"dims": ["2e0"], "data_type": 1, "raw_data": "AAAAAP/7AAA=", "dataLocation": "DEFAULT"}',
    ],
)
def test_other_spellings_give_the_same_tensor(text):
    assert read(text, om.Tensor) == om.Tensor("float32", [2], raw_data=b"\0\0\0\0\xff\xfb\0\0")


def test_negative_zero_as_javascript_writes_it_keeps_its_sign():
    assert read('{"f": -0, "type": "FLOAT"}', om.Attribute) == om.Attribute("", -0.0)


@pytest.mark.parametrize("codec", ["json", "readable"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
def test_a_file_as_windows_saves_it_is_the_same_model(codec, encoding, tmp_path):
    model = om.replace(models.adder(size=100_000), doc_string="é")
    text = om.dumps(model, codec).decode().replace("\n", "\r\n")
    (tmp_path / "M.JSON").write_bytes(text.encode(encoding))
    assert om.load(tmp_path / "M.JSON") == model


@pytest.mark.parametrize(
    ("text", "path", "cause"),
    [
        ("[]", "", "expected an object, found a list"),
        ('{"graph": {"node": [{}, {"op_typ": "A"}]}}', "graph.nodes[1]", "did you mean 'op_type'"),
        ('{"graph": {"name": "a", "name": "b"}}', "graph", "'name' is given twice"),
        ('{"irVersion": 1, "ir_version": 1}', "", "given twice"),
        ('{"graph": {"node": [{"input": ["a", 1]}]}}', "graph.nodes[0].inputs[1]", "a string"),
        ('{"graph": {"node": {}}}', "graph.nodes", "a list"),
        ('{"ir_version": 1.5}', "ir_version", "an integer"),
        ('{"ir_version": true}', "ir_version", "an integer"),
        ('{"ir_version": ' + "9" * 5000 + "}", "ir_version", "an integer"),
        (
            '{"graph": {"initializer": [{"raw_data": "@"}]}}',
            "graph.initializers[0].raw_data",
            "base64",
        ),
        (
            '{"graph": {"initializer": [{"float_data": [1e39]}]}}',
            "graph.initializers[0].float_data[0]",
            "too large",
        ),
        (
            '{"graph": {"input": [{"type": {"map_type": {}, "tensor_type": {}}}]}}',
            "graph.inputs[0].type",
            "only one",
        ),
        ('{"graph":\n {,}}', "", "line 2, column 3"),
    ],
)
def test_a_mistake_is_reported_with_its_path(text, path, cause):
    with pytest.raises(om.DecodeError, match=cause) as caught:
        read(text)
    assert caught.value.path == path


def test_text_that_looks_like_weights_is_left_alone():
    data = bytes(range(256)) * 40
    tensor = om.Tensor(
        "uint8", [len(data)], raw_data=data, doc_string='"raw_data": "' + "A" * 8000 + '"'
    )
    text = om.dumps(tensor, "json")
    assert read(text, om.Tensor) == read(text.replace(b"/", b"\\/"), om.Tensor) == tensor
    assert base64.b64decode(json.loads(text)["raw_data"]) == data


def test_text_that_is_not_utf8_is_warned_of_and_stays_distinct():
    with pytest.warns(om.LossWarning, match="not UTF-8, at inputs"):
        text = om.dumps(om.Node(inputs=["\udcfe", "\udcff"]), "json")
    assert json_format.Parse(text, onnx.NodeProto()).input == ["\\xfe", "\\xff"]


@pytest.mark.parametrize("codec", ["json", "textproto", "onnxtxt"])
def test_a_loss_is_reported_at_the_line_that_asked_for_it(codec, tmp_path):
    model = om.Model(om.Graph(), unknown_fields=b"\xf8\x07\x01")
    with pytest.warns(om.LossWarning) as on_dumping:
        om.dumps(model, codec)
    with pytest.warns(om.LossWarning) as on_saving:
        om.save(model, tmp_path / "model", codec)
    assert {warning.filename for warning in (*on_dumping, *on_saving)} == {__file__}


def float_samples():
    rng = np.random.default_rng(0)
    tens = np.array([10.0**power for power in range(-44, 38)], np.float32)
    any_bits = rng.integers(0, 2**32, 5000, np.uint32).view(np.float32)
    return {
        "any bits": any_bits[abs(any_bits) < 1e30],
        "near a power of ten": (tens.view("i")[:, None] + np.arange(-3, 4, dtype="i")).view("f"),
        "ties": np.arange(-3000, 3000, dtype=np.float32) / 4096 * -1,
        "weights": rng.standard_normal(5000, np.float32),
        "not finite": np.array([0.1, math.inf, math.nan, LARGEST] * 50, np.float32),
    }


@pytest.mark.parametrize("kind", float_samples())
def test_a_long_list_of_floats_is_spelled_as_each_is_alone(kind):
    def spelled(values):
        tensor = om.Tensor("float32", [len(values)], float_data=values)
        return json.loads(om.dumps(tensor, "json"), parse_float=str)["float_data"]

    values = float_samples()[kind].reshape(-1)
    found = spelled(values)
    assert found == [spelled(values[at : at + 1])[0] for at in range(len(values))]
    assert np.array(found, np.float64).astype(np.float32).tobytes() == values.tobytes()
