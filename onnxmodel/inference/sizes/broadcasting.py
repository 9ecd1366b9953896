"""The size that two dimensions broadcast to, when either may be 1, or 0."""

from __future__ import annotations

from onnxmodel.inference.sizes.algebra import differs, minimum, substitute
from onnxmodel.inference.sizes.expression import (
    Compound,
    Expr,
    Size,
    Symbol,
    atom_of,
    from_atom,
    high,
    low,
)


def broadcast(a: Size, b: Size) -> Size:
    """The result in the runs where the two do broadcast. It says nothing about either."""
    if a == b or b == 1:
        return a
    if a == 1:
        return b
    # In such a run every part is 1 or the result. Simple parts go first, to be preferred.
    parts = sorted({*_parts(a), *_parts(b)}, key=_complexity)
    for part in parts:
        if differs(part, 1):
            return part
    for part in parts[::-1]:
        if any(other is not part and _is_one_with(other, part) for other in parts):
            parts.remove(part)
    if len(parts) == 1:
        return parts[0]
    return from_atom(Compound("broadcast", parts, min(map(low, parts)), max(map(high, parts))))


def _complexity(size: Size) -> tuple[int, int, str]:
    return size.weight if isinstance(size, Expr) else 0, len(repr(size)), repr(size)


def _parts(size: Size) -> tuple[Size, ...]:
    atom = atom_of(size)
    return atom.parts if isinstance(atom, Compound) and atom.kind == "broadcast" else (size,)


def _is_one_with(a: Size, b: Size) -> bool:
    """Whether `b` is 1 whenever `a` is, so that `a` alone gives their broadcast."""
    if not isinstance(a, Expr) or not isinstance(b, Expr) or a.symbols.isdisjoint(b.symbols):
        return False
    if isinstance(b.high, int) and b.high >= 1 and minimum(a, b.high) == b:
        return True
    offset = a.terms.get((), 0)
    if isinstance(symbol := atom_of(a - offset), Symbol):
        try:
            return substitute(b, {symbol: 1 - offset}) == 1
        except ZeroDivisionError:
            return False
    return False
