"""numpy kernels: what operators compute, for inputs that are known.

Only what every runtime computes to the same bits is here, since a size may hang on the last
one. A kernel raises `UnknownError` for a case that the specification leaves open.
"""

from onnxmodel.inference.kernels import arithmetic, movement  # noqa: F401  (they register)
from onnxmodel.inference.kernels.registry import KERNELS, Call

__all__ = ["KERNELS", "Call"]
