"""Division, `min`, `max` and comparison, each giving one normal form.

There is no atom for `%` or `max`: `a % b` is `a - b * (a // b)`, and `max(a, b)` is
`-min(-a, -b)`. So the length of `x[1:]` and that of `x[:-1]` come out as the same expression.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator, Mapping

from onnxmodel.inference.sizes.expression import (
    Atom,
    Bound,
    Compound,
    Expr,
    Monomial,
    Size,
    Symbol,
    bounded,
    from_atom,
    from_terms,
    high,
    low,
    terms_of,
)

_PROOF_DEPTH = 3  # how many atoms a comparison looks into; its cost doubles with each


def _compounds(size: Size) -> Iterator[tuple[Compound, int, Size]]:
    """Each way to write a size as `factor * atom + rest`."""
    terms = terms_of(size)
    for monomial, factor in terms.items():
        if len(monomial) == 1 and isinstance(atom := monomial[0], Compound):
            yield atom, factor, from_terms({**terms, monomial: 0})


def _floor(bound: Bound, divisor: int) -> Bound:
    return bound if isinstance(bound, float) else bound // divisor


def floor_divide(a: Size, b: Size) -> Size:
    """`a // b`, in the runs where `b` is not 0."""
    if isinstance(b, Expr):
        quotient = exact_quotient(a, b)
        return _over_symbols(a, b) if quotient is None else quotient
    if not isinstance(a, Expr):
        return a // b
    if b == 1:
        return a
    if b < 0:
        return floor_divide(-a, -b)
    for atom, factor, rest in _compounds(a):
        sides = [rest + factor * part for part in atom.parts] if atom.kind == "min" else []
        if any(isinstance(side, int) for side in sides):  # a limit stays outermost, to meet others
            pick = minimum if factor > 0 else maximum  # a negative factor turns a `min` around
            return pick(*(side // b for side in sides))
    # Multiples of `b` come out of the quotient: `(5*n + 3) // 2` is `2*n + 1 + (n + 1) // 2`.
    whole = from_terms({monomial: factor // b for monomial, factor in a.terms.items()})
    rest = from_terms({monomial: factor % b for monomial, factor in a.terms.items()})
    return bounded(whole + _proper_quotient(rest, b), _floor(a.low, b), _floor(a.high, b))


def _proper_quotient(a: Size, b: int) -> Size:
    """`a // b`, where every coefficient is from 0 to `b - 1`."""
    if not isinstance(a, Expr):
        return 0
    factors = [factor for monomial, factor in a.terms.items() if monomial]
    if factors > [b - factor for factor in factors]:  # `7*n // 8` is `n - (n+7) // 8`
        return -floor_divide(b - 1 - a, b)
    common = math.gcd(b, *factors)
    if common > 1:
        return floor_divide(from_terms({m: k // common for m, k in a.terms.items()}), b // common)
    for atom, factor, rest in _compounds(a):
        # Two divisions make one: `(n // 2 + 1) // 3` is `(n + 2) // 6`.
        if atom.kind == "//" and factor == 1 and isinstance(inner := atom.parts[1], int):
            return floor_divide(atom.parts[0] + rest * inner, inner * b)
    return from_atom(Compound("//", (a, b), _floor(a.low, b), _floor(a.high, b)))


def _without(monomial: Monomial, factors: Monomial) -> Monomial | None:
    """A monomial divided by some atoms, or `None` if it lacks one of them."""
    remaining = list(monomial)
    for atom in factors:
        if atom not in remaining:
            return None
        remaining.remove(atom)
    return tuple(remaining)


def _over_symbols(a: Size, b: Expr) -> Size:
    """An atom for `a // b`, once the factors that all their terms share are cancelled."""
    is_natural = low(a) >= 0 and b.low >= 0
    bounds = (0, high(a)) if is_natural else (-math.inf, math.inf)
    monomials = [*terms_of(a), *b.terms]
    number = math.gcd(*terms_of(a).values(), *b.terms.values())
    atoms = next(((x,) for x in monomials[0] if all(x in m for m in monomials)), ())
    if number == 1 and not atoms:
        return from_atom(Compound("//", (a, b), *bounds))
    top, bottom = (
        from_terms({_without(m, atoms) or (): k // number for m, k in terms_of(side).items()})
        for side in (a, b)
    )
    return bounded(floor_divide(top, bottom), *bounds)


def exact_quotient(a: Size, b: Size) -> Size | None:
    """The polynomial that gives `a` when multiplied by `b`, if there is one."""

    def leading(size: Size) -> tuple[Monomial, int]:
        return max(terms_of(size).items(), key=lambda term: (len(term[0]), term[0]))

    divisor, divisor_factor = leading(b)
    quotient: Size = 0
    rest = a
    for _ in range(len(terms_of(a)) + 8):  # long division; a longer quotient is of no use
        if rest == 0:
            return bounded(quotient, 0) if low(a) >= 0 and low(b) >= 0 else quotient
        monomial, factor = leading(rest)
        remaining = _without(monomial, divisor)
        if remaining is None or factor % divisor_factor:
            break
        step = from_terms({remaining: factor // divisor_factor})
        quotient, rest = quotient + step, rest - step * b
    return None


def ceil_divide(a: Size, b: Size) -> Size:
    # The first form is that of a convolution's output, which a strided slice should match.
    return (a + b - 1) // b if isinstance(b, int) and b > 0 else -(-a // b)


def with_halves_joined(size: Size) -> Size:
    """`n // 2 + (n + 1) // 2` as `n`, as when the even and the odd elements are put together."""
    halves = {
        atom.parts[0]: (atom, factor)
        for monomial, factor in terms_of(size).items()
        if len(monomial) == 1 and isinstance(atom := monomial[0], Compound)
        if atom.kind == "//" and atom.parts[1] == 2
    }
    if len(halves) < 2:
        return size
    for whole, (lower, factor) in halves.items():
        upper, upper_factor = halves.get(whole + 1, (lower, 0))
        if upper_factor == factor:
            rest = from_terms({**terms_of(size), (lower,): 0, (upper,): 0})
            return bounded(rest + factor * whole, low(size), high(size))
    return size


def truncate_divide(a: Size, b: Size) -> Size:
    """`a / b` rounded toward zero, as C has it, for a `b` that is positive."""
    return a if b == 1 else maximum(a, 0) // b - maximum(-a, 0) // b


def is_positive(size: Size) -> Size:
    """1 in the runs where a size is above 0, and 0 in the others."""
    return minimum(maximum(size, 0), 1)


def modulo(a: Size, b: Size) -> Size:
    rest = a - b * floor_divide(a, b)
    return bounded(rest, 0, high(b) - 1) if low(b) >= 0 else rest


def is_at_most(a: Size, b: Size) -> bool:
    """Whether `a <= b` can be proved."""
    return high(a) <= low(b) or a == b or _is_natural(b - a, _PROOF_DEPTH)


def _is_natural(size: Size, depth: int) -> bool:
    """Whether `size >= 0` can be proved, looking into at most `depth` atoms."""
    if low(size) >= 0:
        return True
    if high(size) < 0 or not depth:
        return False
    for atom, factor, rest in _compounds(size):
        if atom.kind != "//":
            # The atom equals one of its parts, and a `min` is at most each of them.
            enough = any if atom.kind == "min" and factor < 0 else all
            return enough(_is_natural(rest + factor * part, depth - 1) for part in atom.parts)
        top, bottom = atom.parts
        if isinstance(bottom, int):
            # `bottom * atom` lies from `top - bottom + 1` to `top`. Take the worse end.
            worst = top if factor < 0 else top - bottom + 1
            return _is_natural(bottom * rest + factor * worst + bottom - 1, depth - 1)
    return False


def differs(a: Size, b: Size) -> bool:
    """Whether `a != b` can be proved."""
    if a == b:
        return False
    if high(a) < low(b) or high(b) < low(a):
        return True
    gap = a - b
    if not isinstance(gap, Expr):
        return gap != 0
    # `2*n + 1` is never 0, since its symbols move it only in steps of 2.
    stride = math.gcd(*(factor for monomial, factor in gap.terms.items() if monomial))
    return gap.low > 0 or gap.high < 0 or gap.terms.get((), 0) % stride != 0


def minimum(a: Size, b: Size) -> Size:
    if is_at_most(a, b):
        return a
    if is_at_most(b, a):
        return b
    return bounded(_open_minimum(a, b), min(low(a), low(b)), min(high(a), high(b)))


def _open_minimum(a: Size, b: Size) -> Size:
    """The minimum of two sizes of which either may be the smaller."""
    for one, other in ((a, b), (b, a)):
        for atom, factor, rest in _compounds(one):
            if atom.kind == "min" and factor > 0:  # of three candidates, one may never win
                for kept, dropped in (atom.parts, atom.parts[::-1]):
                    if is_at_most(other, rest + factor * dropped):
                        return minimum(rest + factor * kept, other)
    # What the two share is taken out, which leaves two sums with no term in common.
    gap = terms_of(a - b)
    scale = math.gcd(*gap.values()) or 1
    more = from_terms({m: k // scale for m, k in gap.items() if k > 0})
    less = from_terms({m: -k // scale for m, k in gap.items() if k < 0})
    parts = sorted((more, less), key=repr)
    atom = Compound("min", parts, min(map(low, parts)), min(map(high, parts)))
    return a - scale * more + scale * from_atom(atom)


def maximum(a: Size, b: Size) -> Size:
    return -minimum(-a, -b)


def substitute(size: Size, values: Mapping[Symbol, Size]) -> Size:
    """The size with others in place of some symbols. Raises `ZeroDivisionError` if it must."""
    from onnxmodel.inference.sizes.broadcasting import broadcast

    def of_atom(atom: Atom) -> Size:
        if atom.symbols.isdisjoint(values):
            return from_atom(atom)
        if isinstance(atom, Symbol):
            return values[atom]
        assert isinstance(atom, Compound)
        combine = {"//": floor_divide, "min": minimum, "broadcast": broadcast}[atom.kind]
        return functools.reduce(combine, [substitute(part, values) for part in atom.parts])

    return sum(k * math.prod(map(of_atom, m)) for m, k in terms_of(size).items())
