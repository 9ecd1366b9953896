"""Faults that users met when reading and writing with other libraries."""

import io
import re

import numpy as np
import onnx
import pytest

import onnxmodel as om
from onnxmodel.testing import samples
from tests import models
from tests.backends.wire_bytes import delimited

LFS = b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"a" * 64 + b"\nsize 9\n"


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (LFS, "Git LFS pointer"),
        (b"<!DOCTYPE html><html><body>404</body></html>", "HTML"),
        (b"\n  <html lang=en>" + b"Not found " * 20, "HTML"),
        (b"PK\x03\x04" + bytes(30), "zip"),
        (b"", "empty"),
    ],
)
def test_a_file_that_is_something_else_is_called_that(data, cause, any_codec, tmp_path):
    (tmp_path / "m.onnx").write_bytes(data)
    for file in (tmp_path / "m.onnx", io.BytesIO(data)):
        with pytest.raises(om.DecodeError, match=cause):
            om.load(file)


@pytest.mark.parametrize("codec", ["pure", "protobuf", "json", "readable"])
@pytest.mark.parametrize("size", [100, 100_000])
def test_a_download_cut_short_is_called_truncated(codec, size, tmp_path):
    data = om.dumps(models.adder(size=size), codec)
    (tmp_path / "m").write_bytes(data[: len(data) * 3 // 4])
    with pytest.raises(om.DecodeError, match="truncated"):
        om.load(tmp_path / "m", codec)


def test_only_a_model_may_not_be_empty():
    assert om.load(io.BytesIO(), type=om.Node) == om.Node()
    assert om.loads(b"") == om.Model()


def test_an_error_gives_the_path_and_the_offset():
    data = delimited(7, delimited(1, b"") * 12 + delimited(1, delimited(5, b"\x0a\x01a\x07\x00")))
    with pytest.raises(om.DecodeError) as caught:
        om.loads(data)
    assert (caught.value.path, caught.value.offset) == (
        "graph.nodes[12].attributes[0]",
        len(data) - 2,
    )


def test_too_many_nested_ifs_are_refused_both_ways(any_codec):
    onnx.ModelProto.FromString(om.dumps(samples.nested_ifs(31), "pure"))
    for count in (32, 2000):
        with pytest.raises(om.EncodeError, match="nested more than 100"):
            om.dumps(samples.nested_ifs(count), external_data=False)


@pytest.mark.parametrize("count", [101, 5000])
@pytest.mark.parametrize(
    ("codec", "head", "opening", "closing", "tail"),
    [
        ("json", "{", '"optional_value": {', "}", "}"),
        ("readable", '{"format": "onnxmodel/1", ', '"optional": {', "}", "}"),
        ("textproto", "", "optional_value {", "}", ""),
    ],
)
def test_text_that_is_too_deep_is_refused(codec, head, opening, closing, tail, count):
    om.loads(head + opening * 100 + closing * 100 + tail, codec, type=om.OptionalValue)
    with pytest.raises(om.DecodeError, match="nested more than 100"):
        om.loads(head + opening * count + closing * count + tail, codec, type=om.OptionalValue)


@pytest.mark.parametrize("codec", ["pure", "protobuf", "readable", "textproto"])
def test_bytes_that_are_not_utf8_are_kept(codec):
    data = (
        delimited(5, b"\x22\x01\xff\xa0\x01\x03")
        + delimited(5, b"\x4a\x01\xff\xa0\x01\x08")
        + b"\x32\x01\xff"
    )
    node = om.loads(om.dumps(om.loads(data, type=om.Node), codec), codec, type=om.Node)
    assert node.doc_string.encode("utf-8", "surrogateescape") == b"\xff"
    assert om.dumps(node) == data


def test_five_shapes_stay_different(any_codec):
    shapes = [None, (), (0,), (-1,), (None,)]
    protos = [onnx.helper.make_tensor_type_proto(1, shape) for shape in shapes]
    types = [om.loads(om.dumps(om.from_proto(proto)), type=om.TensorType) for proto in protos]
    assert [known.shape for known in types] == shapes
    assert [bool(om.check(known)) for known in types] == [False, False, False, True, False]


def test_rare_parts_are_kept_once(any_codec):
    known = om.MapType("int64", om.SequenceType(om.TensorType("float32")))
    extra = om.Graph(
        inputs=[om.ValueInfo("m", known)], initializers=[om.Tensor(metadata_props={"k": "v"})]
    )
    model = om.merge(models.everywhere(), om.Model(extra))
    assert om.dumps(om.loads(om.dumps(model)), "pure") == om.dumps(model, "pure")


def test_pure_leaves_weights_as_views():
    typed = om.Tensor("float32", [1024], float_data=models.weights(0))
    for tensor in (typed, om.Tensor.from_numpy(models.weights(0))):
        data = om.dumps(tensor)
        assert np.shares_memory(
            om.loads(data, type=om.Tensor).numpy(), np.frombuffer(data, np.uint8)
        )


@pytest.mark.parametrize("codec", ["json", "textproto"])
@pytest.mark.parametrize(
    ("node", "place"),
    [
        (om.Node(unknown_fields=b"\xf8\x07\x01"), "unknown_fields"),
        (om.Node(attributes={"a": -np.nan}), "attributes[0].value"),
        (
            om.Node(attributes={"a": om.Tensor("double", [1], double_data=[-np.nan])}),
            "attributes[0].value.double_data",
        ),
    ],
)
def test_what_text_formats_lose_is_named(codec, node, place):
    with pytest.warns(om.LossWarning, match=re.escape(f"graph.nodes[0].{place}")):
        om.dumps(models.model_of([node]), codec)
