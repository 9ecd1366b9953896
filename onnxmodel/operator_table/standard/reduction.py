"""Operators that sum up axes."""

from __future__ import annotations

from collections.abc import Callable, Iterable

import numpy as np

from onnxmodel.inference.definitions import Trait
from onnxmodel.inference.facts import Array, Dims, new_dims
from onnxmodel.inference.kernels import FIRST, Call, exact
from onnxmodel.inference.node_site import Site, UnknownError, axes_in, with_dim
from onnxmodel.inference.sizes import new_size
from onnxmodel.operator_table.family import Family

family = Family(
    """
    ArgMax-13 ArgMin-13 GlobalAveragePool-22 GlobalLpPool-22 GlobalMaxPool-22
    NegativeLogLikelihoodLoss-22 ReduceL1-18 ReduceL2-18 ReduceLogSum-28 ReduceLogSumExp-28
    ReduceMax-20 ReduceMean-18 ReduceMin-20 ReduceProd-18 ReduceSum-13 ReduceSumSquare-18
    SoftmaxCrossEntropyLoss-13
    """,
)
family.mark("ArgMax ArgMin", Trait.JUMPS)
family.mark("GlobalAveragePool ReduceL1 ReduceMean ReduceSum", Trait.SUMS)
family.mark("ReduceMax ReduceMin", Trait.KEEPS_SCALE)
family.mark("ReduceProd", Trait.ARITHMETIC)


def reduced(shape: Dims, axes: Iterable[int], keeps: bool) -> Dims:
    if not shape:  # onnxruntime reduces a scalar over whatever axes
        return ()
    gone = set(axes_in(axes, len(shape)))
    if keeps:
        return tuple([1 if axis in gone else size for axis, size in enumerate(shape)])
    return tuple([size for axis, size in enumerate(shape) if axis not in gone])


@family.rule(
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


@family.rule("ArgMax ArgMin")
def _arg(site: Site) -> Dims:
    return reduced(site.shape(0), [site.get("axis")], site.get("keepdims"))


@family.rule("GlobalAveragePool GlobalLpPool GlobalMaxPool")
def _global_pool(site: Site) -> Dims:
    shape = site.shape_from(0, 2)
    return reduced(shape, range(2, len(shape)), keeps=True)


@family.rule("NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss")
def _loss(site: Site) -> list[Dims | None]:
    scores, labels = site.fact(0).shape, site.fact(1).shape
    if scores is not None and labels is None:
        labels = with_dim(scores, 1)
    elif scores is not None and labels is not None:
        # The labels decide, since onnxruntime lets there be fewer of them.
        site.agree_all(with_dim(scores, 1), labels, "scores and labels")
    return [labels if site.get("reduction") == "none" else (), scores]


_EXACT = {"ReduceSum": np.add, "ReduceProd": np.multiply}
_EXACT |= {"ReduceMax": np.maximum, "ReduceMin": np.minimum}  # type: ignore[dict-item]


@family.kernel(" ".join(_EXACT), FIRST)
def _exactly(call: Call) -> Array:
    data, reducer = call.arrays[0], _EXACT[call.site.node.op_type]
    axes = call.site.reduced_axes(data.ndim)
    result = reducer.reduce(data, axes)
    if reducer in (np.add, np.multiply):
        exact.require_small_sum(data, reducer.reduce(np.abs(data.astype(np.float64)), axes))
    elif (data != data).any():  # runtimes differ on NaN
        raise UnknownError
    return np.reshape(result, call.shapes[0])


_ROUNDED: dict[str, Callable[[Array, tuple[int, ...]], Array]] = {
    "ReduceL1": lambda x, axes: np.abs(x).sum(axes),
    "ReduceL2": lambda x, axes: np.sqrt(np.square(x).sum(axes)),
    "ReduceMean": lambda x, axes: x.mean(axes),
    "ReduceProd": lambda x, axes: x.prod(axes),
    "ReduceSum": lambda x, axes: x.sum(axes),
    "ReduceSumSquare": lambda x, axes: np.square(x).sum(axes),
}


@family.rounding(" ".join(_ROUNDED))
def _roughly(call: Call) -> Array:
    data = call.arrays[0]
    axes = call.site.reduced_axes(data.ndim)
    if not axes or not data.size:  # runtimes differ on both
        raise UnknownError
    return _ROUNDED[call.site.node.op_type](data, axes)
