"""The values of a tensor as numbers that can be read, where those give the very same bits."""

from __future__ import annotations

import base64
from typing import Any

import numpy as np

from onnxmodel.builder.calling.literals import literal_tensor
from onnxmodel.ir.data_types import DataType
from onnxmodel.ir.elements import storage
from onnxmodel.ir.record import replace
from onnxmodel.ir.tensor import Tensor
from onnxmodel.views.python_code.expressions import Code, float32, listed, literal

_NUMPY = Code(np, "np")
_MOST_NUMBERS = 256
_MOST_AXES = 8
_MOST_PLAIN_BYTES = 64
_OF_LITERALS = DataType.FLOAT, DataType.INT64, DataType.BOOL
_IN_NUMPY = frozenset(
    DataType(name)
    for name in (
        *("bool", "float16", "float32", "float64"),
        *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)),
    )
)


def as_array(tensor: Tensor, *, may_be_literal: bool = False) -> Code | None:
    """An array that holds all of the tensor but its name.

    With `may_be_literal` it is a bare number or list, if the builder gives that the right type.
    """
    if tensor.dtype not in _IN_NUMPY or not _is_ordinary(tensor):
        return None
    array, dtype = tensor.numpy(), literal(str(tensor.dtype))
    if not array.size:
        code = _NUMPY.member("zeros").call(literal([*array.shape]), dtype)
    elif array.size > _MOST_AXES and (array == array.flat[0]).all():
        fill = _numbers(array.flat[0])
        code = _NUMPY.member("full").call(literal([*array.shape]), fill, dtype)
    elif array.size <= _MOST_NUMBERS:
        numbers = _numbers(array)
        if may_be_literal and tensor.dtype in _OF_LITERALS and np.isfinite(array).all():
            return numbers if _holds(literal_tensor(numbers.value), tensor) else None
        code = _NUMPY.member("array").call(numbers, dtype)
    else:
        return None
    return code if _holds(Tensor.from_numpy(code.value, copy=False), tensor) else None


def _is_ordinary(tensor: Tensor) -> bool:
    if storage.value_problem(tensor) or len(tensor.shape) > _MOST_AXES:
        return False
    # An empty tensor can have sizes that numpy refuses.
    return tensor.size > 0 or max(tensor.shape) <= _MOST_NUMBERS // 2


def _holds(made: Tensor, tensor: Tensor) -> bool:
    return replace(made, name=tensor.name) == tensor


def _numbers(array: Any) -> Code:
    if array.ndim:
        return listed(map(_numbers, array))
    return float32(array.item()) if array.dtype == np.float32 else literal(array.item())


def as_bytes(data: bytes) -> Code:
    if len(data) <= _MOST_PLAIN_BYTES:
        return literal(data)
    return Code(data, f'base64.b64decode("{base64.b64encode(data).decode()}")')
