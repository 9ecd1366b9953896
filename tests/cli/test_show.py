import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import onnxmodel as om
from tests import models, systems
from tests.backends.test_reading_faults import LFS

needs_graphviz = pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz")


@pytest.mark.parametrize(
    ("name", "form"),
    [
        ("a.txt", "text"),
        ("a.DOT", "dot"),
        ("a.mmd", "mermaid"),
        pytest.param("a.svg", "svg", marks=needs_graphviz),
    ],
)
def test_the_suffix_chooses_the_format(run, name, form):
    Path(name).write_text("old")
    assert run(f"show m.onnx -o {name}") == (0, "", "")
    written = Path(name).read_text("utf-8")
    assert written.splitlines() == run(f"show m.onnx --format {form}")[1].splitlines()


@needs_graphviz
def test_a_png_is_written(run):
    assert run("show m.onnx -o a.png --around y") == (0, "", "")
    assert Path("a.png").read_bytes().startswith(b"\x89PNG\r\n")


def test_a_named_format_goes_before_the_suffix(run):
    assert run("show m.onnx -o a.txt --format dot")[0] == 0
    assert Path("a.txt").read_text().startswith("digraph")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("-o a.pdf", "end it in .txt"),
        ("-o m.onnx --format dot", "the model itself"),
        ("-o no/a.dot", "no folder 'no'"),
        ("-o a.dot --around nothing", "nothing"),
        ("-o a.dot --git", "--git"),
    ],
)
def test_a_refused_output_changes_no_file(run, options, cause):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    code, _, error = run(f"show m.onnx {options}")
    assert (code, cause in error) == (2, True)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def masked_layers(count, mask):
    g = om.GraphBuilder()
    x = first = g.input("x", "float32", [2])
    for _ in range(count):
        x = x + (first if mask else x)
    g.output(x, "y")
    return g.model()


@needs_graphviz
def test_a_png_that_was_shrunk_says_so(run):
    om.save(masked_layers(600, mask=False), "long.onnx")
    code, _, warning = run("show long.onnx -o a.png")
    assert (code, "shrunk to fit a PNG" in warning) == (0, True)


@pytest.mark.parametrize("mask", [True, False])
def test_long_edges_give_a_warning_before_graphviz_starts(run, monkeypatch, mask):
    said = []

    def graphviz(*args, **kwargs):
        sys.stderr.flush()
        said.append(sys.stderr.buffer.getvalue().decode())
        return subprocess.CompletedProcess(args, 0, b"<svg/>", b"")

    monkeypatch.setattr(shutil, "which", str)
    monkeypatch.setattr(subprocess, "run", graphviz)
    om.save(masked_layers(300, mask), "deep.onnx")
    assert run("show deep.onnx -o a.dot") == (0, "", "")
    assert run("show deep.onnx -o a.svg")[0] == 0
    assert ("may take minutes" in said[0], "--depth" in said[0]) == (mask, mask)
    if mask:
        assert "too large" in om.draw(om.load("deep.onnx"))._repr_mimebundle_()["text/plain"]


@systems.needs_shell
def test_git_log_gets_past_any_version_and_shows_only_what_changed(tmp_path):
    environment = {**os.environ, "PATH": f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}"}
    settings = [
        "user.name=a",
        "user.email=a@example.com",
        "diff.onnx.textconv=onnxmodel show --git",
    ]

    def git(*arguments):
        command = ["git", *(part for x in settings for part in ("-c", x)), *arguments]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)

    path, model = tmp_path / "m.onnx", models.adder()
    git("init", "-q")
    (tmp_path / ".gitattributes").write_text("*.onnx diff=onnx\n")
    for version in LFS, b"", om.dumps(model)[:500], model:
        if isinstance(version, bytes):
            path.write_bytes(version)
        else:
            om.save(version, path, external_data=True)
        git("add", ".")
        git("commit", "-qm", "Change it")
    log = git("log", "-p", "--no-color")
    for line in "+oid sha256:aaaa", "+not a model: the file is empty", "+size 500", "+  const w0":
        assert line in log

    om.save(om.replace(model, doc_string="new"), path, external_data=True)
    changes = git("diff", "--no-color", "--unified=0").splitlines()
    assert changes[5:] == ['+doc "new"']


def test_only_git_takes_a_file_that_is_no_model(run):
    Path("p.onnx").write_bytes(LFS)
    assert (run("show p.onnx --hash")[0], run("show p.onnx --git")[0]) == (2, 0)
    assert run("show gone.onnx --git")[0] == 2
    assert run("show w.onnx --git") == run("show w.onnx --hash")
