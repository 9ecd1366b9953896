"""Where the free sizes lie in each value, and the nodes that have been written so far."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from onnxmodel.analysis.names import FreshNames
from onnxmodel.edit.workspace import compact
from onnxmodel.errors import with_article
from onnxmodel.inference import facts, sizes
from onnxmodel.inference.context import Context
from onnxmodel.inference.node_site import Site
from onnxmodel.inference.nodes import type_node
from onnxmodel.inference.sizes import Expr, Size, Symbol
from onnxmodel.inference.sizes.expression import from_atom
from onnxmodel.ir.data_types import DataType
from onnxmodel.ir.graph import Node
from onnxmodel.ir.record import patch, replace
from onnxmodel.ir.tensor import Tensor
from onnxmodel.ops import signatures


class UntracedError(Exception):
    """A free size cannot be followed through a node. The message says why."""


class Factor(NamedTuple):
    """A free size within an axis. `outer` is the old product of those that vary more slowly."""

    outer: Size
    size: Size


Layout = tuple[Factor, ...]
"""The free sizes in one axis, outermost first."""


class Plan(NamedTuple):
    """The result of a `Reshape`, of which inference alone would know less."""

    shape: Sequence[Size]
    layouts: Sequence[Layout]


def mentions(size: object, symbols: Iterable[Symbol]) -> bool:
    return isinstance(size, Expr) and not size.symbols.isdisjoint(symbols)


def quotient(a: Size, b: Size) -> Size | None:
    return None if b == 0 else sizes.exact_quotient(a, b)


class Trace:
    """A main graph that is being written anew.

    Attributes:
        numbers: What each free symbol was.
        batches: Those of them that were 1.
        nodes: The nodes so far, with those that were added.
        constants: The initializers that were added.
        dropped: The values that a mended node no longer reads.
    """

    def __init__(self, context: Context, numbers: Mapping[Symbol, int], taken: set[str]) -> None:
        self.context, self.numbers = context, numbers
        self.batches = [symbol for symbol, number in numbers.items() if number == 1]
        self.nodes: list[Node] = []
        self.constants: list[Tensor] = []
        self.dropped: set[str] = set()
        self._layouts: dict[str, Sequence[Layout]] = {}
        self._seen_at: dict[Size, tuple[str, int]] = {}
        self._computed: dict[Size, str] = {}
        self._taken, self._names = taken, FreshNames()
        for name in context.facts:
            self._note_sizes(name)

    def is_free(self, size: object) -> bool:
        return mentions(size, self.numbers)

    def old(self, size: Size) -> Size:
        return sizes.substitute(size, self.numbers) if self.is_free(size) else size

    def free_axes(self, name: str) -> list[int]:
        shape = self.context.fact(name).shape or ()
        return [axis for axis, size in enumerate(shape) if self.is_free(size)]

    def layout(self, name: str, axis: int) -> Layout:
        if name in self._layouts:
            return self._layouts[name][axis]
        return self.plain_layout((self.context.fact(name).shape or ())[axis])

    def plain_layout(self, size: Size) -> Layout:
        """For an axis that no `Reshape` has made. A batch in it is the outermost part."""
        factors = []
        for batch in map(from_atom, self.batches):
            if mentions(size, self.batches) and (rest := quotient(size, batch)) is not None:
                factors.append(Factor(1, batch))
                size = rest
        return (*factors, Factor(1, size)) if self.is_free(size) else tuple(factors)

    def site(self, node: Node) -> Site:
        known = list(map(self.context.fact, node.inputs))
        return Site(self.context, node, self.context.definition(node), known)

    def enter(self, node: Node, plan: Plan | None = None) -> None:
        """Type a node and keep it. By default, an axis is laid out as an operand's of its size."""
        self.nodes.append(node)
        inherited: dict[Size, Layout] = {}
        for name in reversed(node.inputs):
            shape = self.context.fact(name).shape or ()
            inherited |= {shape[axis]: self.layout(name, axis) for axis in self.free_axes(name)}
        for name, fact in zip(node.outputs, type_node(self.context, node), strict=False):
            if name:
                self.context.facts[name] = fact
                shape = fact.shape or ()
                if plan:
                    self.context.facts[name] = facts.Fact(fact.type, tuple(plan.shape))
                    self._layouts[name] = plan.layouts
                elif inherited:
                    self._layouts[name] = [inherited.get(x) or self.plain_layout(x) for x in shape]
                self._note_sizes(name)

    def _note_sizes(self, name: str) -> None:
        fact = self.context.fact(name)
        for axis, size in enumerate(fact.shape or ()):
            if isinstance(size, Expr) and size not in self._seen_at and fact.dtype:
                self._seen_at[size] = name, axis

    def with_input(self, node: Node, place: int, name: str) -> Node:
        self.dropped.add(node.inputs[place])
        return patch(node, inputs=(*node.inputs[:place], name, *node.inputs[place + 1 :]))

    def _fresh(self, stem: str) -> str:
        return self._names.numbered(stem, self._taken)

    def constant(self, value: Any) -> str:
        """A new initializer. Python's integers become int64."""
        tensor = replace(compact(value), name=self._fresh("sizes"))
        self.constants.append(tensor)
        self.context.facts[tensor.name] = facts.of_constant(tensor)
        return tensor.name

    def op(self, op_type: str, *inputs: str, **attributes: Any) -> str:
        """Add a standard node, and give its result."""
        opset = self.context.opsets.get("", 0)
        if opset < 7 or signatures.find("", op_type, opset) is None:
            raise UntracedError(
                f"that takes {with_article(op_type)} of a newer opset; convert the model first"
            )
        name = self._fresh(op_type.lower())
        self.enter(Node(op_type, inputs, [name], attributes))
        return name

    def unsqueezed(self, name: str, axes: list[int]) -> str:
        if self.context.opsets.get("", 0) < 13:
            return self.op("Unsqueeze", name, axes=axes)
        return self.op("Unsqueeze", name, self.constant(axes))

    def vector(self, entries: Sequence[Size]) -> str:
        """A value that holds these sizes when the model runs."""
        if all(isinstance(size, int) for size in entries):
            return self.constant(entries)
        parts = [self._computing(size) for size in entries]
        return self.op("Concat", *parts, axis=0) if len(parts) > 1 else parts[0]

    def edited(self, name: str, entries: Sequence[Any], changes: Mapping[int, Size]) -> str:
        """A vector of sizes with some of its entries changed. An unknown entry is `None`."""
        places = range(len(entries))
        if all(place in changes or isinstance(entries[place], int) for place in places):
            return self.vector([changes.get(place, entries[place]) for place in places])
        if self.context.fact(name).dtype is not DataType.INT64:
            raise UntracedError(f"{name!r} is computed, and is not of int64")
        # A mask zeroes the entries that change, and their new values are then added.
        kept = self.op("Mul", name, self.constant([int(place not in changes) for place in places]))
        return self.op("Add", kept, self.vector([changes.get(place, 0) for place in places]))

    def _computing(self, size: Size) -> str:
        """A vector of one size, which is a product of a number and the sizes of earlier values."""
        if size in self._computed:
            return self._computed[size]
        if isinstance(size, int):
            name = self.constant([size])
        elif size in self._seen_at:
            source, axis = self._seen_at[size]
            name = self.op("Gather", self.op("Shape", source), self.constant([axis]))
        else:
            part = next((x for x in self._seen_at if quotient(size, x) is not None), None)
            if part is None:
                raise UntracedError("it needs a size that no value before it has")
            name = self.op("Mul", self._computing(part), self._computing(quotient(size, part) or 0))
        self._computed[size] = name
        return name
