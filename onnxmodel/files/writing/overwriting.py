"""Keeping a file's format when it is saved over itself, where the suffix does not tell it."""

from __future__ import annotations

import os
import re

from onnxmodel.codec.built_in import BUILT_IN
from onnxmodel.codec.source import JSON_START
from onnxmodel.files.system.descriptor import open_stream
from onnxmodel.files.system.identity import stamp
from onnxmodel.ir.blob import CHUNK, Origin
from onnxmodel.ir.internals import origin_of
from onnxmodel.ir.model import Model
from onnxmodel.ir.record import Message
from onnxmodel.ir.tensor import Tensor
from onnxmodel.ir.traversal import walk

_OVERLAP = 256  # bytes; a mark may lie across two chunks


def codec_to_keep(obj: Message, target: str) -> str | None:
    """The codec that marks `target` as its own, if `obj` was loaded from there."""
    try:
        return _marked_by(target) if _came_from(obj, target) else None
    except OSError:  # nothing is there, or it may be replaced but not read
        return None


def _came_from(obj: Message, target: str) -> bool:
    there, real = stamp(os.stat(target)), os.path.realpath(target)
    if not isinstance(obj, Model | Tensor):
        return True  # the other classes do not remember their file

    def is_target(origin: Origin) -> bool:
        return origin.stamp == there or os.path.realpath(origin.model or os.curdir) == real

    if origin := origin_of(obj):
        return is_target(origin)
    return any(map(is_target, set(filter(None, map(origin_of, walk(obj, Tensor))))))


def _marked_by(path: str) -> str | None:
    with open_stream(path) as stream:
        text = stream.read(_OVERLAP)
        if not re.match(JSON_START, text):
            return None
        # A tool that sorts keys moves the mark away from the start.
        while True:
            for name, entry in BUILT_IN.items():
                if entry.mark and re.search(entry.mark, text):
                    return name
            if not (chunk := stream.read(CHUNK)):
                return None
            text = text[-_OVERLAP:] + chunk
