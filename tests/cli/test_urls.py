import sys

import pytest

import onnxmodel as om
from tests import models
from tests.cli.running import run
from tests.serving import serving

LINES = [
    "info {}",
    "info {} --json",
    "show {}",
    "show {} --hash --shapes",
    "show {} --format dot",
    "convert {} - --no-weights",
    "convert {} - --no-weights --hash",
]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tensors = [
        om.Tensor.from_numpy(models.weights(0, 300_000), "large"),
        om.Tensor.from_numpy(models.weights(0, 3), "small"),
        om.Tensor("int64", [20_000], name="typed", int64_data=range(20_000)),
        om.Tensor.from_numpy(["long" * 300], "text"),
    ]
    whole = models.model_of([], initializers=tensors)
    om.save(whole, "m.json")
    om.save(whole, "split.onnx", external_data=om.ExternalData("the data", threshold=0))
    om.save(whole, "lone.onnx", external_data=om.ExternalData("gone"))
    (tmp_path / "gone").unlink()
    untyped = om.Tensor(name="untyped", raw_data=bytes(5000))
    om.save(models.model_of([], initializers=[*tensors, untyped]), "m.onnx")
    om.save(models.adder(size=200_000, count=5), "sum.onnx")


@pytest.mark.parametrize("habits", [{}, {"ranges": False}, {"lengths": False}], ids=str)
@pytest.mark.parametrize("name", ["m.onnx", "m.json", "split.onnx"])
def test_a_url_prints_what_its_file_prints(tmp_path, name, habits):
    with serving(tmp_path, **habits) as server:
        for line in LINES:
            expected = run(line.format(name))
            assert expected[0] == 0
            assert run(line.format(f"{server.url}/{name}?download=true")) == expected


def test_a_data_file_that_is_missing_shows_as_references(tmp_path):
    with serving(tmp_path) as server:
        assert run(f"show {server.url}/lone.onnx") == run("show lone.onnx")


@pytest.mark.parametrize("line", [line for line in LINES if "--hash" not in line])
def test_weights_are_not_fetched(tmp_path, line):
    with serving(tmp_path) as server:
        assert run(line.format(f"{server.url}/sum.onnx"))[0] == 0
    assert server.sent < 40_000


@pytest.mark.parametrize("location", ["../m.onnx", "/m.onnx", "a/../../m.onnx", "{}/m.onnx"])
def test_a_location_cannot_lead_out_of_the_folder(tmp_path, location):
    (tmp_path / "inner").mkdir()
    with serving(tmp_path) as server:
        keys = {"location": location.format(server.url)}
        tensor = om.Tensor("uint8", [4], name="w", external_data=keys, data_location=1)
        data = om.get_codec().encode(models.model_of([], initializers=[tensor]))
        (tmp_path / "inner/x.onnx").write_bytes(data)
        assert "location=" in run(f"show {server.url}/inner/x.onnx")[1]
    assert set(server.paths) == {"/inner/x.onnx"}


@pytest.mark.parametrize(
    ("name", "habits", "words"),
    [
        ("none.onnx", {}, "no such file"),
        ("sum.onnx", {"good_requests": 0, "failure": 403}, "HTTP 403"),
        ("sum.onnx", {"good_requests": 3}, "HTTP 500"),
        ("sum.onnx", {"good_requests": 3, "failure": "cut"}, "payload"),
        ("sum.onnx", {"good_requests": 0, "failure": "cut", "lengths": False}, "truncated"),
    ],
)
def test_a_failing_server_gives_one_line(tmp_path, name, habits, words):
    with serving(tmp_path, **habits) as server:
        status, _, errors = run(f"convert {server.url}/{name} out.json --no-weights")
    assert (status, errors.count("\n")) == (2, 1)
    assert f"{server.url}/{name}: " in errors
    assert words in errors
    assert not (tmp_path / "out.json").exists()


def test_what_cannot_read_a_url_says_so(tmp_path, monkeypatch):
    with serving(tmp_path) as server:
        assert "--no-weights take a URL" in run(f"convert {server.url}/m.onnx out.onnx")[2]
        monkeypatch.setitem(sys.modules, "fsspec", None)
        assert "onnxmodel[remote]" in run(f"info {server.url}/m.onnx")[2]
