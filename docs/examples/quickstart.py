"""Build a small model, send it through each codec, and write it as JSON."""

import numpy as np

import onnxmodel as om

g = om.GraphBuilder("mlp")
x = g.input("x", "float32", ["batch", 4])
weights = np.arange(8, dtype=np.float32).reshape(4, 2)
g.output(g.op.Relu(x @ weights + 1), "y")
model = g.model()

for codec in om.codec_names():
    data = om.dumps(model, codec)
    print(f"{codec:10} {len(data):5} bytes, equal on return: {om.loads(data, codec) == model}")

om.save(model, "mlp.json", "readable")
print("wrote mlp.json")
