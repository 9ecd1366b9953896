"""Operators that resample images, or move their pixels between axes."""

from __future__ import annotations

import contextlib
import math
from typing import Any

import numpy as np

from onnxmodel.inference.definitions import Trait
from onnxmodel.inference.facts import Dims, new_dims
from onnxmodel.inference.node_site import ShapeError, Site, UnknownError, axes_in
from onnxmodel.inference.ratios import as_ratio
from onnxmodel.inference.sizes import Size, new_size
from onnxmodel.operator_table.family import Family

family = Family(
    """
    AffineGrid-20 Col2Im-18 DepthToSpace-28 GridSample-22 ImageDecoder-20 MaxRoiPool-22
    Resize-19 RoiAlign-22 SpaceToDepth-28 Upsample-9
    """,
)
family.mark("Resize Upsample", Trait.JUMPS)
family.mark("DepthToSpace SpaceToDepth", Trait.MOVES)
family.mark("Resize", Trait.KEEPS_SCALE)


@family.rule("Resize Upsample")
def _resize(site: Site) -> Dims:
    if site.since == 1:  # the first `Upsample`
        scales = 1.0, 1.0, site.need("height_scale"), site.need("width_scale")
        return tuple(map(_scaled, site.shape(0, rank=4), scales))
    # Input 3 has the new sizes. It may be there but empty, and then the scales count.
    stated = site.get("axes")
    if site.fact(0).shape is None and not stated and site.has(3) and site.elements(3):
        return _to_sizes(site, new_dims(len(site.elements(3))))
    shape = list(site.shape(0))
    axes = axes_in(stated or range(len(shape)), len(shape))
    before = tuple(shape[axis] for axis in axes)
    try:
        has_sizes = site.has(3) and site.elements(3)
        after = _to_sizes(site, before) if has_sizes else _by_scales(site, before)
    except UnknownError:
        after = new_dims(len(axes))
    for axis, size in zip(axes, after, strict=True):
        shape[axis] = size
    return tuple(shape)


def _by_scales(site: Site, before: Dims) -> Dims:
    scales = site.get("scales") or site.elements(2 if site.since > 10 else 1)
    if len(scales) != len(before):
        raise ShapeError(f"there are {len(scales)} scales for {len(before)} axes")
    after = list(map(_scaled, before, scales))
    if site.get("coordinate_transformation_mode") == "tf_crop_and_resize":
        # The specification scales the region, and onnxruntime the whole axis.
        region = site.elements(1)
        for axis, ends in enumerate(zip(region, region[len(before) :], strict=False)):
            after[axis] = after[axis] if ends == (0, 1) else new_size()
    return tuple(after)


def _scaled(size: Size, scale: object) -> Size:
    if isinstance(size, int) and isinstance(scale, float):
        # Runtimes multiply in float32, which can change the result.
        return int(np.float32(size) * np.float32(scale)) if size * scale < 2**62 else new_size()
    ratio = as_ratio(scale)
    return new_size() if ratio is None else size * ratio.numerator // ratio.denominator


def _to_sizes(site: Site, before: Dims) -> Dims:
    wanted = site.sizes(3)
    if len(wanted) != len(before):
        raise ShapeError(f"there are {len(wanted)} sizes for {len(before)} axes")
    policy = site.get("keep_aspect_ratio_policy", "stretch")
    if policy == "stretch":
        return wanted
    is_heeded = min(site.get("axes") or (0,)) >= 0  # onnxruntime misreads a negative axis here
    if not is_heeded or not all(isinstance(size, int) and size for size in (*before, *wanted)):
        return new_dims(len(before))
    old, new = np.array(before, np.float32), np.array(wanted, np.float32)
    scale = (new / old).min() if policy == "not_larger" else (new / old).max()
    return tuple(int(float(size) + 0.5) for size in old * scale)


def _divided(size: Size, by: Size, what: str) -> Size:
    if isinstance(size, int) and isinstance(by, int) and size % by:
        raise ShapeError(f"{what}, {size}, is not a multiple of {by}")
    return size // by


@family.rule("DepthToSpace")
def _depth_to_space(site: Site) -> Dims:
    (batch, channels, height, width), block = site.shape(0, rank=4), site.need("blocksize")
    return batch, _divided(channels, block**2, "the depth"), height * block, width * block


@family.rule("SpaceToDepth")
def _space_to_depth(site: Site) -> Dims:
    (batch, channels, *sides), block = site.shape(0, rank=4), site.need("blocksize")
    return batch, channels * block**2, *(_divided(side, block, "a side") for side in sides)


@family.rule("Col2Im")
def _columns_to_image(site: Site) -> Dims:
    batch, depth, _ = site.shape(0, rank=3)
    image = _image_sizes(site)
    block: list[Any] = site.elements(2) if site.fact(2).has_values else [None]
    channels = new_size() if None in block else _divided(depth, math.prod(block), "the depth")
    return batch, channels, *image


def _image_sizes(site: Site) -> Dims:
    """Those of `Col2Im`. If even their number is unknown, each of its other lists tells it."""
    with contextlib.suppress(UnknownError):
        return site.sizes(1)
    lengths = [len(site.get(name, ())) for name in ("strides", "dilations")]
    rank = max(*lengths, len(site.get("pads", ())) // 2)
    return new_dims(rank or len(site.elements(2)))


@family.rule("AffineGrid")
def _affine_grid(site: Site) -> Dims:
    try:
        batch, _, *sides = site.sizes(1)
    except UnknownError:
        batch, count, _ = site.shape(0, rank=3)
        if not isinstance(count, int):
            raise
        sides = list(new_dims(min(count, 3)))
    return site.agree(batch, site.shape(0, rank=3)[0], "the batch sizes"), *sides, len(sides)


@family.rule("GridSample")
def _grid_sample(site: Site) -> Dims:
    rank = len(site.fact(0).shape or site.shape(1))
    data, grid = site.shape(0, rank), site.shape(1, rank)
    return site.agree(data[0], grid[0], "the batch sizes"), data[1], *grid[1:-1]


@family.rule("RoiAlign")
def _roi_align(site: Site) -> Dims:
    count = site.agree(site.shape(1, rank=2)[0], site.shape(2, rank=1)[0], "the numbers of regions")
    return count, site.shape(0, rank=4)[1], site.get("output_height"), site.get("output_width")


@family.rule("MaxRoiPool")
def _roi_pool(site: Site) -> Dims:
    return site.shape(1, rank=2)[0], site.shape(0, rank=4)[1], *site.need("pooled_shape")


@family.rule("ImageDecoder")
def _decode_image(site: Site) -> Dims:
    return *new_dims(2), 1 if site.get("pixel_format") == "Grayscale" else 3


family.uncounted("AffineGrid")
