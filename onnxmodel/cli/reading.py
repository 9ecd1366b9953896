"""The commands that only print."""

from __future__ import annotations

from typing import Any

import click

import onnxmodel as om
from onnxmodel.cli.advice import with_flags
from onnxmodel.cli.shared import (
    from_option,
    input_options,
    json_option,
    print_json,
    print_lines,
    read,
    read_anywhere,
)
from onnxmodel.codec.built_in import Ability, codec_that
from onnxmodel.views import drawing, summary
from onnxmodel.views.listing import Listing
from onnxmodel.views.text import printable

_DRAWINGS = {"dot": drawing.GRAPHVIZ, "mermaid": drawing.MERMAID}


@click.command()
@click.argument("model")
@from_option
@json_option
def info(model: str, source_codec: str | None, as_json: bool) -> None:
    """Print versions, inputs, outputs, operator counts and sizes. MODEL may be a URL."""
    loaded = read_anywhere(model, source_codec, uses_values=False)
    if as_json:
        print_json(summary.summary(loaded))
    else:
        print(summary.summary_text(loaded))


@click.command()
@click.argument("model")
@input_options
@click.option("--format", "form", type=click.Choice(["text", *_DRAWINGS]), default="text")
@click.option(
    "--hash", "hashes", is_flag=True, help="In text, add a hash of values too long to show."
)
@click.option("--shapes", is_flag=True, help="Infer every value's type and shape, and show them.")
def show(
    model: str, source_codec: str | None, data: str | None, form: str, hashes: bool, shapes: bool
) -> None:
    """Print a listing, or the source of a Graphviz or Mermaid drawing. MODEL may be a URL."""
    loaded = read_anywhere(model, source_codec, data)
    if shapes:
        loaded = om.infer_shapes(loaded)
    if form == "text":
        print_lines(Listing(hashes).model(loaded))
    else:
        print_lines(drawing.draw(loaded.graph or om.Graph(), _DRAWINGS[form]))


@click.command()
@click.argument("model")
@input_options
@json_option
@click.option("--shapes", is_flag=True, help="Also report types and shapes that clash.")
def check(
    model: str, source_codec: str | None, data: str | None, as_json: bool, shapes: bool
) -> int:
    """Print every problem in a model. Exit with 1 if there is any."""
    problems = om.check(read(model, source_codec, data), shapes=shapes)
    if as_json:
        print_json(
            [{"path": problem.path, "message": with_flags(problem.message)} for problem in problems]
        )
    else:
        print_lines(printable(with_flags(str(problem))) for problem in problems)
    return 1 if problems else 0


@click.command()
def schema() -> None:
    """Print the JSON Schema of the readable format."""
    codec: Any = om.get_codec(codec_that(Ability.HAS_SCHEMA))
    print_json(codec.schema())


COMMANDS = (info, show, check, schema)
