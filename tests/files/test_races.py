"""Another save at the worst moment, one case at a time."""

import errno
import os
import sys

import pytest

import onnxmodel as om
from onnxmodel.files import loading
from tests import models

OLD, NEW = models.adder(0), models.adder(7)


@pytest.mark.parametrize("name", ["m.onnx", "m.onnx.data"])
def test_a_file_that_is_moved_aside_is_not_taken_for_a_device(tmp_path, monkeypatch, name):
    om.save(OLD, path := tmp_path / "m.onnx", external_data=True)
    real, waiting = os.stat, [str(tmp_path / name)]

    def stat_and_move(file, **options):
        status = real(file, **options)
        if file in waiting:
            os.rename(waiting.pop(), tmp_path / "aside")
        return status

    monkeypatch.setattr(os, "stat", stat_and_move)
    om.save(NEW, path, external_data=True)
    assert om.load(path) == NEW


def test_checksums_of_many_files_survive_another_program_saving(tmp_path, monkeypatch):
    layout = om.ExternalData(max_file_size=1, checksum=True)
    (rival := tmp_path / "rival").mkdir()
    om.save(models.adder(0, count=40), path := tmp_path / "m.onnx", external_data=layout)
    om.save(new := models.adder(7, count=40), rival / "m.onnx", external_data=layout)
    real = loading.check_checksums

    def overtaken(model):
        for file in list(rival.iterdir()):
            (tmp_path / file.name).unlink()
            file.rename(tmp_path / file.name)
        real(model)

    monkeypatch.setattr(loading, "check_checksums", overtaken)
    if os.name == "nt":  # the model is open, so its name is free only once it is moved
        monkeypatch.setattr(os, "unlink", lambda file: os.rename(file, f"{file}.old"))
    assert om.load(path, verify_checksums=True) == new


@pytest.mark.parametrize("damage", [os.unlink, lambda path: os.truncate(path, 10)])
@pytest.mark.parametrize("choice", [None, "keep"])
@pytest.mark.parametrize("during", [False, True])
def test_a_graph_without_data_does_not_adopt_anothers(tmp_path, damage, choice, during):
    om.save(OLD, path := tmp_path / "m.onnx", external_data=True)
    damage(tmp_path / "m.onnx.data")
    edited = om.replace(om.load(path), doc_string="edited")
    for _ in range(2):
        om.save(edited, path, external_data=choice)
    waiting = [NEW]

    def rival(*_):
        if waiting:
            om.save(waiting.pop(), path, external_data=True)

    if not during:
        rival()
    with pytest.raises(om.ExternalDataError, match="load it again"):
        om.save(edited, path, external_data=choice, progress=rival)
    assert om.load(path) == NEW


def test_data_that_arrives_after_the_load_is_still_the_models(tmp_path):
    om.save(OLD, path := tmp_path / "m.onnx", external_data=True)
    late = (tmp_path / "m.onnx.data").rename(tmp_path / "late")
    model = om.load(path)
    late.rename(tmp_path / "m.onnx.data")
    om.save(model, path)
    assert om.load(path) == OLD


class OnFat:
    """A file's status where times go in steps of 2 s, and numbers are soon used again."""

    st_ctime_ns = 0

    def __init__(self, status, start):
        self.status = status
        self.st_mtime_ns = max(status.st_mtime_ns - start, 0) // (2 * 10**9) * (2 * 10**9) + start
        if status.st_size == 8192:
            self.st_ino = 1

    def __getattr__(self, name):
        return getattr(self.status, name)


def test_new_data_is_told_from_old_within_one_tick_of_the_clock(tmp_path, monkeypatch):
    om.save(OLD, path := tmp_path / "m.onnx", external_data=True)
    first = (tmp_path / "m.onnx.data").stat()
    assert first.st_size == 8192

    def coarse(real):
        return lambda *args, **options: OnFat(real(*args, **options), first.st_mtime_ns)

    for name in ("stat", "lstat", "fstat"):
        monkeypatch.setattr(os, name, coarse(getattr(os, name)))
    model = om.load(path, mmap=False)
    om.save(NEW, path, external_data=True)
    om.save(model, path)
    assert om.load(path, mmap=False) == OLD


@pytest.mark.parametrize("external", [False, True])
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux lists open files in /proc")
def test_the_advice_works_where_no_open_file_can_be_renamed(tmp_path, monkeypatch, external):
    old, new, real = models.adder(0, 100_000), models.adder(7, 100_000), os.replace

    def replace(*paths):
        held = {os.path.realpath(entry.path) for entry in os.scandir("/proc/self/fd")}
        if held.intersection(paths):
            raise OSError(errno.EBUSY, "busy")
        real(*paths)

    monkeypatch.setattr(os, "replace", replace)
    om.save(old, path := tmp_path / "m.onnx", external_data=external)
    names = sorted(os.listdir(tmp_path))
    copied = om.load(path, mmap=False)
    om.save(new, path, external_data=external)
    assert (copied, sorted(os.listdir(tmp_path))) == (old, names)
    mapped = om.load(path)
    with pytest.raises(OSError, match="load with mmap=False"):
        om.save(old, path, external_data=external)
    assert mapped == new
    assert om.load(path) in (old, new)
