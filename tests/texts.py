"""Small models, written in ONNX's text syntax and parsed by onnx."""

import numpy as np
import onnx

import onnxmodel as om


def parse(text, opset=18, **arrays):
    """`FUNCTION` starts a function of the domain `local`. The arrays become initializers."""
    imports = f'opset_import: ["": {opset}' + (', "local": 1]' if "local." in text else "]")
    text = text.replace("FUNCTION", f'<domain: "local", {imports}>')
    model = om.from_proto(onnx.parser.parse_model(f"<ir_version: 10, {imports}>\n{text}"))
    tensors = [om.Tensor.from_numpy(array, name) for name, array in arrays.items()]
    graph = om.replace(model.graph, initializers=[*model.graph.initializers, *tensors])
    return om.replace(model, graph=graph)


def noise(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype(np.float32)
