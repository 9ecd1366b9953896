"""The commands `info`, `check` and `schema`, which only print."""

from __future__ import annotations

from typing import Any

import attrs
import click

import onnxmodel as om
from onnxmodel.checking import policy
from onnxmodel.cli import caveats
from onnxmodel.cli.advice import with_flags
from onnxmodel.cli.shared import (
    Dims,
    dim_option,
    input_options,
    json_option,
    print_json,
    print_lines,
    read,
    read_anywhere,
)
from onnxmodel.codec.built_in import Ability, codec_that
from onnxmodel.files.external.linking import warn_of_missing_checksums
from onnxmodel.views.text import printable


@click.command()
@click.argument("model")
@input_options
@dim_option("Count at this size of a symbol, as in batch=1. May be repeated.")
@json_option
def info(
    model: str,
    source_codec: str | None,
    data: str | None,
    dims: Dims,
    as_json: bool,
) -> None:
    """Print versions, inputs, outputs, operator counts, work and sizes. MODEL may be a URL."""
    facts = om.summary(read_anywhere(model, source_codec, data), dims)
    if as_json:
        print_json(attrs.asdict(facts))
    else:
        print(facts)


@click.command()
@click.argument("model")
@input_options
@json_option
@click.option("--shapes", is_flag=True, help="Also report types and shapes that clash.")
@click.option("--max-opset", type=int, metavar="N", help="Report a newer version of ai.onnx.")
@click.option(
    "--allow-domain",
    "domains",
    multiple=True,
    metavar="DOMAIN",
    help="Report nodes of any domain but ai.onnx and this one. May be repeated.",
)
@click.option("--verify-checksums", is_flag=True, help="Read the data files, and compare.")
def check(
    model: str,
    source_codec: str | None,
    data: str | None,
    as_json: bool,
    shapes: bool,
    max_opset: int | None,
    domains: tuple[str, ...],
    verify_checksums: bool,
) -> int:
    """Print every problem in a model. Exit with 1 if there is any."""
    loaded = read(model, source_codec, data)
    problems = om.check(loaded, shapes=shapes)
    if shapes and not problems:
        caveats.wrong_declared_shapes(loaded)
    if max_opset is not None:
        problems += policy.newer_opsets(loaded, max_opset)
    if domains:
        problems += policy.other_domains(loaded, domains)
    if verify_checksums:
        problems += policy.wrong_checksums(loaded)
        warn_of_missing_checksums(loaded)
        caveats.nothing_to_verify(loaded)
    caveats.unchecked(loaded, shapes)
    if as_json:
        print_json(
            [{"path": problem.path, "message": with_flags(problem.message)} for problem in problems]
        )
    else:
        print_lines(printable(with_flags(str(problem))) for problem in problems)
    return 1 if problems else 0


@click.command()
@click.option("--strict", is_flag=True, help="Only what is written, for generating types.")
@click.option("--complete", is_flag=True, help="What convert --complete writes.")
def schema(strict: bool, complete: bool) -> None:
    """Print the JSON Schema of the readable format."""
    codec: Any = om.get_codec(codec_that(Ability.HAS_SCHEMA))
    if complete:  # which is strict as it is
        codec = codec.complete()
    print_json(codec.schema(strict=True) if strict else codec.schema())


COMMANDS = (info, check, schema)
