"""Operators that make a tensor from attributes, from sizes, or from the shape of another."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from onnxmodel.inference import facts
from onnxmodel.inference.definitions import Outcome, Trait
from onnxmodel.inference.facts import MOST_VALUES, Array, Dims, Fact, new_dims
from onnxmodel.inference.kernels import NONE, Call, exact
from onnxmodel.inference.node_site import ShapeError, Site, UnknownError, as_size, axis_in
from onnxmodel.inference.ratios import as_ratio
from onnxmodel.inference.sizes import Size, ceil_divide, maximum, new_size
from onnxmodel.ir.data_types import DataType
from onnxmodel.ir.sparse import SparseTensor
from onnxmodel.ir.tensor import Tensor
from onnxmodel.operator_table.family import Family
from onnxmodel.operator_table.output_types import attribute_type, chosen_or_same_type

family = Family("Constant-25 ConstantOfShape-25 EyeLike-22 OneHot-28 Range-27 Shape-25 Size-25")
family.mark("Range", Trait.JUMPS)
family.mark("ConstantOfShape EyeLike", Trait.FILLS)
family.mark("Shape Size", Trait.MEASURES)
family.mark("Range", Trait.ARITHMETIC)
family.scalars("OneHot", 1)
family.scalars("Range", 0, 1, 2)

_PLAIN_TYPES = {"float": np.float32, "int": np.int64}


@family.rule("Constant")
def _constant(site: Site) -> Outcome:
    if len(site.node.attributes) != 1:
        return None
    name = site.node.attributes[0].name
    value = site.need(name)
    if isinstance(value, Tensor | SparseTensor):
        return facts.of_constant(value)
    shape = (len(value),) if isinstance(value, tuple) else ()
    dtype = _PLAIN_TYPES.get(name.removeprefix("value_").removesuffix("s"))
    if dtype is None or not site.signature or name not in site.signature.attributes:
        return shape
    if shape and shape[0] > MOST_VALUES:
        return facts.of_constant(Tensor.from_numpy(np.array(value, dtype), copy=False))
    return Fact(None, shape, np.array(value, dtype))


@family.rule("ConstantOfShape")
def _constant_of_shape(site: Site) -> Dims:
    return site.sizes(0)


@family.rule("EyeLike")
def _eye(site: Site) -> Dims:
    return site.shape(0, rank=2)


def _holding(shape: Dims, elements: Sequence[Size]) -> Fact:
    """A scalar or a vector whose elements are these sizes."""
    is_plain = all(isinstance(size, int) for size in elements)
    array = np.array(elements, np.int64 if is_plain else object)
    return Fact(None, shape, array if shape else array.reshape(()))


@family.rule("Shape")
def _shape(site: Site) -> Outcome:
    shape = site.fact(0).shape
    if shape is None:
        return new_dims(1)
    part = shape[site.get("start") : site.get("end")]
    return _holding((len(part),), part)


@family.rule("Size")
def _size(site: Site) -> Outcome:
    shape = site.fact(0).shape
    return () if shape is None else _holding((), [math.prod(shape)])


@family.rule("Range")
def _range(site: Site) -> Dims:
    ends = [site.scalar(index) for index in range(3)]
    if ends[2] == 0:
        raise ShapeError("the step is 0")
    if all(isinstance(end, float) for end in ends):
        return (_float_count(ends[0], ends[1], ends[2], site.fact(0).dtype),)
    start, limit, step = map(as_ratio, ends)
    if start is None or limit is None or step is None:
        return new_dims(1)
    # This is (limit - start) / step, with the fractions multiplied out.
    span = limit.numerator * start.denominator - start.numerator * limit.denominator
    stride = step.numerator * start.denominator * limit.denominator
    return (maximum(ceil_divide(span * step.denominator, stride), 0),)


def _float_count(start: float, limit: float, step: float, dtype: DataType | None) -> Size:
    """Runtimes round the span and the quotient in different widths, which can change the count."""
    if dtype is None:
        return new_size()
    with np.errstate(all="ignore"):
        span = dtype.numpy().type(limit - start)
        counts = {np.ceil(np.float64(x) / step) for x in (limit - start, span)}
    count, *others = counts
    return new_size() if others or not np.isfinite(count) else max(int(count), 0)


@family.rule("OneHot")
def _one_hot(site: Site) -> Dims:
    shape, depth = site.shape(0), site.scalar(1)
    axis = axis_in(site.get("axis"), len(shape) + 1)
    size = int(depth) if isinstance(depth, float) else as_size(depth)
    return *shape[:axis], size, *shape[axis:]


@family.kernel("Range")
def _compute_range(call: Call) -> Array:
    start, _, step = (array.reshape(()) for array in call.arrays)
    result: Array = start + step * np.arange(call.shapes[0][0], dtype=call.dtype)
    if exact.is_float(start):  # onnxruntime adds the step up, and so gathers rounding
        exact.require_small_sum(np.array([start, step]), np.abs(result))
    return result


@family.kernel("ConstantOfShape", NONE)
def _fill(call: Call) -> Array:
    value = call.site.get("value")
    if value is not None and value.size != 1:
        raise UnknownError
    return np.full(call.shapes[0], 0 if value is None else value.numpy().reshape(()), call.dtype)


family.types("Constant")(lambda site: attribute_type(site, "value"))
family.types("ConstantOfShape")(lambda site: attribute_type(site, "value", DataType.FLOAT))
family.types("EyeLike")(chosen_or_same_type)
