"""The `onnxmodel` command. It exits with 0, with 1 for problems or differences, or 2 on failure."""

from __future__ import annotations

import contextlib
import errno
import io
import os
import sys
import warnings
from typing import Any

import click

from onnxmodel import LossWarning, OnnxModelError, __version__
from onnxmodel.cli import comparing, reading, showing, streams, writing
from onnxmodel.cli.advice import with_flags
from onnxmodel.views.text import printable

_FAILED, _INTERRUPTED, _PIPE_CLOSED = 2, 130, 141
_FAILURES = click.ClickException, OnnxModelError, OSError, ImportError, MemoryError, RecursionError


class _Commands(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if not args and not ctx.resilient_parsing:  # click's own way differs between versions
            with contextlib.suppress(OSError):
                click.echo(ctx.get_help(), err=True)
            ctx.exit(_FAILED)
        return super().parse_args(ctx, args)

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


for _command in (*writing.COMMANDS, *reading.COMMANDS, showing.show, comparing.diff):
    commands.add_command(_command)


def _describe(error: BaseException) -> str:
    if isinstance(error, click.ClickException):
        return error.format_message()
    if isinstance(error, OSError) and error.filename:
        path = error.filename2 or error.filename
        # Windows reports a folder in place of a file as a matter of permissions.
        is_folder = sys.platform == "win32" and os.path.isdir(path)
        return f"{path}: {os.strerror(errno.EISDIR) if is_folder else error.strerror}"
    if isinstance(error, RecursionError):
        return "the model is nested too deeply for this command"
    return str(error) or "out of memory"


def _report(kind: str, message: object) -> None:
    with contextlib.suppress(OSError):  # a broken standard error leaves nobody to tell
        click.echo(f"onnxmodel: {kind}: {printable(with_flags(str(message)))}", err=True)


def main() -> None:
    streams.replace_closed()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    with warnings.catch_warnings():
        warnings.simplefilter("default", LossWarning)
        warnings.showwarning = lambda message, *_, **__: _report("warning", message)
        try:
            status = commands.main(prog_name="onnxmodel", standalone_mode=False)
        except click.Abort:
            status = _INTERRUPTED
        except _FAILURES as error:
            _report("error", _describe(error))
            status = _FAILED
    streams.flush_or_drop()
    sys.exit(status or 0)
