"""A builder's main graph once it can be changed, and not only added to.

A replacement erases nothing, so its old value can still be used. What is left unread is dropped,
and outputs get their names, each time that a graph is asked for.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from typing import Any

from onnxmodel.analysis import scopes
from onnxmodel.builder.calling import operands
from onnxmodel.builder.editing.stale_facts import Retyping, is_interchangeable
from onnxmodel.builder.editing.wiring import Wiring
from onnxmodel.builder.scope import State
from onnxmodel.builder.value import Operand, Value
from onnxmodel.edit.editor import name_in
from onnxmodel.edit.pruning import needed_by_training
from onnxmodel.errors import BuildError
from onnxmodel.inference import data_types
from onnxmodel.inference.facts import Fact
from onnxmodel.inference.model_typing import updated_by_training
from onnxmodel.ir.graph import Graph, ValueInfo
from onnxmodel.ir.model import Model
from onnxmodel.ir.traversal import walk
from onnxmodel.ops import signatures


class Draft:
    """A model's main graph, and what the builder has done to it.

    Attributes:
        inputs: The builder's own table.
        outputs: The ports, under the names that they will have.
        sources: The value behind each name that is or was an output's.
        reshaped: The outputs that a replacement may have given another shape.
        abandoned: The values that lost a reader, and so go if they have none left.
        gone: The values that have been removed for good.
    """

    def __init__(self, state: State, model: Model, inputs: dict[str, ValueInfo]) -> None:
        self.state, self.model, self.inputs = state, model, inputs
        self.graph = scopes.main_graph(model)
        self.wiring = Wiring(model)
        self.retyping = Retyping(state, self.wiring)
        self.retyping.declare((*self.graph.value_infos, *self.graph.outputs))
        self.stored = {tensor.name for tensor in scopes.constants(self.graph)}
        self.outputs: list[ValueInfo] = []
        self.sources: dict[str, str] = {}
        self._output_names: dict[str, set[str]] = {}  # by the key of the value behind them
        for info in self.graph.outputs:
            self.take_output(info, info.name)
        self.reshaped: set[str] = set()
        self.abandoned: set[str] = set()
        self.gone: set[str] = set()
        self._names_seen: set[str] = set()
        self._infos_seen = 0

    def absorb(self) -> None:
        """Take over the nodes that the builder has made since the last time."""
        main, unit = self.state.main, self.state.main.unit
        self.retyping.declare(main.value_infos[self._infos_seen :])
        self._infos_seen = len(main.value_infos)
        if not main.nodes:
            return
        given = [*self._unseen(self.inputs), *self._unseen(unit.constants)]
        self.wiring.add(main.nodes, given)
        for graph in (graph for node in main.nodes for graph in walk(node, Graph)):
            for name in scopes.defined(graph):
                unit.values.setdefault(name, None)
        main.nodes.clear()

    def _unseen(self, table: dict[str, Any]) -> list[str]:
        """The names that have come since the last look. They are the last of their table."""
        names = [*itertools.takewhile(lambda name: name not in self._names_seen, reversed(table))]
        self._names_seen.update(names)
        return names

    def output_keys(self) -> list[str]:
        return [self.sources[info.name] for info in self.outputs]

    def take_output(self, info: ValueInfo, key: str) -> None:
        """Enter an output that needs no checking."""
        self.outputs.append(info)
        self.sources[info.name] = key
        self._output_names.setdefault(key, set()).add(info.name)

    def add_output(self, value: Value, info: ValueInfo) -> None:
        name = info.name
        if name in self._output_names.get(self.sources.get(name, ""), ()):
            raise BuildError(f"{name!r} is already an output")
        # The name of an output that was removed can be given to another value.
        if name != value.name and (name not in self.sources or name in self.inputs):
            self.state.check_free(name)
        self.state.main.unit.values.setdefault(name, None)
        self.take_output(info, value.name)
        self.reshaped.discard(name)

    def remove_output(self, name: str) -> None:
        _check_among(name, [info.name for info in self.outputs], "output")
        self.outputs = [info for info in self.outputs if info.name != name]
        self._output_names[self.sources[name]].discard(name)
        self.abandoned.add(self.sources[name])

    def replace(self, old: Value, operand: Operand) -> None:
        state = self.state
        if not isinstance(old, Value):
            raise BuildError(f"what is replaced must be a value, such as g[name], not {old!r:.60}")
        state.check_reach(old)
        new = operands.as_value(state, operand, old.dtype)
        if new is old:
            return
        self.absorb()
        ports = sorted(self._output_names.get(old.name, ()))
        self._check_replacement(old, new, ports)
        was, now = old._fact, new._fact
        readers = self.wiring.redirect(old.name, new.name, old.name not in self.variables())
        self.sources |= dict.fromkeys(ports, new.name)
        self._output_names.setdefault(new.name, set()).update(self._output_names.pop(old.name, ()))
        if readers or ports:
            self.abandoned.add(old.name)
        state.main.sizes.clear()  # a `Shape` of the old value now reads the new one
        self._outdate([step for step in readers if step is not None], ports, was, now)

    def _outdate(self, steps: list[int], ports: list[str], was: Fact, now: Fact) -> None:
        """Forget what no longer holds of the nodes and the outputs that have a new value."""
        if is_interchangeable(was, now):
            if was.tensor is not None:  # a copy of the old weight has other contents now
                self.retyping.expire(steps)
            return
        self.reshaped.update(ports)
        for key in self.retyping.doubt(steps):
            self.reshaped.update(self._output_names.get(key, ()))
        if was.shape is not None and now.shape is not None and len(was.shape) != len(now.shape):
            self.retyping.keeps_ranks = False

    def variables(self) -> set[str]:
        """What training assigns to. Its own nodes must go on reading those."""
        return updated_by_training(self.model)

    def _check_replacement(self, old: Value, new: Value, ports: list[str]) -> None:
        if pair := data_types.clash(old.type, new.type):
            raise BuildError(f"{old.name!r} is {pair[0]}, and cannot become {pair[1]}; add a Cast")
        if old.name in ports and old.name in self.inputs:
            raise BuildError(
                f"{old.name!r} is both an input and an output, which could not keep one name; "
                "call remove_output first"
            )
        if old.name in self.wiring.passed_on:
            raise BuildError(f"a subgraph has {old.name!r} as its output; it needs an Identity")

    def remove_input(self, name: str) -> None:
        _check_among(name, self.inputs, "input")
        self.absorb()
        if name in self.stored:
            self.abandoned.add(name)
        else:
            for step in self._dead_after(name):
                self.abandoned.update(self.wiring.editor.reads(step))
                self._retire(self.wiring.editor.nodes[step].outputs)
                self.wiring.erase(step)
            self._retire([name])
            del self.state.main.unit.values[name]
        self._names_seen.discard(name)
        del self.inputs[name]

    def _dead_after(self, name: str) -> list[int]:
        """The nodes that depend on an input. Each must be one that edits have left unread."""
        editor = self.wiring.editor
        needed = {*self.output_keys(), *needed_by_training(editor), *self.wiring.passed_on}
        if name in needed:
            user = "an output" if name in self.output_keys() else "training or a subgraph's output"
            raise BuildError(f"the input {name!r} is still used as {user}")
        dead: dict[int, None] = {}
        for reader in self.wiring.readers(name):
            pending = [reader]
            while pending:
                step = pending.pop()
                if step in dead:
                    continue
                outputs, followers = editor.nodes[step].outputs, self.wiring.followers(step)
                # A node that never had a reader was put there on purpose, and so counts as a use.
                was_read = followers or not self.abandoned.isdisjoint(outputs)
                if not was_read or not needed.isdisjoint(outputs):
                    raise BuildError(
                        f"the input {name!r} is still read by {self.label(reader)}; "
                        "replace it first"
                    )
                dead[step] = None
                pending += followers
        return [*dead]

    def _retire(self, names: Iterable[str]) -> None:
        state = self.state
        state.main.sizes.clear()
        for name in filter(None, names):
            self.gone.add(name)
            self.abandoned.discard(name)
            self.retyping.declared.pop(name, None)
            state.stale.pop(name, None)
            if (value := state.main.unit.values.get(name)) is not None:
                state.retire(value)

    def label(self, step: int) -> str:
        node = self.wiring.editor.nodes[step]
        if node.name:
            return f"{node.op_type} {node.name!r}"
        return f"the {node.op_type} that makes {scopes.listing(map(name_in, node.outputs))}"


def _check_among(name: str, known: Iterable[str], what: str) -> None:
    if not isinstance(name, str):
        raise BuildError(f"expected the name of an {what}, got {name!r:.60}")
    if name not in known:
        hint = signatures.nearest(name, known) or f"; it has {scopes.listing(known) or 'none'}"
        raise BuildError(f"the graph has no {what} {name!r}{hint}")
