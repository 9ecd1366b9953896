"""The `readable` codec: lossless JSON in the shape of the object model. See docs/formats.md."""

from __future__ import annotations

import copy
import re
from collections.abc import Iterable
from typing import Any

from onnxmodel.codec import wire
from onnxmodel.codec.base import Codec
from onnxmodel.codec.layout import under_part
from onnxmodel.codec.source import Source
from onnxmodel.codec.table import ROOTS, layout_of
from onnxmodel.collector import paused_collector
from onnxmodel.errors import DecodeError, EncodeError, with_article
from onnxmodel.ir.attribute import Attribute, StrayValue
from onnxmodel.ir.model import Model
from onnxmodel.ir.record import Message, Record
from onnxmodel.ir.tensor import Omitted
from onnxmodel_backends.json import JsonCodec, parse, render, scalars
from onnxmodel_backends.json.readable import plain, reader, schema, strict_schema, writer
from onnxmodel_backends.json.readable.complete import filling, thinning, words
from onnxmodel_backends.json.readable.complete import schema as complete_schema
from onnxmodel_backends.json.readable.forms import FORMAT, SCHEMA_KEY, VERSION

_PARTS = (StrayValue, Omitted)  # classes that are no message of ONNX
_BASES = (Record, Message)


class ReadableCodec(JsonCodec):
    name = "readable"
    _is_complete = False

    def complete(self) -> ReadableCodec:
        """A codec that writes the complete form. Either codec reads both forms."""
        other = copy.copy(self)
        other._is_complete = True
        return other

    def _read(self, source: Source, cls: type[Message]) -> Any:
        with paused_collector():
            return from_document(parse.parse(source.buffer), cls)

    def _pieces(self, obj: Message) -> Iterable[bytes]:
        return _text(obj, self._is_complete).chunks()

    def size(self, obj: Message) -> int:
        return len(_text(obj, self._is_complete))

    def to_dict(self, obj: Record) -> Any:
        with paused_collector():
            return plain.as_plain(_document(obj, self._is_complete))

    def from_dict(self, tree: object, cls: type[Record]) -> Any:
        with paused_collector():
            try:
                document = scalars.read_object(plain.as_parsed(tree))
            except RecursionError:
                raise DecodeError(wire.TOO_DEEP) from None
            named = _named_class(document) if cls in _BASES else cls
            is_complete = thinning.is_complete(document, _root(named))
            document.setdefault("format", words.FORMAT if is_complete else FORMAT)
            obj = from_document(document, named)
        if not isinstance(obj, cls):
            raise DecodeError(
                f"expected {with_article(cls.__name__)}, found {with_article(type(obj).__name__)}"
            )
        return obj

    def schema(self, *, strict: bool = False) -> dict[str, Any]:
        """The JSON Schema of what is read, or with `strict` of what is written."""
        if self._is_complete:
            return complete_schema.document()
        return strict_schema.document() if strict else schema.document()


def _check_version(found: Any) -> None:
    match = isinstance(found, str) and re.fullmatch(r"onnxmodel/([1-9]\d{0,8})", found)
    if not match:
        raise under_part(scalars.unexpected(f'"{FORMAT}"', found), "format")
    if int(match[1]) > VERSION:
        reason = (
            f"this file is version {match[1]} of the readable format, which is newer than {VERSION}"
        )
        raise DecodeError(f"{reason}; upgrade onnxmodel to read it", "format")


def _root(cls: type[Record]) -> type[Record]:
    """The class that a document of `cls` names."""
    return cls if cls in _PARTS else layout_of(cls).cls


def _check_limits(obj: Record) -> None:
    if isinstance(obj, StrayValue):
        obj = Attribute("", obj.value, obj.type)
    if isinstance(obj, Message):
        Codec.check_limits(obj)


def _document(obj: Record, is_complete: bool) -> dict[str, Any]:
    root = _root(type(obj))
    _check_limits(obj)
    head = {"format": FORMAT} | ({} if root is Model else {"class": root.__name__})
    fields: dict[str, Any] = writer.converter.unstructure(obj, root)
    if is_complete:
        head["format"], fields = words.FORMAT, filling.filled(fields, root)
    return head | fields


def _text(obj: Message, is_complete: bool) -> render.Text:
    layout_of(type(obj))  # only a message makes a file
    with paused_collector():
        return render.text_of(_document(obj, is_complete))


def _named_class(document: dict[str, Any]) -> type[Record]:
    name = document.get("class", "Model")
    for cls in (*ROOTS, *_PARTS):
        if cls.__name__ == name:
            return cls
    raise under_part(scalars.unexpected("the name of a class", name), "class")


def from_document(tree: Any, cls: type[Record]) -> Any:
    document, root = scalars.read_object(tree), _root(cls)
    if "format" not in document:
        raise DecodeError(
            f'the key "format": "{FORMAT}" is missing; for standard JSON use the json codec'
        )
    if (format := document.pop("format")) != words.FORMAT:
        _check_version(format)
    scalars.within(SCHEMA_KEY, scalars.read_text, document.pop(SCHEMA_KEY, ""))
    if (found := document.pop("class", "Model")) != root.__name__ and found != "Model":
        raise under_part(scalars.unexpected(f'"{root.__name__}"', found), "class")
    try:
        if format == words.FORMAT:
            document = thinning.thinned(document, root)
        obj = reader.converter.structure(document, root)
        _check_limits(obj)
    except RecursionError:
        raise DecodeError(wire.TOO_DEEP) from None
    except EncodeError as error:
        raise DecodeError(error.reason, error.path) from None
    return obj
