"""Operators that move elements, or change only a shape."""

from __future__ import annotations

import math

import numpy as np

from onnxmodel.converting.migrations.axes import MOST_INDICES, count_from_front, spread
from onnxmodel.converting.migrations.registry import down, up
from onnxmodel.converting.moving_node import Draft, NoFormError
from onnxmodel.ir.data_types import DataType
from onnxmodel.ops.special import PAST_THE_END


@down(11, "ArgMax ArgMin Compress Concat Flatten Split")
def axis_from_front(d: Draft) -> None:
    count_from_front(d, "axis")


@down(11, "Unsqueeze")
def new_axes_from_front(d: Draft) -> None:
    count_from_front(d, "axes", added=len(d.get("axes")))


@up(13, "Squeeze Unsqueeze")
def axes_to_input(d: Draft) -> None:
    attribute = d.attributes.get("axes")
    if d.op_type == "Squeeze" and attribute and attribute.value == ():
        d.drop("axes")
    d.to_input("axes", 1)


@down(13, "Squeeze Unsqueeze")
def axes_to_attribute(d: Draft) -> None:
    if d.has(1) and not d.array(1, "axes").size:
        raise NoFormError("runtimes differ on what an empty list of axes means")
    d.to_attribute(1, "axes")


@up(13, "Split")
def lengths_to_input(d: Draft) -> None:
    d.to_input("split", 1)


@down(13, "Split")
def lengths_to_attribute(d: Draft) -> None:
    if not d.has(1) or d.fact(1).constant() is not None:
        d.to_attribute(1, "split")
        return
    start = d.key([0])  # the lengths are computed, so each part becomes a Slice
    for place, out in enumerate(d.outputs):
        end = d.op("Add", start, d.op("Gather", d.inputs[1], [place]))
        if place:
            d.op("Slice", d.inputs[0], start, end, [d.get("axis")], out=out)
        else:
            d.become("Slice", d.inputs[0], start, end, [d.get("axis")])
        start = end


@up(18, "Split")
def count_the_parts(d: Draft) -> None:
    if not d.has(1):
        d.set(num_outputs=len(d.outputs))


@down(18, "Split")
def last_part_may_be_shorter(d: Draft) -> None:
    count = len(d.outputs)
    d.drop("num_outputs")
    if d.has(1) or count == 1:
        return
    # Each part has the size divided by the count, rounded up, and the last has the rest.
    size = d.size(d.get("axis"))
    if (known := d.fact_of(size).constant()) is None:
        part = d.op("Div", d.op("Add", size, [count - 1]), count)
        rest = d.op("Sub", size, d.op("Mul", part, count - 1))
        d.feed(1, d.op("Concat", *[part] * (count - 1), rest, axis=0))
    elif known.item() % count:
        length = known.item() // count + 1
        d.feed(1, [length] * (count - 1) + [known.item() - length * (count - 1)])


def _zeros_are_copies(d: Draft) -> bool:
    """Whether each size for a Reshape that may be 0 is the size of that axis of its input."""
    sizes, old = d.fact(1).values, dict(enumerate(d.fact(0).shape or ()))
    return sizes is not None and all(
        (isinstance(size, int) and size != 0) or (size is not None and size == old.get(axis))
        for axis, size in enumerate(sizes.reshape(-1).tolist())
    )


@down(14, "Reshape")
def zero_copies_a_size(d: Draft) -> None:
    """Before allowzero, a 0 in the shape meant "copy that axis of the input".

    So the input is first given an empty axis wherever the new shape has a 0. Where it has none,
    the added axes have size 1 and change nothing.
    """
    if d.get("allowzero") and not _zeros_are_copies(d):
        if (rank := d.length(d.inputs[1])) is None:
            raise d.refuse("allowzero")
        column = d.op("Reshape", d.inputs[0], [-1] + [1] * (rank - 1))
        is_filled = d.cast(d.op("Slice", d.inputs[1], [1], [PAST_THE_END]), DataType.BOOL)
        signs = d.cast(is_filled, DataType.INT64)
        d.feed(0, d.op("Expand", column, d.op("Concat", [1], signs, axis=0)))
    d.drop("allowzero")


@down(15, "Shape")
def slice_of_the_shape(d: Draft) -> None:
    start, end = d.get("start"), d.get("end", PAST_THE_END)
    if (start, end) != (0, PAST_THE_END):
        d.then(lambda made, wanted: d.op("Slice", made, [start], [end], out=wanted))
    d.drop("start", "end")


@up(11, "Pad")
def pads_to_inputs(d: Draft) -> None:
    d.to_input("pads", 1)
    value = d.attributes.get("value")
    if value and (value.ref_attr_name or value.value != 0):
        d.feed(2, d.like(d.take("value")))
    d.drop("value")


@down(11, "Pad")
def pads_to_attributes(d: Draft) -> None:
    if d.has(2) and d.get("mode") == "constant":
        value = d.array(2, "constant_value").item()
        fits = isinstance(value, float) and (math.isnan(value) or np.float32(value).item() == value)
        if not fits:
            raise NoFormError(f"the attribute for the value cannot hold {value!r}")
        d.set(value=value)
    del d.inputs[2:]
    d.to_attribute(1, "pads")


@down(18, "Pad")
def pads_for_every_axis(d: Draft) -> None:
    if not d.has(3):
        return
    axes, rank = d.array(3, "axes").tolist(), d.rank()
    begins = spread(d, axes)
    # The pads list all the begins and then all the ends. A filler serves for both.
    ends = [place if place < rank else place + len(axes) for place in begins]
    d.feed(1, d.op("Gather", d.op("Concat", [0] * rank, d.inputs[1], axis=0), begins + ends))
    d.feed(3, "")


@down(19, "Pad")
def no_wrapping(d: Draft) -> None:
    if d.get("mode") == "wrap":
        raise d.refuse("mode")


@down(11, "DepthToSpace")
def channels_first_in_depth(d: Draft) -> None:
    """Only the order DCR existed, so for CRD the channels are shuffled into it first."""
    if d.get("mode") == "CRD":
        d.feed(0, _shuffled(d, d.get("blocksize") ** 2))
        d.drop("mode")


def _shuffled(d: Draft, cells: int) -> str:
    x, channels = d.inputs[0], d.fact_of(d.size(1)).constant()
    if channels is not None and cells and not channels % cells and channels <= MOST_INDICES:
        order = np.arange(int(channels)).reshape(-1, cells).T.reshape(-1)
        return d.op("Gather", x, order, axis=1)
    # Every size is spelled out, since a -1 or a 0 would go wrong beside an empty axis.
    shape = d.op("Gather", d.op("Shape", x), [0, 1, 2, 3])
    sizes = d.op("Concat", d.op("Div", shape, [1, cells, 1, 1]), [cells], axis=0)
    groups = d.op("Reshape", x, d.op("Gather", sizes, [0, 1, 4, 2, 3]), allowzero=1)
    return d.op("Reshape", d.op("Transpose", groups, perm=[0, 2, 1, 3, 4]), shape, allowzero=1)


@down(14, "GRU LSTM RNN")
def time_first(d: Draft) -> None:
    """There was no layout with the batch first, so such a node is wrapped in transposes."""
    if not d.get("layout"):
        return
    d.drop("layout")
    for index in filter(d.has, (0, 5, 6)):  # X, initial_h and initial_c
        d.feed(index, d.op("Transpose", d.inputs[index], perm=[1, 0, 2]))

    def restore(place: int) -> None:
        perm = [1, 0, 2] if place else [2, 0, 1, 3]  # Y has an axis more than the states
        d.then(lambda made, wanted: d.op("Transpose", made, perm=perm, out=wanted), place)

    for place, key in enumerate(d.outputs):
        if key:
            restore(place)
