"""The `diff` command."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any

import attrs
import click

import onnxmodel as om
from onnxmodel.cli.messages import report
from onnxmodel.cli.shared import from_option, json_option, print_json, print_lines, read
from onnxmodel.comparing.coverage import Coverage
from onnxmodel.comparing.entry import checked_options, compare
from onnxmodel.comparing.summing.entry import sum_up
from onnxmodel.comparing.summing.parts import PARTS, Change, checked_parts
from onnxmodel.ir.record import Message
from onnxmodel.views import text

_TOLERANCE = click.FloatRange(min=0)
_KEYS = ("path", "a", "b", "count", "max_error", "message", "kind", "name")


def _parts(_context: object, _option: object, given: Iterable[str]) -> list[str]:
    parts = [part.strip() for listed in given for part in listed.split(",")]
    try:
        return checked_parts(parts) if parts else []
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


@click.command()
@click.argument("first")
@click.argument("second")
@from_option
@click.option("--rtol", type=_TOLERANCE, default=0.0, help="Relative tolerance for values.")
@click.option("--atol", type=_TOLERANCE, default=0.0, help="Absolute tolerance for values.")
@click.option("--ignore-names", is_flag=True, help="Match nodes and values by structure.")
@click.option("--ignore", multiple=True, metavar="FIELD", help="Skip a field. May be repeated.")
@click.option("--summary", is_flag=True, help="Sum the differences up on one screen.")
@click.option(
    "--format",
    "form",
    type=click.Choice(["text", "markdown"]),
    help="With markdown, print the summary as a comment for a pull request.",
)
@click.option(
    "--fail-on",
    "gated",
    multiple=True,
    metavar="PARTS",
    callback=_parts,
    help=f"Exit with 1 only if one of these changed, given with commas: {', '.join(PARTS)}.",
)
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
    form: str | None,
    gated: list[str],
    as_json: bool,
) -> int:
    """Print every difference between two models, or a summary.

    Exit with 1 if there is any, or with 2 if some weights could not be read. With --fail-on,
    exit with 1 if one of its parts changed, or else with 2 if one was not compared in full.
    """
    if first == second == "-":
        raise click.UsageError("only one model can be standard input")
    if math.isnan(rtol + atol):
        raise click.UsageError("--rtol and --atol must be numbers")
    if form and as_json:
        raise click.UsageError("pass --format or --json, not both")
    try:
        checked_options(rtol, atol, ignore)
    except ValueError as error:
        raise click.UsageError(str(error)) from None
    a, b = read(first, source_codec), read(second, source_codec)
    is_summary = summary or form == "markdown"
    if not is_summary:
        found, coverage = compare(a, b, rtol, atol, names=not ignore_names, ignore=ignore)
        _print_differences(found, as_json)
        if not gated:
            return _status(bool(found), coverage)
    summed, coverage = sum_up(a, b, rtol, atol, names=not ignore_names, ignore=ignore)
    if is_summary:
        _print_summary(summed, form, as_json)
    return _gate(summed, gated, coverage) if gated else _status(bool(summed.kinds), coverage)


def _print_differences(found: list[om.Difference], as_json: bool) -> None:
    if as_json:
        print_json(_plain(found))
    else:
        print_lines(text.printable(str(difference)) for difference in found)


def _print_summary(summed: om.DiffSummary, form: str | None, as_json: bool) -> None:
    if as_json:
        print_json(_plain(summed))
    elif form == "markdown":
        print_lines([summed.markdown()])
    elif summed.kinds or summed.changed or summed.unchecked:
        print_lines([str(summed)])


def _status(differs: bool, coverage: Coverage) -> int:
    for caution in coverage.cautions():
        report("warning", caution)
    if failure := coverage.failure():
        raise click.ClickException(f"{failure}; pass --ignore raw_data to compare only the rest")
    return 1 if differs else 0


def _gate(summed: om.DiffSummary, gated: list[str], coverage: Coverage) -> int:
    changed = [part for part in gated if part in summed.changed]
    for part in gated:
        if part in summed.unchecked and not changed:
            raise click.ClickException(f"--fail-on {part} cannot pass: {summed.unchecked[part]}")
    for remark in coverage.remarks():
        report("warning", remark)
    if changed:
        report("failed", f"changes in {', '.join(changed)}")
    return 1 if changed else 0


def _plain(value: Any) -> Any:
    """A value as JSON can hold it. An object is in the readable form, with no large weights."""
    if isinstance(value, om.Difference):
        return {key: _plain(getattr(value, key)) for key in _KEYS}
    if isinstance(value, om.DiffSummary | om.Finding):
        return {key: _plain(item) for key, item in attrs.asdict(value, recurse=False).items()}
    if isinstance(value, Change):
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
