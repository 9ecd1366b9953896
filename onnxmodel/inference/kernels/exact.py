"""What a kernel asks of its operands, so that every runtime gives its very bits."""

from __future__ import annotations

import numpy as np

from onnxmodel.inference.facts import Array
from onnxmodel.inference.node_site import UnknownError

# Narrower floats are left alone: runtimes compute a chain of them in float32, and round once.
FLOATS = (np.float32, np.float64)


def require_type(array: Array) -> None:
    if array.dtype.kind not in "biu" and array.dtype not in FLOATS:
        raise UnknownError


def is_float(array: Array) -> bool:
    require_type(array)
    return bool(array.dtype.kind == "f")


def require_small_sum(data: Array, magnitudes: Array) -> None:
    """Runtimes add in different orders and widths, which only small whole numbers do not show."""
    most = 2**24 if is_float(data) else min(2**53, np.iinfo(data.dtype).max)
    if (data != np.trunc(data)).any() or not (magnitudes <= most).all():
        raise UnknownError
