import runpy
from pathlib import Path

import onnxmodel as om
from onnxmodel.testing import samples
from tests import models


def test_the_code_is_printed_or_written(run):
    om.save(model := om.rename(models.adder(), {"y": "名\x1b\u2028"}), "a.onnx")
    assert run("show a.onnx -o a.py") == (0, "", "")
    assert runpy.run_path("a.py")["model"] == model
    code = Path("a.py").read_text("utf-8")
    assert 'weights["w0"]' in code
    assert run("show a.onnx --format python") == (0, code, "")


def test_a_file_that_the_code_cannot_read_gives_a_warning(run):
    om.save(models.adder(), "a.onnx", external_data=om.ExternalData("a.data"))
    Path("a.data").rename("moved.data")
    status, _, errors = run("show a.onnx --data moved.data -o a.py")
    assert status == 0
    assert "large tensors stand in the code" in errors
    assert runpy.run_path("a.py")["model"] == models.adder()


def test_no_option_is_ignored_silently(run):
    assert "--hash has no effect" in run("show m.onnx --format python --hash")[2]
    assert run("show m.onnx --format python --depth 1")[0] == 2
    om.save(samples.ordinary_model(), "a.onnx")
    assert run("show a.onnx --shapes -o a.py")[0] == 0
    assert [x.name for x in runpy.run_path("a.py")["model"].graph.value_infos] == ["h"]
