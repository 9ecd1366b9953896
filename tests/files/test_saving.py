"""Whatever happens to a save, the path holds the old model or the new one."""

import builtins
import errno
import itertools
import os
import re
import signal
import stat
import struct
import threading

import pytest

import onnxmodel as om
from onnxmodel.codec import wire
from onnxmodel.files.system import descriptor, renaming
from tests import models, oracle, systems

OLD, NEW = models.adder(0, count=3), models.adder(7, size=1500, count=3)
SHARDED = om.ExternalData(max_file_size=13000)
LAYOUTS = [(False, False), (True, True), (SHARDED, SHARDED), (True, False), (None, SHARDED)]
LAYOUTS += [(om.ExternalData("w.safetensors"),) * 2]


def intercept(patch, hook):
    """Call `hook` before each operation on files, including each write."""

    def wrap(operation):
        def wrapped(*args, **kwargs):
            hook()
            return operation(*args, **kwargs)

        return wrapped

    class Stream:
        def __init__(self, stream):
            self.write, self.flush, self.fileno = (
                wrap(stream.write),
                wrap(stream.flush),
                stream.fileno,
            )
            self.stream = stream

        def __enter__(self):
            return self

        def __exit__(self, *_):
            self.stream.close()
            hook()

    for name in ("replace", "link", "unlink", "fsync", "chmod", "mkdir"):
        patch.setattr(os, name, wrap(getattr(os, name)))
    patch.setattr(renaming, "_PAUSES", (0, 1e-6))
    real = open
    patch.setattr(
        builtins,
        "open",
        lambda p, mode, **more: (
            Stream(wrap(real)(p, mode)) if "x" in mode else real(p, mode, **more)
        ),
    )


def prepare(folder, before):
    folder.mkdir()
    if before is not None:
        om.save(OLD, folder / "m.onnx", external_data=before)
    return folder / "m.onnx"


@pytest.mark.parametrize(("before", "after"), LAYOUTS)
@pytest.mark.parametrize(
    "code",
    [
        pytest.param(errno.ENOSPC, marks=pytest.mark.slow),
        errno.EACCES,
        pytest.param(None, marks=pytest.mark.slow),
    ],
)
@pytest.mark.parametrize("lasting", [False, True])
def test_a_failure_at_any_operation_leaves_a_whole_model(tmp_path, before, after, code, lasting):
    outcomes = set()
    for failing in itertools.count():
        path, calls = prepare(tmp_path / str(failing), before), itertools.count()
        listing = sorted(os.listdir(path.parent))

        def hook(calls=calls, failing=failing):
            if (call := next(calls)) == failing or (lasting and call > failing):
                raise OSError(code, os.strerror(code)) if code else KeyboardInterrupt

        with pytest.MonkeyPatch.context() as patch:
            intercept(patch, hook)
            try:
                om.save(NEW, path, external_data=after)
                allowed = [NEW]
            except (OSError, KeyboardInterrupt):
                allowed = [None if before is None else OLD, NEW]
        found = om.load(path) if path.exists() else None
        assert found in allowed
        outcomes.add(found == NEW)
        if found != NEW and not lasting:
            assert sorted(os.listdir(path.parent)) == listing
        if next(calls) <= failing:
            break
    assert outcomes == {False, True}


KILLER = """
import itertools, os, signal, sys, pytest, onnxmodel as om
from pathlib import Path
from tests.files.test_saving import *
for case, (before, after) in enumerate(LAYOUTS):
    for fatal in itertools.count():
        path, calls = prepare(Path(sys.argv[1], f"{case}-{fatal}"), before), itertools.count()
        if not os.fork():
            die = lambda: next(calls) == fatal and os.kill(os.getpid(), 9)
            intercept(pytest.MonkeyPatch(), die)
            om.save(NEW, path, external_data=after)
            os._exit(0)
        status = os.waitstatus_to_exitcode(os.wait()[1])
        print(path, status, before is None)
        if status != -9:
            break
"""


@systems.needs_fork
@pytest.mark.slow
def test_a_kill_at_any_operation_leaves_a_whole_model(tmp_path):
    rows = [line.split() for line in oracle.python(KILLER, tmp_path, cwd=oracle.ROOT).splitlines()]
    assert {int(status) for _, status, _ in rows} == {0, -signal.SIGKILL}
    for path, status, was_absent in rows:
        if was_absent == "False" or os.path.exists(path):
            assert om.load(path) in ([NEW] if status == "0" else [OLD, NEW])
            found = om.load(path)
            om.save(found, path)  # which may go on reading from a temporary name
            assert om.load(path) == found
        om.save(OLD, path)
        lasting = r"m\.onnx(\.data(\.\d)?)?|w\.safetensors"
        assert all(re.fullmatch(lasting, name) for name in os.listdir(os.path.dirname(path)))


STOPPER = """
import os, sys, onnxmodel as om
from tests.files.test_saving import NEW
layout = om.ExternalData("d/w") if sys.argv[2] == "True" else None
om.save(NEW, sys.argv[1], external_data=layout, progress=lambda *_: os._exit(0))
"""


@systems.windows_lacks("flock")
@pytest.mark.parametrize("external", [False, True])
def test_a_save_first_removes_what_a_killed_one_left(tmp_path, external):
    oracle.python(STOPPER, path := tmp_path / "m.onnx", str(external), cwd=oracle.ROOT)
    (left,) = [*tmp_path.glob("d/*"), *tmp_path.glob(".*.tmp")]
    seen = []
    om.save(OLD, path, progress=lambda *_: seen.append(left.exists()))
    assert not any(seen)
    assert [file for file in tmp_path.rglob("*") if file.is_file()] == [path]


@systems.windows_lacks("flock")
def test_a_journal_cannot_have_other_files_removed(tmp_path):
    (folder := tmp_path / "d").mkdir()
    others = [folder / "notes", tmp_path / "outside.0123abcd"]

    def tamper(*_):
        for journal in folder.glob(".*.saving"):
            journal.write_text("\0".join(["notes", "../outside.0123abcd", str(others[1])]))

    for file in others:
        file.touch()
    om.save(OLD, folder / "m.onnx", progress=tamper, external_data=False)
    assert all(file.exists() for file in others)


def test_a_reader_never_pairs_one_model_with_the_data_of_another(tmp_path, monkeypatch):
    path, real_open = prepare(tmp_path / "d", True), descriptor._open_number

    def save_first(name):
        if not name.endswith(".data"):
            return real_open(name)
        monkeypatch.undo()
        for _ in range(2):  # the second could get the inode that the first freed
            om.save(NEW, path, external_data=True)
        return real_open(name)

    monkeypatch.setattr(descriptor, "_open_number", save_first)
    assert om.load(path) == NEW


def test_two_saves_at_once_do_not_mix(tmp_path, monkeypatch):
    path, real_replace, calls = prepare(tmp_path / "d", SHARDED), os.replace, itertools.count()
    rival = threading.Thread(target=om.save, args=(OLD, path), kwargs={"external_data": SHARDED})

    def replace(*args):
        if next(calls) == 2:  # between our two data files
            rival.start()
            rival.join(0.5)
        real_replace(*args)

    monkeypatch.setattr(os, "replace", replace)
    om.save(NEW, path, external_data=SHARDED)
    rival.join()
    assert om.load(path) == OLD


@systems.windows_lacks("permission bits")
def test_permissions_are_ordinary_or_stay_as_they_were(tmp_path):
    (tmp_path / "plain").touch()
    om.save(OLD, tmp_path / "m.onnx", external_data=True)
    assert len({path.stat().st_mode for path in tmp_path.iterdir()}) == 1
    (tmp_path / "m.onnx").chmod(0o600)
    om.save(NEW, tmp_path / "m.onnx", external_data=om.ExternalData("new"))
    assert {stat.S_IMODE((tmp_path / name).stat().st_mode) for name in ("m.onnx", "new")} == {0o600}


@systems.windows_lacks("groups")
def test_the_group_and_the_owner_stay_where_the_system_allows(tmp_path):
    others = set(os.getgroups()) - {os.getegid()}
    if os.geteuid() and not others:
        pytest.skip("this user is in only one group")
    owner, group = (os.geteuid(), min(others)) if os.geteuid() else (1234, 5678)
    om.save(OLD, path := tmp_path / "m.onnx", external_data=True)
    for file in tmp_path.iterdir():
        os.chown(file, owner, group)
        file.chmod(0o640)
    om.save(NEW, path, external_data=SHARDED)
    found = [(s.st_uid, s.st_gid, s.st_mode & 0o777) for s in map(os.stat, tmp_path.iterdir())]
    assert found == [(owner, group, 0o640)] * 4


@pytest.mark.skipif(not hasattr(os, "setxattr"), reason="only Linux has these access lists")
def test_an_access_list_stays(tmp_path):
    # A tag, permissions and an id, for the owner, one more user, the group, the mask and others.
    rules = (1, 6, -1), (2, 4, 1234), (4, 0, -1), (16, 4, -1), (32, 0, -1)
    access = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *rule) for rule in rules)
    om.save(OLD, path := tmp_path / "m.onnx")
    try:
        os.setxattr(path, "system.posix_acl_access", access)
    except OSError:
        pytest.skip("this disk has no access lists")
    om.save(NEW, path)
    assert os.getxattr(path, "system.posix_acl_access") == access


@systems.needs_fifo
def test_a_full_stream_that_does_not_wait_is_an_error():
    reading, writing = os.pipe()
    os.set_blocking(writing, False)
    with open(reading, "rb"), open(writing, "wb", 0) as stream, pytest.raises(BlockingIOError):
        om.save(models.adder(size=1 << 20), stream)


@systems.needs_fifo
def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    writer = threading.Thread(target=om.save, args=(OLD, pipe))
    writer.start()
    assert om.load(pipe) == OLD
    writer.join()
    assert pipe.is_fifo()


def test_an_error_names_the_path_that_was_asked_for(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"nowhere[/\\]+m\.onnx'"):
        om.save(OLD, tmp_path / "nowhere/m.onnx")


@pytest.mark.parametrize("choice", [None, False, om.ExternalData(checksum=True)])
def test_progress_rises_to_the_total(tmp_path, choice, any_codec):
    calls = []
    om.save(NEW, tmp_path / "m", external_data=choice, progress=lambda *pair: calls.append(pair))
    written = sum(path.stat().st_size for path in tmp_path.iterdir())
    assert calls == sorted(calls)
    assert calls[-1][0] == calls[-1][1] == pytest.approx(written, rel=0.05)


def test_past_the_limit_weights_move_out_or_nothing_is_written(tmp_path, monkeypatch):
    monkeypatch.setattr(wire, "MAX_SIZE", 10_000)
    with open(tmp_path / "stream", "wb") as stream:
        for options in ({"file": stream}, {"external_data": False}, {"codec": "protobuf"}):
            with pytest.raises(om.EncodeError, match="2 GiB"):
                om.save(NEW, **{"file": tmp_path / "m.onnx", **options})
    assert [(path.name, path.stat().st_size) for path in tmp_path.iterdir()] == [("stream", 0)]
    om.save(NEW, tmp_path / "m.onnx")
    assert (tmp_path / "m.onnx").stat().st_size < 1000
    assert om.load(tmp_path / "m.onnx") == NEW


@pytest.mark.parametrize(("limit", "external"), [(16_000, 1), (8_000, 3)])
def test_a_large_edited_model_with_external_data_goes_to_a_new_path(
    tmp_path, monkeypatch, limit, external
):
    om.save(OLD, tmp_path / "m.onnx", external_data=True)
    monkeypatch.setattr(wire, "MAX_SIZE", limit)
    new = {"w0": models.weights(8), "w1": models.weights(9)}
    om.save(model := om.set_weights(om.load(tmp_path / "m.onnx"), new), tmp_path / "n.onnx")
    assert (loaded := om.load(tmp_path / "n.onnx")) == model
    assert sum(bool(tensor.data_location) for tensor in loaded.graph.initializers) == external
