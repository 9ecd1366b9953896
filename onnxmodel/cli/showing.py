"""The command `show`: listings and drawings."""

from __future__ import annotations

import io
import os
import sys
from collections.abc import Iterable

import click

import onnxmodel as om
from onnxmodel.cli import textconv
from onnxmodel.cli.messages import report
from onnxmodel.cli.shared import input_options, local_path, print_lines, read_anywhere
from onnxmodel.files.stripping import warn_of_missing_hashes
from onnxmodel.files.writing.atomic import Replacement
from onnxmodel.inference.annotation import with_every_shape
from onnxmodel.operator_table.current import current_table
from onnxmodel.views.listing import Listing

_DRAWINGS = ("dot", "mermaid", "svg", "png")
_BY_SUFFIX = {
    ".txt": "text",
    ".dot": "dot",
    ".gv": "dot",
    ".mmd": "mermaid",
    ".mermaid": "mermaid",
    ".svg": "svg",
    ".png": "png",
    ".py": "python",
}


@click.command()
@click.argument("model")
@input_options
@click.option(
    "--format",
    "form",
    type=click.Choice(list(dict.fromkeys(_BY_SUFFIX.values()))),
    help="By default text, or what the suffix of --output says.",
)
@click.option(
    "-o", "--output", default="-", metavar="FILE", callback=local_path, help="Write to this file."
)
@click.option(
    "--hash", "hashes", is_flag=True, help="In text, add a hash of values too long to show."
)
@click.option("--git", "for_git", is_flag=True, help="List any version of a file, for git diff.")
@click.option("--shapes", is_flag=True, help="Show every value's shape, as a drawing does.")
@click.option("--around", metavar="NAME", help="Draw only what is near this node, value or path.")
@click.option("--radius", type=int, metavar="N", help="Steps to draw from --around; 2 by default.")
@click.option("--depth", type=int, metavar="N", help="Fold nodes by N parts of their names' path.")
def show(
    model: str,
    source_codec: str | None,
    data: str | None,
    form: str | None,
    output: str,
    hashes: bool,
    for_git: bool,
    shapes: bool,
    around: str | None,
    radius: int | None,
    depth: int | None,
) -> None:
    """Print a listing, Python code, or a drawing (DOT, Mermaid, SVG, PNG). MODEL may be a URL."""
    form = form or _form_of(output)
    _check_output(output, model, form)
    if radius is not None and around is None:
        raise click.UsageError("--radius needs --around")
    if form not in _DRAWINGS and (around is not None or depth is not None):
        raise click.UsageError("--around and --depth need --format dot, mermaid, svg or png")
    if for_git:
        if form != "text" or data is not None:
            raise click.UsageError("--git lists the one file as text; drop --format and --data")
        _write_listing(textconv.listing(model, source_codec, shapes), output)
        return
    loaded = read_anywhere(model, source_codec, data)
    if form == "text":
        listed = with_every_shape(loaded, current_table()) if shapes else loaded
        _write_listing(Listing(hashes).model(listed), output)
        if hashes:
            warn_of_missing_hashes(loaded)
        return
    if form == "python":
        if hashes:
            report("warning", "--hash has no effect on Python code")
        _write_code(with_every_shape(loaded, current_table()) if shapes else loaded, output)
        return
    if hashes:
        report("warning", "--hash has no effect on a drawing")
    steps = {} if radius is None else {"radius": radius}
    _write(getattr(om.draw(loaded, around=around, depth=depth, **steps), form), output)


def _form_of(output: str) -> str:
    if output == "-":
        return "text"
    if form := _BY_SUFFIX.get(os.path.splitext(output)[1].lower()):
        return form
    suffixes = ", ".join(_BY_SUFFIX)
    raise click.UsageError(f"{output!r} tells no format; end it in {suffixes}, or pass --format")


def _check_output(output: str, model: str, form: str) -> None:
    """Refuse now what would fail, or do harm, after a layout that may take minutes."""
    if output == "-":
        if form == "png" and sys.stdout.isatty():
            raise click.UsageError("a terminal cannot show a PNG; pass -o with a file")
    elif not os.path.isdir(os.path.dirname(output) or os.curdir):
        raise click.UsageError(f"there is no folder {os.path.dirname(output)!r} for --output")
    elif os.path.exists(output) and os.path.exists(model) and os.path.samefile(output, model):
        raise click.UsageError(f"{output!r} is the model itself; choose another --output")


def _write_listing(lines: Iterable[str], output: str) -> None:
    if output == "-":
        print_lines(lines)  # in the terminal's encoding, since a person reads it
    else:
        _write("".join(f"{line}\n" for line in lines), output)


def _write_code(model: om.Model, output: str) -> None:
    code = om.to_python(model)
    if code.startswith("import base64"):
        advice = "to have it read them from a file, convert the model to a local .onnx first"
        report("warning", f"large tensors stand in the code; {advice}")
    _write(code, output)


def _write(content: str | bytes, output: str) -> None:
    """Text is written as UTF-8, which is what reads a drawing expects on any system."""
    if output != "-":
        _replace_file(content.encode() if isinstance(content, str) else content, output)
    elif isinstance(content, bytes):
        sys.stdout.buffer.write(content)
    else:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8")
        print_lines(content.splitlines())


def _replace_file(content: bytes, path: str) -> None:
    if os.path.exists(path) and not os.path.isfile(path):  # a pipe or a device stays one
        with open(path, "wb") as stream:
            stream.write(content)
        return
    replacement = Replacement(os.path.realpath(path), {})
    replacement.run(lambda _: lambda stream: stream.writelines([content]), None)
