"""Taking each node of one main graph or function through the migrations of its operator.

The nodes and constants that migrations make are first only gathered, since a later migration may
leave some unread, or find that there is no form. Once the node has reached the target, those that
are still needed go into the workspace in its place.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping

from onnxmodel.analysis.functions import function_key
from onnxmodel.analysis.names import FreshNames
from onnxmodel.converting import migrations, signature_changes
from onnxmodel.converting.moving_node import (
    HELPER_OPSET,
    DependsOnCallError,
    MovingNode,
    NoFormError,
    Operand,
)
from onnxmodel.edit.workspace import Workspace, compact
from onnxmodel.inference import facts
from onnxmodel.inference.context import Context
from onnxmodel.inference.nodes import type_node
from onnxmodel.ir.data_types import DataType
from onnxmodel.ir.graph import Node
from onnxmodel.ir.record import patch
from onnxmodel.ir.tensor import Tensor
from onnxmodel.ops import signatures
from onnxmodel.ops.opsets import canonical_domain

_WORK = "op_type", "inputs", "outputs", "attributes"


def differs(node: Node, source: int, target: int) -> bool:
    """Whether a node's operator is not the same in two opsets."""
    if canonical_domain(node.domain):
        return False
    low, high = sorted((source, target))
    return any(low < version <= high for version in migrations.versions(node.op_type))


class Converter:
    """Converts the nodes of one workspace.

    Attributes:
        sure_attributes: In a function, those of its attributes that have a value in every call.
        optional_inputs: In a function, those of its inputs that some call leaves out.
        takes_initializers: Whether the present node's new constants can be initializers.
    """

    def __init__(
        self,
        space: Workspace,
        target: int,
        sure_attributes: Collection[str],
        optional_inputs: Collection[str],
    ) -> None:
        self.space, self.target = space, target
        self.sure_attributes, self.optional_inputs = sure_attributes, optional_inputs
        self.source = space.context.opsets[""]
        self._helper_context = self._context_at(HELPER_OPSET)
        self._target_context = self._context_at(target)
        # What the present node has turned into so far.
        self._made: list[Node] = []
        self._constants: dict[str, Tensor] = {}
        self._step = 0
        self._outputs: dict[str, str] = {}
        self.takes_initializers = False
        self._fresh, self._node_names = FreshNames(), {node.name for node in space.editor.nodes}

    def convert(self, step: int, in_training: bool) -> None:
        """Convert a node whose subgraphs have been converted.

        Raises:
            NoFormError: It has no equal form.
        """
        space, node = self.space, self.space.editor.nodes[step]
        if not differs(node, self.source, self.target):
            return
        is_call = function_key(node) in space.context.world.functions
        if is_call and not signatures.find("", node.op_type, self.source):
            if signatures.find("", node.op_type, self.target):
                raise NoFormError("an operator of that opset has the name of this function")
            return
        self.require_covered(node, self.source)
        self._step, self._made, self._constants, self._outputs = step, [], {}, {}
        self.takes_initializers = space.takes_initializers and not in_training
        if node.op_type in migrations.WRAP_THEIR_BODY:
            node = space.editor.as_keyed(step)
        try:
            self._carry(MovingNode(self, node, self.source))
        except NoFormError:
            self.require_given(node.inputs)  # it may have a form without that input
            raise
        if len(self._made) > 1 or self._made[0] is not node:
            self.require_given(node.inputs)
            self._place(step)

    def require_covered(self, node: Node, opset: int) -> None:
        table = self.space.context.world.table
        found = table.find("", node.op_type, opset)
        if found and (reason := table.why_not_covered(node, found, opset)):
            raise NoFormError(reason)

    def require_given(self, keys: Iterable[str]) -> None:
        """One form cannot serve both the calls that give an input and those that leave it out."""
        for key in keys:
            if key in self.optional_inputs:
                raise DependsOnCallError(f"a call leaves its input {key!r} out")

    def constant(self, key: str, value: Operand) -> str:
        """A constant that is stored only if some node still reads it in the end."""
        self._constants[key] = tensor = compact(value)
        self.space.facts[key] = facts.of_constant(tensor)
        return key

    def add(self, node: Node) -> None:
        """Add a node of `HELPER_OPSET`, or of the first opset that has its operator."""
        opset = max(HELPER_OPSET, migrations.versions(node.op_type)[0])
        context = self._helper_context if opset == HELPER_OPSET else self._context_at(opset)
        self._learn(node, context)
        self._carry(MovingNode(self, node, opset))

    def give(self, key: str, output: str, heir_of: Node | None = None) -> None:
        """Let a value be an output of the old node. A new value is renamed, to spare a node.

        The node that makes it gets the name and the notes of `heir_of`.
        """
        if key in self._outputs or not any(key in node.outputs for node in self._made):
            source, key = key, self.space.editor.fresh(output)
            self.add(Node("Identity", [source], [key]))
        self._outputs[key] = output
        for place, node in enumerate(self._made):
            if heir_of and key in node.outputs:
                work = {field: getattr(node, field) for field in _WORK}
                self._made[place] = patch(heir_of, **work)

    def _context_at(self, opset: int) -> Context:
        """A context that types nodes of an opset, and shares the workspace's facts."""
        context = Context(self.space.context.world, {"": opset})
        context.facts = self.space.facts
        return context

    def _learn(self, node: Node, context: Context) -> None:
        """Type a node's new outputs, for the migrations that go on to read them."""
        if any(key not in self.space.facts for key in node.outputs):
            for key, fact in zip(node.outputs, type_node(context, node), strict=False):
                self.space.facts.setdefault(key, fact)

    def _carry(self, moving: MovingNode) -> None:
        signature_changes.carry(moving, self.target)
        if not moving.is_replaced:
            self._made.append(node := moving.node())
            if moving.followers:
                self._learn(node, self._target_context)
        for follower in moving.followers:
            follower()

    def _place(self, step: int) -> None:
        """Put the nodes that were made, and their constants, in the place of the old node."""
        space = self.space
        made = [_renamed(node, self._outputs) for node in self._made]
        nodes = [*map(self.named, _needed(made, space.editor.nodes[step].outputs))]
        for key in dict.fromkeys(key for node in nodes for key in node.inputs):
            if key in self._constants:
                self._store(key, step)
        for node in nodes[:-1]:
            space.insert(node, step, ())
        # `update` keeps a node's subgraphs, so one with new subgraphs is inserted instead.
        if space.editor.nodes[step].op_type in migrations.WRAP_THEIR_BODY:
            space.insert(nodes[-1], step, ())
            space.take_out(step)
        else:
            space.update(step, nodes[-1])

    def _store(self, key: str, before: int) -> None:
        tensor = self._constants[key]
        if self.takes_initializers:
            self.space.store(key, tensor, self.space.editor.root.order[0])
            return
        node = Node("Constant", [], [key], {"value": tensor})
        if problem := signature_changes.type_problem(MovingNode(self, node, self.target)):
            if self.target < migrations.LOWEST_TARGET or not _fits_in_doubles(tensor):
                raise NoFormError(f"it needs a Constant, and {problem}")
            # Before opset 9 a Constant held only floats.
            doubles, value = self.space.editor.fresh(key), compact(tensor.numpy().astype("float64"))
            source = Node("Constant", [], [doubles], {"value": value})
            self.space.insert(self.named(source), before)
            node = Node("Cast", [doubles], [key], {"to": int(DataType.INT64)})
        self.space.insert(self.named(node), before, ())

    def named(self, node: Node) -> Node:
        """A new node is named under the old one, so that it stays in the same scope."""
        old = self.space.editor.nodes[self._step]
        if node.name or not old.name:
            return node
        name = self._fresh.like(f"{old.name}/{node.op_type}", self._node_names)
        self._node_names.add(name)
        return patch(node, name=name)


def _fits_in_doubles(tensor: Tensor) -> bool:
    return tensor.dtype is DataType.INT64 and all(abs(int(x)) <= 2**53 for x in tensor.numpy().flat)


def _renamed(node: Node, keys: Mapping[str, str]) -> Node:
    if keys.keys().isdisjoint((*node.inputs, *node.outputs)):
        return node
    inputs, outputs = (tuple(keys.get(x, x) for x in side) for side in (node.inputs, node.outputs))
    return patch(node, inputs=inputs, outputs=outputs)


def _needed(nodes: list[Node], outputs: Collection[str]) -> list[Node]:
    """The last node, and those that it or `outputs` need.

    The others were left unread when a later migration put a constant in place of their result.
    """
    wanted, kept = set(outputs), nodes[-1:]
    wanted.update(nodes[-1].inputs)
    for node in reversed(nodes[:-1]):
        if not wanted.isdisjoint(node.outputs):
            wanted.update(node.inputs)
            kept.append(node)
    return kept[::-1]
