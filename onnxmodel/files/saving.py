"""`save` and `dumps`."""

from __future__ import annotations

import contextlib
import io
import os
import re
import sys
from collections.abc import Callable, Container
from typing import BinaryIO, Literal

from onnxmodel.codec import wire
from onnxmodel.codec.base import Codec, Writable, parts_of
from onnxmodel.codec.built_in import Ability, can
from onnxmodel.codec.registry import codec_for, get_codec
from onnxmodel.codec.size import binary_size
from onnxmodel.codec.table import layout_of
from onnxmodel.errors import EncodeError, warn
from onnxmodel.files.external import placement
from onnxmodel.files.external.locations import StrPath, anchored, refuse_url
from onnxmodel.files.external.placement import Placement
from onnxmodel.files.external.shards import Shard
from onnxmodel.files.loading import stream_name
from onnxmodel.files.options import ExternalData
from onnxmodel.files.safetensors.refilling import refill_safetensors
from onnxmodel.files.system.identity import is_irregular
from onnxmodel.files.writing.aligned_blocks import write_parts
from onnxmodel.files.writing.atomic import Fill, Replacement
from onnxmodel.files.writing.lazy_schedule import expect_second_writing, scheduled
from onnxmodel.files.writing.old_model import OldModel
from onnxmodel.files.writing.overwriting import codec_to_keep
from onnxmodel.files.writing.progress import Meter, Progress
from onnxmodel.ir.elements import storage
from onnxmodel.ir.record import Message
from onnxmodel.ir.tensor import Tensor
from onnxmodel.ir.traversal import walk

Choice = bool | Literal["keep"] | ExternalData | None
_ROOM = " " * 72  # for what a reference may yet gain: a temporary name's suffix, and a checksum
# Names that promise another format, so that binary ONNX under one is probably a mistake.
_FOREIGN_SUFFIXES = """
bson cbor ckpt csv dot engine ggml gguf gz h5 hdf5 html json5 jsonl keras md mlmodel mmd msgpack npy
npz ort pickle pkl png pt pth safetensors svg tar tflite toml txt xml xz yaml yml zip zst
""".split()  # noqa: SIM905


def dumps(
    obj: Message,
    codec: str | Codec | None = None,
    *,
    external_data: Literal[False, "keep"] | None = None,
) -> bytes:
    """Write a model, or any other message, to bytes.

    Args:
        obj: What to write.
        codec: A codec or its name. By default binary ONNX, or what `use_codec` chose.
        external_data: `False` puts the values of external tensors inline. Otherwise their
            references are written as they stand.

    Returns:
        The bytes. Those of a text format are UTF-8.

    Raises:
        EncodeError: The object is too large or too deep, or the format refuses a part of it.
        ExternalDataError: A weight cannot be read.
        TensorError: A lazy tensor cannot be computed.

    Examples:
        >>> model = om.Model(producer_name="me")
        >>> om.loads(om.dumps(model)) == model
        True
    """
    _check(obj, external_data)
    with scheduled(obj) as ready:
        return get_codec(codec).encode(_without_folder(ready, external_data))


def save(
    obj: Message,
    file: StrPath | Writable,
    codec: str | Codec | None = None,
    *,
    external_data: Choice = None,
    progress: Progress | None = None,
) -> None:
    """Write a model, or any other message, to a path or a binary stream.

    Whatever happens, a path holds either its old model or the new one, with its weights.
    To write over the file that a model was loaded from, pass its path: opening it as a stream
    empties it, and with it the weights.

    Args:
        obj: What to write. It is never changed.
        file: Where to write it.
        codec: A codec or its name. By default it follows the suffix, but a readable file
            that is saved over itself stays readable.
        external_data: `True` or an `ExternalData` moves weights to files beside the model,
            `False` puts everything inline, and `"keep"` writes references as they stand.
            By default external tensors stay external, in a data file of this path's own,
            and other weights join them only if the model would pass 2 GiB. Over the path that
            it was loaded from, a model's safetensors files are brought up to date.
        progress: Called with the bytes written so far and the total.

    Raises:
        EncodeError: The object is too large or too deep. Nothing has been written.
        ExternalDataError: A weight cannot be read, or a location is not allowed.
        TensorError: A lazy tensor cannot be computed. Nothing has been changed.
        TimeoutError: Another program keeps the folder locked. Nothing has been changed.

    Examples:
        >>> g = om.GraphBuilder()
        >>> w = g.initializer(np.ones((16, 16), "float32"), "w")
        >>> g.output(g.input("x", "float32", ["batch", 16]) @ w, "y")
        >>> om.save(g.model(), "model.onnx", external_data=True)
        >>> om.summary(om.load("model.onnx")).data_files[0]["location"]
        'model.onnx.data'
    """
    _check(obj, external_data)
    meter = Meter(progress)
    if not isinstance(file, str | os.PathLike):
        if isinstance(file, io.TextIOBase) or not hasattr(file, "write"):
            raise TypeError(f"expected a path or a binary stream, got {type(file).__name__}")
        obj, chosen = _without_folder(obj, external_data), codec_for(stream_name(file), codec)
        meter.total = chosen.size(obj) if progress else 0
        with scheduled(obj) as ready:
            chosen.write(ready, meter.counting(file))
    elif _is_special(os.fsdecode(file)):
        with open(file, "ab") as stream:
            save(obj, stream, codec, external_data=external_data, progress=progress)
    else:
        refuse_url(file)
        target = anchored(file)
        chosen = codec_for(target, codec_to_keep(obj, target) if codec is None else codec)
        if codec is None and chosen.binary:
            _warn_of_foreign_suffix(target, chosen)
        # Each time that another save gets in first, this one has less to rely on.
        with scheduled(obj) as ready:
            while not _save_path(ready, target, chosen, external_data, meter):
                pass


def _check(obj: Message, choice: Choice) -> None:
    layout_of(type(obj))  # refuses an object that is no message
    if not (choice is None or choice == "keep" or isinstance(choice, bool | ExternalData)):
        raise ValueError(
            f"external_data must be True, False, 'keep' or an ExternalData, got {choice!r}"
        )


def _warn_of_foreign_suffix(path: str, codec: Codec) -> None:
    suffix = os.path.splitext(path)[1].lower()
    if suffix[1:] in _FOREIGN_SUFFIXES and suffix not in codec.suffixes:
        advice = "name a codec if you mean that"
        if suffix == ".safetensors":
            advice = "for weights in that format, give a .onnx file a location with that suffix"
        name = os.path.basename(path)
        warn(f"{name!r} is written as binary ONNX, not as {suffix}; {advice}", UserWarning)


def _is_special(path: str) -> bool:
    """Whether the path is a device or a pipe, which a rename would destroy."""
    is_descriptor = re.fullmatch(r"/dev/std(out|err)|/(dev|proc/\w+)/fd/\d+", path)
    return bool(is_descriptor) or is_irregular(path)


def _without_folder(obj: Message, choice: Choice) -> Message:
    """What to write to bytes or a stream, beside which no data file can be put."""
    if choice is False:
        return placement.with_tensors(obj, placement.inline)
    if choice is None or choice == "keep":
        return obj
    raise EncodeError("external data needs a folder; save to a path instead of bytes or a stream")


def _save_path(obj: Message, target: str, codec: Codec, choice: Choice, meter: Meter) -> bool:
    """One try. False if another save replaced data that this one meant to leave in place."""
    plan = _plan(obj, target, codec, choice)
    result, shards = plan.result(), plan.shards

    def fill_shard(shard: Shard) -> Fill:
        return lambda stream: shard.write(stream, meter)

    def fill_model(suffix: str) -> Fill:
        model = plan.result(suffix) if shards else result
        return lambda stream: _write_model(stream, model, codec, meter)

    replacement = Replacement(target, {shard.path: fill_shard(shard) for shard in shards})
    if shards and not plan.is_outline and (size := binary_size(result)) > wire.MAX_SIZE:
        raise wire.too_large(size)
    if replacement.needs_interim:
        expect_second_writing(result)
    if meter.callback:
        models = codec.size(result) * (2 if replacement.needs_interim else 1)
        meter.total = models + sum(shard.size for shard in shards)
    is_current = plan.is_current if plan.relied_on or plan.unread else None
    with _journal(replacement, lambda: _in_use(target, codec, obj)):
        is_done = replacement.run(fill_model, is_current)
    if is_done:
        meter.finish()
    return is_done


def _journal(
    replacement: Replacement, in_use: Callable[[], Container[str] | None]
) -> contextlib.AbstractContextManager[None]:
    if sys.platform != "win32":
        with contextlib.suppress(ImportError):  # a system without `flock`
            from onnxmodel.files.writing.leftovers import journal_of

            return journal_of(replacement.target, replacement.temporary_names(), in_use)
    return contextlib.nullcontext()


def _in_use(target: str, codec: Codec, obj: Message) -> Container[str] | None:
    """The data files of the model that is at `target` by now, unless that cannot be told."""
    there = OldModel(target, codec, type(obj))
    is_unreadable = there.content is None and os.path.lexists(target)
    return None if is_unreadable else there.references


def _write_model(stream: BinaryIO, model: Message, codec: Codec, meter: Meter) -> None:
    if parts := parts_of(codec, model):
        write_parts(stream, parts, lambda block: meter.advance(len(block)))
    else:
        codec.write(model, meter.counting(stream))


def _plan(obj: Message, target: str, codec: Codec, choice: Choice) -> Placement[Message]:
    tensors = list(walk(obj, Tensor))
    options = choice if isinstance(choice, ExternalData) else ExternalData()
    plan = Placement(obj, tensors, OldModel(target, codec, type(obj)), options)
    if choice is None:
        plan.keep_external()
        refill_safetensors(plan)
    elif choice == "keep":
        plan.keep_references()
    elif choice:
        plan.move_large()
    plan.check_headers()
    plan.name_files()
    # The size is that of the model with its references, so it is known only now.
    if choice is None and not can(codec, Ability.ACTS_AS_OFFICIAL_RUNTIME) and _too_large(plan):
        plan.move_large()
        plan.name_files()
    if (options.location or options.checksum) and not plan.shards:
        reason = f"no tensor of {options.threshold} bytes or more can be moved out"
        warn(f"no data file is written, as {reason}; a lower threshold takes more", UserWarning)
    return plan


def _too_large(plan: Placement[Message]) -> bool:
    # A varint takes at most 2.5 times its entry, so most models are settled without counting.
    if storage.inline_size(plan.tensors) <= wire.MAX_SIZE // 4:
        return False
    return not plan.is_outline and binary_size(plan.result(_ROOM)) > wire.MAX_SIZE
