"""The objects in `stored/*.pickle`, made with released names alone.

`python -m tests.release.samples FILE` writes them. The stored files come from the release that
their name gives, and are never written again.
"""

import pickle
import sys
from pathlib import Path

import numpy as np

import onnxmodel as om


def every_class():
    """A model and three values that between them hold every class."""
    dense = om.Tensor.from_numpy(np.arange(4, dtype=np.float32), "w")
    tensors = [
        dense,
        om.Tensor("int64", [2], name="typed", int64_data=[1, -1], doc_string=""),
        om.Tensor("string", [1], name="text", string_data=[b"\xff"]),
        om.Tensor("float32", [8], name="part", segment=om.Segment(0, 4), float_data=range(4)),
        om.Tensor("float32", [512], name="stripped", omitted=om.Omitted(2048, "ab" * 32)),
        om.Tensor("int4", [2], name="far", external_data={"location": "d"}, data_location=1),
        om.Tensor(99, [1], name="future", raw_data=b"\1", unknown_fields=b"\xf8\x07\x01"),
    ]
    matrix = om.TensorType("float32", ["batch", None, om.Dim(4, "DATA_CHANNEL")])
    types = [
        matrix,
        om.SparseTensorType("int8", [3]),
        om.SequenceType(om.MapType("string", matrix)),
        om.OptionalType(om.OpaqueType("domain", "name")),
        om.ValueType(denotation="TEXT"),
    ]
    sparse = om.SparseTensor.from_numpy([0, 7, 0], "s")
    shards = om.ShardedDim(0, [om.SimpleShardedDim("batch", 2)])
    sharding = om.ShardingSpec("x", [0, -1], [om.DeviceGroup(-1, [1, 2])], [shards])
    attributes = [
        om.Attribute("floats", [0.5, float("nan")]),
        om.Attribute("stray", 1, stray_values=[om.StrayValue("a", "string")]),
        om.Attribute("graph", om.Graph(name="inner")),
    ]
    placed = [om.NodeDeviceConfiguration("pair", [sharding], 1)]
    graph = om.Graph(
        [om.Node("Op", ["x"], ["y"], attributes, domain="", device_configurations=placed)],
        "g",
        [om.ValueInfo(f"x{i or ''}", known) for i, known in enumerate(types)],
        initializers=tensors,
        sparse_initializers=[sparse],
        quantization_annotations=[om.TensorAnnotation("y", {"SCALE_TENSOR": "w"})],
    )
    model = om.Model(
        graph,
        ir_version=11,
        opset_imports={"": 21},
        metadata_props={"key": "value"},
        functions=[om.Function("f", ["a"], ["a"], domain="d", attribute_defaults={"k": 1})],
        training_infos=[om.TrainingInfo(om.Graph(), om.Graph(), {"w": "a"}, {"w": "b"})],
        configurations=[om.DeviceConfiguration("pair", 2, ["a", "b"])],
    )
    sequence = om.SequenceValue.from_python([np.int64([1])])
    mapping = om.MapValue.from_python({"a": np.float32(1)})
    return [model, sequence, mapping, om.OptionalValue.from_python([np.int64([1])])]


def with_external_data(folder):
    """A model whose weights are in a data file, and one whose data file is missing."""
    model = om.Model(om.Graph(initializers=[om.Tensor.from_numpy(np.arange(256), "w")]))
    om.save(model, folder / "m.onnx", external_data=True)
    whole = om.load(folder / "m.onnx", mmap=False)
    (folder / "m.onnx.data").unlink()
    return whole, om.load(folder / "m.onnx")


def raised(call):
    try:
        call()
    except om.OnnxModelError as error:
        return error
    raise AssertionError("nothing was raised")


def errors(folder):
    _, orphan = with_external_data(folder)
    return [
        om.OnnxModelError("base"),
        om.DecodeError("reason", "graph.nodes[0]", 7),
        om.EncodeError("reason", "graph"),
        om.ExternalDataError("external"),
        om.TensorError("tensor"),
        om.BuildError("build"),
        om.LossWarning("loss"),
        raised(orphan.graph.initializers[0].numpy),
        raised(lambda: om.get_codec("nothing")),
        raised(lambda: om.GraphBuilder().op.Rellu),
    ]


def samples(folder):
    dense = om.Tensor.from_numpy([1.0])
    return {
        "classes": every_class(),
        "external": list(with_external_data(folder)),
        "results": [
            om.Problem("graph", "the model has no graph"),
            om.Difference("initializers[0]", dense, None, "removed", 1, 0.5),
            om.ExternalData("w.bin", threshold=1, alignment=64, max_file_size=99, checksum=True),
        ],
        "index": om.GraphIndex(om.Graph([om.Node("Neg", ["x"], ["y"])])),
        "errors": errors(folder),
    }


if __name__ == "__main__":
    import tempfile

    target = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as scratch:
        target.write_bytes(pickle.dumps(samples(Path(scratch)), 4))
