"""The work that each library does. Sides of one job end with the same information in hand."""

import sys

import numpy as np
import onnx
import onnx_ir
import spox
import spox.opset.ai.onnx.v21 as spox_op
from onnx import helper, numpy_helper

import onnxmodel as om


def read_ours(path, codec=None):
    model = om.load(path, codec)
    return model, [
        (n.op_type, n.name, n.inputs, n.outputs, [(a.name, a.value) for a in n.attributes])
        for n in model.graph.nodes
    ]


def read_onnx(path):
    model, value = onnx.load(path), helper.get_attribute_value
    return model, [
        (n.op_type, n.name, n.input[:], n.output[:], [(a.name, value(a)) for a in n.attribute])
        for n in model.graph.node
    ]


def read_onnx_ir(path):
    model = onnx_ir.load(path)
    return model, [
        (
            n.op_type,
            n.name,
            [v.name if v else "" for v in n.inputs],
            [v.name for v in n.outputs],
            [(a.name, a.value) for a in n.attributes.values()],
        )
        for n in model.graph
    ]


def touch(array):
    """Read every byte."""
    return array.reshape(-1).view(np.uint8).max(initial=0)


def weights_ours(path):
    model = om.load(path)
    return model, [touch(tensor.numpy()) for tensor in model.graph.initializers]


def weights_onnx(path):
    model = onnx.load(path)
    return model, [touch(numpy_helper.to_array(tensor)) for tensor in model.graph.initializer]


def nodes_ours(count):
    nodes = [
        om.Node("LeakyRelu", [f"v{i}"], [f"v{i + 1}"], {"alpha": i / count}, name=f"n{i}")
        for i in range(count)
    ]
    return om.Graph(nodes, "g", [], [])


def nodes_onnx(count):
    nodes = [
        helper.make_node("LeakyRelu", [f"v{i}"], [f"v{i + 1}"], f"n{i}", alpha=i / count)
        for i in range(count)
    ]
    return helper.make_graph(nodes, "g", [], [])


def chain_ours(count):
    g = om.GraphBuilder(opset=21)
    x = y = g.input("x", "float32", [4])
    for _ in range(count // 2):
        y = g.op.LeakyRelu(g.op.Add(y, x), alpha=0.1)
    g.output(y, "y", shape=[4])
    return g.model()


def chain_spox(count):
    sys.setrecursionlimit(10 * count)  # spox recurses along the chain
    x = y = spox.argument(spox.Tensor(np.float32, (4,)))
    for _ in range(count // 2):
        y = spox_op.leaky_relu(spox_op.add(y, x), alpha=0.1)
    return spox.build({"x": x}, {"y": y})


def big_model(count):
    """A chain of named nodes, whose attributes all differ."""
    nodes = [
        om.Node(
            "LeakyRelu",
            [f"/block.{i}/output"],
            [f"/block.{i + 1}/output"],
            {"alpha": i / count},
            name=f"/block.{i + 1}/LeakyRelu",
        )
        for i in range(count)
    ]
    ends = [om.ValueInfo(f"/block.{i}/output", om.TensorType("float32", [4])) for i in (0, count)]
    graph = om.Graph(nodes, "g", ends[:1], ends[1:])
    return om.Model(graph, opset_imports={"": 21}, ir_version=10)


def long_tensor_model(count, last=0):
    values = np.arange(count, dtype=np.int64) * 7919 - count
    values[-1] = last
    tensor = om.Tensor("int64", [count], name="y", int64_data=values)
    graph = om.Graph([], "g", [], [om.ValueInfo("y", om.TensorType("int64", [count]))], [tensor])
    return om.Model(graph, opset_imports={"": 21}, ir_version=10)


def tree_model(count, last=0):
    g = om.GraphBuilder(opsets={"ai.onnx.ml": 3})
    attributes = {
        f"nodes_{name}": range(count) for name in ("nodeids", "truenodeids", "falsenodeids")
    }
    attributes |= {"nodes_values": [*np.linspace(0, 1, count - 1).tolist(), last]}
    attributes |= {"nodes_modes": ["BRANCH_LEQ", "LEAF"] * (count // 2)}
    g.output(
        g.op.TreeEnsembleRegressor(g.input("x", "float32", [1, 4]), **attributes), "y", shape=[1, 1]
    )
    return g.model()


def gelu(op, x):
    return x * (op.Erf(x / 2**0.5) + 1) * 0.5


def layered_model(count, extra=False):
    """About `count` nodes, in layers such as an exporter writes. `extra` adds one in the middle."""
    g = om.GraphBuilder(opset=21)
    y = g.input("x", "float32", ["batch", "seq", 8])
    weights = np.random.default_rng(0).random((count // 16, 8, 8), np.float32)
    for index, weight in enumerate(weights):
        sizes = g.op.Shape(y)
        batch, seq = (g.op.Unsqueeze(g.op.Gather(sizes, axis), [0]) for axis in (0, 1))
        heads = g.op.Reshape(y, g.op.Concat(batch, seq, [2], [4], axis=0))
        merged = g.op.Reshape(g.op.Softmax(heads), sizes)
        y = gelu(g.op, g.op.Identity(merged) @ weight)
        if extra and index == len(weights) // 2:
            y = -y
    g.output(y, "y")
    return g.model()


def bare_dict(model):
    """No code of ours: a dict of the values' names, and a look-up for each node's input."""
    made = {node.outputs[0]: node for node in model.graph.nodes}
    return [made.get(node.inputs[0]) for node in model.graph.nodes]
