"""Models to run, and faults to plant in them."""

import numpy as np

import onnxmodel as om


def parsed(text, opset=21):
    imports = f'"": {opset}, "local": 1, "ai.onnx.ml": 3'
    return om.loads(f"<ir_version: 10, opset_import: [{imports}]>\n{text}", "onnxtxt")


def encoder(layers=2, fill=-3e38, width=16):
    """A small transformer with ids and a mask."""
    g, rng = om.GraphBuilder(opset=21), np.random.default_rng(0)

    def weight(*shape):
        return (rng.standard_normal(shape) / np.sqrt(shape[0])).astype(np.float32)

    ids, keep = (g.input(name, "int64", ["batch", "tokens"]) for name in ("ids", "keep"))
    h = g.op.Gather(weight(50, width) * 7, ids)
    mask = g.op.Unsqueeze((1 - g.op.Cast(keep, to="float32")) * fill, [1])
    for layer in range(layers):
        with g.scope(f"layer{layer}"):
            q, k, v = (h @ weight(width, width) for _ in range(3))
            scores = g.op.Softmax(q @ k.transpose(0, 2, 1) / 4 + mask, axis=-1)
            h = g.op.LayerNormalization(h + scores @ v, weight(width) + 1, weight(width))
            h = h + g.op.Tanh(h @ weight(width, width))
    g.output(h, "hidden")
    return g.model()


def chain(length, bad=None, op="Log"):
    g = om.GraphBuilder(opset=21)
    x = g.input("x", "float32", ["n"])
    for index in range(length):
        x = getattr(g.op, op if index == bad else "Sin")(x)
    g.output(x, "y")
    return g.model()


def with_node(model, index, node):
    nodes = [*model.graph.nodes[:index], node, *model.graph.nodes[index + 1 :]]
    return om.replace(model, graph=om.replace(model.graph, nodes=nodes))


def renumbered(model):
    """Every name is another, and says nothing."""
    graph = model.graph
    names = [x.name for x in (*graph.inputs, *graph.initializers)]
    names += [name for node in graph.nodes for name in node.outputs if name]
    model = om.rename(model, {name: f"v{i}" for i, name in enumerate(dict.fromkeys(names))})
    return om.transform(model, om.Node, lambda node: om.replace(node, name=""))


OTHER_OPERATOR = {"Add": "Sub", "Mul": "Add", "Tanh": "Sigmoid", "Relu": "Abs", "Erf": "Tanh"}
OTHER_OPERATOR |= {"Div": "Mul", "Sigmoid": "Tanh", "Softmax": "LogSoftmax"}
OTHER_ATTRIBUTE = {"Softmax": {"axis": 1}, "LayerNormalization": {"epsilon": 0.5}}
OTHER_ATTRIBUTE |= {"Gemm": {"alpha": 0.5}, "InstanceNormalization": {"epsilon": 0.5}}


def faults(model):
    """For each fault that can be planted, its node's index and a function that plants it."""
    weights = {tensor.name: tensor for tensor in model.graph.initializers}
    reads = [name for node in om.walk(model, om.Node) for name in node.inputs]
    types = {x.name: x.dtype for x in om.infer_shapes(model).graph.value_infos}

    def changed(index, node, **fields):
        return index, lambda: with_node(model, index, om.replace(node, **fields))

    def transposed(index, name):
        return index, lambda: om.set_weights(model, {name: weights[name].numpy().swapaxes(-1, -2)})

    for index, node in enumerate(model.graph.nodes):
        if node.op_type in OTHER_OPERATOR and types.get(node.outputs[0]) == "float32":
            yield changed(index, node, op_type=OTHER_OPERATOR[node.op_type])
        if node.op_type in OTHER_ATTRIBUTE:
            old = {x.name: x.value for x in node.attributes}
            yield changed(index, node, attributes=old | OTHER_ATTRIBUTE[node.op_type])
        for name in node.inputs:
            shape = weights[name].shape if name in weights else ()
            if len(shape) > 1 and shape[-1] == shape[-2] > 1 and reads.count(name) == 1:
                yield transposed(index, name)
