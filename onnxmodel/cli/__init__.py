"""The `onnxmodel` command. It exits with 0, with 1 for problems or differences, or 2 on failure."""

from __future__ import annotations

import collections
import contextlib
import io
import sys
import warnings
from typing import Any

import click

from onnxmodel import __version__
from onnxmodel.cli import checking, comparing, reading, showing, streams, verifying, writing
from onnxmodel.cli.messages import FAILURES, describe, report

_FAILED, _INTERRUPTED, _PIPE_CLOSED = 2, 130, 141


def _warn_of_repeats(command: click.Command, ctx: click.Context, args: list[str]) -> None:
    """click keeps an option's last value, and drops the others without a word."""
    _, _, given = command.make_parser(click.Context(command, ctx)).parse_args(list(args))
    for option, count in collections.Counter(given).items():
        if (
            count > 1
            and isinstance(option, click.Option)
            and not (option.multiple or option.is_flag)
        ):
            report("warning", f"{option.opts[-1]} is given {count} times, and only the last counts")


class _Commands(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if not args and not ctx.resilient_parsing:  # click's own way differs between versions
            with contextlib.suppress(OSError):
                click.echo(ctx.get_help(), err=True)
            ctx.exit(_FAILED)
        return super().parse_args(ctx, args)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, rest = super().resolve_command(ctx, args)
        if command and not ctx.resilient_parsing:
            _warn_of_repeats(command, ctx, rest)
        return name, command, rest

    def invoke(self, ctx: click.Context) -> Any:
        try:
            status = super().invoke(ctx)
            sys.stdout.flush()
        except OSError as error:
            if not streams.is_broken_pipe(error):
                raise
            return _PIPE_CLOSED
        return status


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="onnxmodel")
def commands() -> None:
    """Convert, inspect and compare ONNX models. A file named - is standard input or output."""


_OTHERS = checking.check, showing.show, comparing.diff, verifying.verify
for _command in (*writing.COMMANDS, *reading.COMMANDS, *_OTHERS):
    commands.add_command(_command)


def main() -> None:
    streams.replace_closed()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    with warnings.catch_warnings():
        warnings.simplefilter("default", UserWarning)
        warnings.showwarning = lambda message, *_, **__: report("warning", message)
        try:
            status = commands.main(prog_name="onnxmodel", standalone_mode=False)
        except click.Abort:
            status = _INTERRUPTED
        except FAILURES as error:
            report("error", describe(error))
            status = _FAILED
    streams.flush_or_drop()
    sys.exit(status or 0)
