"""A save cuts a file into blocks, and that changes none of its bytes."""

import errno
import hashlib
import os
import random
import sys

import numpy as np
import onnx
import pytest

import onnxmodel as om
from onnxmodel.files.writing import aligned_blocks
from onnxmodel_backends.pure import PureCodec
from tests import models

LARGE = models.adder(size=600_000)


@pytest.fixture
def mixed(tmp_path):
    """Weights in a file, in memory and as varints, with small ones between them."""
    om.save(models.adder(size=40_000), tmp_path / "source.onnx")
    model = om.load(tmp_path / "source.onnx")
    more = [
        om.Tensor.from_numpy(np.arange(3, dtype="int8"), "tiny"),
        om.Tensor("int64", [5000], name="typed", int64_data=range(-2500, 2500)),
        om.Tensor.from_numpy(np.arange(70_001, dtype="int16"), "held"),
    ]
    graph = om.replace(model.graph, initializers=[*more, *model.graph.initializers])
    return om.replace(model, graph=graph)


@pytest.mark.parametrize("block", [1000, 4096, 160_000, 1 << 20])
def test_a_file_has_the_official_runtimes_bytes_at_any_block_size(
    tmp_path, monkeypatch, mixed, block
):
    monkeypatch.setattr(aligned_blocks, "BLOCK", block)
    om.save(mixed, tmp_path / "m.onnx")
    assert (tmp_path / "m.onnx").read_bytes() == om.dumps(mixed, "protobuf")


@pytest.mark.parametrize("block", [1000, 4096, 1 << 20])
def test_a_data_file_is_whole_and_has_its_checksum(tmp_path, monkeypatch, mixed, block):
    monkeypatch.setattr(aligned_blocks, "BLOCK", block)
    om.save(mixed, path := tmp_path / "m.onnx", external_data=om.ExternalData(checksum=True))
    found = {t.name: onnx.numpy_helper.to_array(t) for t in onnx.load(path).graph.initializer}
    for tensor in mixed.graph.initializers:
        np.testing.assert_array_equal(found[tensor.name], tensor.numpy())
    digest = hashlib.sha1((tmp_path / "m.onnx.data").read_bytes()).hexdigest()
    assert om.Entry("checksum", digest) in om.load(path).graph.initializers[-1].external_data


@pytest.mark.parametrize("external", [False, True])
def test_weights_from_two_files_are_whole_in_any_order_and_under_any_name(
    tmp_path, monkeypatch, external
):
    for seed in (0, 9):
        om.save(models.adder(seed, 20_000, 5), tmp_path / f"{seed}.onnx", external_data=external)
    first, second = (om.load(tmp_path / f"{seed}.onnx").graph.initializers for seed in (0, 9))
    monkeypatch.setattr(aligned_blocks, "BLOCK", 250_000)
    chance = random.Random(0)
    for _ in range(40):
        chosen = []
        for pair in zip(first, second, strict=True):
            tensor = chance.choice(pair)
            held = om.Tensor.from_numpy(-tensor.numpy(), tensor.name)
            renamed = om.replace(tensor, name=chance.choice(["zz", "longer"]))
            chosen += chance.choice([[tensor], [tensor], [held], [renamed], [], [tensor, tensor]])
        graph = om.Graph(initializers=chosen)
        om.save(graph, path := tmp_path / "g.pb", external_data=False)
        assert path.read_bytes() == om.dumps(graph, "protobuf", external_data=False)


def test_an_empty_message_makes_an_empty_file(tmp_path):
    om.save(om.Graph(), tmp_path / "g.pb")
    assert (tmp_path / "g.pb").read_bytes() == b""


@pytest.mark.parametrize("external", [False, True])
def test_the_room_reserved_is_the_files_size_and_may_be_refused(tmp_path, monkeypatch, external):
    asked = []
    monkeypatch.setattr(
        aligned_blocks, "_allocator", lambda: lambda *call: asked.append(call[-1]) or -1
    )
    om.save(LARGE, tmp_path / "m.onnx", external_data=external)
    assert asked == [max(path.stat().st_size for path in tmp_path.iterdir())]
    assert om.load(tmp_path / "m.onnx") == LARGE


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux reserves room")
def test_reserving_does_not_lengthen_a_file(tmp_path):
    sizes = []

    def look(done, total):
        sizes.append((done, *(path.stat().st_size for path in tmp_path.glob(".*.tmp"))))

    om.save(LARGE, tmp_path / "m.onnx", progress=look)
    assert sizes[0] == (aligned_blocks.BLOCK, aligned_blocks.BLOCK)
    assert aligned_blocks._allocator() is not None


@pytest.mark.parametrize("fault", ["short", "refused"])
def test_a_read_that_does_not_fill_its_block_is_made_again(tmp_path, monkeypatch, mixed, fault):
    def preadv(number, targets, start):
        if fault == "refused":
            raise OSError(errno.ENOSYS, os.strerror(errno.ENOSYS))
        return len(targets[0]) - 1

    monkeypatch.setattr(os, "preadv", preadv, raising=False)
    om.save(mixed, tmp_path / "m.onnx")
    assert (tmp_path / "m.onnx").read_bytes() == om.dumps(mixed, "protobuf")


def test_a_rewrite_in_the_middle_of_a_save_is_an_error(tmp_path):
    om.save(LARGE, source := tmp_path / "m.onnx")
    model = om.load(source)

    def rewrite(done, total):
        with open(source, "r+b") as stream:
            stream.write(b"\x08")
        os.utime(source, (done, done))

    with pytest.raises(om.ExternalDataError, match="changed"):
        om.save(model, tmp_path / "n.onnx", progress=rewrite)
    assert os.listdir(tmp_path) == ["m.onnx"]


def test_a_codec_with_its_own_write_is_given_the_file(tmp_path):
    class Signed(PureCodec):
        def write(self, obj, stream):
            super().write(obj, stream)
            stream.write(b"%d" % stream.tell())

    om.save(LARGE, tmp_path / "m.onnx", Signed())
    data = om.dumps(LARGE)
    assert (tmp_path / "m.onnx").read_bytes() == data + b"%d" % len(data)
