"""Operators that slide a window: convolutions and pools."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from onnxmodel.inference import sizes
from onnxmodel.inference.definitions import Trait
from onnxmodel.inference.facts import Dims, new_dims
from onnxmodel.inference.node_site import ShapeError, Site
from onnxmodel.inference.sizes import Size, ceil_divide, maximum, minimum, new_size
from onnxmodel.operator_table.family import Family
from onnxmodel.operator_table.standard.normalization import per_channel

family = Family(
    """
    AveragePool-22 CausalConvWithState-29 Conv-22 ConvInteger-10 ConvTranspose-22 DeformConv-22
    LpPool-22 MaxPool-22 MaxUnpool-22 QLinearConv-10
    """,
)
family.mark("Conv ConvTranspose", Trait.MIXES)
family.scalars("ConvInteger", 2, 3)
family.scalars("QLinearConv", 1, 2, 4, 5, 6, 7)

# Where the weights and the bias are, if not second and third.
_OPERANDS = {"ConvInteger": (1, None), "QLinearConv": (3, 8), "DeformConv": (1, 3)}


class Window(NamedTuple):
    """How a window moves along one axis. `reach` is its size with the gaps of dilation."""

    reach: Size
    stride: int
    before: int
    after: int
    is_dilated: bool


def windows(site: Site, kernel: Sequence[Size]) -> list[Window]:
    rank = len(kernel)
    strides, dilations = (site.get(name) or (1,) * rank for name in ("strides", "dilations"))
    pads = site.get("pads") or (0,) * 2 * rank
    if (len(strides), len(dilations), len(pads)) != (rank, rank, 2 * rank):
        raise ShapeError(f"the strides, dilations and pads must be for {rank} axes")
    if min((*strides, *dilations), default=1) < 1:
        raise ShapeError("strides and dilations must be positive")
    if site.get("auto_pad") == "VALID":
        pads = (0,) * 2 * rank
    return [
        Window((size - 1) * gap + 1, stride, before, after, gap > 1 and size != 1)
        for size, gap, stride, before, after in zip(
            kernel, dilations, strides, pads[:rank], pads[rank:], strict=True
        )
    ]


def _is_same(site: Site) -> bool:
    return site.get("auto_pad") in ("SAME_UPPER", "SAME_LOWER")


def _disputed(site: Site) -> Size:
    """A size that onnx infers as one number, and that onnxruntime computes as another."""
    site.context.world.disputed.append(site.node)
    return new_size()


def _places(size: Size, window: Window) -> Size:
    """In how many places the window fits."""
    # The numbers are summed first, since each step with a symbolic size is slow.
    gain = window.before + window.after - window.reach + window.stride
    return (size + gain) // window.stride


def _data_and_weights(site: Site, weights_at: int) -> tuple[Dims, Dims, Dims]:
    """The shapes of the data, the weights and the kernel. Any one of them tells the rank."""
    stated = site.get("kernel_shape")
    either = site.fact(0).shape or site.fact(weights_at).shape
    rank = len(either) if either is not None else len(site.need("kernel_shape")) + 2
    if rank < 3:
        raise ShapeError("the data needs a batch, channels and at least one more axis")
    data, weights = site.shape(0, rank), site.shape(weights_at, rank)
    kernel = site.agree_all(stated, weights[2:], "the kernel and the weights") if stated else None
    return data, weights, kernel or weights[2:]


@family.rule("Conv ConvInteger QLinearConv DeformConv")
def convolution(site: Site) -> Dims:
    weights_at, bias_at = _OPERANDS.get(site.node.op_type, (1, 2))
    data, weights, kernel = _data_and_weights(site, weights_at)
    site.agree(data[1], weights[1] * site.get("group", 1), "the channels given and expected")
    channels = per_channel(site, weights[0], [bias_at] if bias_at else [])
    pairs = zip(data[2:], windows(site, kernel), strict=True)
    if _is_same(site):
        dims = [ceil_divide(size, window.stride) for size, window in pairs]
    else:
        dims = [_places(size, window) for size, window in pairs]
    # onnxruntime refuses a convolution whose window fits nowhere, even for an empty batch.
    least = 0 if site.node.op_type == "DeformConv" else 1
    return data[0], channels, *(sizes.bounded(size, least) for size in dims)


@family.rule("ConvTranspose")
def _transposed(site: Site) -> Dims:
    data, weights, kernel = _data_and_weights(site, 1)
    site.agree(data[1], weights[0], "the channels given and expected")
    channels = per_channel(site, weights[1] * site.get("group"), [2])
    if stated := site.get("output_shape"):
        return data[0], channels, *stated[-len(kernel) :]
    extras = site.get("output_padding") or (0,) * len(kernel)
    dims: list[Size] = []
    for size, window, extra in zip(data[2:], windows(site, kernel), extras, strict=True):
        full = (size - 1) * window.stride + window.reach + extra
        if not _is_same(site):
            dims.append(full - window.before - window.after)
        elif extra and isinstance(size, int) and not sizes.is_at_most(full, size * window.stride):
            dims.append(_disputed(site))  # onnx adds the extra, and onnxruntime does not
        elif sizes.is_at_most(size * window.stride, full):
            dims.append(size * window.stride)
        else:  # the specification would pad by less than nothing, which onnxruntime does not
            dims.append(new_size())
    return data[0], channels, *dims


@family.rule("AveragePool LpPool MaxPool")
def _pool(site: Site) -> list[Dims]:
    data = site.shape(0, rank=len(site.need("kernel_shape")) + 2)
    return [pooled_shape(site, data)] * 2  # the second is for `MaxPool`'s indices


def pooled_shape(site: Site, data: Dims) -> Dims:
    pairs = zip(data[2:], windows(site, site.need("kernel_shape")), strict=True)
    # onnxruntime refuses an axis of size 0, unless the batch is empty too.
    least = 1 if sizes.low(data[0]) > 0 else 0
    return *data[:2], *(_pooled(site, sizes.bounded(size, least), window) for size, window in pairs)


def _pooled(site: Site, size: Size, window: Window) -> Size:
    stride = window.stride
    if site.context.world.assumes_nonempty:
        size = _with_room_for(site, size, window)
    if _is_same(site):
        # onnxruntime pads as if there were no dilation, and so gives less than it should.
        if window.is_dilated:
            return new_size()
        return (
            _disputed(site) if _rounds_up_twice(site, size, window) else ceil_divide(size, stride)
        )
    slack = size + window.before + window.after - window.reach
    if site.get("ceil_mode"):
        # A last window that would start beyond the data is dropped.
        count = ceil_divide(slack, stride) + 1
        kept = maximum(count - 1, minimum(count, ceil_divide(size + window.before, stride)))
        # Before opset 22 onnx counts it all the same, and refuses a model that says otherwise.
        is_disputed = (
            site.is_standard and site.since < 22 and isinstance(kept, int) and kept != count
        )
        return _disputed(site) if is_disputed else kept
    if stride == 1:
        return _places(size, window)
    # onnxruntime rounds toward zero, so a window that overhangs by less than a stride counts.
    return maximum(_places(size, window), sizes.is_positive(slack + stride))


def _with_room_for(site: Site, size: Size, window: Window) -> Size:
    """An axis that is taken to be long enough for one window, unless it is known not to be."""
    overhang = window.stride - 1 if site.get("ceil_mode") else 0
    needed = 1 if _is_same(site) else window.reach - window.before - window.after - overhang
    least = max(sizes.low(needed), 1)
    return sizes.bounded(size, least) if least <= sizes.high(size) else size


def _rounds_up_twice(site: Site, size: Size, window: Window) -> bool:
    """Whether onnx, before opset 22, counts one window more than `SAME` padding gives."""
    is_old = site.is_standard and site.since < 22
    if not (is_old and site.get("ceil_mode") and isinstance(size, int)):
        return False
    return not sizes.is_at_most((size - 1) % window.stride + 1, window.reach)


@family.rule("MaxUnpool")
def _unpool(site: Site) -> Dims:
    kernel = site.need("kernel_shape")
    data = site.shape(0, rank=len(kernel) + 2)
    if site.has(2):
        return site.sizes(2) if site.fact(2).has_values else new_dims(len(data))
    pairs = zip(data[2:], windows(site, kernel), strict=True)
    dims = [
        (size - 1) * window.stride + window.reach - window.before - window.after
        for size, window in pairs
    ]
    return *data[:2], *dims


@family.rule("CausalConvWithState")
def _causal(site: Site) -> list[Dims]:
    (batch, channels, length), weights = site.shape(0, rank=3), site.shape(1, rank=3)
    channels = per_channel(site, site.agree(channels, weights[0], "the channels"), [2])
    history = (weights[2] - 1) * site.get("dilation", 1)
    return [(batch, channels, length), (batch, channels, history)]


@family.cost("Conv ConvInteger ConvTranspose DeformConv QLinearConv")
def convolution_cost(site: Site) -> Size:
    """Each element of the output, or of a `ConvTranspose`'s input, meets one whole filter."""
    weight = site.shape(3 if site.node.op_type == "QLinearConv" else 1)
    places = site.shape(0) if site.node.op_type == "ConvTranspose" else site.result()
    return math.prod(places) * math.prod(weight[1:])


family.uncounted("CausalConvWithState")
