"""What a release saved opens, whole, in every later one."""

from pathlib import Path

import numpy as np
import pytest

import onnxmodel as om
from onnxmodel.testing import assert_equal, golden  # noqa: F401  (a fixture)
from tests import oracle
from tests.release import files, wide_entries

RELEASES = sorted(path for path in Path(__file__).with_name("stored").iterdir() if path.is_dir())
each_release = pytest.mark.parametrize("folder", RELEASES, ids=lambda path: path.name)


@each_release
@pytest.mark.parametrize("name", ["model.onnxtxt", "model.onnx"])
def test_a_stored_model_opens_and_runs(folder, name):
    loaded, x = om.load(folder / name), np.ones((2, 16), np.float32)
    assert_equal(loaded, files.model())
    inline = om.loads(om.dumps(loaded, external_data=False))
    np.testing.assert_array_equal(oracle.run(inline, x=x), oracle.run(folder / "model.onnx", x=x))


@each_release
def test_a_stored_golden_file_still_matches_and_still_notices(folder, golden):  # noqa: F811
    golden(files.model(), folder / "golden.json")
    changed = om.set_weights(files.model(), {"table": np.zeros((128, 16), np.int8)})
    with pytest.raises(AssertionError, match="table"):
        golden(changed, folder / "golden.json")


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_stored_text_with_entries_beyond_their_type_opens(line_end):
    text = (Path(__file__).with_name("stored") / "1fb1451/wide_entries.onnxtxt").read_text()
    with pytest.warns(UserWarning, match="found '255'.*wraps around"):
        assert_equal(om.loads(text.replace("\n", line_end), "onnxtxt"), wide_entries.model())
    with pytest.raises(om.DecodeError, match="found '255'"):
        om.loads(text.replace(" = ", "="), "onnxtxt")
