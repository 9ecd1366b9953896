"""Kernels that compute with plain numbers."""

from __future__ import annotations

import functools
from collections.abc import Callable

import numpy as np

from onnxmodel.inference.facts import Array
from onnxmodel.inference.kernels.registry import FIRST, Call, kernel
from onnxmodel.inference.node_site import Site, UnknownError, axes_in

# Narrower floats are left alone: runtimes compute a chain of them in float32, and round once.
_EXACT_FLOATS = (np.float32, np.float64)


def _require_exact_type(array: Array) -> None:
    if array.dtype.kind not in "biu" and array.dtype not in _EXACT_FLOATS:
        raise UnknownError


def _is_float(array: Array) -> bool:
    _require_exact_type(array)
    return bool(array.dtype.kind == "f")


def _divide(a: Array, b: Array) -> Array:
    if _is_float(a):
        return np.asarray(a / b)
    return np.asarray((a - _remainder(a, b)) // b)  # toward zero, where numpy rounds down


def _remainder(a: Array, b: Array) -> Array:
    if not _is_float(a) and not b.all():
        raise UnknownError
    return np.asarray(np.fmod(a, b))


def _power(base: Array, exponent: Array) -> Array:
    """Only whole results, which any `pow` gets right."""
    result = np.power(base.astype(np.float64), exponent.astype(np.float64))
    operands = np.concatenate([x.astype(np.float64).reshape(-1) for x in (base, exponent, result)])
    if not ((operands == np.round(operands)) & (np.abs(operands) <= 2**24)).all():
        raise UnknownError
    return np.asarray(result)


def _extreme(pick: Callable[[Array, Array], Array]) -> Callable[..., Array]:
    def of_all(*arrays: Array) -> Array:
        if any((array != array).any() for array in arrays):  # runtimes differ on NaN
            raise UnknownError
        return functools.reduce(pick, arrays)

    return of_all


_FUNCTIONS: dict[str, Callable[..., Array]] = {
    "Abs": np.abs,
    "Add": np.add,
    "And": np.logical_and,
    "BitwiseAnd": np.bitwise_and,
    "BitwiseNot": np.invert,
    "BitwiseOr": np.bitwise_or,
    "BitwiseXor": np.bitwise_xor,
    "Ceil": np.ceil,
    "Div": _divide,
    "Equal": np.equal,
    "Floor": np.floor,
    "Greater": np.greater,
    "GreaterOrEqual": np.greater_equal,
    "Less": np.less,
    "LessOrEqual": np.less_equal,
    "Max": _extreme(np.maximum),
    "Min": _extreme(np.minimum),
    "Mul": np.multiply,
    "Neg": np.negative,
    "Not": np.logical_not,
    "Or": np.logical_or,
    "Pow": _power,
    "Reciprocal": np.reciprocal,
    "Relu": lambda x: _extreme(np.maximum)(x, np.zeros_like(x)),
    "Round": np.rint,
    "Sign": np.sign,
    "Sqrt": np.sqrt,
    "Sub": np.subtract,
    "Sum": lambda *arrays: functools.reduce(np.add, arrays),
    "Xor": np.logical_xor,
}


@kernel(" ".join(_FUNCTIONS))
def _elementwise(call: Call) -> Array:
    _require_exact_type(call.arrays[0])
    if call.site.get("axis") is not None:  # the broadcasting of opsets before 7
        raise UnknownError
    return _FUNCTIONS[call.site.node.op_type](*call.arrays)


@kernel("Mod")
def _mod(call: Call) -> Array:
    a, b = call.arrays
    truncated = _remainder(a, b)
    if not call.site.get("fmod"):
        return np.asarray(np.mod(a, b))
    largest = max(np.abs(x.astype(np.float64)).max(initial=0) for x in (a, b))
    if not _is_float(a) and largest >= 2**53:
        raise UnknownError  # onnxruntime takes these through float64
    return truncated


@kernel("Clip")
def _clip(call: Call) -> Array:
    data, (least, most) = call.arrays[0], (*call.arrays[1:], None, None)[:2]
    # A bound that is left out is the limit of the type, which still clips an infinity.
    limits = np.finfo(data.dtype) if _is_float(data) else np.iinfo(data.dtype)
    for bound, name, pick in ((least, "min", np.maximum), (most, "max", np.minimum)):
        limit = call.site.get(name, getattr(limits, name)) if bound is None else bound.reshape(())
        data = _extreme(pick)(data, np.asarray(limit, data.dtype))
    return np.asarray(data)


@kernel("Cast CastLike", FIRST)
def _cast(call: Call) -> Array:
    data: Array = call.arrays[0]
    if data.dtype.kind not in "biuf" or call.dtype.kind not in "biuf":
        raise UnknownError
    if data.dtype.kind == "f" and call.dtype.kind in "iu":
        limits, whole = np.iinfo(call.dtype), np.trunc(data.astype(np.float64))
        if not ((whole >= limits.min) & (whole < limits.max + 1)).all():  # undefined out there
            raise UnknownError
    result = data.astype(call.dtype)
    if call.dtype.kind == "f" and call.dtype not in _EXACT_FLOATS and (result != data).any():
        raise UnknownError  # onnxruntime may skip a rounding to a narrow float
    return result


def reduced_axes(site: Site, rank: int) -> tuple[int, ...]:
    axes = site.numbers(1, "axes")
    if not axes and not site.get("noop_with_empty_axes"):
        return tuple(range(rank))
    return tuple(set(axes_in(axes or (), rank)))


_REDUCERS = {"ReduceSum": np.add, "ReduceProd": np.multiply}
_REDUCERS |= {"ReduceMax": np.maximum, "ReduceMin": np.minimum}  # type: ignore[dict-item]


@kernel(" ".join(_REDUCERS), FIRST)
def _reduce(call: Call) -> Array:
    data, reducer = call.arrays[0], _REDUCERS[call.site.node.op_type]
    axes = reduced_axes(call.site, data.ndim)
    result = reducer.reduce(data, axes)
    if reducer in (np.add, np.multiply):
        _check_exact(data, reducer.reduce(np.abs(data.astype(np.float64)), axes))
    elif (data != data).any():
        raise UnknownError
    return np.reshape(result, call.shapes[0])


def _check_exact(data: Array, magnitudes: Array) -> None:
    """Runtimes add in different orders and widths, which only small whole numbers do not show."""
    most = 2**24 if _is_float(data) else min(2**53, np.iinfo(data.dtype).max)
    if (data != np.trunc(data)).any() or not (magnitudes <= most).all():
        raise UnknownError


@kernel("CumSum")
def _cumulative_sum(call: Call) -> Array:
    data, axis = call.arrays[0], int(call.arrays[1].reshape(()))
    _check_exact(data, np.abs(data.astype(np.float64)).sum(axis))
    flipped = (axis,) if call.site.get("reverse") else ()
    sums = np.flip(np.cumsum(np.flip(data, flipped), axis), flipped)
    return sums - data if call.site.get("exclusive") else sums


@kernel("Range")
def _range(call: Call) -> Array:
    start, _, step = (array.reshape(()) for array in call.arrays)
    result: Array = start + step * np.arange(call.shapes[0][0], dtype=call.dtype)
    if _is_float(start):  # onnxruntime adds the step up, and so gathers rounding
        _check_exact(np.array([start, step]), np.abs(result))
    return result
