"""Operators that keep the elements and rearrange or repeat the axes."""

from __future__ import annotations

import math
from collections.abc import Sequence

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
from onnxmodel.inference.sizes import Size, ceil_divide, new_size
from onnxmodel.ir.data_types import DataType
from onnxmodel.operator_table.family import Family
from onnxmodel.operator_table.output_types import chosen_type
from onnxmodel.operator_table.standard.elementwise import broadcast_shapes

family = Family(
    """
    Expand-13 Flatten-25 Pack-29 Reshape-25 Squeeze-25 Tile-13 Transpose-25 Unpack-29
    Unsqueeze-25
    """,
)
family.mark("Flatten Reshape Squeeze Unsqueeze", Trait.RESHAPES)
family.mark("Expand Flatten Reshape Squeeze Tile Transpose Unsqueeze", Trait.MOVES)


@family.rule("Reshape")
def _reshape(site: Site) -> Dims:
    target, shape = site.listed(1, "shape"), site.fact(0).shape
    if target is None:
        raise UnknownError
    if target.count(-1) > 1 or any(isinstance(size, int) and size < -1 for size in target):
        raise ShapeError("the new shape may have one -1, and no other negative size")
    copies = not site.get("allowzero")
    dims: list[Size | None] = []  # with `None` for a size that is left to be worked out
    for axis, size in enumerate(target):
        if size == 0 and copies:
            dims.append(_copied(shape, axis))
        elif size is None or size == -1:
            dims.append(None)
        else:  # a computed size may be the -1, unless another is, since there can only be one
            dims.append(None if sizes.low(size) < 0 and -1 not in target else size)
    known = [size for size in dims if size is not None]
    if shape is not None and len(known) == len(dims):
        # Only numbers can be seen to disagree, and symbols are slow to multiply.
        if _has_fixed_count(shape) and _has_fixed_count(known):
            counts = math.prod(shape), math.prod(known)
            site.agree(*counts, "the numbers of elements before and after")
    elif shape is not None and len(known) == len(dims) - 1:
        # Beside a -1 the rest cannot be empty. A computed size is taken not to be 0.
        written = [size for size in target if size is not None]
        is_not_empty = -1 in target or (copies and 0 not in written)
        if is_not_empty or all(sizes.low(size) > 0 for size in known):
            dims[dims.index(None)] = _what_is_left(shape, known)
    return tuple(map(as_size, dims))


def _has_fixed_count(shape: Sequence[Size]) -> bool:
    return 0 in shape or all(isinstance(size, int) for size in shape)


def _copied(shape: Dims | None, axis: int) -> Size:
    if shape is not None and axis >= len(shape):
        raise ShapeError(f"the 0 at place {axis} of the new shape has no dimension to copy")
    return new_size() if shape is None else shape[axis]


def _what_is_left(shape: Dims, known: Sequence[Size]) -> Size:
    """The size that completes a shape. Equal factors are cancelled before any is multiplied out."""
    if 0 in known:
        return new_size()
    left = list(shape)
    taken: Size = 1
    for size in known:
        if size in left:
            left.remove(size)
        else:
            taken *= size
    total = math.prod(left)
    if isinstance(total, int) and isinstance(taken, int) and total % taken:
        # Cancelled symbols cannot be 0 here, so they do not save it.
        raise ShapeError(f"the elements do not divide: {total} by {taken}")
    return total // taken


@family.rule("Flatten")
def _flatten(site: Site) -> Dims:
    shape, axis = site.fact(0).shape, site.get("axis")
    if shape is None:
        return 1 if axis == 0 else new_size(), new_size()
    if axis != len(shape):  # unlike other operators, it may point past the last axis
        axis = axis_in(axis, len(shape))
    return math.prod(shape[:axis]), math.prod(shape[axis:])


@family.rule("Squeeze")
def _squeeze(site: Site) -> Dims:
    shape, listed = site.shape(0), site.listed(1, "axes")
    if listed and len(listed) == 1 and not isinstance(listed[0], int):
        return new_dims(len(shape) - 1)
    if axes := site.numbers(1, "axes"):
        gone = axes_in(axes, len(shape))
        for axis in gone:
            site.agree(shape[axis], 1, f"the size of axis {axis} and the only one that can go")
        return tuple(size for axis, size in enumerate(shape) if axis not in gone)
    kept = tuple(size for size in shape if size != 1)
    # An empty list means no axis to the specification, and every axis to onnxruntime.
    if not all(sizes.differs(size, 1) for size in kept) or (listed == [] and kept != shape):
        raise UnknownError
    return kept


@family.rule("Unsqueeze")
def _unsqueeze(site: Site) -> Dims:
    shape, listed = site.shape(0), site.listed(1, "axes") or []
    rank = len(shape) + len(listed)
    if not all(isinstance(axis, int) for axis in listed):
        return new_dims(rank)
    added, rest = set(axes_in(site.numbers(1, "axes") or (), rank)), iter(shape)
    if len(added) < len(listed):
        raise ShapeError("an axis is listed twice")
    return tuple([1 if axis in added else next(rest) for axis in range(rank)])


@family.rule("Transpose")
def _transpose(site: Site) -> Dims:
    order = site.get("perm")
    if not order:
        return site.shape(0)[::-1]
    if sorted(order) != list(range(len(order))):
        raise ShapeError(f"{list(order)} is not an order of axes")
    shape = site.shape(0, rank=len(order))
    return tuple([shape[axis] for axis in order])


@family.rule("Expand")
def _expand(site: Site) -> Dims:
    return broadcast_shapes(site.shape(0), site.sizes(1))


@family.rule("Tile")
def _tile(site: Site) -> Dims:
    if site.since < 6:  # that version repeats one axis
        shape, times, axis = site.shape(0), site.scalar(1), site.scalar(2)
        if not isinstance(times, int | float) or not isinstance(axis, int | float):
            return new_dims(len(shape))
        axis = axis_in(int(axis), len(shape))
        return with_dim(shape, axis, shape[axis] * int(times))
    try:
        repeats = site.sizes(1)
    except UnknownError:
        return new_dims(len(site.shape(0)))
    shape = site.shape(0, rank=len(repeats))
    return tuple(size * times for size, times in zip(shape, repeats, strict=True))


@family.rule("Pack")
def _pack(site: Site) -> Dims:
    shape = site.shape(0)
    axis = axis_in(site.get("axis"), len(shape))
    group, width = 1, site.get("bits")
    if width is None:
        group = site.need("group_size")
        width = (site.need("radix") ** min(group, 64) - 1).bit_length()
    word = DataType(site.get("output_type")).bits
    return with_dim(shape, axis, ceil_divide(ceil_divide(shape[axis], group) * width, word))


@family.rule("Unpack")
def _unpack(site: Site) -> Dims:
    shape = site.shape(0)
    return with_dim(shape, axis_in(site.get("axis"), len(shape)), site.size(1))


@family.kernel("Reshape Flatten Squeeze Unsqueeze", FIRST, FIRST)
def _compute_reshape(call: Call) -> Array:
    return np.reshape(call.arrays[0], call.shapes[0])


@family.kernel("Transpose", FIRST, FIRST)
def _compute_transpose(call: Call) -> Array:
    return np.transpose(call.arrays[0], call.site.get("perm") or None)


@family.kernel("Expand", FIRST, FIRST)
def _compute_expand(call: Call) -> Array:
    return np.broadcast_to(call.arrays[0], call.shapes[0])


@family.kernel("Tile", FIRST, FIRST)
def _compute_tile(call: Call) -> Array:
    data = call.arrays[0]
    times = [new // max(old, 1) for new, old in zip(call.shapes[0], data.shape, strict=True)]
    return np.tile(data, times)


family.types("Pack")(lambda site: chosen_type(site, DataType.UINT8))
