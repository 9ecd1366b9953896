"""The ONNX IR as frozen classes.

Nothing here knows a wire format or opens a file, and numpy is imported only when an
array is asked for.
"""

# Annotations name classes of other modules, so all of them must exist before any is used.
from onnxmodel.ir import model, values

__all__ = ["model", "values"]
