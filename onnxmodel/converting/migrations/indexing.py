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
from onnxmodel.converting.moving_node import MovingNode, NoFormError
from onnxmodel.ir.data_types import DataType

_STEPS_SINCE = 10


@up(10, "Slice")
def ranges_to_inputs(m: MovingNode) -> None:
    for index, name in enumerate(("starts", "ends", "axes"), 1):
        m.to_input(name, index)


@down(10, "Slice")
def ranges_to_attributes(m: MovingNode) -> None:
    if m.has(4) and (m.array(4, "steps") != 1).any():
        raise NoFormError("that opset has no steps")
    del m.inputs[4:]
    for index, name in enumerate(("starts", "ends", "axes"), 1):
        m.to_attribute(index, name)


@down(11, "Slice")
def slice_axes_from_front(m: MovingNode) -> None:
    if m.has(3) and may_be_negative(m, 3):
        if (axes := m.fact(3).constant()) is None:
            m.feed(3, m.op("Mod", m.inputs[3], m.like(m.rank(), 3)))
        else:
            m.feed(3, np.array([from_front(m, axis) for axis in axes.tolist()], axes.dtype))


@up(EXPERIMENTS_END, "DynamicSlice")
def dynamic_slice(m: MovingNode) -> None:
    m.become("Slice", *m.inputs)


@down(11, "Gather")
def indices_from_front(m: MovingNode) -> None:
    if not may_be_negative(m, 1):
        return
    size, indices = m.size(from_front(m, m.get("axis"))), m.fact(1).constant()
    length = m.fact_of(size).constant()
    if length == 0:  # so there are no indices, and nothing to divide by
        return
    if indices is not None and length is not None:
        m.feed(1, np.where(indices < 0, indices + length, indices).astype(indices.dtype))
        return
    # A remainder, since opset 7 can neither compare integers nor choose between them.
    shifted = m.op("Add", m.cast(m.inputs[1], DataType.INT64), size)
    m.feed(1, m.op("Sub", shifted, m.op("Mul", m.op("Div", shifted, size), size)))


@up(11, "Scatter")
def scatter_renamed(m: MovingNode) -> None:
    m.op_type = "ScatterElements"


@down(11, "ScatterElements")
def scatter_as_it_was_named(m: MovingNode) -> None:
    indices_from_front(m)
    m.op_type = "Scatter"


@down(18, "ScatterElements ScatterND")
def no_extremes(m: MovingNode) -> None:
    if m.get("reduction") in ("max", "min"):
        raise m.refuse("reduction")


@down(29, "ScatterElements ScatterND")
def no_mean(m: MovingNode) -> None:
    if m.get("reduction") not in ("none", "add", "mul", "max", "min"):
        raise m.refuse("reduction")


@for_other_types("GatherND ScatterND")
def wide_indices(m: MovingNode) -> None:
    m.feed(1, m.cast(m.inputs[1], DataType.INT64))


@down(11, "OneHot")
def classes_from_front(m: MovingNode) -> None:
    if m.get("axis") != -1:
        count_from_front(m, "axis", added=1)
    if may_be_negative(m, 0):
        indices, depth = (m.cast(key, DataType.INT64) for key in m.inputs[:2])
        wraps = m.cast(m.op("Less", indices, 0), DataType.INT64)
        shifted = m.op("Add", indices, m.op("Mul", wraps, m.op("Reshape", depth, [])))
        # What is still negative is out of range, and so is the depth.
        outside = m.op("Where", m.op("Less", shifted, 0), m.op("Reshape", depth, []), shifted)
        m.feed(0, m.cast(outside, m.dtype()))


@up(10, "TopK")
def count_to_input(m: MovingNode) -> None:
    m.feed(1, [m.get("k")])
    m.drop("k")


@down(10, "TopK")
def count_to_attribute(m: MovingNode) -> None:
    m.set(k=m.array(1, "K").item())
    m.feed(1, "")


@down(11, "TopK")
def largest_and_sorted(m: MovingNode) -> None:
    if m.get("axis") != -1:
        count_from_front(m, "axis")
    if not m.get("largest"):
        _smallest_by_sorting(m, m.get("axis"))
    m.drop("largest", "sorted")


def _smallest_by_sorting(m: MovingNode, axis: int) -> None:
    """TopK always gave the largest, so all are sorted and the last ones taken.

    Negating would put a NaN first. The input is reversed, so that ties keep their order.
    """
    count, size = m.inputs[1], m.op("Unsqueeze", m.size(axis), [0])
    last = m.op("Sub", size, [1])

    def backwards(key: str, length: str, out: str = "") -> str:
        """That many elements, from the last on."""
        if m.converter.target >= _STEPS_SINCE:
            return m.op("Slice", key, [-1], m.op("Sub", [-1], length), [axis], [-1], out=out)
        start, taken = m.fact_of(last).constant(), m.fact_of(length).constant()
        if start is None or taken is None or taken.item() > MOST_INDICES:
            raise NoFormError("to find the smallest, that opset needs a fixed axis and a fixed K")
        return m.op("Gather", key, start - np.arange(taken.item()), axis=axis, out=out)

    m.inputs = [backwards(m.inputs[0], size), size]
    m.then(lambda made, wanted: backwards(made, count, wanted))
    m.then(lambda made, wanted: m.op("Sub", last, backwards(made, count), out=wanted), 1)


@down(14, "Trilu")
def triangle_by_mask(m: MovingNode) -> None:
    rows, columns = (m.op("Range", 0, m.size(axis), 1) for axis in (-2, -1))
    offsets = m.op("Sub", columns, m.op("Unsqueeze", rows, [1]))
    diagonal = m.inputs[1] if m.has(1) else 0
    outside = m.op("Less" if m.get("upper") else "Greater", offsets, diagonal)
    m.become("Where", outside, m.like(0), m.inputs[0])


@down(29, "GroupedMatMul")
def multiply_by_every_group(m: MovingNode) -> None:
    """To gather the weights first would copy a whole matrix for each row."""
    x, weights, chosen = m.inputs[:3]
    if m.get("transB"):
        by_row = m.op("Transpose", m.op("MatMul", weights, m.op("Transpose", x)), perm=[2, 0, 1])
    else:
        by_row = m.op("Transpose", m.op("MatMul", x, weights), perm=[1, 0, 2])
    if m.has(3):
        by_row = m.op("Add", by_row, m.inputs[3])
    rows, groups = m.size(0), m.size(0, 1)
    firsts = m.op("Unsqueeze", m.op("Mul", m.op("Range", 0, rows, 1), groups), [1])
    places = m.op("Add", m.cast(chosen, DataType.INT64), firsts)
    shape = m.vector(m.folded("Mul", rows, groups), m.size_of(by_row, 2))
    m.become("Gather", m.op("Reshape", by_row, shape, allowzero=1), places)
