"""Clip. A bound that is left out is the limit of the type, so it still clips an infinity."""

from __future__ import annotations

import math

import numpy as np

from onnxmodel.converting.migrations.registry import down, for_other_types, up
from onnxmodel.converting.moving_node import MovingNode, NoFormError
from onnxmodel.ir.data_types import DataType

# The place of each bound, its name as an attribute, and the side that it is on.
_BOUNDS = (1, "min", -1), (2, "max", 1)
_FLOATS = DataType.FLOAT16, DataType.FLOAT, DataType.DOUBLE


def _limit(m: MovingNode, dtype: DataType, sign: int) -> str:
    return m.key(np.array(sign * np.finfo(dtype.numpy()).max, dtype.numpy()))


@up(11, "Clip")
def bounds_to_inputs(m: MovingNode) -> None:
    for index, name, _ in _BOUNDS:
        if name in m.attributes:
            m.feed(index, m.like(m.take(name)))
        elif m.known_type() is not DataType.FLOAT:  # the default was the limit of float32
            m.feed(index, m.like(m.get(name)))


@down(12, "Clip")
def limits_of_float16(m: MovingNode) -> None:
    """Before, onnxruntime clips float16 as float32, and so with the limits of that."""
    for index, _, sign in _BOUNDS:
        if m.known_type() is DataType.FLOAT16 and not m.has(index):
            m.feed(index, _limit(m, DataType.FLOAT16, sign))


@down(11, "Clip")
def bounds_to_attributes(m: MovingNode) -> None:
    bounds, dtype = {}, m.known_type()
    if dtype is None:
        _clip_of_any_float(m)
        return
    for index, name, sign in _BOUNDS:
        if m.has(index):
            bound = _as_attribute(m, index, sign)
        elif dtype is DataType.DOUBLE:  # the attribute's default would be the limit of float32
            bound = None
        else:
            continue
        if bound is None:
            clip_as_max_and_min(m)
            return
        bounds[name] = bound
    m.inputs = m.inputs[:1]
    largest = float(np.finfo(np.float32).max)
    if bounds.get("min", -largest) > (upper := bounds.get("max", largest)):  # the upper one wins
        bounds["min"] = upper
    m.set(**bounds)


def _clip_of_any_float(m: MovingNode) -> None:
    """A form with no constant of the operands' type, as for a function that serves several."""
    if not (m.has(1) and m.has(2)):
        raise NoFormError(
            "a bound that is left out is the limit of its type, and that type is not known; "
            "give both bounds, or inline the functions that are called with several types"
        )
    x = m.inputs[0]
    for index, _, sign in _BOUNDS:
        bound = m.inputs[index]
        clipped = m.op("Max" if sign < 0 else "Min", x, bound)
        # A bound that is NaN clips nothing, so a Gather picks between the two results.
        pair = m.op("Concat", m.op("Unsqueeze", x, [0]), m.op("Unsqueeze", clipped, [0]), axis=0)
        as_double = m.op("Reshape", m.cast(bound, DataType.DOUBLE), [1])
        x = m.op("Gather", pair, _is_bound(m, as_double, m.key(np.array([sign * math.inf])), sign))
    m.become("Identity", x)


def _as_attribute(m: MovingNode, index: int, sign: int) -> float | None:
    """A bound as the float32 that an attribute holds, or `None` if it must stay a value."""
    bound = m.fact(index).constant()
    if bound is None or bound.dtype.kind != "f" or bound.size != 1:
        return None
    number = float(bound.item())
    if math.isnan(number):
        return sign * math.inf
    with np.errstate(over="ignore"):
        return number if np.float32(number).item() == number else None


@for_other_types("Clip")
def clip_as_max_and_min(m: MovingNode) -> None:
    x, (lower, upper) = m.inputs[0], (_operand(m, index, sign) for index, _, sign in _BOUNDS)
    x = m.op("Max", x, lower) if lower else x
    if upper:
        m.become("Min", x, upper)
    else:
        m.become("Identity", x)


def _operand(m: MovingNode, index: int, sign: int) -> str:
    """A bound for Max or Min, or `""` if none is needed."""
    dtype = m.known_type()
    if dtype is None or dtype not in _FLOATS:
        return m.inputs[index] if m.has(index) else ""
    if not m.has(index):
        return _limit(m, dtype, sign)
    bound, known = m.inputs[index], m.fact(index).constant()
    if known is not None and not np.isnan(known).any():
        return bound
    # A bound that is NaN clips nothing, but Max and Min would spread it. Opset 8 has no Where.
    endless = m.key(np.array([sign * math.inf], dtype.numpy()))
    bound = m.op("Reshape", bound, [1])
    pair = m.op("Concat", endless, bound, axis=0)
    return m.op("Gather", pair, _is_bound(m, bound, endless, sign))


def _is_bound(m: MovingNode, bound: str, endless: str, sign: int) -> str:
    """The index 1 if a bound of shape [1] can clip, and 0 if it is NaN or `endless`."""
    is_inside = m.op("Greater" if sign < 0 else "Less", bound, endless)
    return m.op("Squeeze", m.cast(is_inside, DataType.INT64), [0])
