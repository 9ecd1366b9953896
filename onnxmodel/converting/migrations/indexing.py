"""Operators that pick or place elements."""

from __future__ import annotations

import numpy as np

from onnxmodel.converting.migrations.axes import (
    MOST_INDICES,
    count_from_front,
    from_front,
    may_be_negative,
)
from onnxmodel.converting.migrations.registry import EXPERIMENTS_END, down, for_other_types, up
from onnxmodel.converting.moving_node import Draft, NoFormError
from onnxmodel.ir.data_types import DataType

_STEPS_SINCE = 10


@up(10, "Slice")
def ranges_to_inputs(d: Draft) -> None:
    for index, name in enumerate(("starts", "ends", "axes"), 1):
        d.to_input(name, index)


@down(10, "Slice")
def ranges_to_attributes(d: Draft) -> None:
    if d.has(4) and (d.array(4, "steps") != 1).any():
        raise NoFormError("that opset has no steps")
    del d.inputs[4:]
    for index, name in enumerate(("starts", "ends", "axes"), 1):
        d.to_attribute(index, name)


@down(11, "Slice")
def slice_axes_from_front(d: Draft) -> None:
    if d.has(3) and may_be_negative(d, 3):
        if (axes := d.fact(3).constant()) is None:
            d.feed(3, d.op("Mod", d.inputs[3], d.like(d.rank(), 3)))
        else:
            d.feed(3, np.array([from_front(d, axis) for axis in axes.tolist()], axes.dtype))


@up(EXPERIMENTS_END, "DynamicSlice")
def dynamic_slice(d: Draft) -> None:
    d.become("Slice", *d.inputs)


@down(11, "Gather")
def indices_from_front(d: Draft) -> None:
    if not may_be_negative(d, 1):
        return
    size, indices = d.size(from_front(d, d.get("axis"))), d.fact(1).constant()
    if indices is not None and (length := d.fact_of(size).constant()) is not None:
        d.feed(1, np.where(indices < 0, indices + length, indices).astype(indices.dtype))
        return
    # A remainder, since opset 7 can neither compare integers nor choose between them.
    shifted = d.op("Add", d.cast(d.inputs[1], DataType.INT64), size)
    d.feed(1, d.op("Sub", shifted, d.op("Mul", d.op("Div", shifted, size), size)))


@up(11, "Scatter")
def scatter_renamed(d: Draft) -> None:
    d.op_type = "ScatterElements"


@down(11, "ScatterElements")
def scatter_as_it_was_named(d: Draft) -> None:
    indices_from_front(d)
    d.op_type = "Scatter"


@down(18, "ScatterElements ScatterND")
def no_extremes(d: Draft) -> None:
    if d.get("reduction") in ("max", "min"):
        raise d.refuse("reduction")


@down(29, "ScatterElements ScatterND")
def no_mean(d: Draft) -> None:
    if d.get("reduction") not in ("none", "add", "mul", "max", "min"):
        raise d.refuse("reduction")


@for_other_types("GatherND ScatterND")
def wide_indices(d: Draft) -> None:
    d.feed(1, d.cast(d.inputs[1], DataType.INT64))


@down(11, "OneHot")
def classes_from_front(d: Draft) -> None:
    if d.get("axis") != -1:
        count_from_front(d, "axis", added=1)
    if may_be_negative(d, 0):
        indices, depth = (d.cast(key, DataType.INT64) for key in d.inputs[:2])
        wraps = d.cast(d.op("Less", indices, 0), DataType.INT64)
        shifted = d.op("Add", indices, d.op("Mul", wraps, d.op("Reshape", depth, [])))
        # What is still negative is out of range, and so is the depth.
        outside = d.op("Where", d.op("Less", shifted, 0), d.op("Reshape", depth, []), shifted)
        d.feed(0, d.cast(outside, d.dtype()))


@up(10, "TopK")
def count_to_input(d: Draft) -> None:
    d.feed(1, [d.get("k")])
    d.drop("k")


@down(10, "TopK")
def count_to_attribute(d: Draft) -> None:
    d.set(k=d.array(1, "K").item())
    d.feed(1, "")


@down(11, "TopK")
def largest_and_sorted(d: Draft) -> None:
    if d.get("axis") != -1:
        count_from_front(d, "axis")
    if not d.get("largest"):
        _smallest_by_sorting(d, d.get("axis"))
    d.drop("largest", "sorted")


def _smallest_by_sorting(d: Draft, axis: int) -> None:
    """TopK always gave the largest, so all are sorted and the last ones taken.

    Negating would put a NaN first. The input is reversed, so that ties keep their order.
    """
    count, size = d.inputs[1], d.op("Unsqueeze", d.size(axis), [0])
    last = d.op("Sub", size, [1])

    def backwards(key: str, length: str, out: str = "") -> str:
        """That many elements, from the last on."""
        if d.converter.target >= _STEPS_SINCE:
            return d.op("Slice", key, [-1], d.op("Sub", [-1], length), [axis], [-1], out=out)
        start, taken = d.fact_of(last).constant(), d.fact_of(length).constant()
        if start is None or taken is None or taken.item() > MOST_INDICES:
            raise NoFormError("to find the smallest, that opset needs a fixed axis and a fixed K")
        return d.op("Gather", key, start - np.arange(taken.item()), axis=axis, out=out)

    d.inputs = [backwards(d.inputs[0], size), size]
    d.then(lambda made, wanted: backwards(made, count, wanted))
    d.then(lambda made, wanted: d.op("Sub", last, backwards(made, count), out=wanted), 1)


@down(14, "Trilu")
def triangle_by_mask(d: Draft) -> None:
    rows, columns = (d.op("Range", 0, d.size(axis), 1) for axis in (-2, -1))
    offsets = d.op("Sub", columns, d.op("Unsqueeze", rows, [1]))
    diagonal = d.inputs[1] if d.has(1) else 0
    outside = d.op("Less" if d.get("upper") else "Greater", offsets, diagonal)
    d.become("Where", outside, d.like(0), d.inputs[0])
