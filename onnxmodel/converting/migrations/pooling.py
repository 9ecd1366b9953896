"""The pools."""

from __future__ import annotations

from typing import NamedTuple

from onnxmodel.converting.migrations.registry import down
from onnxmodel.converting.moving_node import MovingNode, NoFormError


@down(10, "MaxPool")
@down(18, "LpPool")
@down(19, "AveragePool")
def no_dilation(m: MovingNode) -> None:
    if all(dilation == 1 for dilation in m.get("dilations", ())):
        m.drop("dilations")


class _Axis(NamedTuple):
    """How a window moves. `reach` is the kernel with the gaps of dilation; `size` may be open."""

    size: int | None
    kernel: int
    reach: int
    stride: int
    before: int
    after: int

    @property
    def may_start_in_padding(self) -> bool:
        """Whether rounding up can add a window that starts beyond the data."""
        if self.size is None:
            return self.after + self.stride > self.reach
        slack = self.size + self.before + self.after - self.reach
        last_start = slack + -slack % self.stride  # the slack, rounded up to a whole stride
        return last_start >= self.size + self.before


def _axes(m: MovingNode) -> list[_Axis]:
    kernel = m.get("kernel_shape")
    rank = len(kernel)
    strides, gaps = (m.get(name) or [1] * rank for name in ("strides", "dilations"))
    pads = m.get("pads") if m.get("auto_pad") == "NOTSET" else None
    pads = pads or [0] * 2 * rank
    shape = m.fact(0).shape or [None] * (rank + 2)
    lengths = len(strides), len(gaps), len(pads), len(shape)
    if lengths != (rank, rank, 2 * rank, rank + 2) or min(strides, default=1) < 1:
        raise NoFormError(f"its input, strides, dilations and pads do not suit {rank} axes")
    sizes = [size if isinstance(size, int) else None for size in shape[2:]]
    reaches = [(length - 1) * gap + 1 for length, gap in zip(kernel, gaps, strict=True)]
    return list(map(_Axis, sizes, kernel, reaches, strides, pads[:rank], pads[rank:]))


@down(22, "AveragePool LpPool MaxPool")
def no_window_starts_in_padding(m: MovingNode) -> None:
    """With `ceil_mode`, a last window that starts beyond the data is dropped from opset 22 on.

    Before, onnx counts that window and runtimes do not. So the node is given a form that has none.
    """
    if not m.get("ceil_mode"):
        return
    axes = _axes(m)
    doubtful = [axis for axis in axes if axis.may_start_in_padding]
    if not doubtful:
        return
    if m.get("auto_pad").startswith("SAME"):  # whose sizes do not depend on the rounding
        m.drop("ceil_mode")
        return
    # An average that counts the padding changes if a window that stays gets more or less of it.
    counts_padding = m.get("count_include_pad")
    can_shorten = all(x.stride <= x.reach and (x.size or not counts_padding) for x in doubtful)
    rounded_down = [min(x.after + x.stride - 1, x.reach - 1) for x in axes]
    can_round_down = all(
        after == x.after or (after < x.kernel and not counts_padding)  # runtimes pad no further
        for x, after in zip(axes, rounded_down, strict=True)
    )
    if can_shorten:  # with less padding at the end, no window can start in it
        _pad(m, axes, [x.reach - x.stride if x in doubtful else x.after for x in axes])
    elif can_round_down:  # with more, rounding down gives the same windows
        _pad(m, axes, rounded_down)
        m.drop("ceil_mode")
    else:
        _cut_afterwards(m, axes)


def _pad(m: MovingNode, axes: list[_Axis], after: list[int]) -> None:
    m.drop("auto_pad")
    m.set(pads=[*(axis.before for axis in axes), *after])


def _cut_afterwards(m: MovingNode, axes: list[_Axis]) -> None:
    """Keep only the windows that start before the data ends."""
    places = list(range(2, len(axes) + 2))
    sizes = m.op("Gather", m.op("Shape", m.inputs[0]), places)
    padded = m.op("Add", sizes, [axis.before + axis.stride - 1 for axis in axes])
    ends = m.op("Div", padded, [axis.stride for axis in axes])

    def cut(made: str, wanted: str) -> None:
        m.op("Slice", made, [0] * len(axes), ends, places, out=wanted)

    for place, key in enumerate(m.outputs):
        if key:
            m.then(cut, place)
