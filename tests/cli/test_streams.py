"""Whatever the state of its standard streams, a command gives a result or one line."""

import os
import subprocess
import sys

import pytest

import onnxmodel as om
from onnxmodel import cli
from tests import models, systems

NO_INPUT = "onnxmodel: error: standard input is closed\n"
NO_OUTPUT = "onnxmodel: error: standard output is closed\n"


@pytest.fixture
def shell(tmp_path):
    om.save(models.adder(size=100_000), tmp_path / "m.onnx")
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONUNBUFFERED"}

    def shell(line):
        command = ["sh", "-c", f'"$0" -m onnxmodel {line}', sys.executable]
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        return done.returncode, done.stdout + done.stderr

    return shell


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("info - <&-", (2, NO_INPUT)),
        ("convert - n.onnx <&-", (2, NO_INPUT)),
        ("check m.onnx <&-", (0, "")),
        ("info m.onnx >&-", (2, NO_OUTPUT)),
        ("show m.onnx >&-", (2, NO_OUTPUT)),
        ("schema >&-", (2, NO_OUTPUT)),
        ("--help >&-", (2, NO_OUTPUT)),
        ("convert m.onnx - >&-", (2, NO_OUTPUT)),
        ("diff m.onnx m.onnx >&-", (0, "")),
        ("info missing.onnx 2>&-", (2, "")),
        ("info missing.onnx 2</dev/null", (2, "")),
        ("2>&-", (2, "")),
        ("2</dev/null", (2, "")),
        ("info m.onnx >&- 2>&-", (2, "")),
    ],
)
@systems.needs_shell
def test_a_closed_stream_fails_only_a_command_that_uses_it(shell, line, expected):
    assert shell(line) == expected


@pytest.mark.parametrize("line", ["info m.onnx", "convert m.onnx -", "--version"])
@systems.needs_shell
def test_output_that_cannot_be_written_is_one_line(shell, line):
    status, text = shell(f"{line} 1</dev/null")
    assert (status, text.count("\n")) == (2, 1)


@systems.needs_shell
def test_files_are_written_with_every_stream_closed(shell, tmp_path):
    before = (tmp_path / "m.onnx").read_bytes()
    for target in ("n.onnx", "/dev/stdout"):
        assert shell(f"convert m.onnx {target} <&- >&- 2>&-") == (0, "")
    assert (tmp_path / "m.onnx").read_bytes() == (tmp_path / "n.onnx").read_bytes() == before


def test_extract_follows_thousands_of_nested_functions(tmp_path):
    def call(number):
        return om.Node(f"f{number}", ["x"], ["y"], domain="d")

    chain = [om.Function(f"f{i}", ["x"], ["y"], [call(i + 1)], domain="d") for i in range(2000)]
    model = models.model_of([call(0)], [models.info("x")], [models.info("y")], functions=chain)
    om.save(model, tmp_path / "deep.onnx")
    command = [sys.executable, "-m", "onnxmodel", "extract", "deep.onnx", "part.onnx", "-o", "y"]
    assert subprocess.check_output(command, cwd=tmp_path, stderr=subprocess.STDOUT) == b""
    assert len(om.load(tmp_path / "part.onnx").functions) == 2000


def test_running_out_of_stack_is_one_line(tmp_path, monkeypatch, capsys):
    def endless(model, **options):
        return endless(model)

    om.save(models.adder(), tmp_path / "m.onnx")
    monkeypatch.setattr(om, "check", endless)
    monkeypatch.setattr(sys, "argv", ["onnxmodel", "check", str(tmp_path / "m.onnx")])
    with pytest.raises(SystemExit, match="2"):
        cli.main()
    (line,) = capsys.readouterr().err.splitlines()
    assert "nested too deeply" in line
