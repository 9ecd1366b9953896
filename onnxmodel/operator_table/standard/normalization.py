"""Operators that normalize, and what they ask of their weights."""

from __future__ import annotations

import math
from collections.abc import Iterable

from onnxmodel.inference import data_types
from onnxmodel.inference.data_types import Known
from onnxmodel.inference.definitions import Trait
from onnxmodel.inference.facts import Dims
from onnxmodel.inference.node_site import Site, axis_in, with_dim
from onnxmodel.inference.sizes import Size, differs, new_size
from onnxmodel.operator_table.family import Family
from onnxmodel.operator_table.standard.elementwise import check_fits

family = Family(
    """
    BatchNormalization-15 GroupNormalization-21 InstanceNormalization-22 LayerNormalization-17
    RMSNormalization-23
    """,
)
family.mark("BatchNormalization", Trait.COUNTS_OUTPUTS)
family.mark(
    "BatchNormalization GroupNormalization InstanceNormalization LayerNormalization "
    "RMSNormalization",
    Trait.MODEST,
)
family.scalars("LayerNormalization", 1, 2)
family.scalars("RMSNormalization", 1)


def per_channel(site: Site, channels: Size, indices: Iterable[int]) -> Size:
    """Check that some inputs have one element for each channel."""
    for index in indices:
        if site.has(index):
            (size,) = site.shape(index, rank=1)
            channels = site.agree(channels, size, f"the channels and the length of input {index}")
    return channels


@family.rule("BatchNormalization")
def _batch_norm(site: Site) -> list[Dims | None]:
    shape = site.fact(0).shape
    # Inputs 1 to 4 are by channel, and so are the up to four statistics that training gives.
    if site.since < 9:  # the statistics could then be for each position too
        return [shape, *[site.fact(3).shape] * 4]
    if shape is None:
        return [None, *[(per_channel(site, new_size(), range(1, 5)),)] * 4]
    if len(shape) > 1:
        channels = per_channel(site, shape[1], range(1, 5))
        shape = with_dim(shape, 1, channels)
    else:  # a vector has one channel
        channels = per_channel(site, 1, range(1, 5))
    return [shape, *[(channels,)] * 4]


@family.rule("GroupNormalization")
def _group_norm(site: Site) -> Dims:
    shape = site.shape_from(0, 2)
    for weights in (site.fact(1).shape, site.fact(2).shape):
        # onnxruntime flattens the weights, and stretches a single one.
        if weights is not None and differs(count := math.prod(weights), 1):
            site.agree(shape[1], count, "the channels and their weights")
    return shape


@family.rule("InstanceNormalization")
def _instance_norm(site: Site) -> Dims:
    shape = site.shape_from(0, 2)
    return with_dim(shape, 1, per_channel(site, shape[1], (1, 2)))


@family.rule("LayerNormalization RMSNormalization")
def layer_norm(site: Site) -> list[Dims]:
    shape = site.shape(0)
    axis = axis_in(site.get("axis", -1), len(shape))
    for index in (1, 2):
        check_fits(site, index, shape)
    statistics = *shape[:axis], *[1] * (len(shape) - axis)
    return [shape, statistics, statistics]


@family.types("LayerNormalization")
def statistics_type(site: Site) -> Known:
    return data_types.tensor(site.get("stash_type"))
