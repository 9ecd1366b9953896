"""Equality checks that say what differs."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from onnxmodel.comparing.difference import Difference
from onnxmodel.comparing.entry import compare
from onnxmodel.errors import warn
from onnxmodel.ir.internals import link_of
from onnxmodel.ir.model import Model
from onnxmodel.ir.record import Message
from onnxmodel.running.verifying import verify
from onnxmodel.views.text import printable

_SHOWN = 50


def report(a: Message, b: Message, **options: Any) -> list[str]:
    """Why two objects cannot be called equal, or nothing. It warns of what it left out."""
    found, coverage = compare(a, b, **options)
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


def assert_equal(
    actual: Message,
    expected: Message,
    *,
    rtol: float = 0,
    atol: float = 0,
    names: bool = True,
    ignore: Iterable[str] = (),
) -> None:
    """Fail unless two objects are equal, as `diff` sees it.

    Args:
        actual: What the test made.
        expected: What it should be.
        rtol: The relative tolerance for tensors and float attributes.
        atol: The absolute tolerance.
        names: With `False`, nodes and values are matched by structure.
        ignore: Fields to skip, such as `producer_version` or `Node.doc_string`.

    Raises:
        AssertionError: It lists the differences. It is raised too if the data files of both
            cannot be read. Other weights that were left out give a warning, as in `diff`.

    Examples:
        >>> a, b = om.Model(producer_version="1"), om.Model(producer_version="2")
        >>> om.testing.assert_equal(a, b, ignore=["producer_version"])
    """
    __tracebackhide__ = True
    if lines := report(actual, expected, rtol=rtol, atol=atol, names=names, ignore=ignore):
        raise AssertionError("\n".join(lines))


def assert_same_results(
    before: Model, after: Model, feeds: Mapping[str, Any] | None = None, **options: Any
) -> None:
    """Fail unless `verify` shows that two models compute the same.

    Args:
        before: The model that is taken to be right.
        after: The other.
        feeds: Inputs to use. The rest are drawn.
        **options: `dims`, `rtol`, `atol`, `seed` and `runners`, as for `verify`.

    Raises:
        AssertionError: They differ, or the runs prove nothing. It holds the report of `verify`.
        RunError: The first model does not run.

    Examples:
        >>> g = om.GraphBuilder()
        >>> g.output(g.input("x", "float32", ["batch", 4]) * 1, "y")
        >>> om.testing.assert_same_results(g.model(), om.simplify(g.model()))
    """
    __tracebackhide__ = True
    result = verify(before, after, feeds, **options)
    if not result.ok:
        raise AssertionError(str(result))
    for omission in result.omissions:
        warn(omission, UserWarning)


def pytest_assertrepr_compare(op: str, left: object, right: object) -> list[str] | None:
    """Explain a failing `assert a == b`."""
    if op != "==" or not isinstance(left, Message) or not isinstance(right, Message):
        return None
    if lines := listed(compare(left, right)[0], first="left"):
        return [f"{type(left).__name__} == {type(right).__name__}", *lines]
    return None
