"""Python numbers, strings and lists as tensors."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from onnxmodel.builder.value import AttributeRef, Value
from onnxmodel.errors import BuildError
from onnxmodel.ir import arrays
from onnxmodel.ir.data_types import DataType
from onnxmodel.ir.tensor import Tensor

STEM = "literal"
"""Starts the name of a constant that will take another value's type, once that is known."""

# For each kind of Python literal, the types to try when no other operand decides.
PREFERRED = {
    "b": ("bool",),
    "i": ("int64", "int32", "float32"),
    "u": ("uint64",),
    "f": ("float32", "float64"),
    "c": ("complex64",),
    "U": ("string",),
    "S": ("string",),
}


def is_literal(operand: Any) -> bool:
    """Whether an operand has no data type of its own, and so takes that of the others."""
    return type(operand) in (
        bool,
        int,
        float,
        complex,
        str,
        bytes,
        list,
        tuple,
        range,
        AttributeRef,
    )


def common_kind(literals: Sequence[Any]) -> str:
    """The numpy kind that can hold all of them."""
    kinds = set()
    for literal in literals:
        if isinstance(literal, AttributeRef):
            kinds.add({"f": "f", "i": "i"}.get(str(literal.type)[0], "U"))
        elif (array := _array(literal)).size:
            kinds.add(array.dtype.kind)
    return max(kinds, key=list(PREFERRED).index, default="i")


def _array(literal: Any) -> Any:
    if isinstance(literal, list | tuple) and any(isinstance(item, Value) for item in literal):
        raise BuildError(
            "a list of values is not one input; spread it with *, or join it with Concat"
        )
    try:
        array = np.asarray(literal)
    except ValueError:
        array = np.asarray(None)
    if array.dtype.kind not in PREFERRED:
        raise BuildError(f"{literal!r:.60} is not a number, a string or a regular list of them")
    return array


def literal_tensor(literal: Any, dtype: DataType | None = None) -> Tensor:
    """A Python value as a tensor, refusing a conversion that would change more than rounding."""
    given = _array(literal)
    dtype = dtype or DataType(PREFERRED[given.dtype.kind][0])
    is_text = given.dtype.kind in "US"
    if is_text and dtype is DataType.STRING:
        return Tensor.from_numpy(literal)
    return converted(given, dtype, f"{literal!r:.60}")


def converted(given: Any, dtype: DataType, shown: str) -> Tensor:
    """An array of numbers as a tensor of `dtype`, if that changes them by no more than rounding."""
    refused = "OSUT" if dtype._facts.kind == "complex" else "OSUTc"
    if not given.size:
        return Tensor.from_numpy(given, dtype=dtype)
    if dtype.bits and given.dtype.kind not in refused:
        array, lost = arrays.cast(given, dtype)
        if not lost.any():
            return Tensor.from_numpy(array, copy=False)
    raise BuildError(f"{shown} cannot be held by {dtype}; add a Cast to the other operand")
