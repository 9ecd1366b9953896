"""A comparison says what it did not look at, and its two sides never print alike."""

import json
import shutil
import struct
import unicodedata

import numpy as np
import pytest

import onnxmodel as om
from onnxmodel.testing import assert_equal
from tests import models
from tests.cli.running import run

pytestmark = pytest.mark.filterwarnings("error")
OUT = om.ExternalData("data", threshold=0)


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def holding(array, place="initializer", name="w"):
    tensor = om.Tensor.from_numpy(array, name)
    if place == "initializer":
        return models.model_of([], initializers=[tensor])
    inner = om.Graph(initializers=[tensor], name="inner")
    return models.model_of(
        [om.Node("Hold", [], ["y"], {"a": inner if place == "graph" else tensor})]
    )


@pytest.mark.parametrize("names", [True, False])
@pytest.mark.parametrize("place", ["initializer", "attribute", "graph"])
def test_weights_that_cannot_be_read_are_counted(tmp_path, place, names):
    for name, fill in (("a.onnx", 1), ("b.onnx", 2)):
        om.save(holding(np.full(512, fill), place), name, external_data=OUT)
        (tmp_path / "data").unlink()
    a, b = om.load("a.onnx"), om.load("b.onnx")
    with pytest.warns(UserWarning, match="1 weight could not be read"):
        assert om.diff(a, b, names=names) == []
    with pytest.raises(AssertionError, match="1 weight could not be read"):
        assert_equal(a, b)
    for flags in ("", "--json", "--summary"):
        status, _, errors = run(f"diff a.onnx b.onnx {flags} {'' if names else '--ignore-names'}")
        assert (status, "1 weight could not be read" in errors) == (2, True)
    assert run("diff a.onnx b.onnx --ignore raw_data") == (0, "", "")


def test_references_with_no_folder_and_outlines_with_no_hash_warn(golden, tmp_path):
    om.save(models.adder(), "m.onnx", external_data=OUT)
    data = (tmp_path / "m.onnx").read_bytes()
    with pytest.warns(UserWarning, match="2 weights could not be read"):
        assert_equal(om.loads(data), om.loads(data))
    om.save(om.strip_weights(models.adder(0)), "a.json", "readable")
    om.save(outline := om.strip_weights(models.adder(1)), "b.json", "readable")
    with pytest.warns(UserWarning, match="2 weights could not be compared"):
        golden(outline, tmp_path / "a.json")
    status, _, errors = run("diff a.json b.json")
    assert (status, "2 weights could not be compared" in errors) == (0, True)


@pytest.mark.parametrize("mmap", [True, False])
def test_two_models_that_read_one_data_file_are_pointed_out(mmap):
    om.save(models.adder(0), "new.onnx", external_data=OUT)
    shutil.copy("new.onnx", "old.onnx")
    assert om.diff(om.load("new.onnx", mmap=mmap), om.load("new.onnx")) == []
    with pytest.warns(UserWarning, match="same data file"):
        om.diff(om.load("old.onnx", mmap=mmap), om.load("new.onnx"))
    assert "same data file" in run("diff old.onnx new.onnx")[2]


def summed_up(a, b, flags=""):
    om.save(a, "a.onnx")
    om.save(b, "b.onnx")
    return run(f"diff a.onnx b.onnx --summary {flags}")[1]


def test_a_summary_compares_across_float_types_and_counts_the_rest():
    ones = holding(np.ones(200_000, np.float32))
    halves = np.ones(200_000, np.float16)
    assert "the same in 1 compared pair" in summed_up(ones, holding(halves))
    halves[[0, -1]] = np.inf
    assert "'w', 2 of 200000 values differ, by at most inf" in summed_up(ones, holding(halves))
    quantized = holding(np.zeros(200_000, np.int8), name="w_quantized")
    printed = summed_up(ones, quantized)
    assert "not compared: 1 of the first's weights, and 1" in printed
    assert "compared pair" not in printed
    assert "weights: the same" not in printed
    assert json.loads(summed_up(ones, quantized, "--json"))["uncompared"] == [1, 1]


def test_a_summary_does_not_call_other_inputs_the_same():
    x, y = (om.ValueInfo(name, om.TensorType("float32", [1])) for name in "xy")
    a, b = (om.Model(om.Graph(inputs=inputs)) for inputs in ([x, y], [y, x]))
    assert "moved to index" in summed_up(a, b)
    assert "inputs: ignored" in summed_up(a, om.replace(b, domain="b"), "--ignore inputs")
    a, b = (holding(np.zeros(size, np.uint8)) for size in (2**20, 2**20 + 1))
    assert "uint8: 1.0 MiB, now 1 B more" in summed_up(a, b)
    assert "uint8: 1.0 MiB, now 1 B less" in summed_up(b, a)


@pytest.mark.parametrize(
    ("other", "field", "count"),
    [
        (np.float16([1, 2]), "dtype", 0),
        (np.float16([1, 3]), "dtype", 1),
        (np.int8([0, 0]), "dtype", 1),
        (np.float32([[1, 2]]), "shape", 0),
        (np.float32([7, 8, 9]), "shape", 1),
    ],
)
def test_ignoring_a_type_or_shape_does_not_ignore_the_values(other, field, count):
    assert len(om.diff(holding(np.float32([1, 2])), holding(other), ignore=[field])) == count


def test_each_field_that_may_be_ignored_is():
    a, b = (om.Tensor("float32", [1], float_data=[x], int32_data=[x]) for x in (1, 2))
    assert om.diff(a, b, ignore="float_data") == []
    assert [x.kind for x in om.diff(a, b, ignore="int32_data")] == ["values"]
    a, b = (om.Attribute("a", 1.0, stray_values=[om.StrayValue(x, "int")]) for x in (1, 2))
    assert (len(om.diff(a, b)), om.diff(a, b, ignore="stray_values")) == (1, [])


def test_a_tolerance_that_cannot_apply_says_so():
    (found,) = om.diff(*(om.strip_weights(holding(np.full(512, x)), hash=True) for x in (1, 2)), 9)
    assert "tolerance cannot apply" in found.message


LONG = "/model/layers" * 9
NANS = [struct.unpack("<f", struct.pack("<I", bits))[0] for bits in (0x7FC00000, 0x7FC00001)]


@pytest.mark.parametrize(
    "make",
    [
        lambda i: om.ValueInfo(f"{LONG}{i}{LONG}"),
        lambda i: om.Node("Sum", [f"{LONG}{i}"], ["y"]),
        lambda i: om.Node("Sum", [*"abcdefgh", f"{LONG}{i}"], ["y"]),
        lambda i: om.Node("Sum", [*"abcdefgh"] + ["z"] * i, ["y"]),
        lambda i: om.Attribute("a", ["x", f"{LONG}{i}"]),
        lambda i: om.Attribute("a", NANS[i]),
        lambda i: om.Attribute("a", 1, stray_values=[om.StrayValue(f"{LONG}{i}", "string")]),
        lambda i: om.TensorType("float32", [1, f"{LONG}{i}"]),
        lambda i: om.ValueInfo(["\xe9", "e\u0301"][i]),
    ],
)
def test_the_two_sides_of_a_difference_never_print_alike(make):
    (found,) = om.diff(make(0), make(1))
    left, right = found.message.split(" != ")
    assert not unicodedata.normalize("NFC", left).endswith(unicodedata.normalize("NFC", right))


@pytest.mark.parametrize("start", [LONG, LONG * 9])
def test_long_names_are_told_apart_in_each_kind_of_line(start):
    def graph(fill, count=2):
        tensors = [om.Tensor.from_numpy([fill], f"{start}{i}") for i in range(count)]
        return om.Graph(initializers=tensors, inputs=[om.ValueInfo(x.name) for x in tensors])

    assert len({x.message for x in om.diff(graph(1), graph(2))}) == 2
    assert len({x.message for x in om.diff(graph(1), graph(1, count=0))}) == 4
