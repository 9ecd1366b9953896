"""Loads and saves of one path at the same time: every read is one whole model."""

import concurrent.futures
import os
import random
import subprocess
import sys
import time

import numpy as np
import pytest

import onnxmodel as om
from tests import models, oracle

SECONDS = float(os.environ.get("ONNXMODEL_OVERLAP_SECONDS", "1"))
LAYOUTS = [
    False,
    True,
    om.ExternalData(checksum=True),
    om.ExternalData(max_file_size=300_000),
    om.ExternalData("w.safetensors"),
]


def version(number):
    """A model whose graph and weights both say which one it is. All have one size."""
    weights = [om.Tensor.from_numpy(np.full(70_000, number, np.int32), name) for name in "abc"]
    return om.Model(om.Graph(name=f"{number:09}", initializers=weights))


def assert_whole(model):
    assert model.graph == version(int(model.graph.name)).graph


def take_part(path, seed):
    """Load, edit and save at random, and return how many turns that took."""
    rng, end, turns = random.Random(seed), time.monotonic() + SECONDS, 0
    while time.monotonic() < end or turns < 3:
        model = om.load(path, mmap=rng.random() < 0.7, verify_checksums=rng.random() < 0.5)
        assert_whole(model)
        if (action := rng.randrange(3)) == 1:
            om.save(om.replace(model, doc_string=str(turns)), path)
        elif action == 2:
            om.save(version(rng.randrange(10**9)), path, external_data=rng.choice(LAYOUTS))
        assert_whole(model)
        turns += 1
    return turns


def take_part_in_threads(path, seed):
    with concurrent.futures.ThreadPoolExecutor(3) as threads:
        return sum(threads.map(take_part, [path] * 3, range(seed, seed + 3)))


@pytest.mark.filterwarnings("ignore:not verified")
@pytest.mark.parametrize("processes", [1, 3])
def test_processes_and_threads_share_one_path(tmp_path, processes):
    om.save(version(0), path := tmp_path / "m.onnx", external_data=True)
    code = (
        "import sys; from tests.files.test_overlap import take_part_in_threads as work;"
        "print(work(sys.argv[1], int(sys.argv[2])))"
    )
    options = {"cwd": oracle.ROOT, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    running = [
        subprocess.Popen([sys.executable, "-c", code, path, str(10 * seed)], text=True, **options)
        for seed in range(processes)
    ]
    for turns, errors in [process.communicate() for process in running]:
        assert turns and int(turns) >= 9, errors  # noqa: PT018
    assert_whole(om.load(path, verify_checksums=True))
    assert [name for name in os.listdir(tmp_path) if not name.startswith(("m.onnx", "w."))] == []
    assert [name for name in os.listdir(tmp_path) if len(name) > len("w.safetensors")] == []


def save_with_a_rival(model, path, rival, **options):
    """The rival's whole save comes after this one has been planned, and before it takes effect."""
    pending = [rival]

    def interrupt(done, total):
        if pending:
            om.save(pending.pop(), path, external_data=True)

    om.save(model, path, progress=interrupt, **options)


def test_an_edit_that_leaves_its_weights_in_place_does_not_get_those_of_a_rival(tmp_path):
    om.save(version(1), path := tmp_path / "m.onnx", external_data=True)
    edited = om.replace(om.load(path), doc_string="edited")
    save_with_a_rival(edited, path, version(2))
    assert om.load(path) == om.replace(version(1), doc_string="edited")


def test_references_that_a_rival_has_spoiled_are_refused(tmp_path):
    om.save(version(1), path := tmp_path / "m.onnx", external_data=True)
    with pytest.raises(om.ExternalDataError, match="would not lead to its data"):
        save_with_a_rival(om.load(path), path, version(2), external_data="keep")
    assert om.load(path) == version(2)
    assert sorted(os.listdir(tmp_path)) == ["m.onnx", "m.onnx.data"]


def test_a_first_save_that_a_rival_overtakes_keeps_the_path_whole(tmp_path, monkeypatch):
    path, real_replace, seen = tmp_path / "m.onnx", os.replace, []

    def replace(*paths):
        real_replace(*paths)
        if path.exists():
            seen.append(om.load(path, mmap=False))

    monkeypatch.setattr(os, "replace", replace)
    save_with_a_rival(version(1), path, version(2), external_data=True)
    assert set(seen) == {version(1), version(2)}


@pytest.mark.parametrize("options", [{}, {"mmap": False}, {"verify_checksums": True}])
def test_a_model_loaded_at_any_step_of_a_save_stays_whole(tmp_path, monkeypatch, options):
    path, real_replace, seen = tmp_path / "m.onnx", os.replace, []
    layout = om.ExternalData(checksum=True, max_file_size=300_000)
    om.save(version(1), path, external_data=layout)

    def replace(*paths):
        real_replace(*paths)
        if path.exists():
            seen.append(om.load(path, **options))
        for model in seen:
            assert_whole(model)

    monkeypatch.setattr(os, "replace", replace)
    om.save(version(2), path, external_data=layout)
    assert seen[-5:] == [version(2)] * 5


def test_a_missing_file_is_still_reported_as_missing(tmp_path):
    om.save(models.adder(), tmp_path / "other.onnx")
    for path in (tmp_path / "m.onnx", tmp_path / "nowhere/m.onnx"):
        with pytest.raises(FileNotFoundError, match=r"m\.onnx"):
            om.load(path)
    assert os.listdir(tmp_path) == ["other.onnx"]
