"""Every example in the README and the manual runs. A page's blocks share one folder, in order."""

import os
import re
import subprocess
import sys

import pytest

import onnxmodel as om
from onnxmodel.testing import samples
from tests import oracle

PAGES = [oracle.ROOT / "README.md", *sorted((oracle.ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.S | re.M)


@pytest.mark.parametrize("page", [p for p in PAGES if "```" in p.read_text()], ids=lambda p: p.name)
def test_the_examples_run(page, pytester, monkeypatch):
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable), prepend=os.pathsep)
    om.save(samples.ordinary_model(), "model.onnx")
    subprocess.run(["git", "init", "-q"], check=True)
    scope = {"__name__": "example"}
    for language, code in BLOCK.findall(page.read_text()):
        if language == "python" and re.search("^(def test_|class Test)", code, re.M):
            assert (
                pytester.runpytest_subprocess(pytester.makepyfile(code), "--hypothesis-seed=0").ret
                == 0
            )
        elif language == "python":
            exec(compile(code, page.name, "exec"), scope)
        elif language == "json":
            assert om.check(om.loads(code, "readable")) == []
        elif language == "toml":
            assert code in (page.parent / "examples/onnxmodel-gzip/pyproject.toml").read_text()
        elif "-m venv" in code:  # too slow to repeat here; CI runs these two
            assert code in (oracle.ROOT / ".ci/run").read_text()
        else:
            assert language == "sh"
            subprocess.run(["sh", "-ec", code], check=True)


def test_the_quick_start_runs(tmp_path):
    printed = oracle.python((oracle.ROOT / "docs/examples/quickstart.py").read_text(), cwd=tmp_path)
    assert printed.count("equal on return: True") == len(om.codec_names())
    assert om.check(om.load(tmp_path / "mlp.json")) == []
