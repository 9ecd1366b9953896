"""The `readable` codec: lossless JSON in the shape of the object model. See docs/formats.md."""

from __future__ import annotations

import re
from typing import Any

from onnxmodel.codec import wire
from onnxmodel.codec.layout import under_step
from onnxmodel.codec.size import binary_size
from onnxmodel.codec.source import Source
from onnxmodel.codec.table import layout_of
from onnxmodel.collector import paused_collector
from onnxmodel.errors import DecodeError, EncodeError
from onnxmodel.ir.model import Model
from onnxmodel.ir.record import Message, patch
from onnxmodel.ir.tensor import Tensor
from onnxmodel.ir.traversal import transform
from onnxmodel_backends.json import JsonCodec, parse, scalars
from onnxmodel_backends.json.readable import schema
from onnxmodel_backends.json.readable.forms import FORMAT, VERSION
from onnxmodel_backends.json.readable.records import converter


class ReadableCodec(JsonCodec):
    name = "readable"

    def _read(self, source: Source, cls: type[Message]) -> Any:
        with paused_collector():
            return from_document(parse.parse(source.buffer), cls)

    def _tree(self, obj: Message) -> Any:
        root = layout_of(type(obj)).cls
        _check_limits(obj)
        head = {"format": FORMAT} | ({} if root is Model else {"class": root.__name__})
        return head | converter.unstructure(obj, root)

    def _warn(self, obj: Message) -> None:
        """Nothing is lost."""

    def schema(self) -> dict[str, Any]:
        """The format's JSON Schema."""
        return schema.document()


def _check_limits(obj: Message) -> None:
    """Apply the binary format's rules on nesting and unknown fields."""
    try:
        binary_size(transform(obj, Tensor, lambda t: patch(t, omitted=None) if t.omitted else t))
    except RecursionError:
        raise EncodeError(wire.TOO_DEEP) from None


def _check_version(found: Any) -> None:
    match = isinstance(found, str) and re.fullmatch(r"onnxmodel/([1-9]\d{0,8})", found)
    if not match:
        raise under_step(scalars.unexpected(f'"{FORMAT}"', found), "format")
    if int(match[1]) > VERSION:
        reason = (
            f"this file is version {match[1]} of the readable format, which is newer than {VERSION}"
        )
        raise DecodeError(f"{reason}; upgrade onnxmodel to read it", "format")


def from_document(tree: Any, cls: type[Message]) -> Any:
    document, root = scalars.read_object(tree), layout_of(cls).cls
    if "format" not in document:
        raise DecodeError(
            f'the key "format": "{FORMAT}" is missing; for standard JSON use the json codec'
        )
    _check_version(document.pop("format"))
    if (found := document.pop("class", "Model")) != root.__name__ and found != "Model":
        raise under_step(scalars.unexpected(f'"{root.__name__}"', found), "class")
    try:
        obj = converter.structure(document, root)
        _check_limits(obj)
    except RecursionError:
        raise DecodeError(wire.TOO_DEEP) from None
    except EncodeError as error:
        raise DecodeError(error.reason, error.path) from None
    return obj
