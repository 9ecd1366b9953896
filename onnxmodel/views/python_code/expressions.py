"""Python expressions with their values, and how they are broken into lines."""

from __future__ import annotations

import math
import struct
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from onnxmodel.ir.elements import floats

WIDTH = 100
INDENT = "    "


class Code:
    """An expression: `head`, then `items` with commas between them, then `tail`.

    Attributes:
        value: What the expression gives.
        width: Its length on one line.
        depth: How deep its brackets nest.
    """

    __slots__ = ("depth", "head", "items", "tail", "value", "width")

    def __init__(self, value: Any, head: str, items: Sequence[Code] = (), tail: str = "") -> None:
        self.value, self.head, self.items, self.tail = value, head, items, tail
        commas = 2 * max(len(items) - 1, 0)
        self.width: int = len(head) + sum(item.width for item in items) + commas + len(tail)
        self.depth: int = 1 + max((item.depth for item in items), default=0)

    def __str__(self) -> str:
        return f"{self.head}{', '.join(map(str, self.items))}{self.tail}"

    def after(self, prefix: str) -> Code:
        return Code(self.value, prefix + self.head, self.items, self.tail)

    def member(self, name: str) -> Code:
        return Code(getattr(self.value, name), f"{self}.{name}")

    def call(self, /, *arguments: Code, **keywords: Code) -> Code:
        """Write a call, and make it."""
        named = {key: code.value for key, code in keywords.items()}
        result = self.value(*(code.value for code in arguments), **named)
        return written_call(result, str(self), arguments, keywords)

    def lines(self, indent: str = "", end: str = "") -> Iterator[str]:
        if not self.items or len(indent) + self.width + len(end) <= WIDTH:
            yield f"{indent}{self}{end}"
            return
        inner = indent + INDENT
        yield indent + self.head
        if len(inner) + self.width - len(self.head) - len(self.tail) <= WIDTH:
            yield inner + ", ".join(map(str, self.items))
        elif self.head.endswith("[") and all(type(x.value) in (int, float) for x in self.items):
            numbers = " ".join(f"{item}," for item in self.items)
            rows = textwrap.wrap(numbers, break_on_hyphens=False, width=max(WIDTH - len(inner), 60))
            yield from (inner + row for row in rows)
        else:
            for item in self.items:
                yield from item.lines(inner, ",")
        yield indent + self.tail + end


def written_call(
    result: Any, callee: str, arguments: Iterable[Code], keywords: Mapping[str, Code]
) -> Code:
    """A call whose result is known already."""
    items = [*arguments, *(code.after(f"{key}=") for key, code in keywords.items())]
    return Code(result, f"{callee}(", items, ")")


def listed(items: Iterable[Code]) -> Code:
    codes = list(items)
    return Code([code.value for code in codes], "[", codes, "]")


def mapping(pairs: Iterable[tuple[Any, Code]]) -> Code:
    codes = dict(pairs)
    items = [code.after(f"{literal(key)}: ") for key, code in codes.items()]
    return Code({key: code.value for key, code in codes.items()}, "{", items, "}")


def literal(value: Any) -> Code:
    """A number, text, bytes or `None`, or a list or a tuple of them.

    All text of a model enters the code through here, as a string literal.
    """
    if isinstance(value, list):
        return listed(map(literal, value))
    if isinstance(value, tuple):
        return Code(value, "(", [*map(literal, value)], ",)" if len(value) == 1 else ")")
    if isinstance(value, str | bytes):
        return Code(value, _quoted(value))
    return Code(value, _float(value) if isinstance(value, float) else repr(value))


def float32(value: float) -> Code:
    """The shortest number that rounds to this float32: `0.1`, and not `0.10000000149011612`."""
    short = float(str(np.float32(value))) if math.isfinite(value) else value
    return literal(short if floats.round32(short) == value else value)


def _quoted(value: str | bytes) -> str:
    text = repr(value)  # which escapes all that cannot be printed
    if text.endswith("'") and '"' not in text:
        return text.replace("'", '"')  # these two are the only ones, or `repr` had not chosen them
    return text


def _float(value: float) -> str:
    if math.isfinite(value):
        return repr(value)
    if math.isinf(value):
        return "np.inf" if value > 0 else "-np.inf"
    bits = struct.pack(">d", value)
    if bits == struct.pack(">d", np.nan):
        return "np.nan"
    return f'np.frombuffer(bytes.fromhex("{bits.hex()}"), ">f8").item()'
