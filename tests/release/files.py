"""The model in each release's stored files, made with released names alone.

`python -m tests.release.files FOLDER` writes it in the text syntax, and with a safetensors data
file.
"""

import sys
from pathlib import Path

import numpy as np

import onnxmodel as om


def model():
    rng = np.random.default_rng(0)
    g = om.GraphBuilder("stored")
    x = g.input("x", "float32", ["batch", 16])

    @g.function
    def scaled(a, *, by: float = 2.0):
        return a * by

    weight = g.initializer(rng.integers(-9, 9, (16, 16)).astype(np.float32) / 8, "layer/weight")
    table = g.initializer(np.arange(2048).reshape(128, 16) % 100, "table", "int8")
    hidden = scaled(x @ weight, by=0.5, name="scale") + table[:1].astype("float32")
    is_large = g.op.ReduceSum(hidden, keepdims=0) > 0
    g.output(g.op.If(is_large, then_branch=lambda: -hidden, else_branch=lambda: abs(hidden)), "y")
    return g.model(producer_name="stored", metadata_props={"key": "value"})


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir()
    om.save(model(), folder / "model.onnxtxt")
    om.save(model(), folder / "model.onnx", external_data=om.ExternalData("model.safetensors"))
