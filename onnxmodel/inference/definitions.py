"""What an operator is, and the table that says so by domain, name and version.

A table never changes. A call into the library takes the current one from `operator_table`, once,
and passes it down: to inference in its `World`, and from there to each `Site`.
"""

from __future__ import annotations

import enum
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Protocol, TypeAlias

from attrs import frozen

from onnxmodel.ir.graph import Node
from onnxmodel.ops.opsets import STANDARD_DOMAINS, newest_opset, opset_problem
from onnxmodel.ops.signatures import INTERNAL_PREFIX, Signature

if TYPE_CHECKING:
    from onnxmodel.inference.control.bodies import Bodies
    from onnxmodel.inference.data_types import Known
    from onnxmodel.inference.facts import Dims, Fact
    from onnxmodel.inference.kernels import Compute, Kernel
    from onnxmodel.inference.node_site import Site
    from onnxmodel.inference.nodes import Task
    from onnxmodel.inference.sizes import Size

Outcome: TypeAlias = "Dims | Fact | None"
"""What a rule says of one output: its shape, a fact if there is more to say, or nothing."""

Rule: TypeAlias = "Callable[[Site], Outcome | Sequence[Outcome]]"
"""Gives the first output's outcome, or a `list` with that of each."""

TypeRule: TypeAlias = "Callable[[Site], Known | list[Known]]"
"""Gives the type of every output that the signature leaves open, or a `list` by output."""

ControlRule: TypeAlias = "Callable[[Site, Bodies], Task[list[Fact]]]"
BodyInputs: TypeAlias = "Callable[[Site], list[Fact]]"
Cost: TypeAlias = "Callable[[Site], Size]"

_LAST_OPSET = 2**31


class Source(enum.Enum):
    """Who defines an operator."""

    STANDARD = "onnx"
    RUNTIME = "onnxruntime"
    USER = "user"


class Trait(enum.Flag):
    """What a rewrite may count on, or must beware of."""

    NONE = 0
    RANDOM = enum.auto()
    EFFECTS = enum.auto()  # it may do more than compute its outputs, for all that is known
    QUANTIZING = enum.auto()  # runtimes look for these around a node, to run that on integers
    ELEMENTWISE = enum.auto()  # each element comes from those in the same place
    BROADCASTS = enum.auto()  # all its operands, against each other
    COMMUTATIVE = enum.auto()
    NEARLY_COMMUTATIVE = enum.auto()  # but for rounding, or for which NaN wins
    IDEMPOTENT = enum.auto()  # twice is the same as once
    SELF_INVERSE = enum.auto()  # twice is the same as not at all
    RESHAPES = enum.auto()  # it keeps the elements, in their order
    JUMPS = enum.auto()  # its result can jump when an operand changes by a rounding
    MIXES = enum.auto()  # it sums many products, so its own rounding outweighs an operand's
    COUNTS_OUTPUTS = enum.auto()  # what the first output is depends on how many there are
    # What it does to the size and the precision of numbers, for `convert_dtype`.
    MOVES = enum.auto()  # it chooses and arranges elements, and computes none
    PACKS = enum.auto()  # it puts tensors into a sequence or an optional, or takes them out
    FILLS = enum.auto()  # its attributes give its elements
    MEASURES = enum.auto()  # it looks at no element
    ADDS = enum.auto()  # or subtracts, element by element
    SUMS = enum.auto()  # along an axis
    KEEPS_SCALE = enum.auto()  # it computes, and a result is about as large as an operand
    ARITHMETIC = enum.auto()  # what else sizes, positions and angles are worked out with
    SOFTMAX = enum.auto()
    PERIODIC = enum.auto()
    MODEST = enum.auto()  # its results are of an everyday size, even for huge operands

    def overlaps(self, other: Trait) -> bool:
        # The `&` of flags makes a flag, which takes ten times as long as that of their numbers.
        return self._value_ & other._value_ != 0


@frozen(eq=False)
class Definition:
    """One version of an operator.

    Attributes:
        is_reviewed: Whether a family has classified this version, and so vouches for its gaps.
        control: For an operator with subgraphs, this takes the place of `rule`.
        body_inputs: What holds of the inputs of its subgraphs, whatever those do with them.
        kernel: Computes it, to the same bits as every runtime.
        rounding: Computes it in float64, and so only up to rounding.
        cost: Its multiply-accumulates. A reviewed operator without one has none.
        scalars: The inputs that hold one number, whether as a scalar or as a vector.
    """

    signature: Signature
    source: Source
    is_reviewed: bool = False
    traits: Trait = Trait.EFFECTS
    rule: Rule | None = None
    types: TypeRule | None = None
    control: ControlRule | None = None
    body_inputs: BodyInputs | None = None
    kernel: Kernel | None = None
    rounding: Compute | None = None
    cost: Cost | None = None
    scalars: tuple[int, ...] = ()


class Catalogue(Protocol):
    """Some operators, all from one source."""

    def find(self, domain: str, name: str, opset: int) -> Definition | None: ...

    def names(self, domain: str) -> Iterable[str]: ...

    def newest_opsets(self) -> Mapping[str, int]: ...


class OperatorTable:
    """The standard's operators, and those of some extensions.

    The standard goes first. Of two extensions with the same version of an operator, the earlier
    one counts.
    """

    def __init__(self, standard: Catalogue, extensions: Iterable[Catalogue] = ()) -> None:
        self._standard, self._extensions = standard, tuple(extensions)
        self._found: dict[tuple[str, str, int], Definition] = {}

    def extended(self, extension: Catalogue) -> OperatorTable:
        return OperatorTable(self._standard, (extension, *self._extensions))

    def find(self, domain: str, name: str, opset: int) -> Definition | None:
        """The operator as a model with this opset of its domain has it."""
        found = self._found.get((domain, name, opset))
        if found is None and (found := self._search(domain, name, opset)):
            self._found[domain, name, opset] = found
        return found

    def _search(self, domain: str, name: str, opset: int) -> Definition | None:
        if standard := self._standard.find(domain, name, opset):
            return standard
        # Tools that add such a node often forget to import its domain.
        versions = (each.find(domain, name, max(opset, 1)) for each in self._extensions)
        return max(filter(None, versions), key=lambda x: x.signature.since, default=None)

    def names(self, domain: str) -> set[str]:
        """The operators that any opset of a domain has."""
        return {name for each in (self._standard, *self._extensions) for name in each.names(domain)}

    def newest(self, domain: str, name: str) -> Definition | None:
        """An operator's last version, even if that has been withdrawn since."""
        opsets = range(self.newest_opset(domain), 0, -1) if domain in STANDARD_DOMAINS else ()
        found = (self.find(domain, name, opset) for opset in (_LAST_OPSET, *opsets))
        return next(filter(None, found), None)

    def domains(self) -> list[str]:
        """The standard's, then those of the last extension, and so on to the first."""
        catalogues = self._standard, *self._extensions[::-1]
        return [*dict.fromkeys(domain for each in catalogues for domain in each.newest_opsets())]

    def newest_opset(self, domain: str) -> int:
        """0 for a domain of which nothing is known."""
        if domain in STANDARD_DOMAINS:
            return newest_opset(domain)
        catalogues = self._standard, *self._extensions
        return max(each.newest_opsets().get(domain, 0) for each in catalogues)

    def why_not_covered(self, node: Node, definition: Definition, opset: int) -> str:
        """Why a node may not mean what its definition says, if it may not.

        Such a node is not folded, merged, moved or converted.
        """
        signature = definition.signature
        for attribute in node.attributes:
            name = attribute.name
            if name not in signature.attributes and not name.startswith(INTERNAL_PREFIX):
                return f"{node.op_type} has no attribute {name!r} in opset {opset}"
        if signature.domain in STANDARD_DOMAINS:
            if problem := opset_problem(signature.domain, opset):
                return problem
        elif opset > (newest := self.newest_opset(signature.domain)):
            return f"the newest known opset of {signature.domain} is {newest}, not {opset}"
        if not definition.is_reviewed and definition.source is Source.STANDARD:
            return f"only the signature of {node.op_type} is known in opset {opset}"
        return ""
