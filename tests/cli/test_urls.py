import base64
import json
import sys
import tarfile
import zipfile

import fsspec
import pytest
from safetensors.numpy import load_file, save_file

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


def test_a_safetensors_file_that_was_written_again_gives_no_values(tmp_path):
    om.save(models.adder(), "safe.onnx", external_data=om.ExternalData("w.safetensors"))
    line = "convert {}/safe.onnx - --no-weights --hash"
    with serving(tmp_path) as server:
        assert run(line.format(server.url)) == run(line.format("."))
        arrays = {name: array.copy() for name, array in load_file("w.safetensors").items()}
        save_file(arrays, "w.safetensors", metadata={"room": "x" * 9000})
        status, _, errors = run(line.format(server.url))
    assert (status, "written again since" in errors) == (2, True)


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


@pytest.mark.parametrize(
    "line",
    [
        "info {}",
        "info zip://m.onnx::{}",
        "info simplecache::{}",
        "check {}",
        "diff m.onnx {}",
        "info m.onnx {}",
        "info split.onnx --data={}",
        "convert m.onnx {}",
        "convert m.onnx out.onnx --location {}",
        "convert m.onnx out.onnx --opset {}",
        "{}",
    ],
)
@pytest.mark.parametrize("password", ["SECRET", *(f"SECRET{x}SECRET" for x in "/@#?"), "[SECRET]"])
def test_no_message_shows_a_secret(tmp_path, line, password):
    with serving(tmp_path) as server:
        url = server.url.replace("//", f"//SECRET:{password}@") + "/none.onnx?u=a@b&t=SECRET#SECRET"
        status, printed, errors = run(line.format(url))
    assert (status, "SECRET" in printed + errors) == (2, False)


@pytest.mark.parametrize(
    "target", ["/again?k=SECRET", "/none?k=SECRET", "/junk?k=SECRET", "no://u:SECRET@a/?SECRET"]
)
def test_no_message_shows_a_secret_after_a_redirect(tmp_path, target):
    (tmp_path / "junk").write_bytes(b"\xff" * 50)
    with serving(tmp_path) as server:
        server.answer = lambda path, _: target if path.startswith(("/m.onnx", "/again")) else None
        status, _, errors = run(f"info {server.url}/m.onnx?token=SECRET")
    assert (status, "SECRET" in errors, f"{server.url}/m.onnx: " in errors) == (2, False, True)


def test_a_url_is_sent_as_given_and_so_is_a_redirect(tmp_path):
    first, second = "/to?sig=a%2Fb%3D%7e+c::d", "/sum.onnx?sig=x%2Fy%3a"
    with serving(tmp_path) as server:
        server.answer = lambda path, _: second if path == first else None
        assert run(f"info {server.url}{first}") == run("info sum.onnx")
        assert set(server.paths) == {first, second}
        assert run(f"info {server.url.replace('//', '//me:a%2Fb@')}/sum.onnx")[0] == 0
    assert server.credentials[-1] == f"Basic {base64.b64encode(b'me:a/b').decode()}"


@pytest.mark.parametrize("refusal", [401, 403, 500])
def test_a_data_file_that_is_refused_is_unavailable(tmp_path, refusal):
    with serving(tmp_path) as server:
        server.answer = lambda path, _: None if "sig=" in path else refusal
        url = server.url.replace("//", "//me:SECRET@") + "/split.onnx?sig=SECRET"
        status, printed, errors = run(f"info {url} --json")
        failed = run(f"convert {url} - --no-weights --hash")
    assert (status, json.loads(printed)["data_files"][0]["present"]) == (0, False)
    assert f"HTTP {refusal}" in errors
    assert (failed[0], "SECRET" in errors + failed[2]) == (2, False)


def replacing(file, at):
    """An `answer` that changes one byte of the file, before the request with that number."""

    def answer(path, number):
        if number == at or at in path.split("/"):
            file.write_bytes(file.read_bytes().replace(b"w4", b"v4").replace(b"text", b"next"))

    return answer


@pytest.mark.parametrize("mark", ["ETag", "Last-Modified"])
@pytest.mark.parametrize(
    ("name", "at"), [("sum.onnx", 2), ("sum.onnx", 4), ("split.onnx", "the%20data")]
)
def test_a_file_that_is_replaced_between_requests_is_an_error(tmp_path, mark, name, at):
    with serving(tmp_path) as server:
        server.mark = mark
        assert run(f"info {server.url}/{name}")[0] == 0
        server.paths.clear()
        server.answer = replacing(tmp_path / name, at)
        status, printed, errors = run(f"info {server.url}/{name}")
    assert (status, printed, "changed while it was read" in errors) == (2, "", True)


def test_a_stream_whose_file_is_replaced_is_an_error(tmp_path):
    with serving(tmp_path) as server:
        server.mark, server.answer = "ETag", replacing(tmp_path / "sum.onnx", 4)
        with fsspec.open(f"{server.url}/sum.onnx") as file, pytest.raises(OSError, match="ETag"):
            om.load(file, weights=False)


def test_a_proxy_is_used(tmp_path, monkeypatch):
    (tmp_path / "empty").mkdir()
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    with serving(tmp_path) as proxy, serving(tmp_path / "empty") as server:
        monkeypatch.setenv("http_proxy", proxy.url)
        assert run(f"info {server.url}/sum.onnx") == run("info sum.onnx")
    assert (server.paths, set(proxy.paths)) == ([], {f"{server.url}/sum.onnx"})


@pytest.mark.parametrize(
    "url",
    [
        "zip://{name}::all.zip",
        "zip://in/{name}::{server}/all.zip?sig=a%2Fb",
        "tar://{name}::all.tar",
        "tar://in/{name}::{server}/all.tar",
        "zip://{name}::simplecache::{server}/all.zip",
        "simplecache::{server}/{name}?download=true",
        "filecache::{server}/{name}",
    ],
)
def test_chained_urls_work_as_in_fsspec(tmp_path, url):
    names = ["split.onnx", "m.json", "lone.onnx"]
    with zipfile.ZipFile("all.zip", "w") as zipped, tarfile.open("all.tar", "w") as tarred:
        for name in [*names, "the data"]:
            for inner in (name, f"in/{name}"):
                zipped.write(name, inner, zipfile.ZIP_DEFLATED, 1)
                tarred.add(name, inner)
    with serving(tmp_path) as server:
        for name in names:
            expected = run(f"show {name} --hash")
            assert run(f"show {url.format(name=name, server=server.url)} --hash") == expected
