"""The command `show`: listings and drawings."""

from __future__ import annotations

import io
import sys

import click

import onnxmodel as om
from onnxmodel.cli.messages import report
from onnxmodel.cli.shared import input_options, print_lines, read_anywhere
from onnxmodel.files.stripping import warn_of_missing_hashes
from onnxmodel.inference.annotation import with_every_shape
from onnxmodel.operator_table.current import current_table
from onnxmodel.views.listing import Listing


@click.command()
@click.argument("model")
@input_options
@click.option(
    "--format", "form", type=click.Choice(["text", "dot", "mermaid", "svg"]), default="text"
)
@click.option(
    "--hash", "hashes", is_flag=True, help="In text, add a hash of values too long to show."
)
@click.option("--shapes", is_flag=True, help="Show every value's shape, as a drawing does.")
@click.option("--around", metavar="NAME", help="Draw only what is near this node, value or path.")
@click.option("--radius", type=int, metavar="N", help="Steps to draw from --around; 2 by default.")
@click.option("--depth", type=int, metavar="N", help="Fold nodes by N parts of their names' path.")
def show(
    model: str,
    source_codec: str | None,
    data: str | None,
    form: str,
    hashes: bool,
    shapes: bool,
    around: str | None,
    radius: int | None,
    depth: int | None,
) -> None:
    """Print a listing, or a drawing as DOT, Mermaid or SVG. MODEL may be a URL."""
    if radius is not None and around is None:
        raise click.UsageError("--radius needs --around")
    if form == "text" and (around is not None or depth is not None):
        raise click.UsageError("--around and --depth need --format dot, mermaid or svg")
    loaded = read_anywhere(model, source_codec, data)
    if form == "text":
        print_lines(
            Listing(hashes).model(with_every_shape(loaded, current_table()) if shapes else loaded)
        )
        if hashes:
            warn_of_missing_hashes(loaded)
        return
    if hashes:
        report("warning", "--hash has no effect on a drawing")
    steps = {} if radius is None else {"radius": radius}
    source = getattr(om.draw(loaded, around=around, depth=depth, **steps), form)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # what reads a drawing expects, on any system
    print_lines(source.splitlines())
