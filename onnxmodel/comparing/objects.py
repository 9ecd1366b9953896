"""Walking two objects side by side."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from attrs import evolve

from onnxmodel.analysis import scopes
from onnxmodel.comparing import bulk
from onnxmodel.comparing.alignment import Pair, align
from onnxmodel.comparing.coverage import Coverage
from onnxmodel.comparing.difference import Difference, Kind
from onnxmodel.comparing.wording import contrast, full_name
from onnxmodel.errors import OnnxModelError, join_path
from onnxmodel.files.stripping import sha256
from onnxmodel.ir.attribute import Attribute
from onnxmodel.ir.class_tools.fields import our_base
from onnxmodel.ir.class_tools.reprs import short_repr
from onnxmodel.ir.elements import arrays, floats, storage
from onnxmodel.ir.elements.arrays import Array
from onnxmodel.ir.elements.attribute_values import comparable
from onnxmodel.ir.enums import AttributeType
from onnxmodel.ir.graph import Node, ValueInfo
from onnxmodel.ir.internals import (
    slots_of,
    spare_data,
    stores_the_same,
    telling_strays,
    telling_value,
)
from onnxmodel.ir.record import Record, clear
from onnxmodel.ir.sparse import SparseTensor
from onnxmodel.ir.tensor import STORAGE_FIELDS, Tensor
from onnxmodel.ir.types import ValueType

Differences = Iterator[Difference]
Floats = float | tuple[float, ...]
_SKIP_STRAYS = {("Attribute", "value"), ("Attribute", "stray_values")}
_WITH_TENSORS = {kind for kind in AttributeType if "TENSOR" in kind.name or "GRAPH" in kind.name}


def changed(path: str, a: Any, b: Any) -> Difference:
    return Difference(path, a, b, contrast(a, b))


def _may_hold_tensors(obj: Record) -> bool:
    if isinstance(obj, Node):
        return any(attribute.type in _WITH_TENSORS for attribute in obj.attributes)
    if isinstance(obj, Attribute):
        return obj.type in _WITH_TENSORS
    return not isinstance(obj, ValueInfo | ValueType)


def _is_objects(value: Any) -> bool:
    return isinstance(value, tuple) and all(isinstance(item, Record) for item in value)


class Comparison:
    """Compares by name. `skipped` has the name of a class and of a field for each to ignore."""

    def __init__(self, tolerance: bulk.Tolerance, skipped: set[tuple[str, str]]) -> None:
        self.tolerance, self.skipped = tolerance, skipped
        self.coverage = Coverage()

    def values(self, path: str, a: Any, b: Any) -> Differences:
        if a is b:
            return
        if isinstance(a, Record) and type(a) is type(b):
            # With tensors, == would do the work twice, and pass over those that it cannot read.
            if _may_hold_tensors(a) or a != b:
                yield from self.objects(path, a, b)
        elif _is_objects(a) and _is_objects(b):
            yield from self.lists(path, a, b, align(a, b))
        elif a != b:
            yield changed(path, a, b)

    def objects(self, path: str, a: Any, b: Any) -> Differences:
        found = self._fields(path, a, b)
        name = self.name_of(a)
        return (within(self.shown(a), name, each) for each in found) if name else found

    def shown(self, obj: Any) -> Any:
        """An object as the caller knows it."""
        return obj

    def name_of(self, obj: Any) -> str:
        obj = self.shown(obj)
        if isinstance(obj, Node):
            return obj.name or scopes.first_output(obj)
        return obj.name if isinstance(obj, Tensor | SparseTensor | ValueInfo) else ""

    def _fields(self, path: str, a: Any, b: Any) -> Differences:
        own: tuple[str, ...] = ()  # the fields that are compared together, not one by one
        if isinstance(a, Tensor):
            own = STORAGE_FIELDS
            yield from self.tensors(path, self.shown(a), self.shown(b))
        elif isinstance(a, Attribute):
            own = ("value", "stray_values")
            yield from self.attributes(path, a, b)
        cls = our_base(type(a)).__name__
        for name in slots_of(a):
            if name not in own and (cls, name) not in self.skipped:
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
        message, name = f"{kind} {detail or short_repr(self.shown(item), 2)}", self.name_of(item)
        if not detail and name and repr(name) not in message:  # it was cut short
            message += f", named {full_name(name)}"
        return Difference(path, self.shown(a), self.shown(b), message, kind=kind, name=name)

    def attributes(self, path: str, a: Attribute, b: Attribute) -> Differences:
        has_other_strays = telling_strays(a) != telling_strays(b)
        if has_other_strays and not self.skipped & _SKIP_STRAYS:
            yield changed(join_path(path, "stray_values"), a.stray_values, b.stray_values)
        if ("Attribute", "value") in self.skipped:
            return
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
        errors = bulk.summarize([left], [right], self.tolerance)
        if not errors.total:
            return
        if len(left) == 1:
            x, y = (floats.unpack(side.tobytes())[0] for side in (left, right))
            message = contrast(*(n if math.isnan(n) else floats.shortest(n) for n in (x, y)))
        else:
            message = errors.describe(len(left))
        yield Difference(path, a, b, message, errors.total, errors.max_error)

    def tensors(self, path: str, a: Tensor, b: Tensor) -> Differences:
        if self.skips_values(a) or self.skips_values(b):
            return
        are_there = self.coverage.add(a, b)
        if problem := storage.value_problem(a) or storage.value_problem(b):
            self.coverage.compared += are_there and a.dtype == b.dtype
            if not stores_the_same(a, b) and (message := self._without_values(a, b, problem)):
                yield Difference(path, a, b, message, kind="values")
            return
        if self._spare(a) != self._spare(b):
            yield Difference(path, a, b, "the data in fields that hold no values differs")
        if (a.dtype, a.size) == (b.dtype, b.size):
            self.coverage.compared += 1
            yield from value_differences(path, a, b, self.tolerance)
        else:
            yield from self._of_other_form(path, a, b)

    def skips_values(self, tensor: Tensor) -> bool:
        """`raw_data` stands for all values, and another field for those that it holds."""
        fields = "raw_data", "omitted" if tensor.omitted else storage.value_field(tensor)
        return any(("Tensor", name) in self.skipped for name in fields)

    def _spare(self, tensor: Tensor) -> list[Any]:
        """The data in fields that the values do not come from."""
        unwanted = [name for name in storage.DATA_FIELDS if ("Tensor", name) in self.skipped]
        return spare_data(clear(tensor, *unwanted) if unwanted else tensor)

    def _of_other_form(self, path: str, a: Tensor, b: Tensor) -> Differences:
        """The type or the shape shows the difference, unless that field is ignored."""
        is_shown = (a.dtype != b.dtype and ("Tensor", "dtype") not in self.skipped) or (
            a.shape != b.shape and ("Tensor", "shape") not in self.skipped
        )
        if a.size == b.size and bulk.share_a_type(a, b):
            self.coverage.compared += 1
            if is_shown:
                self.coverage.retyped.append((path, a, b))
            else:
                yield from value_differences(path, a, b, self.tolerance)
        elif not is_shown:
            forms = f"{a.size} of {a.dtype} and {b.size} of {b.dtype}"
            yield Difference(path, a, b, f"the values cannot be compared: {forms}", kind="values")

    def _without_values(self, a: Tensor, b: Tensor, problem: Exception) -> str | None:
        """What to say of tensors that are stored differently, when one of them has no values."""
        if (a.omitted or b.omitted) and (left := _hash(a)) and (right := _hash(b)):
            if left != right:
                caveat = "; a tolerance cannot apply to a hash" if any(self.tolerance) else ""
                return f"the values differ: SHA-256 {left[:12]}... != {right[:12]}...{caveat}"
            if not (a.omitted and b.omitted):
                return None
        are_references = all(x.data_location and storage.external_problem(x) for x in (a, b))
        if are_references and ("Tensor", "external_data") in self.skipped:
            return None  # the coverage tells that they were not read
        return f"stored differently, and the values cannot be compared: {problem}"


def value_differences(path: str, a: Tensor, b: Tensor, tolerance: bulk.Tolerance) -> Differences:
    """Compare the values of two tensors of one size, whose types are equal or `share_a_type`."""
    if a.dtype.bits:
        pieces = arrays.pieces if a.dtype == b.dtype else bulk.wide_pieces
        errors = bulk.summarize(pieces(a), pieces(b), tolerance)
        if errors.total:
            message = errors.describe(a.size)
            yield Difference(path, a, b, message, errors.total, errors.max_error, kind="values")
    elif count := sum(x != y for x, y in zip(a.string_data, b.string_data, strict=True)):
        yield Difference(path, a, b, f"{count} of {a.size} strings differ", count, kind="values")


def _as_float32(value: Floats) -> Array:
    """By way of the bits, since numpy's own cast would change a signalling NaN."""
    return np.frombuffer(floats.pack(value if isinstance(value, tuple) else [value]), "<f4")


def _hash(tensor: Tensor) -> str:
    """The SHA-256 of the values, or nothing if it cannot be had."""
    if tensor.omitted:
        return tensor.omitted.sha256
    try:
        return sha256(tensor)
    except OnnxModelError:
        return ""


def within(owner: Any, name: str, difference: Difference) -> Difference:
    """Give a difference the name of what it is in, unless an inner object has named it."""
    if difference.name:
        return difference
    message = f"in {full_name(name)}, {difference.message}" if owner.name else difference.message
    return evolve(difference, name=name, message=message)
