"""A file that is no model is named for what it is, whatever it is called."""

import gzip
import io
import pickle
import tarfile
import zipfile

import numpy as np
import onnx
import onnxruntime
import pytest
import safetensors.numpy

import onnxmodel as om
from tests import models
from tests.cli.running import run

LARGE = np.ones((300, 1000), np.float32)


def zipped(name):
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        archive.writestr(name, b"content")
    return stream.getvalue()


def tarred(name):
    with tarfile.open(fileobj=(stream := io.BytesIO()), mode="w") as archive:
        archive.addfile(tarfile.TarInfo(name))
    return stream.getvalue()


def tensor(array, name=None):
    return onnx.numpy_helper.from_array(array, name).SerializeToString()


FILES = {
    "safetensors": (safetensors.numpy.save({"w": LARGE}), "safetensors checkpoint.*load_tensors"),
    "tflite": (b"\x1c\0\0\0TFL3" + bytes(40), "TFLite.*tf2onnx"),
    "tflite, from a newline": (b"\n\0\0\0TFL3" + bytes(40), "TFLite"),
    "gguf": (b"GGUF\x03\0\0\0" + bytes(40), "GGUF.*export"),
    "torch": (zipped("model/data.pkl"), "is a PyTorch checkpoint.*torch.onnx.export"),
    "old torch": (pickle.dumps(0x1950A86A20F9469CFC6C, 2), "is a PyTorch checkpoint"),
    "zip": (zipped("model.onnx"), "zip archive"),
    "npz": (zipped("w.npy"), "NumPy arrays; numpy.load"),
    "tar": (tarred("model.onnx"), "tar archive; unpack"),
    "pickle": (pickle.dumps({"w": 1}), "pickle"),
    "gzip": (gzip.compress(b"model"), "gzip"),
    "tensor": (tensor(LARGE, "input"), r"lone tensor, float32\[300, 1000\].*type=Tensor"),
    "unnamed tensor": (tensor(np.arange(3)), r"lone tensor, int64\[3\]"),
    "scalar": (tensor(np.array(True)), r"lone tensor, bool\[\]"),
    "packed shape": (b"\x0a\x02\x01\x02\x10\x02\x4a\x02ab", r"lone tensor, uint8\[1, 2\]"),
}


@pytest.mark.parametrize("kind", FILES)
def test_the_wrong_file_is_named(kind, any_codec, tmp_path):
    data, cause = FILES[kind]
    (tmp_path / "m.onnx").write_bytes(data)
    for weights in True, False:
        for file in tmp_path / "m.onnx", io.BytesIO(data):
            with pytest.raises(om.DecodeError, match=cause):
                om.load(file, weights=weights)


@pytest.mark.parametrize("kind", ["gguf", "torch", "old torch", "zip", "npz"])
def test_a_checkpoint_has_one_name_whether_it_is_read_or_in_the_way(kind, tmp_path):
    (path := tmp_path / "w").write_bytes(FILES[kind][0])
    with pytest.raises(om.DecodeError) as loading:
        om.load(path)
    what = str(loading.value).partition("this is ")[2].partition(";")[0]
    with pytest.raises(om.DecodeError, match=f"is {what}; only safetensors"):
        om.load_tensors(path)
    with pytest.raises(om.ExternalDataError, match=what):
        om.save(models.adder(), tmp_path / "m.onnx", external_data=om.ExternalData("w"))


def test_the_format_of_onnxruntime_is_named(tmp_path):
    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath = str(tmp_path / "m.ort")
    onnxruntime.InferenceSession(om.dumps(models.branching()), options)
    with pytest.raises(om.DecodeError, match=r"\.ort format; use the \.onnx file"):
        om.load(tmp_path / "m.ort")


@pytest.mark.torch
@pytest.mark.parametrize("is_zip", [True, False])
def test_what_torch_saves_is_named(is_zip, tmp_path):
    import torch

    torch.save({"w": torch.ones(3)}, tmp_path / "m.pt", _use_new_zipfile_serialization=is_zip)
    with pytest.raises(om.DecodeError, match="is a PyTorch checkpoint"):
        om.load(tmp_path / "m.pt")


@pytest.mark.parametrize("unknown", [b"\x10\x01", b"\xf8\x07\x01"])
def test_a_model_without_a_graph_is_no_tensor(unknown):
    assert om.load(io.BytesIO(b"\x08\x0a" + unknown)).ir_version == 10


def test_the_command_for_a_lone_tensor_works(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "input_0.pb").write_bytes(tensor(np.arange(3)))
    code, _, error = run("info input_0.pb")
    assert (code, error.endswith("read it with convert --type Tensor\n")) == (2, True)
    assert run("convert --type Tensor input_0.pb t.json")[0] == 0
