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
from onnxmodel_backends.json import parse, render, standard


class JsonCodec(Backend):
    name = "json"

    def _read(self, source: Source, cls: type[Message]) -> Any:
        with paused_collector():
            tree = parse.parse(source.buffer)
            if isinstance(tree, dict) and "format" in tree:  # which no ONNX message has
                from onnxmodel_backends.json.readable import from_document

                return from_document(tree, cls)
            return standard.from_tree(tree, layout_of(cls))

    def _tree(self, obj: Message) -> Any:
        return standard.to_tree(obj, layout_of(type(obj)))

    def _pieces(self, obj: Message) -> Iterable[bytes]:
        with paused_collector():
            text = render.Text(self._tree(obj))
        self._warn(obj)
        return text.chunks()

    def _warn(self, obj: Message) -> None:
        losses.warn_of_losses(obj, self.name, (losses.UNKNOWN, losses.NAN_BITS, losses.NOT_UTF8))

    def size(self, obj: Message) -> int:
        return len(render.Text(self._tree(obj)))
