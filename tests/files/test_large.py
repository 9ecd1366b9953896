"""Models past protobuf's 2 GiB, at their real size."""

import shutil

import numpy as np
import onnx
import pytest

import onnxmodel as om
from tests import models, oracle
from tests.backends.wire_bytes import varint
from tests.benchmarks.checkpoints import write_checkpoint

pytestmark = pytest.mark.large
GIB = 2**30

CAPPED = """
import resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (512 * 2**20,) * 2)
import onnxmodel as om
model = om.load(sys.argv[1])
edited = om.prune(om.rename(model, {"w0": "first"}))
om.save(edited, sys.argv[2])
assert om.load(sys.argv[2]) == edited
print([int(tensor.numpy()[-1]) for tensor in edited.graph.initializers])
try:
    bytearray(2**30)
except MemoryError:
    print("capped")
"""


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "other").mkdir()
    yield tmp_path
    shutil.rmtree(tmp_path)


def test_three_gibibytes_are_edited_and_saved_with_a_small_heap(folder):
    base = np.arange(GIB // 4 + 2, dtype=np.int32)
    tensors = [om.Tensor.from_numpy(base[i : i + GIB // 4], f"w{i}", copy=False) for i in range(3)]
    node = om.Node("Max", ["w0", "w1", "w2"], ["y"])
    model = models.model_of([node], [], [models.info("y", [None], "int32")], tensors)
    for options in ({"external_data": False}, {"codec": "protobuf"}):
        with pytest.raises(om.EncodeError, match="2 GiB"):
            om.save(model, folder / "m.onnx", **options)
    assert [path.name for path in folder.iterdir()] == ["other"]
    om.save(model, folder / "m.onnx")
    printed = oracle.python(CAPPED, folder / "m.onnx", folder / "other/m.onnx")
    assert printed == f"{base[-3:].tolist()}\ncapped\n"
    assert (folder / "other/m.onnx.data").stat().st_size == 3 * GIB
    onnx.checker.check_model(folder / "other/m.onnx")
    assert om.infer_shapes(model).graph.outputs[0].type.shape == (GIB // 4,)


def test_pure_reads_a_single_file_over_two_gibibytes(folder):
    size = 2 * GIB + 5
    tensor = om.dumps(om.Tensor("uint8", [size], name="w")) + b"\x4a" + varint(size)
    graph = b"\x2a" + varint(len(tensor) + size) + tensor
    with open(folder / "m.onnx", "wb") as file:
        file.write(b"\x3a" + varint(len(graph) + size) + graph)
        file.seek(size - 1, 1)
        file.write(b"\x07" + om.dumps(om.Model(ir_version=10)))
    model = om.load(folder / "m.onnx")
    assert (model.ir_version, model.graph.initializers[0].numpy()[-1]) == (10, 7)
    om.save(model, folder / "other/m.onnx")
    assert om.load(folder / "other/m.onnx") == model
    with pytest.raises(om.DecodeError, match="2 GiB"):
        om.load(folder / "m.onnx", "protobuf")


CAPPED_CONVERSION = """
import resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (512 * 2**20,) * 2)
import onnxmodel as om
tensors = list(om.load_tensors(sys.argv[1]).values())
if sys.argv[3] == "simplify":
    g = om.GraphBuilder(opset=21)
    weight = g.op.Transpose(g.op.Cast(g.initializer(tensors[0], "w0"), to="float16"))
    g.output(g.input("x", "float16", [1, tensors[0].shape[1]]) @ weight, "y")
    model = om.simplify(g.model())
else:
    if sys.argv[3] == "lazy":
        tensors = [om.Tensor.lazy(lambda w=w: w.numpy().copy(), w.dtype, w.shape) for w in tensors]
    model = om.Model(om.Graph(initializers=[w.astype("float16").transpose() for w in tensors]))
om.save(model, sys.argv[2], external_data=True)
"""


@pytest.mark.parametrize(
    ("count", "side", "way"),
    [(64, 4096, "methods"), (64, 4096, "lazy"), (1, 32768, "methods"), (1, 32768, "simplify")],
)
def test_a_checkpoint_is_cast_and_transposed_with_a_small_heap(folder, count, side, way):
    write_checkpoint(folder / "model.safetensors", count, [side, side])
    oracle.python(CAPPED_CONVERSION, folder, folder / "other/m.onnx", way)
    saved = om.load(folder / "other/m.onnx").graph.initializers
    for old, new in zip(om.load_tensors(folder).values(), saved, strict=True):
        assert np.array_equal(
            old.numpy()[::127, ::61].T.astype("float16"), new.numpy()[::61, ::127]
        )


CAPPED_HALVING = """
import resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (512 * 2**20,) * 2)
import onnxmodel as om
om.save(om.convert_dtype(om.load(sys.argv[1]), "float32", "float16"), sys.argv[2])
"""


def test_three_gibibytes_become_float16_with_a_small_heap(folder):
    side, g = 2**14, om.GraphBuilder()
    row = np.linspace(-1, 1, side, dtype=np.float32)
    x = g.input("x", "float32", [1, side])
    for name in "abc":
        weight = om.Tensor.lazy(lambda: np.tile(row, (side, 1)), "float32", [side, side])
        x = x @ g.initializer(weight, name)
    g.output(x, "y")
    om.save(g.model(), folder / "m.onnx")
    oracle.python(CAPPED_HALVING, folder / "m.onnx", folder / "other/m.onnx")
    weights = om.weights(om.load(folder / "other/m.onnx"))
    assert all(np.array_equal(weights[name].numpy()[-1], row.astype("float16")) for name in "abc")
