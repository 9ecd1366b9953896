"""`Value.transpose` and `Value.reshape`, with numpy's meaning."""

from __future__ import annotations

import numbers
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from onnxmodel.errors import BuildError
from onnxmodel.ir.elements.transposing import warn_if_meant_as_swap

if TYPE_CHECKING:
    from onnxmodel.builder.value import Value

_ZERO_SIZES_SINCE = 14


def _listed(arguments: Sequence[Any]) -> list[Any]:
    """`f(1, 2)` and `f([1, 2])` are the same."""
    if len(arguments) == 1 and isinstance(arguments[0], list | tuple | range | np.ndarray):
        return list(arguments[0])
    return list(arguments)


def transposed(value: Value, arguments: Sequence[Any]) -> Value:
    axes, shape = _listed(arguments), value._fact.shape
    if not axes:
        return value._apply("Transpose", value)
    rank = len(axes) if shape is None else len(shape)
    numbered = [int(x) for x in axes if isinstance(x, numbers.Integral)]
    fitting = [x % rank for x in numbered if -rank <= x < rank]
    if len(axes) != rank or sorted(fitting) != list(range(rank)):
        hint = "; to swap two, list the others too" if len(axes) == 2 < rank else ""
        raise BuildError(f"{axes} is not an order of the {rank} axes of {value!r}{hint}")
    warn_if_meant_as_swap(arguments, fitting)
    return value._apply("Transpose", value, perm=fitting)


def reshaped(value: Value, arguments: Sequence[Any]) -> Value:
    sizes = _listed(arguments)
    if len(sizes) == 1 and hasattr(sizes[0], "_fact"):  # a whole shape, or its one size
        return value._apply("Reshape", value, shape=sizes[0])
    if not any(isinstance(size, numbers.Integral) and size == 0 for size in sizes):
        return value._apply("Reshape", value, shape=sizes)
    if value.builder.opset < _ZERO_SIZES_SINCE:
        raise BuildError("a size of 0 needs opset 14; to copy a size instead, use op.Reshape")
    return value._apply("Reshape", value, shape=sizes, allowzero=1)
