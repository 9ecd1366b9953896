"""Giving two objects the same names for the same values, so that they can be compared by name."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from onnxmodel.analysis.functions import function_key
from onnxmodel.analysis.names import FreshNames
from onnxmodel.comparing.matching import Matching
from onnxmodel.comparing.structure import Structure
from onnxmodel.edit.editor import Editor, name_in
from onnxmodel.ir.graph import Graph, Node
from onnxmodel.ir.model import Function, Model
from onnxmodel.ir.record import Message, patch
from onnxmodel.ir.tensor import Tensor
from onnxmodel.ir.traversal import walk

_FARTHEST = 64  # added or removed values that a search goes through, which bounds its work

Sources = dict[str, None]
"""What a node reads, as a set that keeps its order. All its outputs share one."""


class Names:
    """What two renamed bodies have in common.

    Attributes:
        own: For each side, the values that the other lacks, each with those that it is made of.
        near_edits: All those names, of both sides.
    """

    def __init__(self) -> None:
        self.own: tuple[dict[str, Sources], ...] = {}, {}
        self.near_edits: set[str] = set()

    def add_own(self, side: int, names: Sequence[str], reads: Iterable[str]) -> None:
        """Note the outputs of one node that the other side lacks."""
        sources = dict.fromkeys(reads)
        self.own[side].update(dict.fromkeys(names, sources))
        self.near_edits.update(names, sources)

    def are_alike(self, a: str, b: str) -> bool:
        """Whether reading `b` for `a` only follows from nodes that were added or removed."""
        if a == b or (a in self.own[0] and b in self.own[1]):
            return True
        return self._stems_from(0, a, b) or self._stems_from(1, b, a)

    def _stems_from(self, side: int, name: str, source: str) -> bool:
        """Whether a value is made of `source` by nodes that only this side has."""
        reached = [name]
        for each in reached:  # which grows as it is read
            sources = self.own[side].get(each, {})
            if source in sources:
                return True
            if len(reached) + len(sources) < _FARTHEST:
                reached += sources
        return False


class Renamed:
    """Two objects under common names.

    Attributes:
        names: By the id of each body of the first, what it has in common with its counterpart.
        originals: By the id of each renamed node and tensor, the one that the caller gave.
    """

    def __init__(self, a: Message, b: Message) -> None:
        self.names: dict[int, Names] = {}
        self.a, self.b = self._alike(a, b)
        self.originals: dict[int, Any] = {}
        for old, new in ((a, self.a), (b, self.b)):
            for cls in (Node, Tensor):
                pairs = zip(walk(new, cls), walk(old, cls), strict=True)
                self.originals |= {id(x): given for x, given in pairs if x is not given}

    def _alike(self, a: Any, b: Any) -> tuple[Any, Any]:
        if type(a) is not type(b) or not isinstance(a, Model | Graph | Function):
            return a, b
        if isinstance(a, Model):
            a, b = self._with_functions(a, b)
            if a.graph is None or b.graph is None:
                return a, b
        editors = Editor(a), Editor(b)
        by_place = len({len(editor.root.shell.inputs) for editor in editors}) == 1
        names = _give_names(Matching(*(Structure(editor, by_place) for editor in editors)))
        a, b = (editor.freeze() for editor in editors)
        self.names[id(a)] = names
        return a, b

    def _with_functions(self, a: Model, b: Model) -> tuple[Model, Model]:
        ours, theirs = list(a.functions), list(b.functions)
        places = {function_key(function): j for j, function in enumerate(theirs)}
        for i, function in enumerate(ours):
            if (j := places.pop(function_key(function), None)) is not None:
                ours[i], theirs[j] = self._alike(function, theirs[j])
        return patch(a, functions=tuple(ours)), patch(b, functions=tuple(theirs))


def _give_names(matching: Matching) -> Names:
    """Each value gets a name that no other has, which is its counterpart's if it has one."""
    first, second = matching.sides
    ours = _distinct_names(first, second)
    theirs: dict[str, str] = {}
    for i, j in matching.pairs.items():
        made = zip(first.vertices[i].makes, second.vertices[j].makes, strict=False)
        theirs |= {y: ours[x] for x, y in made if x and y}
    common = set(theirs.values())
    taken, fresh = {*ours.values(), *first.editor.taken}, FreshNames()
    for key in second.makers:
        if key not in theirs:
            theirs[key] = fresh.like(name_in(key), taken)
            taken.add(theirs[key])
    names = Names()
    for side, (structure, chosen) in enumerate(((first, ours), (second, theirs))):
        for key, name in chosen.items():
            if name != key:
                structure.editor.rename(key, name)
        for vertex in structure.vertices:
            if own := [chosen[key] for key in vertex.makes if key and chosen[key] not in common]:
                # An input that is left out is no value, so nothing stems from it.
                names.add_own(side, own, (chosen.get(key, key) for key in vertex.reads if key))
    return names


def _distinct_names(first: Structure, second: Structure) -> dict[str, str]:
    """The first's own names, but for those that repeat, or that the second reads undefined."""
    undefined = second.undefined()
    return {
        key: key if name_in(key) == key and key not in undefined else first.editor.fresh(key)
        for key in first.makers
    }
