"""When, and how often, the functions of lazy tensors are called."""

import io
import pickle
import threading
import weakref

import numpy as np
import pytest

import onnxmodel as om
from onnxmodel.files.system import scratch
from tests import models

# Small and large, narrow and wide, and of odd lengths, so that no layout keeps their order.
FORMS = [
    ("uint8", 2001),
    ("float32", 3),
    ("float16", 600_000),
    ("int64", 2),
    ("float64", 40_000),
    ("int4", 4001),
    ("float32", 0),
    ("float32", 500),
]
ARRAYS = [(np.arange(size) % 7).astype(om.DataType(name).numpy()) for name, size in FORMS]
CHOICES = [
    None,
    False,
    True,
    om.ExternalData(threshold=0),
    om.ExternalData(threshold=10**6),
    om.ExternalData(max_file_size=10_000, checksum=True),
    om.ExternalData("w.safetensors"),
    om.ExternalData("w.safetensors", max_file_size=10**6, checksum=True),
]
EACH_ONCE = [(index, threading.get_ident()) for index, (_, size) in enumerate(FORMS) if size]


def model_of(tensors):
    return models.model_of([om.Node("Reshape", ["w1", "w3"], ["y"])], initializers=tensors)


def lazy_tensors(calls):
    def lazy(index, array):
        def compute():
            calls.extend([(index, threading.get_ident())] if array.size else [])
            return array

        return om.Tensor.lazy(compute, array.dtype, array.shape, f"w{index}")

    return [lazy(*pair) for pair in enumerate(ARRAYS)]


PLAIN = model_of([om.Tensor.from_numpy(array, f"w{i}") for i, array in enumerate(ARRAYS)])


@pytest.mark.parametrize("codec", ["pure", "protobuf"])
@pytest.mark.parametrize("choice", CHOICES, ids=str)
def test_a_save_calls_each_function_once_and_in_order(tmp_path, codec, choice, monkeypatch):
    monkeypatch.setattr(scratch, "_IN_MEMORY", 0)
    calls = []
    model = model_of(lazy_tensors(calls))
    for _ in ("new", "over itself"):
        om.save(model, tmp_path / "m.onnx", codec, external_data=choice, progress=lambda *_: None)
        assert calls == EACH_ONCE
        assert om.load(tmp_path / "m.onnx") == PLAIN
        calls.clear()


@pytest.mark.parametrize("codec", om.codec_names())
def test_every_codec_writes_what_it_would_for_plain_tensors(codec):
    calls, stream = [], io.BytesIO()
    model = model_of(lazy_tensors(calls))
    om.save(model, stream, codec)
    if om.get_codec(codec).binary:
        assert calls == EACH_ONCE
    assert stream.getvalue() == om.dumps(model, codec) == om.dumps(PLAIN, codec)


def test_pickles_protos_and_dicts_hold_the_values():
    for convert in (om.to_proto, om.to_dict, lambda model: pickle.loads(pickle.dumps(model))):
        assert convert(model_of(lazy_tensors([]))) == convert(PLAIN)


@pytest.mark.parametrize("choice", CHOICES, ids=str)
def test_a_function_that_several_tensors_share_is_called_once(tmp_path, choice):
    calls, array = [], np.arange(600_000, dtype="float32").reshape(600, 1000)
    weight = om.Tensor.lazy(lambda: calls.append(1) or array, "float32", array.shape)
    uses = [weight, weight.transpose(), weight.astype("float64").transpose(), weight]
    model = model_of([om.replace(tensor, name=f"w{i}") for i, tensor in enumerate(uses)])
    om.save(model, tmp_path / "m.onnx", external_data=choice)
    assert len(calls) == 1
    saved = om.load(tmp_path / "m.onnx").graph.initializers
    assert all(map(np.array_equal, saved, [array, array.T, array.T, array]))


@pytest.mark.parametrize("name", ["m.onnx", "m.json"])
@pytest.mark.parametrize("choice", [False, True, om.ExternalData("w.safetensors")], ids=str)
def test_a_result_is_dropped_before_the_next_is_made(tmp_path, name, choice, monkeypatch):
    monkeypatch.setattr(scratch.Scratch, "copy_of", None)
    results = []

    def compute():
        assert not any(result() is not None for result in results)
        results.append(weakref.ref(array := np.ones(5000, ["uint8", "float32"][len(results) % 2])))
        return array

    types = ["uint8", "float32"] * 2
    tensors = [om.Tensor.lazy(compute, dtype, [5000], f"t{i}") for i, dtype in enumerate(types)]
    om.save(model_of(tensors), tmp_path / name, external_data=choice)
    assert len(results) == 4


@pytest.mark.parametrize("choice", CHOICES, ids=str)
@pytest.mark.parametrize("fn", [lambda: 1 / 0, lambda: np.zeros(3), lambda: open("")])  # noqa: SIM115
@pytest.mark.parametrize("size", [3, 3000])
def test_a_failure_names_the_tensor_and_leaves_the_old_files(tmp_path, choice, fn, size):
    om.save(PLAIN, tmp_path / "m.onnx", external_data=choice)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    bad = om.replace(om.Tensor.lazy(fn, "float32", [size]).astype("float16"), name="bad")
    with pytest.raises(om.TensorError, match=r"^tensor 'bad': its function"):
        om.save(model_of([bad, *lazy_tensors([])]), tmp_path / "m.onnx", external_data=choice)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_comparison_computes_each_side_once():
    calls = []
    model = model_of(lazy_tensors(calls))
    assert model == PLAIN
    assert calls == EACH_ONCE


def test_weights_that_are_derived_from_a_model_can_be_saved_over_it(tmp_path):
    path, array = tmp_path / "m.onnx", np.arange(250_000, dtype="float32").reshape(500, 500)
    om.save(model_of([om.Tensor.from_numpy(array, "w")]), path, external_data=True)
    model = om.load(path)
    turned = om.set_weights(model, {"w": om.weights(model)["w"].transpose()})
    for _ in range(2):
        om.save(turned, path, external_data=True)
        assert np.array_equal(om.weights(om.load(path))["w"], array.T)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["m.onnx", "m.onnx.data"]


def sharing_one_array(size):
    """Lazy tensors of 0, 1 and 2, whose functions all fill the same array."""
    array = np.empty(size, "float32")
    return [
        om.Tensor.lazy(lambda n=n: array.fill(n) or array, "float32", [size], f"w{n}")
        for n in range(3)
    ]


@pytest.mark.filterwarnings("ignore:no data file is written")
@pytest.mark.parametrize("size", [3, 500, 300_000])
def test_functions_may_fill_the_same_array(size, tmp_path):
    tensors = sharing_one_array(size)
    assert om.replace(tensors[0], name="w1") != tensors[1]
    assert [array[-1] for array in [tensor.numpy() for tensor in tensors]] == [0, 1, 2]

    tied = om.replace(tensors[0], name="tied")
    for choice in CHOICES:
        om.save(model_of([*tensors, tied]), tmp_path / "m.onnx", external_data=choice)
        saved = om.load(tmp_path / "m.onnx").graph.initializers
        assert [np.unique(tensor.numpy()).tolist() for tensor in saved] == [[0], [1], [2], [0]]


@pytest.mark.parametrize("size", [3, 500])
def test_each_codec_writes_what_functions_put_in_the_same_array(size, any_codec):
    data = om.dumps(model_of(sharing_one_array(size)), any_codec)
    saved = om.loads(data, any_codec).graph.initializers
    assert [np.unique(tensor.numpy()).tolist() for tensor in saved] == [[0], [1], [2]]
