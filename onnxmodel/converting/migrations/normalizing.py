"""The normalizations."""

from __future__ import annotations

import numpy as np

from onnxmodel.converting.migrations.registry import down, up
from onnxmodel.converting.moving_node import MovingNode, NoFormError
from onnxmodel.ir.data_types import DataType

_FIXED_EPSILON = 1e-9


@up(9, "BatchNormalization")
def features_as_channels(m: MovingNode) -> None:
    """With `spatial=0`, each element of a sample had statistics of its own."""
    if not m.get("spatial"):
        if any(m.outputs[1:]):
            raise m.refuse("spatial")
        x = m.inputs[0]
        m.inputs = [m.op("Flatten", x), *(m.op("Reshape", key, [-1]) for key in m.inputs[1:])]
        m.reshape_after(m.op("Shape", x))
    m.drop("spatial")


@up(14, "BatchNormalization")
def training_by_attribute(m: MovingNode) -> None:
    if m.is_read(3) or m.is_read(4):
        raise NoFormError("from opset 14 it does not give the statistics of the batch")
    if any(m.outputs[1:]):
        m.set(training_mode=1)
        m.outputs = [key or m.fresh("unused") for key in m.outputs[:3]]
    else:
        del m.outputs[1:]


@down(14, "BatchNormalization")
def training_by_outputs(m: MovingNode) -> None:
    """Training was asked for by naming all five outputs."""
    if m.get("training_mode"):
        keys = m.outputs + [""] * (5 - len(m.outputs))
        m.outputs = [key or m.fresh("unused") for key in keys]
    m.drop("training_mode")


def _stash_type(m: MovingNode) -> DataType:
    number = m.get("stash_type", int(DataType.FLOAT))
    for dtype in DataType.FLOAT16, DataType.BFLOAT16, DataType.FLOAT, DataType.DOUBLE:
        if number == int(dtype):
            return dtype
    raise NoFormError(f"its stash_type of {number} is no type of float")


def _working_type(m: MovingNode) -> DataType:
    """Whatever the stash type, onnxruntime works in float32 at least, and keeps a double."""
    if m.fact(0).dtype is DataType.DOUBLE:
        return DataType.DOUBLE
    is_wide = m.get("stash_type") and _stash_type(m) is DataType.DOUBLE  # 0 asks for no type
    return DataType.DOUBLE if is_wide else DataType.FLOAT


def _inverse_root(m: MovingNode, x: str, axes: list[int]) -> str:
    """One over the root of the mean square."""
    epsilon = m.cast(m.key(np.array(m.get("epsilon"), np.float32)), _working_type(m))
    square = m.op("ReduceMean", m.op("Mul", x, x), axes)
    return m.op("Reciprocal", m.op("Sqrt", m.op("Add", square, epsilon)))


def _trailing_axes(m: MovingNode) -> list[int]:
    axis = m.get("axis")
    return list(range(axis, 0 if axis < 0 else m.rank()))


@down(17, "LayerNormalization")
def layer_normalization(m: MovingNode) -> None:
    x, axes = m.cast(m.inputs[0], _working_type(m)), _trailing_axes(m)
    mean = m.op("ReduceMean", x, axes)
    centered = m.op("Sub", x, mean)
    factor = _inverse_root(m, centered, axes)
    normal = m.cast_like(m.op("Mul", centered, factor))
    if m.has(2):
        m.become("Add", m.op("Mul", normal, m.inputs[1]), m.inputs[2])
    else:
        m.become("Mul", normal, m.inputs[1])
    for key, out in zip((mean, factor), m.outputs[1:], strict=False):
        if out:
            m.op("Identity", m.cast(key, _stash_type(m)), out=out)


@down(23, "RMSNormalization")
def rms_normalization(m: MovingNode) -> None:
    x = m.cast(m.inputs[0], _working_type(m))
    normal = m.op("Mul", x, _inverse_root(m, x, _trailing_axes(m)))
    m.become("Mul", m.cast_like(normal, 1), m.inputs[1])


@up(21, "GroupNormalization")
def scales_for_each_channel(m: MovingNode) -> None:
    """The scale and the bias had one number for each group."""
    repeats = m.op("Div", m.size(1), [m.get("num_groups")])
    shape = m.op("Concat", [1], repeats, axis=0)
    for index in (1, 2):
        columns = m.op("Expand", m.op("Reshape", m.inputs[index], [-1, 1]), shape)
        m.feed(index, m.op("Reshape", columns, [-1]))
    if m.fact(0).dtype is DataType.DOUBLE:
        m.set(stash_type=int(DataType.DOUBLE))


@down(21, "GroupNormalization")
def group_normalization(m: MovingNode) -> None:
    """The version of opset 18 has been withdrawn, so no older opset has the operator."""
    x = m.cast(m.inputs[0], _working_type(m))
    per_sample = m.op("ReduceProd", m.op("Shape", x, start=1))
    length = m.op("Div", per_sample, m.get("num_groups"))
    groups = m.op("Reshape", x, m.op("Concat", [0, m.get("num_groups")], length, axis=0))
    centered = m.op("Sub", groups, m.op("ReduceMean", groups, [2]))
    normal = m.op("Mul", centered, _inverse_root(m, centered, [2]))
    normal = m.cast_like(m.op("Reshape", normal, m.op("Shape", x)))
    scale, bias = (m.op("Reshape", key, [-1] + [1] * (m.rank() - 2)) for key in m.inputs[1:])
    m.become("Add", m.op("Mul", normal, scale), bias)


@down(29, "MeanVarianceNormalization")
def epsilon_is_fixed(m: MovingNode) -> None:
    if m.get("epsilon") != float(np.float32(_FIXED_EPSILON)) or not m.get("axes"):
        mean_variance_normalization(m)


@down(9, "MeanVarianceNormalization")
def mean_variance_normalization(m: MovingNode) -> None:
    x, axes = m.cast(m.inputs[0], m.wide_type()), list(m.get("axes")) or ""
    centered = m.op("Sub", x, m.op("ReduceMean", x, axes))
    deviation = m.op("Sqrt", m.op("ReduceMean", m.op("Mul", centered, centered), axes))
    epsilon = np.array(m.get("epsilon", _FIXED_EPSILON), m.wide_type().numpy())
    m.end_with(m.cast_like(m.op("Div", centered, m.op("Add", deviation, epsilon))))
