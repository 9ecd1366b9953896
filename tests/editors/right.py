"""Ordinary code, which type checkers must pass."""

from typing import assert_type

import numpy as np

import onnxmodel as om

g = om.GraphBuilder()
x, flag = g.input("x", "float32", [4]), g.input("flag", "bool", [])
scale = np.ones(4, np.float32)

a, b = g.op.Split(x, num_outputs=2)
joined = g.op.Concat(*g.op.Split(x, outputs=["left", "right"]), axis=0)
y = g.op.If(flag, then_branch=lambda: x * 2, else_branch=lambda: -x)
y = y + 1
a, b = g.op.If(flag, then_branch=lambda: (x + 1, -x), else_branch=lambda: (-x, x + 1))
both = g.op.If(flag, then_branch=lambda: [x + 1, -x], else_branch=lambda: [-x, x + 1])
assert len(both) == 2
total = g.op.Loop(3, True, both[0], body=lambda i, going, total: (going, total + x))
total = total * 2
last, stacked = g.op.Loop(3, True, x, body=lambda i, going, total: (going, total + x, -total))
assert_type(g.op.LayerNormalization(x, scale), om.Value)
assert_type(g.op.Dropout(x, outputs="dropped"), om.Value)
assert_type(g.op.Dropout(x, outputs=2), tuple[om.Value, ...])
kept, mask = g.op.Dropout(x, outputs=["kept", "mask"])
assert_type(g.ort.QuickGelu(x, alpha=1.5), om.Value)
assert_type(g.op.ort.FastGelu(X=x, bias=scale), om.Value)
assert_type(g.ort.SkipLayerNormalization(x, x, scale), om.Value)
normed, mean = g.ort.SkipLayerNormalization(x, x, scale, outputs=2)
distinct, places, counts = g.ort.Unique(x)
g.output(g.op.Dropout(x, outputs=["alone"]) + 1, "y", shape=[4])

om.save(g.model(), "model.onnx")
model = om.load("model.onnx")
assert om.load("model.onnx").graph.nodes[0].op_type == "Split"
assert model.graph.inputs[0].type.shape == (4,)
assert model.graph.inputs[0].shape[0] == 4
assert model.graph.inputs[0].dtype == np.float32
assert_type(dict(model.opset_imports), dict[str, int])
assert_type(dict(model.metadata_props), dict[str, str])
for domain, version in model.opset_imports:
    assert model.opsets[domain] == version
assert om.set_weights(model, om.weights(model)) == model

empty = om.Model(None, opset_imports=[om.OpsetImport("", 21)], metadata_props={"a": "b"})
assert empty.graph is None
for declared in (None, om.SequenceType(om.TensorType("float32")), om.ValueType()):
    info = om.ValueInfo("x", declared)
    if isinstance(info.type, om.SequenceType):
        assert info.type.elem_type.dtype == "float32"
    elif info.type is not None:
        assert info.type.denotation == ""
