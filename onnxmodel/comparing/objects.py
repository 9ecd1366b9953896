"""Walking two objects side by side."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from onnxmodel.collector import paused_collector
from onnxmodel.comparing import numbers
from onnxmodel.comparing.alignment import align
from onnxmodel.comparing.difference import Difference
from onnxmodel.errors import OnnxModelError, join_path
from onnxmodel.files.stripping import sha256
from onnxmodel.ir import floats, storage
from onnxmodel.ir.attribute import Attribute
from onnxmodel.ir.attribute_values import comparable
from onnxmodel.ir.enums import AttributeType
from onnxmodel.ir.graph import Graph
from onnxmodel.ir.internals import (
    slots_of,
    spare_data,
    stores_the_same,
    telling_strays,
    telling_value,
)
from onnxmodel.ir.model import Function, Model
from onnxmodel.ir.record import Message, Record
from onnxmodel.ir.reprs import short_repr
from onnxmodel.ir.tensor import STORAGE_FIELDS, Tensor

Differences = Iterator[Difference]
_BULKY = (Model, Graph, Function, Tensor)  # testing these with == first would do the work twice


def diff(a: Message, b: Message, rtol: float = 0, atol: float = 0) -> list[Difference]:
    """Return every difference between two objects; with no tolerance, none exactly if `a == b`.

    Tensor values and float attributes match if `abs(a - b) <= atol + rtol * abs(b)`, or if
    both are NaN. How a tensor is stored, and whether a default is written out, are ignored.
    Beyond `==`, a tensor also matches the hash that `strip_weights` left of it.
    """
    if not isinstance(a, Message) or not isinstance(b, Message):
        raise TypeError(
            f"expected objects of the model, got {type(a).__name__} and {type(b).__name__}"
        )
    if not (rtol >= 0 and atol >= 0):
        raise ValueError("rtol and atol must be zero or more")
    with paused_collector():
        return list(_Comparison(numbers.Tolerance(rtol, atol)).values("", a, b))


def _changed(path: str, a: Any, b: Any) -> Difference:
    left, right = short_repr(a, 2), short_repr(b, 2)
    if left == right and isinstance(a, str | bytes | tuple):  # they differ past what is shown
        at = next(
            (i for i, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), min(len(a), len(b))
        )
        left, right = f"from index {at}, {short_repr(a[at:])}", short_repr(b[at:])
    return Difference(path, a, b, f"{left} != {right}")


def _is_objects(value: Any) -> bool:
    return isinstance(value, tuple) and all(isinstance(item, Record) for item in value)


class _Comparison:
    def __init__(self, tolerance: numbers.Tolerance) -> None:
        self.tolerance = tolerance

    def values(self, path: str, a: Any, b: Any) -> Differences:
        if a is b:
            return
        if isinstance(a, Record) and type(a) is type(b):
            if isinstance(a, _BULKY) or a != b:
                yield from self.objects(path, a, b)
        elif _is_objects(a) and _is_objects(b):
            yield from self.lists(path, a, b)
        elif a != b:
            yield _changed(path, a, b)

    def objects(self, path: str, a: Any, b: Any) -> Differences:
        own: tuple[str, ...] = ()
        if isinstance(a, Tensor):
            own = STORAGE_FIELDS
            yield from self.tensors(path, a, b)
        elif isinstance(a, Attribute):
            own = ("value", "stray_values")
            yield from self.attributes(path, a, b)
        for name in slots_of(a):
            if name not in own:
                yield from self.values(join_path(path, name), getattr(a, name), getattr(b, name))

    def lists(self, path: str, a: tuple[Any, ...], b: tuple[Any, ...]) -> Differences:
        for i, j, moved in align(a, b):
            if i is not None and j is not None:
                if moved:
                    yield Difference(f"{path}[{i}]", a[i], b[j], f"moved to index {j}")
                yield from self.values(f"{path}[{i}]", a[i], b[j])
            elif i is not None:
                yield Difference(f"{path}[{i}]", a[i], None, f"removed {short_repr(a[i], 2)}")
            elif j is not None:
                yield Difference(f"{path}[{j}]", None, b[j], f"added {short_repr(b[j], 2)}")

    def attributes(self, path: str, a: Attribute, b: Attribute) -> Differences:
        if telling_strays(a) != telling_strays(b):
            yield _changed(join_path(path, "stray_values"), a.stray_values, b.stray_values)
        path, x, y = join_path(path, "value"), telling_value(a), telling_value(b)
        is_float = a.type in (AttributeType.FLOAT, AttributeType.FLOATS)
        if a.type is not b.type or not is_float or x is None or y is None:
            yield from self.values(path, x, y)
        elif comparable(x, a.type) == comparable(y, b.type):
            return
        elif np.size(x) != np.size(y):
            yield _changed(path, x, y)
        else:
            left, right = (
                np.frombuffer(floats.pack(v if isinstance(v, tuple) else [v]), "<f4")
                for v in (x, y)
            )
            count, error = numbers.summarize([left], [right], self.tolerance)
            if count:
                message = (
                    _changed(path, x, y).message
                    if len(left) == 1
                    else _bulk(count, len(left), error)
                )
                yield Difference(path, x, y, message, count, error)

    def tensors(self, path: str, a: Tensor, b: Tensor) -> Differences:
        if problem := storage.value_problem(a) or storage.value_problem(b):
            if not stores_the_same(a, b) and (message := _without_values(a, b, problem)):
                yield Difference(path, a, b, message)
            return
        if spare_data(a) != spare_data(b):
            yield Difference(path, a, b, "the data in fields that hold no values differs")
        if (a.dtype, a.size) != (b.dtype, b.size):
            return  # which the type and the shape already show
        if a.dtype.bits:
            count, error = numbers.summarize(numbers.chunks(a), numbers.chunks(b), self.tolerance)
            if count:
                yield Difference(
                    path, a, b, f"{_named(a)}{_bulk(count, a.size, error)}", count, error
                )
        elif count := sum(x != y for x, y in zip(a.string_data, b.string_data, strict=True)):
            yield Difference(path, a, b, f"{_named(a)}{count} of {a.size} strings differ", count)


def _without_values(a: Tensor, b: Tensor, problem: Exception) -> str | None:
    """What to say of tensors that are stored differently, when one of them has no values."""
    if (a.omitted or b.omitted) and (left := _hash(a)) and (right := _hash(b)):
        if left != right:
            return f"{_named(a)}the values differ: SHA-256 {left[:12]}... != {right[:12]}..."
        if not (a.omitted and b.omitted):
            return None
    return f"stored differently, and the values cannot be compared: {problem}"


def _hash(tensor: Tensor) -> str:
    """The SHA-256 of the values, or nothing if it cannot be had."""
    if tensor.omitted:
        return tensor.omitted.sha256
    try:
        return sha256(tensor)
    except OnnxModelError:
        return ""


def _named(tensor: Tensor) -> str:
    return f"in {short_repr(tensor.name)}, " if tensor.name else ""


def _bulk(count: int, total: int, error: float) -> str:
    return f"{count} of {total} values differ, by at most {error:.6g}"
