"""The command `check`: the specification's rules and a team's own, over any number of files."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

import attrs
import click

import onnxmodel as om
from onnxmodel.checking import policy
from onnxmodel.checking.finite import non_finite_weights
from onnxmodel.checking.models import more_clashes
from onnxmodel.cli import caveats, messages
from onnxmodel.cli.advice import with_flags
from onnxmodel.cli.shared import (
    Dims,
    dim_option,
    input_options,
    json_option,
    print_json,
    print_lines,
    read,
    refuse_url,
)
from onnxmodel.edit.dims import is_by_place, takes_dim, with_dims
from onnxmodel.files.external.linking import warn_of_missing_checksums
from onnxmodel.files.external.locations import anchored
from onnxmodel.ir.types import plain
from onnxmodel.operator_table.current import current_table
from onnxmodel.views import text


@attrs.define
class _Rules:
    """The options that say what to check.

    Attributes:
        used_dims: The names in `dims` that some model has had so far.
    """

    shapes: bool
    dims: Dims
    finite: bool
    allow_infinite_scalars: bool
    max_opset: int | None
    domains: tuple[str, ...]
    verify_checksums: bool
    used_dims: set[str] = attrs.Factory(set)

    def problems(self, model: om.Model) -> list[om.Problem]:
        shapes = self.shapes or bool(self.dims)
        found = om.check(model, shapes=shapes)
        if shapes and not found:
            caveats.wrong_declared_shapes(model)
        if dims := self._dims_for(model):
            found += _only_at(dims, model, found)
        if self.finite:
            found += non_finite_weights(model, self.allow_infinite_scalars)
        if self.max_opset is not None:
            found += policy.newer_opsets(model, self.max_opset)
        if self.domains:
            found += policy.other_domains(model, self.domains)
        if self.verify_checksums:
            found += policy.wrong_checksums(model)
            warn_of_missing_checksums(model)
            caveats.nothing_to_verify(model)
        caveats.unchecked(model, shapes)
        return found

    def _dims_for(self, model: om.Model) -> Dims:
        """One command line serves many models, so each takes the names that it has."""
        dims = {name: x for name, x in self.dims.items() if takes_dim(model, name, x)}
        for name in sorted(self.dims.keys() - dims.keys()):
            kind = "input or output" if is_by_place(self.dims[name]) else "symbol"
            messages.report("warning", f"--dim has no effect: there is no {kind} {name!r}")
        self.used_dims.update(dims)
        return dims


def _only_at(dims: Dims, model: om.Model, known: list[om.Problem]) -> list[om.Problem]:
    """The problems that these sizes add to those that the model has at any size."""
    if misfits := list(_misfits(dims, model)):
        return misfits
    try:
        sized = with_dims(model, dims, current_table())
    except om.BuildError as error:
        return [om.Problem("", f"the sizes of --dim cannot be set: {error}")]
    return more_clashes(sized, known)


def _misfits(dims: Dims, model: om.Model) -> Iterator[om.Problem]:
    """`set_dims` would overwrite an input's fixed size, but a runtime holds a feed to it."""
    for index, info in enumerate(model.graph.inputs if model.graph else ()):
        given, declared = dims.get(info.name), getattr(info.type, "shape", None)
        if not isinstance(given, list) or declared is None:
            continue
        fits = len(given) == len(declared) and all(
            size == fixed or not isinstance(fixed, int) or fixed < 0
            for size, fixed in zip(given, map(plain, declared), strict=True)
        )
        if not fits:
            shapes = f"{text.shape(declared)}, and does not take {text.shape(tuple(given))}"
            yield om.Problem(f"graph.inputs[{index}]", f"the input {info.name!r} is {shapes}")


@click.command()
@click.argument("models", nargs=-1, required=True, metavar="MODEL...")
@input_options
@json_option
@click.option("-H", "--with-filename", is_flag=True, help="Name the file, even if there is one.")
@click.option("--shapes", is_flag=True, help="Also report types and shapes that clash.")
@dim_option("Report clashes at this size, as in batch=1 or x=1,3,224,224. May be repeated.")
@click.option("--finite", is_flag=True, help="Read the weights, and report NaN and infinity.")
@click.option(
    "--allow-infinite-scalars", is_flag=True, help="With --finite, pass a mask's lone -inf."
)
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
    models: tuple[str, ...],
    source_codec: str | None,
    data: str | None,
    as_json: bool,
    with_filename: bool,
    **options: Any,
) -> int:
    """Print every problem in some models.

    Exit with 1 if there is any, or with 2 if a file could not be checked.
    """
    rules, names_files = _Rules(**options), with_filename or len(models) > 1
    _refuse_misuse(models, rules)
    rows: list[dict[str, str]] = []
    failures = 0
    for path in models:
        name = "standard input" if path == "-" else path
        try:
            with messages.about(name) if names_files else contextlib.nullcontext():
                problems = rules.problems(read(path, source_codec, data))
        except messages.FAILURES as error:
            if not names_files:
                raise
            # The error may name the file already, and the system's does so by its whole path.
            reason = messages.describe(error).removeprefix(f"{name}: ")
            reason = reason.removeprefix(f"{anchored(path)}: ")
            messages.report("error", f"{name}: {reason}")
            # It has a row too, so that an empty list means that every file is sound.
            rows.append({"file": path, "path": "", "message": with_flags(reason)})
            failures += 1
            continue
        label = {"file": path} if names_files else {}
        rows += [{**label, "path": x.path, "message": with_flags(x.message)} for x in problems]
        if not as_json:
            start = f"{name}: " if names_files else ""
            print_lines(text.printable(start + with_flags(str(x))) for x in problems)
    if not failures and (unknown := sorted(rules.dims.keys() - rules.used_dims)):
        raise click.UsageError(f"--dim names {unknown[0]!r}, which no model has")
    if as_json:
        print_json(rows)
    return 2 if failures else int(bool(rows))


def _refuse_misuse(models: tuple[str, ...], rules: _Rules) -> None:
    if rules.allow_infinite_scalars and not rules.finite:
        raise click.UsageError("--allow-infinite-scalars goes with --finite")
    if models.count("-") > 1:
        raise click.UsageError("only one model can be standard input")
    for path in models:  # before any is named in the output, where a URL's secrets would show
        refuse_url(path)
