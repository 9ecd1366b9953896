"""The normalizations."""

from __future__ import annotations

import numpy as np

from onnxmodel.converting.migrations.registry import down, up
from onnxmodel.converting.moving_node import Draft, NoFormError
from onnxmodel.ir.data_types import DataType


@up(9, "BatchNormalization")
def features_as_channels(d: Draft) -> None:
    """With `spatial=0`, each element of a sample had statistics of its own."""
    if not d.get("spatial"):
        if any(d.outputs[1:]):
            raise d.refuse("spatial")
        x = d.inputs[0]
        d.inputs = [d.op("Flatten", x), *(d.op("Reshape", key, [-1]) for key in d.inputs[1:])]
        d.reshape_after(d.op("Shape", x))
    d.drop("spatial")


@up(14, "BatchNormalization")
def training_by_attribute(d: Draft) -> None:
    if d.is_read(3) or d.is_read(4):
        raise NoFormError("from opset 14 it does not give the statistics of the batch")
    if any(d.outputs[1:]):
        d.set(training_mode=1)
        d.outputs = [key or d.fresh("unused") for key in d.outputs[:3]]
    else:
        del d.outputs[1:]


@down(14, "BatchNormalization")
def training_by_outputs(d: Draft) -> None:
    """Training was asked for by naming all five outputs."""
    if d.get("training_mode"):
        keys = d.outputs + [""] * (5 - len(d.outputs))
        d.outputs = [key or d.fresh("unused") for key in keys]
    d.drop("training_mode")


def _stash_type(d: Draft) -> DataType:
    number = d.get("stash_type", int(DataType.FLOAT))
    for dtype in DataType.FLOAT16, DataType.BFLOAT16, DataType.FLOAT, DataType.DOUBLE:
        if number == int(dtype):
            return dtype
    raise NoFormError(f"its stash_type of {number} is no type of float")


def _working_type(d: Draft) -> DataType:
    """Whatever the stash type, onnxruntime works in float32 at least, and keeps a double."""
    if d.fact(0).dtype is DataType.DOUBLE:
        return DataType.DOUBLE
    is_wide = d.get("stash_type") and _stash_type(d) is DataType.DOUBLE  # 0 asks for no type
    return DataType.DOUBLE if is_wide else DataType.FLOAT


def _inverse_root(d: Draft, x: str, axes: list[int]) -> str:
    """One over the root of the mean square."""
    epsilon = d.cast(d.key(np.array(d.get("epsilon"), np.float32)), _working_type(d))
    square = d.op("ReduceMean", d.op("Mul", x, x), axes)
    return d.op("Reciprocal", d.op("Sqrt", d.op("Add", square, epsilon)))


def _like_input(d: Draft, key: str, index: int = 0) -> str:
    dtype = d.fact(index).dtype
    return d.cast(key, dtype) if dtype else d.op("CastLike", key, d.inputs[index])


def _trailing_axes(d: Draft) -> list[int]:
    axis = d.get("axis")
    return list(range(axis, 0 if axis < 0 else d.rank()))


@down(17, "LayerNormalization")
def layer_normalization(d: Draft) -> None:
    x, axes = d.cast(d.inputs[0], _working_type(d)), _trailing_axes(d)
    mean = d.op("ReduceMean", x, axes)
    centered = d.op("Sub", x, mean)
    factor = _inverse_root(d, centered, axes)
    normal = _like_input(d, d.op("Mul", centered, factor))
    if d.has(2):
        d.become("Add", d.op("Mul", normal, d.inputs[1]), d.inputs[2])
    else:
        d.become("Mul", normal, d.inputs[1])
    for key, out in zip((mean, factor), d.outputs[1:], strict=False):
        if out:
            d.op("Identity", d.cast(key, _stash_type(d)), out=out)


@down(23, "RMSNormalization")
def rms_normalization(d: Draft) -> None:
    x = d.cast(d.inputs[0], _working_type(d))
    normal = d.op("Mul", x, _inverse_root(d, x, _trailing_axes(d)))
    d.become("Mul", _like_input(d, normal, 1), d.inputs[1])


@up(21, "GroupNormalization")
def scales_for_each_channel(d: Draft) -> None:
    """The scale and the bias had one number for each group."""
    repeats = d.op("Div", d.size(1), [d.get("num_groups")])
    shape = d.op("Concat", [1], repeats, axis=0)
    for index in (1, 2):
        columns = d.op("Expand", d.op("Reshape", d.inputs[index], [-1, 1]), shape)
        d.feed(index, d.op("Reshape", columns, [-1]))
    if d.fact(0).dtype is DataType.DOUBLE:
        d.set(stash_type=int(DataType.DOUBLE))


@down(21, "GroupNormalization")
def group_normalization(d: Draft) -> None:
    """The version of opset 18 has been withdrawn, so no older opset has the operator."""
    x = d.cast(d.inputs[0], _working_type(d))
    per_sample = d.op("ReduceProd", d.op("Shape", x, start=1))
    length = d.op("Div", per_sample, d.get("num_groups"))
    groups = d.op("Reshape", x, d.op("Concat", [0, d.get("num_groups")], length, axis=0))
    centered = d.op("Sub", groups, d.op("ReduceMean", groups, [2]))
    normal = d.op("Mul", centered, _inverse_root(d, centered, [2]))
    normal = _like_input(d, d.op("Reshape", normal, d.op("Shape", x)))
    scale, bias = (d.op("Reshape", key, [-1] + [1] * (d.rank() - 2)) for key in d.inputs[1:])
    d.become("Add", d.op("Mul", normal, scale), bias)
