import hashlib
import io
import os
import pickle

import numpy as np
import onnx
import pytest

import onnxmodel as om
from tests import models, oracle, systems


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def references(model):
    return [dict(tensor.external_data) for tensor in om.walk(model, om.Tensor)]


def referring(folder, shape=(4,), **keys):
    """Save a model whose one tensor has exactly these keys, and return the loaded tensor."""
    tensor = om.Tensor("float32", shape, name="w", data_location="external", external_data=keys)
    om.save(models.model_of([], initializers=[tensor]), folder / "m.onnx", external_data="keep")
    return om.load(folder / "m.onnx").graph.initializers[0]


@pytest.fixture
def saved(tmp_path):
    (tmp_path / "a").mkdir()
    om.save(models.adder(), tmp_path / "a/m.onnx", external_data=True)
    return tmp_path / "a/m.onnx"


def test_onnx_and_onnxruntime_load_what_we_write(tmp_path, binary_codec):
    model, path = models.adder(size=1000, count=5), tmp_path / "m.onnx"
    om.save(model, path, external_data=om.ExternalData("d/w.bin", alignment=64, max_file_size=9000))
    assert names(tmp_path / "d") == ["w.bin", "w.bin.1", "w.bin.2"]
    assert [keys["offset"] for keys in references(om.load(path))] == ["0", "4032", "0", "4032", "0"]
    onnx.checker.check_model(path)
    assert om.from_proto(onnx.load(path)) == model
    np.testing.assert_array_equal(oracle.run(path), oracle.run(model))


@pytest.mark.parametrize("one_file", [True, False])
@pytest.mark.parametrize("mmap", [True, False])
def test_we_load_what_onnx_writes(tmp_path, one_file, mmap, binary_codec):
    proto = om.to_proto(models.adder())
    onnx.save(
        proto, tmp_path / "m.onnx", save_as_external_data=True, all_tensors_to_one_file=one_file
    )
    model = om.load(tmp_path / "m.onnx", mmap=mmap)
    assert all(references(model))
    assert model == models.adder()


def test_we_load_what_onnxruntime_writes(tmp_path):
    options = oracle.onnxruntime.SessionOptions()
    options.graph_optimization_level = oracle.onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.optimized_model_filepath = str(tmp_path / "m.onnx")
    options.add_session_config_entry("session.optimized_model_external_initializers_file_name", "w")
    oracle.onnxruntime.InferenceSession(om.dumps(models.adder()), options)
    model = om.load(tmp_path / "m.onnx")
    assert all(references(model))
    assert set(model.graph.initializers) == set(models.adder().graph.initializers)


@pytest.mark.corpus
def test_the_corpus_external_data_reads_as_in_onnx():
    paths = [path for path in oracle.corpus("*.onnx") if any(references(om.load(path)))]
    assert len(paths) == 4
    for path in paths:
        assert om.loads(om.dumps(om.load(path), external_data=False)) == om.from_proto(
            onnx.load(path)
        )


def test_weights_anywhere_move_out_and_back(tmp_path, any_codec):
    model = models.everywhere()
    before = om.dumps(model)
    om.save(model, tmp_path / "m", external_data=True)
    loaded = om.load(tmp_path / "m")
    inline = [tensor for tensor in om.walk(loaded, om.Tensor) if not tensor.data_location]
    assert inline == [sparse.indices for sparse in om.walk(model, om.SparseTensor)]
    assert [keys["location"] for keys in references(loaded) if keys] == ["m.data"] * 9
    assert loaded == model == om.loads(om.dumps(loaded, external_data=False))
    assert om.dumps(model) == before


def test_the_threshold_decides_in_both_directions(saved):
    om.save(om.load(saved), saved, external_data=om.ExternalData(threshold=4097))
    assert saved.read_bytes() == om.dumps(models.adder())


def test_saving_twice_does_not_grow_the_data_file(saved):
    for _ in range(2):
        om.save(om.load(saved), saved, external_data=True)
        assert saved.with_name("m.onnx.data").stat().st_size == 8192
        assert names(saved.parent) == ["m.onnx", "m.onnx.data"]


@pytest.mark.parametrize("target", ["n.onnx", "a/n.onnx"])
def test_a_new_path_gets_a_data_file_of_its_own(saved, tmp_path, target):
    om.save(om.load(saved), tmp_path / target)
    saved.with_name("m.onnx.data").unlink()
    assert {keys["location"] for keys in references(om.load(tmp_path / target))} == {"n.onnx.data"}
    assert om.load(tmp_path / target) == models.adder()


def test_saving_over_the_loaded_path_rewrites_no_weights(saved, tmp_path):
    before = saved.with_name("m.onnx.data").stat()
    om.save(models.adder(9, count=3), tmp_path / "other.onnx", external_data=True)
    model = om.rename(om.load(saved), {"w0": "first"})
    extra = om.load(tmp_path / "other.onnx").graph.initializers[2]
    model = om.merge(model, om.Model(om.Graph(initializers=[extra])))
    om.save(model, saved)
    after = saved.with_name("m.onnx.data").stat()
    assert (before.st_ino, before.st_mtime_ns) == (after.st_ino, after.st_mtime_ns)
    assert names(saved.parent) == ["m.onnx", "m.onnx.2.data", "m.onnx.data"]
    assert om.load(saved) == model


def test_the_files_of_the_source_model_are_not_overwritten(saved):
    model = om.load(saved)
    for location in ("m.onnx.data", "m.onnx", "n.onnx"):
        with pytest.raises(om.ExternalDataError, match="choose another name"):
            om.save(model, saved.with_name("n.onnx"), external_data=om.ExternalData(location))
    renamed = saved.rename(saved.with_name("old.onnx"))
    om.save(om.load(renamed), saved, external_data=om.ExternalData(alignment=5000))
    assert om.load(renamed) == om.load(saved) == models.adder()


def test_the_source_is_protected_however_the_model_got_here(tmp_path):
    path, model = tmp_path / "m.onnx", models.adder(size=100_000)
    om.save(model, path)
    with pytest.raises(om.ExternalDataError, match="the source model"):
        om.save(om.load(path), tmp_path / "n.onnx", external_data=om.ExternalData("m.onnx"))
    om.save(model, path, external_data=om.ExternalData(max_file_size=1))
    old = path.rename(tmp_path / "old.onnx")
    for loaded in (
        pickle.loads(pickle.dumps(om.load(old))),
        om.loads(old.read_bytes(), external_data=tmp_path),
    ):
        om.save(om.extract(loaded, outputs=["w1"]), path)
        for choice in (None, False, "keep"):
            with pytest.raises(om.ExternalDataError, match="data file"):
                om.save(loaded, tmp_path / "m.onnx.data", external_data=choice)
    assert om.load(old) == model


def test_keep_refuses_references_that_no_longer_hold(saved):
    model = om.load(saved)
    om.save(models.adder(5), saved, external_data=True)
    with pytest.raises(om.ExternalDataError, match="would not lead to its data"):
        om.save(model, saved, external_data="keep")


def test_external_bytes_of_an_unknown_type_are_compared(saved, tmp_path):
    om.save(models.adder(5), tmp_path / "m.onnx", external_data=True)
    a, b = (
        om.replace(om.load(p).graph.initializers[0], dtype=99) for p in (saved, tmp_path / "m.onnx")
    )
    assert b != a == om.loads(om.dumps(a, external_data=False), type=om.Tensor)


def test_tied_weights_are_written_once(tmp_path):
    tensor = om.Tensor.from_numpy(models.weights(0), "a")
    om.save(
        om.Graph(initializers=[tensor, om.replace(tensor, name="b")]),
        tmp_path / "g",
        external_data=True,
    )
    assert (tmp_path / "g.data").stat().st_size == 4096


@systems.needs_links
def test_a_download_cache_loads_and_saving_there_leaves_the_blobs_alone(saved, tmp_path):
    blobs, snapshot = tmp_path / "blobs", tmp_path / "snapshots/main"
    om.save(om.load(saved), saved, external_data=om.ExternalData("m.onnx_data"))
    saved.parent.rename(blobs)
    snapshot.mkdir(parents=True)
    for name, blob in (("m.onnx", "1f"), ("m.onnx_data", "2e")):
        (blobs / name).rename(blobs / blob)
        (snapshot / name).symlink_to(f"../../blobs/{blob}")
    before = {path: path.read_bytes() for path in blobs.iterdir()}
    model = om.replace(om.load(snapshot / "m.onnx"), doc_string="edited")
    with pytest.raises(om.ExternalDataError, match="would not lead to its data"):
        om.save(model, snapshot / "m.onnx", external_data="keep")
    om.save(model, snapshot / "m.onnx")
    assert not any(path.is_symlink() for path in snapshot.iterdir())
    assert {path: path.read_bytes() for path in blobs.iterdir()} == before
    assert om.from_proto(onnx.load(snapshot / "m.onnx")) == model


def test_a_missing_length_follows_from_the_shape(tmp_path):
    (tmp_path / "w").write_bytes(models.weights(0).tobytes())
    os.link(tmp_path / "w", tmp_path / "hard")
    assert referring(tmp_path, location="hard", offset="8").numpy().tolist() == [2, 3, 4, 5]
    assert referring(tmp_path, location="w", length="0").numpy().tolist() == [0, 1, 2, 3]


def test_a_model_without_its_data_opens_and_says_what_is_missing(saved, tmp_path):
    saved.with_name("m.onnx.data").rename(tmp_path / "moved.bin")
    model = pickle.loads(pickle.dumps(om.load(saved)))
    assert model == om.load(saved) != models.adder()
    with pytest.raises(FileNotFoundError, match=r"'w0'.*m\.onnx\.data") as caught:
        model.graph.initializers[0].numpy()
    assert isinstance(pickle.loads(pickle.dumps(caught.value)), om.ExternalDataError)
    with pytest.raises(om.ExternalDataError, match="external_data='keep'"):
        om.save(model, tmp_path / "n.onnx")
    om.save(model, tmp_path / "n.onnx", external_data="keep")
    assert (tmp_path / "n.onnx").read_bytes() == saved.read_bytes()
    assert om.load(saved, external_data=tmp_path / "moved.bin") == models.adder()


def test_bytes_and_streams_can_be_told_where_the_data_is(saved):
    data = om.dumps(om.load(saved))
    assert data == saved.read_bytes()
    with pytest.raises(om.ExternalDataError, match="folder is not known"):
        om.loads(data).graph.initializers[0].numpy()
    assert om.loads(data, external_data=saved.parent) == models.adder()
    assert om.load(io.BytesIO(data), external_data=saved.parent) == models.adder()
    with pytest.raises(ValueError, match="needs a folder"):
        om.save(models.adder(), io.BytesIO(), external_data=True)


def test_one_file_cannot_stand_for_several(saved):
    om.save(models.adder(), saved, external_data=om.ExternalData(max_file_size=1))
    with pytest.raises(om.ExternalDataError, match="2 data files"):
        om.load(saved, external_data=saved.with_name("m.onnx.data"))


def test_checksums_are_verified_on_request_and_never_go_stale(saved):
    data = saved.with_name("m.onnx.data")
    om.save(models.adder(), saved, external_data=om.ExternalData(checksum=True))
    model = om.load(saved, verify_checksums=True)
    assert references(model)[0]["checksum"] == hashlib.sha1(data.read_bytes()).hexdigest()
    om.save(model, saved.with_name("n.onnx"), external_data=om.ExternalData(alignment=5000))
    assert "checksum" not in references(om.load(saved.with_name("n.onnx")))[0]
    data.write_bytes(bytes(8192))
    om.load(saved)
    with pytest.raises(om.ExternalDataError, match="checksum"):
        om.load(saved, verify_checksums=True)


@pytest.mark.parametrize("choice", [None, "keep", True])
def test_a_basepath_is_never_followed_or_written(tmp_path, choice):
    (tmp_path / "w").write_bytes(models.weights(0).tobytes())
    keys = {"location": "w", "basepath": "/elsewhere"}
    tensor = om.Tensor("float32", [1024], data_location="external", external_data=keys)
    (tmp_path / "t").write_bytes(om.dumps(tensor))
    om.save(om.load(tmp_path / "t", type=om.Tensor), tmp_path / "t", external_data=choice)
    assert b"basepath" not in (tmp_path / "t").read_bytes()
    assert om.load(tmp_path / "t", type=om.Tensor).numpy()[3] == 3


@pytest.fixture
def inner(tmp_path):
    """A model folder with a file outside it, and links to that."""
    folder = tmp_path / "model"
    folder.mkdir()
    for path in (tmp_path / "outside", tmp_path / "model2", folder / "w"):
        path.write_bytes(bytes(16))
    if systems.HAS_LINKS:
        (folder / "link").symlink_to(tmp_path / "outside")
        (folder / "up").symlink_to(tmp_path)
    if not systems.WINDOWS:
        os.mkfifo(folder / "pipe")
    return folder


UNSAFE = [
    "../outside",
    "../model2",
    "{root}/outside",
    "{root}/model/w",
    pytest.param("link", marks=systems.needs_links),
    pytest.param("up/outside", marks=systems.needs_links),
    "",
    "a\0b",
    ".",
    pytest.param("pipe", marks=systems.needs_fifo),
    *[r"..\outside", r"\outside", "NUL"] * systems.WINDOWS,
]


@pytest.mark.parametrize("location", UNSAFE)
def test_a_location_that_leaves_the_folder_is_refused_both_ways(inner, location):
    location = location.format(root=inner.parent)
    with pytest.raises(om.ExternalDataError, match=r"outside|relative|not a"):
        referring(inner, location=location).numpy()
    before = names(inner)
    with pytest.raises(om.ExternalDataError, match=r"outside|relative|not a"):
        om.save(models.adder(), inner / "n.onnx", external_data=om.ExternalData(location))
    assert names(inner) == before
    assert (inner.parent / "outside").read_bytes() == bytes(16)


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"offset": "-1"}, "not negative"),
        ({"length": "-16"}, "not negative"),
        ({"offset": "0x1"}, "whole number"),
        ({"offset": "1"}, "past the end"),
        ({"length": str(2**62)}, "past the end"),
        ({"shape": [10**6, 10**6]}, "past the end"),
        ({"length": "8"}, "needs 16"),
    ],
)
def test_an_impossible_range_is_a_clear_error(inner, keys, cause):
    with pytest.raises(om.OnnxModelError, match=f"'w'.*{cause}"):
        referring(inner, location="w", **keys).numpy()


@pytest.mark.real
def test_real_models_run_from_sharded_data(minilm, tmp_path):
    sharded = om.ExternalData(max_file_size=20 * 2**20)
    om.save(om.load(oracle.real_model("Kokoro")), tmp_path / "kokoro.onnx", external_data=sharded)
    assert len(names(tmp_path)) > 15
    assert oracle.session(tmp_path / "kokoro.onnx").get_outputs()[0].name == "waveform"
    om.save(om.load(minilm), tmp_path / "minilm.onnx", external_data=sharded)
    before, after = (
        oracle.run(p, **oracle.MINILM_FEEDS) for p in (minilm, tmp_path / "minilm.onnx")
    )
    np.testing.assert_array_equal(before, after)


@pytest.mark.parametrize(
    ("dtype", "field"), [("float32", "float_data"), ("float64", "double_data")]
)
def test_a_source_with_weights_in_a_typed_field_is_not_overwritten(tmp_path, dtype, field):
    model = om.Model(om.Graph(initializers=[om.Tensor(dtype, [10**5], **{field: range(10**5)})]))
    om.save(model, path := tmp_path / "m.onnx")
    with pytest.raises(om.ExternalDataError, match="the source model"):
        om.save(om.load(path), tmp_path / "n.onnx", external_data=om.ExternalData("m.onnx"))
    assert om.load(path) == model


def test_data_files_without_a_checksum_are_not_passed_as_verified(saved):
    with pytest.warns(UserWarning, match=r"not verified.*'m\.onnx\.data'"):
        om.load(saved, verify_checksums=True)
    with pytest.warns(UserWarning, match="not verified"):
        om.loads(saved.read_bytes(), external_data=saved.parent, verify_checksums=True)


@pytest.mark.parametrize("layout", [om.ExternalData("w"), om.ExternalData(checksum=True)])
def test_options_for_a_data_file_that_is_not_written_are_warned_of(tmp_path, layout):
    with pytest.warns(UserWarning, match="no data file is written"):
        om.save(models.adder(size=4), tmp_path / "m.onnx", external_data=layout)


def test_a_location_cannot_destroy_another_model(tmp_path):
    om.save(models.adder(3), other := tmp_path / "other.onnx")
    with pytest.raises(om.ExternalDataError, match="another ONNX model"):
        om.save(models.adder(), tmp_path / "m.onnx", external_data=om.ExternalData(other.name))
    assert om.load(other) == models.adder(3)


def test_stale_data_that_only_starts_like_a_model_is_replaced(tmp_path):
    (tmp_path / "w.bin").write_bytes(b"\x08\x08" * 600)
    om.save(models.adder(), tmp_path / "m.onnx", external_data=om.ExternalData("w.bin"))
    assert om.load(tmp_path / "m.onnx") == models.adder()
