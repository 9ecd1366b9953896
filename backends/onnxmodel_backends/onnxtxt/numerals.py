"""Lists of numbers to and from text, a block at a time, with no Python code run for each."""

from __future__ import annotations

import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt

from onnxmodel.codec.layout import RANGES, STRUCT_CODES
from onnxmodel_backends.onnxtxt.scanner import COMMENT, DECIMAL, GAP, Scanner
from onnxmodel_backends.onnxtxt.words import NOT_FINITE

Numbers: TypeAlias = npt.NDArray[Any]
Limits: TypeAlias = tuple[int, int]
"""The least and the greatest integer that may stand in a place."""

_BLOCK = 1 << 14
_PER_LINE = 16
_LIMITS = {STRUCT_CODES[scalar]: limits for scalar, limits in RANGES.items()}


def _run_of(number: str) -> re.Pattern[str]:
    """Matches a block of numbers with commas between them."""
    whole = rf"(?:{number})(?![\w.])"
    return re.compile(rf"{whole}(?:{GAP},{GAP}{whole}){{0,{_BLOCK}}}+", re.ASCII)


_INTEGER = re.compile(r"(-?)0*([0-9]{1,20})")
_INTEGERS = _run_of(r"-?\d{1,20}+")
_FLOAT = re.compile(rf"{DECIMAL}|-?{NOT_FINITE}", re.ASCII)
_FLOATS = _run_of(_FLOAT.pattern)


def at_float(scanner: Scanner) -> bool:
    return _FLOAT.fullmatch(scanner.token) is not None


def read_integer(
    scanner: Scanner, limits: Limits = _LIMITS["q"], expected: str = "an integer"
) -> int:
    low, high = limits
    if not scanner.token.removeprefix("-").isdigit():
        raise scanner.unexpected(expected)
    found = _INTEGER.fullmatch(scanner.token)
    if not found or not low <= (value := int(found[1] + found[2])) <= high:
        raise scanner.unexpected(f"an integer from {low} to {high}")
    scanner.take()
    return value


def read_float(scanner: Scanner, code: str = "f") -> Numbers:
    """Read one float, as an array of the type that has the `struct` code."""
    if not at_float(scanner):
        raise scanner.unexpected("a number")
    values = _floats([scanner.token], code)
    if values is None:
        raise scanner.unexpected(f"a number within the range of {np.dtype(code)}")
    scanner.take()
    return values


def read_list(
    scanner: Scanner,
    code: str,
    closing: str,
    expected: str = "an integer",
    limits: Limits | None = None,
) -> Numbers:
    """Read numbers of the type that has the `struct` code, up to and including `closing`."""
    limits = limits or _LIMITS.get(code, (0, 0))  # floats have no use for them
    blocks = [np.empty(0, f"<{code}")]
    faulty_until = 0
    pattern = _FLOATS if code in "fd" else _INTEGERS
    for _ in scanner.items(closing):
        if scanner.start >= faulty_until and (run := pattern.match(scanner.text, scanner.start)):
            if (block := _block(run[0], code, limits)) is not None:
                blocks.append(block)
                scanner.move_to(run.end())
                continue
            faulty_until = run.end()  # go one by one, to find the place
        if code in "fd":
            blocks.append(read_float(scanner, code))
        else:
            blocks.append(np.array([read_integer(scanner, limits, expected)], code))
    return np.concatenate(blocks, dtype=f"<{code}")


def _block(run: str, code: str, limits: Limits) -> Numbers | None:
    """The numbers of a run, or `None` if one is out of range."""
    tokens = re.sub(COMMENT, "", run).split(",")
    if code in "fd":
        return _floats(tokens, code)
    values = list(map(int, tokens))
    fits = limits[0] <= min(values) and max(values) <= limits[1]
    return np.array(values, code) if fits else None


def _floats(tokens: list[str], code: str) -> Numbers | None:
    """`None` if a finite number is too large for the type."""
    values = np.fromiter(map(float, tokens), np.float64, len(tokens))
    if code == "f":
        values = _to_float32(values, tokens)
    overflows = any("inf" not in tokens[at].lower() for at in np.flatnonzero(np.isinf(values)))
    return None if overflows else values


def _to_float32(wide: Numbers, tokens: list[str]) -> Numbers:
    """Round as if straight from the digits.

    A double can land halfway between two float32s when the digits are a little to one side.
    """
    with np.errstate(all="ignore"):
        near = wide.astype(np.float32)
        other = np.nextafter(near, np.where(wide > near, np.inf, -np.inf).astype(np.float32))
        # For rounding, infinity counts as 2**128, the step after the largest float32.
        halfway = (near.astype(np.float64).clip(-(2.0**128), 2.0**128) + other) / 2
    for at in np.flatnonzero((wide == halfway) & (wide != near)):
        exact, middle = Decimal(tokens[at].strip()), Decimal.from_float(float(wide[at]))
        if exact != middle:
            below, above = sorted((near[at], other[at]))
            near[at] = above if exact > middle else below
    return near


def spelled(values: Numbers) -> list[str]:
    """The fewest digits that read back as each number. A float never looks like an integer."""
    if values.dtype.kind != "f":
        return list(map(str, values.tolist()))
    with np.printoptions(legacy=False), np.errstate(all="ignore"):  # legacy printing drops digits
        tokens: list[str] = values.astype(str).tolist()
        for at in np.flatnonzero(np.isnan(values) & np.signbit(values)):
            tokens[at] = "-nan"
    return tokens


def write_list(values: Numbers, indent: str) -> Iterator[str]:
    """Numbers with commas between them, on lines of their own if there are many."""
    if len(values) <= _PER_LINE:
        yield ", ".join(spelled(values))
        return
    line_break = f"\n{indent}  "
    for start in range(0, len(values), _BLOCK):
        tokens = spelled(values[start : start + _BLOCK])
        lines = (", ".join(tokens[at : at + _PER_LINE]) for at in range(0, len(tokens), _PER_LINE))
        yield ("," if start else "") + line_break + f",{line_break}".join(lines)
    yield f"\n{indent}"
