"""The ONNX binary format in Python, leaving weights where they are.

Its speed comes from loops that are generated from the field table: `reader`, `short_cuts` and
`writer` hold the tricks, each with its reason.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from onnxmodel.codec.base import Backend, Parts
from onnxmodel.codec.size import binary_size
from onnxmodel.codec.source import Source
from onnxmodel.codec.table import layout_of
from onnxmodel.ir.record import Message
from onnxmodel_backends.pure import reader, writer


class PureCodec(Backend):
    name = "pure"
    binary = True

    def _read(self, source: Source, cls: type[Message]) -> Any:
        return reader.read(source, layout_of(cls))

    def _pieces(self, obj: Message) -> Iterable[bytes | memoryview]:
        return writer.encoded(obj, layout_of(type(obj))).chunks()

    def _parts(self, obj: Message) -> Parts:
        whole = writer.encoded(obj, layout_of(type(obj)))
        return Parts(whole.flat(), whole.size)

    def size(self, obj: Message) -> int:
        return binary_size(obj)
