"""Where nodes go while a graph is built, and which names and values are in reach there."""

from __future__ import annotations

import collections
import contextlib
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any

from onnxmodel.analysis.functions import FunctionKey
from onnxmodel.builder.value import Value
from onnxmodel.builder.versions import Opsets
from onnxmodel.errors import BuildError
from onnxmodel.ir import convert
from onnxmodel.ir.graph import Node
from onnxmodel.ir.model import Function
from onnxmodel.ir.record import Record, replace
from onnxmodel.ir.sparse import SparseTensor
from onnxmodel.ir.tensor import Tensor
from onnxmodel.ir.traversal import walk
from onnxmodel.ir.types import TensorType


class Unit:
    """A main graph or a function, with its subgraphs: one set of names, one pool of constants."""

    def __init__(self) -> None:
        self.values: dict[str, Value | None] = {}
        self.node_names: set[str] = set()
        self.constants: dict[str, Tensor | SparseTensor] = {}
        self.constant_nodes: dict[str, Node] = {}  # kept only for shape inference
        self.declared: set[str] = set()  # constants that stay even if nothing reads them
        self.reused: dict[Hashable, tuple[Value, Any]] = {}

    def used_constants(self, users: Iterable[Record], outputs: Iterable[str]) -> list[Any]:
        read = {name for user in users for node in walk(user, Node) for name in node.inputs}
        read.update(self.declared, outputs)
        return [tensor for name, tensor in self.constants.items() if name in read]


class Scope:
    """One graph's nodes. `call` adds a node to whichever scope is current."""

    def __init__(self, call: Callable[..., Any], parent: Scope | None) -> None:
        self.call = call
        self.root: Scope = parent.root if parent else self
        self.unit: Unit = parent.unit if parent else Unit()
        self.nodes: list[Node] = []
        self.open = True


class State:
    """All that one `GraphBuilder` knows."""

    def __init__(self, call: Callable[..., Any], opsets: Opsets, infer: bool) -> None:
        self.main = self.scope = Scope(call, None)
        self.opsets = opsets
        self.infer = infer
        self.functions: dict[FunctionKey, Function] = {}
        self.callables: dict[tuple[str, str], Callable[..., Any]] = {}  # by domain and name
        self._counts: collections.Counter[str] = collections.Counter()

    @contextlib.contextmanager
    def entering(self, parent: Scope | None) -> Iterator[Scope]:
        """Build a subgraph of `parent`, or with none a function, inside the block."""
        outer, self.scope = self.scope, Scope(self.scope.call, parent)
        try:
            yield self.scope
        finally:
            self.scope.open, self.scope = False, outer

    def fresh(self, stem: str) -> str:
        """A name that no scope uses. Counting makes it the same on every run."""
        while True:
            name = f"{stem}_{self._counts[stem]}"
            self._counts[stem] += 1
            if name not in self.scope.unit.values:
                return name

    def check_free(self, name: str) -> str:
        if not convert.text(name):
            raise BuildError("a value's name cannot be empty")
        if name in self.scope.unit.values:
            raise BuildError(f"the name {name!r} is already in use")
        return name

    def define(self, name: str, type: Any, scope: Scope | None = None) -> Value:
        self.scope.unit.values[name] = value = Value(scope or self.scope, name, type)
        return value

    def constant(self, tensor: Tensor | SparseTensor, name: str | None = None) -> Value:
        """Add a constant to the outermost scope, where every subgraph can see it."""
        name = name or self.fresh("const")
        if isinstance(tensor, SparseTensor):
            named: Any = replace(tensor, values=replace(tensor.values or Tensor(), name=name))
        else:
            named = replace(tensor, name=name)
        self.scope.unit.constants[name] = named
        return self.define(name, TensorType(tensor.dtype, tensor.shape), self.scope.root)

    def check_reach(self, value: Value) -> None:
        origin = value._scope
        if origin.unit is self.scope.unit and origin.open:
            return
        if origin.unit is self.scope.unit:
            raise BuildError(f"{value!r} belongs to another graph: a subgraph that has ended")
        if origin.call != self.scope.call:
            raise BuildError(f"{value!r} belongs to another graph, made by another builder")
        raise BuildError(f"{value!r} belongs to another graph; a function sees only its arguments")
