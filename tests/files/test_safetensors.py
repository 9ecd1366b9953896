"""safetensors as the data file, with the safetensors library as the oracle."""

import os
from pathlib import Path

import numpy as np
import onnx
import pytest
import safetensors
from safetensors.numpy import load_file, save_file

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


def arrays_of(model):
    return {name: tensor.numpy().copy() for name, tensor in om.weights(model).items()}


def reading(checkpoint, *names):
    """A model that reads these of a checkpoint's tensors where they lie."""
    data = checkpoint.read_bytes()
    arrays = load_file(checkpoint)
    tensors = [
        om.Tensor(
            "float32",
            arrays[name].shape,
            name=name,
            data_location="external",
            external_data={
                "location": checkpoint.name,
                "offset": str(data.index(arrays[name].tobytes())),
            },
        )
        for name in names
    ]
    om.save(
        models.model_of([], initializers=tensors),
        path := checkpoint.with_name("m.onnx"),
        external_data="keep",
    )
    return path


@pytest.mark.filterwarnings("ignore:.*keeps its old")
@pytest.mark.parametrize("alignment", [1, 8, 4096])
@pytest.mark.parametrize("metadata", [None, {"note": "x" * 5000}])
@pytest.mark.parametrize("renamed", [False, True])
def test_a_file_that_was_written_again_is_not_read_at_old_offsets(
    tmp_path, alignment, metadata, renamed
):
    model, path = models.adder(count=12), tmp_path / "m.onnx"
    om.save(model, path, external_data=om.ExternalData("m.safetensors", alignment=alignment))
    if renamed:
        names = {name: f"new_{name}" for name in om.weights(model)}
        om.save(om.rename(om.load(path), names), path, external_data="keep")
    save_file(arrays_of(model), tmp_path / "m.safetensors", metadata)
    loaded = om.load(path)
    for tensor in loaded.graph.initializers:
        with pytest.raises(om.ExternalDataError, match="written again"):
            tensor.numpy()
    assert om.check(loaded)
    if not renamed:
        om.save(om.set_weights(loaded, load_file(tmp_path / "m.safetensors")), path)
        assert om.load(path) == model


@pytest.mark.parametrize(("old", "new"), [(b'"w0"', b'"w1"'), (b"F32", b"I32")])
def test_other_keys_or_types_at_the_same_offsets_are_noticed(tmp_path, old, new):
    om.save(models.adder(), tmp_path / "m.onnx", external_data=LAYOUT)
    data = (tmp_path / "m.safetensors").read_bytes()
    header = new.join(part.replace(new, old) for part in data[:4096].split(old))
    (tmp_path / "m.safetensors").write_bytes(header + data[4096:])
    with pytest.raises(om.ExternalDataError, match="written again"):
        om.load(tmp_path / "m.onnx").graph.initializers[0].numpy()


def test_references_whose_names_changed_places_are_not_kept(tmp_path):
    om.save(models.adder(), path := tmp_path / "m.onnx", external_data=LAYOUT)
    swapped = om.rename(om.load(path), {"w0": "w1", "w1": "w0"})
    with pytest.raises(om.ExternalDataError, match="where the model expects"):
        om.save(swapped, path, external_data="keep")
    om.save(swapped, path)
    assert om.load(path) == swapped


@pytest.mark.parametrize("names", [["w1"], ["w0", "w1", "w2"]])
def test_new_weights_go_to_the_file_that_had_the_old(tmp_path, names):
    layout = om.ExternalData("m.safetensors", max_file_size=13_000, checksum=True)
    om.save(models.adder(count=3), path := tmp_path / "m.onnx", external_data=layout)
    files = [tmp_path / "m.safetensors", tmp_path / "m.1.safetensors"]
    untouched = files[1].stat().st_ino
    model = om.set_weights(om.load(path), dict.fromkeys(names, models.weights(9)))
    om.save(model, path)
    np.testing.assert_equal(load_file(files[0]) | load_file(files[1]), arrays_of(model))
    assert (files[1].stat().st_ino == untouched) == ("w2" not in names)
    assert om.load(path, verify_checksums=True) == model
    assert path.stat().st_size < 1000
    np.testing.assert_equal(oracle.run(path), [sum(arrays_of(model).values())])


def test_an_edit_that_touches_no_weight_leaves_the_file_alone(tmp_path):
    om.save(models.adder(), path := tmp_path / "m.onnx", external_data=LAYOUT)
    before = (tmp_path / "m.safetensors").stat()
    om.save(om.replace(om.load(path), doc_string="edited"), path)
    assert os.path.samestat(before, (tmp_path / "m.safetensors").stat())


@pytest.mark.parametrize(
    ("name", "location"),
    [
        ("m.safetensors", LAYOUT),
        ("m.1.safetensors", om.ExternalData("m.safetensors", max_file_size=1)),
        ("w.bin", om.ExternalData("w.bin")),
    ],
)
@pytest.mark.parametrize("old", [None, False, True])
def test_another_programs_checkpoint_is_not_overwritten(tmp_path, name, location, old):
    save_file(arrays_of(models.adder(5)), checkpoint := tmp_path / name)
    before = checkpoint.read_bytes()
    if old is not None:
        om.save(models.adder(), tmp_path / "m.onnx", external_data=old)
    with pytest.raises(om.ExternalDataError, match="another program's checkpoint"):
        om.save(models.adder(), tmp_path / "m.onnx", external_data=location)
    assert checkpoint.read_bytes() == before


def test_checkpoints_of_other_formats_and_the_models_own_path_are_spared(tmp_path):
    np.savez(tmp_path / "w.npz", w=models.weights(0))
    with pytest.raises(om.ExternalDataError, match="zip archive"):
        om.save(models.adder(), tmp_path / "m.onnx", external_data=om.ExternalData("w.npz"))
    save_file(arrays_of(models.adder()), tmp_path / "m.safetensors")
    with pytest.raises(om.ExternalDataError, match="checkpoint"):
        om.save(models.adder(), tmp_path / "m.safetensors", "pure")


@pytest.mark.parametrize("alignment", [1, 8, 4096])
def test_a_file_of_our_own_is_overwritten_when_its_model_is_gone(tmp_path, alignment):
    layout = om.ExternalData("m.safetensors", alignment=alignment)
    for seed in range(2):
        om.save(models.adder(seed), tmp_path / "m.onnx", external_data=layout)
        (tmp_path / "m.onnx").unlink()
    assert load_file(tmp_path / "m.safetensors")["w0"][0] == 1


def test_a_checkpoint_that_a_model_reads_in_part_is_never_changed(tmp_path):
    save_file(arrays_of(models.adder(count=3)), checkpoint := tmp_path / "m.safetensors")
    before, path = checkpoint.read_bytes(), reading(checkpoint, "w0", "w1")
    model = om.set_weights(om.load(path), {"w1": models.weights(9)})
    with pytest.warns(UserWarning, match="keeps its old 'w1'"):
        om.save(model, path)
    with pytest.raises(om.ExternalDataError, match="checkpoint"):
        om.save(model, path, external_data=LAYOUT)
    assert (om.load(path), checkpoint.read_bytes()) == (model, before)


def test_another_programs_file_that_is_all_the_models_may_be_replaced(tmp_path):
    save_file(arrays_of(models.adder()), checkpoint := tmp_path / "m.safetensors")
    om.save(models.adder(9), reading(checkpoint, "w0", "w1"), external_data=LAYOUT)
    assert load_file(checkpoint)["w0"][0] == 9
