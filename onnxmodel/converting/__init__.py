"""Moving a model to another opset: one node, and one version of its operator, at a time."""

from onnxmodel.converting.models import convert_opset, fit_to_opset

__all__ = ["convert_opset", "fit_to_opset"]
