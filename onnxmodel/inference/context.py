"""What a name means at a place. `nodes.type_node` types a node here."""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Mapping
from typing import NamedTuple

from onnxmodel.analysis.functions import FunctionKey, function_key
from onnxmodel.analysis.scopes import Body
from onnxmodel.inference.definitions import Definition, OperatorTable
from onnxmodel.inference.facts import UNKNOWN, Fact
from onnxmodel.inference.sizes import Size, Speller
from onnxmodel.ir.attribute import Attribute
from onnxmodel.ir.enums import AttributeType
from onnxmodel.ir.graph import Node, ValueInfo
from onnxmodel.ir.model import Function
from onnxmodel.ir.record import patch
from onnxmodel.ops.opsets import canonical_domain

# Loops in loops, and functions that call functions, can ask for exponential work. So nodes are
# typed at most this often on average, beyond a flat amount. After that, shapes are given up.
_VISITS_PER_NODE, _FLAT_VISITS = 24, 50_000

Place = tuple[int, str]
"""A value, by its graph's `id` and its name."""


class Clash(NamedTuple):
    """A node that no run can get through.

    Attributes:
        node: The node, which may be in a subgraph of the one that was being typed.
        path: From the node that was being typed, or from the body, to `node`.
        reason: What does not fit.
        is_of_types: Whether data types clash, and not only shapes.
    """

    node: Node
    path: str
    reason: str
    is_of_types: bool


class CallResult(NamedTuple):
    """What a function gave for some arguments. Symbols made since `mark` were made inside it."""

    facts: list[Fact]
    clash: Clash | None
    mark: int
    is_frail: bool


class World:
    """What all the scopes of one model share.

    Attributes:
        needs_coverage: Whether a node that the table does not cover counts as of an unknown
            operator, so that no edit reasons about it.
        trusts_declared: Whether declared shapes fill in what cannot be worked out.
        gets_annotated: Whether the shapes that are found will be written into the model.
        assumes_nonempty: Whether a pool is taken to have room for a window, and a loop that stacks
            to make a turn. That is for shapes that people read. No edit may rest on it.
        withheld: The values whose shapes will not be written, even so.
        is_sorted: Whether nodes can be taken in the order in which they stand.
        missed_a_name: Set when a node reads a value that has not been made yet.
        disputed: The nodes for which onnxruntime foresees another size than it computes.
        watch: Sees each node of a function's body, and gives the node to type in its place. It
            may raise `BuildError`.
    """

    def __init__(
        self,
        table: OperatorTable,
        functions: Mapping[FunctionKey, Function],
        *,
        trusts_declared: bool,
        needs_coverage: bool = False,
    ) -> None:
        self.table, self.functions, self.needs_coverage = table, functions, needs_coverage
        self.trusts_declared = self.gets_annotated = self.assumes_nonempty = trusts_declared
        self.withheld: Collection[Place] = ()
        self.is_sorted = True
        self.missed_a_name = False
        self.disputed: list[Node] = []
        self.watch: Callable[[Context, Node], Node] | None = None
        self.speller = Speller()
        self.calls: dict[Hashable, CallResult] = {}
        self.running: set[FunctionKey] = set()
        self._met: dict[int, Body] = {}
        self._visits, self._allowance = 0, _FLAT_VISITS

    def count_visit(self, body: Body) -> None:
        if id(body) not in self._met:
            self._met[id(body)] = body  # held, so that its id cannot pass to another
            self._allowance += _VISITS_PER_NODE * len(body.nodes)
        self._visits += len(body.nodes)

    def allow_one_more_node(self) -> None:
        """For the builder, whose nodes come one at a time and not in a body."""
        self._allowance += _VISITS_PER_NODE

    @property
    def effort(self) -> float:
        """The share of the allowed work that has been done."""
        return self._visits / self._allowance


class Context:
    """One scope: a main graph, a subgraph, or a function's body for one call.

    Attributes:
        facts: The scope's own values, so far.
        declared: What the body itself says of them.
        references: In a function, the attributes of the call. It is `None` while the function is
            being written, when they are not known.
        absent: In a function, the inputs that the call leaves out.
        inner: The scope of each subgraph, by its node's index and its attribute's name.
        clashes: Those found here or further in, for the caller to take.
        frail: The nodes here that a model can run with, but for which a runtime refuses to load
            it if it knows their operands. See `workarounds.withheld_shapes`.
        counts: How many elements of a value are not 0, for those that a node here has asked about.
    """

    __slots__ = (
        "absent",
        "clashes",
        "counts",
        "declared",
        "facts",
        "frail",
        "in_function",
        "inner",
        "opsets",
        "parent",
        "references",
        "world",
    )

    def __init__(self, world: World, opsets: Mapping[str, int]) -> None:
        self.world, self.opsets = world, opsets
        self.parent: Context | None = None
        self.in_function = False
        self.absent: frozenset[str] = frozenset()
        self.references: Mapping[str, Attribute] | None = {}
        self.facts: dict[str, Fact] = {}
        self.declared: Mapping[str, ValueInfo] = {}
        self.inner: dict[tuple[int, str], Context] = {}
        self.clashes: list[Clash] = []
        self.frail: list[Node] = []
        self.counts: dict[str, Size] = {}

    def of_subgraph(self) -> Context:
        child = Context(self.world, self.opsets)
        child.parent, child.in_function, child.references = self, self.in_function, self.references
        child.absent = self.absent
        return child

    def of_function(
        self, opsets: Mapping[str, int], references: Mapping[str, Attribute] | None
    ) -> Context:
        body = Context(self.world, opsets)
        body.in_function, body.references = True, references
        return body

    def scope_of(self, name: str) -> Context | None:
        """The innermost scope that has made a value of this name."""
        scope: Context | None = self
        while scope is not None and name not in scope.facts:
            scope = scope.parent
        return scope

    def fact(self, name: str) -> Fact:
        if found := self.facts.get(name):
            return found
        if scope := self.scope_of(name):
            return scope.facts[name]
        # The nodes may be out of order. If so, `type_model` sorts them and starts again.
        self.world.missed_a_name |= name != ""
        return UNKNOWN

    def holds_a_frail_node(self) -> bool:
        return bool(self.frail) or any(x.holds_a_frail_node() for x in self.inner.values())

    def definition(self, node: Node) -> Definition | None:
        """What the table says of a node's operator. `None` for a call of a local function."""
        world, domain = self.world, node.domain and canonical_domain(node.domain)
        opset = self.opsets.get(domain, 0)
        found = world.table.find(domain, node.op_type, opset)
        if found is None:
            return None
        if not found.signature.is_standard and function_key(node) in world.functions:
            return None
        if world.needs_coverage and world.table.why_not_covered(node, found, opset):
            return None
        return found

    def resolved(self, node: Node) -> Node:
        """A function's node as this call runs it, with what the call gives and leaves out."""
        if not self.absent.isdisjoint(node.inputs):
            node = patch(node, inputs=tuple(map(self._unless_absent, node.inputs)))
        if self.references is None or not any(a.ref_attr_name for a in node.attributes):
            return node
        attributes = []
        for attribute in node.attributes:
            source = self.references.get(attribute.ref_attr_name)
            # A graph that is passed in reads the caller's names, which mean nothing here.
            if not attribute.ref_attr_name or (source and source.type is AttributeType.GRAPH):
                attributes.append(attribute)
            elif source:
                attributes.append(patch(source, name=attribute.name))
        return patch(node, attributes=tuple(attributes))

    def _unless_absent(self, name: str) -> str:
        """An input that the call leaves out is `""`, unless a subgraph has reused its name."""
        scope = self.scope_of(name) if name in self.absent else None
        return "" if scope and scope.parent is None else name
