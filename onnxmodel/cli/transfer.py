"""From IN to OUT: the options and the work that all the writing commands share."""

from __future__ import annotations

import contextlib
import re
import sys
from collections.abc import Callable, Iterator
from typing import Any, Literal

import click

import onnxmodel as om
from onnxmodel.cli import caveats
from onnxmodel.cli.shared import F, input_options, local_path, read, with_options

_UNITS = {"": 0, "k": 10, "m": 20, "g": 30, "t": 40}
_LONG_WORK = 32 << 20  # bytes


def byte_size(text: str) -> int:
    match = re.fullmatch(r"(\d{1,15}(?:\.\d+)?) ?([kmgt]?)(?:i?b)?", text.strip().lower())
    if not match:
        raise click.BadParameter(f"{text!r} is not a size such as 4096, 64K or 2G")
    return int(float(match[1]) * (1 << _UNITS[match[2]]))


class Transfer:
    """What `transfer_options` was given: which file to read and which to write, and how.

    Attributes:
        data: The path of IN's data, if that is not beside it.
        codec: The codec for OUT, if one was named.
    """

    def __init__(
        self,
        source: str,
        target: str,
        source_codec: str | None,
        data: str | None,
        codec: str | None,
        no_mmap: bool,
        **layout: Any,
    ) -> None:
        self.source, self.source_codec, self.data = source, source_codec, data
        self.target, self.codec, self.mmap = target, codec, not no_mmap
        self._placement = _placement(**layout)

    def read_model(self) -> om.Model:
        model: om.Model = read(self.source, self.source_codec, self.data, mmap=self.mmap)
        return model

    def write(self, obj: om.Message, codec: om.Codec | None = None) -> None:
        """`codec` goes before the one that was named."""
        file = sys.stdout.buffer if self.target == "-" else self.target
        with _progress_bar() as progress:
            om.save(
                obj, file, codec or self.codec, external_data=self._placement, progress=progress
            )
        if isinstance(self._placement, om.ExternalData):
            caveats.nothing_to_move(obj, self._placement)
        elif self._placement is None and self.target == "-":
            caveats.weights_left_behind(obj)


def transfer_options(command: F) -> F:
    """Give a command IN, OUT and their options. It passes them on to `Transfer`."""

    def size(flag: str, help: str) -> Callable[[F], F]:
        return click.option(flag, type=byte_size, metavar="SIZE", help=help)

    options: list[Callable[[F], F]] = [
        click.argument("source", metavar="IN"),
        click.argument("target", metavar="OUT", callback=local_path),
        input_options,
        click.option("--to", "--codec", "codec", metavar="CODEC", help="Write with this codec."),
        click.option("--external-data", is_flag=True, help="Move weights to OUT.data."),
        click.option(
            "--location",
            metavar="NAME",
            callback=local_path,
            help="Move weights to this file beside OUT.",
        ),
        size("--threshold", "Move out tensors of at least this size. [default: 1K]"),
        size("--alignment", "Start each at a multiple of this. [default: 4K]"),
        size("--max-file-size", "Split the data into files of at most this size."),
        click.option("--checksum", is_flag=True, help="Record each data file's SHA-1."),
        click.option("--inline", is_flag=True, help="Put all weights in OUT itself."),
        click.option("--keep", is_flag=True, help="Write references to data files as they stand."),
        click.option("--no-mmap", is_flag=True, help="Read IN into memory, and let go of it."),
    ]
    return with_options(command, options)


def _placement(
    external_data: bool, inline: bool, keep: bool, checksum: bool, **layout: Any
) -> om.ExternalData | Literal["keep", False] | None:
    """The `external_data` for `save`. Any option of the layout implies --external-data."""
    given = {key: value for key, value in layout.items() if value is not None}
    moves_out = external_data or checksum or bool(given)
    if moves_out + inline + keep > 1:
        raise click.UsageError("choose one of --inline, --keep and the external data options")
    if inline:
        return False
    if keep:
        return "keep"
    if not moves_out:
        return None
    try:
        return om.ExternalData(checksum=checksum, **given)
    except ValueError as error:
        raise click.UsageError(str(error)) from None


@contextlib.contextmanager
def _progress_bar() -> Iterator[Callable[[int, int], None] | None]:
    """A `progress` for `save`. The bar opens at its first call, which tells the total."""
    with contextlib.ExitStack() as stack:
        bars: list[Any] = []

        def update(done: int, total: int) -> None:
            if total >= _LONG_WORK and not bars:
                bar: Any = click.progressbar(length=total, label="Writing", file=sys.stderr)
                bars.append(stack.enter_context(bar))
            for bar in bars:
                bar.update(done - bar.pos)

        yield update if sys.stderr.isatty() else None
