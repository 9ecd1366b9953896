"""Operators that shorten or lengthen axes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from onnxmodel.inference import sizes
from onnxmodel.inference.definitions import Trait
from onnxmodel.inference.facts import Array, Dims, new_dims
from onnxmodel.inference.kernels import FIRST, Call
from onnxmodel.inference.node_site import (
    ShapeError,
    Site,
    UnknownError,
    as_size,
    axes_in,
    axis_in,
    with_dim,
)
from onnxmodel.inference.sizes import Size, ceil_divide, maximum, minimum, new_size
from onnxmodel.operator_table.family import Family

family = Family("CenterCropPad-18 Pad-25 Slice-13 Split-18")
family.mark("Split", Trait.COUNTS_OUTPUTS)
family.mark("CenterCropPad Pad Slice Split", Trait.MOVES)
family.scalars("Pad", 2)

_FAR = 2**62  # no axis is this long, so an index past it means an end of the axis
_INT32_MAX = 2**31 - 1
_DATA_AND_FILL = slice(0, 3, 2)  # a `Pad`'s inputs 0 and 2


def is_open_end(end: Size) -> bool:
    """Whether an end means "all the rest", as the largest int32 also does to onnxruntime."""
    return isinstance(end, int) and (end >= _FAR or end == _INT32_MAX)


def _position(index: Size, size: Size, least: int) -> Size:
    """An index that may count from the back, as one from the front of at least `least`."""
    if sizes.low(index) >= 0:
        return size if is_open_end(index) else index
    if sizes.high(index) <= -_FAR:
        return least
    # The sign may be open, so the axis's size is added in just those runs where it is negative.
    return maximum(index + size * sizes.is_positive(-index), least)


def slice_ends(size: Size, start: Size, end: Size, step: int) -> tuple[Size, Size]:
    """Where a slice starts and stops, once both are clamped to the axis."""
    last = size if step > 0 else size - 1
    first = minimum(_position(start, size, 0), last)
    return first, minimum(_position(end, size, 0 if step > 0 else -1), last)


def _slice_length(size: Size, start: Size | None, end: Size | None, step: Size | None) -> Size:
    if step == 0:
        raise ShapeError("a step is 0")
    if start is None or end is None or not isinstance(step, int):
        return new_size()
    if step < 0 and is_open_end(end):  # empty by the specification; reversed in onnxruntime
        return new_size()
    first, stop = slice_ends(size, start, end, step)
    span = maximum(stop - first if step > 0 else first - stop, 0)
    return minimum(span, 1) if abs(step) >= _FAR else ceil_divide(span, abs(step))


class Cut(NamedTuple):
    axis: int
    start: Size | None
    end: Size | None
    step: Size | None


def cuts(site: Site, rank: int) -> list[Cut]:
    starts, ends = site.listed(1, "starts"), site.listed(2, "ends")
    if starts is None or ends is None:
        raise UnknownError
    axes, steps = site.numbers(3, "axes"), site.listed(4, "steps") or [1] * len(starts)
    axes = axes_in(axes or range(len(starts)), rank)
    if not len(starts) == len(ends) == len(axes) == len(steps):
        raise ShapeError("starts, ends, axes and steps must be of one length")
    return list(map(Cut, axes, starts, ends, steps))


@family.rule("Slice")
def _slice(site: Site) -> Dims:
    shape = list(site.shape(0))
    try:
        found = cuts(site, len(shape))
    except UnknownError:
        axes = _axes_or_all(site, 3, len(shape))
        found = [Cut(axis, None, None, None) for axis in axes]
    for axis, start, end, step in found:
        shape[axis] = _slice_length(shape[axis], start, end, step)
    return tuple(shape)


def _axes_or_all(site: Site, index: int, rank: int) -> Sequence[int]:
    """The axes that an operator may change."""
    try:
        return axes_in(site.numbers(index, "axes") or range(rank), rank)
    except UnknownError:
        return range(rank)


@family.rule("Split")
def _split(site: Site) -> list[Dims]:
    shape, count = site.shape(0), len(site.node.outputs)
    axis = axis_in(site.get("axis", 0), len(shape))
    return [with_dim(shape, axis, part) for part in _parts(site, shape[axis], count)]


def _parts(site: Site, size: Size, count: int) -> Sequence[Size]:
    try:
        listed = site.listed(1, "split")
    except UnknownError:
        return new_dims(count)
    if listed:
        if len(listed) != count:
            raise ShapeError(f"there are {len(listed)} sizes for {count} outputs")
        parts = [as_size(part) for part in listed]
        site.agree(sum(parts), size, "the parts together and the axis")
        return parts
    if site.get("num_outputs") is None:
        if isinstance(size, int) and size % count:
            raise ShapeError(f"{size} cannot be cut into {count} equal parts")
        return [size // count] * count
    part = ceil_divide(size, count)
    return [*[part] * (count - 1), size - part * (count - 1)]


@family.rule("Pad")
def _pad(site: Site) -> Dims:
    shape = list(site.shape(0))
    try:
        listed = site.numbers(3, "axes")
        axes = axes_in(range(len(shape)) if listed is None else listed, len(shape))
        pads = site.listed(1, "paddings" if site.since == 1 else "pads") or []
    except UnknownError:
        axes = list(_axes_or_all(site, 3, len(shape)))
        pads = [None for _ in range(2 * len(axes))]
    if len(pads) != 2 * len(axes):
        raise ShapeError(f"there are {len(pads)} pads for {len(axes)} axes")
    for axis, before, after in zip(axes, pads, pads[len(axes) :], strict=False):
        if before is None or after is None:
            shape[axis] = new_size()
        else:
            shape[axis] += before + after
    return tuple(shape)


@family.rule("CenterCropPad")
def _center_crop_pad(site: Site) -> Dims:
    shape = list(site.shape(0))
    axes = axes_in(site.get("axes") or range(len(shape)), len(shape))
    wanted = site.sizes(1) if site.fact(1).has_values else new_dims(len(axes))
    for axis, size in zip(axes, wanted, strict=True):
        shape[axis] = size
    return tuple(shape)


@family.kernel("Split", FIRST, FIRST)
def _compute_split(call: Call) -> list[Array]:
    axis = call.site.get("axis", 0)
    ends = np.cumsum([shape[axis] for shape in call.shapes])
    return np.split(call.arrays[0], ends[:-1], axis)


@family.kernel("Slice", FIRST, FIRST)
def _compute_slice(call: Call) -> Array:
    data: Array = call.arrays[0]
    for axis, start, end, step in cuts(call.site, data.ndim):
        if start is None or end is None or not isinstance(step, int):
            raise UnknownError
        first, stop = slice_ends(data.shape[axis], start, end, step)
        if not isinstance(first, int) or not isinstance(stop, int):
            raise UnknownError
        places = range(first, stop, step)
        # To numpy, a stop of -1 would be the last element and not the place before the first.
        cut = slice(first, stop if stop >= 0 else None, step) if places else slice(0)
        data = data[(*[slice(None)] * axis, cut)]
    return data


@family.kernel("Pad", _DATA_AND_FILL, _DATA_AND_FILL)
def _compute_pad(call: Call) -> Array:
    site, data = call.site, call.arrays[0]
    pads = site.numbers(1, "pads") or []
    if site.get("mode") != "constant" or site.has(3) or min(pads, default=-1) < 0:
        raise UnknownError
    fill = call.arrays[2] if site.has(2) else np.array(site.get("value", 0), call.dtype)
    result = np.full(call.shapes[0], fill.reshape(()), np.result_type(data, fill))
    starts = pads[: data.ndim]
    inside = [slice(start, start + size) for start, size in zip(starts, data.shape, strict=True)]
    result[tuple(inside)] = data
    return result
