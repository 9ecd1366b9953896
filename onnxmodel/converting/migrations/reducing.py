"""Reductions, and the family of Softmax."""

from __future__ import annotations

from onnxmodel.converting.migrations.axes import count_from_front, exchanging
from onnxmodel.converting.migrations.registry import down, up
from onnxmodel.converting.moving_node import MovingNode

_ALL_BUT_SUM = (
    "ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd "
    "ReduceSumSquare"
)
_SOFTMAXES = "Hardmax LogSoftmax Softmax"
# What is left of a reduction over no axes, where that is not the input itself.
_OVER_NO_AXES = {"ReduceL1": "Abs", "ReduceL2": "Abs", "ReduceLogSum": "Log"}


@down(11, f"{_ALL_BUT_SUM} ReduceSum Squeeze")
def axes_from_front(m: MovingNode) -> None:
    count_from_front(m, "axes")


@up(13, "ReduceSum")
@up(18, _ALL_BUT_SUM)
def axes_to_input(m: MovingNode) -> None:
    m.to_input("axes", 1)


@down(13, "ReduceSum")
@down(18, _ALL_BUT_SUM)
def axes_to_attribute(m: MovingNode) -> None:
    x = m.inputs[0]
    if m.has(1) and m.fact(1).shape != (0,):
        m.to_attribute(1, "axes")
    elif not m.get("noop_with_empty_axes"):
        m.feed(1, "")
    elif m.op_type == "ReduceSumSquare":
        m.become("Mul", x, x)
    else:
        m.become(_OVER_NO_AXES.get(m.op_type, "Identity"), x)
    m.drop("noop_with_empty_axes")


def _is_last(m: MovingNode, axis: int) -> bool:
    shape = m.fact(0).shape
    return axis == -1 or (shape is not None and axis == len(shape) - 1)


@down(11, _SOFTMAXES)
def axis_from_front(m: MovingNode) -> None:
    count_from_front(m, "axis")


@up(13, _SOFTMAXES)
def flatten_around(m: MovingNode) -> None:
    """These worked on all the axes from `axis` on, as one."""
    x, axis = m.inputs[0], m.get("axis")
    if _is_last(m, axis):
        m.set(axis=axis)
        return
    m.feed(0, m.op("Flatten", x, axis=axis))
    m.set(axis=-1)
    m.reshape_after(m.op("Shape", x))


@down(13, _SOFTMAXES)
def transpose_around(m: MovingNode) -> None:
    """The old and the new meaning agree on the last axis, so the axis is moved there and back."""
    axis = m.get("axis")
    if _is_last(m, axis):
        m.set(axis=axis)
        return
    perm = exchanging(m, axis, -1)
    m.feed(0, m.op("Transpose", m.inputs[0], perm=perm))
    m.set(axis=len(perm) - 1)
    m.then(lambda made, wanted: m.op("Transpose", made, perm=perm, out=wanted))
