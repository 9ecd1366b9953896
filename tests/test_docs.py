"""Every example in the README and the manual runs. A page's blocks share one folder, in order."""

import contextlib
import doctest
import io
import os
import re
import shutil
import subprocess
import sys

import pytest

import onnxmodel as om
from onnxmodel.testing import samples
from tests import oracle, systems

PAGES = [oracle.ROOT / "README.md", *sorted((oracle.ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.S | re.M)


def run_script(code):
    """Windows lacks `sh` and git, so there its own shell runs the lines that are our commands."""
    if not systems.WINDOWS:
        subprocess.run(["sh", "-ec", f"git init -q\n{code}"], check=True)
        return
    for line in re.findall("^onnxmodel .*", code, re.M):
        subprocess.run(f"{sys.executable} -m {line}", shell=True, check=True)


def cases():
    for page in PAGES:
        if "```" in (text := page.read_text("utf-8")):
            # It downloads a checkpoint, and needs the tokenizers that come with transformers.
            marks = [pytest.mark.torch] if "import llama" in text else []
            yield pytest.param(page, id=page.name, marks=marks)


@pytest.mark.parametrize("page", list(cases()))
def test_the_examples_run(page, pytester, monkeypatch):
    monkeypatch.syspath_prepend(oracle.ROOT / "docs/examples")
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable), prepend=os.pathsep)
    om.save(samples.ordinary_model(), "model.onnx")
    scope = {"__name__": "example"}
    for language, code in BLOCK.findall(page.read_text("utf-8")):
        if language == "python" and re.search("^(def test_|class Test)", code, re.M):
            options = ["--hypothesis-seed=0"]
            if "(golden)" in code:
                options += ["-p", "onnxmodel.testing", "--update-golden"]
            assert pytester.runpytest_subprocess(pytester.makepyfile(code), *options).ret == 0
        elif language == "python":
            if "import onnxruntime_extensions" in code:  # its page has this block last
                pytest.importorskip("onnxruntime_extensions")
            with contextlib.redirect_stdout(io.StringIO()) as out:
                exec(compile(code, page.name, "exec"), scope)
            printed = out.getvalue()
        elif language == "text":  # what the block before it printed
            assert doctest.OutputChecker().check_output(code, printed, doctest.ELLIPSIS), printed
        elif language == "json":
            assert om.check(om.loads(code, "readable")) == []
        elif language == "toml":
            assert code in (page.parent / "examples/onnxmodel-msgpack/pyproject.toml").read_text(
                "utf-8"
            )
        elif language == "yaml":
            assert "onnxmodel-check" in code  # the tests of that command run it
        elif language == "ts":  # `nox -s typescript` compiles those files
            scripts = (oracle.ROOT / "tests/typescript").glob("*.ts")
            assert any(code in script.read_text("utf-8") for script in scripts)
        elif re.search("^jq ", code, re.M) and (systems.WINDOWS or not shutil.which("jq")):
            continue  # CI installs jq; no later block relies on one of these
        elif "-m venv" in code:  # too slow to repeat here; CI runs these two
            assert code in (oracle.ROOT / ".ci/run").read_text("utf-8")
        else:
            assert language == "sh"
            run_script(code)


def test_the_quick_start_runs(tmp_path):
    printed = oracle.python(
        (oracle.ROOT / "docs/examples/quickstart.py").read_text("utf-8"), cwd=tmp_path
    )
    assert printed.count("equal on return: True") == len(om.codec_names())
    assert om.check(om.load(tmp_path / "mlp.json")) == []
