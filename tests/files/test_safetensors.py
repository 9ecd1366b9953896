"""safetensors as the data file, with the safetensors library as the oracle."""

import os
from pathlib import Path

import numpy as np
import onnx
import pytest
import safetensors
from safetensors.numpy import load_file

import onnxmodel as om
from tests import models, oracle

LAYOUT = om.ExternalData("m.safetensors")
NUMERIC = [dtype for dtype in om.DataType if dtype.bits]


def random_tensor(dtype, name, count=2051):
    data = np.random.default_rng(0).bytes((count * dtype.bits + 7) // 8)
    if dtype == "bool":
        data = bytes(byte % 2 for byte in data)
    return om.Tensor(dtype, [count], name=name, raw_data=data)


def test_all_three_read_one_copy(tmp_path):
    model, path = models.adder(size=1001, count=3), tmp_path / "m.onnx"
    om.save(model, path, external_data=om.ExternalData("m.safetensors", checksum=True))
    assert sorted(os.listdir(tmp_path)) == ["m.onnx", "m.safetensors"]
    expected = {name: tensor.numpy() for name, tensor in om.weights(model).items()}
    np.testing.assert_equal(load_file(tmp_path / "m.safetensors"), expected)
    assert om.load(path, verify_checksums=True) == om.from_proto(onnx.load(path)) == model
    np.testing.assert_equal(oracle.run(path), oracle.run(model))


def test_each_shard_is_a_safetensors_file_within_the_limit(tmp_path):
    model, path = models.adder(size=1000, count=5), tmp_path / "m.onnx"
    om.save(model, path, external_data=om.ExternalData("m.safetensors", max_file_size=13_000))
    files = [tmp_path / f"m{part}.safetensors" for part in ("", ".1", ".2")]
    assert [sorted(load_file(file)) for file in files] == [["w0", "w1"], ["w2", "w3"], ["w4"]]
    assert max(file.stat().st_size for file in files) <= 13_000
    np.testing.assert_equal(oracle.run(path), oracle.run(model))


@pytest.mark.skipif(
    safetensors.__version__.startswith("0.4."),
    reason="Wine 8 lacks a DLL for the releases of safetensors that know every type",
)
def test_every_type_comes_back_equal_and_aligned(tmp_path):
    tensors = [random_tensor(dtype, str(dtype)) for dtype in NUMERIC]
    model = om.Model(om.Graph(initializers=tensors))
    om.save(model, tmp_path / "m.onnx", external_data=om.ExternalData("m.safetensors", threshold=1))
    loaded = om.load(tmp_path / "m.onnx")
    assert loaded == model
    stored = dict(safetensors.deserialize((tmp_path / "m.safetensors").read_bytes()))
    for tensor, moved in zip(tensors, loaded.graph.initializers, strict=True):
        assert stored[tensor.name]["data"] == tensor.raw_data
        assert int(dict(moved.external_data)["offset"]) % max(tensor.dtype.bits // 8, 1) == 0
    kinds = [stored[name]["dtype"] for name in ("bfloat16", "float8_e5m2", "int4", "complex128")]
    assert kinds == ["BF16", "F8_E5M2", "U8", "U8"]


def test_names_that_repeat_or_are_missing_or_reserved_get_keys_of_their_own(tmp_path):
    names = ["w", "w#2", "__metadata__", "", '中"\n', "\udcff"]
    tensors = [om.Tensor.from_numpy(models.weights(i), name) for i, name in enumerate(names)]
    branch = om.Graph(initializers=[om.Tensor.from_numpy(models.weights(9), "w")])
    tied = om.replace(tensors[0], name="tied")
    graph = om.Graph([om.Node("If", attributes={"g": branch})], initializers=[*tensors, tied])
    om.save(om.Model(graph), tmp_path / "m.onnx", external_data=LAYOUT)
    assert om.load(tmp_path / "m.onnx").graph == graph
    firsts = {key: array[0] for key, array in load_file(tmp_path / "m.safetensors").items()}
    assert len(firsts) == 8
    assert [firsts[key] for key in ("w", "w#2", "w#3", "tied", '中"\n')] == [0, 1, 9, 0, 4]


def test_set_weights_takes_all_that_the_file_holds(tmp_path):
    model = models.everywhere()
    packed = [random_tensor(om.DataType(name), name, 2052) for name in ("int4", "complex128")]
    graph = om.replace(model.graph, initializers=[*model.graph.initializers, *packed])
    model = om.replace(model, graph=graph)
    om.save(model, tmp_path / "m.onnx", external_data=LAYOUT)

    def zeroed(tensor):
        is_moved = tensor.data_location
        return om.replace(tensor, raw_data=bytes(tensor.nbytes)) if is_moved else tensor

    blank = om.transform(om.load(tmp_path / "m.onnx"), om.Tensor, zeroed)
    assert blank != model
    assert om.set_weights(blank, load_file(tmp_path / "m.safetensors")) == model


def test_a_model_is_saved_over_its_own_safetensors_file(tmp_path):
    om.save(models.adder(size=100_000), path := tmp_path / "m.onnx", external_data=LAYOUT)
    model = om.rename(om.load(path), {"w0": "first"})
    om.save(model, path, external_data=LAYOUT)
    assert sorted(load_file(tmp_path / "m.safetensors")) == ["first", "w1"]
    assert om.load(path) == model


def test_a_raw_file_that_the_first_release_wrote_under_the_suffix_opens():
    model = om.load(Path(__file__).with_name("stored") / "raw.onnx")
    assert dict(model.graph.initializers[0].external_data)["location"] == "raw.safetensors"
    assert model == models.adder(size=256)


@pytest.mark.real
def test_minilm_runs_from_safetensors(minilm, tmp_path):
    om.save(model := om.load(minilm), tmp_path / "m.onnx", external_data=LAYOUT)
    before, after = (oracle.run(p, **oracle.MINILM_FEEDS) for p in (minilm, tmp_path / "m.onnx"))
    np.testing.assert_equal(before, after)
    assert om.set_weights(model, load_file(tmp_path / "m.safetensors")) == model
