"""Operators that make up their elements: ranges, windows, grids and random draws."""

from __future__ import annotations

import math

import numpy as np

from onnxmodel.converting.migrations.registry import down
from onnxmodel.converting.moving_node import MovingNode, NoFormError
from onnxmodel.ir.data_types import DataType
from onnxmodel.ir.tensor import Tensor

# A window is the sum of `a[k] * cos(k * angle)`.
_WINDOWS = {
    "HannWindow": (0.5, -0.5),
    "HammingWindow": (25 / 46, -21 / 46),
    "BlackmanWindow": (0.42, -0.5, 0.08),
}


@down(27, "Range")
def halves_as_float32(m: MovingNode) -> None:
    """The stash type matters only for the two types of 16 bits, which came with it."""
    if m.known_type() in (DataType.FLOAT16, DataType.BFLOAT16):
        if m.get("stash_type") != DataType.FLOAT:
            raise m.refuse("stash_type")
        wide = m.op("Range", *(m.cast(key, DataType.FLOAT) for key in m.inputs))
        m.end_with(m.cast_like(wide))
    m.drop("stash_type")


@down(11, "Range")
def range_by_nonzero(m: MovingNode) -> None:
    """The places of the elements in a vector of ones count from 0."""
    start, limit, delta = m.inputs
    span = m.op("Sub", m.cast(limit, DataType.DOUBLE), m.cast(start, DataType.DOUBLE))
    steps = m.op("Div", span, m.cast(delta, DataType.DOUBLE))
    whole = m.cast(steps, DataType.INT64)
    has_rest = m.op("Greater", steps, m.cast(whole, DataType.DOUBLE))
    count = m.folded("Max", m.op("Add", whole, m.cast(has_rest, DataType.INT64)), 0)
    ones = m.op("ConstantOfShape", m.vector(count), value=Tensor.from_numpy(np.ones(1, bool)))
    places = m.op("Reshape", m.op("Squeeze", m.op("NonZero", ones), [0]), m.vector(count))
    m.become("Add", m.op("Mul", m.cast_like(places), delta), start)


@down(17, " ".join(_WINDOWS))
def window(m: MovingNode) -> None:
    def number(value: float) -> str:
        return m.key(np.array(value, np.float32))

    period = m.cast(m.inputs[0], DataType.FLOAT)
    if not m.get("periodic"):
        period = m.op("Sub", period, number(1))
    places = m.op("Range", 0, m.cast(m.inputs[0], DataType.INT64), 1)
    turns = m.op("Div", m.cast(places, DataType.FLOAT), period)
    total, *heights = map(number, _WINDOWS[m.op_type])
    for order, height in enumerate(heights, 1):
        wave = m.op("Cos", m.op("Mul", turns, number(order * math.tau)))
        total = m.op("Add", total, m.op("Mul", wave, height))
    m.become("Cast", total, to=m.get("output_datatype"))


@down(20, "AffineGrid")
def affine_grid(m: MovingNode) -> None:
    """Each column of theta is multiplied by the coordinates along one axis, the last axis first."""
    length, shape = m.length(m.inputs[1]), m.fact(0).shape
    axes: object = None
    if length:  # the sizes begin with the batch and the channels
        axes = length - 2
    elif shape and len(shape) == 3:  # theta has a row for each axis
        axes = shape[1]
    if not isinstance(axes, int):
        raise NoFormError("it is not known whether its grid has two axes or three")
    theta = m.op("Unsqueeze", m.cast(m.inputs[0], m.wide_type()), [*range(1, axes + 1)])
    grid = m.op("Gather", theta, axes, axis=axes + 2)
    for column in range(axes):
        size = m.folded("Gather", m.inputs[1], axes + 1 - column)
        along = m.op("Unsqueeze", _coordinates(m, size), [*range(1, column + 2)])
        grid = m.op("Add", grid, m.op("Mul", along, m.op("Gather", theta, column, axis=axes + 2)))
    m.end_with(m.cast_like(grid))


def _coordinates(m: MovingNode, size: str) -> str:
    """The centers of the pixels along an axis that goes from -1 to 1."""
    dtype = m.wide_type()
    one = m.key(np.ones((), dtype.numpy()))
    # They are measured from the far end, where onnxruntime puts a lone corner pixel.
    last = m.folded("Sub", size, 1)
    places, width = m.cast(m.op("Range", last, -1, -1), dtype), size
    doubled = m.op("Add", places, places)
    if m.get("align_corners"):
        width = m.folded("Max", last, 1)
    else:
        doubled = m.op("Add", doubled, one)
    return m.op("Sub", one, m.op("Div", doubled, m.cast(width, dtype)))


@down(15, "Bernoulli")
def bernoulli(m: MovingNode) -> None:
    chances = m.cast(m.inputs[0], m.wide_type())
    seed = {} if m.get("seed") is None else {"seed": m.get("seed")}
    is_one = m.op("Less", m.op("RandomUniformLike", chances, **seed), chances)
    m.become("Cast", is_one, to=m.get("dtype") or int(m.dtype()))
