"""The options of `convert` that change data types."""

from __future__ import annotations

from typing import Any

import attrs
import click

import onnxmodel as om
from onnxmodel.cli.messages import report
from onnxmodel.cli.shared import F, with_options
from onnxmodel.ir.data_types import data_type

Pair = tuple[om.DataType, om.DataType]


def _pairs(_context: object, _option: object, given: tuple[str, ...]) -> list[Pair]:
    pairs = []
    for text in given:
        old, sign, new = text.partition("=")
        if not sign:
            raise click.BadParameter(f"{text!r} is not OLD=NEW, as in float32=float16")
        try:
            pairs.append((data_type(old.strip()), data_type(new.strip())))
        except (TypeError, ValueError) as error:
            raise click.BadParameter(str(error)) from None
    return pairs


def dtype_options(command: F) -> F:
    options = [
        click.option(
            "--dtype",
            "pairs",
            multiple=True,
            metavar="OLD=NEW",
            callback=_pairs,
            help="Compute in another type, as in float32=float16 or int64=int32. May be repeated.",
        ),
        click.option(
            "--keep-dtype",
            "kept",
            multiple=True,
            metavar="NAME",
            help="With --dtype, an operator or a node that keeps its type. May be repeated.",
        ),
        click.option(
            "--convert-io", is_flag=True, help="With --dtype, change inputs and outputs too."
        ),
    ]
    return with_options(command, options)


@attrs.frozen
class Retyping:
    """What `dtype_options` were set to."""

    pairs: list[Pair]
    kept: tuple[str, ...]
    convert_io: bool

    @classmethod
    def taken_from(cls, options: dict[str, Any]) -> Retyping:
        retyping = cls(*(options.pop(field.name) for field in attrs.fields(cls)))
        if not retyping.pairs and (retyping.kept or retyping.convert_io):
            raise click.UsageError("--keep-dtype and --convert-io go with --dtype")
        return retyping

    def applied(self, model: om.Model, feeds: dict[str, Any] | None) -> om.Model:
        for old, new in self.pairs:
            model = om.convert_dtype(
                model,
                old,
                new,
                keep=self.kept,
                feeds=feeds,
                keep_io=not self.convert_io,
                report=lambda line: report("note", line),
            )
            feeds = feeds and _for_inputs_of(model, feeds)
        return model


def _for_inputs_of(model: om.Model, feeds: dict[str, Any]) -> dict[str, Any]:
    """The feeds in the types that the inputs have now, for the next conversion."""
    dtypes = {info.name: info.dtype for info in model.graph.inputs}
    return {
        name: array.astype(dtype.numpy()) if (dtype := dtypes.get(name)) else array
        for name, array in feeds.items()
    }
