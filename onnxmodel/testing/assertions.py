"""An equality check that says what differs."""

from __future__ import annotations

from onnxmodel.comparing.objects import diff
from onnxmodel.ir.record import Message
from onnxmodel.views.text import printable

_SHOWN = 50


def assert_equal(actual: Message, expected: Message, *, rtol: float = 0, atol: float = 0) -> None:
    """Raise an `AssertionError` that lists the differences, if `diff` finds any."""
    __tracebackhide__ = True
    if found := diff(actual, expected, rtol, atol):
        lines = [f"  {printable(str(difference))}" for difference in found[:_SHOWN]]
        lines += [f"  and {len(found) - _SHOWN} more"] if len(found) > _SHOWN else []
        title = f"{len(found)} difference{'s' * (len(found) > 1)}, actual first:"
        raise AssertionError("\n".join([title, *lines]))
