"""Errors and warnings, each one line on standard error."""

from __future__ import annotations

import contextlib
import errno
import os
import sys
import warnings
from collections.abc import Iterator
from contextvars import ContextVar

import click

from onnxmodel.cli.advice import with_flags
from onnxmodel.cli.urls import without_secrets
from onnxmodel.errors import OnnxModelError
from onnxmodel.views.text import printable

FAILURES = click.ClickException, OnnxModelError, OSError, ImportError, MemoryError, RecursionError
"""What ends in a message, and not in a traceback."""

_subject = ContextVar("subject", default="")


def report(kind: str, message: object) -> None:
    """Every message passes here, so that none can show a URL's secrets or act on a terminal."""
    line = printable(with_flags(without_secrets(f"{_subject.get()}{message}", sys.argv[1:])))
    with contextlib.suppress(OSError):  # a broken standard error leaves nobody to tell
        click.echo(f"onnxmodel: {kind}: {line}", err=True)


@contextlib.contextmanager
def about(name: str) -> Iterator[None]:
    """Start each message with a file's name."""
    token = _subject.set(f"{name}: ")
    try:
        with warnings.catch_warnings():  # or a warning that an earlier file gave would be held back
            yield
    finally:
        _subject.reset(token)


def describe(error: BaseException) -> str:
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
