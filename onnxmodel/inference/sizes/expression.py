"""Polynomials with integer coefficients, over atoms: symbols, and what cannot be multiplied out.

Every atom and expression has bounds, which are not part of its identity. They record what is
known where it was made, such as that a tensor's dimension is not negative. Whatever is computed
from it comes later in the run, so it can rely on them.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Mapping
from typing import TypeAlias

MOST_SYMBOLS = 48
"""An expression that would mention symbols more often than this becomes a new symbol."""
MOST_DEPTH = 16
"""So does one in which `//`, `min` and broadcasts would nest deeper than this."""
_LARGEST_COEFFICIENT = 2**63

Size: TypeAlias = "int | Expr"
Bound: TypeAlias = int | float  # a float only if it is infinite
_serials = itertools.count(1)


class Atom:
    """A factor of a term. Equal atoms have equal keys, and keys give them their order."""

    __slots__ = ("depth", "high", "key", "low", "symbols", "weight")
    depth: int
    key: str
    low: Bound
    high: Bound
    symbols: frozenset[Symbol]
    weight: int

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Atom) and self.key == other.key

    def __lt__(self, other: Atom) -> bool:
        return self.key < other.key

    def __hash__(self) -> int:
        return hash(self.key)


class Symbol(Atom):
    """A size that only a run tells.

    Attributes:
        name: What the model calls it; `None` for a new one, which is named when it is spelled.
        is_blank: Whether it stands for a dimension that the model left without a name.
        serial: When it was made, or 0 if it has a name.
    """

    __slots__ = ("is_blank", "name", "serial")

    def __init__(self, name: str | None = None, is_blank: bool = False) -> None:
        self.name, self.is_blank = name, is_blank
        self.serial = next(_serials) if name is None else 0
        self.key = f"#{self.serial:016}" if name is None else repr(name)
        self.low, self.high, self.weight, self.depth = 0, math.inf, 1, 0
        self.symbols = frozenset((self,))


class Compound(Atom):
    """`//` or `min` of two sizes, or the `broadcast` of several."""

    __slots__ = ("kind", "parts")

    def __init__(self, kind: str, parts: Iterable[Size], low: Bound, high: Bound) -> None:
        self.kind, self.parts = kind, tuple(parts)
        self.low, self.high = low, high
        self.key = f"{kind}({','.join(map(repr, self.parts))})"
        inner = [part for part in self.parts if isinstance(part, Expr)]
        self.symbols = frozenset().union(*(part.symbols for part in inner))
        self.depth = 1 + max((part.depth for part in inner), default=0)
        # A broadcast is spelled with each of its parts twice.
        self.weight = sum(part.weight for part in inner) * (2 if kind == "broadcast" else 1)


Monomial: TypeAlias = tuple[Atom, ...]
Terms: TypeAlias = Mapping[Monomial, int]


class Expr:
    """A size that is not a plain number. Make one with `from_terms`.

    Attributes:
        terms: The factor of each product of atoms, in order. The empty product is the constant.
        key: Text that equal expressions share.
        weight: How often it mentions a symbol.
        depth: How deep its atoms nest.
    """

    __slots__ = ("depth", "high", "key", "low", "symbols", "terms", "weight")

    def __init__(self, terms: Terms, low: Bound, high: Bound) -> None:
        self.terms, self.low, self.high = terms, low, high
        self.symbols: frozenset[Symbol] = frozenset()
        self.weight, self.depth, spelled = 0, 0, []
        for monomial, factor in terms.items():
            text = str(factor)
            for atom in monomial:
                text += f"*{atom.key}"
                self.symbols |= atom.symbols
                self.weight += atom.weight
                self.depth = max(self.depth, atom.depth)
            spelled.append(text)
        self.key = "+".join(spelled)

    def __repr__(self) -> str:
        return self.key

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Expr) and self.key == other.key

    def __hash__(self) -> int:
        return hash(self.key)

    def __add__(self, other: Size) -> Size:
        if other == 0:
            return self
        terms = dict(self.terms)
        for monomial, factor in terms_of(other).items():
            terms[monomial] = terms.get(monomial, 0) + factor
        total = from_terms(terms, self.low + low(other), self.high + high(other))
        return algebra.with_halves_joined(total) if isinstance(other, Expr) else total

    def __mul__(self, other: Size) -> Size:
        if other == 1:
            return self
        terms: dict[Monomial, int] = {}
        for (a, j), (b, k) in itertools.product(self.terms.items(), terms_of(other).items()):
            monomial = tuple(sorted(a + b))
            terms[monomial] = terms.get(monomial, 0) + j * k
        return from_terms(terms, *_product(self.low, self.high, low(other), high(other)))

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> Size:
        return self * -1

    def __sub__(self, other: Size) -> Size:
        return self + -other

    def __rsub__(self, other: Size) -> Size:
        return -self + other

    def __floordiv__(self, other: Size) -> Size:
        return algebra.floor_divide(self, other)

    def __rfloordiv__(self, other: Size) -> Size:
        return algebra.floor_divide(other, self)

    def __mod__(self, other: Size) -> Size:
        return algebra.modulo(self, other)

    def __rmod__(self, other: Size) -> Size:
        return algebra.modulo(other, self)


def low(size: Size) -> Bound:
    return size.low if isinstance(size, Expr) else size


def high(size: Size) -> Bound:
    return size.high if isinstance(size, Expr) else size


def terms_of(size: Size) -> Terms:
    return size.terms if isinstance(size, Expr) else {(): size}


def _product(a: Bound, b: Bound, c: Bound, d: Bound) -> tuple[Bound, Bound]:
    """The bounds of a number in [a, b] times one in [c, d]. Zero times no limit is zero."""
    corners = a and c and a * c, a and d and a * d, b and c and b * c, b and d and b * d
    least, most = min(corners), max(corners)
    # Giving up on huge bounds keeps them from growing with each multiplication.
    if abs(least) >= 2**64:
        least = -math.inf
    if abs(most) >= 2**64:
        most = math.inf
    return least, most


def from_terms(terms: Terms, at_least: Bound = -math.inf, at_most: Bound = math.inf) -> Size:
    """The normal form of a sum of terms, which is also known to lie within these bounds."""
    kept = {monomial: terms[monomial] for monomial in sorted(terms) if terms[monomial]}
    if not any(kept):  # no monomial but the empty one, so this is a plain number
        return kept.get((), 0)
    least: Bound = 0
    most: Bound = 0
    for monomial, factor in kept.items():
        ends: tuple[Bound, Bound] = factor, factor
        for atom in monomial:
            ends = _product(*ends, atom.low, atom.high)
        least, most = least + ends[0], most + ends[1]
    least, most = max(least, at_least), min(most, at_most)
    if least == most:
        return int(least)
    size = Expr(kept, least, most)
    is_long = size.weight > MOST_SYMBOLS or size.depth > MOST_DEPTH
    if is_long or max(map(abs, kept.values())) >= _LARGEST_COEFFICIENT:
        stand_in = Symbol()
        stand_in.low = 0 if least >= 0 else -math.inf
        return from_atom(stand_in)
    return size


def from_atom(atom: Atom) -> Size:
    return from_terms({(atom,): 1})


def bounded(size: Size, at_least: Bound, at_most: Bound = math.inf) -> Size:
    """The same size, now known to lie within these bounds."""
    if not isinstance(size, Expr) or (size.low >= at_least and size.high <= at_most):
        return size
    return from_terms(size.terms, max(size.low, at_least), min(size.high, at_most))


def new_size(name: str | None = None, is_blank: bool = False) -> Expr:
    return Expr({(Symbol(name, is_blank),): 1}, 0, math.inf)


def atom_of(size: Size) -> Atom | None:
    """The atom that a size consists of, if it is no more than one."""
    if isinstance(size, Expr) and len(size.terms) == 1:
        ((monomial, factor),) = size.terms.items()
        if factor == 1 and len(monomial) == 1:
            return monomial[0]
    return None


def symbol_of(size: Size) -> Symbol | None:
    atom = atom_of(size)
    return atom if isinstance(atom, Symbol) else None


def moment() -> int:
    """A mark by which the symbols that are made from now on can be told."""
    return next(_serials)


def is_new_since(size: object, mark: int) -> bool:
    return isinstance(size, Expr) and any(symbol.serial > mark for symbol in size.symbols)


# Last, since division is written in terms of all the above.
from onnxmodel.inference.sizes import algebra  # noqa: E402
