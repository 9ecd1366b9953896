"""Models in the Hugging Face cache, whose files are links to blobs."""

import itertools
import os

import numpy as np
import pytest

import onnxmodel as om
from tests import models, oracle, systems

pytestmark = systems.needs_links
MODEL = models.adder()
LAYOUTS = list(itertools.product([False, True], repeat=2))


def link(path, target):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to(os.path.relpath(target, path.parent))


def cached(hub, shared=(True, True), location="m.data"):
    """`shared` says whether the model and its data are in the store of all repositories."""
    repository = hub / "models--a--b"
    (folder := repository / "snapshots/abc/onnx").mkdir(parents=True)
    om.save(MODEL, folder / "m.onnx", external_data=om.ExternalData(location))
    for name, digits, is_shared in zip(("m.onnx", location), ("1f", "2e"), shared, strict=True):
        own = repository / "blobs" / (digits * 32)
        blob = hub / "blobs" / digits / own.name if is_shared else own
        os.renames(folder / name, blob)
        if is_shared:
            link(own, blob)
        link(folder / name, own)
    return folder / "m.onnx"


@pytest.mark.parametrize("shared", LAYOUTS)
@pytest.mark.parametrize("location", ["m.data", "weights/m.safetensors"])
def test_a_cached_model_loads_by_path_stream_and_bytes(tmp_path, shared, location):
    path = cached(tmp_path, shared, location)
    assert om.load(path) == om.loads(path.read_bytes(), external_data=path.parent) == MODEL
    with path.open("rb") as stream:
        assert om.load(stream, external_data=path.parent) == MODEL


@pytest.mark.parametrize("shared", [(False, False), (False, True), (True, True)])
def test_links_from_a_project_into_the_cache_are_followed(tmp_path, shared):
    path = cached(tmp_path / "hub", shared)
    for name in ("m.onnx", "m.data"):
        link(tmp_path / "project" / name, path.with_name(name))
    assert om.load(tmp_path / "project/m.onnx") == MODEL


@pytest.mark.parametrize("shared", LAYOUTS)
@pytest.mark.parametrize("location", ["m.data", "m.safetensors"])
def test_a_save_in_the_cache_changes_no_blob(tmp_path, shared, location):
    path = cached(tmp_path, shared, location)
    blobs = {file: file.read_bytes() for file in tmp_path.glob("**/blobs/**/*") if file.is_file()}
    om.save(om.replace(om.load(path), doc_string="edited"), path)
    assert {file: file.read_bytes() for file in blobs} == blobs
    np.testing.assert_equal(oracle.run(path), oracle.run(MODEL))


@pytest.mark.parametrize(
    ("file", "by_link"),
    [
        *itertools.product(["token", "hub/token", "hub/models--c--d/blobs/3d"], [False, True]),
        ("hub/blobs/3d/other", False),
        ("hub/blobs/token", True),
        ("elsewhere/blobs/3d/other", True),
    ],
)
def test_a_cached_model_cannot_name_another_file(tmp_path, file, by_link):
    path, secret = cached(tmp_path / "hub"), tmp_path / file
    secret.parent.mkdir(parents=True, exist_ok=True)
    secret.write_bytes(bytes(4))
    link(path.with_name("link"), secret)
    keys = {"location": "link" if by_link else os.path.relpath(secret, path.parent)}
    tensor = om.Tensor("float32", [1], data_location="external", external_data=keys)
    path.write_bytes(om.dumps(tensor))
    for options in ({}, {"external_data": path.parent}):
        with pytest.raises(om.ExternalDataError, match="leads outside"):
            om.load(path, type=om.Tensor, **options).numpy()
