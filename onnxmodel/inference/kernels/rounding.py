"""Kernels whose results may differ from a runtime's in the last bits. They compute in float64."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable

import numpy as np

from onnxmodel.inference.facts import Array
from onnxmodel.inference.kernels.arithmetic import reduced_axes
from onnxmodel.inference.kernels.registry import Call, Compute
from onnxmodel.inference.node_site import UnknownError

_MOST_PRODUCTS = 2**30
_MOST_ONE_BY_ONE = 2**20

_FUNCTIONS: dict[str, Callable[..., Array]] = {
    "Acos": np.arccos,
    "Acosh": np.arccosh,
    "Add": np.add,
    "Asin": np.arcsin,
    "Asinh": np.arcsinh,
    "Atan": np.arctan,
    "Atanh": np.arctanh,
    "Cos": np.cos,
    "Cosh": np.cosh,
    "Div": np.divide,
    "Exp": np.exp,
    "Log": np.log,
    "Mean": lambda *arrays: functools.reduce(np.add, arrays) / len(arrays),
    "Mul": np.multiply,
    "Neg": np.negative,
    "Pow": np.power,
    "Reciprocal": np.reciprocal,
    "Sigmoid": lambda x: np.exp(-np.logaddexp(0, -x)),
    "Sin": np.sin,
    "Sinh": np.sinh,
    "Softplus": lambda x: np.logaddexp(0, x),
    "Softsign": lambda x: x / (1 + np.abs(x)),
    "Sqrt": np.sqrt,
    "Sub": np.subtract,
    "Tan": np.tan,
    "Tanh": np.tanh,
}
_REDUCERS: dict[str, Callable[[Array, tuple[int, ...]], Array]] = {
    "ReduceL1": lambda x, axes: np.abs(x).sum(axes),
    "ReduceL2": lambda x, axes: np.sqrt(np.square(x).sum(axes)),
    "ReduceMean": lambda x, axes: x.mean(axes),
    "ReduceProd": lambda x, axes: x.prod(axes),
    "ReduceSum": lambda x, axes: x.sum(axes),
    "ReduceSumSquare": lambda x, axes: np.square(x).sum(axes),
}


def _elementwise(call: Call) -> Array:
    if call.site.get("axis") is not None:  # the broadcasting of opsets before 7
        raise UnknownError
    return _FUNCTIONS[call.site.node.op_type](*call.arrays)


def _reduce(call: Call) -> Array:
    data = call.arrays[0]
    axes = reduced_axes(call.site, data.ndim)
    if not axes or not data.size:  # runtimes differ on both
        raise UnknownError
    return _REDUCERS[call.site.node.op_type](data, axes)


def _erf(call: Call) -> Array:
    if call.arrays[0].size > _MOST_ONE_BY_ONE:
        raise UnknownError
    return np.array([*map(math.erf, call.arrays[0].flat)])


def _product(call: Call, a: Array, b: Array) -> Array:
    if math.prod(call.shapes[0]) * a.shape[-1] > _MOST_PRODUCTS:
        raise UnknownError
    return np.asarray(a @ b)


def _gemm(call: Call) -> Array:
    site, (a, b, *rest) = call.site, call.arrays
    if a.ndim < 2:
        raise UnknownError
    a = np.swapaxes(a, -1, -2) if site.get("transA") else a
    product = _product(call, a, b.T if site.get("transB") else b)
    bias = site.get("beta") * rest[0] if site.has(2) else 0
    return np.asarray(site.get("alpha") * product + bias)


def _softmax(call: Call) -> Array:
    data, axis = call.arrays[0], call.site.get("axis")
    axes = axis if call.site.since >= 13 else tuple(range(axis % data.ndim, data.ndim))
    powers = np.exp(data - data.max(axes, keepdims=True))
    return np.asarray(powers / powers.sum(axes, keepdims=True))


ROUNDING: dict[str, Compute] = {
    **dict.fromkeys(_FUNCTIONS, _elementwise),
    **dict.fromkeys(_REDUCERS, _reduce),
    "Cast": lambda call: call.arrays[0],
    "Erf": _erf,
    "Gemm": _gemm,
    "MatMul": lambda call: _product(call, *call.arrays),
    "Softmax": _softmax,
}
