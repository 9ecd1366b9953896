"""Equality checks that say what differs."""

from __future__ import annotations

from onnxmodel.comparing.entry import diff
from onnxmodel.ir.record import Message
from onnxmodel.views.text import printable

_SHOWN = 50


def report(
    a: Message, b: Message, rtol: float = 0, atol: float = 0, first: str = "actual"
) -> list[str]:
    """A title and a line for each difference, or nothing if there is none."""
    found = diff(a, b, rtol, atol)
    if not found:
        return []
    lines = [f"  {printable(str(difference))}" for difference in found[:_SHOWN]]
    if len(found) > _SHOWN:
        lines.append(f"  and {len(found) - _SHOWN} more")
    count = "1 difference" if len(found) == 1 else f"{len(found)} differences"
    return [f"{count}, {first} first:", *lines]


def assert_equal(actual: Message, expected: Message, *, rtol: float = 0, atol: float = 0) -> None:
    """Raise an `AssertionError` that lists the differences, if `diff` finds any."""
    __tracebackhide__ = True
    if lines := report(actual, expected, rtol, atol):
        raise AssertionError("\n".join(lines))


def pytest_assertrepr_compare(op: str, left: object, right: object) -> list[str] | None:
    """Explain a failing `assert a == b`."""
    if op != "==" or not isinstance(left, Message) or not isinstance(right, Message):
        return None
    if lines := report(left, right, first="left"):
        return [f"{type(left).__name__} == {type(right).__name__}", *lines]
    return None
