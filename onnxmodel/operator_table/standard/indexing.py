"""Operators that pick or place elements by index, or by what the elements are."""

from __future__ import annotations

import math

import numpy as np

from onnxmodel.inference.facts import Dims, new_dims
from onnxmodel.inference.node_site import ShapeError, Site, UnknownError, axis_in, with_dim
from onnxmodel.inference.sizes import Size, new_size
from onnxmodel.operator_table.standard.registry import rule


@rule("Gather")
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


@rule("GatherElements")
def _gather_elements(site: Site) -> Dims:
    data = site.fact(0).shape
    return site.shape(1, rank=None if data is None else len(data))


@rule("GatherND")
def _gather_nd(site: Site) -> Dims:
    data, (*outer, depth) = site.shape(0), site.shape_from(1, 1)
    if not isinstance(depth, int):
        raise UnknownError
    used = site.get("batch_dims", 0) + depth
    if used > len(data):
        raise ShapeError(f"the indices reach {used} axes of {len(data)}")
    return *outer, *data[used:]


@rule("Scatter ScatterElements")
def _scatter_elements(site: Site) -> Dims:
    indices, updates = site.fact(1).shape, site.fact(2).shape
    if indices is not None and updates is not None:
        site.agree_all(indices, updates, "the indices and the updates")
    return site.shape(0)


@rule("ScatterND")
def _scatter_nd(site: Site) -> Dims:
    data, indices, updates = site.shape(0), site.fact(1).shape, site.fact(2).shape
    if indices and updates is not None and isinstance(depth := indices[-1], int):
        site.agree_all((*indices[:-1], *data[depth:]), updates, "the places and the updates")
    return data


@rule("TopK")
def _top_k(site: Site) -> list[Dims]:
    shape = site.shape(0)
    axis, count = axis_in(site.get("axis"), len(shape)), site.get("k")
    count = site.size(1) if count is None else count
    if isinstance(count, int) and isinstance(size := shape[axis], int) and count > size:
        raise ShapeError(f"it asks for {count} of {size} elements")
    return [with_dim(shape, axis, count)] * 2


@rule("NonZero")
def _non_zero(site: Site) -> Dims:
    # For a scalar the specification has no rows, and onnxruntime one.
    rank = len(site.fact(0).shape or ()) or new_size()
    known = site.fact(0).values
    if known is not None and known.dtype != object:
        return rank, int(np.count_nonzero(known))
    # Exporters write a NonZero for each use of one mask.
    return rank, site.context.counts.setdefault(site.node.inputs[0], new_size())


@rule("Compress")
def _compress(site: Site) -> Dims:
    if (axis := site.get("axis")) is None:
        return new_dims(1)
    shape = site.shape(0)
    return with_dim(shape, axis_in(axis, len(shape)), new_size())


@rule("Unique")
def _unique(site: Site) -> list[Dims | None]:
    shape, axis, count = site.fact(0).shape, site.get("axis"), new_size()
    if shape is None:
        return [(count,) if axis is None else None, (count,), new_dims(1), (count,)]
    if axis is None:
        return [(count,), (count,), (math.prod(shape),), (count,)]
    axis = axis_in(axis, len(shape))
    return [with_dim(shape, axis, count), (count,), (shape[axis],), (count,)]


@rule("NonMaxSuppression")
def _non_max_suppression(site: Site) -> Dims:
    return new_size(), 3
