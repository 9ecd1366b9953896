"""A model as values and the links between them, with no borders at subgraphs or functions."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator

from attrs import Factory, define

from onnxmodel.edit.editor import Block
from onnxmodel.edit.workspace import Workspace
from onnxmodel.inference.definitions import Trait
from onnxmodel.inference.facts import MOST_VALUES, Fact
from onnxmodel.ir.data_types import DataType
from onnxmodel.ir.enums import AttributeType
from onnxmodel.ir.graph import Node
from onnxmodel.ir.tensor import Tensor

KEEPING_THE_SCALE = Trait.MOVES | Trait.KEEPS_SCALE
"""The traits of the operators whose results are about as large, or as small, as an operand."""
ANY_ARITHMETIC = KEEPING_THE_SCALE | Trait.SUMS | Trait.ARITHMETIC
"""The traits of all that sizes, positions and angles are worked out with."""


@define(eq=False)
class Slot:
    """Ports that must have one type.

    Attributes:
        reason: Why it keeps the old type, if it must.
        is_wanted: Whether it is converted even if that takes more casts.
        is_new: The outcome.
    """

    reason: str = ""
    is_wanted: bool = False
    is_new: bool = False
    joined_to: Slot | None = None


@define(eq=False, repr=False)
class Port:
    """A place that has a type. `is_old` says whether that is, or holds, the one to convert."""

    fact: Fact
    is_old: bool
    _slot: Slot = Factory(Slot)

    @property
    def slot(self) -> Slot:
        """Joined slots form a tree, whose root stands for them all."""
        root = self._slot
        while root.joined_to:
            root.joined_to = root.joined_to.joined_to or root.joined_to  # shortens later searches
            root = root.joined_to
        self._slot = root
        return root

    @property
    def is_new(self) -> bool:
        return self.is_old and self.slot.is_new


@define(eq=False, repr=False, kw_only=True)
class Value(Port):
    """A value, as the port that makes it.

    Attributes:
        tensor: What it is, for an initializer or a `Constant`. Such a value needs no slot of its
            own, since it can be stored in each type that its readers want.
        default: For an input, the initializer that stands in for it when it is not fed.
        makers: There are several for an input of a function, or the state of a loop.
    """

    space: Workspace
    key: str
    tensor: Tensor | None = None
    default: Tensor | None = None
    makers: list[Link] = Factory(list)
    readers: list[Link] = Factory(list)
    uses: list[Use] = Factory(list)

    @property
    def name(self) -> str:
        return self.space.editor.name(self.key)

    @property
    def is_weight(self) -> bool:
        return self.tensor is not None and self.tensor.size > MOST_VALUES

    def ports(self) -> list[Port]:
        """The value and its uses. If they all have one type, it needs no cast."""
        return [self, *(use for use in self.uses if not use.takes_any)]


@define(eq=False, repr=False, kw_only=True)
class Use(Port):
    """An input of a node, or an output of a graph or function.

    Attributes:
        takes_any: Whether it reads the value in whichever type that has, as `Shape` does.
    """

    value: Value
    takes_any: bool = False


@define(eq=False, repr=False)
class Link:
    """A node, or one passage of a value into or out of a node's subgraph or function.

    Attributes:
        operator: The name of a standard operator, `Identity` for a passage, and otherwise empty.
        inputs, outputs: By position. One that is left out is `None`.
    """

    node: Node
    operator: str
    traits: Trait
    inputs: list[Use | None]
    outputs: list[Value | None]

    def has_trait(self, traits: Trait) -> bool:
        """Whether the operator has any of these."""
        return self.traits.overlaps(traits)

    @property
    def is_cast(self) -> bool:
        return self.operator in ("Cast", "CastLike")

    @property
    def takes_any_type(self) -> bool:
        """Whether its first input may have any type, whatever the other ports have."""
        return self.has_trait(Trait.MEASURES) or self.is_cast

    def input(self, index: int) -> Value | None:
        use = self.inputs[index] if index < len(self.inputs) else None
        return use.value if use else None

    def operands(self) -> list[Value]:
        """The inputs of the old type."""
        return [use.value for use in self.inputs if use and use.is_old]

    def results(self) -> list[Value]:
        """The outputs of the old type."""
        return [value for value in self.outputs if value and value.is_old]

    def float_attributes(self) -> dict[str, float]:
        """Such as the bounds of an old `Clip`. One that a function's caller gives is not known."""
        given = (x for x in self.node.attributes if not x.ref_attr_name)
        return {x.name: self.node.get(x.name) for x in given if x.type is AttributeType.FLOAT}

    def ports(self) -> list[Port]:
        """Those of the old type."""
        uses = [use for use in self.inputs if use and use.is_old and not use.takes_any]
        return [*uses, *self.results()]


@define(eq=False, repr=False)
class Body:
    """The main graph or a function, with its subgraphs."""

    space: Workspace
    values: dict[str, Value] = Factory(dict)
    inputs: dict[int, list[Use | None]] = Factory(dict)
    results: dict[Block, list[Use]] = Factory(dict)


@define(eq=False, repr=False)
class Network:
    """The whole model. The first body is the main graph, and a function comes after its callers."""

    old: DataType
    new: DataType
    bodies: list[Body] = Factory(list)
    links: list[Link] = Factory(list)
    inputs: list[Value] = Factory(list)

    @property
    def outputs(self) -> list[Use]:
        main = self.bodies[0]
        return main.results[main.space.editor.root]

    def interface(self) -> list[tuple[Port, Value]]:
        """The port of each input and output of the model, with its value."""
        inputs: list[tuple[Port, Value]] = [(value, value) for value in self.inputs]
        return inputs + [(use, use.value) for use in self.outputs]

    def values(self) -> Iterator[Value]:
        """Those of the old type."""
        return (value for body in self.bodies for value in body.values.values() if value.is_old)


def join(ports: Iterable[Port]) -> None:
    slots = [port.slot for port in ports]
    for slot in slots[1:]:
        if slot is not slots[0]:
            slots[0].reason = slots[0].reason or slot.reason
            slot.joined_to = slots[0]


def keep(ports: Iterable[Port], reason: str) -> None:
    """Give ports a reason to stay. The first reason that a slot gets is the one that is told."""
    for port in ports:
        port.slot.reason = port.slot.reason or reason


def keep_whole(value: Value, reason: str) -> None:
    """Keep a value with all that reads it, so that it never passes through the new type."""
    keep(value.ports(), reason)


def reached(start: Iterable[Value], step: Callable[[Value], Iterable[Value]]) -> dict[Value, None]:
    """Some values and all that repeated steps lead to, in a fixed order."""
    found = dict.fromkeys(start)
    pending = [*found]
    while pending:
        for value in step(pending.pop()):
            if value not in found:
                found[value] = None
                pending.append(value)
    return found


def moved_to(value: Value) -> Iterable[Value]:
    """The results of the nodes that only move a value of the old type."""
    if not value.is_old:
        return
    for link in value.readers:
        is_only_a_type = link.operator == "CastLike" and link.input(0) is not value
        if link.has_trait(Trait.MOVES) and not is_only_a_type:
            yield from link.results()
