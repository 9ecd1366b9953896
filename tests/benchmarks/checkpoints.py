"""Writing a model from a 2 GiB checkpoint, beside onnx-ir's `LazyTensor` and a plain copy."""

import json
import math
import shutil

import numpy as np

import onnxmodel as om
from tests.benchmarks.results import Job, results
from tests.benchmarks.timing import emptying, take_turns

BFLOAT16 = om.DataType.BFLOAT16.numpy()


def write_checkpoint(path, count, shape):
    """A safetensors file of `count` bfloat16 tensors, written with little memory."""
    size = 2 * math.prod(shape)
    entries = {
        f"w{i}": {"dtype": "BF16", "shape": shape, "data_offsets": [i * size, (i + 1) * size]}
        for i in range(count)
    }
    header = json.dumps(entries).encode()
    header += b" " * (-len(header) % 8)
    # An odd length, so that no two rows or tensors are the same.
    block = np.random.default_rng(0).normal(0, 0.02, 2**22 + 1).astype(BFLOAT16).tobytes()
    with open(path, "wb") as file:
        file.write(len(header).to_bytes(8, "little") + header)
        for left in range(count * size, 0, -len(block)):
            file.write(block[:left])


def ours(source, target, change):
    tensors = map(change, om.load_tensors(source).values())
    om.save(om.Model(om.Graph(initializers=tensors)), target, external_data=True)


def converted_by_onnx_ir(source, target):
    """It maps the file, which is quicker than reading through the safetensors package."""
    import onnx_ir as ir

    data = np.memmap(source, mode="r")
    start = 8 + int.from_bytes(data[:8], "little")

    def value(name, entry):
        def compute():
            low, high = entry["data_offsets"]
            array = np.asarray(data[start + low : start + high]).view(BFLOAT16)
            array = array.reshape(entry["shape"]).astype(np.float16)
            return ir.tensor(np.ascontiguousarray(array.T), name=name)

        shape = ir.Shape(entry["shape"][::-1])
        lazy = ir.LazyTensor(compute, ir.DataType.FLOAT16, shape, name=name)
        return ir.Value(name=name, const_value=lazy)

    values = [value(*item) for item in json.loads(bytes(data[8:start])).items()]
    graph = ir.Graph([], [], nodes=[], initializers=values, opset_imports={"": 21})
    ir.save(ir.Model(graph, ir_version=10), target, external_data="m.onnx.data")


def checkpoint(folder, count=64):
    source, out = folder / "model.safetensors", folder / "out"
    write_checkpoint(source, count, [4096, 4096])
    out.mkdir()
    sides = {
        "convert": lambda: ours(source, out / "m.onnx", lambda w: w.astype("float16").transpose()),
        "convert ir": lambda: converted_by_onnx_ir(source, out / "m.onnx"),
        "pass": lambda: ours(source, out / "m.onnx", lambda w: w),
        "copy": lambda: shutil.copyfile(source, out / "copy"),
    }
    jobs = [
        Job("convert", "convert ir", "Cast, transpose and save a 2 GiB checkpoint", "onnx-ir", 1.5),
        # Within 1.3 times the copy's time.
        Job("pass", "copy", "Save a 2 GiB checkpoint's weights unchanged", "a plain copy", 0.77),
    ]
    return results(jobs, [take_turns(sides, 3, emptying(out))])
