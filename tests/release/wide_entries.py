"""Tensors whose entries are wider than their type, which release 1fb1451 wrote as they stood."""

import sys

import onnxmodel as om


def model():
    tensors = [
        om.Tensor("bool", [2], raw_data=b"\xff\x00"),
        om.Tensor("int8", [2], int32_data=[200, -300]),
        om.Tensor("uint8", [40], int32_data=range(-20, 20)),
        om.Tensor("float16", [1], int32_data=[-16384]),
        om.Tensor("float8e4m3fn", [1], int32_data=[-72]),
        om.Tensor("uint32", [1], uint64_data=[2**64 - 1]),
        om.Tensor("int4", [3], int32_data=[1000, -100]),
        om.Tensor("uint4", [1], raw_data=b"\xff"),
    ]
    constant = om.Node("Constant", [], ["y"], {"value": tensors[1]})
    weights = [om.replace(tensor, name=f"w{index}") for index, tensor in enumerate(tensors)]
    graph = om.Graph([constant], "g", initializers=weights)
    return om.Model(graph, opset_imports={"": 21}, ir_version=10)


if __name__ == "__main__":
    om.save(model(), sys.argv[1])
