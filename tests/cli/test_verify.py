import json
from pathlib import Path

import numpy as np
import pytest

import onnxmodel as om
from tests.running.samples import chain, parsed


@pytest.fixture(autouse=True)
def files(run):
    om.save(chain(4), "a.onnx")
    om.save(chain(4, bad=2, op="Abs"), "b.onnx")
    om.save(parsed("g (float[9] x) => (float[9] y) { y = RandomNormalLike(x) }"), "random.onnx")
    np.savez("tiny.npz", x=np.array([1e-3, 2e-3], np.float32))


def test_exit_codes(run):
    assert run("verify a.onnx a.onnx")[0] == 0
    status, printed, _ = run("verify a.onnx b.onnx --dim n=50")
    assert (status, "cause: the Abs" in printed, "sizes: n=50" in printed) == (1, True, True)
    assert run("verify random.onnx random.onnx")[0] == 2
    assert run("verify a.onnx nothing.onnx")[0] == 2
    assert run("verify a.onnx b.onnx --feeds tiny.npz")[0] == 0
    assert run("verify a.onnx b.onnx --dim x=50, --atol 2")[0] == 0


def test_json(run):
    found = json.loads(run("verify a.onnx b.onnx --dim n=50 --json")[1])
    assert (found["ok"], found["verdict"], found["dims"]) == (False, "different", [{"n": 50}])
    assert (found["cause"]["node"]["op_type"], found["cause"]["path"]) == ("Abs", "graph.nodes[2]")
    assert found["outputs"]["y"]["max_error"] > 1
    om.save(chain(4, bad=2), "nan.onnx")
    found = json.loads(run("verify a.onnx nan.onnx --dim n=50 --json")[1])
    assert found["outputs"]["y"]["max_error"] == "inf"


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--feeds a.onnx", "not an .npz"),
        ("--feeds objects.npz", "not an .npz"),
        ("--feeds doubles.npz", "'x' takes float32"),
        ("--feeds none.npz", "none.npz"),
        ("--dim m=2", "'m'"),
        ("--dim n=m", "needs a size"),
        ("--rtol nan", "zero or more"),
    ],
)
def test_bad_options(run, flags, cause):
    np.savez("objects.npz", x=np.array([{}]))
    np.savez("doubles.npz", x=np.zeros(2))
    status, _, errors = run(f"verify a.onnx a.onnx {flags}")
    assert (status, cause in errors) == (2, True)


@pytest.mark.parametrize(
    ("line", "function"), [("simplify", "simplify"), ("convert --opset 13", "convert_opset")]
)
def test_nothing_is_written_unless_the_results_agree(run, monkeypatch, line, function):
    status, _, errors = run(f"{line} a.onnx good.onnx --verify --dim n=50")
    assert (status, "same results" in errors, Path("good.onnx").exists()) == (0, True, True)
    assert run(f"{line} random.onnx out.onnx --verify")[0] == 2
    monkeypatch.setattr(om, function, lambda *_, **__: chain(4, bad=1, op="Cos"))
    status, _, errors = run(f"{line} a.onnx out.onnx --verify")
    assert (status, "cause: the Cos" in errors, Path("out.onnx").exists()) == (1, True, False)


def test_no_option_is_idle(run):
    assert "go with --verify" in run("simplify a.onnx out.onnx --atol 1")[2]
    assert "without its weights" in run("convert a.onnx out.json --verify --no-weights")[2]
    assert "only that it runs" in run("convert a.onnx out.json --verify")[2]
