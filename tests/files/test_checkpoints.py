"""`load_tensors`, on files that the safetensors package wrote."""

import json
import os
import sys

import numpy as np
import pytest
from safetensors.numpy import save_file

import onnxmodel as om
from onnxmodel.files.external.data_file import DataFile
from tests import systems

ARRAYS = {
    "a": np.arange(1200, dtype="float32").reshape(30, 40),
    "b": np.arange(900).astype(om.DataType.BFLOAT16.numpy()),
    "empty": np.zeros((0, 3), "int8"),
    "scalar": np.array(7),
}
EXPECTED = {name: om.Tensor.from_numpy(array, name) for name, array in ARRAYS.items()}
SHARDS = [f"model-0000{number}-of-00002.safetensors" for number in (1, 2)]
INDEX = "model.safetensors.index.json"


@pytest.fixture
def single(tmp_path):
    save_file(ARRAYS, tmp_path / "model.safetensors", {"format": "pt"})
    return tmp_path / "model.safetensors"


@pytest.fixture
def snapshot(tmp_path):
    """A sharded checkpoint as it lies in the Hugging Face cache."""
    blobs, folder = tmp_path / "blobs", tmp_path / "snapshots" / "main"
    blobs.mkdir()
    folder.mkdir(parents=True)
    places = {name: SHARDS[number % 2] for number, name in enumerate(ARRAYS)}
    for number, shard in enumerate(SHARDS):
        save_file({n: a for n, a in ARRAYS.items() if places[n] == shard}, blobs / str(number))
    (blobs / "2").write_text(json.dumps({"weight_map": places}))
    for number, name in enumerate([*SHARDS, INDEX]):
        if systems.HAS_LINKS:
            (folder / name).symlink_to(f"../../blobs/{number}")
        else:  # the cache then holds the files themselves
            (blobs / str(number)).rename(folder / name)
    return folder


def model_of(tensors):
    return om.Model(graph=om.Graph(initializers=list(tensors)))


def contents(folder):
    return {path: (path.is_symlink(), path.read_bytes()) for path in folder.iterdir()}


def test_a_file_and_its_folder_give_the_tensors(single):
    assert om.load_tensors(single) == om.load_tensors(str(single.parent)) == EXPECTED


def test_shards_are_found_with_or_without_their_index(snapshot):
    assert om.load_tensors(snapshot) == om.load_tensors(snapshot / INDEX) == EXPECTED
    (snapshot / INDEX).unlink()
    assert om.load_tensors(snapshot) == EXPECTED


def test_only_the_header_is_read(single, monkeypatch):
    stops, read = [], DataFile.read
    monkeypatch.setattr(DataFile, "read", lambda f, a, b: stops.append(b) or read(f, a, b))
    om.load_tensors(single)["a"].astype("float16").transpose()
    assert max(stops) == 8 + int.from_bytes(single.read_bytes()[:8], "little")


@pytest.mark.skipif(sys.platform != "linux", reason="counts descriptors")
def test_each_file_takes_one_descriptor(snapshot, tmp_path):
    loaded = [om.load_tensors(snapshot) for _ in range(3)]
    assert loaded[0] == EXPECTED
    opened = [os.path.realpath(entry) for entry in os.scandir("/proc/self/fd")]
    assert sum(path.startswith(str(tmp_path)) for path in opened) == 2


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: b"", "does not start with a header"),
        (lambda data: data[:50], "does not start with a header"),
        (lambda data: data[:-1], "its header describes"),
        (lambda data: data + b"0", "its header describes"),
        (lambda data: data.replace(b'"a":', b'"a";'), "not JSON"),
        (lambda data: data.replace(b"F32", b"F33"), "'a' has the unknown type 'F33'"),
        (lambda data: data.replace(b"[30,40]", b"[30,41]"), "'a' has 4800 bytes"),
        (lambda data: data.replace(b"[30,40]", b"[-3,40]"), "'a' lacks a valid"),
        (lambda data: data.replace(b"[8,4808]", b"[4,4804]"), "'a' starts at 4"),
    ],
)
def test_a_damaged_file_is_named_with_the_cause(single, damage, message):
    single.write_bytes(damage(single.read_bytes()))
    with pytest.raises(om.DecodeError, match=f"model.safetensors.*{message}"):
        om.load_tensors(single)


@pytest.mark.parametrize(
    ("index", "message"),
    [
        ([], "not a checkpoint's index"),
        ({"weight_map": {"a": 1}}, "not a checkpoint's index"),
        ({"weight_map": {"a": "../../blobs/0"}}, "outside its folder"),
        ({"weight_map": {"a": SHARDS[1]}}, "'a' is in .* but it is not"),
    ],
)
def test_a_damaged_index_is_refused(snapshot, index, message):
    (snapshot / INDEX).write_text(json.dumps(index))
    with pytest.raises(om.DecodeError, match=message):
        om.load_tensors(snapshot)


def test_a_missing_shard_is_named(snapshot):
    for name in (SHARDS[1], INDEX):
        (snapshot / name).unlink()
        with pytest.raises(FileNotFoundError, match=SHARDS[1]):
            om.load_tensors(snapshot)


def test_a_folder_without_one_checkpoint_is_refused(tmp_path):
    with pytest.raises(FileNotFoundError, match="no safetensors file"):
        om.load_tensors(tmp_path)
    for name in "xy":
        save_file(ARRAYS, tmp_path / f"{name}.safetensors")
    with pytest.raises(om.DecodeError, match="name the one to load"):
        om.load_tensors(tmp_path)


@pytest.mark.parametrize("location", ["model.safetensors", "other.safetensors"])
def test_a_model_that_is_saved_beside_a_checkpoint_does_not_join_it(tmp_path, location):
    save_file(ARRAYS, tmp_path / "weights.safetensors")
    for _ in range(2):
        checkpoint = om.load_tensors(tmp_path)
        assert checkpoint == EXPECTED
        model = model_of([checkpoint["a"].transpose()])
        om.save(model, tmp_path / "m.onnx", external_data=om.ExternalData(location))


def test_a_changed_file_is_an_error(single):
    tensor = om.load_tensors(single)["a"]
    single.write_bytes(single.read_bytes()[:-8])
    for each in (tensor, tensor.transpose(), tensor.astype("float16")):
        with pytest.raises(om.ExternalDataError, match="changed after it was loaded"):
            om.save(model_of([each]), single.parent / "m.onnx")
    assert os.listdir(single.parent) == [single.name]


@pytest.mark.parametrize("name", [*SHARDS, INDEX])
def test_a_save_leaves_the_links_of_a_checkpoint(snapshot, name):
    checkpoint, before = om.load_tensors(snapshot), contents(snapshot)
    model = model_of([checkpoint["a"].transpose()])
    with pytest.raises(om.ExternalDataError):
        om.save(model, snapshot / "m.onnx", external_data=om.ExternalData(name))
    with pytest.raises(om.ExternalDataError, match="checkpoint"):
        om.save(model, snapshot / name, "pure")
    assert contents(snapshot) == before


def test_a_file_of_ours_is_spared_while_it_serves_as_a_checkpoint(tmp_path):
    path, options = tmp_path / "m.onnx", om.ExternalData("model.safetensors")
    om.save(model_of([EXPECTED["a"]]), path, external_data=options)
    checkpoint, data = om.load_tensors(tmp_path), (tmp_path / options.location).read_bytes()
    doubled = om.Tensor.lazy(lambda: checkpoint["a"].numpy() * 2, "float32", [30, 40], "a")
    with pytest.raises(om.ExternalDataError, match="checkpoint"):
        om.save(model_of([doubled]), path, external_data=options)
    with pytest.warns(UserWarning, match="keeps its old 'a'"):
        om.save(om.set_weights(om.load(path), {"a": doubled}), path)
    assert (tmp_path / options.location).read_bytes() == data
    assert om.weights(om.load(path))["a"] == doubled

    checkpoint.clear()
    om.save(om.load(path), path, external_data=options)
    assert (om.load_tensors(tmp_path)["a"].numpy() == ARRAYS["a"] * 2).all()


def test_an_index_and_a_file_that_it_does_not_list_are_two_checkpoints(snapshot):
    single = snapshot / "model.safetensors"
    om.save(
        model_of([EXPECTED["a"]]), snapshot / "m.onnx", external_data=om.ExternalData(single.name)
    )
    assert om.load_tensors(snapshot) == EXPECTED  # a model's data is no checkpoint

    single.unlink()
    save_file({"a": ARRAYS["a"] + 1}, single, {"format": "pt"})
    with pytest.raises(om.DecodeError, match=r"does not list.*name the one to load"):
        om.load_tensors(snapshot)
    assert om.load_tensors(snapshot / INDEX) == EXPECTED

    (snapshot / INDEX).write_text(json.dumps({"weight_map": {"a": single.name}}))
    assert om.load_tensors(snapshot) == om.load_tensors(single)


def test_an_index_that_was_never_loaded_is_spared(snapshot):
    model, before = model_of([EXPECTED["a"]]), contents(snapshot)
    with pytest.raises(om.ExternalDataError, match="index of a checkpoint"):
        om.save(model, snapshot / INDEX)
    with pytest.raises(om.ExternalDataError, match="index of a checkpoint"):
        om.save(model, snapshot / "m.onnx", external_data=om.ExternalData(INDEX))
    assert contents(snapshot) == before


def test_a_file_for_another_reader_is_not_called_damaged(single, tmp_path):
    np.savez(tmp_path / "weights.npz", a=ARRAYS["a"])
    with pytest.raises(om.DecodeError, match=r"is a zip archive.*only safetensors"):
        om.load_tensors(tmp_path / "weights.npz")
    with pytest.raises(om.DecodeError, match="load_tensors reads"):
        om.load(single)
