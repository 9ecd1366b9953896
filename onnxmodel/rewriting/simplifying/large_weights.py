"""Folding a Cast or a Transpose of a large weight into a tensor that is computed at the save."""

from __future__ import annotations

import numpy as np

from onnxmodel.errors import OnnxModelError
from onnxmodel.inference.node_site import Site, UnknownError
from onnxmodel.ir.data_types import DataType, facts_of
from onnxmodel.ir.elements import arrays, derived, storage
from onnxmodel.ir.elements.transposing import Transposition
from onnxmodel.ir.tensor import Tensor

_WORTH_PUTTING_OFF = 1 << 18  # bytes
_FLOATS = DataType.FLOAT16, DataType.BFLOAT16, DataType.FLOAT, DataType.DOUBLE


def put_off(site: Site, dtype: DataType | None) -> Tensor | None:
    """The node's output, of type `dtype`, if it can be had without computing it now.

    It is lazy only if the weight is. Otherwise later passes may read it, as they may the weight.
    """
    weight = site.facts[0].tensor if site.facts else None
    if weight is None or dtype is None or not weight.dtype.bits or storage.value_problem(weight):
        return None
    if weight.nbytes < _WORTH_PUTTING_OFF and not storage.is_large_and_lazy(weight):
        return None
    if site.node.op_type == "Transpose":
        try:
            how = Transposition.of(weight.shape, (site.get("perm"),))
        except ValueError:
            raise UnknownError from None
        data = derived.transposed(storage.raw_values(weight), dtype, how, is_lazy=False)
        return Tensor(dtype, how.result, raw_data=data)
    is_number = weight.dtype in _FLOATS or facts_of(weight.dtype).is_integer
    if site.node.op_type == "Cast" and is_number and dtype in _FLOATS:
        source = storage.raw_values(weight)
        data = derived.CastBlob(source, weight.dtype, dtype, weight.size, is_lazy=False)
        return Tensor(dtype, weight.shape, raw_data=data)
    return None


def rounds_to_16_bits(site: Site, result: Tensor) -> bool:
    """onnxruntime may skip such a rounding, and go on with the wider number."""
    return result.dtype.bits == 16 and site.fact(0).dtype is not result.dtype


def is_seen_to_overflow(result: Tensor) -> bool:
    """Whether a value is not finite. A lazy tensor is not computed to find out."""
    if storage.is_large_and_lazy(result):
        return False
    try:
        for values in arrays.pieces(result):
            with np.errstate(invalid="ignore"):
                if not np.isfinite(values).all():
                    return True
    except OnnxModelError:  # its file has changed
        raise UnknownError from None
    return False
