"""Errors and warnings, each one line on standard error."""

from __future__ import annotations

import contextlib
import sys

import click

from onnxmodel.cli.advice import with_flags
from onnxmodel.cli.urls import without_secrets
from onnxmodel.views.text import printable


def report(kind: str, message: object) -> None:
    """Every message passes here, so that none can show a URL's secrets or act on a terminal."""
    line = printable(with_flags(without_secrets(str(message), sys.argv[1:])))
    with contextlib.suppress(OSError):  # a broken standard error leaves nobody to tell
        click.echo(f"onnxmodel: {kind}: {line}", err=True)
