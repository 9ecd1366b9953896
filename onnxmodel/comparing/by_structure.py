"""Walking two objects side by side, when names and order make no difference."""

from __future__ import annotations

from collections import ChainMap
from typing import Any

from onnxmodel.comparing import bulk
from onnxmodel.comparing.alignment import Pair, by_name_alone
from onnxmodel.comparing.objects import Comparison, Differences, changed
from onnxmodel.comparing.renaming import Names, Renamed
from onnxmodel.ir.graph import Node, ValueInfo
from onnxmodel.ir.model import Function

_UNORDERED = (
    "nodes",
    "initializers",
    "sparse_initializers",
    "value_infos",
    "quantization_annotations",
)


class ByStructure(Comparison):
    """Compares objects that `Renamed` has given common names."""

    def __init__(
        self, tolerance: bulk.Tolerance, skipped: set[tuple[str, str]], renamed: Renamed
    ) -> None:
        own_names = {(cls, "name") for cls in ("Node", "Graph", "Tensor")}
        super().__init__(tolerance, skipped | own_names)
        self.renamed, self.names = renamed, Names()

    def shown(self, obj: Any) -> Any:
        return self.renamed.originals.get(id(obj), obj)

    def objects(self, path: str, a: Any, b: Any) -> Differences:
        outer, self.names = self.names, self.renamed.names.get(id(a), self.names)
        yield from super().objects(path, a, b)
        self.names = outer

    def field(self, path: str, a: Any, b: Any, name: str) -> Differences:
        x, y, names = getattr(a, name), getattr(b, name), self.names
        if name in _UNORDERED:
            others = ChainMap(*names.own)
            pairs = list(by_name_alone(x, y, others))
            if name == "value_infos":
                pairs = self._beyond_edits(x, y, pairs)
            yield from self.lists(path, x, y, pairs)
        elif isinstance(a, ValueInfo) and name == "name":
            if not names.are_alike(x, y):
                yield changed(path, x, y)
        elif isinstance(a, Node | Function) and name in ("inputs", "outputs"):
            if len(x) != len(y) or not all(map(names.are_alike, x, y)):
                given = getattr(self.shown(a), name), getattr(self.shown(b), name)
                # If the same names stand for other values, only the common names show it.
                yield changed(path, x, y) if given[0] == given[1] else changed(path, *given)
        else:
            yield from self.values(path, x, y)

    def _beyond_edits(self, a: Any, b: Any, pairs: list[Pair]) -> list[Pair]:
        """Value info that came or went with an added or removed node is no further difference."""
        near = self.names.near_edits
        return [
            (i, j, moved)
            for i, j, moved in pairs
            if None not in (i, j) or (b[j] if i is None else a[i]).name not in near
        ]
