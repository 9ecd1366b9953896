"""One node as a shape rule sees it, and the two ways in which a rule gives up."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from onnxmodel.inference import sizes
from onnxmodel.inference.context import Context
from onnxmodel.inference.definitions import Definition, Source, Trait
from onnxmodel.inference.facts import UNKNOWN, Dims, Fact, new_dims
from onnxmodel.inference.sizes import Expr, Size
from onnxmodel.ir.graph import Node
from onnxmodel.ops.special import FLAGS

MOST_RANK = 256
"""A tensor that would have more axes is of unknown rank."""
_MOST_LISTED = 2**17  # a list of sizes, such as that of a Split, is read up to this length


class UnknownError(Exception):
    """Nothing can be said of the outputs' shapes."""


class ShapeError(Exception):
    """The operands' shapes are such that no run can get through the node."""


class Site:
    """A node with its attributes resolved, and the facts of its inputs.

    A method that cannot give what it is asked for raises `UnknownError`, so a rule reads as if
    all were known.
    """

    __slots__ = ("context", "definition", "facts", "node", "signature")

    def __init__(
        self, context: Context, node: Node, definition: Definition | None, facts: list[Fact]
    ) -> None:
        self.context, self.node, self.definition, self.facts = context, node, definition, facts
        self.signature = definition.signature if definition else None

    @property
    def is_standard(self) -> bool:
        """Whether its name means what the specification says, and is no namesake's."""
        return self.signature is not None and self.signature.is_standard

    def has_trait(self, traits: Trait) -> bool:
        """Whether the operator is known to have any of these."""
        return self.definition is not None and self.definition.traits.overlaps(traits)

    @property
    def since(self) -> int:
        """The opset in which this version of the operator came."""
        return self.signature.since if self.signature else 1

    def has(self, index: int) -> bool:
        return index < len(self.facts) and self.node.inputs[index] != ""

    def fact(self, index: int) -> Fact:
        return self.facts[index] if index < len(self.facts) else UNKNOWN

    def shape(self, index: int, rank: int | None = None) -> Dims:
        """An input's shape. With `rank` it must have that rank, and so is never unknown."""
        shape = self.fact(index).shape
        if shape is None:
            if rank is None or rank > MOST_RANK:
                raise UnknownError
            return new_dims(rank)
        if rank is not None and len(shape) != rank:
            raise ShapeError(f"input {index} must have rank {rank}")
        return shape

    def shape_from(self, index: int, least_rank: int) -> Dims:
        shape = self.shape(index)
        if len(shape) < least_rank:
            raise ShapeError(f"input {index} must have rank {least_rank} or more")
        return shape

    def get(self, name: str, otherwise: Any = None) -> Any:
        """An attribute's value, or its default, or else `otherwise`."""
        for attribute in self.node.attributes:
            if attribute.name == name:
                kind = self.signature.attributes.get(name) if self.signature else None
                if attribute.ref_attr_name or attribute.type is not kind:
                    raise UnknownError
                # Only 0 and 1 have a meaning for a flag. A user's namesake need not be one.
                if name in FLAGS and attribute.value not in (0, 1) and not self._is_users():
                    raise UnknownError
                return attribute.value
        return self.signature.defaults.get(name, otherwise) if self.signature else otherwise

    def _is_users(self) -> bool:
        return self.definition is not None and self.definition.source is Source.USER

    def need(self, name: str) -> Any:
        if (value := self.get(name)) is None:
            raise UnknownError
        return value

    def elements(self, index: int) -> list[Any]:
        """A small input's elements, with `None` for those that are not known."""
        fact = self.fact(index)
        values = fact.values
        if values is None and fact.tensor and fact.tensor.size <= _MOST_LISTED:
            values = fact.stored()
        if values is not None:
            return list(values.reshape(-1).tolist())
        if fact.shape is None or len(fact.shape) > 1:
            raise UnknownError
        count = fact.shape[0] if fact.shape else 1
        if isinstance(count, Expr) or count > MOST_RANK:
            raise UnknownError
        return [None] * count

    def listed(self, index: int, name: str) -> list[Size | None] | None:
        """A list of integers that is an attribute in old opsets and an input in new ones."""
        if self.has(index):
            return [x if isinstance(x, int | Expr) else None for x in self.elements(index)]
        value = self.get(name)
        if value is None:
            return None
        return [value] if isinstance(value, int) else list(value)

    def numbers(self, index: int, name: str) -> list[int] | None:
        """Like `listed`, for a list that is of no use unless it is wholly known."""
        values = self.listed(index, name)
        if values is None:
            return None
        known = [value for value in values if isinstance(value, int)]
        if len(known) < len(values):
            raise UnknownError
        return known

    def scalar(self, index: int) -> Any:
        """The one element of an input, or `None` if it is not known."""
        values = self.fact(index).values
        return values.reshape(-1).tolist()[0] if values is not None and values.size == 1 else None

    def size(self, index: int) -> Size:
        """A scalar input that is a size."""
        return as_size(self.scalar(index))

    def sizes(self, index: int) -> Dims:
        """An input that is a shape."""
        return tuple(map(as_size, self.elements(index)))

    def reduced_axes(self, rank: int) -> tuple[int, ...]:
        """Those that a reduction sums up."""
        axes = self.numbers(1, "axes")
        if not axes and not self.get("noop_with_empty_axes"):
            return tuple(range(rank))
        return tuple(set(axes_in(axes or (), rank)))

    def result(self, index: int = 0) -> Dims:
        """An output's shape, for a node that has been typed."""
        shape = self.context.fact(self.node.outputs[index]).shape
        if shape is None:
            raise UnknownError
        return shape

    def agree(self, a: Size, b: Size, what: str) -> Size:
        """Two sizes that must be equal, as the one that says more."""
        if a == b:
            return a
        if isinstance(a, int) and isinstance(b, int):
            raise ShapeError(f"{what} are {a} and {b}")
        return min(a, b, key=vagueness)

    def agree_all(self, a: Sequence[Size], b: Sequence[Size], what: str) -> Dims:
        if len(a) != len(b):
            raise ShapeError(f"{what} have ranks {len(a)} and {len(b)}")
        return tuple(self.agree(x, y, f"the sizes of {what}") for x, y in zip(a, b, strict=True))


def vagueness(size: Size) -> tuple[bool, int]:
    """Orders equal sizes: a number, then the shortest expression in the inputs' symbols."""
    if isinstance(size, int):
        return False, 0
    return any(symbol.name is None for symbol in size.symbols), size.weight


def as_size(element: object) -> Size:
    return element if isinstance(element, int | Expr) else sizes.new_size()


def axis_in(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise ShapeError(f"there is no axis {axis} in rank {rank}")
    return axis % rank


def axes_in(axes: Iterable[int], rank: int) -> list[int]:
    return [axis_in(axis, rank) for axis in axes]


def with_dim(shape: Dims, axis: int, *dims: Size) -> Dims:
    """The shape with one dimension replaced by any number of others."""
    return (*shape[:axis], *dims, *shape[axis + 1 :])
