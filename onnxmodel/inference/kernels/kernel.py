"""What a kernel is, and what it is given."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from onnxmodel.inference.facts import Array
from onnxmodel.inference.node_site import Site


class Call(NamedTuple):
    """A node whose shapes have been worked out.

    Attributes:
        arrays: The inputs, with `None` for those that are left out or only looked at.
        shapes: Those of the outputs.
        dtype: That of the first output.
    """

    site: Site
    arrays: list[Any]
    shapes: list[tuple[int, ...]]
    dtype: np.dtype[Any]


Compute: TypeAlias = Callable[[Call], "Array | list[Array]"]


class Kernel(NamedTuple):
    """How to compute an operator.

    Attributes:
        reads: The inputs whose elements it needs as arrays.
        moves: Those of them whose elements it only moves, so that they may be symbolic.
    """

    compute: Compute
    reads: slice
    moves: slice


ALL, FIRST, NONE = slice(None), slice(1), slice(0)
