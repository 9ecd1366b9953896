"""Running numpy kernels, which say what operators compute for inputs that are known.

The kernels themselves stand in `operator_table`. Inference uses only those that are exact, since a
size may hang on the last bit. A kernel raises `UnknownError` for a case that the specification
leaves open.
"""

from onnxmodel.inference.kernels.evaluation import compute
from onnxmodel.inference.kernels.kernel import ALL, FIRST, NONE, Call, Compute, Kernel

__all__ = ["ALL", "FIRST", "NONE", "Call", "Compute", "Kernel", "compute"]
