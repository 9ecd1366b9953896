"""Constants, casts and quantization."""

from __future__ import annotations

import numpy as np

from onnxmodel.converting.migrations.registry import down, for_other_types
from onnxmodel.converting.moving_node import Draft, NoFormError
from onnxmodel.ir.data_types import DataType
from onnxmodel.ir.tensor import Tensor

_PLAIN_VALUES = {"float": np.float32, "int": np.int64, "string": object}


@down(12, "Constant")
def value_as_tensor(d: Draft) -> None:
    for name in [name for name in d.attributes if name.startswith("value_")]:
        dtype = _PLAIN_VALUES.get(name.removeprefix("value_").removesuffix("s"))
        d.set(value=Tensor.from_numpy(np.array(d.get(name), dtype)))
        d.drop(name)


@down(11, "Constant")
def no_sparse_value(d: Draft) -> None:
    if "sparse_value" in d.attributes:
        raise NoFormError("that opset has no sparse constants")


@for_other_types("Constant")
def constant_as_initializer(d: Draft) -> None:
    if d.converter.takes_initializers and "value" in d.attributes:
        d.become("Identity", d.get("value"))


@down(9, "ConstantOfShape")
def fill_by_expanding(d: Draft) -> None:
    value = d.get("value")
    filler = np.zeros((), np.float32) if value is None else value.numpy().reshape(())
    d.become("Expand", filler, d.inputs[0])


@down(15, "CastLike")
def cast_to_known_type(d: Draft) -> None:
    d.become("Cast", d.inputs[0], to=int(d.dtype(1)))


# The next three attributes matter only for types that came with them, which `fitting` refuses.


@down(19, "Cast CastLike QuantizeLinear")
def no_saturation(d: Draft) -> None:
    d.drop("saturate")


@down(24, "Cast CastLike")
def no_rounding_mode(d: Draft) -> None:
    d.drop("round_mode")


@down(27, "Range")
def no_stash_type(d: Draft) -> None:
    d.drop("stash_type")


@down(13, "DequantizeLinear QuantizeLinear")
def one_scale(d: Draft) -> None:
    if d.fact(1).shape not in ((), (1,)):
        raise NoFormError("that opset has one scale for a whole tensor")
    d.drop("axis")


@down(21, "QuantizeLinear")
def type_by_zero_point(d: Draft) -> None:
    """The output had the type of the zero point, or uint8 without one."""
    dtype = d.get("output_dtype")
    if dtype not in (0, DataType.UINT8) and not d.has(2):
        if dtype != DataType.INT8:
            raise d.refuse("output_dtype")
        if d.fact(1).shape == ():
            d.feed(2, np.zeros((), np.int8))
        else:
            zero = Tensor.from_numpy(np.zeros(1, np.int8))
            d.feed(2, d.op("ConstantOfShape", d.op("Shape", d.inputs[1]), value=zero))
    d.drop("output_dtype")


@down(23, "DequantizeLinear QuantizeLinear")
def type_of_the_scale(d: Draft) -> None:
    """The scale's type was implied, so an attribute that only repeats it can go."""
    name = "precision" if d.op_type == "QuantizeLinear" else "output_dtype"
    if d.get(name) and d.get(name) == int(d.dtype(1)):
        d.drop(name)
