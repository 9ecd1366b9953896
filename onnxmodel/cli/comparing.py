"""The `diff` command."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import Any

import click

import onnxmodel as om
from onnxmodel.cli.messages import report
from onnxmodel.cli.shared import from_option, json_option, print_json, print_lines, read
from onnxmodel.comparing.bulk import Tolerance
from onnxmodel.comparing.entry import compare
from onnxmodel.comparing.overview import Change, Overview, overview
from onnxmodel.comparing.wording import contrast
from onnxmodel.ir.record import Message
from onnxmodel.views import text

_TOLERANCE = click.FloatRange(min=0)
_MOST_ROWS = 12
_KEYS = ("path", "a", "b", "count", "max_error", "message", "kind", "name")


@click.command()
@click.argument("first")
@click.argument("second")
@from_option
@click.option("--rtol", type=_TOLERANCE, default=0.0, help="Relative tolerance for values.")
@click.option("--atol", type=_TOLERANCE, default=0.0, help="Absolute tolerance for values.")
@click.option("--ignore-names", is_flag=True, help="Match nodes and values by structure.")
@click.option("--ignore", multiple=True, metavar="FIELD", help="Skip a field. May be repeated.")
@click.option("--summary", is_flag=True, help="Sum the differences up on one screen.")
@json_option
def diff(
    first: str,
    second: str,
    source_codec: str | None,
    rtol: float,
    atol: float,
    ignore_names: bool,
    ignore: tuple[str, ...],
    summary: bool,
    as_json: bool,
) -> int:
    """Print every difference between two models.

    Exit with 1 if there is any, or with 2 if some weights could not be read.
    """
    if first == second == "-":
        raise click.UsageError("only one model can be standard input")
    if math.isnan(rtol + atol):
        raise click.UsageError("--rtol and --atol must be numbers")
    a, b = read(first, source_codec), read(second, source_codec)
    try:
        found, coverage = compare(a, b, rtol, atol, names=not ignore_names, ignore=ignore)
    except ValueError as error:
        raise click.UsageError(str(error)) from None
    summed = overview(a, b, found, coverage, Tolerance(rtol, atol)) if summary else None
    if as_json:
        print_json(_plain(summed or found))
    else:
        lines = _summed_up(summed, found, ignore) if summed else map(str, found)
        print_lines(map(text.printable, lines))
    for caution in coverage.cautions():
        report("warning", caution)
    if failure := coverage.failure():
        raise click.ClickException(f"{failure}; pass --ignore raw_data to compare only the rest")
    return 1 if found else 0


def _plain(value: Any) -> Any:
    """A value as JSON can hold it. An object is in the readable form, with no large weights."""
    if isinstance(value, om.Difference):
        return {key: _plain(getattr(value, key)) for key in _KEYS}
    if isinstance(value, Overview | Change):
        return {key: _plain(item) for key, item in value._asdict().items()}
    if isinstance(value, tuple | list):
        return [_plain(item) for item in value]
    if isinstance(value, Message):
        tree = om.to_dict(om.strip_weights(value))
        return {key: item for key, item in tree.items() if key not in ("format", "class")}
    if isinstance(value, om.StrayValue):
        return {"type": str(value.type), "value": _plain(value.value)}
    if isinstance(value, bytes):
        return value.hex()
    is_exact = type(value) in (int, dict) or (type(value) is float and math.isfinite(value))
    return value if value is None or is_exact else str(value)


def _summed_up(
    found: Overview, differences: list[om.Difference], ignored: tuple[str, ...]
) -> Iterator[str]:
    if not found.kinds:
        return
    yield from _ports("inputs", found.inputs, differences, ignored)
    yield from _ports("outputs", found.outputs, differences, ignored)
    opsets = [x._replace(name=x.name or "ai.onnx") for x in found.opsets]
    yield from _section("opsets", _rows(opsets, str))
    yield from _section("operators", _rows(found.operators, str))
    yield from _section("stored", _rows(found.bytes_by_type, text.size))
    yield "weights by largest error:" if found.weights else f"weights: {_verdict(found)}"
    yield from _at_most([f"  {x.message if x.a.name else x}" for x in found.weights])
    if any(found.uncompared):
        first, second = found.uncompared
        yield f"not compared: {first:,} of the first's weights, and {second:,} of the second's"
    if ignored:
        yield f"ignored: {', '.join(ignored)}"
    yield "in all: " + ", ".join(f"{count:,} {kind}" for kind, count in found.kinds.items())


def _verdict(found: Overview) -> str:
    return "some or all were not compared" if any(found.uncompared) else "no comparable one differs"


def _ports(
    field: str, changes: list[Change], differences: list[om.Difference], ignored: tuple[str, ...]
) -> Iterator[str]:
    # With no change of name or type, there may yet be one of order or of notes.
    others = [f"  {x}" for x in differences if x.path.startswith(f"graph.{field}")]
    if {field, f"Graph.{field}", "graph", "Model.graph"}.intersection(ignored):
        yield f"{field}: ignored"
    else:
        yield from _section(field, _rows(changes, text.value_type) or others)


def _rows(changes: list[Change], show: Callable[[Any], str]) -> list[str]:
    def sides(change: Change) -> str:
        a, b = ("none" if value is None else show(value) for value in (change.a, change.b))
        return f"{a} -> {b}" if a != b else f"{a}, but {contrast(change.a, change.b)}"

    return [f"  {text.name(change.name)}: {sides(change)}" for change in changes]


def _section(title: str, rows: list[str]) -> Iterator[str]:
    yield f"{title}:" if rows else f"{title}: the same"
    yield from _at_most(rows)


def _at_most(rows: list[str]) -> list[str]:
    more = len(rows) - _MOST_ROWS
    return [*rows[:_MOST_ROWS], f"  and {more} more"] if more > 0 else rows
