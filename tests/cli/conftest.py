import pytest

import onnxmodel as om
from tests import models
from tests.cli import running


@pytest.fixture
def run(tmp_path, monkeypatch):
    """`running.run`, in a folder that has two models."""
    monkeypatch.chdir(tmp_path)
    om.save(models.branching(), "m.onnx")
    om.save(models.adder(), "w.onnx")
    return running.run
