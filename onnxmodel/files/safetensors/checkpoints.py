"""Knowing another program's checkpoint, or another model, so that a save does not destroy it."""

from __future__ import annotations

import contextlib
import os

from onnxmodel.codec.foreign_files import HEAD_SIZE, other_checkpoint
from onnxmodel.codec.source import BINARY_START
from onnxmodel.files.safetensors.header import header_at
from onnxmodel.files.system.descriptor import open_stream
from onnxmodel.files.system.identity import same_entry
from onnxmodel.files.writing.old_model import OldModel
from onnxmodel.ir.model import Model

INDEX_SUFFIX = ".safetensors.index.json"


def checkpoint_at(path: str, old: OldModel) -> str | None:
    """What the file at `path` is, if it holds weights that are not `old`'s to give up."""
    if not os.path.isfile(path):
        return None
    if path.endswith(INDEX_SUFFIX):
        return "the index of a checkpoint"
    real = os.path.realpath(path)
    if header := header_at(path):
        if header.is_ours or not old.lacks_any_of(header, real):
            return None
        return "another program's checkpoint, with tensors that no model at this path uses"
    with contextlib.suppress(OSError), open_stream(path) as stream:
        start = stream.read(HEAD_SIZE)
        if (kind := other_checkpoint(start)) and real not in old.references:
            return kind
        is_stranger = start[:1] == BINARY_START and not same_entry(path, old.path)
        if is_stranger and real not in old.references and _is_model(path, old):
            return "another ONNX model"
    return None


def _is_model(path: str, old: OldModel) -> bool:
    content = OldModel(path, old.codec, Model).content
    return isinstance(content, Model) and content.graph is not None
