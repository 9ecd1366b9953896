import ast
import errno
import os
import re
from pathlib import Path

import pytest

import onnxmodel as om
from onnxmodel.cli.advice import FLAGS, with_flags
from onnxmodel.codec import wire
from tests import models
from tests.cli.running import run

PYTHON = re.compile(r"external_data|mmap=|max_file_size|stream")


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    om.save(models.adder(), "m.onnx", external_data=om.ExternalData("d", max_file_size=4096))
    om.save(models.adder(), "lone.onnx", external_data=om.ExternalData("gone"))
    (tmp_path / "gone").unlink()
    (tmp_path / "other").mkdir()


@pytest.mark.parametrize(
    ("line", "flag"),
    [
        ("convert lone.onnx out.onnx --inline", "--data"),
        ("convert lone.onnx other/out.onnx", "--keep"),
        ("check lone.onnx", "--data"),
        ("check lone.onnx --json", "--data"),
        ("convert - out.onnx --inline", "--data"),
        ("show m.onnx --data lone.onnx", "--data"),
        ("convert m.onnx out.onnx --max-file-size 0", "--max-file-size"),
        ("convert m.onnx out.onnx --alignment 0", "--alignment"),
        ("convert m.onnx - --external-data", "OUT"),
    ],
)
def test_advice_names_the_flag(tmp_path, line, flag):
    status, *printed = run(line, (tmp_path / "m.onnx").read_bytes())
    assert status
    assert flag in "".join(printed)
    assert not PYTHON.search("".join(printed))


@pytest.mark.parametrize("code", [errno.ENOSYS, errno.EBUSY])
def test_a_refused_rename_names_the_flag(monkeypatch, code):
    def refuse(*_):
        raise OSError(code, "refused")

    monkeypatch.setattr(os, "replace", refuse)
    errors = run("convert m.onnx m.onnx --inline")[2]
    assert "--no-mmap" in errors
    assert not PYTHON.search(errors)


@pytest.mark.parametrize("command", ["convert", "extract"])
def test_no_mmap_maps_nothing(monkeypatch, command):
    om.save(model := models.adder(size=500_000), "large.onnx")
    with monkeypatch.context() as patch:
        patch.setattr("mmap.mmap", lambda *_, **__: pytest.fail("a file was mapped"))
        assert run(f"{command} large.onnx out.onnx --no-mmap") == (0, "", "")
    assert om.weights(om.load("out.onnx")).keys() == om.weights(model).keys()


def test_a_model_past_the_limit_names_the_flag():
    assert with_flags(str(wire.too_large(2**31))).endswith("with --external-data")


@pytest.fixture(scope="module")
def library_texts():
    """Every string in the library's source, but for docstrings and the command line's own."""
    package, texts = Path(om.__file__).parent, []
    for path in set(package.rglob("*.py")) - set(package.glob("cli/*.py")):
        nodes = list(ast.walk(ast.parse(path.read_text("utf-8"))))
        docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
        constants = [x for x in nodes if isinstance(x, ast.Constant) and x not in docstrings]
        texts += [x.value for x in constants if isinstance(x.value, str)]
    return texts


def test_the_library_says_each_phrase_that_is_translated(library_texts):
    texts = [*library_texts]
    for option in ("max_file_size", "alignment"):  # attrs words these
        with pytest.raises(ValueError, match=option) as caught:
            om.ExternalData(**{option: 0})
        texts.append(str(caught.value))
    assert [phrase for phrase in FLAGS if not any(phrase in text for text in texts)] == []


def test_no_advice_keeps_an_argument_that_has_a_flag(library_texts):
    argument = re.compile(r"\b(external_data|mmap|depth|around)=")
    assert [text for text in library_texts if argument.search(with_flags(text))] == []
