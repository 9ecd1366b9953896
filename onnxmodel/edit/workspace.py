"""An editor that knows the fact of each value, for edits that keep what a model computes."""

from __future__ import annotations

import collections
import functools
from collections.abc import Iterable, Sequence
from typing import Any, cast

import numpy as np

from onnxmodel.analysis import scopes
from onnxmodel.analysis.names import FreshNames
from onnxmodel.edit.editor import Block, Editor, erase_unread
from onnxmodel.edit.typed_graph import TypedGraph
from onnxmodel.inference import data_types, facts
from onnxmodel.inference.context import Context
from onnxmodel.inference.facts import Fact
from onnxmodel.inference.node_site import UnknownError
from onnxmodel.inference.nodes import type_node
from onnxmodel.ir.attribute import Attribute
from onnxmodel.ir.data_types import DataType
from onnxmodel.ir.graph import Graph, Node
from onnxmodel.ir.model import Function, Model
from onnxmodel.ir.record import patch, replace
from onnxmodel.ir.tensor import Tensor
from onnxmodel.ops import signatures
from onnxmodel.workarounds.scanned_ranks import declare_scanned_ranks


class Workspace(TypedGraph):
    """An edit here gives each key the value that it had, so facts stay true.

    What an edit leaves unread is erased at once, so counts of readers stay true too.

    Attributes:
        added, removed: The nodes and initializers that came and went.
    """

    def __init__(self, editor: Editor, typed: Context, ir_version: int) -> None:
        super().__init__(editor, typed, ir_version)
        self.added: list[Node | Tensor] = []
        self.removed: list[Node | Tensor] = []
        self._reclaimed: set[str] = set()
        self._new: dict[str, None] = {}  # the initializers that no shell has yet
        self._node_names = FreshNames()

    def node_name(self, wanted: str) -> str:
        """A name like this one that no node has."""
        name = wanted and self._node_names.like(wanted, self._taken_node_names)
        self._taken_node_names[name] += 1
        return name

    def is_name_shared(self, name: str) -> bool:
        return self._taken_node_names[name] > 1

    @functools.cached_property
    def _taken_node_names(self) -> collections.Counter[str]:
        return collections.Counter(node.name for node in self.editor.nodes)

    def insert(self, node: Node, before: int, known: Sequence[Fact] | None = None) -> int:
        """Add a node whose outputs are fresh, or have lost their producer."""
        if known is None:
            known, self.context.clashes = type_node(self.context, node), []
        step = self.editor.insert(node, self.editor.homes[before], before)
        for key, fact in zip(node.outputs, known, strict=False):
            self.facts.setdefault(key, fact)
        self._enter(step)
        for inner in self.editor.inner.get(step, ()):
            self._learn(inner, None)
        self.added.append(node)
        return step

    def update(self, step: int, node: Node) -> None:
        """Put a node in a step's place, which has the same subgraphs."""
        old = self.editor.nodes[step]
        self._forget(self.editor.made_by(step))
        self.editor.update(step, node)
        self._enter(step)
        self.added.append(node)
        self.removed.append(old)
        self.release(old.inputs)

    def node(
        self, op_type: str, inputs: Sequence[str], outputs: Sequence[str], **named: Any
    ) -> Node:
        """A standard node. Each keyword is an attribute, or a constant input, as the opset has it.

        Raises:
            UnknownError: The opset lacks the operator or a keyword, or cannot hold a constant.
        """
        signature = signatures.find("", op_type, self.context.opsets.get("", 0))
        if signature is None:
            raise UnknownError
        places = {parameter.name: place for place, parameter in enumerate(signature.inputs)}
        keys, attributes = list(inputs), []
        for name, value in named.items():
            if value is None:
                continue
            if name in signature.attributes:
                attributes.append(Attribute(name, value, signature.attributes[name]))
            elif name in places:
                keys += [""] * (places[name] + 1 - len(keys))
                keys[places[name]] = self.constant(value)
            else:
                raise UnknownError
        return Node(op_type, keys, outputs, attributes)

    def change(self, step: int, op_type: str, inputs: Sequence[str], **named: Any) -> None:
        """Compute a node's outputs in another way. It keeps its name and its notes."""
        old = self.editor.nodes[step]
        new = self.node(op_type, inputs, old.outputs, **named)
        self.update(step, patch(old, op_type=op_type, inputs=new.inputs, attributes=new.attributes))

    def constant(self, value: Any, name: str = "c") -> str:
        """A new constant that every block can read. Python's integers become int64."""
        tensor = compact(value)
        self.check_can_hold(tensor.dtype)
        key = self.editor.fresh(name)
        self.store(key, tensor, self.editor.root.order[0])
        return key

    def check_can_hold(self, dtype: DataType, as_node: bool = False) -> None:
        """An initializer can be of any type, but the `Constant` of an old opset cannot."""
        needs_a_node = as_node or not self.takes_initializers
        if needs_a_node and not self.allows("Constant", Fact(data_types.tensor(dtype))):
            raise UnknownError

    def store(self, key: str, tensor: Tensor, before: int) -> None:
        """Make a key that has no producer a constant, in the block of a step."""
        self.facts[key] = facts.of_constant(tensor)
        if not self.takes_initializers or key in self.pinned:
            self.insert(Node("Constant", [], [key], {"value": tensor}), before, ())
            return
        self.initializers[key] = tensor = replace(tensor, name=key)
        self.homes[key], self._new[key] = self.editor.homes[before], None
        self._gone.discard(key)
        self.added.append(tensor)

    def take_out(self, step: int) -> Sequence[str]:
        """Erase a node, whether it is read or not. Pass the result to `release` afterwards."""
        editor = self.editor
        read, node = editor.reads(step), editor.nodes[step]
        self._forget(editor.made_by(step))
        editor.erase(step)
        self.removed.append(node)
        return read

    def _forget(self, keys: Iterable[str]) -> None:
        for key in keys:
            self.homes.pop(key, None)
            self._gone.add(key)

    def release(self, keys: Iterable[str]) -> None:
        """Erase those of some values that nothing needs any more, and then what they read."""
        for made, node, _ in erase_unread(self.editor, list(keys), self.is_needed):
            gone = self.initializers.pop(made[0], None) if node is None else node
            if gone is not None:
                self.removed.append(gone)
                self._forget(made)

    def replace(self, old: str, new: str) -> bool:
        """Let an equal value, which is made earlier, stand for another, if that can be done."""
        if old not in self.pinned:
            self.editor.redirect(old, new)
            self.release([old])
            return True
        # The name must stay. Either the node that makes `new` takes it over, or an Identity does.
        step = self.producers.get(old)
        if step is None:
            return False
        node, maker = self.editor.nodes[step], self.producers.get(new)
        can_give_way = (
            maker is not None and new not in self.pinned and self.homes[new] is self.homes[old]
        )
        if not can_give_way:
            is_a_copy_already = (node.domain, node.op_type) == ("", "Identity")
            if is_a_copy_already or not self.allows("Identity", self.fact(old)):
                return False
        read = self.vacate(old)
        if can_give_way:
            self.rekey(new, old)
        else:
            copy = Node("Identity", [new], [old])
            self.insert(copy if self.editor.has(step) else patch(copy, name=node.name), step, ())
        self.release(read)
        return True

    def vacate(self, key: str) -> Sequence[str]:
        """Leave a key with no producer. Pass the result to `release` once it has another."""
        step = self.producers[key]
        node = self.editor.nodes[step]
        if all(other in ("", key) for other in node.outputs):
            return self.take_out(step)
        self.update(step, renamed(node, key, spare := self.editor.fresh(key)))
        return [spare]

    def rekey(self, present: str, wanted: str) -> None:
        """Have the node that makes a value give it a key that has no producer."""
        maker = self.producers[present]
        self.update(maker, renamed(self.editor.nodes[maker], present, wanted))
        self.editor.redirect(present, wanted)

    def reclaim(self, key: str, name: str) -> None:
        """Give a new constant the name of the value that it stands for, if that has gone."""
        if name in self._gone and name not in self._reclaimed:
            self._reclaimed.add(name)
            self.editor.rename(key, name)

    def hoist(self, block: Block, before: int) -> None:
        """Move all that a subgraph has out, to stand before the node that has it."""
        editor, shell, outer = self.editor, cast(Graph, block.shell), self.editor.homes[before]
        self.pinned -= {key for key in scopes.results(shell) if self.homes.get(key) is block}
        held = [
            self.initializers.pop(t.name) for t in shell.initializers if t.name in self.initializers
        ]
        for tensor in held:
            self._new.pop(tensor.name, None)
            self.store(tensor.name, tensor, before)
        for step in editor.hoist(block, before):
            self._enter(step)
        notes: dict[str, Sequence[object]] = {}
        if self.takes_initializers or outer.parent:
            old = cast(Graph, outer.shell).quantization_annotations
            notes["quantization_annotations"] = [*old, *shell.quantization_annotations]
        editor.reshell(outer, value_infos=[*outer.shell.value_infos, *shell.value_infos], **notes)

    def finished(self) -> Model | Function:
        """The edited object. The shells are brought up to date only here, to keep edits quick."""
        if self._gone or self._new:
            new: dict[Block, list[Tensor]] = {}
            for key in filter(self.initializers.__contains__, self._new):
                new.setdefault(self.homes[key], []).append(self.initializers[key])
            for block in self.editor.blocks_in(self.editor.root):
                self._tidy(block, new.get(block, ()))
        if self.editor.is_rewired:
            declare_scanned_ranks(self.editor, self.fact)
        return cast(Model | Function, self.editor.freeze())

    def _tidy(self, block: Block, new: Sequence[Tensor]) -> None:
        shell, gone = block.shell, self._gone
        fields: dict[str, Sequence[object]] = {
            "value_infos": [info for info in shell.value_infos if info.name not in gone]
        }
        if isinstance(shell, Graph):
            notes = shell.quantization_annotations
            fields["quantization_annotations"] = [x for x in notes if x.tensor_name not in gone]
            fields["initializers"] = [*(t for t in shell.initializers if t.name not in gone), *new]
        self.editor.reshell(block, **fields)


def renamed(node: Node, old: str, new: str) -> Node:
    return patch(node, outputs=tuple(new if key == old else key for key in node.outputs))


def compact(value: Any) -> Tensor:
    """A tensor for a constant. Short lists of sizes take far less room as varints."""
    if isinstance(value, Tensor):
        return value
    array = np.asarray(value, None if hasattr(value, "dtype") else np.int64)
    if array.dtype == np.int64 and 0 < array.size <= 16:
        flat = array.reshape(-1)
        # A negative number takes ten bytes as a varint, so at most half may be negative.
        if sum(number < 0 for number in flat.tolist()) * 2 <= array.size:
            return Tensor(DataType.INT64, array.shape, int64_data=flat)
    return Tensor.from_numpy(array)
