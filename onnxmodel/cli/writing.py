"""The commands that write a model."""

from __future__ import annotations

from typing import Any

import click

import onnxmodel as om
from onnxmodel.cli.messages import report
from onnxmodel.cli.retyping import Retyping, dtype_options
from onnxmodel.cli.shared import Dims, dim_option, read, read_anywhere
from onnxmodel.cli.transfer import Transfer, byte_size, transfer_options
from onnxmodel.cli.verifying import Gate, gate_options
from onnxmodel.codec.built_in import Ability, codec_that
from onnxmodel.codec.registry import codec_for, new_built_in
from onnxmodel.codec.table import ROOTS
from onnxmodel.errors import with_article
from onnxmodel.inference.annotation import reported
from onnxmodel.inference.model_typing import type_model
from onnxmodel.ir.elements.storage import external_problem
from onnxmodel.operator_table.current import current_table
from onnxmodel.views.changes import changes

_CLASSES = {cls.__name__: cls for cls in ROOTS}

_reshapes_option = click.option(
    "--reshapes",
    is_flag=True,
    help="With --dim, free a size that is baked into constants, such as a batch of 1.",
)
_anonymize_option = click.option(
    "--anonymize", is_flag=True, help="Take away names, text and large weights, for a bug report."
)


def _resized(obj: Any, dims: Dims, reshapes: bool) -> Any:
    if reshapes and not dims:
        raise click.UsageError("--reshapes goes with --dim, as in --dim x=batch,3,224,224")
    if not dims:
        return obj
    resized, table = om.set_dims(obj, dims, reshapes=reshapes), current_table()
    clashes = type_model(resized, table).clashes
    if clashes and not type_model(obj, table).clashes:
        _, message = reported(clashes[0])
        report("warning", f"the model cannot run with the new dimensions {message}")
    return resized


@click.command()
@transfer_options
@click.option("--verify-checksums", is_flag=True, help="Check the input's data files first.")
@click.option(
    "--no-weights",
    is_flag=True,
    help="Leave large tensors out; writes readable JSON. IN may be a URL.",
)
@click.option("--hash", "hashes", is_flag=True, help="With --no-weights, add each one's SHA-256.")
@click.option("--weights-from", metavar="MODEL", help="Refill the outline IN from this model.")
@click.option("--complete", is_flag=True, help="Write readable JSON that has every key, for tools.")
@click.option("--shapes", is_flag=True, help="Add every value's type and shape.")
@dim_option("Fix or rename a symbol, as in n=1, or set a shape, as in x=n,3. May be repeated.")
@_reshapes_option
@click.option("--opset", type=int, metavar="N", help="Convert to this version of ai.onnx.")
@click.option("--inline-functions", is_flag=True, help="Put each function's nodes at its calls.")
@_anonymize_option
@dtype_options
@gate_options
@click.option(
    "--type",
    "cls",
    type=click.Choice(list(_CLASSES), case_sensitive=False),
    default="Model",
    metavar="CLASS",
    help="What IN holds, such as Tensor or Graph. [default: Model]",
)
def convert(
    verify_checksums: bool,
    no_weights: bool,
    hashes: bool,
    weights_from: str | None,
    complete: bool,
    shapes: bool,
    dims: Dims,
    reshapes: bool,
    opset: int | None,
    inline_functions: bool,
    anonymize: bool,
    cls: str,
    **files: Any,
) -> None:
    """Write a model in another format, or with its weights elsewhere."""
    retyping = Retyping.taken_from(files)
    gate = Gate.taken_from(files, feeds_are_used=bool(retyping.pairs))
    transfer = Transfer(**files)
    if hashes and not no_weights:
        raise click.UsageError("--hash goes with --no-weights")
    looks_whole = transfer.target != "-" and not transfer.target.lower().endswith("json")
    if no_weights and looks_whole and not transfer.codec:
        raise click.UsageError("an export without weights is not a whole model; name it .json")
    codec = _complete_codec(transfer.codec, looks_whole) if complete else None
    is_changed = shapes or dims or inline_functions or opset is not None or retyping.pairs
    if (is_changed or anonymize or gate.verify) and cls != "Model":
        flags = "--shapes, --dim, --dtype, --opset, --anonymize, --verify and --inline-functions"
        raise click.UsageError(f"{flags} need a Model, not {with_article(cls)}")
    if gate.verify and anonymize:
        raise click.UsageError("--anonymize changes the results, so --verify would always fail")
    if gate.verify and no_weights:
        raise click.UsageError("--verify cannot run a model without its weights")
    if transfer.source == weights_from == "-":
        raise click.UsageError("IN and --weights-from cannot both be standard input")
    obj = original = _input(transfer, _CLASSES[cls], weights_from, no_weights, verify_checksums)
    if inline_functions:
        obj = om.inline_functions(obj)
    if opset is not None:
        obj = om.convert_opset(obj, opset)
    obj = _resized(obj, dims, reshapes)
    obj = retyping.applied(obj, gate.feeds)
    if anonymize:
        obj = om.anonymize(obj)
    if shapes:
        obj = om.infer_shapes(obj)
    if gate.verify and obj is original:
        report("warning", "no option changes the model, so --verify shows only that it runs")
    gate.check(original, obj)
    if no_weights:
        obj = om.strip_weights(obj, hash=hashes)
        transfer.codec = transfer.codec or codec_that(Ability.WRITES_OUTLINES)
    transfer.write(obj, codec)


def _complete_codec(named: str | None, has_other_suffix: bool) -> om.Codec:
    readable = codec_that(Ability.MAKES_PLAIN_DATA)
    if named not in (None, readable):
        raise click.UsageError(f"--complete is a form of the {readable} codec, not of {named}")
    if has_other_suffix and not named:
        raise click.UsageError("--complete writes JSON; name the file .json")
    backend: Any = new_built_in(readable)
    codec: om.Codec = backend.complete()
    return codec


def _input(
    transfer: Transfer, cls: type, weights_from: str | None, may_be_url: bool, verify: bool
) -> Any:
    """What `convert` starts from. The options for data apply to the file that has the weights."""
    reader = read_anywhere if may_be_url else read
    options = {"verify_checksums": verify, "mmap": transfer.mmap}
    if weights_from is None:
        return reader(transfer.source, transfer.source_codec, transfer.data, cls, **options)
    outline = reader(transfer.source, transfer.source_codec, None, cls, mmap=transfer.mmap)
    source = read(weights_from, None, transfer.data, cls, **options)
    if not any(map(_lacks_values, om.walk(outline, om.Tensor))):
        _refuse_whole_model(outline, transfer)
    return om.restore_weights(outline, source)


def _lacks_values(tensor: om.Tensor) -> bool:
    return bool(tensor.omitted or (tensor.data_location and external_problem(tensor)))


def _refuse_whole_model(obj: om.Message, transfer: Transfer) -> None:
    """The outline of a model with only small weights is whole, and refilling it is no mistake."""
    reason = "IN has all its weights, so --weights-from has none to fill in"
    is_binary = transfer.source != "-" and codec_for(transfer.source, transfer.source_codec).binary
    if is_binary or any(x.omitted for x in om.walk(om.strip_weights(obj), om.Tensor)):
        raise click.UsageError(f"{reason}; make an outline of it with --no-weights first")


@click.command()
@click.option(
    "-i", "--input", "inputs", multiple=True, metavar="NAME", help="A value to start from."
)
@click.option("-o", "--output", "outputs", multiple=True, metavar="NAME", help="A value to end at.")
@click.option("--around", metavar="NODE", help="Keep what is near this node or value instead.")
@click.option(
    "--radius",
    type=click.IntRange(min=0),
    metavar="N",
    help="Steps to keep before and after --around; 2 by default.",
)
@_anonymize_option
@click.option("--infer", is_flag=True, help="Write the shapes of inner values too.")
@transfer_options
def extract(
    inputs: tuple[str, ...],
    outputs: tuple[str, ...],
    around: str | None,
    radius: int | None,
    anonymize: bool,
    infer: bool,
    **files: Any,
) -> None:
    """Write the part of a model between some values, or around a node. -i and -o may repeat."""
    if around is None and radius is not None:
        raise click.UsageError("--radius needs --around")
    if around is not None and (inputs or outputs):
        raise click.UsageError("--around chooses the inputs and outputs itself; drop -i and -o")
    transfer = Transfer(**files)
    model = transfer.read_model()
    if infer:
        model = om.infer_shapes(model)
    part = om.extract(model, inputs or None, outputs or None, around=around, radius=radius)
    transfer.write(om.anonymize(part) if anonymize else part)


@click.command()
@click.option("--skip", multiple=True, metavar="PASS", help="Leave a pass out. May be repeated.")
@click.option(
    "--grow",
    type=byte_size,
    default="0",
    metavar="SIZE",
    help="Let the file grow by this much, as in 1M, to store more constants.",
)
@dim_option("Fix a size first, as in batch=1 or x=1,3,224,224. May be repeated.")
@_reshapes_option
@gate_options
@transfer_options
def simplify(skip: tuple[str, ...], grow: int, dims: Dims, reshapes: bool, **files: Any) -> None:
    """Write a model that computes the same with fewer nodes, and print what changed."""
    gate = Gate.taken_from(files)
    transfer = Transfer(**files)
    model = transfer.read_model()
    result = om.simplify(_resized(model, dims, reshapes), skip=skip, grow=grow)
    gate.check(model, result)
    transfer.write(result)
    for line in changes(model, result):
        click.echo(line, err=transfer.target == "-")


COMMANDS = (convert, extract, simplify)
