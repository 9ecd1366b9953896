"""Putting each difference in a part and in words, and saying once what repeats."""

from __future__ import annotations

import collections
import itertools
from collections.abc import Hashable, Iterable, Iterator
from typing import Any

from attrs import evolve

from onnxmodel.analysis import scopes
from onnxmodel.comparing.difference import Difference
from onnxmodel.comparing.summing import phrases
from onnxmodel.comparing.summing.parts import Finding
from onnxmodel.comparing.summing.tracing import Level, Tracing, tensors_in
from onnxmodel.ir.attribute import Attribute
from onnxmodel.ir.graph import Graph, Node
from onnxmodel.ir.metadata import Entry, OpsetImport
from onnxmodel.ir.model import Function, Model
from onnxmodel.ir.sparse import SparseTensor
from onnxmodel.ir.tensor import Tensor
from onnxmodel.ir.traversal import walk
from onnxmodel.views import text

_NOTES = ("doc_string", "metadata_props")
_ABOUT_THE_MODEL = ("producer_name", "producer_version", "domain", "model_version")
_UNORDERED = {
    "nodes",
    "initializers",
    "sparse_initializers",
    "quantization_annotations",
    "attributes",
    "attribute_defaults",
    "functions",
    "opset_imports",
    "metadata_props",
}
_DATA_TYPE_ATTRIBUTES = {("Cast", "to")}


class Findings:
    """Takes each difference while the comparison is paused at it.

    Attributes:
        weights: The differences in the values of tensors.
        left_out: How many differences were of value info, and how many of mere order.
    """

    def __init__(self, comparison: Tracing, a: Model, b: Model) -> None:
        self.comparison = comparison
        self.weights: list[Difference] = []
        self.left_out = collections.Counter[str]()
        self._origins = _origins(a), _origins(b)
        self._found: list[Finding] = []

    def add(self, difference: Difference) -> None:
        trail = self.comparison.trail
        if any(level.field == "value_infos" for level in trail):
            self.left_out["value_info"] += 1
        elif difference.kind == "moved" and trail[-1].field in _UNORDERED:
            self.left_out["order"] += 1
        else:
            self._found += self._of(difference, trail)

    def grouped(self, others: Iterable[Finding]) -> list[Finding]:
        """The findings, and `others`, with each change once."""
        groups: dict[tuple[str, ...], list[Finding]] = {}
        for x in (*others, *self._found):
            # Values' names differ from layer to layer, so they cannot tell changes apart.
            values = () if is_of_names(x) else (x.before, x.after)
            groups.setdefault((x.part, x.subject, x.what, *values), []).append(x)
        return list(map(_joined, groups.values()))

    def _of(self, difference: Difference, trail: list[Level]) -> Iterator[Finding]:
        part, last = _part(trail), trail[-1]
        if part == "interface":  # which is compared apart, always by its real names
            return
        subject, name = self._owner(trail)
        item = difference.b if difference.a is None else difference.a
        is_whole = difference.kind in ("added", "removed")
        if is_whole and isinstance(item, Node | Function | Tensor | SparseTensor) and last.field:
            yield from _of_whole(item, difference)
            return
        if part == "weights":
            yield from self._of_tensor(difference, trail, subject, name)
            return
        if isinstance(last.a, Node) and last.field in ("inputs", "outputs"):
            yield from self._of_connections(last, subject, name)
            return
        if isinstance(last.a, Node) and not last.field:
            after = text.operator(last.b)
            yield Finding("nodes", subject, "operator", subject, after, (name,))
        else:
            what = _what(trail, item)
            yield Finding(part, subject, what, *_sides(difference, subject, what), (name,))
        if part == "nodes":
            yield from _weights_in_attributes(difference, trail, name)

    def _owner(self, trail: list[Level]) -> tuple[str, str]:
        """The innermost thing that a person would look for, and its name."""
        for outer, level in reversed(list(itertools.pairwise(trail))):
            obj = self.comparison.shown(level.a)
            if isinstance(obj, Node):
                return text.operator(obj), self.comparison.name_of(level.a)
            if isinstance(obj, Function):
                return "function", text.operator(obj)
            if outer.field in ("initializers", "sparse_initializers"):
                return "tensor", obj.name
            if outer.field in ("inputs", "outputs") and outer is trail[1]:
                return outer.field.removesuffix("s"), obj.name
        return "graph" if trail[0].field == "graph" else "model", ""

    def _of_tensor(
        self, difference: Difference, trail: list[Level], subject: str, name: str
    ) -> Iterator[Finding]:
        if difference.kind == "values":
            if self.comparison.could_not_see(difference.a, difference.b):
                return  # a gap, which is not known to be a change
            self.weights.append(evolve(difference, name=name))
            what, sides = "values", phrases.elements(difference.a, difference.b)
        else:
            what, sides = trail[-1].field or "storage", phrases.sides(difference.a, difference.b)
        yield Finding("weights", "tensor", what, *sides, (name,))
        if attribute := _attribute(trail):  # it may as well be a shape or an axis
            yield Finding("nodes", subject, attribute, *sides, (name,))

    def _of_connections(self, level: Level, subject: str, name: str) -> Iterator[Finding]:
        nodes = level.a, level.b, self.comparison.shown(level.a), self.comparison.shown(level.b)
        slots = itertools.zip_longest(*(getattr(node, level.field) for node in nodes))
        for index, (a, b, given_a, given_b) in enumerate(slots):
            if a is not None and b is not None and self.comparison.is_same_value(a, b):
                continue
            before, after = ("none" if x is None else phrases.name(x) for x in (given_a, given_b))
            sides = (before, after) if before != after else ("", "")
            what = f"{level.field.removesuffix('s')} {index}"
            yield Finding("nodes", subject, what, *sides, (name,))
            if level.field == "inputs" and self._are_other_weights(a, b):
                yield Finding("weights", "tensor", "exchanged", names=(given_a,))

    def _are_other_weights(self, a: str, b: str) -> bool:
        ours, theirs = self._origins
        return a in ours and b in theirs and ours[a] != theirs[b]


def is_of_names(finding: Finding) -> bool:
    """Whether its two sides are names of values or of nodes."""
    is_connection = finding.part == "nodes" and finding.what.startswith(("input ", "output "))
    return is_connection or (finding.part, finding.what) == ("metadata", "name")


def _joined(group: list[Finding]) -> Finding:
    names = tuple(name for x in group for name in x.names)
    if len({(x.before, x.after) for x in group}) > 1:
        return evolve(group[0], before="", after="", names=names)
    return evolve(group[0], names=names)


def _part(trail: list[Level]) -> str:
    """The part that a difference is in. What no other part claims counts as `nodes`."""
    fields, last = [level.field for level in trail], trail[-1]
    if any(field in _NOTES for field in fields) or fields[0] in _ABOUT_THE_MODEL:
        return "metadata"
    if last.field == "name" and isinstance(last.a, Node | Graph):
        return "metadata"
    if "opset_imports" in fields or fields[0] == "ir_version":
        return "opsets"
    if fields[:2] in (["graph", "inputs"], ["graph", "outputs"]):
        return "interface"
    if last.field == "name" and isinstance(last.a, Tensor) and _attribute(trail):
        return "metadata"  # nothing reads an attribute's tensor by its name
    is_in_tensor = any(isinstance(level.a, Tensor | SparseTensor) for level in trail)
    return "weights" if is_in_tensor else "nodes"


def _attribute(trail: list[Level]) -> str:
    """The name of the attribute that the walk is in, unless it has gone on into a subgraph."""
    for level in reversed(trail):
        if isinstance(level.a, Attribute):
            return text.name(level.a.name)
        if isinstance(level.a, Graph):
            break
    return ""


def _what(trail: list[Level], item: Any) -> str:
    """The way from the owner down to what has changed, such as `axis` or `body inputs`."""
    words: list[str] = []
    for level in (*trail, Level(item, item)):
        obj = level.a
        if isinstance(obj, Node | Function) or (isinstance(obj, Tensor) and level.field):
            words.clear()
        if isinstance(obj, Attribute):
            words[-1:] = [phrases.name(obj.name)]
        elif isinstance(obj, Entry):
            words.append(phrases.name(obj.key))
        elif isinstance(obj, OpsetImport):
            words[-1:] = [phrases.name(obj.domain or "ai.onnx")]
        if level.field and not isinstance(obj, Entry | OpsetImport) and level.field != "graph":
            words.append(level.field)
    return " ".join(words) or trail[-1].field


def _sides(difference: Difference, subject: str, what: str) -> tuple[str, str]:
    a, b = difference.a, difference.b
    if difference.kind == "moved":
        return "", difference.message
    if (subject, what) in _DATA_TYPE_ATTRIBUTES and type(a) is type(b) is int:
        return phrases.data_type(a), phrases.data_type(b)
    return phrases.sides(a, b)


def _of_whole(item: Any, difference: Difference) -> Iterator[Finding]:
    """An item that one model lacks, and the weights that came or went with it."""
    kind, name = difference.kind, difference.name
    if isinstance(item, Tensor | SparseTensor):
        yield Finding("weights", "tensor", kind, names=(name,))
        return
    if isinstance(item, Function):
        name = text.operator(item)
    subject = text.operator(item) if isinstance(item, Node) else "function"
    yield Finding("nodes", subject, kind, names=(name,))
    if names := _weight_names(item, name):
        yield Finding("weights", "tensor", kind, names=names)


def _weights_in_attributes(
    difference: Difference, trail: list[Level], name: str
) -> Iterator[Finding]:
    """A change to a node or a graph that changes what the model has learnt, too."""
    last = trail[-1]
    node = next((level.a for level in reversed(trail) if isinstance(level.a, Node)), None)
    is_of_attributes = last.field == "attributes" or isinstance(last.a, Attribute)
    if is_of_attributes and node is not None and _stores_numbers(node):
        yield Finding("weights", "tensor", "attributes", names=(name,))
        return
    for kind, side in (("removed", difference.a), ("added", difference.b)):
        if names := _weight_names(side, name):
            yield Finding("weights", "tensor", kind, names=names)


def _weight_names(value: Any, owner: str) -> tuple[str, ...]:
    if isinstance(value, Node) and _stores_numbers(value):
        return (owner,) * max(1, sum(1 for _ in tensors_in(value)))
    return tuple(tensor.name or owner for tensor in tensors_in(value))


def _stores_numbers(node: Node) -> bool:
    """Whether its plain attributes are weights, as the thresholds of a tree are."""
    return node.op_type == "Constant" or (node.domain == "ai.onnx.ml" and bool(node.attributes))


def _origins(model: Model) -> dict[str, Hashable]:
    """For each value that is stored, or made of stored ones alone, a label of which those are.

    A weight and its `Transpose` have one label, since to read either is to read that weight.
    """
    stored = [x.name for graph in walk(model, Graph) for x in scopes.constants(graph)]
    stored += [x for node in walk(model, Node) if node.op_type == "Constant" for x in node.outputs]
    origins: dict[str, Hashable] = {name: name for name in stored}
    for node in walk(model, Node):
        sources = frozenset(origins.get(name) for name in node.inputs if name)
        if sources and None not in sources:
            label = next(iter(sources)) if len(sources) == 1 else hash(sources)
            for name in filter(None, node.outputs):
                origins.setdefault(name, label)
    return origins
