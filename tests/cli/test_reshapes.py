"""`--reshapes`, and the warning that asks for it."""

import numpy as np
import pytest

import onnxmodel as om
from tests import oracle
from tests.texts import noise, parse

COMMANDS = ["convert", "simplify"]


@pytest.fixture(autouse=True)
def file(run):
    text = "g (float[1, 2, 2] x) => (float[1, 4] y) { y = Reshape(x, s) }"
    om.save(parse(text, s=np.array([1, 4])), "one.onnx")


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize("options", ["--dim x=3,2,2", "--dim x=batch,2,2 --verify"])
def test_the_flag_frees_the_batch(run, command, options):
    assert run(f"{command} one.onnx out.onnx {options} --reshapes")[0] == 0
    assert oracle.run(om.load("out.onnx"), x=noise(3, 2, 2))[0].shape == (3, 4)


@pytest.mark.filterwarnings("default::onnxmodel.ShapeWarning")
@pytest.mark.parametrize("command", COMMANDS)
def test_a_warning_names_the_flag(run, command):
    status, _, errors = run(f"{command} one.onnx out.onnx --dim x=batch,2,2")
    assert status == 0
    assert "the Reshape that makes 'y'" in errors
    assert "--reshapes" in errors


@pytest.mark.parametrize("command", COMMANDS)
def test_the_flag_needs_a_size(run, command):
    status, _, errors = run(f"{command} one.onnx out.onnx --reshapes")
    assert status == 2
    assert "--reshapes goes with --dim" in errors
