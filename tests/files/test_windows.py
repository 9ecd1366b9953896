"""What is hard on Windows, where an open file is not easily replaced. Most of it runs anywhere."""

import gc
import os
import stat
import tempfile
import weakref

import numpy as np
import pytest

import onnxmodel as om
from onnxmodel.files.system.descriptor import Descriptor
from tests import models, systems
from tests.memory import peak_below

OLD, NEW = models.adder(0, size=100_000), models.adder(7, size=100_000)
either_layout = pytest.mark.parametrize("external", [False, True])


@either_layout
def test_a_load_reads_no_weights_and_holds_little(tmp_path, monkeypatch, external):
    om.save(models.adder(size=10**6, count=4), path := tmp_path / "m.onnx", external_data=external)
    om.load(path)  # the imports are not to be counted
    real, reads = Descriptor.read, []
    monkeypatch.setattr(
        Descriptor, "read", lambda self, a, b: reads.append(b - a) or real(self, a, b)
    )
    with peak_below(200_000):
        model = om.load(path)
    assert reads == []
    array = model.graph.initializers[2].numpy()
    np.testing.assert_array_equal(array, models.weights(2, 10**6))
    assert reads == [array.nbytes] * systems.WINDOWS
    assert not array.flags.writeable


@either_layout
@pytest.mark.parametrize("name", ["m.onnx", "modèle 模型 😀.onnx"], ids=["ascii", "unicode"])
@pytest.mark.parametrize("read_only", [False, True])
def test_a_loaded_model_is_saved_over_and_leaves_nothing(
    tmp_path, monkeypatch, external, name, read_only
):
    folder, temporary = tmp_path / f"{name} folder", tmp_path / "temporary"
    folder.mkdir()
    temporary.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(temporary))
    om.save(OLD, path := folder / name, external_data=external)
    files = sorted(folder.iterdir())
    for file in files if read_only else ():
        file.chmod(stat.S_IREAD)
    model = om.load(path)
    held = model.graph.initializers[0].numpy()
    for saved in (om.rename(model, {"w0": "first"}), NEW, model):
        om.save(saved, path, external_data=external)
        assert sorted(folder.iterdir()) == files
        assert (om.load(path), model) == (saved, OLD)
    np.testing.assert_array_equal(held, models.weights(0, 100_000))
    assert {bool(file.stat().st_mode & stat.S_IWRITE) for file in files} == {not read_only}
    del model, saved, held
    assert os.listdir(temporary) == []


@either_layout
def test_a_file_is_closed_as_soon_as_its_model_is_dropped(tmp_path, monkeypatch, external):
    om.save(OLD, path := tmp_path / "m.onnx", external_data=external)
    real, opened = Descriptor.__init__, weakref.WeakSet()
    monkeypatch.setattr(Descriptor, "__init__", lambda d, file: opened.add(d) or real(d, file))
    gc.disable()
    try:
        model = om.load(path)
        om.save(model, tmp_path / "n.onnx")
        assert opened
        del model
        assert not opened
    finally:
        gc.enable()


@pytest.mark.skipif(not systems.WINDOWS, reason="only Windows has the call")
class TestRenamingByHandle:
    PLAIN_RENAME = 3  # FileRenameInfo, which takes the same structure as FileRenameInfoEx

    @pytest.mark.parametrize("name", ["b", "é模😀" * 20], ids=["ascii", "unicode"])
    def test_the_request_is_laid_out_as_windows_reads_it(self, tmp_path, name):
        from onnxmodel.files.system.windows import replace_open

        (source := tmp_path / "a").write_bytes(b"new")
        (target := tmp_path / name).write_bytes(b"old")
        assert replace_open(str(source), str(target), self.PLAIN_RENAME)
        assert (os.listdir(tmp_path), target.read_bytes()) == ([name], b"new")

    def test_an_open_file_is_replaced_or_else_nothing_changes(self, tmp_path):
        from onnxmodel.files.system.windows import replace_open

        (source := tmp_path / "a").write_bytes(b"new")
        (target := tmp_path / "b").write_bytes(b"old")
        reader = Descriptor(str(target))
        done = replace_open(str(source), str(target))
        found = {file.name: file.read_bytes() for file in tmp_path.iterdir()}
        assert found == ({"b": b"new"} if done else {"a": b"new", "b": b"old"})
        assert reader.read(0, 3) == b"old"


@pytest.mark.skipif(not systems.WINDOWS, reason="elsewhere an open file is no obstacle")
@either_layout
def test_a_file_that_another_program_holds_is_an_error_and_stays(tmp_path, external):
    om.save(OLD, path := tmp_path / "m.onnx", external_data=external)
    files = sorted(tmp_path.iterdir())
    with open(path, "rb"), pytest.raises(PermissionError, match="in use, close it"):
        om.save(NEW, path, external_data=external)
    assert (sorted(tmp_path.iterdir()), om.load(path)) == (files, OLD)
