"""Reductions, and the family of Softmax."""

from __future__ import annotations

from onnxmodel.converting.migrations.axes import count_from_front
from onnxmodel.converting.migrations.registry import down, up
from onnxmodel.converting.moving_node import Draft, NoFormError

_ALL_BUT_SUM = (
    "ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd "
    "ReduceSumSquare"
)
_SOFTMAXES = "Hardmax LogSoftmax Softmax"
# What is left of a reduction over no axes, where that is not the input itself.
_OVER_NO_AXES = {"ReduceL1": "Abs", "ReduceL2": "Abs", "ReduceLogSum": "Log"}


@down(11, f"{_ALL_BUT_SUM} ReduceSum Squeeze")
def axes_from_front(d: Draft) -> None:
    count_from_front(d, "axes")


@up(13, "ReduceSum")
@up(18, _ALL_BUT_SUM)
def axes_to_input(d: Draft) -> None:
    d.to_input("axes", 1)


@down(13, "ReduceSum")
@down(18, _ALL_BUT_SUM)
def axes_to_attribute(d: Draft) -> None:
    x = d.inputs[0]
    if d.has(1) and d.fact(1).shape != (0,):
        d.to_attribute(1, "axes")
    elif not d.get("noop_with_empty_axes"):
        d.feed(1, "")
    elif d.op_type == "ReduceSumSquare":
        d.become("Mul", x, x)
    else:
        d.become(_OVER_NO_AXES.get(d.op_type, "Identity"), x)
    d.drop("noop_with_empty_axes")


def _is_last(d: Draft, axis: int) -> bool:
    shape = d.fact(0).shape
    return axis == -1 or (shape is not None and axis == len(shape) - 1)


@down(11, _SOFTMAXES)
def axis_from_front(d: Draft) -> None:
    count_from_front(d, "axis")


@up(13, _SOFTMAXES)
def flatten_around(d: Draft) -> None:
    """These worked on all the axes from `axis` on, as one."""
    x, axis = d.inputs[0], d.get("axis")
    if _is_last(d, axis):
        d.set(axis=axis)
        return
    d.feed(0, d.op("Flatten", x, axis=axis))
    d.set(axis=-1)
    d.reshape_after(d.op("Shape", x))


@down(13, _SOFTMAXES)
def transpose_around(d: Draft) -> None:
    """The old and the new meaning agree on the last axis, so the axis is moved there and back."""
    axis = d.get("axis")
    if _is_last(d, axis):
        d.set(axis=axis)
        return
    perm = list(range(d.rank()))
    if not -len(perm) <= axis < len(perm):
        raise NoFormError(f"there is no axis {axis} in rank {len(perm)}")
    perm[axis], perm[-1] = perm[-1], perm[axis]
    d.feed(0, d.op("Transpose", d.inputs[0], perm=perm))
    d.set(axis=len(perm) - 1)
    d.then(lambda made, wanted: d.op("Transpose", made, perm=perm, out=wanted))
