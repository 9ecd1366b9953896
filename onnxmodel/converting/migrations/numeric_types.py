"""Constants, casts and quantization."""

from __future__ import annotations

import numpy as np

from onnxmodel.converting.migrations.registry import down, for_other_types
from onnxmodel.converting.moving_node import MovingNode, NoFormError
from onnxmodel.ir.data_types import DataType
from onnxmodel.ir.tensor import Tensor

_PLAIN_VALUES = {"float": np.float32, "int": np.int64, "string": object}


@down(12, "Constant")
def value_as_tensor(m: MovingNode) -> None:
    for name in [name for name in m.attributes if name.startswith("value_")]:
        dtype = _PLAIN_VALUES.get(name.removeprefix("value_").removesuffix("s"))
        m.set(value=Tensor.from_numpy(np.array(m.get(name), dtype)))
        m.drop(name)


@down(11, "Constant")
def no_sparse_value(m: MovingNode) -> None:
    if "sparse_value" in m.attributes:
        raise NoFormError("that opset has no sparse constants")


@for_other_types("Constant")
def constant_as_initializer(m: MovingNode) -> None:
    if m.converter.takes_initializers and "value" in m.attributes:
        m.become("Identity", m.get("value"))


@down(9, "ConstantOfShape")
def fill_by_expanding(m: MovingNode) -> None:
    value = m.get("value")
    filler = np.zeros((), np.float32) if value is None else value.numpy().reshape(())
    m.become("Expand", filler, m.inputs[0])


@down(15, "CastLike")
def cast_to_known_type(m: MovingNode) -> None:
    m.become("Cast", m.inputs[0], to=int(m.dtype(1)))


# The next two attributes matter only for types that came with them, and those are refused.


@down(19, "Cast CastLike QuantizeLinear")
def no_saturation(m: MovingNode) -> None:
    m.drop("saturate")


@down(24, "Cast CastLike")
def no_rounding_mode(m: MovingNode) -> None:
    m.drop("round_mode")


@down(13, "DequantizeLinear QuantizeLinear")
def one_scale(m: MovingNode) -> None:
    if m.fact(1).shape not in ((), (1,)):
        raise NoFormError("that opset has one scale for a whole tensor")
    m.drop("axis")


@down(21, "QuantizeLinear")
def type_by_zero_point(m: MovingNode) -> None:
    """The output had the type of the zero point, or uint8 without one."""
    dtype = m.get("output_dtype")
    if dtype not in (0, DataType.UINT8) and not m.has(2):
        if dtype != DataType.INT8:
            raise m.refuse("output_dtype")
        if m.fact(1).shape == ():
            m.feed(2, np.zeros((), np.int8))
        else:
            zero = Tensor.from_numpy(np.zeros(1, np.int8))
            m.feed(2, m.op("ConstantOfShape", m.op("Shape", m.inputs[1]), value=zero))
    m.drop("output_dtype")


@down(23, "DequantizeLinear QuantizeLinear")
def type_of_the_scale(m: MovingNode) -> None:
    """The scale's type was implied, so an attribute that only repeats it can go."""
    name = "precision" if m.op_type == "QuantizeLinear" else "output_dtype"
    if m.get(name) and m.get(name) == int(m.dtype(1)):
        m.drop(name)


@down(11, "DynamicQuantizeLinear")
def quantize_by_range(m: MovingNode) -> None:
    x, zero = m.inputs[0], m.like(0)
    low = m.op("Min", m.op("ReduceMin", x, keepdims=0), zero)
    span = m.op("Sub", m.op("Max", m.op("ReduceMax", x, keepdims=0), zero), low)
    scale = m.op("Where", m.op("Greater", span, zero), m.op("Div", span, m.like(255)), m.like(1))
    # Opset 10 has no Round, but QuantizeLinear rounds and clips in the same way.
    zero_point = m.op("QuantizeLinear", m.op("Neg", low), scale, np.zeros((), np.uint8))
    m.give(1, scale)
    m.give(2, zero_point)
    m.become("QuantizeLinear", x, scale, zero_point)
