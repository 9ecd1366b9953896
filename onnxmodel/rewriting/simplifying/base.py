"""What the passes of `simplify` have in common."""

from __future__ import annotations

from collections.abc import Callable, Container, Hashable, Iterator, Sequence
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np

from onnxmodel.edit.editor import Block, name_in
from onnxmodel.edit.workspace import Workspace
from onnxmodel.inference.definitions import Trait
from onnxmodel.inference.facts import Array
from onnxmodel.inference.node_site import Site
from onnxmodel.rewriting.simplifying.size_budget import SizeBudget, payload, stored_size

T = TypeVar("T")
_NEW_NAME = "c_10"  # about that of a constant which a pass adds


class Pass:
    """One kind of change, for one round. It sees each node after all that the node reads.

    Attributes:
        operators: Those that it wants to see; `None` for all.
        traits: It also sees the operators that have any of these.
        takes_any_domain: Whether it sees all nodes, and not only the standard ones of ai.onnx.
    """

    operators: ClassVar[frozenset[str] | None] = None
    traits: ClassVar[Trait] = Trait.NONE
    takes_any_domain: ClassVar[bool] = False

    def __init__(self, workspace: Workspace, budget: SizeBudget, staying: Container[int]) -> None:
        """No pass visits the nodes in `staying`, and none may change them from another node."""
        self.workspace, self.editor, self.budget = workspace, workspace.editor, budget
        self.staying = staying

    def looks_at(self, site: Site) -> bool:
        """The answer goes by the operator alone."""
        if self.takes_any_domain:
            return True
        if site.signature is None or not site.is_standard or site.signature.domain:
            return False
        is_listed = self.operators is None or site.node.op_type in self.operators
        return is_listed or (self.traits is not Trait.NONE and site.has_trait(self.traits))

    def start(self) -> None:
        """Do what is best done before any node is visited."""

    def finish(self) -> None:
        """Do what would otherwise take one more round."""

    def visit(self, step: int, site: Site) -> bool:
        """Say whether the node was changed or erased. `UnknownError` says that it was not."""
        raise NotImplementedError

    def affords_outputs(self, nbytes: int, step: int, values: Array | None = None) -> bool:
        """Whether constants with this many bytes of values may take a node's place.

        With the `values` of a small one, the count is exact.
        """
        node = self.editor.nodes[step]
        # Most folds give a few bytes, which the node's own text outweighs with no counting.
        if nbytes <= len(node.op_type) + len(node.name) + sum(map(len, node.inputs)):
            return True
        if values is not None:
            nbytes = payload(values)
        overhead = sum(self.budget.price(0, key) for key in node.outputs)
        return self.budget.affords(nbytes + overhead, step)

    def change(self, step: int, op_type: str, inputs: Sequence[str], **named: Any) -> bool:
        """`Workspace.change`, if the budget allows. Each keyword is one integer or some."""
        old = self.editor.nodes[step]
        size = len(op_type) - len(old.op_type) + _text_size(inputs) - _text_size(old.inputs)
        size -= sum(map(stored_size, old.attributes))
        size += sum(self.list_price(value) for value in named.values() if value is not None)
        if not self.budget.affords(size, step, staying=step, kept=inputs):
            return False
        self.workspace.change(step, op_type, inputs, **named)
        return True

    def list_price(self, numbers: int | Sequence[int]) -> int:
        """The room that some integers take as a new input of a node."""
        constant = self.budget.price(payload(np.array(numbers, np.int64)), _NEW_NAME)
        return constant + _text_size([_NEW_NAME])

    def replace(self, old: str, new: str) -> bool:
        """`Workspace.replace`, if the budget allows that many nodes read a longer name."""
        workspace = self.workspace
        size = (len(name_in(new)) - len(name_in(old))) * self.editor.count_readers(old)
        if old in workspace.pinned:  # so it keeps its readers
            return workspace.replace(old, new)
        maker, tensor = workspace.producers.get(old), workspace.initializers.get(old)
        if size > 0:
            freed = self.budget.size_of(tensor) if tensor else 0
            steps = () if maker is None else (maker,)
            if not self.budget.affords(size - freed, *steps, kept=[new]):
                return False
        self.budget.spend(size)
        return workspace.replace(old, new)


def _text_size(keys: Sequence[str]) -> int:
    """The bytes of some names in a node, each with its tag and its length."""
    return sum(len(name_in(key)) + 2 for key in keys)


class Scoped(Generic[T]):
    """A table in which a block sees its own entries and those of the blocks around it."""

    def __init__(self) -> None:
        self._entries: dict[tuple[Block, Hashable], T] = {}

    def put(self, block: Block, key: Hashable, value: T) -> None:
        self._entries[block, key] = value

    def own(self, block: Block, key: Hashable, make: Callable[[], T]) -> T:
        """The block's own entry, made if it has none."""
        value = self._entries.get((block, key))
        if value is None:
            value = self._entries[block, key] = make()
        return value

    def seen_from(self, block: Block | None, key: Hashable) -> Iterator[T]:
        while block:
            if (value := self._entries.get((block, key))) is not None:
                yield value
            block = block.parent
