"""Finding the product again in a sum that has been multiplied out."""

from __future__ import annotations

import math

from onnxmodel.inference.sizes.expression import Expr, Monomial, Symbol, Terms


def factored(size: Expr) -> tuple[int, list[Terms]]:
    """A number and some sums, no two with a symbol in common, whose product is the size.

    That is the form of an area or a volume, where each side has symbols of its own.
    """
    rest, found = size.terms, []
    for symbols in _entangled(size):
        if pair := _split(rest, symbols):
            factor, rest = pair
            found.append(factor)
    number, last = _primitive(rest)
    return number, [*found, last] if any(last) else found


def _entangled(size: Expr) -> list[frozenset[Symbol]]:
    """The symbols in groups, so that each atom has those of one group."""
    groups: list[frozenset[Symbol]] = []
    for atom in sorted({atom for monomial in size.terms for atom in monomial}):
        joined = atom.symbols.union(*(group for group in groups if group & atom.symbols))
        groups = [*(group for group in groups if not group & joined), joined]
    return groups


def _split(terms: Terms, symbols: frozenset[Symbol]) -> tuple[Terms, Terms] | None:
    """A sum in these symbols and one in the others, if the terms are the product of two such."""
    rows: dict[Monomial, dict[Monomial, int]] = {}
    for monomial, factor in terms.items():
        own = tuple(atom for atom in monomial if atom.symbols <= symbols)
        others = tuple(atom for atom in monomial if atom not in own)
        rows.setdefault(others, {})[own] = factor
    numbers, sums = zip(*map(_primitive, rows.values()), strict=True)
    if any(each != sums[0] for each in sums):
        return None
    return sums[0], dict(zip(rows, numbers, strict=True))


def _primitive(terms: Terms) -> tuple[int, Terms]:
    """A number, and the terms divided by it. The sign makes them grow with their symbols."""
    number = math.gcd(*terms.values())
    plainest_of_highest = min(terms, key=lambda m: (-len(m), sum(x.depth for x in m), m))
    if terms[plainest_of_highest] < 0:
        number = -number
    return number, {monomial: factor // number for monomial, factor in terms.items()}
