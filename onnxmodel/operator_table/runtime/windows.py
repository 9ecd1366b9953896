"""Convolutions, pools and resampling, many of them with the channels last."""

from __future__ import annotations

import math

from onnxmodel.inference.facts import Dims, new_dims
from onnxmodel.inference.node_site import ShapeError, Site, axis_in, with_dim
from onnxmodel.inference.sizes import Size
from onnxmodel.operator_table.family import Family
from onnxmodel.operator_table.runtime.borrowing import first_type, rule_of, with_shape
from onnxmodel.operator_table.standard import convolution, images
from onnxmodel.operator_table.standard.normalization import per_channel
from onnxmodel.operator_table.standard.reduction import reduced
from onnxmodel.ops.opsets import MICROSOFT

family = Family(
    """
    ConvTransposeWithDynamicPads-1 CropAndResize-1 FusedConv-1 GridSample-1 MaxpoolWithMask-1
    NhwcConv-1 NhwcFusedConv-1 NhwcMaxPool-1 QLinearAveragePool-1 QLinearConv-1
    QLinearGlobalAveragePool-1 UnfoldTensor-1 WordConvEmbedding-1
    """,
    MICROSOFT,
)
family.cost("FusedConv NhwcConv NhwcFusedConv QLinearConv")(convolution.convolution_cost)
family.uncounted("WordConvEmbedding")

family.rule("FusedConv")(convolution.convolution)
family.rule("GridSample")(rule_of(images.family, "GridSample"))
family.types("GridSample")(first_type)


def _has_channels_last(site: Site) -> bool:
    return site.node.op_type.startswith("Nhwc") or bool(site.get("channels_last"))


def _channels_first(site: Site, shape: Dims) -> Dims:
    if len(shape) < 3:
        raise ShapeError("the data needs a batch, channels and at least one more axis")
    return (shape[0], shape[-1], *shape[1:-1]) if _has_channels_last(site) else shape


def _as_given(site: Site, shape: Dims) -> Dims:
    """Undoes `_channels_first`."""
    return (shape[0], *shape[2:], shape[1]) if _has_channels_last(site) else shape


@family.rule("QLinearGlobalAveragePool")
def _quantized_global_pool(site: Site) -> Dims:
    shape = _channels_first(site, site.shape(0))
    return _as_given(site, reduced(shape, range(2, len(shape)), keeps=True))


@family.rule("MaxpoolWithMask NhwcMaxPool QLinearAveragePool")
def _pool(site: Site) -> Dims:
    shape = _channels_first(site, site.shape(0, rank=len(site.need("kernel_shape")) + 2))
    return _as_given(site, convolution.pooled_shape(site, shape))


@family.rule("NhwcConv NhwcFusedConv QLinearConv")
def _convolution(site: Site) -> Dims:
    # Only NhwcConv has the channels of its weights last too.
    for index in (0, 1) if site.node.op_type == "NhwcConv" else (0,):
        if (shape := site.fact(index).shape) is not None:
            site = with_shape(site, index, _channels_first(site, shape))
    return _as_given(site, convolution.convolution(site))


@family.rule("ConvTransposeWithDynamicPads")
def _transposed(site: Site) -> Dims:
    data = site.shape_from(0, 3)
    weights, rank = site.shape(1, rank=len(data)), len(data) - 2
    front = data[0], per_channel(site, weights[1] * site.get("group"), [3])
    if site.get("auto_pad") != "NOTSET" or not site.fact(2).has_values:
        return *front, *new_dims(rank)
    pads, extras = site.sizes(2), site.get("output_padding") or (0,) * rank
    windows = convolution.windows(site, weights[2:])
    axes = zip(data[2:], windows, extras, pads[:rank], pads[rank:], strict=True)
    return *front, *(
        (size - 1) * window.stride + window.reach + extra - before - after
        for size, window, extra, before, after in axes
    )


@family.cost("ConvTransposeWithDynamicPads")
def _transposed_cost(site: Site) -> Size:
    return math.prod(site.shape(0)) * math.prod(site.shape(1)[1:])


@family.rule("CropAndResize")
def _crop_and_resize(site: Site) -> Dims:
    height, width = site.sizes(3) if site.fact(3).has_values else new_dims(2)
    return site.shape(1, rank=2)[0], site.shape(0, rank=4)[1], height, width


@family.rule("UnfoldTensor")
def _unfold(site: Site) -> Dims:
    shape, size = site.shape(0), site.need("size")
    axis = axis_in(site.get("dim"), len(shape))
    return *with_dim(shape, axis, (shape[axis] - size) // site.get("step") + 1), size


@family.rule("WordConvEmbedding")
def _word_embedding(site: Site) -> Dims:
    return site.shape_from(0, 2)[0], site.shape(1, rank=4)[0]
