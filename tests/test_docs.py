"""Every example in the README and the manual runs. A page's blocks share one folder, in order.

A `text` block holds what the `python` or `sh` block before it prints.
"""

import contextlib
import doctest
import importlib.util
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


def run_shell(command, **options):
    """What a terminal would show: standard output and standard error, in their order."""
    done = subprocess.run(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        env=os.environ | {"PYTHONUNBUFFERED": "1", "PYTHONIOENCODING": "utf-8"},
        encoding="utf-8",
        **options,
    )
    assert done.returncode == 0, f"{command}\n{done.stdout}"
    return done.stdout


def run_script(code):
    """What the script printed, or None if the system cannot run it as it is written."""
    if not systems.WINDOWS:
        return run_shell(["sh", "-ec", f"git init -q 2> /dev/null\n{code}"])
    # Windows lacks `sh` and git, so there its own shell runs the lines that are our commands.
    ours = re.findall("^onnxmodel [^|\n]*$", code, re.M)
    printed = "".join(run_shell(f"{sys.executable} -m {line}", shell=True) for line in ours)
    needs_sh = ours != code.splitlines() or re.search("[$']", code)
    # onnxruntime looks for graphics cards as it starts, and says so under Wine, which has none.
    return None if needs_sh else printed.replace("Failed to create DXGI factory.\n", "")


def lacks_a_tool(code):
    """CI installs these tools. A block that uses one prepares nothing for a block without it."""
    if "import duckdb" in code:
        return importlib.util.find_spec("duckdb") is None
    programs = {"jq": r"\bjq ", "git-lfs": r"\bgit lfs "}
    return any(
        re.search(use, code) and (systems.WINDOWS or not shutil.which(program))
        for program, use in programs.items()
    )


def assert_printed(expected, printed):
    """`...` in the manual stands for any text."""
    assert doctest.OutputChecker().check_output(expected, printed, doctest.ELLIPSIS), printed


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
    for role in "AUTHOR", "COMMITTER":  # git makes no commit without them
        monkeypatch.setenv(f"GIT_{role}_NAME", "Reader")
        monkeypatch.setenv(f"GIT_{role}_EMAIL", "reader@example.com")
    om.save(samples.ordinary_model(), "model.onnx")
    scope = {"__name__": "example"}
    printed = ""  # by the last block, or None if that was left out
    for language, code in BLOCK.findall(page.read_text("utf-8")):
        if language in ("python", "sh") and lacks_a_tool(code):
            printed = None
        elif language == "python" and re.search("^(def test_|class Test)", code, re.M):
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
            if printed is not None:
                assert_printed(code, printed)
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
        elif "-m venv" in code:  # too slow to repeat here; CI runs these two
            assert code in (oracle.ROOT / ".ci/run").read_text("utf-8")
        else:
            assert language == "sh"
            printed = run_script(code)


def test_a_text_that_a_script_did_not_print_fails(pytester):
    om.save(samples.ordinary_model(), "model.onnx")
    printed = run_script("onnxmodel info model.onnx\n")
    assert_printed("...MatMul...\n", printed)
    with pytest.raises(AssertionError):
        assert_printed("...Conv...\n", printed)


@pytest.mark.parametrize("contents", ["README.md", "docs/index.md", "mkdocs.yml"])
def test_each_table_of_contents_has_every_page(contents):
    listed = re.findall(r"[\w-]+\.md", (oracle.ROOT / contents).read_text("utf-8"))
    assert {page.name for page in PAGES} - {"README.md", "index.md", *listed} == set()


def test_the_quick_start_runs(tmp_path):
    printed = oracle.python(
        (oracle.ROOT / "docs/examples/quickstart.py").read_text("utf-8"), cwd=tmp_path
    )
    assert printed.count("equal on return: True") == len(om.codec_names())
    assert om.check(om.load(tmp_path / "mlp.json")) == []
