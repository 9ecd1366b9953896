"""Walking two objects side by side."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from attrs import evolve

from onnxmodel.comparing import bulk
from onnxmodel.comparing.alignment import Pair, align
from onnxmodel.comparing.difference import Difference, Kind
from onnxmodel.errors import OnnxModelError, join_path
from onnxmodel.files.stripping import sha256
from onnxmodel.ir import floats, storage
from onnxmodel.ir.arrays import Array
from onnxmodel.ir.attribute import Attribute
from onnxmodel.ir.attribute_values import comparable
from onnxmodel.ir.enums import AttributeType
from onnxmodel.ir.graph import Graph, Node, ValueInfo
from onnxmodel.ir.internals import (
    slots_of,
    spare_data,
    stores_the_same,
    telling_strays,
    telling_value,
)
from onnxmodel.ir.model import Function, Model
from onnxmodel.ir.record import Record
from onnxmodel.ir.reprs import short_repr
from onnxmodel.ir.sparse import SparseTensor
from onnxmodel.ir.tensor import STORAGE_FIELDS, Tensor

Differences = Iterator[Difference]
Floats = float | tuple[float, ...]
_BULKY = (Model, Graph, Function, Tensor)  # testing these with == first would do the work twice


def changed(path: str, a: Any, b: Any) -> Difference:
    left, right = short_repr(a, 2), short_repr(b, 2)
    if left == right and isinstance(a, str | bytes | tuple):  # they differ past what is shown
        unequal = (i for i, (x, y) in enumerate(zip(a, b, strict=False)) if x != y)
        at = next(unequal, min(len(a), len(b)))
        left, right = f"from index {at}, {short_repr(a[at:])}", short_repr(b[at:])
    return Difference(path, a, b, f"{left} != {right}")


def _is_objects(value: Any) -> bool:
    return isinstance(value, tuple) and all(isinstance(item, Record) for item in value)


class Comparison:
    """Compares by name. `skipped` has the name of a class and of a field for each to ignore."""

    def __init__(self, tolerance: bulk.Tolerance, skipped: set[tuple[str, str]]) -> None:
        self.tolerance, self.skipped = tolerance, skipped

    def values(self, path: str, a: Any, b: Any) -> Differences:
        if a is b:
            return
        if isinstance(a, Record) and type(a) is type(b):
            if isinstance(a, _BULKY) or a != b:
                yield from self.objects(path, a, b)
        elif _is_objects(a) and _is_objects(b):
            yield from self.lists(path, a, b, align(a, b))
        elif a != b:
            yield changed(path, a, b)

    def objects(self, path: str, a: Any, b: Any) -> Differences:
        found = self._fields(path, a, b)
        name = self._name(a)
        return (_within(self.shown(a), name, each) for each in found) if name else found

    def shown(self, obj: Any) -> Any:
        """An object as the caller knows it."""
        return obj

    def _name(self, obj: Any) -> str:
        obj = self.shown(obj)
        if isinstance(obj, Node):
            return obj.name or next(filter(None, obj.outputs), "")
        return obj.name if isinstance(obj, Tensor | SparseTensor | ValueInfo) else ""

    def _fields(self, path: str, a: Any, b: Any) -> Differences:
        own: tuple[str, ...] = ()  # the fields that are compared together, not one by one
        if isinstance(a, Tensor):
            own = STORAGE_FIELDS
            if ("Tensor", "raw_data") not in self.skipped:
                yield from self.tensors(path, self.shown(a), self.shown(b))
        elif isinstance(a, Attribute):
            own = ("value", "stray_values")
            if ("Attribute", "value") not in self.skipped:
                yield from self.attributes(path, a, b)
        for name in slots_of(a):
            if name not in own and (type(a).__name__, name) not in self.skipped:
                yield from self.field(join_path(path, name), a, b, name)

    def field(self, path: str, a: Any, b: Any, name: str) -> Differences:
        return self.values(path, getattr(a, name), getattr(b, name))

    def lists(
        self, path: str, a: tuple[Any, ...], b: tuple[Any, ...], pairs: Iterable[Pair]
    ) -> Differences:
        for i, j, moved in pairs:
            if i is not None and j is not None:
                if moved:
                    yield self._of_item(f"{path}[{i}]", a[i], b[j], "moved", f"to index {j}")
                yield from self.values(f"{path}[{i}]", a[i], b[j])
            elif i is not None:
                yield self._of_item(f"{path}[{i}]", a[i], None, "removed")
            elif j is not None:
                yield self._of_item(f"{path}[{j}]", None, b[j], "added")

    def _of_item(self, path: str, a: Any, b: Any, kind: Kind, detail: str = "") -> Difference:
        item = b if a is None else a
        message = f"{kind} {detail or short_repr(self.shown(item), 2)}"
        return Difference(
            path, self.shown(a), self.shown(b), message, kind=kind, name=self._name(item)
        )

    def attributes(self, path: str, a: Attribute, b: Attribute) -> Differences:
        if telling_strays(a) != telling_strays(b):
            yield changed(join_path(path, "stray_values"), a.stray_values, b.stray_values)
        path, x, y = join_path(path, "value"), telling_value(a), telling_value(b)
        is_float = a.type in (AttributeType.FLOAT, AttributeType.FLOATS)
        if a.type is not b.type or not is_float or x is None or y is None:
            yield from self.values(path, x, y)
        elif comparable(x, a.type) == comparable(y, b.type):
            return
        elif np.size(x) != np.size(y):
            yield changed(path, x, y)
        else:
            yield from self._floats(path, x, y)

    def _floats(self, path: str, a: Floats, b: Floats) -> Differences:
        left, right = _as_float32(a), _as_float32(b)
        count, error = bulk.summarize([left], [right], self.tolerance)
        if not count:
            return
        if len(left) == 1:
            message = f"{floats.shortest(float(left[0]))} != {floats.shortest(float(right[0]))}"
        else:
            message = _counted(count, len(left), error)
        yield Difference(path, a, b, message, count, error)

    def tensors(self, path: str, a: Tensor, b: Tensor) -> Differences:
        if problem := storage.value_problem(a) or storage.value_problem(b):
            if not stores_the_same(a, b) and (message := _without_values(a, b, problem)):
                yield Difference(path, a, b, message, kind="values")
            return
        if spare_data(a) != spare_data(b):
            yield Difference(path, a, b, "the data in fields that hold no values differs")
        if (a.dtype, a.size) != (b.dtype, b.size):
            return  # which the type and the shape already show
        if a.dtype.bits:
            count, error = bulk.summarize(bulk.chunks(a), bulk.chunks(b), self.tolerance)
            if count:
                message = _counted(count, a.size, error)
                yield Difference(path, a, b, message, count, error, kind="values")
        elif count := sum(x != y for x, y in zip(a.string_data, b.string_data, strict=True)):
            yield Difference(
                path, a, b, f"{count} of {a.size} strings differ", count, kind="values"
            )


def _as_float32(value: Floats) -> Array:
    """By way of the bits, since numpy's own cast would change a signalling NaN."""
    return np.frombuffer(floats.pack(value if isinstance(value, tuple) else [value]), "<f4")


def _without_values(a: Tensor, b: Tensor, problem: Exception) -> str | None:
    """What to say of tensors that are stored differently, when one of them has no values."""
    if (a.omitted or b.omitted) and (left := _hash(a)) and (right := _hash(b)):
        if left != right:
            return f"the values differ: SHA-256 {left[:12]}... != {right[:12]}..."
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


def _within(owner: Any, name: str, difference: Difference) -> Difference:
    """Give a difference the name of what it is in, unless an inner object has named it."""
    if difference.name:
        return difference
    message = f"in {short_repr(name)}, {difference.message}" if owner.name else difference.message
    return evolve(difference, name=name, message=message)


def _counted(count: int, total: int, error: float) -> str:
    return f"{count} of {total} values differ, by at most {error:.6g}"
