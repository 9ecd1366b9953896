"""Clip. A bound that is left out is the limit of the type, so it still clips an infinity."""

from __future__ import annotations

import math

import numpy as np

from onnxmodel.converting.migrations.registry import down, for_other_types, up
from onnxmodel.converting.moving_node import Draft, NoFormError
from onnxmodel.ir.data_types import DataType

# The place of each bound, its name as an attribute, and the side that it is on.
_BOUNDS = (1, "min", -1), (2, "max", 1)
_FLOATS = DataType.FLOAT16, DataType.FLOAT, DataType.DOUBLE


def _limit(d: Draft, dtype: DataType, sign: int) -> str:
    return d.key(np.array(sign * np.finfo(dtype.numpy()).max, dtype.numpy()))


@up(11, "Clip")
def bounds_to_inputs(d: Draft) -> None:
    for index, name, _ in _BOUNDS:
        if name in d.attributes:
            d.feed(index, d.like(d.take(name)))
        elif d.known_type() is not DataType.FLOAT:  # the default was the limit of float32
            d.feed(index, d.like(d.get(name)))


@down(12, "Clip")
def limits_of_float16(d: Draft) -> None:
    """Before, onnxruntime clips float16 as float32, and so with the limits of that."""
    for index, _, sign in _BOUNDS:
        if d.known_type() is DataType.FLOAT16 and not d.has(index):
            d.feed(index, _limit(d, DataType.FLOAT16, sign))


@down(11, "Clip")
def bounds_to_attributes(d: Draft) -> None:
    bounds, dtype = {}, d.known_type()
    if dtype is None:
        _clip_of_any_float(d)
        return
    for index, name, sign in _BOUNDS:
        if d.has(index):
            bound = _as_attribute(d, index, sign)
        elif dtype is DataType.DOUBLE:
            bound = None
        else:
            continue
        if bound is None:
            clip_as_max_and_min(d)
            return
        bounds[name] = bound
    d.inputs = d.inputs[:1]
    largest = float(np.finfo(np.float32).max)
    if bounds.get("min", -largest) > (upper := bounds.get("max", largest)):  # the upper one wins
        bounds["min"] = upper
    d.set(**bounds)


def _clip_of_any_float(d: Draft) -> None:
    """A form with no constant of the operands' type, as for a function that serves several."""
    if not (d.has(1) and d.has(2)):
        raise NoFormError(
            "a bound that is left out is the limit of its type, and that type is not known; "
            "give both bounds, or inline the functions that are called with several types"
        )
    x = d.inputs[0]
    for index, _, sign in _BOUNDS:
        bound = d.inputs[index]
        clipped = d.op("Max" if sign < 0 else "Min", x, bound)
        pair = d.op("Concat", d.op("Unsqueeze", x, [0]), d.op("Unsqueeze", clipped, [0]), axis=0)
        as_double = d.op("Reshape", d.cast(bound, DataType.DOUBLE), [1])
        x = d.op("Gather", pair, _is_bound(d, as_double, d.key(np.array([sign * math.inf])), sign))
    d.become("Identity", x)


def _as_attribute(d: Draft, index: int, sign: int) -> float | None:
    """A bound as the float32 that an attribute holds, or `None` if it must stay a value."""
    bound = d.fact(index).constant()
    if bound is None or bound.dtype.kind != "f" or bound.size != 1:
        return None
    number = float(bound.item())
    if math.isnan(number):
        return sign * math.inf
    with np.errstate(over="ignore"):
        return number if np.float32(number).item() == number else None


@for_other_types("Clip")
def clip_as_max_and_min(d: Draft) -> None:
    x, (lower, upper) = d.inputs[0], (_operand(d, index, sign) for index, _, sign in _BOUNDS)
    x = d.op("Max", x, lower) if lower else x
    if upper:
        d.become("Min", x, upper)
    else:
        d.become("Identity", x)


def _operand(d: Draft, index: int, sign: int) -> str:
    """A bound for Max or Min, or `""` if none is needed."""
    dtype = d.known_type()
    if dtype is None or dtype not in _FLOATS:
        return d.inputs[index] if d.has(index) else ""
    if not d.has(index):
        return _limit(d, dtype, sign)
    bound, known = d.inputs[index], d.fact(index).constant()
    if known is not None and not np.isnan(known).any():
        return bound
    # A bound that is NaN clips nothing, but Max and Min would spread it. Opset 8 has no Where.
    endless = d.key(np.array([sign * math.inf], dtype.numpy()))
    bound = d.op("Reshape", bound, [1])
    return d.op(
        "Gather", d.op("Concat", endless, bound, axis=0), _is_bound(d, bound, endless, sign)
    )


def _is_bound(d: Draft, bound: str, endless: str, sign: int) -> str:
    """The index 1 if a bound of shape [1] can clip, and 0 if it is NaN or `endless`."""
    is_inside = d.op("Greater" if sign < 0 else "Less", bound, endless)
    return d.op("Squeeze", d.cast(is_inside, DataType.INT64), [0])
