"""Disks and systems that lack something, or behave differently, by simulation."""

import builtins
import contextlib
import errno
import mmap
import os
import sys
import threading

import pytest

import onnxmodel as om
from onnxmodel.files.system import descriptor, locking
from tests import models, systems

OLD, NEW = models.adder(0, size=100_000), models.adder(7, size=100_000)


def failing(code):
    def fail(*args, **kwargs):
        raise OSError(code, os.strerror(code))

    return fail


@pytest.fixture
def caseless(tmp_path, monkeypatch):
    """A folder in which letter case makes no difference."""

    def lowered(argument):
        if isinstance(argument, str | os.PathLike):
            folder, name = os.path.split(argument)
            if folder == str(tmp_path):
                return os.path.join(folder, name.lower())
        return argument

    def wrap(function):
        return lambda *args, **kwargs: function(*map(lowered, args), **kwargs)

    for name in ("open", "stat", "lstat", "replace", "link", "unlink", "chmod"):
        monkeypatch.setattr(os, name, wrap(getattr(os, name)))
    monkeypatch.setattr(builtins, "open", wrap(open))
    return tmp_path


def test_another_spelling_of_the_sources_files_is_refused(caseless):
    om.save(OLD, caseless / "m.onnx", external_data=om.ExternalData("weights.bin"))
    model = om.load(caseless / "m.onnx")
    for location in ("Weights.bin", "M.onnx"):
        with pytest.raises(om.ExternalDataError, match="source model"):
            om.save(model, caseless / "n.onnx", external_data=om.ExternalData(location))
    with pytest.raises(om.ExternalDataError, match="data file"):
        om.save(model, caseless / "WEIGHTS.BIN")
    assert om.load(caseless / "m.onnx") == OLD


@pytest.mark.parametrize("exists", [False, True])
def test_another_spelling_of_the_model_is_no_data_file(caseless, exists):
    if exists:
        om.save(OLD, caseless / "m.onnx")
    with pytest.raises(om.ExternalDataError, match="the model itself"):
        om.save(NEW, caseless / "m.onnx", external_data=om.ExternalData("M.onnx"))
    assert [om.load(path) for path in caseless.iterdir()] == [OLD] * exists


def test_another_spelling_of_the_loaded_path_is_that_path(caseless):
    om.save(OLD, caseless / "m.onnx", external_data=True)
    om.save(om.load(caseless / "m.onnx"), caseless / "M.ONNX")
    assert sorted(name.lower() for name in os.listdir(caseless)) == ["m.onnx", "m.onnx.data"]
    assert om.load(caseless / "m.onnx") == OLD


def test_a_hard_link_to_the_source_is_another_model(tmp_path):
    om.save(OLD, tmp_path / "m.onnx", external_data=True)
    os.link(tmp_path / "m.onnx", tmp_path / "n.onnx")
    om.save(om.load(tmp_path / "m.onnx"), tmp_path / "n.onnx")
    assert (tmp_path / "n.onnx.data").exists()


def loaded_from_a_stream(path):
    with open(path, "rb") as stream:
        return om.load(stream)


@pytest.mark.parametrize("name", ["m.onnx", "m.json"])
@pytest.mark.parametrize(
    "load",
    [
        om.load,
        lambda path: om.load(path, mmap=False),
        lambda path: om.prune(om.rename(om.load(path), {"w0": "first"})),
        lambda path: om.Model(om.Graph(initializers=om.load(path).graph.initializers)),
        lambda path: om.replace(om.load(path), graph=NEW.graph),
        loaded_from_a_stream,
    ],
)
@pytest.mark.parametrize("renamed", [False, True])
def test_a_source_whose_weights_were_copied_is_no_data_file(tmp_path, name, load, renamed):
    om.save(models.adder(), path := tmp_path / name)
    model = load(path)
    path = path.rename(tmp_path / f"old-{name}") if renamed else path
    with pytest.raises(om.ExternalDataError, match="the source model"):
        om.save(model, tmp_path / "n.onnx", external_data=om.ExternalData(path.name))
    assert om.load(path) == models.adder()


def without_mmap(patch):
    patch.setattr(mmap, "mmap", failing(errno.ENODEV))
    if not systems.WINDOWS:
        patch.setattr("onnxmodel.files.system.mapping.map_file", failing(errno.ENODEV))


def without_locks(patch):
    patch.setitem(sys.modules, "fcntl", None)


def without_reading_at_an_offset(patch):
    patch.delattr(os, "pread", raising=False)
    patch.delattr(os, "preadv", raising=False)


def refusing_to_rename_over_a_file(patch):
    real = os.replace
    refuse = failing(errno.EACCES)
    patch.setattr(os, "replace", lambda a, b: (refuse if os.path.exists(b) else real)(a, b))


@pytest.mark.parametrize(
    "simulate",
    [
        without_mmap,
        without_locks,
        refusing_to_rename_over_a_file,
        lambda patch: patch.setattr(os, "fsync", failing(errno.EINVAL)),
        lambda patch: patch.setattr(os, "chmod", failing(errno.EPERM)),
        lambda patch: patch.delattr(os, "link"),
        without_reading_at_an_offset,
    ],
)
@pytest.mark.parametrize("external", [False, True])
def test_a_model_is_loaded_and_saved_over_itself(tmp_path, monkeypatch, simulate, external):
    simulate(monkeypatch)
    om.save(OLD, path := tmp_path / "m.onnx", external_data=external)
    names = sorted(os.listdir(tmp_path))
    model = om.load(path)
    assert model.graph.initializers[1].numpy()[5] == 6
    om.save(model, path, external_data=external)
    om.save(NEW, path, external_data=external)
    assert (model, om.load(path)) == (OLD, NEW)
    assert sorted(os.listdir(tmp_path)) == names


def test_without_rename_the_error_says_what_to_do(tmp_path, monkeypatch):
    om.save(OLD, path := tmp_path / "m.onnx")
    monkeypatch.setattr(os, "replace", failing(errno.ENOSYS))
    with pytest.raises(OSError, match=r"mmap=False and save to an open stream.*m\.onnx"):
        om.save(NEW, path)
    assert (os.listdir(tmp_path), om.load(path)) == (["m.onnx"], OLD)


def test_a_failing_disk_is_not_taken_for_one_without_fsync(tmp_path, monkeypatch):
    om.save(OLD, path := tmp_path / "m.onnx")
    monkeypatch.setattr(os, "fsync", failing(errno.EIO))
    with pytest.raises(OSError, match=r"m\.onnx"):
        om.save(NEW, path)
    assert om.load(path) == OLD


def test_stat_and_fstat_may_disagree_on_the_change_time(tmp_path, monkeypatch):
    class Created:
        st_ctime_ns = 0

        def __init__(self, status):
            self.status = status

        def __getattr__(self, name):
            return getattr(self.status, name)

    om.save(OLD, path := tmp_path / "m.onnx", external_data=True)
    real, before = os.stat, (tmp_path / "m.onnx.data").stat()
    monkeypatch.setattr(os, "stat", lambda *args, **kwargs: Created(real(*args, **kwargs)))
    om.save(model := om.load(path), path, external_data="keep")
    assert model == om.load(path) == OLD
    assert os.path.samestat(before, (tmp_path / "m.onnx.data").stat())


def test_a_lock_file_excludes_others_and_does_not_stay(tmp_path, monkeypatch):
    without_locks(monkeypatch)
    events = []

    def enter():
        with locking.locked(str(tmp_path)):
            events.append("second")

    with locking.locked(str(tmp_path)):
        (rival := threading.Thread(target=enter)).start()
        rival.join(0.2)
        events.append("first")
    rival.join()
    assert (events, os.listdir(tmp_path)) == (["first", "second"], [])


def test_the_lock_file_of_a_dead_process_is_broken(tmp_path, monkeypatch):
    without_locks(monkeypatch)
    (tmp_path / ".onnxmodel.lock").touch()
    os.utime(tmp_path / ".onnxmodel.lock", (0, 0))
    om.save(NEW, tmp_path / "m.onnx", external_data=True)
    assert sorted(os.listdir(tmp_path)) == ["m.onnx", "m.onnx.data"]


@contextlib.contextmanager
def flocked(folder):
    import fcntl

    number = os.open(folder, os.O_RDONLY)
    fcntl.flock(number, fcntl.LOCK_EX)
    yield
    os.close(number)


@systems.windows_lacks("flock")
def test_a_save_says_what_it_waits_for_and_gives_up(tmp_path, monkeypatch):
    monkeypatch.setattr(locking, "_QUIET", 0.01)
    monkeypatch.setattr(locking, "_PATIENCE", 0.5)
    om.save(OLD, path := tmp_path / "m.onnx", external_data=True)
    with flocked(tmp_path):
        with (
            pytest.warns(UserWarning, match="waiting .* to unlock the folder"),
            pytest.raises(TimeoutError, match="nothing was saved"),
        ):
            om.save(NEW, path, external_data=True)
        with pytest.raises(FileNotFoundError):
            om.load(tmp_path / "missing.onnx")
    assert (om.load(path), sorted(os.listdir(tmp_path))) == (OLD, ["m.onnx", "m.onnx.data"])


@pytest.mark.parametrize("external", [False, True])
@pytest.mark.parametrize("is_stale", [False, True])
def test_where_an_open_file_loses_its_contents_the_error_says_what_to_do(
    tmp_path, monkeypatch, external, is_stale
):
    """As with rclone, whose open files show what was renamed over them, and with NFS."""
    om.save(OLD, path := tmp_path / "m.onnx", external_data=external)
    mapped, copied = om.load(path), om.load(path, mmap=False)
    om.save(NEW, path, external_data=external)
    status = failing(errno.ESTALE) if is_stale else lambda _: path.stat()
    monkeypatch.setattr(descriptor.Descriptor, "status", status)
    with pytest.raises(om.ExternalDataError, match=r"saved over .* mmap=False"):
        mapped.graph.initializers[0].numpy()
    assert copied == OLD
