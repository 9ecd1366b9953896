"""Python numbers, strings and lists as tensors."""

from __future__ import annotations

import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np

from onnxmodel.builder.tracing.references import AttributeRef
from onnxmodel.errors import BuildError, LossWarning, warn
from onnxmodel.ir.data_types import DataType, facts_of
from onnxmodel.ir.elements import arrays
from onnxmodel.ir.elements.arrays import Array
from onnxmodel.ir.tensor import Tensor

# For each kind of Python literal, the types to try when no other operand decides.
# The keys are numpy's letters, and a mix of kinds counts as the one that comes last here.
PREFERRED = {
    "b": ("bool",),
    "i": ("int64", "int32", "float32"),
    "u": ("uint64",),
    "f": ("float32", "float64"),
    "c": ("complex64",),
    "U": ("string",),
    "S": ("string",),
}
_ATTRIBUTE_KINDS = {"float": "f", "string": "U"}
_LITERALS = (bool, int, float, complex, str, bytes, list, tuple, range, AttributeRef)


def is_literal(operand: Any) -> bool:
    """Whether an operand has no data type of its own, and so takes that of the others."""
    return type(operand) in _LITERALS


def common_kind(literals: Sequence[Any]) -> str:
    """The numpy kind that can hold all of them."""
    kinds = set()
    for literal in literals:
        if isinstance(literal, AttributeRef):
            kinds.add(_ATTRIBUTE_KINDS.get(str(literal.type).removesuffix("s"), "i"))
        elif (array := _array(literal)).size:
            kinds.add(_kind(array))
    return max(kinds, key=list(PREFERRED).index, default="i")


def _array(literal: Any) -> Array:
    """A literal as an array. Where numpy would round an integer, it holds Python's own numbers."""
    try:
        array = np.asarray(literal)
    except (TypeError, ValueError, BuildError):
        array = np.asarray(None)  # which is refused below
    if array.dtype.kind in "biu" or (array.dtype.kind in "fcUS" and not array.ndim):
        return array
    objects = np.array(literal, object) if array.ndim else array
    kinds = {type(item) for item in objects.flat}
    if array.dtype.kind in "US" and all(issubclass(kind, str | bytes) for kind in kinds):
        return array
    if not all(issubclass(kind, numbers.Number | np.bool_ | np.ndarray) for kind in kinds):
        raise BuildError(f"{literal!r:.60} is not a number, a string or a regular list of one kind")
    is_huge = any(isinstance(x, numbers.Integral) and abs(int(x)) > 2**53 for x in objects.flat)
    return objects if is_huge else array


def _kind(array: Array) -> str:
    if array.dtype != object:
        return array.dtype.kind
    if all(isinstance(item, numbers.Integral) for item in array.flat):
        return "u" if array.max() >= 2**63 else "i"
    return "f"


def _narrowed(given: Array, dtype: DataType) -> Array:
    """Python's numbers as an array of numpy's, exactly if `dtype` is an integer."""
    facts = facts_of(dtype)
    try:
        if facts.is_integer and all(item == int(item) for item in given.flat):
            return np.array([*map(int, given.flat)], f"{facts.kind}64").reshape(given.shape)
        return given.astype(np.float64)
    except (OverflowError, TypeError, ValueError):
        return given


def literal_tensor(literal: Any, dtype: DataType | None = None) -> Tensor:
    """A Python value as a tensor, refusing a conversion that would change more than rounding."""
    given = _array(literal)
    dtype = dtype or DataType(PREFERRED[_kind(given)][0])
    is_text = given.dtype.kind in "US"
    if is_text and dtype is DataType.STRING:
        return Tensor.from_numpy(literal)
    if given.dtype == object:
        given = _narrowed(given, dtype)
    tensor = converted(given, dtype, f"{literal!r:.60}")
    # Tiny elements of a table are ordinary rounding, but a lone number is there for its effect.
    is_lone_float = facts_of(dtype).kind == "float" and given.size == 1
    if is_lone_float and given.any() and not tensor.numpy().any():
        warn(f"{literal!r:.60} is too small for {dtype}, and becomes 0", LossWarning)
    return tensor


def converted(given: Any, dtype: DataType, shown: str) -> Tensor:
    """An array of numbers as a tensor of `dtype`, if that changes them by no more than rounding."""
    # In numpy's letters: objects, the kinds of text, and complex numbers.
    refused = "OSUT" if facts_of(dtype).kind == "complex" else "OSUTc"
    if not given.size:
        return Tensor.from_numpy(given, dtype=dtype)
    if dtype.bits and given.dtype.kind not in refused:
        array, lost = arrays.cast(given, dtype)
        if not lost.any():
            return Tensor.from_numpy(array, copy=False)
    raise BuildError(f"{shown} cannot be held by {dtype}; use a type that holds it, or a Cast")


def check_exponent(base: DataType, exponent: Array) -> None:
    """Warn if an integer is raised to a power that gives a fraction."""
    is_number = exponent.dtype.kind in "iuf"
    if facts_of(base).is_integer and is_number and ((exponent < 0) | (exponent % 1 != 0)).any():
        shown = f"{exponent.tolist()!r:.60}"
        warn(f"{base} to the power of {shown} is cut to an integer; add a Cast", LossWarning)
