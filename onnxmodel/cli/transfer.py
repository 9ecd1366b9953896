"""From IN to OUT: the options and the work that all the writing commands share."""

from __future__ import annotations

import contextlib
import re
import sys
from collections.abc import Callable, Iterator
from typing import Any

import click

import onnxmodel as om
from onnxmodel.cli.shared import F

_UNITS = {"": 0, "k": 10, "m": 20, "g": 30, "t": 40}
_LONG_WORK = 32 << 20  # bytes


def _size(text: str) -> int:
    match = re.fullmatch(r"(\d{1,15}(?:\.\d+)?) ?([kmgt]?)(?:i?b)?", text.strip().lower())
    if not match:
        raise click.BadParameter(f"{text!r} is not a size such as 4096, 64K or 2G")
    return int(float(match[1]) * (1 << _UNITS[match[2]]))


def output_options(command: F) -> F:
    def size(flag: str, help: str) -> Callable[[F], F]:
        return click.option(flag, type=_size, metavar="SIZE", help=help)

    options: list[Callable[[F], F]] = [
        click.option("--to", "--codec", "codec", metavar="CODEC", help="Write with this codec."),
        click.option("--external-data", is_flag=True, help="Move weights to OUT.data."),
        click.option("--location", metavar="NAME", help="Move weights to this file beside OUT."),
        size("--threshold", "Move out tensors of at least this size. [default: 1K]"),
        size("--alignment", "Start each at a multiple of this. [default: 4K]"),
        size("--max-file-size", "Split the data into files of at most this size."),
        click.option("--checksum", is_flag=True, help="Record each data file's SHA-1."),
        click.option("--inline", is_flag=True, help="Put all weights in OUT itself."),
        click.option("--keep", is_flag=True, help="Write references to data files as they stand."),
        click.option("--no-mmap", is_flag=True, help="Read IN into memory, and let go of it."),
    ]
    for option in reversed(options):
        command = option(command)
    return command


def placement_of(external_data: bool, inline: bool, keep: bool, **layout: Any) -> Any:
    given = {
        key: value for key, value in layout.items() if value is not None and value is not False
    }
    external_data = external_data or bool(given)
    if external_data + inline + keep > 1:
        raise click.UsageError("choose one of --inline, --keep and the external data options")
    if not external_data:
        return False if inline else "keep" if keep else None
    try:
        return om.ExternalData(**given)
    except ValueError as error:
        raise click.UsageError(str(error)) from None


@contextlib.contextmanager
def _progress_bar() -> Iterator[Callable[[int, int], None] | None]:
    with contextlib.ExitStack() as stack:
        bars: list[Any] = []

        def update(done: int, total: int) -> None:
            if total >= _LONG_WORK and not bars:
                bar: Any = click.progressbar(length=total, label="Writing", file=sys.stderr)
                bars.append(stack.enter_context(bar))
            for bar in bars:
                bar.update(done - bar.pos)

        yield update if sys.stderr.isatty() else None


def write(obj: om.Message, target: str, codec: str | None, placement: Any) -> None:
    with _progress_bar() as progress:
        file = sys.stdout.buffer if target == "-" else target
        om.save(obj, file, codec, external_data=placement, progress=progress)
