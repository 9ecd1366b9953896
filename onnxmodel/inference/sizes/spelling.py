"""Sizes as the dimensions of a public shape: a number, text in Python's syntax, or `None`.

Inside an expression, a symbol that Python would not take for a name stands between backticks.
"""

from __future__ import annotations

import copy
import keyword
import re
from collections import ChainMap
from collections.abc import Iterable, MutableMapping

from onnxmodel.analysis.names import FreshNames
from onnxmodel.inference.sizes.expression import (
    Atom,
    Compound,
    Expr,
    Monomial,
    Size,
    Symbol,
    atom_of,
    from_atom,
    from_terms,
    low,
    symbol_of,
)
from onnxmodel.inference.sizes.factoring import factored

_STEM = "size"
_SYMBOL = re.compile(r"`((?:[^`]|``)*)`|([^\W\d]\w*)")


def is_made_up(name: str) -> bool:
    """Whether a symbol is named as new ones are."""
    stem, _, number = name.rpartition("_")
    return stem == _STEM and number.isdigit()


def symbols_in(expression: str) -> set[str]:
    """The names that an expression mentions, `min` and `max` among them."""
    return {word or text.replace("``", "`") for text, word in _SYMBOL.findall(expression)}


def _quoted(name: str) -> str:
    if name.isidentifier() and not keyword.iskeyword(name) and name not in ("min", "max"):
        return name
    return "`" + name.replace("`", "``") + "`"


def _as_factor(atom: str) -> str:
    """An atom's text as it stands in a product, where a quotient needs brackets."""
    return f"({atom[1:]})" if atom.startswith("/") else atom


class Speller:
    """Spells the sizes of one model, and names its new symbols as they are first met.

    Attributes:
        given: The symbols of the inputs. They are names whatever they look like, so no other
            size may be spelled like one.
        taken: Every symbol that the model has, which a made-up name must avoid.
    """

    def __init__(self) -> None:
        self.given: set[str] = set()
        self.taken: set[str] = set()
        self._fresh = FreshNames()
        self._names: MutableMapping[str, str] = {}  # by the key of a symbol or of an expression
        self._sums: dict[str, str] = {}  # the parts of the expression that is being spelled
        self._owners: dict[str, object] = {}

    def for_a_message(self) -> Speller:
        """One that knows the names so far, but whose new ones are not kept.

        A message may meet an expression before its symbols, and would name it as a whole.
        """
        other = copy.copy(self)
        other._names, other._fresh = ChainMap({}, self._names), copy.deepcopy(self._fresh)
        return other

    def reserve(self, names: Iterable[str]) -> None:
        self.taken.update(names)

    def adopt(self, symbol: Symbol | Expr, name: str, owner: object) -> None:
        """Give a size a declared name, unless another declaration has already used that name."""
        if name not in self.given and self._owners.setdefault(name, owner) is owner:
            self._names.setdefault(symbol.key, name)

    def recall(self, size: Size, declared: object) -> None:
        """Let a new symbol keep the name that an earlier inference made up for it."""
        symbol = symbol_of(size)
        if symbol and symbol.name is None and isinstance(declared, str) and is_made_up(declared):
            self.adopt(symbol, declared, symbol)

    def spell(self, size: Size, declared: object = None) -> int | str | None:
        """`declared` is what stood in this place before, which serves if a name is needed."""
        if not isinstance(size, Expr):
            return size
        if symbol := symbol_of(size):
            if symbol.name is not None or symbol.is_blank:
                return symbol.name
            return self._name(symbol, declared)
        if size.key in self._names:
            return self._names[size.key]
        if any(symbol.is_blank for symbol in size.symbols):
            return None
        if all(map(self._known_name, size.symbols)):
            self._sums = {}
            text = self._sum(size)
            if text not in self.given:
                self._names[size.key] = text
                return text
        return self._name(size, declared)

    def _known_name(self, symbol: Symbol) -> str | None:
        return symbol.name or self._names.get(symbol.key)

    def _name(self, size: Symbol | Expr, declared: object) -> str:
        if size.key not in self._names and isinstance(declared, str) and declared.isidentifier():
            self.adopt(size, declared, size)
        if size.key not in self._names:
            self._names[size.key] = self._fresh.numbered(_STEM, self.taken)
        return self._names[size.key]

    def _sum(self, size: Size) -> str:
        if not isinstance(size, Expr):
            return str(size)
        # Each form spells the parts, so without the table the work multiplies at each level.
        if size.key not in self._sums:
            forms = [*sorted(self._as_maximum(size)), self._terms(size), *self._as_product(size)]
            self._sums[size.key] = min(forms, key=len)
        return self._sums[size.key]

    def _as_maximum(self, size: Expr) -> Iterable[str]:
        """`rest - min(a, b)` is `max(rest - a, rest - b)`, which is often the shorter."""
        for monomial, factor in size.terms.items():
            atom = monomial[0] if len(monomial) == 1 else None
            if factor < 0 and isinstance(atom, Compound) and atom.kind == "min":
                rest = size - factor * from_atom(atom)
                sides = [rest + factor * part for part in atom.parts]
                if all(not isinstance(x, Expr) or x.symbols <= size.symbols for x in sides):
                    yield f"max({self._arguments(sides, plainly=True)})"

    def _as_product(self, size: Expr) -> Iterable[str]:
        """`(h-2)*(w-2)` for `h*w+4-2*h-2*w`."""
        if len(size.terms) < 2 or len(size.symbols) < 2:
            return
        number, factors = factored(size)
        if len(factors) < 2:
            return
        texts: list[str] = []
        for terms in factors:
            if len(terms) == 1:
                texts += [_as_factor(text) for text in self._factors(*terms)]
            else:
                factor = from_terms(terms)
                text = self._sum(factor)
                is_call = isinstance(factor, Expr) and text in self._as_maximum(factor)
                texts.append(text if is_call else f"({text})")
        texts.sort(key=lambda text: (text.startswith("("), text))
        yield "*".join(texts if number == 1 else [str(number), *texts])

    def _terms(self, size: Size) -> str:
        if not isinstance(size, Expr):
            return str(size)
        # Positive terms go first, and among those of one sign the constant last.
        terms = [
            (factor < 0, not monomial, self._factors(monomial), abs(factor))
            for monomial, factor in size.terms.items()
        ]
        text = ""
        for is_negative, _, factors, number in sorted(terms):
            if number != 1 or not factors:
                factors = [str(number), *factors]
            # `//` binds like `*`, and more loosely than a leading minus.
            if len(factors) > 1 or (is_negative and not text):
                factors = list(map(_as_factor, factors))
            text += "-" if is_negative else "+"
            text += "*".join(factor.removeprefix("/") for factor in factors)
        return text.removeprefix("+")

    def _factors(self, monomial: Monomial) -> list[str]:
        return sorted(map(self._atom, monomial), key=lambda text: (text.startswith("/"), text))

    def _atom(self, atom: Atom) -> str:
        """An atom's text. That of a quotient starts with a slash, for a product to know it by."""
        if isinstance(atom, Symbol):
            return _quoted(self._known_name(atom) or "")
        assert isinstance(atom, Compound)
        if atom.kind == "//":
            return "/" + "//".join(map(self._operand, atom.parts))
        parts = self._arguments(atom.parts)
        if atom.kind == "min":
            return f"min({parts})"
        # Broadcasting gives the largest, unless one is 0.
        if min(map(low, atom.parts)) > 0:
            return f"max({parts})"
        return f"max({parts})*min({parts},1)"

    def _arguments(self, parts: Iterable[Size], plainly: bool = False) -> str:
        spell = self._terms if plainly else self._sum
        numbers_last = sorted((isinstance(part, int), spell(part)) for part in parts)
        return ",".join(text for _, text in numbers_last)

    def _operand(self, size: Size) -> str:
        atom = atom_of(size)
        is_tight = isinstance(atom, Symbol) or (isinstance(atom, Compound) and atom.kind == "min")
        return self._sum(size) if is_tight or isinstance(size, int) else f"({self._sum(size)})"
