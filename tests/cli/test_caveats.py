"""No command ignores an option, or leaves something out, without a word."""

import pytest

import onnxmodel as om
from tests import models
from tests.texts import parse


@pytest.fixture(autouse=True)
def files(run, tmp_path):
    om.save(models.adder(), "split.onnx", external_data=True)
    om.save(models.adder(), "summed.onnx", external_data=om.ExternalData(checksum=True))
    om.save(models.adder(), "lone.onnx", external_data=om.ExternalData("gone"))
    (tmp_path / "gone").unlink()
    om.save(om.strip_weights(models.adder()), "outline.json", "readable")
    om.save(models.adder(size=4), "tiny.onnx")
    om.save(om.strip_weights(models.adder(size=4)), "tiny.json", "readable")
    om.save(models.adder(), "whole.json", "readable")
    text = """g (float[2] x) => (float[2] y) { y = local.Swirl(x) }
        FUNCTION Idle (v) => (w) { w = Abs(v) }"""
    om.save(parse(text), "custom.onnx")
    om.save(parse("g (float[2] x) => (float[3] y) { y = Relu(x) }"), "stale.onnx")


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("info w.onnx --data .", "--data has no effect"),
        ("show split.onnx --data nowhere", "there is no 'nowhere'"),
        ("simplify w.onnx out.onnx --data .", "--data has no effect"),
        ("check w.onnx --verify-checksums", "verified nothing"),
        ("check split.onnx --verify-checksums", "no checksum for it: 'split.onnx.data'"),
        ("convert split.onnx out.onnx --verify-checksums", "no checksum"),
        ("check custom.onnx", "none is known: 1 local.Swirl"),
        ("check custom.onnx --shapes", "could not follow shapes through 1 local.Swirl"),
        ("check custom.onnx --shapes", "nothing calls: local.Idle"),
        ("check stale.onnx --shapes", "but is declared as"),
        ("show w.onnx --format dot --hash", "--hash has no effect"),
        ("show w.onnx --format dot --depth 1", "folds nothing"),
        ("show lone.onnx --hash", "no hash for tensor"),
        ("convert outline.json out.json --no-weights --hash", "no hash for tensor"),
        ("convert w.onnx out.json --no-weights --external-data", "no data file is written"),
        ("convert w.onnx out.onnx --checksum --threshold 1M", "no data file is written"),
        ("convert tiny.onnx out.onnx --location w.bin", "no data file is written"),
        ("convert split.onnx - --to json", "only refers to its data files"),
        ("convert tiny.json out.onnx --weights-from tiny.onnx", "none is taken from the source"),
        ("check w.onnx --max-opset 1 --max-opset 99", "only the last counts"),
    ],
)
def test_what_had_no_effect_gets_one_warning(run, line, words):
    status, _, errors = run(line)
    assert (status, words in errors) == (0, True), errors
    # The operator of `custom.onnx` has no signature, no shape rule, and an idle function beside it.
    assert len(errors.splitlines()) == (3 if line == "check custom.onnx --shapes" else 1), errors


@pytest.mark.parametrize(
    "line",
    [
        "info split.onnx --data .",
        "check summed.onnx --verify-checksums --shapes --allow-domain a --allow-domain b",
        "show split.onnx --hash",
        "convert split.onnx out.json --no-weights --hash",
        "convert w.onnx out.onnx --external-data",
        "convert split.onnx - --to json --keep",
        "convert outline.json out.onnx --weights-from w.onnx",
    ],
)
def test_what_took_effect_gets_none(run, line):
    assert run(line)[::2] == (0, "")


@pytest.mark.parametrize("name", ["w.onnx", "split.onnx", "tiny.onnx", "whole.json"])
def test_a_whole_model_cannot_be_refilled(run, tmp_path, name):
    status, _, errors = run(f"convert {name} out.onnx --weights-from w.onnx")
    assert (status, "has all its weights" in errors) == (2, True)
    assert not (tmp_path / "out.onnx").exists()


def test_a_drawing_says_what_it_passed_over():
    with pytest.warns(UserWarning, match="radius has no effect"):
        om.draw(models.adder(), radius=1)
    with pytest.warns(UserWarning, match="training graphs are not drawn"):
        om.draw(om.replace(models.adder(), training_infos=[om.TrainingInfo()]))


def test_long_names_that_differ_in_the_middle_are_drawn_apart():
    inputs = [om.ValueInfo(f"{'a' * 60}{i}{'b' * 60}") for i in range(2)]
    lines = om.draw(om.Graph(inputs=inputs)).dot.splitlines()
    assert len({line.partition("label")[2] for line in lines if "label" in line}) == 2


def test_a_listing_shows_the_shapes_that_a_function_declares(run):
    text = """g (float[2] x) => (float[2] y) { y = local.F(x) }
        FUNCTION F (v) => (w) <float[2] t> { t = Abs(v) w = Neg(t) }"""
    om.save(parse(text), "f.onnx")
    assert "t: float32[2] = Abs(v)" in run("show f.onnx")[1]
