"""Operators that pick or place elements by index, or by what the elements are."""

from __future__ import annotations

import math

import numpy as np

from onnxmodel.inference.definitions import Trait
from onnxmodel.inference.facts import Array, Dims, new_dims
from onnxmodel.inference.kernels import ALL, FIRST, Call
from onnxmodel.inference.node_site import ShapeError, Site, UnknownError, axis_in, with_dim
from onnxmodel.inference.sizes import Size, new_size
from onnxmodel.operator_table.family import Family
from onnxmodel.operator_table.standard.elementwise import same_shape

family = Family(
    """
    Compress-28 Gather-13 GatherElements-13 GatherND-29 NonMaxSuppression-11 NonZero-13
    Scatter-9 ScatterElements-29 ScatterND-29 TensorScatter-24 TopK-24 Unique-28
    """,
)
family.mark("TopK", Trait.JUMPS)
family.mark("Compress Gather GatherElements GatherND", Trait.MOVES)
family.scalars("NonMaxSuppression", 2, 3, 4)

_DATA_AND_UPDATES = slice(0, 3, 2)  # a scatter's inputs 0 and 2


@family.rule("Gather")
def _gather(site: Site) -> Dims:
    shape = site.shape_from(0, 1)
    axis = axis_in(site.get("axis"), len(shape))
    _check_indices(site, shape[axis])
    return with_dim(shape, axis, *site.shape(1))


def _check_indices(site: Site, size: Size) -> None:
    indices = site.fact(1).values
    if indices is not None and isinstance(size, int):
        for index in indices.reshape(-1).tolist():
            if isinstance(index, int) and not -size <= index < size:
                raise ShapeError(f"there is no index {index} among {size} elements")


@family.rule("GatherElements")
def _gather_elements(site: Site) -> Dims:
    data = site.fact(0).shape
    return site.shape(1, rank=None if data is None else len(data))


@family.rule("GatherND")
def _gather_nd(site: Site) -> Dims:
    data, (*outer, depth) = site.shape(0), site.shape_from(1, 1)
    if not isinstance(depth, int):
        raise UnknownError
    used = site.get("batch_dims", 0) + depth
    if used > len(data):
        raise ShapeError(f"the indices reach {used} axes of {len(data)}")
    return *outer, *data[used:]


@family.rule("Scatter ScatterElements")
def _scatter_elements(site: Site) -> Dims:
    indices, updates = site.fact(1).shape, site.fact(2).shape
    if indices is not None and updates is not None:
        site.agree_all(indices, updates, "the indices and the updates")
    return site.shape(0)


@family.rule("ScatterND")
def _scatter_nd(site: Site) -> Dims:
    data, indices, updates = site.shape(0), site.fact(1).shape, site.fact(2).shape
    if indices and updates is not None and isinstance(depth := indices[-1], int):
        site.agree_all((*indices[:-1], *data[depth:]), updates, "the places and the updates")
    return data


@family.rule("TopK")
def _top_k(site: Site) -> list[Dims]:
    shape = site.shape(0)
    axis, count = axis_in(site.get("axis"), len(shape)), site.get("k")
    count = site.size(1) if count is None else count
    if isinstance(count, int) and isinstance(size := shape[axis], int) and count > size:
        raise ShapeError(f"it asks for {count} of {size} elements")
    return [with_dim(shape, axis, count)] * 2


@family.rule("NonZero")
def _non_zero(site: Site) -> Dims:
    # For a scalar the specification has no rows, and onnxruntime one.
    rank = len(site.fact(0).shape or ()) or new_size()
    known = site.fact(0).values
    if known is not None and known.dtype != object:
        return rank, int(np.count_nonzero(known))
    # Exporters write a NonZero for each use of one mask.
    return rank, site.context.counts.setdefault(site.node.inputs[0], new_size())


@family.rule("Compress")
def _compress(site: Site) -> Dims:
    if (axis := site.get("axis")) is None:
        return new_dims(1)
    shape = site.shape(0)
    return with_dim(shape, axis_in(axis, len(shape)), new_size())


@family.rule("Unique")
def _unique(site: Site) -> list[Dims | None]:
    shape, axis, count = site.fact(0).shape, site.get("axis"), new_size()
    if shape is None:
        return [(count,) if axis is None else None, (count,), new_dims(1), (count,)]
    if axis is None:
        return [(count,), (count,), (math.prod(shape),), (count,)]
    axis = axis_in(axis, len(shape))
    return [with_dim(shape, axis, count), (count,), (shape[axis],), (count,)]


@family.rule("NonMaxSuppression")
def _non_max_suppression(site: Site) -> Dims:
    return new_size(), 3


family.rule("TensorScatter")(same_shape)


@family.kernel("Gather", ALL, FIRST)
def _compute_gather(call: Call) -> Array:
    data, indices = call.arrays
    picked = np.take(data, indices.reshape(-1), call.site.get("axis"))
    return np.reshape(picked, call.shapes[0])


def _along_axis(call: Call) -> tuple[Array, ...]:
    """The full index of each element that the second input points at along one axis."""
    indices = call.arrays[1]
    index = list(np.indices(indices.shape))
    index[call.site.get("axis")] = indices
    return tuple(index)


@family.kernel("GatherElements", ALL, FIRST)
def _compute_gather_elements(call: Call) -> Array:
    data: Array = call.arrays[0]
    return data[_along_axis(call)]


@family.kernel("GatherND", ALL, FIRST)
def _compute_gather_nd(call: Call) -> Array:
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


@family.kernel("Scatter ScatterElements", ALL, _DATA_AND_UPDATES)
def _compute_scatter_elements(call: Call) -> Array:
    return _scattered(call, _along_axis(call))


@family.kernel("ScatterND", ALL, _DATA_AND_UPDATES)
def _compute_scatter_nd(call: Call) -> Array:
    indices = call.arrays[1]
    return _scattered(call, tuple(indices.reshape(-1, indices.shape[-1]).T))
