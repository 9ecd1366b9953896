"""Equality checks that say what differs."""

from __future__ import annotations

from onnxmodel.comparing.difference import Difference
from onnxmodel.comparing.entry import compare
from onnxmodel.errors import warn
from onnxmodel.ir.internals import link_of
from onnxmodel.ir.record import Message
from onnxmodel.views.text import printable

_SHOWN = 50


def report(a: Message, b: Message, rtol: float = 0, atol: float = 0) -> list[str]:
    """Why two objects cannot be called equal, or nothing. It warns of what it left out."""
    found, coverage = compare(a, b, rtol, atol)
    # A reference whose folder was never known has no file, so it is all there is to compare.
    lost = any(link_of(x) is not None and link_of(y) is not None for x, y in coverage.unread)
    if found or lost:
        return [*listed(found), *map(printable, coverage.remarks())]
    for remark in coverage.remarks():
        warn(remark, UserWarning)
    return []


def listed(found: list[Difference], first: str = "actual") -> list[str]:
    """A title and a line for each difference, or nothing if there is none."""
    if not found:
        return []
    lines = [f"  {printable(str(difference))}" for difference in found[:_SHOWN]]
    if len(found) > _SHOWN:
        lines.append(f"  and {len(found) - _SHOWN} more")
    count = "1 difference" if len(found) == 1 else f"{len(found)} differences"
    return [f"{count}, {first} first:", *lines]


def assert_equal(actual: Message, expected: Message, *, rtol: float = 0, atol: float = 0) -> None:
    """Raise an `AssertionError` that lists the differences, if `diff` finds any.

    It fails too if the data files of both cannot be read. Otherwise it warns where `diff` does.
    """
    __tracebackhide__ = True
    if lines := report(actual, expected, rtol, atol):
        raise AssertionError("\n".join(lines))


def pytest_assertrepr_compare(op: str, left: object, right: object) -> list[str] | None:
    """Explain a failing `assert a == b`."""
    if op != "==" or not isinstance(left, Message) or not isinstance(right, Message):
        return None
    if lines := listed(compare(left, right)[0], first="left"):
        return [f"{type(left).__name__} == {type(right).__name__}", *lines]
    return None
