import sys

import pytest

import onnxmodel as om
from onnxmodel import cli
from tests import models


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run a command in this process, and give its exit code, output and errors."""
    monkeypatch.chdir(tmp_path)
    om.save(models.branching(), "m.onnx")
    om.save(models.adder(), "w.onnx")

    def run(line):
        monkeypatch.setattr(sys, "argv", ["onnxmodel", *line.split()])
        with pytest.raises(SystemExit) as stop:
            cli.main()
        return stop.value.code, *capsys.readouterr()

    return run
