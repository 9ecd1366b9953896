"""The rule that no weight is NaN or infinite. Unlike the others, it reads every weight."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from onnxmodel.checking.problem import Problem
from onnxmodel.errors import ExternalDataError
from onnxmodel.ir.attribute import Attribute
from onnxmodel.ir.data_types import facts_of
from onnxmodel.ir.elements import arrays, storage
from onnxmodel.ir.model import Model
from onnxmodel.ir.record import Message
from onnxmodel.ir.tensor import Tensor
from onnxmodel.ir.traversal import locate


def non_finite_weights(model: Model, allows_infinite_scalars: bool) -> Iterator[Problem]:
    """One problem for each tensor or attribute, and one for all tensors that could not be read."""
    unread = []
    for path, item in locate(model, Message):
        if isinstance(item, Attribute) and (numbers := _numbers(item)):
            what, size, pieces = f"the attribute {item.name!r}", len(numbers), [np.array(numbers)]
            nans, infinities = _count(pieces)
        elif isinstance(item, Tensor) and facts_of(item.dtype).kind in ("float", "complex"):
            if storage.value_problem(item):
                unread.append(item.name or path)
                continue
            what, size = f"tensor {item.name!r}" if item.name else "the tensor", item.size
            try:
                nans, infinities = _count(arrays.pieces(item))
            except ExternalDataError as error:
                yield Problem(path, f"{what} cannot be read: {error}")
                continue
        else:
            continue
        if nans or (infinities and not (allows_infinite_scalars and size == 1)):
            yield Problem(path, f"{what} {_verdict(nans, infinities, size)}")
    if unread:
        more = f" and {len(unread) - 1:,} more" if len(unread) > 1 else ""
        where = f"tensor {unread[0]!r}{more}, whose values are not at hand"
        # Not a mere warning, or a gate would pass on weights that it never saw.
        yield Problem("", f"NaN and infinity could not be looked for in {where}")


def _numbers(attribute: Attribute) -> tuple[float, ...]:
    """The weights in an attribute: a list, as linear models and trees have, or a constant.

    Any other lone number is a setting, where NaN or infinity can mean "missing" or "no bound".
    """
    value = attribute.value
    if isinstance(value, float):
        return (value,) if attribute.name == "value_float" else ()
    return value if isinstance(value, tuple) and value and isinstance(value[0], float) else ()


def _count(pieces: Iterable[Any]) -> tuple[int, int]:
    """How many values are NaN, and how many others are infinite."""
    nans = infinities = 0
    with np.errstate(invalid="ignore"):  # a signalling NaN
        for values in pieces:
            if others := values.size - int(np.count_nonzero(np.isfinite(values))):
                found = int(np.count_nonzero(np.isnan(values)))
                nans, infinities = nans + found, infinities + others - found
    return nans, infinities


def _verdict(nans: int, infinities: int, size: int) -> str:
    if size == 1:
        return "is NaN" if nans else "is an infinite scalar"
    counts = [f"{n:,} {kind}" for n, kind in ((nans, "NaN"), (infinities, "infinite")) if n]
    return f"has {' and '.join(counts)} of {size:,} values"
