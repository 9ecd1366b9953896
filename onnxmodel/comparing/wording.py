"""Putting a difference into few words, in which its two sides never print alike."""

from __future__ import annotations

import hashlib
import unicodedata
from typing import Any

from onnxmodel.ir.class_tools.reprs import short_repr
from onnxmodel.ir.elements import floats
from onnxmodel.ir.internals import slots_of
from onnxmodel.ir.record import Record

_LONGEST_NAME = 200


def full_name(name: str) -> str:
    """A name in quotes. One of absurd length is cut, and has a hash in place of the rest."""
    if len(name) <= _LONGEST_NAME:
        return repr(name)
    return f"{name[:_LONGEST_NAME]!r}...#{hashlib.sha256(ascii(name).encode()).hexdigest()[:8]}"


def contrast(a: Any, b: Any) -> str:
    """`a != b`. Where their short forms are alike, it shows the first part that differs."""
    left, right = short_repr(a, 2), short_repr(b, 2)
    if left != right:
        if unicodedata.normalize("NFKC", left) == unicodedata.normalize("NFKC", right):
            left, right = (x.encode("ascii", "backslashreplace").decode() for x in (left, right))
        return f"{left} != {right}"
    if type(a) is not type(b):
        return f"{type(a).__name__} {left} != {type(b).__name__} {right}"
    if isinstance(a, str | bytes | tuple):
        unequal = (i for i, (x, y) in enumerate(zip(a, b, strict=False)) if x != y)
        at = next(unequal, min(len(a), len(b)))
        if isinstance(a, tuple) and at < min(len(a), len(b)) and _are_alike(a[at:], b[at:]):
            return f"at index {at}, {contrast(a[at], b[at])}"
        if at < max(len(a), len(b)):
            return f"from index {at}, {contrast(a[at:], b[at:])}"
    if isinstance(a, Record):
        for name in slots_of(a):
            if (x := getattr(a, name)) != (y := getattr(b, name)):
                return f"in {name}, {contrast(x, y)}"
    if isinstance(a, float):  # two kinds of NaN
        left, right = (f"{x} (0x{floats.pack([x])[::-1].hex()})" for x in (a, b))
    return f"{left} != {right}"


def _are_alike(a: Any, b: Any) -> bool:
    return short_repr(a, 2) == short_repr(b, 2)
