"""Operators that sum up axes."""

from __future__ import annotations

from collections.abc import Iterable

from onnxmodel.inference.facts import Dims, new_dims
from onnxmodel.inference.node_site import Site, UnknownError, axes_in, with_dim
from onnxmodel.inference.sizes import new_size
from onnxmodel.operator_table.standard.registry import rule


def reduced(shape: Dims, axes: Iterable[int], keeps: bool) -> Dims:
    if not shape:  # onnxruntime reduces a scalar over whatever axes
        return ()
    gone = set(axes_in(axes, len(shape)))
    if keeps:
        return tuple([1 if axis in gone else size for axis, size in enumerate(shape)])
    return tuple([size for axis, size in enumerate(shape) if axis not in gone])


@rule(
    "ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd "
    "ReduceSum ReduceSumSquare"
)
def _reduce(site: Site) -> Dims:
    keeps = site.get("keepdims")
    try:
        axes = site.numbers(1, "axes")
    except UnknownError:
        return _over_unknown_axes(site, keeps)
    if axes:
        return reduced(site.shape(0), axes, keeps)
    if site.get("noop_with_empty_axes"):
        return site.shape(0)
    return (1,) * len(site.shape(0)) if keeps else ()


def _over_unknown_axes(site: Site, keeps: bool) -> Dims:
    shape = site.shape(0)
    if keeps or not shape:
        return tuple(1 if size == 1 else new_size() for size in shape)
    if len(site.elements(1)) > 1:  # onnxruntime lets an axis be listed twice
        raise UnknownError
    return new_dims(len(shape) - 1)


@rule("ArgMax ArgMin")
def _arg(site: Site) -> Dims:
    return reduced(site.shape(0), [site.get("axis")], site.get("keepdims"))


@rule("GlobalAveragePool GlobalLpPool GlobalMaxPool")
def _global_pool(site: Site) -> Dims:
    shape = site.shape_from(0, 2)
    return reduced(shape, range(2, len(shape)), keeps=True)


@rule("NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss")
def _loss(site: Site) -> list[Dims | None]:
    scores, labels = site.fact(0).shape, site.fact(1).shape
    if scores is not None and labels is None:
        labels = with_dim(scores, 1)
    elif scores is not None and labels is not None:
        # The labels decide, since onnxruntime lets there be fewer of them.
        site.agree_all(with_dim(scores, 1), labels, "scores and labels")
    return [labels if site.get("reduction") == "none" else (), scores]
