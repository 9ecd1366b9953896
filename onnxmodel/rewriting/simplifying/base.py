"""What the passes of `simplify` have in common."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from typing import ClassVar, Generic, TypeVar

from onnxmodel.edit.editor import Block
from onnxmodel.edit.workspace import Workspace
from onnxmodel.inference.definitions import Trait
from onnxmodel.inference.node_site import Site
from onnxmodel.rewriting.simplifying.size_budget import SizeBudget

T = TypeVar("T")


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

    def __init__(self, workspace: Workspace, budget: SizeBudget) -> None:
        self.workspace, self.editor, self.budget = workspace, workspace.editor, budget

    def looks_at(self, site: Site) -> bool:
        """The answer goes by the operator alone."""
        if self.takes_any_domain:
            return True
        if site.signature is None or not site.is_standard or site.signature.domain:
            return False
        is_listed = self.operators is None or site.node.op_type in self.operators
        return is_listed or site.has_trait(self.traits)

    def visit(self, step: int, site: Site) -> bool:
        """Say whether the node was changed or erased. `UnknownError` says that it was not."""
        raise NotImplementedError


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
