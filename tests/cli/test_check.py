import json
import re
from pathlib import Path

import attrs
import numpy as np
import pytest
import yaml

import onnxmodel as om
from tests import models, oracle
from tests.texts import parse

HALVES = "g (float[n, 3] x) => (float[2, ?] y) <int64[2] s = {2, -1}> { y = Reshape(x, s) }"


@pytest.fixture(autouse=True)
def more_files(run):
    om.save(om.replace(models.adder(), ir_version=0), "bad.onnx")
    om.save(parse(HALVES), "halves.onnx")
    om.save(om.strip_weights(models.adder()), "outline.json", "readable")
    Path("empty.onnx").touch()


def with_weight(tensor):
    return models.model_of(
        [om.Node("Identity", ["w"], ["y"])],
        [],
        [om.ValueInfo("y", om.TensorType(tensor.dtype, tensor.shape))],
        [tensor],
    )


def test_many_files_are_each_named(run):
    assert run("check m.onnx w.onnx") == (0, "", "")
    line = run("check bad.onnx")[1]
    assert line.startswith("ir_version: ")
    assert run("check bad.onnx m.onnx") == run("check -H bad.onnx") == (1, f"bad.onnx: {line}", "")
    assert run("check")[0] == run("check - -")[0] == 2


def test_a_file_that_cannot_be_read_does_not_hide_the_others(run):
    code, printed, errors = run("check gone.onnx empty.onnx bad.onnx m.onnx")
    assert (code, printed.split(":")[0]) == (2, "bad.onnx")
    assert [line.count(".onnx") for line in errors.splitlines()] == [1, 1]
    rows = json.loads(run("check gone.onnx bad.onnx m.onnx --json")[1])
    assert [(x["file"], x["path"]) for x in rows] == [("gone.onnx", ""), ("bad.onnx", "ir_version")]


def test_each_file_has_its_own_warnings(run):
    Path("copy.json").write_bytes(Path("outline.json").read_bytes())
    warned = run("check outline.json m.onnx copy.json")[2].splitlines()
    assert [line.split(": ")[2] for line in warned] == ["outline.json", "copy.json"]


@pytest.mark.parametrize(
    ("dim", "found"),
    [
        ("n=4", ""),
        ("x=4,3", ""),
        ("n=5", "graph.nodes[0] (Reshape)"),
        ("x=5,3", "graph.nodes[0] (Reshape)"),
        ("x=4,4", "graph.inputs[0]"),
        ("x=4,", "graph.inputs[0]"),
    ],
)
def test_dim_finds_what_fails_at_one_size(run, dim, found):
    code, printed, errors = run(f"check halves.onnx --dim {dim}")
    assert (code, printed.split(":")[0], errors) == (int(bool(found)), found, "")


@pytest.mark.parametrize("node", ["Add(x, b)", "Add(x)", "Concat(x, b)", "Add<no = 1>(x, b)"])
def test_a_problem_at_every_size_is_reported_once(run, node):
    om.save(parse(f"g (float[n, 3] x, float[4] b) => (float[n, 3] y) {{ y = {node} }}"), "a.onnx")
    assert run("check a.onnx --dim n=2") == run("check a.onnx --shapes")
    assert run("check a.onnx --dim n=2")[0] == 1


def test_a_dim_must_fit_some_file(run):
    code, _, errors = run("check halves.onnx w.onnx --dim n=4")
    assert (code, "w.onnx: --dim has no effect" in errors) == (0, True)
    assert run("check halves.onnx w.onnx --dim m=4")[0] == run("check w.onnx --dim n=4")[0] == 2


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float8e5m2", "complex64"])
@pytest.mark.parametrize("external", [False, True])
def test_finite_counts_through_a_large_weight(run, dtype, external):
    values = np.ones(600_001, om.DataType(dtype).numpy())
    om.save(with_weight(om.Tensor.from_numpy(values, "w")), "a.onnx", external_data=external)
    assert run("check a.onnx --finite") == (0, "", "")
    values[[0, 2**18, -1]] = np.inf, -np.inf, np.nan
    om.save(with_weight(om.Tensor.from_numpy(values, "w")), "b.onnx", external_data=external)
    said = "graph.initializers[0]: tensor 'w' has 1 NaN and 2 infinite of 600,001 values\n"
    assert (run("check b.onnx")[0], run("check b.onnx --finite")) == (0, (1, said, ""))


@pytest.mark.parametrize(
    ("attribute", "is_mask"),
    [
        ({"value_float": -np.inf}, True),
        ({"value": om.Tensor("float32", [], float_data=[-np.inf])}, True),
        ({"value_float": np.nan}, False),
        ({"value_floats": [1.0, np.inf]}, False),
        ({"value": om.Tensor("float16", [2], int32_data=[0, 0x7C00])}, False),
    ],
)
def test_finite_looks_in_constants_and_can_pass_a_mask(run, attribute, is_mask):
    node = om.Node("Constant", [], ["y"], attribute)
    om.save(models.model_of([node], [], [models.info("y", [])]), "a.onnx")
    code, printed, _ = run("check a.onnx --finite")
    assert (code, printed.startswith("graph.nodes[0].attributes[0]")) == (1, True)
    assert run("check a.onnx --finite --allow-infinite-scalars")[0] == (0 if is_mask else 1)
    assert run("check a.onnx --allow-infinite-scalars")[0] == 2


def test_an_outline_is_checked_and_says_what_was_not(run):
    code, printed, errors = run("check outline.json --shapes")
    assert (code, printed) == (0, "")
    assert "the values of 2 weights were not checked" in errors


def test_weights_that_were_not_read_do_not_pass_as_finite(run):
    code, printed, _ = run("check outline.json --finite")
    assert code == 1
    assert "could not be looked for in tensor 'w0' and 1 more" in printed


def test_a_weight_of_an_outline_must_fit_its_size():
    edited = om.transform(om.load("outline.json"), om.Tensor, lambda x: om.replace(x, shape=[8]))
    with pytest.warns(UserWarning, match="outline"):
        first, _ = om.check(edited)
    assert first.message == "tensor 'w0': 4096 bytes were left out, but float32[8] needs 32"


def test_simplify_says_why_it_takes_no_outline(run):
    code, _, error = run("simplify outline.json out.json")
    assert (code, "needs the weights" in error, "--weights-from" in error) == (2, True, True)


def test_the_hook_runs_as_the_manual_sets_it_up(run):
    (hook,) = yaml.safe_load((oracle.ROOT / ".pre-commit-hooks.yaml").read_text("utf-8"))
    page = (oracle.ROOT / "docs/checking.md").read_text("utf-8")
    (used,) = yaml.safe_load(re.search(r"```yaml\n(.*?)```", page, re.S)[1])["repos"][0]["hooks"]
    assert used["id"] == hook["id"]
    assert [bool(re.search(hook["files"], x)) for x in ("a/m.onnx", "m.onnx.data")] == [True, False]
    line = " ".join([hook["entry"].removeprefix("onnxmodel "), *used["args"]])
    assert run(f"{line} w.onnx") == (0, "", "")
    assert run(f"{line} bad.onnx")[1].startswith("bad.onnx: ")


def test_the_manual_has_every_key_of_the_json(run):
    om.save(models.branching(), "split.onnx", external_data=om.ExternalData(threshold=1))
    facts = json.loads(run("info split.onnx --json")[1])
    assert facts.keys() == attrs.fields_dict(type(om.summary(models.adder()))).keys()
    keys = {*facts, *facts["inputs"][0], *facts["data_files"][0], *facts["largest_tensors"][0]}
    (problem,) = json.loads(run("check -H bad.onnx --json")[1])
    for name, wanted in ("command-line", keys), ("checking", problem):
        page = (oracle.ROOT / f"docs/{name}.md").read_text("utf-8")
        assert [key for key in wanted if f"`{key}`" not in page] == []
