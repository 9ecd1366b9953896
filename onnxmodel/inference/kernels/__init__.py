"""numpy kernels: what operators compute, for inputs that are known.

Inference uses only what every runtime computes to the same bits, since a size may hang on the
last one. The rest is in `rounding`. A kernel raises `UnknownError` for a case that the
specification leaves open.
"""

from onnxmodel.inference.kernels import arithmetic, movement  # noqa: F401  (they register)
from onnxmodel.inference.kernels.evaluation import can_compute, compute
from onnxmodel.inference.kernels.registry import KERNELS, Call
from onnxmodel.inference.kernels.rounding import ROUNDING

__all__ = ["KERNELS", "ROUNDING", "Call", "can_compute", "compute"]
