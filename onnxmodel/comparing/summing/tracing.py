"""A comparison that knows, at each difference, which objects it is inside.

Differences are yielded one at a time. While the walk is paused at one, `trail` holds the pairs
of objects that lead to it.
"""

from __future__ import annotations

import collections
from collections.abc import Iterable, Iterator
from typing import Any

from attrs import define

from onnxmodel.analysis.functions import function_key
from onnxmodel.comparing.alignment import Pair, identity_of
from onnxmodel.comparing.by_structure import ByStructure
from onnxmodel.comparing.coverage import shared_file
from onnxmodel.comparing.difference import Difference
from onnxmodel.comparing.objects import Comparison, Differences, value_differences
from onnxmodel.ir.attribute import Attribute
from onnxmodel.ir.class_tools.fields import our_base
from onnxmodel.ir.graph import Node
from onnxmodel.ir.metadata import Entry, OpsetImport
from onnxmodel.ir.model import Function
from onnxmodel.ir.record import Record
from onnxmodel.ir.sparse import SparseTensor
from onnxmodel.ir.tensor import Tensor
from onnxmodel.ir.traversal import walk

# For each kind of item that a list holds by name, the fields that make up the name.
_NAMED_BY: dict[type, tuple[str, ...]] = {
    Node: ("outputs",),
    Tensor: ("name",),
    Attribute: ("name",),
    Function: ("domain", "name", "overload"),
    Entry: ("key",),
    OpsetImport: ("domain",),
}
_OPERATOR_FIELDS = {("Node", "op_type"), ("Node", "domain"), ("Node", "overload")}


@define
class Level:
    """Two objects that are being compared, and the field that the walk is in, if any."""

    a: Any
    b: Any
    field: str = ""


class Tracing(Comparison):
    """Compares by name.

    Attributes:
        trail: The levels from the models down to the current difference.
        compared: For each model, by id, the tensors whose values were compared.
    """

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.trail: list[Level] = []
        self.compared = collections.Counter[int](), collections.Counter[int]()

    def could_not_see(self, a: Tensor, b: Tensor) -> bool:
        """Whether the values of the two tensors that the walk is at were not to be had."""
        latest = (*self.coverage.unread[-1:], *self.coverage.unhashed[-1:])
        return any(x is a and y is b for x, y in latest)

    def is_same_value(self, a: str, b: str) -> bool:
        """Whether two names that nodes read stand for one value."""
        return a == b

    def values(self, path: str, a: Any, b: Any) -> Differences:
        if a is b:  # the walk passes over what the models share, which is equal all the same
            for tensor in tensors_in(a):
                self._count(self.shown(tensor), self.shown(tensor))
        return super().values(path, a, b)

    def objects(self, path: str, a: Any, b: Any) -> Differences:
        self.trail.append(Level(a, b))
        if self._is_replaced(a, b):  # then the attributes and inputs have other meanings
            yield Difference(path, self.shown(a), self.shown(b), "replaced", name=self.name_of(a))
        else:
            yield from super().objects(path, a, b)
        self.trail.pop()

    def field(self, path: str, a: Any, b: Any, name: str) -> Differences:
        self.trail[-1].field = name
        yield from super().field(path, a, b, name)

    def lists(
        self, path: str, a: tuple[Any, ...], b: tuple[Any, ...], pairs: Iterable[Pair]
    ) -> Differences:
        return super().lists(path, a, b, self._paired(a, b, pairs))

    def tensors(self, path: str, a: Tensor, b: Tensor) -> Differences:
        coverage = self.coverage
        count, retyped = coverage.compared, len(coverage.retyped)
        yield from super().tensors(path, a, b)
        if len(coverage.retyped) > retyped:
            yield from value_differences(path, a, b, self.tolerance)
        if coverage.compared > count and not shared_file(a, b):
            self._count(a, b)

    def _count(self, a: Tensor, b: Tensor) -> None:
        self.compared[0][id(a)] += 1
        self.compared[1][id(b)] += 1

    def _is_replaced(self, a: Any, b: Any) -> bool:
        if not isinstance(a, Node) or self.skipped & _OPERATOR_FIELDS:
            return False
        return function_key(a) != function_key(b)

    def _paired(self, a: Any, b: Any, pairs: Iterable[Pair]) -> Iterable[Pair]:
        pairs = self._without_guesses(a, b, pairs)
        return self._with_namesakes(a, b, list(pairs)) if self.trail[-1].field == "nodes" else pairs

    def _with_namesakes(self, a: Any, b: Any, pairs: list[Pair]) -> Iterator[Pair]:
        """A node that keeps its name and operator is the same, though another makes its output."""
        loose = [
            (i, j) for i, j, _ in pairs if i is None or j is None or self._is_replaced(a[i], b[j])
        ]
        free = {(b[j].name, function_key(b[j])): j for _, j in loose if j is not None and b[j].name}
        partners: dict[int | None, int] = {}
        for i, _ in loose:
            if i is not None and (key := (a[i].name, function_key(a[i]))) in free:
                partners[i] = free.pop(key)
        taken = set(partners.values())
        for i, j, moved in pairs:
            if i in partners:
                yield i, partners[i], False
            left, right = None if i in partners else i, None if j in taken else j
            if (left, right) != (None, None):
                yield left, right, moved

    def _without_guesses(self, a: Any, b: Any, pairs: Iterable[Pair]) -> Iterator[Pair]:
        """`diff` pairs what is left over by position. Here strangers are removed and added."""
        for i, j, moved in pairs:
            if i is not None and j is not None and self._are_strangers(a[i], b[j]):
                yield from ((i, None, False), (None, j, False))
            else:
                yield i, j, moved

    def _are_strangers(self, a: Any, b: Any) -> bool:
        # A sparse tensor's values carry its name.
        cls = Tensor if isinstance(a, SparseTensor) else our_base(type(a))
        fields = _NAMED_BY.get(cls, ())
        if not fields or any((cls.__name__, name) in self.skipped for name in fields):
            return False
        if identity_of(a) == identity_of(b) or self.trail[-1].field == "":
            return False  # with no field, it is an attribute's list, which goes by position
        if isinstance(a, Node):
            is_twin = bool(a.inputs) and (function_key(a), a.inputs) == (function_key(b), b.inputs)
            return not (is_twin or set(a.outputs) & set(b.outputs) - {""})
        return True


class TracingByStructure(Tracing, ByStructure):
    """Compares objects that `Renamed` has given common names."""

    def is_same_value(self, a: str, b: str) -> bool:
        return self.names.are_alike(a, b)

    def _paired(self, a: Any, b: Any, pairs: Iterable[Pair]) -> Iterable[Pair]:
        is_matched = self.trail[-1].field in ("nodes", "initializers", "sparse_initializers")
        return pairs if is_matched else super()._paired(a, b, pairs)


def tensors_in(value: Any) -> Iterator[Tensor]:
    """All tensors in the value of a field, whatever it is."""
    for item in value if isinstance(value, tuple) else [value]:
        if not isinstance(item, Record):
            return
        yield from walk(item, Tensor)
