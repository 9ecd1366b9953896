"""Objects from protobuf's JSON mapping, which is what `onnx` reads and writes."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable
from typing import Any

from onnxmodel.codec import wire
from onnxmodel.codec.layout import RANGES, STRUCT_CODES, Field, Layout, Scalar, under_part
from onnxmodel.codec.table import LAYOUTS
from onnxmodel.errors import DecodeError
from onnxmodel.ir.blob import Blob, MemoryBlob
from onnxmodel.ir.class_tools.convert import from_bytes
from onnxmodel.ir.elements import storage
from onnxmodel_backends.json import scalars

Reader = Callable[[Any], Any]


def from_tree(tree: Any, layout: Layout, depth: int = 0) -> Any:
    if depth > wire.MAX_DEPTH:
        raise DecodeError(wire.TOO_DEEP)
    keys = _readers(layout)
    values: list[Any] = [None] * len(layout.fields)
    chosen = ""
    for key, value in scalars.read_object(tree).items():
        if key not in keys:
            raise scalars.unknown_key(key, layout.name, (f.wire_name for f in layout.fields))
        place, field, read = keys[key]
        if key != field.wire_name and field.wire_name in tree:
            raise DecodeError(f"the key {field.wire_name!r} is given twice, once as {key!r}")
        if value is None:
            continue
        if field.oneof:
            if chosen:
                raise DecodeError(f"only one of {chosen!r} and {key!r} may be given")
            chosen = key
        values[place] = _read_field(value, field, read, depth + 1)
    return layout.lift(*values, b"")


def _read_field(value: Any, field: Field, read: Reader | None, depth: int) -> Any:
    done: list[Any] | None = None
    try:
        if not field.repeated:
            return read(value) if read else from_tree(value, LAYOUTS[field.type], depth)
        items, done = scalars.read_list(value), []
        for item in items:
            done.append(read(item) if read else from_tree(item, LAYOUTS[field.type], depth))
    except DecodeError as error:
        raise under_part(error, field.step(None if done is None else len(done))) from None
    return storage.numbers(done, STRUCT_CODES[field.type]) if field.packed else done


def _read_code(value: Any, field: Field) -> int:
    names = field.codes.__members__ if field.codes else {}
    if isinstance(value, str) and value in names:
        return int(names[value])
    if isinstance(value, str) and not value.lstrip("-").isdigit():
        raise scalars.unexpected(f"a number or one of {', '.join(names)}", value)
    code = scalars.read_int(value, *RANGES[Scalar.INT32])
    if field.type is Scalar.ENUM and code not in names.values():
        raise scalars.unexpected(f"one of {', '.join(names)}", value)
    return code


def _reader(field: Field) -> Reader | None:
    """The function that reads one item of a field; `None` for a message."""
    if field.codes:
        return functools.partial(_read_code, field=field)
    if field.holds is str:
        return lambda value: from_bytes(scalars.read_bytes(value))
    if field.holds is Blob:
        return lambda value: MemoryBlob(scalars.read_bytes(value))
    if limits := RANGES.get(field.type):
        return lambda value: scalars.read_int(value, *limits, rounds=True)
    return {
        Scalar.STRING: scalars.read_text,
        Scalar.BYTES: scalars.read_bytes,
        Scalar.FLOAT: scalars.read_float,
        Scalar.DOUBLE: scalars.read_double,
    }.get(field.type)


@functools.cache
def _readers(layout: Layout) -> dict[str, tuple[int, Field, Reader | None]]:
    """Each field under both of its spellings."""
    return {
        key: (place, field, _reader(field))
        for place, field in enumerate(layout.fields)
        for key in (field.wire_name, re.sub("_(.)", lambda m: m[1].upper(), field.wire_name))
    }
