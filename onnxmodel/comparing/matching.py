"""Finding which vertex of one structure is which of another, in about linear time.

The surest evidence goes first. After each kind, pairs spread along the edges to their neighbours.
"""

from __future__ import annotations

import collections
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence

from onnxmodel.comparing.structure import Fingerprints, Structure

Label = Callable[[int, int], Hashable]
"""Takes a side, 0 or 1, and a vertex."""

_SEVERAL = -1
_MOST_REFINEMENTS = 4
_MOST_OPERANDS = 8  # that are looked at for constants, so that a wide node costs no more
_LONGEST_DETOUR = 3  # nodes in a row that one side may have put on an edge


class Matching:
    """`pairs` maps the first structure's vertices to the second's."""

    def __init__(self, first: Structure, second: Structure) -> None:
        self.sides = first, second
        self.pairs: dict[int, int] = {}
        self._back: dict[int, int] = {}
        # Pairs whose neighbours have yet to be looked at, and choices that only order can settle.
        self._pending: collections.deque[tuple[int, int]] = collections.deque()
        self._ties: collections.deque[Iterator[tuple[int, int]]] = collections.deque()
        # The sources of paired operands that are of two kinds, as where one side has a new Cast.
        self._mismatches: collections.deque[tuple[int, int]] = collections.deque()
        # The fine hashes take in attributes and weights; the coarse ones operators and inputs.
        self._fine = [side.fingerprints([x.detail for x in side.vertices]) for side in self.sides]
        self._coarse = [
            side.fingerprints([x.detail if x.is_input else hash(x.kind) for x in side.vertices])
            for side in self.sides
        ]
        self._pair_twins()
        self._run()

    def _pair_twins(self) -> None:
        """If the two are the same throughout, pair them by hashes that take in every neighbour."""
        own = [prints.joined() for prints in self._fine]
        if sorted(own[0]) != sorted(own[1]):
            return
        for _ in range(_MOST_REFINEMENTS):
            count = len(set(own[0]))
            if count == len(own[0]):
                break
            own = [side.fingerprints(x).joined() for side, x in zip(self.sides, own, strict=True)]
            if len(set(own[0])) == count:
                break
        self._pair_unique(self._everything(), lambda side, i: own[side][i])
        # Twins are told apart by what has been paired already, and else by order.
        self._fine = [Fingerprints(hashes, hashes) for hashes in own]

    def _run(self) -> None:
        def whole(side: int, i: int) -> Hashable:
            return self._fine[side].of(i)

        def before(side: int, i: int) -> Hashable:
            return self._fine[side].before[i]

        def after(side: int, i: int) -> Hashable:
            return self._fine[side].after[i]

        def operators(side: int, i: int) -> Hashable:
            return self._coarse[side].of(i)

        # A place counts for more than values, so weights that trade places differ as weights.
        for label in (whole, operators, before, after):
            self._pair_unique(self._everything(), label)
        self._spread()
        self._pair_unique(self._everything(), self._detail)
        self._spread()
        # What is left cannot be told apart, so order decides.
        for label in (whole, before, operators, self._surroundings):
            for left, right in self._groups(self._everything(), label):
                for i, j in self._in_order(left, right):
                    self._pair(i, j)
                    self._spread()

    def _detail(self, side: int, i: int) -> Hashable:
        return self.sides[side].vertices[i].detail

    def _kind(self, side: int, i: int) -> Hashable:
        return self.sides[side].vertices[i].kind

    def _surroundings(self, side: int, i: int) -> Hashable:
        """Two nodes between the same neighbours are one, whose operator has changed."""
        structure, vertex = self.sides[side], self.sides[side].vertices[i]
        sources = [structure.makers.get(key, -1) for key in vertex.reads]
        readers = [j for uses in structure.readers(i).values() for j, _ in uses]
        before = tuple(self._in_first(side, j) for j in sources)
        after = frozenset(self._in_first(side, j) for j in readers)
        if vertex.is_node and before and None not in (*before, *after):
            return before, after
        return side, i  # a label that nothing else has

    def _in_first(self, side: int, i: int) -> int | None:
        """The number that a vertex has in the first structure, if it has been paired."""
        if side:
            return self._back.get(i)
        return i if i in self.pairs else None

    def _everything(self) -> list[Iterable[int]]:
        return [range(len(side.vertices)) for side in self.sides]

    def _still_free(self, vertices: Iterable[int], side: int) -> Iterator[int]:
        taken = self._back if side else self.pairs
        return (i for i in vertices if i not in taken)

    def _groups(self, among: Sequence[Iterable[int]], label: Label) -> list[list[list[int]]]:
        """For each label, the unpaired vertices that have it on the one side and on the other."""
        groups: dict[Hashable, list[list[int]]] = {}
        for side, vertices in enumerate(among):
            for i in self._still_free(vertices, side):
                groups.setdefault(label(side, i), [[], []])[side].append(i)
        return list(groups.values())

    def _pair_unique(self, among: Sequence[Iterable[int]], label: Label) -> None:
        left, right = (self._holders(among[side], side, label) for side in (0, 1))
        for key, i in left.items():
            if i != _SEVERAL and (j := right.get(key, _SEVERAL)) != _SEVERAL:
                self._pair(i, j)

    def _holders(self, vertices: Iterable[int], side: int, label: Label) -> dict[Hashable, int]:
        """For each label, the one unpaired vertex that has it, or `_SEVERAL`."""
        holders: dict[Hashable, int] = {}
        for i in self._still_free(vertices, side):
            key = label(side, i)
            holders[key] = _SEVERAL if key in holders else i
        return holders

    def _pair(self, i: int, j: int) -> None:
        if i not in self.pairs and j not in self._back:
            self.pairs[i], self._back[j] = j, i
            self._pending.append((i, j))

    def _spread(self) -> None:
        """Pair the readers and the sources of each new pair, until no more pairs follow."""
        first, second = self.sides
        while self._pending or self._pass_a_detour() or self._break_a_tie():
            i, j = self._pending.popleft()
            a, b = first.vertices[i], second.vertices[j]
            theirs = second.readers(j)
            for port, uses in first.readers(i).items():
                self._pair_readers(uses, theirs.get(port, ()))
            for x, y in zip(a.reads, b.reads, strict=False):
                i, j = first.makers.get(x, -1), second.makers.get(y, -1)
                if min(i, j) < 0:
                    continue
                if self._kind(0, i) == self._kind(1, j):
                    self._pair(i, j)
                else:
                    self._mismatches.append((i, j))

    def _pass_a_detour(self) -> bool:
        """Make one pair by looking past nodes that only one side has on an edge, if any is left."""
        while self._mismatches and not self._pending:
            i, j = self._mismatches.popleft()
            choices = [(x, j) for x in self._behind(0, i)] + [(i, y) for y in self._behind(1, j)]
            alike = ((x, y) for x, y in choices if self._kind(0, x) == self._kind(1, y))
            if pair := next(alike, None):
                self._pair(*pair)
        return bool(self._pending)

    def _behind(self, side: int, i: int) -> Iterator[int]:
        """The vertices that lead to `i`, nearest first, through unpaired nodes of one input."""
        structure = self.sides[side]
        for _ in range(_LONGEST_DETOUR):
            reads = structure.vertices[i].reads
            is_paired = self._in_first(side, i) is not None
            if is_paired or len(reads) != 1 or reads[0] not in structure.makers:
                return
            i = structure.makers[reads[0]]
            yield i

    def _pair_readers(self, *uses: Sequence[tuple[int, int]]) -> None:
        places = [dict(side) for side in uses]
        if all(i in self.pairs for i in places[0]):
            return

        def at_its_place(label: Label) -> Label:
            return lambda side, i: (label(side, i), places[side][i])

        by_what_follows = at_its_place(lambda side, i: self._fine[side].after[i])
        by_kind = at_its_place(self._kind)
        for label in (by_what_follows, at_its_place(self._with_constants), by_kind):
            self._pair_unique(places, label)
        for label in (by_what_follows, by_kind):
            groups = self._groups(places, label)
            self._ties += [
                self._in_order(*group) for group in groups if len(group[0]) == len(group[1])
            ]

    def _in_order(self, left: list[int], right: list[int]) -> Iterator[tuple[int, int]]:
        return zip(self._still_free(left, 0), self._still_free(right, 1), strict=False)

    def _break_a_tie(self) -> bool:
        """Make one pair by order, if any is left to make. Only one, since it may settle others."""
        while self._ties and not self._pending:
            if pair := next(self._ties[0], None):
                self._pair(*pair)
            else:
                self._ties.popleft()
        return bool(self._pending)

    def _with_constants(self, side: int, i: int) -> Hashable:
        """A node with the weights and inputs that it reads directly."""
        structure = self.sides[side]
        reads = structure.vertices[i].reads[:_MOST_OPERANDS]
        sources = (
            structure.vertices[structure.makers[key]] for key in reads if key in structure.makers
        )
        return self._detail(side, i), *(source.detail for source in sources if not source.reads)
