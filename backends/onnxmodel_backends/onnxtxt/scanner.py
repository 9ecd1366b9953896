"""Tokens, one at a time, and errors that say where they are.

Every pattern is possessive, so that no input makes it go back over what it has read.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from onnxmodel.codec import wire
from onnxmodel.errors import DecodeError
from onnxmodel_backends.onnxtxt.words import NOT_FINITE, WORD

COMMENT = r"#[^\n]*+"
GAP = rf"\s*+(?:{COMMENT}\s*+)*+"
DECIMAL = r"-?\d++(?:\.\d*+)?+(?:[eE][-+]?\d++)?+"

_TOKEN = re.compile(
    rf"{GAP}(?:(?P<word>{WORD})"
    rf"|(?P<number>{DECIMAL}|-{NOT_FINITE})"
    r'|(?P<string>"(?:[^"\\]++|\\.)*+")'
    r"|(?P<mark>.)|(?P<end>))",
    re.ASCII | re.DOTALL,
)
_MOST_SHOWN = 40  # characters of a token, in an error
_ESCAPE = re.compile(r"\\(.)", re.DOTALL)


def error_at(text: str, position: int, reason: str) -> DecodeError:
    line = text.count("\n", 0, position) + 1
    column = position - text.rfind("\n", 0, position)
    return DecodeError(f"line {line}, column {column}: {reason}")


class Scanner:
    """A text, and the token in it that is to be read next.

    Attributes:
        kind: `word`, `number`, `string`, `mark` or `end`.
        token: Its spelling, with the quotes of a string.
        lets_wrap: Whether a tensor's entry need only fit its typed field, and not its data type.
    """

    def __init__(self, text: str, lets_wrap: bool = False) -> None:
        self.text, self.lets_wrap = text, lets_wrap
        self.move_to(0)

    def move_to(self, position: int) -> None:
        found = _TOKEN.match(self.text, position)
        assert found
        self.kind = found.lastgroup or ""
        self.token = found[self.kind]
        self.start, self.stop = found.span(self.kind)

    def take(self) -> str:
        token = self.token
        self.move_to(self.stop)
        return token

    def peek(self) -> str:
        """The token after this one."""
        start = self.start
        self.take()
        following = self.token
        self.move_to(start)
        return following

    def accept(self, mark: str) -> bool:
        if self.token != mark:
            return False
        self.move_to(self.stop)
        return True

    def expect(self, mark: str, expected: str = "") -> None:
        if not self.accept(mark):
            raise self.unexpected(expected or f"'{mark}'")

    def items(self, closing: str) -> Iterator[None]:
        """Yield before each item of a list, for the caller to read it, and then close the list."""
        if self.accept(closing):
            return
        yield
        while self.accept(","):
            yield
        self.expect(closing, f"',' or '{closing}'")

    def optional_items(self, opening: str, closing: str) -> Iterator[None]:
        """`items`, for a list that may be left out together with its marks."""
        if self.accept(opening):
            yield from self.items(closing)

    def string(self) -> str:
        if self.kind != "string":
            raise self.unexpected("a string in double quotes")
        inside = self.take()[1:-1]
        return _ESCAPE.sub(r"\1", inside) if "\\" in inside else inside

    def at_name(self) -> bool:
        return self.kind in ("word", "string")

    def name(self, expected: str = "a name") -> str:
        if not self.at_name():
            raise self.unexpected(expected)
        return self.take() if self.kind == "word" else self.string()

    def optional_name(self) -> str:
        return self.name() if self.at_name() else ""

    def check_depth(self, depth: int) -> None:
        """Refuse a message that has too many others around it."""
        if depth > wire.MAX_DEPTH:
            raise error_at(self.text, self.start, wire.TOO_DEEP)

    def unexpected(self, expected: str) -> DecodeError:
        if self.kind == "end":
            found = "the end of the text; is it truncated?"
        elif self.token == '"':
            found = "a string that is never closed"
        else:
            found = repr(self.token[:_MOST_SHOWN])
            if len(self.token) > _MOST_SHOWN:
                found += "..."
        return error_at(self.text, self.start, f"expected {expected}, found {found}")
