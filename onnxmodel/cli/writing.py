"""The commands that write a model."""

from __future__ import annotations

from typing import Any

import click

import onnxmodel as om
from onnxmodel.cli.shared import dim_option, input_options, read, read_anywhere
from onnxmodel.cli.transfer import output_options, placement_of, write
from onnxmodel.codec.built_in import Ability, codec_that
from onnxmodel.codec.table import ROOTS
from onnxmodel.views.changes import changes

_CLASSES = {cls.__name__: cls for cls in ROOTS}


@click.command()
@click.argument("source", metavar="IN")
@click.argument("target", metavar="OUT")
@input_options
@output_options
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
    placement = placement_of(**layout)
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
    write(obj, target, codec, placement)


@click.command()
@click.argument("source", metavar="IN")
@click.argument("target", metavar="OUT")
@click.option(
    "-i", "--input", "inputs", multiple=True, metavar="NAME", help="A value to start from."
)
@click.option("-o", "--output", "outputs", multiple=True, metavar="NAME", help="A value to end at.")
@click.option("--infer", is_flag=True, help="Write the shapes of inner values too.")
@input_options
@output_options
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
    placement, model = placement_of(**layout), read(source, source_codec, data, mmap=not no_mmap)
    part = om.extract(om.infer_shapes(model) if infer else model, inputs or None, outputs or None)
    write(part, target, codec, placement)


@click.command()
@click.argument("source", metavar="IN")
@click.argument("target", metavar="OUT")
@click.option("--skip", multiple=True, metavar="PASS", help="Leave a pass out. May be repeated.")
@dim_option("Fix a symbol first, as in batch=1. May be repeated.")
@input_options
@output_options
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
    placement, model = placement_of(**layout), read(source, source_codec, data, mmap=not no_mmap)
    result = om.simplify(om.set_dims(model, dims) if dims else model, skip=skip)
    write(result, target, codec, placement)
    for line in changes(model, result):
        click.echo(line, err=target == "-")


COMMANDS = (convert, extract, simplify)
