"""The `verify` command, and `--verify` for the commands that change a model."""

from __future__ import annotations

import math
import zipfile
from collections.abc import Mapping
from typing import Any

import attrs
import click

import onnxmodel as om
from onnxmodel.cli.advice import with_flags
from onnxmodel.cli.shared import (
    F,
    dim_option,
    from_option,
    json_option,
    local_path,
    print_json,
    print_lines,
    read,
    with_options,
)

_EXIT_CODES = {"same": 0, "different": 1, "not verified": 2}


def _arrays(context: object, option: object, path: str | None) -> dict[str, Any] | None:
    if path is None:
        return None
    import numpy as np  # here, so that other commands start without it

    local_path(context, option, path)
    try:
        with open(path, "rb") as file:
            return dict(np.lib.npyio.NpzFile(file))  # which unpickles nothing
    except (ValueError, EOFError, zipfile.BadZipFile) as error:
        raise click.BadParameter(f"{path} is not an .npz file of plain arrays: {error}") from None


def _tolerance(_context: object, _option: object, number: float | None) -> float | None:
    if number is not None and not number >= 0:
        raise click.BadParameter("it must be zero or more")
    return number


def _run_options(command: F) -> F:
    feeds_help = "Inputs by name, as numpy.savez writes them. The rest are drawn."
    options = [
        click.option("--feeds", metavar="FILE.npz", callback=_arrays, help=feeds_help),
        click.option("--rtol", type=float, callback=_tolerance, help="Relative tolerance."),
        click.option("--atol", type=float, callback=_tolerance, help="Absolute tolerance."),
    ]
    return with_options(command, options)


@click.command()
@click.argument("first")
@click.argument("second")
@from_option
@dim_option("Run at this size of a symbol, as in batch=1, or shape, as in x=1,3,224,224.")
@_run_options
@click.option("--seed", type=click.IntRange(min=0), default=0, help="For the feeds that are drawn.")
@json_option
def verify(first: str, second: str, source_codec: str | None, as_json: bool, **options: Any) -> int:
    """Run two models on the same inputs, and name the node where they begin to differ.

    Exit with 1 if they differ, or with 2 if the runs prove nothing.
    """
    if first == second == "-":
        raise click.UsageError("only one model can be standard input")
    result = om.verify(read(first, source_codec), read(second, source_codec), **options)
    if as_json:
        print_json(_plain(result))
    else:
        print_lines([with_flags(str(result))])
    return _EXIT_CODES[result.verdict]


def _plain(value: Any) -> Any:
    """A result as JSON can hold it: without the feeds, and with no infinite numbers."""
    if isinstance(value, om.Node):
        return {key: getattr(value, key) for key in ("name", "op_type", "domain", "outputs")}
    if attrs.has(type(value)):
        keys = [field.name for field in attrs.fields(type(value)) if field.name != "feeds"]
        if hasattr(value, "ok"):  # a property, which scripts look for first
            keys.insert(0, "ok")
        return {key: _plain(getattr(value, key)) for key in keys}
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, tuple):
        return [_plain(item) for item in value]
    if isinstance(value, str):
        return with_flags(value)
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def gate_options(command: F) -> F:
    help = "Run the result beside the input first, and write nothing unless they agree."
    return click.option("--verify", is_flag=True, help=help)(_run_options(command))


@attrs.frozen
class Gate:
    """What `gate_options` were set to."""

    verify: bool
    feeds: dict[str, Any] | None
    rtol: float | None
    atol: float | None

    @classmethod
    def taken_from(cls, options: dict[str, Any], feeds_are_used: bool = False) -> Gate:
        gate = cls(*(options.pop(field.name) for field in attrs.fields(cls)))
        idle_feeds = None if feeds_are_used else gate.feeds
        if not gate.verify and (idle_feeds, gate.rtol, gate.atol) != (None, None, None):
            raise click.UsageError("--feeds, --rtol and --atol go with --verify")
        return gate

    def check(self, before: om.Model, after: om.Model) -> None:
        """End the command unless the two agree."""
        if not self.verify:
            return
        result = om.verify(before, after, self.feeds, rtol=self.rtol, atol=self.atol)
        click.echo(with_flags(str(result)), err=True)  # standard output may be the model
        if not result.ok:
            click.echo("nothing was written", err=True)
            raise click.exceptions.Exit(_EXIT_CODES[result.verdict])
