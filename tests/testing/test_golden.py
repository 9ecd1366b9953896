"""Golden files, and the differences under a failing `assert`."""

import pytest

import onnxmodel as om
from onnxmodel.testing import assert_equal
from tests import models

TEST = """
import os
import numpy as np
import onnxmodel as om

def test_export(golden):
    weight = np.full(4096, float(os.environ["FILL"]), np.float32)
    golden(om.Model(om.Graph(initializers=[om.Tensor.from_numpy(weight, "big")])), "kept/m.json")
"""


@pytest.mark.parametrize("loaded_by", ["conftest", "option"])
def test_a_golden_files_life(pytester, monkeypatch, loaded_by):
    def run(fill, *options):
        monkeypatch.setenv("FILL", str(fill))
        plugin = ["-p", "onnxmodel.testing"] if loaded_by == "option" else []
        return pytester.runpytest_subprocess(*plugin, *options)

    if loaded_by == "conftest":
        pytester.makeconftest('pytest_plugins = ["onnxmodel.testing"]')
    pytester.makepyfile(**{"sub/test_it": TEST})
    file = pytester.path / "sub/kept/m.json"
    run(1).stdout.fnmatch_lines(["E *m.json is missing*--update-golden*", "*1 failed*"])
    assert not file.exists()
    run(1, "--update-golden").assert_outcomes(passed=1)
    assert file.stat().st_size < 1000
    file.write_bytes(crlf := file.read_bytes().replace(b"\n", b"\r\n"))
    run(1).assert_outcomes(passed=1)
    run(1, "--update-golden").assert_outcomes(passed=1)
    run(2).stdout.fnmatch_lines(["E *initializers?0?: in 'big', the values differ*", "*1 failed*"])
    assert file.read_bytes() == crlf
    run(2, "--update-golden").assert_outcomes(passed=1)
    run(2).assert_outcomes(passed=1)


@pytest.mark.parametrize("size", [4, 1024])
def test_where_weights_are_stored_does_not_matter(golden, tmp_path, size):
    model = models.adder(size=size)
    om.save(om.strip_weights(model, hash=True), tmp_path / "m.json", "readable")
    om.save(model, tmp_path / "m.onnx", external_data=om.ExternalData(threshold=0))
    golden(om.load(tmp_path / "m.onnx"), tmp_path / "m.json")


def test_a_model_matches_its_own_hashes_and_no_others():
    model = models.adder(0)
    outline = om.strip_weights(model, hash=True)
    assert om.diff(model, outline) == om.diff(outline, model) == []
    with pytest.raises(AssertionError, match="in 'w1', the values differ"):
        assert_equal(models.adder(1), outline)
    with pytest.raises(AssertionError, match="cannot be compared"):
        assert_equal(model, om.strip_weights(model))


def test_a_failing_assert_prints_the_differences():
    with pytest.raises(AssertionError, match=r"initializers\[0\]: in 'w0', 1024 of 1024 values"):
        assert models.adder(0) == models.adder(1)
