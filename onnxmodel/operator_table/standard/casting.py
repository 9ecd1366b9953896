"""Operators that change the data type: casts, and quantizing."""

from __future__ import annotations

import numpy as np

from onnxmodel.inference import sizes
from onnxmodel.inference.definitions import Trait
from onnxmodel.inference.facts import Array, Dims
from onnxmodel.inference.kernels import FIRST, Call, exact
from onnxmodel.inference.node_site import Site, UnknownError, axis_in
from onnxmodel.ir.data_types import DataType
from onnxmodel.operator_table.family import Family
from onnxmodel.operator_table.output_types import chosen_type
from onnxmodel.operator_table.standard.elementwise import same_shape

family = Family(
    """
    BitCast-26 Cast-28 CastLike-25 DequantizeLinear-28 DequantizePacked-29
    DynamicQuantizeLinear-11 QuantizeLinear-28
    """,
)
family.mark(
    "DequantizeLinear DequantizePacked DynamicQuantizeLinear QuantizeLinear", Trait.QUANTIZING
)
family.mark("BitCast Cast CastLike", Trait.ELEMENTWISE)
family.mark("Cast CastLike", Trait.MOVES)
family.scalars("DequantizeLinear QuantizeLinear", 1, 2)

family.rule("BitCast Cast CastLike")(same_shape)


@family.kernel("Cast CastLike", FIRST)
def _cast(call: Call) -> Array:
    data: Array = call.arrays[0]
    if data.dtype.kind not in "biuf" or call.dtype.kind not in "biuf":
        raise UnknownError
    if data.dtype.kind == "f" and call.dtype.kind in "iu":
        limits, whole = np.iinfo(call.dtype), np.trunc(data.astype(np.float64))
        if not ((whole >= limits.min) & (whole < limits.max + 1)).all():  # undefined out there
            raise UnknownError
    result = data.astype(call.dtype)
    if call.dtype.kind == "f" and call.dtype not in exact.FLOATS and (result != data).any():
        raise UnknownError  # onnxruntime may skip a rounding to a narrow float
    return result


@family.rounding("Cast")
def _rounded_cast(call: Call) -> Array:
    """There is nothing to do: the caller rounds each result to the output's type."""
    data: Array = call.arrays[0]
    return data


@family.rule("QuantizeLinear DequantizeLinear")
def _quantizing(site: Site) -> Dims:
    shape, scales = site.shape(0), site.fact(1).shape
    is_per_axis = scales is not None and len(scales) == 1 and sizes.differs(scales[0], 1)
    if scales and is_per_axis and site.since >= 13 and not site.get("block_size"):
        axis = axis_in(site.get("axis"), len(shape))
        site.agree(shape[axis], scales[0], "the axis and its scales")
    return shape


@family.rule("DynamicQuantizeLinear")
def _dynamic_quantize(site: Site) -> list[Dims | None]:
    return [site.fact(0).shape, (), ()]


@family.rule("DequantizePacked")
def _stated(site: Site) -> Dims:
    return tuple(site.need("shape"))


family.types("BitCast Cast")(chosen_type)
family.types("DequantizeLinear")(lambda site: chosen_type(site) or site.fact(1).type)
family.types("DequantizePacked")(lambda site: chosen_type(site, DataType.FLOAT))
family.types("QuantizeLinear")(lambda site: chosen_type(site, DataType.UINT8))
