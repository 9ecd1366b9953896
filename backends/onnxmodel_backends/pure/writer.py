"""The encoder: one function for each message, generated from the table on first use.

The tricks, and why:

- A message without large data is encoded straight to `bytes`, so nothing is sized twice.
- One with large data becomes a `Rope`, which knows its length but holds only references.
  Weights then go from where they are to the stream, and are never all in memory.
- A tag and a length are looked up together, ready made.
- An attribute or type that is one shared object is encoded once.
- A node or value info is first offered to `short_cuts`.
"""

from __future__ import annotations

import struct
from collections.abc import Iterator
from typing import Any

from onnxmodel.codec import wire
from onnxmodel.codec.generated import Generated, for_items, if_present, item_name
from onnxmodel.codec.layout import FIXED32, STRUCT_CODES, VARINT, Field, Layout, Lookup
from onnxmodel.codec.table import LAYOUTS
from onnxmodel.collector import paused_collector
from onnxmodel.errors import EncodeError
from onnxmodel.ir.blob import Blob
from onnxmodel.ir.class_tools.compiling import indented
from onnxmodel.ir.class_tools.convert import to_bytes
from onnxmodel.ir.elements import floats
from onnxmodel_backends.pure import packed
from onnxmodel_backends.pure.level import Level, identifier
from onnxmodel_backends.pure.short_cuts import writing

_SMALL = 1024  # bytes; data below this is cheaper to copy than to refer to
_pack_float = struct.Struct("<f").pack


class Rope:
    """An encoded message in parts: `bytes`, blobs, long runs of varints, and other ropes."""

    def __init__(self, parts: list[Any]) -> None:
        self.parts = parts
        self.size = sum(map(len, parts))

    def __len__(self) -> int:
        return self.size

    def flat(self) -> Iterator[bytes | Blob]:
        """The blobs, and the bytes between them."""
        leaves: list[Any] = []
        run: list[bytes] = []
        self._gather(leaves, run)
        for leaf in [*leaves, b"".join(run)]:
            if isinstance(leaf, packed.Varints):
                yield from leaf.chunks()
            else:
                yield leaf

    def _gather(self, leaves: list[Any], run: list[bytes]) -> None:
        for part in self.parts:
            if part.__class__ is bytes:
                run.append(part)
            elif part.__class__ is Rope:
                part._gather(leaves, run)
            else:
                leaves += b"".join(run), part
                run.clear()

    def chunks(self) -> Iterator[bytes | memoryview]:
        for part in self.flat():
            yield from part.chunks() if isinstance(part, Blob) else [part]


def encoded(obj: Any, layout: Layout) -> Rope:
    with paused_collector():
        whole = Rope([_WRITERS[layout](obj, Level(None, EncodeError))])
    if len(whole) > wire.MAX_SIZE:
        raise wire.too_large(len(whole))
    return whole


def _data(blob: Blob) -> bytes | Blob:
    # A lazy tensor waits for its turn, however small it is.
    return bytes(blob) if blob.size < _SMALL and not blob.is_lazy else blob


def _floats(tag: bytes, values: tuple[float, ...]) -> bytes:
    data = floats.pack(values)
    return tag + tag.join([data[at : at + 4] for at in range(0, len(data), 4)])


def _float(tag: bytes, value: float) -> bytes:
    return tag + (_pack_float(value) if value == value else floats.pack([value]))


def _heads(tag: bytes) -> Lookup:
    """The bytes of this tag and of a varint after it, by that varint's number."""
    return Lookup(lambda number: tag + wire.varint(number), 1024)


def _helpers(layout: Layout) -> dict[str, Any]:
    heads = {f"head{field.number}": _heads(wire.varint(field.tag)) for field in layout.fields}
    cuts = {f"plain{field.number}": writing.BY_MESSAGE.get(field.type) for field in layout.fields}
    return {
        **heads,
        **cuts,
        "Rope": Rope,
        "to_bytes": to_bytes,
        "data": _data,
        "floats": _floats,
        "one_float": _float,
        "varints": packed.write_varints,
        "tagged_varints": packed.tagged_varints,
    }


def _source(layout: Layout) -> list[str]:
    return [
        *layout.lower_source(),
        "out = []",
        *(line for field in layout.fields for line in if_present(field, _field(field))),
        "if unknown: out.append(check_unknown(unknown, layout, level.depth))",
        # Only `bytes` can be joined, so a part that stands for large data shows itself here.
        "try: return b''.join(out)",
        "except TypeError: return Rope(out)",
    ]


def _field(field: Field) -> list[str]:
    name = field.variable
    if field.wire_type == FIXED32 and not field.packed:
        write = "floats" if field.repeated else "one_float"
        return [f"out.append({write}({wire.varint(field.tag)!r}, {name}))"]
    lines = for_items(field, _item(field))
    if field.wire_type == VARINT and field.repeated and not field.packed:
        in_bulk = f"out.append(tagged_varints({field.tag}, {name}))"
        return [f"if len({name}) > {_SMALL}: {in_bulk}", "else:", *indented(lines)]
    return lines


def _item(field: Field) -> list[str]:
    head, item = f"head{field.number}", item_name(field)
    if field.is_message:
        lines = _child(field, item)
    elif field.wire_type == VARINT and field.packed:
        lines = [f"x = varints({item}, {STRUCT_CODES[field.type]!r})"]
    elif field.wire_type == VARINT:
        return [f"out.append({head}[{item}])"]
    elif field.is_text:
        lines = [f"try: x = {item}.encode()", f"except UnicodeEncodeError: x = to_bytes({item})"]
    else:
        lines = [f"x = data({item})" if field.packed or field.holds is Blob else f"x = {item}"]
    return [*lines, f"out.append({head}[len(x)])", "out.append(x)"]


def _child(field: Field, item: str) -> list[str]:
    child = LAYOUTS[field.type]
    call = f"write{field.number}({item}, level.inner or level.descend())"
    if field.type in writing.BY_MESSAGE:
        return [f"x = plain{field.number}({item}, level.inner or level.descend()) or {call}"]
    if not child.shared:
        return [f"x = {call}"]
    # The entry keeps the object alive, so that its id cannot pass to another.
    done = f"level.{identifier(child)}"
    return [
        f"x = {done}.get(id({item}))",
        f"if x is None: x = {done}[id({item})] = {call}, {item}",
        "x = x[0]",
    ]


_WRITERS = Generated("write", "obj, level", _source, _helpers)
