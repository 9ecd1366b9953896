"""The state of one pass over a message: how deep it is, and what it has already done."""

from __future__ import annotations

from typing import Any

from onnxmodel.codec import wire
from onnxmodel.codec.layout import Layout
from onnxmodel.codec.table import LAYOUTS
from onnxmodel.errors import PlacedError


def identifier(layout: Layout) -> str:
    return layout.name.replace(".", "_")


_SHARED = tuple(identifier(layout) for layout in LAYOUTS.values() if layout.shared)


class Level:
    """One depth of nesting.

    It has a dict of finished work for each shared message. They are kept by depth because
    a result that is valid at one depth may pass the limit at a greater one.
    """

    __slots__ = ("depth", "extents", "inner", "operations", "refusal", "source", *_SHARED)
    AttributeProto: dict[bytes | int, Any]  # by their bytes when reading, by `id` when writing
    TypeProto: dict[bytes | int, Any]

    def __init__(self, source: Any, refusal: type[PlacedError], depth: int = 0) -> None:
        self.source = source
        self.refusal = refusal
        self.depth = depth
        self.inner: Level | None = None
        self.operations: dict[bytes, Any] = {}  # what `short_cuts` has made of the ends of nodes
        self.extents: dict[bytes, Any] = {}  # and of dimensions
        for name in _SHARED:
            setattr(self, name, {})

    def descend(self) -> Level:
        if self.depth == wire.MAX_DEPTH:
            raise self.refusal(wire.TOO_DEEP)
        self.inner = Level(self.source, self.refusal, self.depth + 1)
        return self.inner
