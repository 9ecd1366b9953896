"""Running one node whose inputs are all known, of whatever size."""

from __future__ import annotations

from collections.abc import Sequence
from typing import cast

import numpy as np

from onnxmodel.inference.facts import Array, Fact
from onnxmodel.inference.kernels.kernel import Call, Compute
from onnxmodel.inference.node_site import Site, UnknownError

_MOST_ROUNDED = 2**23  # elements, each of which is held as a float64 several times over


def compute(
    site: Site, inputs: list[Array | None], results: Sequence[Fact], may_round: bool = False
) -> list[Array]:
    """A standard node's outputs, whose types and fixed shapes are those of `results`.

    With `may_round` it uses the kernels for floats that are right only up to rounding.

    Raises:
        UnknownError: No kernel covers the case.
    """
    definition, dtype = site.definition, results[0].dtype
    if dtype is None or definition is None:
        raise UnknownError
    exact = definition.kernel.compute if definition.kernel else None
    kernel = definition.rounding if may_round else exact
    if kernel is None:
        raise UnknownError
    shapes = [cast(tuple[int, ...], fact.shape) for fact in results]
    call = Call(site, inputs, shapes, dtype.numpy())
    try:
        if all(0 in shape for shape in shapes):  # a kernel would still work along the other axes
            return [np.empty(shape, call.dtype) for shape in shapes]
        with np.errstate(all="ignore"):
            found = _rounded(kernel, call) if may_round else kernel(call)
            arrays = found if isinstance(found, list) else [found]
            return [
                np.asarray(array).reshape(shape).astype(call.dtype, copy=False)
                for array, shape in zip(arrays, shapes, strict=True)
            ]
    except (IndexError, ValueError):  # as for the largest of no numbers
        raise UnknownError from None


def _rounded(kernel: Compute, call: Call) -> Array:
    given = [array for array in call.arrays if array is not None]
    is_plain = call.dtype.kind == "f" and call.dtype.itemsize > 1 and given[0].dtype.kind in "fiu"
    if not is_plain or max(array.size for array in given) > _MOST_ROUNDED:
        raise UnknownError
    wide = [None if array is None else array.astype(np.float64) for array in call.arrays]
    result = np.asarray(kernel(call._replace(arrays=wide)), call.dtype)
    if not np.isfinite(result).all():  # a runtime may overflow at another point
        raise UnknownError
    return result
