import gzip
import io
import random
import types

import fsspec
import numpy as np
import onnx
import pytest
from hypothesis import given

import onnxmodel as om
from tests import models, oracle
from tests.backends.wire_bytes import delimited, encoding, varint
from tests.memory import peak_below
from tests.serving import serving


class Counting(io.BytesIO):
    taken = 0

    def read(self, size=-1):
        data = super().read(size)
        self.taken += len(data)
        return data


class Pipe(io.BytesIO):
    def seekable(self):
        return False

    def seek(self, *_):
        raise io.UnsupportedOperation


class Trickle(io.BytesIO):
    def read(self, size):
        return super().read(min(size, 1000))


def outcome(function):
    try:
        result = function()
    except om.DecodeError as error:
        return str(error)
    return result, om.dumps(result, "readable")


def assert_as_full_load(data, **options):
    expected = outcome(lambda: om.strip_weights(om.load(io.BytesIO(data), **options)))
    for kind in (io.BytesIO, Pipe, Trickle):

        def load(kind=kind):
            with kind(data) as stream:
                return om.load(stream, weights=False, **options)

        assert outcome(load) == expected


def holding(*tensors):
    return om.dumps(models.model_of([], initializers=tensors))


def in_model(tensor):
    return delimited(7, delimited(5, tensor))


def heavy(count):
    """Encodings of a model with one tensor of `count` elements."""
    values = np.arange(count) % 100
    tensor = om.Tensor.from_numpy(values, "w", dtype="float32")
    header, raw = b"\x08" + varint(count) + b"\x10\x01", bytes(tensor.raw_data)
    constant = om.Node("Constant", [], ["c"], {"value": tensor})
    branch = om.Node("If", ["c"], [], {"then_branch": om.Graph([constant])})
    sparse = om.SparseTensor(tensor, om.Tensor.from_numpy(values), [count])
    return {
        "raw": holding(tensor),
        "floats": holding(om.Tensor("float32", [count], float_data=values.astype("f"))),
        "varints": holding(om.Tensor("int64", [count], int64_data=values * 10**6)),
        "subgraph": om.dumps(models.model_of([branch])),
        "function": om.dumps(om.Model(functions=[om.Function("f", nodes=[constant])])),
        "sparse": om.dumps(om.Model(om.Graph(sparse_initializers=[sparse]))),
        "shape last": in_model(delimited(9, raw) + header),
        "no type": in_model(delimited(9, raw)),
        "two runs": in_model(header + delimited(4, raw[:8]) + delimited(4, raw[8:])),
        "two graphs": holding(tensor) * 2,
    }


HEAVY = heavy(500_000)
ODD = {
    "everywhere": om.dumps(models.everywhere()),
    "strings": holding(om.Tensor.from_numpy(["word"] * 3000), om.Tensor.from_numpy(["a"])),
    "too much raw data": holding(om.Tensor("float32", [2], raw_data=bytes(range(200)) * 200)),
    "too many varints": holding(om.Tensor("int64", [2], int64_data=range(20_000))),
    "overlong varint": in_model(b"\x10\x07" + delimited(7, b"\x80" * 20_000 + b"\x00")),
    "unfinished varint": in_model(b"\x08\xff\x7f\x10\x07" + delimited(7, b"\x01\x80" * 20_000)),
    "not packed": in_model(b"\x08" + varint(5000) + b"\x10\x01" + b"\x25abcd" * 5000),
    "long list": om.dumps(models.model_of([om.Node("Op", attributes={"a": [*range(9000)]})])),
    "empty": b"",
    "a page": b"<html>" * 2000,
}


@pytest.mark.parametrize("name", HEAVY)
def test_weights_are_stepped_over(name):
    assert_as_full_load(HEAVY[name])
    om.load(stream := Counting(HEAVY[name]), weights=False)
    assert stream.taken < 0.03 * len(HEAVY[name])


@pytest.mark.parametrize("name", ODD)
def test_odd_input_gives_what_a_full_load_gives(name):
    assert_as_full_load(ODD[name])


@given(encoding(onnx.ModelProto.DESCRIPTOR))
def test_unusual_encodings_give_what_a_full_load_gives(data):
    assert_as_full_load(data)


def test_damaged_input_gives_what_a_full_load_gives():
    rng = random.Random(0)
    for data in heavy(5000).values():
        for place in [*rng.sample(range(50), 8), rng.randrange(len(data)), len(data) - 2]:
            assert_as_full_load(data[:place])
            assert_as_full_load(data[:place] + rng.randbytes(1) + data[place + 1 :])


@pytest.mark.parametrize("codec", ["protobuf", "json", "readable", "textproto"])
def test_other_codecs_give_what_a_full_load_gives(codec):
    data = om.dumps(models.everywhere(), codec)
    assert_as_full_load(data, codec=codec)
    assert_as_full_load(data[:-9], codec=codec)


def test_any_message_loads_without_weights():
    assert_as_full_load(om.dumps(om.Tensor.from_numpy(models.weights(0))), type=om.Tensor)


@pytest.mark.parametrize("mmap", [True, False])
def test_external_tensors_are_stripped_or_stay_readable(tmp_path, mmap):
    tensors = [om.Tensor.from_numpy(models.weights(0, size), f"w{size}") for size in (4, 4000)]
    model, path = models.model_of([], initializers=tensors), tmp_path / "m.onnx"
    om.save(model, path, external_data=om.ExternalData("d", threshold=0, checksum=True))
    loaded = om.load(path, weights=False, mmap=mmap, verify_checksums=True)
    assert loaded == om.strip_weights(model)
    assert_as_full_load(path.read_bytes(), external_data=tmp_path)
    with (tmp_path / "d").open("r+b") as data:
        data.write(b"changed")
    if not mmap:
        assert loaded == om.strip_weights(model)
    with pytest.raises(om.ExternalDataError, match="checksum"):
        om.load(path, weights=False, verify_checksums=True)


def test_a_stream_is_read_from_where_it_is_to_its_end():
    stream = io.BytesIO(b"header" + HEAVY["raw"])
    stream.seek(6)
    assert om.load(stream, weights=False) == om.strip_weights(om.loads(HEAVY["raw"]))
    assert stream.read() == b""


def test_streams_that_offer_little_are_read():
    data = ODD["everywhere"]
    unzipping = gzip.GzipFile(fileobj=Pipe(gzip.compress(data)))
    for stream in (unzipping, types.SimpleNamespace(read=lambda: data)):
        assert om.load(stream, weights=False) == om.strip_weights(om.loads(data))
    with pytest.raises(TypeError, match="binary mode"):
        om.load(io.StringIO("text"), weights=False)


@pytest.mark.parametrize("name", ["raw", "varints", "strings"])
def test_a_stream_that_cannot_seek_takes_bounded_memory(name):
    part = HEAVY.get(name) or holding(om.Tensor.from_numpy([b"x" * 2000] * 1000))
    stream = Pipe(part * 40)
    with peak_below(12 << 20):
        loaded = om.load(stream, weights=False)
    assert len(loaded.graph.initializers) == 40


@pytest.mark.parametrize("habits", [{}, {"ranges": False}, {"lengths": False}], ids=str)
def test_a_file_of_fsspec_is_read_past_its_cache(tmp_path, habits):
    om.save(model := models.adder(size=200_000, count=10), tmp_path / "m.onnx")
    with serving(tmp_path, **habits) as server, fsspec.open(f"{server.url}/m.onnx") as stream:
        assert om.load(stream, weights=False) == om.strip_weights(model)
    if not habits:
        assert server.sent < 80_000
        assert len(server.paths) <= 13


def test_a_string_is_never_a_url(tmp_path):
    om.save(models.adder(), tmp_path / "m.onnx")
    with serving(tmp_path) as server, pytest.raises(OSError, match="got a URL"):
        om.load(f"{server.url}/m.onnx", weights=False)
    assert not server.paths


@pytest.mark.real
@pytest.mark.parametrize(
    ("name", "share", "requests"),
    [
        ("MiniLM", 0.03, 54),
        ("Kokoro", 0.03, 220),
        ("Piper", 0.03, 150),
        ("MiniLM-quantized", 0.05, 70),
        ("Kokoro-quantized", 0.05, 260),
    ],
)
def test_little_of_a_real_model_is_fetched(name, share, requests):
    path = oracle.real_model(name)
    with serving(path.parent) as server, fsspec.open(f"{server.url}/{path.name}") as stream:
        assert om.load(stream, weights=False) == om.strip_weights(om.load(path))
    size = path.stat().st_size
    print(f"{name}: {server.sent:,} of {size:,} bytes in {len(server.paths)} requests")
    assert server.sent < share * size
    assert len(server.paths) <= requests
