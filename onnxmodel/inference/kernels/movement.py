"""Kernels that move elements without looking at them."""

from __future__ import annotations

import numpy as np

from onnxmodel.inference.facts import Array
from onnxmodel.inference.kernels.registry import ALL, FIRST, NONE, Call, kernel
from onnxmodel.inference.node_site import UnknownError
from onnxmodel.operator_table.standard.slicing import cuts, slice_ends


@kernel("Reshape Flatten Squeeze Unsqueeze", FIRST, FIRST)
def _reshape(call: Call) -> Array:
    return np.reshape(call.arrays[0], call.shapes[0])


@kernel("Transpose", FIRST, FIRST)
def _transpose(call: Call) -> Array:
    return np.transpose(call.arrays[0], call.site.get("perm") or None)


@kernel("Expand", FIRST, FIRST)
def _expand(call: Call) -> Array:
    return np.broadcast_to(call.arrays[0], call.shapes[0])


@kernel("Tile", FIRST, FIRST)
def _tile(call: Call) -> Array:
    data = call.arrays[0]
    times = [new // max(old, 1) for new, old in zip(call.shapes[0], data.shape, strict=True)]
    return np.tile(data, times)


@kernel("ConstantOfShape", NONE)
def _fill(call: Call) -> Array:
    value = call.site.get("value")
    if value is not None and value.size != 1:
        raise UnknownError
    return np.full(call.shapes[0], 0 if value is None else value.numpy().reshape(()), call.dtype)


@kernel("Concat", ALL, ALL)
def _concat(call: Call) -> Array:
    return np.concatenate(call.arrays, call.site.get("axis", 1))


@kernel("Split", FIRST, FIRST)
def _split(call: Call) -> list[Array]:
    axis = call.site.get("axis", 0)
    ends = np.cumsum([shape[axis] for shape in call.shapes])
    return np.split(call.arrays[0], ends[:-1], axis)


@kernel("Slice", FIRST, FIRST)
def _slice(call: Call) -> Array:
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


@kernel("Gather", ALL, FIRST)
def _gather(call: Call) -> Array:
    data, indices = call.arrays
    picked = np.take(data, indices.reshape(-1), call.site.get("axis"))
    return np.reshape(picked, call.shapes[0])


def _along_axis(call: Call) -> tuple[Array, ...]:
    """The full index of each element that the second input points at along one axis."""
    indices = call.arrays[1]
    index = list(np.indices(indices.shape))
    index[call.site.get("axis")] = indices
    return tuple(index)


@kernel("GatherElements", ALL, FIRST)
def _gather_elements(call: Call) -> Array:
    data: Array = call.arrays[0]
    return data[_along_axis(call)]


@kernel("GatherND", ALL, FIRST)
def _gather_nd(call: Call) -> Array:
    data, indices = call.arrays
    if call.site.get("batch_dims"):
        raise UnknownError
    rows = indices.reshape(-1, indices.shape[-1])
    return np.reshape(data[tuple(rows.T)], call.shapes[0])


def _scattered(call: Call, index: tuple[Array, ...]) -> Array:
    data, _, updates = call.arrays
    places = np.arange(data.size).reshape(data.shape)[index].reshape(-1)
    # With a place given twice, the order of the updates would matter.
    if call.site.get("reduction", "none") != "none" or len(np.unique(places)) < len(places):
        raise UnknownError
    result: Array = data.astype(np.result_type(data, updates)).reshape(-1)
    result[places] = updates.reshape(-1)
    return result.reshape(data.shape)


@kernel("Scatter ScatterElements", ALL, slice(0, 3, 2))
def _scatter_elements(call: Call) -> Array:
    return _scattered(call, _along_axis(call))


@kernel("ScatterND", ALL, slice(0, 3, 2))
def _scatter_nd(call: Call) -> Array:
    indices = call.arrays[1]
    return _scattered(call, tuple(indices.reshape(-1, indices.shape[-1]).T))


@kernel("Where", ALL, slice(1, 3))
def _where(call: Call) -> Array:
    return np.where(*call.arrays)  # type: ignore[no-any-return]


@kernel("Pad", slice(0, 3, 2), slice(0, 3, 2))
def _pad(call: Call) -> Array:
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


@kernel("Trilu", FIRST)
def _triangle(call: Call) -> Array:
    offset = call.site.scalar(1) if call.site.has(1) else 0
    if not isinstance(offset, int) or abs(offset) > 2**31 or call.arrays[0].ndim < 2:
        raise UnknownError
    cut = np.triu if call.site.get("upper") else np.tril
    return np.asarray(cut(call.arrays[0], offset))
