"""JSON with no protobuf: the standard form that `onnx` uses, and our own `readable` one."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from onnxmodel.codec import losses
from onnxmodel.codec.base import Backend
from onnxmodel.codec.source import Source
from onnxmodel.codec.table import layout_of
from onnxmodel.collector import paused_collector
from onnxmodel.ir.record import Message
from onnxmodel_backends.json import parse, standard_reader
from onnxmodel_backends.json.standard_writer import StandardText


class JsonCodec(Backend):
    name = "json"

    def _read(self, source: Source, cls: type[Message]) -> Any:
        with paused_collector():
            tree = parse.parse(source.buffer)
            if isinstance(tree, dict) and "format" in tree:  # which no ONNX message has
                from onnxmodel_backends.json.readable import from_document

                return from_document(tree, cls)
            return standard_reader.from_tree(tree, layout_of(cls))

    def _pieces(self, obj: Message) -> Iterable[bytes]:
        with paused_collector():
            text = StandardText(obj, layout_of(type(obj)))
        if text.may_have_lost:
            lost = losses.UNKNOWN, losses.NAN_BITS, losses.NOT_UTF8
            losses.warn_of_losses(obj, self.name, lost)
        return text.chunks()

    def size(self, obj: Message) -> int:
        return len(StandardText(obj, layout_of(type(obj))))
