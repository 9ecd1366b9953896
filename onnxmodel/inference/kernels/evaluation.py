"""Running one node whose inputs are all known, of whatever size."""

from __future__ import annotations

from collections.abc import Sequence
from typing import cast

import numpy as np

from onnxmodel.inference.facts import Array, Fact
from onnxmodel.inference.kernels.registry import KERNELS, Call
from onnxmodel.inference.kernels.rounding import ROUNDING
from onnxmodel.inference.node_site import Site, UnknownError

_MOST_ROUNDED = 2**23  # elements, each of which is held as a float64 several times over


def can_compute(op_type: str) -> bool:
    return op_type in KERNELS or op_type in ROUNDING or op_type in ("Shape", "Size", "Identity")


def compute(
    site: Site, inputs: list[Array | None], results: Sequence[Fact], may_round: bool = False
) -> list[Array]:
    """A standard node's outputs, whose types and fixed shapes are those of `results`.

    With `may_round` it uses the kernels for floats that are right only up to rounding.

    Raises:
        UnknownError: No kernel covers the case.
    """
    op_type, dtype = site.node.op_type, results[0].dtype
    if dtype is None or op_type not in (ROUNDING if may_round else KERNELS):
        raise UnknownError
    shapes = [cast(tuple[int, ...], fact.shape) for fact in results]
    call = Call(site, inputs, shapes, dtype.numpy())
    try:
        if all(0 in shape for shape in shapes):  # a kernel would still work along the other axes
            return [np.empty(shape, call.dtype) for shape in shapes]
        with np.errstate(all="ignore"):
            found = _rounded(call) if may_round else KERNELS[op_type].compute(call)
            arrays = found if isinstance(found, list) else [found]
            return [
                np.asarray(array).reshape(shape).astype(call.dtype, copy=False)
                for array, shape in zip(arrays, shapes, strict=True)
            ]
    except (IndexError, ValueError):  # as for the largest of no numbers
        raise UnknownError from None


def _rounded(call: Call) -> Array:
    given = [array for array in call.arrays if array is not None]
    is_plain = call.dtype.kind == "f" and call.dtype.itemsize > 1 and given[0].dtype.kind in "fiu"
    if not is_plain or max(array.size for array in given) > _MOST_ROUNDED:
        raise UnknownError
    wide = [None if array is None else array.astype(np.float64) for array in call.arrays]
    result = np.asarray(ROUNDING[call.site.node.op_type](call._replace(arrays=wide)), call.dtype)
    if not np.isfinite(result).all():  # a runtime may overflow at another point
        raise UnknownError
    return result
