"""The editor's state, and the methods that change it."""

from __future__ import annotations

import functools
import itertools
from collections import ChainMap
from collections.abc import Container, Iterable, Iterator, Sequence
from typing import NamedTuple, cast

from onnxmodel.analysis import scopes
from onnxmodel.analysis.names import FreshNames
from onnxmodel.analysis.scopes import Body
from onnxmodel.edit.editor.blocks import Block, marked, name_in
from onnxmodel.edit.editor.freezing import Freezer
from onnxmodel.edit.editor.mentions import Respelling
from onnxmodel.edit.editor.wide_nodes import LazyNodes
from onnxmodel.ir.graph import Graph, Node
from onnxmodel.ir.model import Model, TrainingInfo
from onnxmodel.ir.sharing import changed
from onnxmodel.ops import special

_WIDE = 16  # inputs, each of which may be redirected in turn


class Training(NamedTuple):
    """A `TrainingInfo` with its bindings under keys, and its graphs as blocks."""

    info: TrainingInfo
    initialization: Block | None
    algorithm: Block | None


class Editor:
    """Edits a graph, a function, or a model's main graph and training graphs.

    A node is known by its *step*, a number that never changes. Nodes and shells are held with
    keys for names. The indexes are built when first asked for, so that a simple edit pays for
    none, and are then kept up to date.

    Args:
        obj: What to edit.
        reserved: Names from elsewhere, which made-up ones must avoid too.
    """

    def __init__(self, obj: Model | Body, reserved: Container[str] = ()) -> None:
        self.given = obj
        self.nodes: list[Node] = []
        self.homes: list[Block] = []  # the block of each step
        self.inner: dict[int, list[Block]] = {}  # the subgraphs of each step that has some
        self.as_given: dict[int, Node] = {}  # the nodes that opening had to respell
        self.renames: dict[str, str] = {}
        self.is_rewired = False  # whether nodes or edges have changed, and not just names or ports
        self._reserved = reserved
        self._fresh = FreshNames()
        self._erased: set[int] = set()
        self._before: dict[int, list[int]] = {}  # the steps that were inserted before each step
        self._is_changed = False
        self.root = Block(scopes.body_of(obj), None, ChainMap())
        self.root.order = self._open_nodes(self.root.given.nodes, self.root, self.root.marks)
        infos = obj.training_infos if isinstance(obj, Model) else ()
        self.training = [self._open_training(info) for info in infos]

    # Opening

    @functools.cached_property
    def taken(self) -> set[str]:
        """Every key and name in use. The root's keep their names, as do those it lacks."""
        body = self.root.given
        self.root.keys = {name: name for name in (*scopes.defined(body), *scopes.captured(body))}
        return set(self.root.keys)

    def _open_nodes(
        self, nodes: Sequence[Node], block: Block, marks: ChainMap[str, str]
    ) -> list[int]:
        """`marks` says which outer values the names in the nodes' subgraphs stand for."""
        steps = range(len(self.nodes), len(self.nodes) + len(nodes))
        self.nodes += nodes
        self.homes += [block] * len(nodes)
        for step, node in zip(steps, nodes, strict=True):
            if node.attributes and (graphs := scopes.subgraphs(node)):
                self.inner[step] = [self._open_graph(graph, block, marks) for graph in graphs]
        return list(steps)

    def _open_graph(self, graph: Graph, parent: Block, marks: ChainMap[str, str]) -> Block:
        block, taken = Block(graph, parent, marks), self.taken
        for name in dict.fromkeys(scopes.defined(graph)):
            if name in taken:
                block.marks[name] = marked(name, len(taken))
            block.keys[name] = key = block.marks.get(name, name)
            taken.add(key)
        block.order = self._open_nodes(graph.nodes, block, block.marks)
        if block.marks:
            respelling = Respelling(block.marks)
            block.shell = respelling.shell(graph)
            for step, node in zip(block.order, graph.nodes, strict=True):
                self.as_given[step], self.nodes[step] = node, respelling.node(node)
        return block

    def _open_training(self, info: TrainingInfo) -> Training:
        graphs = info.initialization, info.algorithm
        first, later = (self._open_graph(g, self.root, ChainMap()) if g else None for g in graphs)
        first_values, others = (Respelling(b.marks if b else {}) for b in (first, later))
        return Training(others.bindings(info, first_values), first, later)

    # Looking

    def steps(self, block: Block) -> list[int]:
        """A block's nodes, in order."""
        order = self._with_inserted(block.order) if self._before else block.order
        if not self._erased:
            return [*order]
        return [step for step in order if step not in self._erased]

    def _with_inserted(self, order: list[int]) -> list[int]:
        """An insertion only notes its place, which takes constant time. This works them all in."""
        backwards, pending = [], [*order]
        while pending:
            backwards.append(step := pending.pop())
            pending += self._before.get(step, ())
        return backwards[::-1]

    def blocks(self) -> Iterator[Block]:
        """Every block, each after those inside it."""
        for training in self.training:
            for block in filter(None, (training.initialization, training.algorithm)):
                yield from self.blocks_in(block)
        yield from self.blocks_in(self.root)

    def blocks_in(self, block: Block) -> Iterator[Block]:
        if self.inner:  # most graphs have no subgraph, and need not be gone through
            for step in self.steps(block):
                for inner in self.inner.get(step, ()):
                    yield from self.blocks_in(inner)
        yield block

    @functools.cached_property
    def producers(self) -> dict[str, int]:
        """The step that makes each value, at any depth. Of two that do, it is the newer."""
        nodes = enumerate(self.nodes)
        made = {key: step for step, x in nodes if step not in self._erased for key in x.outputs}
        made.pop("", None)
        return made

    def made_by(self, step: int) -> list[str]:
        """A node's outputs, but for those that a newer node has taken over."""
        producers = self.producers
        return [key for key in self.outputs(step) if producers.get(key) == step]

    def made_in(self, block: Block) -> dict[str, int]:
        """The step that makes each value of a block's own nodes."""
        nodes = self.nodes
        made = {key: step for step in self.steps(block) for key in nodes[step].outputs}
        made.pop("", None)
        return made

    def defined(self, block: Block) -> list[str]:
        return [*filter(None, scopes.given(block.shell)), *self.made_in(block)]

    def reads(self, step: int) -> Sequence[str]:
        """What a node mentions, and the outer values that its subgraphs use."""
        own = scopes.mentions(self.nodes[step])
        if step not in self.inner:
            return own
        return [*own, *(key for block in self.inner[step] for key in self.captured(block))]

    def captured(self, block: Block) -> list[str]:
        """The values that a block reads but does not define."""
        own = {"", *self.defined(block)}
        read = [key for step in self.steps(block) for key in self.reads(step) if key not in own]
        read += [key for key in scopes.results(block.shell) if key not in own]
        return list(dict.fromkeys(read))

    def readers(self, key: str, most: int | None = None) -> list[int]:
        """The nodes that mention a value, at any depth, or the first few of them."""
        return list(itertools.islice(self._readers.get(key, ()), most))

    def count_readers(self, key: str) -> int:
        return len(self._readers.get(key, ()))

    def outputs(self, step: int) -> tuple[str, ...]:
        """A node's outputs. Asking for the node would finish a wide one that is being rewired."""
        return list.__getitem__(self.nodes, step).outputs

    def has(self, step: int) -> bool:
        return step not in self._erased

    def as_keyed(self, step: int) -> Node:
        """A node with its subgraphs as they now are, under keys, as `insert` takes them."""
        graphs = [
            changed(block.shell, nodes=tuple(map(self.as_keyed, self.steps(block))))
            for block in self.inner.get(step, ())
        ]
        node = self.nodes[step]
        return scopes.with_subgraphs(node, cast(list[Graph], graphs)) if graphs else node

    @functools.cached_property
    def _readers(self) -> dict[str, dict[int, None]]:
        """The steps that mention each key. The inner dicts are sets that keep their order."""
        readers: dict[str, dict[int, None]] = {}
        for step, node in enumerate(self.nodes):
            if step in self._erased:
                continue
            for key in scopes.mentions(node):
                readers.setdefault(key, {})[step] = None
        return readers

    def name(self, key: str) -> str:
        """The name that a value is meant to have."""
        return self.renames.get(key) or name_in(key)

    # Changing

    def fresh(self, name: str) -> str:
        """A key for a new value: this name, or one like it if some value has it."""
        name = name_in(name)
        key = self._fresh.like(name, self.taken)
        while key in self._reserved:
            key = self._fresh.numbered(name, self.taken)
        self.taken.add(key)
        return key

    def rename(self, key: str, name: str) -> None:
        """Choose a value's final name. Its key stays. An inner value may have to give way."""
        self.taken.add(name)
        self.renames[key] = name
        self._is_changed = True

    def insert(self, node: Node, block: Block, before: int | None = None) -> int:
        """Add a node before a step of the block, or at its end.

        Its outputs must be fresh. It reads outer values by their keys, and so do its subgraphs.
        """
        first = len(self.nodes)
        (step,) = self._open_nodes([node], block, ChainMap())
        if before is None:
            block.order.append(step)
        else:
            self._before.setdefault(before, []).append(step)
        for added in range(first, len(self.nodes)):
            self._note(added, is_reader=True)
            self._note_outputs(added, is_producer=True)
        return step

    def hoist(self, block: Block, before: int) -> list[int]:
        """Move the nodes of a subgraph out, to stand before the node that has it."""
        steps, outer = self.steps(block), self.homes[before]
        for key in self.defined(block):
            if self.name(key) != key:  # it shared its name, which it may no longer be able to
                self.rename(key, self.fresh(key))
        for step in steps:
            self.homes[step] = outer
            self._before.pop(step, None)
            for inner in self.inner.get(step, ()):
                inner.parent = outer
        self._before.setdefault(before, []).extend(steps)
        block.order, self._is_changed, self.is_rewired = [], True, True
        return steps

    def erase(self, step: int) -> None:
        """Remove a node, with all that its subgraphs hold."""
        for block in self.inner.get(step, ()):
            for inner in self.steps(block):
                self.erase(inner)
        self._note(step, is_reader=False)
        self._note_outputs(step, is_producer=False)
        self._erased.add(step)

    def update(self, step: int, node: Node) -> None:
        """Put a changed node in a step's place. It has the same subgraphs."""
        has_new_outputs = node.outputs != self.outputs(step)
        self._note(step, is_reader=False)
        if has_new_outputs:
            self._note_outputs(step, is_producer=False)
        self.nodes[step] = node
        self._note(step, is_reader=True)
        if has_new_outputs:
            self._note_outputs(step, is_producer=True)

    def redirect(self, old: str, new: str, readers: Iterable[int] | None = None) -> None:
        """Make the nodes that read `old`, or some of them, read `new`. A block's outputs stay."""
        respelling = Respelling({old: new})
        for step in self.readers(old) if readers is None else readers:
            if self._is_wide(step):
                self._swap_input(step, old, new)
            else:
                self.update(step, respelling.node(self.nodes[step]))

    def _is_wide(self, step: int) -> bool:
        """Whether a node has many inputs, and mentions values nowhere else."""
        if isinstance(self.nodes, LazyNodes) and self.nodes.is_rewiring(step):
            return True
        node = self.nodes[step]
        names_others = special.naming_attributes(node) or node.device_configurations
        return len(node.inputs) > _WIDE and not names_others

    def _swap_input(self, step: int, old: str, new: str) -> None:
        """Like `update`, but it does not go through the node's other inputs."""
        if not isinstance(self.nodes, LazyNodes):
            self.nodes = LazyNodes(self.nodes)
        self.nodes.swap_input(step, old, new)
        del self._readers[old][step]
        self._readers.setdefault(new, {})[step] = None
        self._is_changed = self.is_rewired = True

    def arrange(self, block: Block, order: list[int]) -> None:
        """Put a block's nodes in another order, and erase those that are not listed."""
        present = self.steps(block)
        if order == present:
            return
        if len(order) < len(present):
            for step in set(present).difference(order):
                self.erase(step)
        if self._before:  # the new order lists the inserted nodes itself
            for step in present:
                self._before.pop(step, None)
        block.order = order
        self._is_changed = self.is_rewired = True

    def reshell(self, block: Block, **fields: Sequence[object]) -> None:
        """Set a block's ports, initializers, value info or annotations."""
        block.shell = changed(block.shell, **{key: tuple(new) for key, new in fields.items()})
        self._is_changed = True

    def _note(self, step: int, is_reader: bool) -> None:
        self._is_changed = self.is_rewired = True
        if "_readers" not in vars(self):  # nobody has asked for this index yet
            return
        for key in scopes.mentions(self.nodes[step]):
            if is_reader:
                self._readers.setdefault(key, {})[step] = None
            else:
                self._readers[key].pop(step, None)

    def _note_outputs(self, step: int, is_producer: bool) -> None:
        producers = vars(self).get("producers")  # without building the index
        if producers is None:
            return
        for key in self.outputs(step):
            if is_producer and key:
                producers[key] = step
            elif producers.get(key) == step:
                del producers[key]

    def freeze(self) -> Model | Body:
        """The edited object, which shares all that was left alone. Editing can go on."""
        return Freezer(self).result() if self._is_changed else self.given
