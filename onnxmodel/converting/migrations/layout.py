"""Operators that move elements, or change only a shape."""

from __future__ import annotations

import math

import numpy as np

from onnxmodel.converting.migrations.axes import MOST_INDICES, count_from_front, from_front, spread
from onnxmodel.converting.migrations.registry import down, up
from onnxmodel.converting.moving_node import MovingNode, NoFormError
from onnxmodel.ir.data_types import DataType
from onnxmodel.ops.special import PAST_THE_END


@down(11, "ArgMax ArgMin Compress Concat Flatten Split")
def axis_from_front(m: MovingNode) -> None:
    count_from_front(m, "axis")


@down(11, "Unsqueeze")
def new_axes_from_front(m: MovingNode) -> None:
    count_from_front(m, "axes", added=len(m.get("axes")))


@up(13, "Squeeze Unsqueeze")
def axes_to_input(m: MovingNode) -> None:
    attribute = m.attributes.get("axes")
    if m.op_type == "Squeeze" and attribute and attribute.value == ():
        m.drop("axes")
    m.to_input("axes", 1)


@down(13, "Squeeze Unsqueeze")
def axes_to_attribute(m: MovingNode) -> None:
    if m.has(1) and not m.array(1, "axes").size:
        raise NoFormError("runtimes differ on what an empty list of axes means")
    m.to_attribute(1, "axes")


@up(13, "Split")
def lengths_to_input(m: MovingNode) -> None:
    m.to_input("split", 1)


@down(13, "Split")
def lengths_to_attribute(m: MovingNode) -> None:
    if not m.has(1) or m.fact(1).constant() is not None:
        m.to_attribute(1, "split")
        return
    start = m.key([0])  # the lengths are computed, so each part becomes a Slice
    for place, out in enumerate(m.outputs):
        end = m.op("Add", start, m.op("Gather", m.inputs[1], [place]))
        if place:
            m.op("Slice", m.inputs[0], start, end, [m.get("axis")], out=out)
        else:
            m.become("Slice", m.inputs[0], start, end, [m.get("axis")])
        start = end


@up(18, "Split")
def count_the_parts(m: MovingNode) -> None:
    if not m.has(1):
        m.set(num_outputs=len(m.outputs))


@down(18, "Split")
def last_part_may_be_shorter(m: MovingNode) -> None:
    count = len(m.outputs)
    m.drop("num_outputs")
    if m.has(1) or count == 1:
        return
    # Each part has the size divided by the count, rounded up, and the last has the rest.
    size = m.size(m.get("axis"))
    if (known := m.fact_of(size).constant()) is None:
        part = m.op("Div", m.op("Add", size, [count - 1]), count)
        rest = m.op("Sub", size, m.op("Mul", part, count - 1))
        m.feed(1, m.op("Concat", *[part] * (count - 1), rest, axis=0))
    elif known.item() % count:
        length = known.item() // count + 1
        m.feed(1, [length] * (count - 1) + [known.item() - length * (count - 1)])


def _zeros_are_copies(m: MovingNode) -> bool:
    """Whether each size for a Reshape that may be 0 is the size of that axis of its input."""
    sizes, old = m.fact(1).values, dict(enumerate(m.fact(0).shape or ()))
    if sizes is None:
        return False
    for axis, size in enumerate(sizes.reshape(-1).tolist()):
        is_never_zero = isinstance(size, int) and size != 0
        is_copy = size is not None and size == old.get(axis)
        if not (is_never_zero or is_copy):
            return False
    return True


@down(14, "Reshape")
def zero_copies_a_size(m: MovingNode) -> None:
    """Before allowzero, a 0 in the shape meant "copy that axis of the input".

    So the input is first given an empty axis wherever the new shape has a 0. Where it has none,
    the added axes have size 1 and change nothing.
    """
    if m.get("allowzero") and not _zeros_are_copies(m):
        if (rank := m.length(m.inputs[1])) is None:
            raise m.refuse("allowzero")
        column = m.op("Reshape", m.inputs[0], [-1] + [1] * (rank - 1))
        is_filled = m.cast(m.op("Slice", m.inputs[1], [1], [PAST_THE_END]), DataType.BOOL)
        signs = m.cast(is_filled, DataType.INT64)
        m.feed(0, m.op("Expand", column, m.op("Concat", [1], signs, axis=0)))
    m.drop("allowzero")


@down(15, "Shape")
def slice_of_the_shape(m: MovingNode) -> None:
    start, end = m.get("start"), m.get("end", PAST_THE_END)
    if (start, end) != (0, PAST_THE_END):
        m.then(lambda made, wanted: m.op("Slice", made, [start], [end], out=wanted))
    m.drop("start", "end")


@up(11, "Pad")
def pads_to_inputs(m: MovingNode) -> None:
    m.to_input("pads", 1)
    value = m.attributes.get("value")
    if value and (value.ref_attr_name or value.value != 0):
        m.feed(2, m.like(m.take("value")))
    m.drop("value")


@down(11, "Pad")
def pads_to_attributes(m: MovingNode) -> None:
    if m.has(2) and m.get("mode") == "constant":
        value = m.array(2, "constant_value").item()
        fits = isinstance(value, float) and (math.isnan(value) or np.float32(value).item() == value)
        if not fits:
            raise NoFormError(f"the attribute for the value cannot hold {value!r}")
        m.set(value=value)
    del m.inputs[2:]
    m.to_attribute(1, "pads")


@down(18, "Pad")
def pads_for_every_axis(m: MovingNode) -> None:
    if not m.has(3):
        return
    axes, rank = m.array(3, "axes").tolist(), m.rank()
    begins = spread(m, axes)
    # The pads list all the begins and then all the ends. A filler serves for both.
    ends = [place if place < rank else place + len(axes) for place in begins]
    m.feed(1, m.op("Gather", m.op("Concat", [0] * rank, m.inputs[1], axis=0), begins + ends))
    m.feed(3, "")


@down(19, "Pad")
def no_wrapping(m: MovingNode) -> None:
    if m.get("mode") == "wrap":
        raise m.refuse("mode")


@down(11, "DepthToSpace")
def channels_first_in_depth(m: MovingNode) -> None:
    """Only the order DCR existed, so for CRD the channels are shuffled into it first."""
    if m.get("mode") == "CRD":
        m.feed(0, _shuffled(m, m.get("blocksize") ** 2))
        m.drop("mode")


def _shuffled(m: MovingNode, cells: int) -> str:
    x, channels = m.inputs[0], m.fact_of(m.size(1)).constant()
    if channels is not None and cells and not channels % cells and channels <= MOST_INDICES:
        order = np.arange(int(channels)).reshape(-1, cells).T.reshape(-1)
        return m.op("Gather", x, order, axis=1)
    # Every size is spelled out, since a -1 or a 0 would go wrong beside an empty axis.
    shape = m.op("Gather", m.op("Shape", x), [0, 1, 2, 3])
    sizes = m.op("Concat", m.op("Div", shape, [1, cells, 1, 1]), [cells], axis=0)
    groups = m.op("Reshape", x, m.op("Gather", sizes, [0, 1, 4, 2, 3]), allowzero=1)
    return m.op("Reshape", m.op("Transpose", groups, perm=[0, 2, 1, 3, 4]), shape, allowzero=1)


@down(28, "SpaceToDepth")
def cells_first_in_depth(m: MovingNode) -> None:
    """Only the order DCR existed, so for CRD the channels of the result are shuffled."""
    if m.choice("mode", "DCR", "CRD") == "CRD":
        channels, cells = m.size(1), m.get("blocksize") ** 2
        firsts = m.folded("Unsqueeze", m.folded("Range", 0, channels, 1), [1])
        places = m.folded("Add", firsts, m.folded("Mul", m.folded("Range", 0, cells, 1), channels))
        order = m.folded("Reshape", places, m.vector(m.folded("Mul", channels, cells)))
        m.then(lambda made, wanted: m.op("Gather", made, order, axis=1, out=wanted))
    m.drop("mode")


@down(14, "GRU LSTM RNN")
def time_first(m: MovingNode) -> None:
    """There was no layout with the batch first, so such a node is wrapped in transposes."""
    if not m.get("layout"):
        return
    m.drop("layout")
    for index in filter(m.has, (0, 5, 6)):  # X, initial_h and initial_c
        m.feed(index, m.op("Transpose", m.inputs[index], perm=[1, 0, 2]))

    def restore(place: int) -> None:
        perm = [1, 0, 2] if place else [2, 0, 1, 3]  # Y has an axis more than the states
        m.then(lambda made, wanted: m.op("Transpose", made, perm=perm, out=wanted), place)

    for place, key in enumerate(m.outputs):
        if key:
            restore(place)


@down(18, "CenterCropPad")
def crop_and_then_pad(m: MovingNode) -> None:
    x, wanted = m.inputs[0], m.cast(m.inputs[1], DataType.INT64)
    axes = [from_front(m, axis) for axis in m.get("axes") or range(m.rank())]
    sizes = m.folded("Gather", m.op("Shape", x), axes)
    kept = m.folded("Min", sizes, wanted)
    starts = m.folded("Div", m.folded("Sub", sizes, kept), 2)
    cropped = m.op("Slice", x, starts, m.folded("Add", starts, kept), axes)
    missing = m.folded("Sub", wanted, kept)
    before = m.folded("Div", missing, 2)
    pads = m.folded("Concat", before, m.folded("Sub", missing, before), axis=0)
    m.become("Pad", cropped, pads, "", axes)
