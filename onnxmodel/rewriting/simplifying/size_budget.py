"""Counting bytes, so that a file grows by no more than it may.

There is one balance: the bytes that are left below the limit. It is measured before each round,
and estimated during it from what comes and goes. A change that takes more room than it frees is
made only if the balance covers that.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator

from onnxmodel.codec.size import binary_size
from onnxmodel.edit.editor import name_in
from onnxmodel.edit.workspace import Workspace, compact
from onnxmodel.files.system.scratch import Scratch
from onnxmodel.inference.facts import Array
from onnxmodel.ir.elements import storage
from onnxmodel.ir.graph import Node
from onnxmodel.ir.record import Message
from onnxmodel.ir.tensor import Tensor
from onnxmodel.ir.traversal import walk

SLACK = 4096
"""The most that one change may take of what others have saved. Without such a limit, one
dropped weight would pay for spelling out a large tensor of zeros."""
_LARGEST_CONE = 64  # nodes

# Bytes, for a tensor of one axis.
_FRAMING = 2  # the tag and the length of a message
_TYPE_AND_TAG = 6  # a tensor's type, one axis, and the tag and length of its values
_TENSOR = _TYPE_AND_TAG + 2 * _FRAMING  # with its name's tag and length, and its own
_CONSTANT_NODE = 26  # around a tensor, where there can be no initializer
_LISTING = 20  # an initializer's entry among the inputs


def stored_size(obj: Message) -> int:
    """The bytes in the model's file and in its data files."""
    return binary_size(obj) + sum(t.nbytes for t in walk(obj, Tensor) if t.data_location)


def payload(values: Array) -> int:
    """The bytes of a small constant's values and shape. Short lists of sizes are varints."""
    return binary_size(compact(values)) - _TYPE_AND_TAG


class SizeBudget:
    """What lasts from round to round: the balance, and work on weights.

    Attributes:
        lists_weights: Whether each initializer will also be an input, as up to IR version 3.
    """

    def __init__(self, grow: int, lists_weights: bool) -> None:
        self.lists_weights = lists_weights
        self.scratch = Scratch()
        self._digests: dict[int, tuple[Tensor, str]] = {}
        self._balance, self._most_at_once = grow, grow + SLACK
        self._added: list[Node | Tensor] = []
        self._removed: list[Node | Tensor] = []

    def reset(self, balance: int) -> None:
        self._balance = balance
        self._added.clear()
        self._removed.clear()

    def open(self, workspace: Workspace) -> None:
        self._workspace = workspace
        workspace.added, workspace.removed = self._added, self._removed

    def digest(self, tensor: Tensor) -> str:
        if id(tensor) not in self._digests:
            self._digests[id(tensor)] = tensor, storage.raw_values(tensor).digest("sha256")
        return self._digests[id(tensor)][1]

    def price(self, nbytes: int, key: str) -> int:
        """The room that a new constant takes, with this many bytes of values."""
        name = name_in(key)
        holder = self._listing(name) if self._workspace.takes_initializers else _CONSTANT_NODE
        return nbytes + _TENSOR + len(name) + holder

    def spend(self, size: int) -> None:
        """Note bytes that come without a new node or constant, as when a name gets longer."""
        self._balance -= size

    def affords(
        self, size: int, *steps: int, staying: int | None = None, kept: Collection[str] = ()
    ) -> bool:
        """Whether this many bytes may take the place of some nodes, and of what only they need.

        Args:
            size: The new bytes.
            steps: The nodes.
            staying: One of them that gives up only its inputs.
            kept: Values that will still be read.
        """
        if size <= 0:
            return True
        excess = size
        for freed in self._freed_with(steps, staying, kept):
            excess -= freed
            if excess <= 0:
                return True
        return excess <= self._most_at_once and self._covers(excess)

    def size_of(self, item: Node | Tensor) -> int:
        if isinstance(item, Node):
            return _FRAMING + (stored_size(item) if item.attributes else binary_size(item))
        outside = item.nbytes if item.data_location else 0
        return _FRAMING + binary_size(item) + outside + self._listing(item.name)

    def _listing(self, name: str) -> int:
        return _LISTING + len(name) if self.lists_weights else 0

    def _freed_with(
        self, steps: tuple[int, ...], staying: int | None, kept: Collection[str]
    ) -> Iterator[int]:
        """The size of each node and constant that would go, for as long as the caller asks."""
        workspace, editor = self._workspace, self._workspace.editor
        doomed, lost = list(steps), dict[str, int]()
        for step in doomed:  # which grows as it is read
            node = editor.nodes[step]
            if step != staying:
                yield self.size_of(node)
            for key in dict.fromkeys(node.inputs):
                lost[key] = lost.get(key, 0) + 1
                if key in kept or key in workspace.pinned or lost[key] < editor.count_readers(key):
                    continue
                maker = workspace.producers.get(key)
                if key in workspace.initializers:
                    yield self.size_of(workspace.initializers[key])
                if maker is None or maker in doomed or len(doomed) >= _LARGEST_CONE:
                    continue
                if len(editor.nodes[maker].outputs) == 1:
                    doomed.append(maker)

    def _covers(self, size: int) -> bool:
        # Counting is slow, so removals are counted only as far as is needed.
        self._balance -= sum(map(self.size_of, self._added))
        self._added.clear()
        while self._balance < size and self._removed:
            self._balance += self.size_of(self._removed.pop())
        return self._balance >= size
