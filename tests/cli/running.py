import contextlib
import io
import sys
from unittest import mock

import pytest

from onnxmodel import cli


def run(line, stdin=b""):
    """Run a command in this process, and give its exit code, output and errors."""
    # With newline="", lines end as the command wrote them, on Windows too.
    given, out, errors = (
        io.TextIOWrapper(io.BytesIO(data), "utf-8", newline="") for data in (stdin, b"", b"")
    )
    with (
        mock.patch.multiple(sys, argv=["onnxmodel", *line.split()], stdin=given),
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(errors),
        pytest.raises(SystemExit) as stop,
    ):
        cli.main()
    return stop.value.code, *(text.buffer.getvalue().decode() for text in (out, errors))
