"""Where nodes go while a graph is built, and which names and values are in reach there.

There are three levels. A `State` is the whole builder. A `Unit` is the main graph or one function,
and holds the names and constants that its subgraphs share. A `Scope` is one graph in a unit, and
holds its nodes. A value is *in reach* while its scope is open and its unit is the current one.

These scopes are not those of `GraphBuilder.scope`, which only gives names: see `naming`.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Container, Hashable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

from onnxmodel.analysis import scopes
from onnxmodel.analysis.functions import FunctionKey
from onnxmodel.analysis.names import FreshNames
from onnxmodel.builder.naming import Naming
from onnxmodel.builder.tracing.generics import Generics
from onnxmodel.builder.value import Value
from onnxmodel.builder.versions import Opsets
from onnxmodel.errors import BuildError, ShapeWarning, warn
from onnxmodel.inference import facts
from onnxmodel.inference.context import Context, World
from onnxmodel.inference.data_types import Known
from onnxmodel.inference.definitions import OperatorTable
from onnxmodel.inference.facts import Fact
from onnxmodel.ir.class_tools import convert
from onnxmodel.ir.devices import DeviceConfiguration
from onnxmodel.ir.graph import Node, TensorAnnotation, ValueInfo
from onnxmodel.ir.model import Function
from onnxmodel.ir.record import replace
from onnxmodel.ir.sparse import SparseTensor
from onnxmodel.ir.tensor import Tensor
from onnxmodel.ir.types import TensorType

if TYPE_CHECKING:
    from onnxmodel.builder.graph_builder import GraphBuilder


class StoredArray(NamedTuple):
    """A constant made of an array. It keeps the array alive, so that no other gets its id."""

    value: Value
    array: object
    tensor: Tensor | SparseTensor


class Unit:
    """A main graph or a function, with its subgraphs: one set of names, one pool of constants.

    Attributes:
        values: By name. `None` marks a name that is taken, but not by a value in reach.
        declared: The constants that stay even if nothing reads them.
        literals: The constant that was made for each literal, to be used again.
        arrays: The same for each array, by its id.
        holders: The values that have each symbol in their shape.
        unindexed: The values that are not yet in `holders`, which is seldom needed.
    """

    def __init__(self) -> None:
        self.values: dict[str, Value | None] = {}
        self.node_names: set[str] = set()
        self.constants: dict[str, Tensor | SparseTensor] = {}
        self.declared: set[str] = set()
        self.literals: dict[Hashable, Value] = {}
        self.arrays: dict[Hashable, StoredArray] = {}
        self.holders: dict[str, list[Value]] = {}
        self.unindexed: list[Value] = []

    def used_constants(
        self, nodes: Iterable[Node], outputs: Iterable[str]
    ) -> list[Tensor | SparseTensor]:
        if not self.constants:
            return []
        read = {name for node in nodes for name in scopes.reads(node)}
        read.update(self.declared, outputs)
        return [tensor for name, tensor in self.constants.items() if name in read]


class Scope:
    """One graph's nodes. `call` adds a node to whichever scope is current."""

    def __init__(self, state: State, parent: Scope | None, context: Context) -> None:
        self.state, self.call, self.context = state, state.call, context
        self.root: Scope = parent.root if parent else self
        self.unit: Unit = parent.unit if parent else Unit()
        self.nodes: list[Node] = []
        self.value_infos: list[ValueInfo] = []  # from inlined models, and see `declare`
        self.annotations: list[TensorAnnotation] = []  # from inlined models
        self.sizes: dict[tuple[str, int | None], Value] = {}  # made by `dim`, to be used again
        self.open = True
        self.is_removed = False
        # Only a subgraph from `GraphBuilder.subgraph` has constants and names of its own.
        self.is_described = False
        self.initializers: list[Tensor] = []

    def declare(self, name: str, known: Known) -> None:
        """With `infer=True`, write a type that the last inference could not find by itself."""
        if self.state.infer and known is not None:
            self.value_infos.append(ValueInfo(name, known))

    def written_infos(self, given: Container[str]) -> list[ValueInfo]:
        """The latest value info of each value, but for the inputs, which have their own."""
        latest = {info.name: info for info in self.value_infos}
        return [info for info in latest.values() if info.name not in given]


class State:
    """All that one `GraphBuilder` knows.

    Attributes:
        call, add_node: Add a node of the operator with some name, or with some definition.
        callables: The Python side of each local function, by domain and name.
        versions: That of each declared operator which has been called.
        scope: Where new nodes go.
        warned: The nodes whose clash has been reported, by id.
        stand_in: In a pattern, gives a value for each literal, whose type only a match tells.
        wanted_names: In a replacement, the name that each new constant asked for, if it was taken.
        stale: A draft's values that await typing, with the steps that make them.
        retype: Types one of those.
    """

    def __init__(
        self,
        builder: GraphBuilder,
        call: Callable[..., Any],
        add_node: Callable[..., Any],
        opsets: Opsets,
        table: OperatorTable,
        infer: bool,
    ) -> None:
        self.builder, self.call, self.add_node = builder, call, add_node
        self.opsets, self.infer = opsets, infer
        self.functions: dict[FunctionKey, Function] = {}
        self.callables: dict[tuple[str, str], Callable[..., Any]] = {}
        self.versions: dict[tuple[str, str], int] = {}
        self.configurations: dict[str, DeviceConfiguration] = {}
        self.world = World(table, self.functions, trusts_declared=True)
        self.world.gets_annotated = infer
        self.generics = Generics(self.functions)
        self.world.watch = self.generics.watch
        self.main = self.scope = Scope(self, None, Context(self.world, opsets))
        self.warned: dict[int, Node] = {}
        self.stand_in: Callable[[Any], Value] | None = None
        self.stale: dict[str, int] = {}
        self.retype: Callable[[str], None] | None = None
        self.wanted_names: dict[str, str] | None = None
        self.naming, self._fresh = Naming(), FreshNames()

    def refresh(self, name: str) -> None:
        """Bring the fact of a value of the main graph up to date."""
        if name in self.stale and self.retype:
            self.retype(name)

    def retire(self, value: Value) -> None:
        """Put a value of the main graph out of reach. Its name stays taken."""
        scope = Scope(self, self.main, self.main.context.of_subgraph())
        scope.context.facts[value.name] = self.main.context.fact(value.name)
        scope.open, scope.is_removed = False, True
        value._scope, self.main.unit.values[value.name] = scope, None

    @contextlib.contextmanager
    def entering(self, parent: Scope | None) -> Iterator[Scope]:
        """Build a subgraph of `parent`, or with none a function, inside the block."""
        outer = self.scope
        if parent:
            context = parent.context.of_subgraph()
        else:
            context = outer.context.of_function(self.opsets, None)
        self.scope = Scope(self, parent, context)
        try:
            # A function serves every caller, so it is named after none.
            with self.naming.at(self.naming.path if parent else ""):
                yield self.scope
        finally:
            self.scope.open, self.scope = False, outer

    def fresh(self, stem: str) -> str:
        """A name that no value has, under the path of the open scopes."""
        return self._fresh.numbered(self.naming.stem(stem), self.scope.unit.values)

    def like(self, name: str) -> str:
        """The name itself if no value has it, or else a numbered one."""
        return self._fresh.like(name, self.scope.unit.values)

    def check_free(self, name: str) -> str:
        if not convert.text(name):
            raise BuildError("a value's name cannot be empty")
        if name in self.scope.unit.values and not self._is_left_by_sibling(name):
            raise BuildError(f"the name {name!r} is already in use")
        return name

    def _is_left_by_sibling(self, name: str) -> bool:
        """Two described subgraphs may use one name, as long as neither is inside the other."""
        value = self.scope.unit.values[name]
        if value is None or not self.scope.is_described:
            return False
        return value._scope.is_described and not value._scope.open

    def claim(self, name: str) -> str:
        """A constant's name. A replacement may ask for that of a weight which is about to go."""
        if self.wanted_names is None or name not in self.scope.unit.values:
            return self.check_free(name)
        self.wanted_names[other := self.like(name)] = name
        return other

    def define(
        self, name: str, fact: Fact, stated: Known = None, scope: Scope | None = None
    ) -> Value:
        """`stated` is the type as the caller gave it, if it was not worked out."""
        scope = scope or self.scope
        scope.context.facts[name] = fact
        scope.unit.values[name] = value = Value(scope, name, stated)
        scope.unit.unindexed.append(value)
        return value

    def constant(self, tensor: Tensor | SparseTensor, name: str | None = None) -> Value:
        """Add a constant to the outermost scope, where every subgraph can see it."""
        name = name or self.fresh("const")
        if isinstance(tensor, SparseTensor):
            named: Any = replace(tensor, values=replace(tensor.values or Tensor(), name=name))
        else:
            named = replace(tensor, name=name)
        self.scope.unit.constants[name] = named
        stated = TensorType(tensor.dtype, tensor.shape)
        return self.define(name, facts.of_constant(named), stated, self.scope.root)

    def own_constant(self, tensor: Tensor, name: str) -> Value:
        """Add a constant to the subgraph that is being built."""
        self.scope.initializers.append(named := replace(tensor, name=name))
        return self.define(name, facts.of_constant(named), TensorType(tensor.dtype, tensor.shape))

    def check_reach(self, value: Value) -> None:
        """Refuse a value that the current scope cannot read, and bring any other up to date."""
        origin = value._scope
        if origin.unit is self.scope.unit and origin.open:
            if self.stale:
                self.refresh(value.name)
            return
        if origin.is_removed:
            raise BuildError(f"{value!r} is no longer in the graph, since an input was removed")
        if origin.unit is self.scope.unit:
            raise BuildError(f"{value!r} belongs to another graph: a subgraph that has ended")
        if origin.state is not self:
            raise BuildError(f"{value!r} belongs to another graph, made by another builder")
        raise BuildError(f"{value!r} belongs to another graph; a function sees only its arguments")

    def report_shapes(
        self, message: str, *, is_stated: bool = False, node: Node | None = None
    ) -> None:
        """Raise or warn. A clash with a shape that the caller stated always raises."""
        if self.infer or is_stated:
            raise BuildError(message, node=node)
        warn(message, ShapeWarning)
