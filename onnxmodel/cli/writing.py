"""The commands that write a model."""

from __future__ import annotations

import contextlib
import re
import sys
from collections.abc import Callable, Iterator
from typing import Any

import click

import onnxmodel as om
from onnxmodel.cli.shared import F, dim_option, input_options, read, read_anywhere
from onnxmodel.codec.built_in import Ability, codec_that
from onnxmodel.codec.table import ROOTS
from onnxmodel.views.changes import changes

_CLASSES = {cls.__name__: cls for cls in ROOTS}
_UNITS = {"": 0, "k": 10, "m": 20, "g": 30, "t": 40}
_LONG_WORK = 32 << 20  # bytes


def _size(text: str) -> int:
    match = re.fullmatch(r"(\d{1,15}(?:\.\d+)?) ?([kmgt]?)(?:i?b)?", text.strip().lower())
    if not match:
        raise click.BadParameter(f"{text!r} is not a size such as 4096, 64K or 2G")
    return int(float(match[1]) * (1 << _UNITS[match[2]]))


def _output_options(command: F) -> F:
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


def _placement(external_data: bool, inline: bool, keep: bool, **layout: Any) -> Any:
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


def _write(obj: om.Message, target: str, codec: str | None, placement: Any) -> None:
    with _progress_bar() as progress:
        file = sys.stdout.buffer if target == "-" else target
        om.save(obj, file, codec, external_data=placement, progress=progress)


@click.command()
@click.argument("source", metavar="IN")
@click.argument("target", metavar="OUT")
@input_options
@_output_options
@click.option("--verify-checksums", is_flag=True, help="Check the input's data files first.")
@click.option(
    "--no-weights",
    is_flag=True,
    help="Leave large tensors out; writes readable JSON. IN may be a URL.",
)
@click.option("--hash", "hashes", is_flag=True, help="With --no-weights, add each one's SHA-256.")
@click.option("--weights-from", metavar="MODEL", help="Refill the outline IN from this model.")
@click.option("--shapes", "--infer", is_flag=True, help="Add every value's type and shape.")
@dim_option("Fix a symbol, as in batch=1, or rename it. May be repeated.")
@click.option("--opset", type=int, metavar="N", help="Convert to this version of ai.onnx.")
@click.option("--inline-functions", is_flag=True, help="Put each function's nodes at its calls.")
@click.option(
    "--type",
    "cls",
    type=click.Choice(list(_CLASSES), case_sensitive=False),
    default="Model",
    metavar="CLASS",
    help="What IN holds, such as Tensor or Graph. [default: Model]",
)
def convert(
    source: str,
    target: str,
    source_codec: str | None,
    data: str | None,
    codec: str | None,
    verify_checksums: bool,
    no_weights: bool,
    hashes: bool,
    weights_from: str | None,
    shapes: bool,
    dims: dict[str, int | str],
    opset: int | None,
    inline_functions: bool,
    cls: str,
    no_mmap: bool,
    **layout: Any,
) -> None:
    """Write a model in another format, or with its weights elsewhere."""
    if hashes and not no_weights:
        raise click.UsageError("--hash goes with --no-weights")
    if no_weights and not codec and not (target == "-" or target.lower().endswith("json")):
        raise click.UsageError("an export without weights is not a whole model; name it .json")
    if (shapes or dims or inline_functions or opset is not None) and cls != "Model":
        flags = "--shapes, --dim, --opset and --inline-functions"
        raise click.UsageError(f"{flags} need a Model, not a {cls}")
    if source == weights_from == "-":
        raise click.UsageError("IN and --weights-from cannot both be standard input")
    placement = _placement(**layout)
    reader = read_anywhere if no_weights else read
    options = {"verify_checksums": verify_checksums, "mmap": not no_mmap}
    if weights_from is None:
        obj = reader(source, source_codec, data, _CLASSES[cls], **options)
    else:
        outline = reader(source, source_codec, None, _CLASSES[cls], mmap=not no_mmap)
        obj = om.restore_weights(outline, read(weights_from, None, data, _CLASSES[cls], **options))
    if inline_functions:
        obj = om.inline_functions(obj)
    if opset is not None:
        obj = om.convert_opset(obj, opset)
    if dims:
        obj = om.set_dims(obj, dims)
    if shapes:
        obj = om.infer_shapes(obj)
    if no_weights:
        obj = om.strip_weights(obj, hash=hashes)
        codec = codec or codec_that(Ability.WRITES_OUTLINES)
    _write(obj, target, codec, placement)


@click.command()
@click.argument("source", metavar="IN")
@click.argument("target", metavar="OUT")
@click.option(
    "-i", "--input", "inputs", multiple=True, metavar="NAME", help="A value to start from."
)
@click.option("-o", "--output", "outputs", multiple=True, metavar="NAME", help="A value to end at.")
@click.option("--infer", is_flag=True, help="Write the shapes of inner values too.")
@input_options
@_output_options
def extract(
    source: str,
    target: str,
    inputs: tuple[str, ...],
    outputs: tuple[str, ...],
    infer: bool,
    source_codec: str | None,
    data: str | None,
    codec: str | None,
    no_mmap: bool,
    **layout: Any,
) -> None:
    """Write the part of a model between some of its values. -i and -o may be repeated."""
    placement, model = _placement(**layout), read(source, source_codec, data, mmap=not no_mmap)
    part = om.extract(om.infer_shapes(model) if infer else model, inputs or None, outputs or None)
    _write(part, target, codec, placement)


@click.command()
@click.argument("source", metavar="IN")
@click.argument("target", metavar="OUT")
@click.option("--skip", multiple=True, metavar="PASS", help="Leave a pass out. May be repeated.")
@dim_option("Fix a symbol first, as in batch=1. May be repeated.")
@input_options
@_output_options
def simplify(
    source: str,
    target: str,
    skip: tuple[str, ...],
    dims: dict[str, int | str],
    source_codec: str | None,
    data: str | None,
    codec: str | None,
    no_mmap: bool,
    **layout: Any,
) -> None:
    """Write a model that computes the same with fewer nodes, and print what changed."""
    placement, model = _placement(**layout), read(source, source_codec, data, mmap=not no_mmap)
    result = om.simplify(om.set_dims(model, dims) if dims else model, skip=skip)
    _write(result, target, codec, placement)
    for line in changes(model, result):
        click.echo(line, err=target == "-")


COMMANDS = (convert, extract, simplify)
