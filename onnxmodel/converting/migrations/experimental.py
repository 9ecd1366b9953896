"""The experimental operators of early ONNX, as standard ones."""

from __future__ import annotations

import numpy as np

from onnxmodel.converting.migrations.registry import EXPERIMENTS_END, up
from onnxmodel.converting.moving_node import MovingNode, NoFormError
from onnxmodel.ir.data_types import DataType
from onnxmodel.ir.tensor import Tensor
from onnxmodel.ops.special import PAST_THE_END


@up(EXPERIMENTS_END, "Affine")
def affine(m: MovingNode) -> None:
    scaled = m.op("Mul", m.inputs[0], m.like(m.get("alpha", 1.0)))
    m.become("Add", scaled, m.like(m.get("beta", 0.0)))


@up(EXPERIMENTS_END, "Scale")
def scale(m: MovingNode) -> None:
    m.become("Mul", m.inputs[0], m.like(m.get("scale", 1.0)))


@up(EXPERIMENTS_END, "ScaledTanh ParametricSoftplus")
def scaled_activation(m: MovingNode) -> None:
    inner = m.op("Mul", m.inputs[0], m.like(m.get("beta", 1.0)))
    curve = m.op("Tanh" if m.op_type == "ScaledTanh" else "Softplus", inner)
    m.become("Mul", curve, m.like(m.get("alpha", 1.0)))


@up(EXPERIMENTS_END, "ImageScaler")
def image_scaler(m: MovingNode) -> None:
    bias = np.array(m.get("bias", [0]), np.float32).reshape(-1, 1, 1)
    m.become("Add", m.op("Mul", m.inputs[0], m.like(m.get("scale", 1.0))), m.like(m.key(bias)))


@up(EXPERIMENTS_END, "Crop")
def crop(m: MovingNode) -> None:
    """`scale` is the size of the result, whatever the right and the bottom borders are."""
    border, size = m.get("border", ()), m.get("scale", ())
    if len(border) != 4 or len(size) not in (0, 2) or min(*border, *size) < 0:
        raise NoFormError("it needs four borders, and two sizes or none, that are not negative")
    left, top, right, bottom = border
    # An end of -0 would leave nothing, so a border of 0 needs an open end.
    ends = [-bottom or PAST_THE_END, -right or PAST_THE_END]
    if size:
        ends = [top + size[0], left + size[1]]
    m.become("Slice", m.inputs[0], [top, left], ends, [2, 3])


@up(EXPERIMENTS_END, "ConstantFill")
def constant_fill(m: MovingNode) -> None:
    number = m.get("dtype", int(DataType.FLOAT))
    if number not in map(int, (DataType.FLOAT, DataType.INT32, DataType.INT64, DataType.BOOL)):
        raise m.refuse("dtype")
    if not m.has(0):
        shape = m.key(list(m.get("shape", ())))
    elif m.get("input_as_shape"):
        shape = m.cast(m.inputs[0], DataType.INT64)
    else:
        shape = m.op("Shape", m.inputs[0])
    if extra := m.get("extra_shape"):
        shape = m.op("Concat", shape, list(extra), axis=0)
    value = np.array([m.get("value", 0.0)]).astype(DataType(number).numpy())
    m.become("ConstantOfShape", shape, value=Tensor.from_numpy(value))


@up(9, "MeanVarianceNormalization")
def normalization_by_flags(m: MovingNode) -> None:
    """Two flags stood in place of `axes`. As in onnxruntime, the mean is over the batch too."""
    if "axes" in m.attributes:
        raise NoFormError("before opset 9 it has no attribute 'axes'")
    x, axes = m.inputs[0], [0, 1, 2, 3] if m.get("across_channels") else [0, 2, 3]
    if m.get("normalize_variance", 1):
        m.become("MeanVarianceNormalization", x, axes=axes)
    else:
        m.become("Sub", x, m.op("ReduceMean", x, axes))
