"""Inferring shapes and simplifying, by each library.

These peers bring many objects for the collector to scan, which would weigh on the other jobs.
So this module is imported only when its own jobs start.
"""

import onnx
import onnx_ir
import onnx_shape_inference
import onnxscript.optimizer
import onnxsim
import onnxslim

import onnxmodel as om


def infer_ours(path):
    return om.infer_shapes(om.load(path))


def infer_peer(path):
    return onnx_shape_inference.infer_symbolic_shapes(onnx_ir.load(path), warn_on_missing=False)


def simplify_ours(path):
    return om.simplify(om.load(path))


def simplify_onnxslim(path):
    return onnxslim.slim(onnx.load(path))


def simplify_onnxscript(path):
    return onnxscript.optimizer.optimize(onnx_ir.load(path))


def simplify_onnxsim(path):
    return onnxsim.simplify(onnx.load(path))
