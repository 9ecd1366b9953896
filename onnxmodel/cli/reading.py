"""The commands `info` and `schema`, which only print."""

from __future__ import annotations

from typing import Any

import attrs
import click

import onnxmodel as om
from onnxmodel.cli.shared import (
    Dims,
    dim_option,
    input_options,
    json_option,
    print_json,
    read_anywhere,
)
from onnxmodel.codec.built_in import Ability, codec_that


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
@click.option("--strict", is_flag=True, help="Only what is written, for generating types.")
@click.option("--complete", is_flag=True, help="What convert --complete writes.")
def schema(strict: bool, complete: bool) -> None:
    """Print the JSON Schema of the readable format."""
    codec: Any = om.get_codec(codec_that(Ability.HAS_SCHEMA))
    if complete:  # which is strict as it is
        codec = codec.complete()
    print_json(codec.schema(strict=True) if strict else codec.schema())


COMMANDS = (info, schema)
