import json

import numpy as np
import pytest

import onnxmodel as om
from tests import models
from tests.cli.running import run
from tests.memory import peak_below

either_way = pytest.mark.parametrize("hashed", [False, True])


def tensor(seed, name=""):
    return om.Tensor.from_numpy(models.weights(seed), name)


def constant(output, seed):
    return om.Node("Constant", [], [output], {"value": tensor(seed)})


def branches(output="y", **seeds):
    graphs = {key: om.Graph(initializers=[tensor(seed, "w")]) for key, seed in seeds.items()}
    return om.Graph([om.Node("If", ["c"], [output], graphs)])


def assert_refills(edited, source, hashed):
    restored = om.restore_weights(om.strip_weights(edited, hash=hashed), source)
    assert om.dumps(restored) == om.dumps(edited)


@either_way
def test_it_undoes_stripping_byte_for_byte(hashed):
    typed = om.Tensor("float32", [1024], name="t", float_data=models.weights(0), data_location=0)
    words = om.Tensor.from_numpy(np.array(["word"] * 300), "s")
    stored = om.Graph(initializers=[typed, words, tensor(0, "raw")])
    for obj in (models.everywhere(), stored, typed, branches(then_branch=1, else_branch=2)):
        assert_refills(obj, obj, hashed)


@either_way
def test_tensors_may_be_reordered_dropped_and_moved(hashed):
    nodes = [constant("a", 1), constant("b", 2), constant("c", 3), constant("d", 4)]
    source = om.Graph(nodes, initializers=[tensor(5, "w"), tensor(6, "dropped")])
    moved = [nodes[2], nodes[0], *branches(then_branch=5).nodes]
    assert_refills(om.Graph(moved, initializers=[tensor(2, "b")]), source, hashed)


def test_a_hash_outranks_a_name():
    swapped = om.Graph(initializers=[tensor(1, "w0"), tensor(0, "w1"), tensor(0, "copy")])
    assert_refills(swapped, models.adder(), hashed=True)


@pytest.mark.parametrize(
    ("source", "hashed", "message"),
    [
        (models.adder(count=1), False, r"'w1' at graph.initializers\[1\] is missing"),
        (models.adder(count=1), True, "'w1' .* is missing"),
        (models.adder(seed=1), True, "'w0' .* has changed: .* SHA-256"),
        (models.adder(size=512), False, r"'w0' .* float32\[1024\] .* float32\[512\]"),
        (om.strip_weights(models.adder(), hash=True), True, "'w0' .* left out of the source"),
        (om.strip_weights(models.adder()), False, "'w0' .* left out of the source"),
    ],
)
def test_a_missing_or_changed_tensor_is_named(source, hashed, message):
    with pytest.raises(om.TensorError, match=message):
        om.restore_weights(om.strip_weights(models.adder(), hash=hashed), source)


def test_a_namesake_in_another_scope_is_not_guessed_at():
    both = branches(then_branch=1, else_branch=2)
    with pytest.raises(om.TensorError, match=r"'w' .* is missing"):
        om.restore_weights(om.strip_weights(both), branches(then_branch=1))
    with pytest.raises(om.TensorError, match="any of 2"):
        om.restore_weights(om.strip_weights(branches("z", then_branch=1)), both)


@pytest.mark.parametrize("external", [False, True])
def test_no_weight_is_copied(tmp_path, external):
    om.save(models.adder(size=1 << 21), tmp_path / "m.onnx", external_data=external)
    source = om.load(tmp_path / "m.onnx")
    outline = om.strip_weights(source, hash=True)
    with peak_below(4 << 20):
        restored = om.restore_weights(outline, source)
    assert restored == source


@either_way
@pytest.mark.parametrize("size", [4, 1024])
def test_the_command_refills_an_outline_far_from_the_data(tmp_path, monkeypatch, hashed, size):
    monkeypatch.chdir(tmp_path)
    model = models.adder(size=size)
    om.save(model, "m.onnx", external_data=om.ExternalData(threshold=0))
    tree = json.loads(run("convert m.onnx - --no-weights" + " --hash" * hashed)[1])
    tree["graph"]["initializers"].reverse()
    line = "convert - out.onnx --weights-from m.onnx"
    assert run(line, json.dumps(tree).encode()) == (0, "", "")
    (tmp_path / "m.onnx.data").unlink()
    assert om.load("out.onnx").graph.initializers == model.graph.initializers[::-1]
    code, _, errors = run(line, json.dumps(tree).encode())
    assert code
    assert "'w1'" in errors
    assert "m.onnx.data" in errors


def test_a_changed_weight_is_one_changed_line():
    for size in (4, 1024):
        model = models.adder(size=size)
        changed = om.set_weights(model, {"w1": models.weights(7, size)})
        old, new = (
            om.dumps(om.strip_weights(m, hash=True), "readable").splitlines()
            for m in (model, changed)
        )
        assert sum(a != b for a, b in zip(old, new, strict=True)) == 1


def test_a_reference_is_not_trusted_against_a_name(tmp_path):
    model, outside = models.adder(size=4), om.ExternalData(threshold=0)
    om.save(model, path := tmp_path / "m.onnx", external_data=outside)
    outline = om.loads(path.read_bytes())
    graph = om.replace(model.graph, initializers=model.graph.initializers[::-1])
    om.save(om.replace(model, graph=graph), path, external_data=outside)
    with pytest.raises(om.TensorError, match=r"'w0' .* another's external data"):
        om.restore_weights(outline, om.load(path))


def export(path, order=1, small=4):
    """As PyTorch does, with small tensors in the data file too."""
    sizes = {"w": 1024, "a": 4, "b": small}
    tensors = [om.Tensor.from_numpy(models.weights(ord(n), s), n) for n, s in sizes.items()]
    model = models.model_of([], initializers=tensors[::order])
    om.save(model, path, external_data=om.ExternalData(threshold=0, alignment=1))
    return model


@pytest.mark.parametrize("flags", ["", "--hash", "--keep", "--keep --hash"])
def test_small_external_tensors_outlast_a_new_export(tmp_path, monkeypatch, flags):
    monkeypatch.chdir(tmp_path)
    model = export("m.onnx")
    assert run(f"convert m.onnx o.json --no-weights {flags}") == (0, "", "")
    assert len(list(tmp_path.iterdir())) == 3
    export("m.onnx", order=-1)
    assert run("convert o.json out.onnx --weights-from m.onnx") == (0, "", "")
    assert om.load("out.onnx") == model


@pytest.mark.parametrize("has_data", [False, True])
def test_an_outline_is_saved_as_one_file(tmp_path, has_data):
    model = export(tmp_path / "m.onnx")
    data = (tmp_path / "m.onnx.data").rename(tmp_path / ("m.onnx.data" if has_data else "moved"))
    (folder := tmp_path / "far").mkdir()
    om.save(om.load(tmp_path / "m.onnx", weights=False), path := folder / "o.json", "readable")
    assert list(folder.iterdir()) == [path]
    assert (om.load(path) == om.strip_weights(model)) == has_data
    source = om.load(tmp_path / "m.onnx", external_data=data)
    assert om.restore_weights(om.load(path), source) == model


def test_old_offsets_are_not_trusted_when_the_source_is_a_copy_elsewhere(tmp_path):
    (tmp_path / "backup").mkdir()
    model = export(tmp_path / "backup/m.onnx")
    source = om.load(tmp_path / "backup/m.onnx")
    (tmp_path / "o.json").write_bytes(om.dumps(om.strip_weights(source), "readable"))
    export(tmp_path / "m.onnx", order=-1)
    assert om.restore_weights(om.load(tmp_path / "o.json"), source) == model


def test_an_outline_keeps_the_values_in_a_data_file_of_its_own(tmp_path):
    model = om.set_weights(export(tmp_path / "m.onnx"), {"a": models.weights(0, 4)})
    layout = om.ExternalData(threshold=0)
    om.save(om.strip_weights(model), tmp_path / "o.json", "readable", external_data=layout)
    with pytest.warns(UserWarning, match=r"'a' .* keeps the values in 'o\.json\.data'"):
        restored = om.restore_weights(om.load(tmp_path / "o.json"), om.load(tmp_path / "m.onnx"))
    assert restored == model


def test_restoring_nothing_and_hashing_nothing_are_warned_of():
    with pytest.warns(UserWarning, match="none is taken from the source"):
        assert om.restore_weights(models.adder(), models.adder(7)) == models.adder()
    with pytest.warns(UserWarning, match="no hash for tensor 'w0' and 1 more"):
        om.strip_weights(om.strip_weights(models.adder()), hash=True)
