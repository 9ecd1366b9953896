"""From an editor's keys back to names, and from its blocks back to immutable objects.

There are two passes. The first *settles* the names: it goes through the scopes from the outside
in, in the order of a run, and gives a new name to each inner value whose own would be ambiguous
there. A graph with no subgraphs skips it. The second builds the objects, and shares each one that
is as it came.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, cast

from onnxmodel.analysis import scopes
from onnxmodel.analysis.scopes import Body
from onnxmodel.edit.editor.blocks import Block
from onnxmodel.edit.editor.mentions import Respelling
from onnxmodel.ir.graph import Graph, Node
from onnxmodel.ir.model import Model, TrainingInfo
from onnxmodel.ir.sharing import changed, shared

if TYPE_CHECKING:
    from onnxmodel.edit.editor.core import Editor, Training


class Freezer:
    """One freezing. Where two values of nested scopes want a name, the outer one gets it."""

    def __init__(self, editor: Editor) -> None:
        self.editor = editor
        # The names of the keys that are not their own name.
        self.names = {key: name for key, name in editor.renames.items() if key != name}
        self.respelling = Respelling(self.names)
        self.around: dict[str, str] = {}  # the key behind each name of the enclosing scopes
        self.ready: set[str] = set()  # the keys that have been made at the place that is reached
        self.awaited: set[str] = set()  # the outputs of the nodes around that place
        self.order_is_open = False  # whether a runtime may make any other value before it

    def result(self) -> Model | Body:
        editor = self.editor
        if editor.inner or editor.training:
            self._settle_root()
        body = self._body(editor.root)
        if not isinstance(editor.given, Model):
            return body
        infos = shared(editor.given.training_infos, map(self._training, editor.training))
        return changed(editor.given, graph=body, training_infos=infos)

    def _settle_root(self) -> None:
        editor = self.editor
        lacking = editor.captured(editor.root)
        self.around = {editor.name(key): key for key in (*lacking, *editor.defined(editor.root))}
        # The first values are computed apart from the main graph, and the updates after it.
        for block in filter(None, (training.initialization for training in editor.training)):
            self._settle([block])
        self.ready.update(lacking)
        # onnxruntime orders nodes by their edges, so after any change to those, a later value
        # may be made before a subgraph that has its name, and the model is refused.
        self.order_is_open = editor.is_rewired
        self._settle_inside(editor.root)
        for block in filter(None, (training.algorithm for training in editor.training)):
            self._settle([block])

    def _settle_inside(self, block: Block) -> None:
        self.ready.update(scopes.given(block.shell))
        for step in self.editor.steps(block):
            outputs = self.editor.nodes[step].outputs
            if inner := self.editor.inner.get(step):
                self.awaited.update(outputs)
                self._settle(inner)
                self.awaited.difference_update(outputs)
            self.ready.update(outputs)

    def _settle(self, siblings: list[Block]) -> None:
        """Name the values of one node's subgraphs, and then of those inside them."""
        captures = [set(map(self.respelling.name, self.editor.captured(b))) for b in siblings]
        if self.editor.is_rewired:
            # onnxruntime prefers an outer value to an initializer if a sibling captures it.
            captures = [set[str]().union(*captures)] * len(siblings)
        for block, captured in zip(siblings, captures, strict=True):
            self._settle_block(block, captured)

    def _may_come_first(self, outer: str | None) -> bool:
        if outer is None or outer in self.awaited:
            return False
        return self.order_is_open or outer in self.ready

    def _settle_block(self, block: Block, captured: set[str]) -> None:
        editor = self.editor
        given = set(scopes.given(block.shell))
        hidden: dict[str, str | None] = {}
        for key in dict.fromkeys(editor.defined(block)):
            name = editor.name(key)
            outer = self.around.get(name)
            # ONNX lets only inputs and initializers hide an outer value. We make no new case of
            # it, since onnxruntime sometimes prefers the outer value to an initializer.
            may_hide = key in given and block.hidden_by(key) == outer
            if name in captured or (self._may_come_first(outer) and not may_hide):
                name, outer = editor.fresh(name), None
            if name != key:
                self.names[key] = name
            hidden.setdefault(name, outer)
            self.around[name] = key
        self._settle_inside(block)
        # On leaving the block, its names mean the outer values again.
        for name, outer in hidden.items():
            if outer is None:
                del self.around[name]
            else:
                self.around[name] = outer

    def _body(self, block: Block) -> Body:
        editor, steps = self.editor, self.editor.steps(block)
        if self.names or editor.inner:
            nodes = shared(block.given.nodes, map(self._node, steps))
        else:
            nodes = shared(block.given.nodes, map(editor.nodes.__getitem__, steps))
        shell = self.respelling.shell(block.shell) if self.names else block.shell
        body = changed(shell, nodes=nodes)
        # Marking a name and taking the mark off again makes an equal copy.
        return block.given if block.marks and body == block.given else body

    def _node(self, step: int) -> Node:
        node = self.respelling.node(self.editor.nodes[step])
        if blocks := self.editor.inner.get(step):
            node = scopes.with_subgraphs(node, (cast(Graph, self._body(b)) for b in blocks))
        given = self.editor.as_given.get(step)
        return given if given is not None and given == node else node

    def _training(self, training: Training) -> TrainingInfo:
        return changed(
            self.respelling.bindings(training.info, self.respelling),
            initialization=training.initialization and self._body(training.initialization),
            algorithm=training.algorithm and self._body(training.algorithm),
        )
