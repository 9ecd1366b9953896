"""The decoder: one flat loop for each message, generated from the table on first use.

The tricks, and why:

- Most tags and lengths are one byte, so both are read inline; a call costs more than a field.
  So are a length of two bytes, and a tag from 128 to 255, which is its own first byte.
- Weights become blobs of the source, so the time does not depend on their size.
- Small attributes, types and dimensions repeat, so each distinct one is decoded once and
  the frozen result is shared.
- ONNX does not pack an attribute's numbers, and a tree ensemble has millions. Once a list has
  proved long, the rest of it is read in bulk.
- After each node or value info, `short_cuts` reads on for as long as it can.
- Objects are filled slot by slot (`Layout.lift_source`), since the input needs no conversion.
- A string's length is not checked: a slice cannot overrun, and the loop then ends past its
  message, which is checked once.
- Nothing tracks the path. An error gathers it on the way up.

In the generated code `p` is the position, `e` the end of the field, and `n` the varint after
the tag. Anything rare is a call to `unusual`.
"""

from __future__ import annotations

from typing import Any

from onnxmodel.codec import wire
from onnxmodel.codec.generated import Generated
from onnxmodel.codec.layout import DELIMITED, STRUCT_CODES, VARINT, Field, Layout, Scalar
from onnxmodel.codec.source import Source
from onnxmodel.codec.table import LAYOUTS
from onnxmodel.collector import paused_collector
from onnxmodel.errors import DecodeError
from onnxmodel.ir.blob import Blob
from onnxmodel.ir.class_tools.compiling import indented
from onnxmodel.ir.class_tools.convert import from_bytes
from onnxmodel.ir.elements import floats
from onnxmodel.ir.tensor import Tensor
from onnxmodel_backends.pure import packed, short_cuts, unusual
from onnxmodel_backends.pure.level import Level, identifier

_SHARE_BELOW = 256  # bytes

# Reads a field's header. The four branches are: a tag and a varint of one byte each; a varint of
# two bytes; a tag of two bytes, whose second is 1; and anything else. `not tag & 5` holds for the
# two wire types in which a varint follows the tag.
_LOOP = """\
while p < end:
 start = p
 tag = buf[p]
 n = buf[p + 1]
 if tag | n < 128: p += 2
 elif tag < 128 and not tag & 5 and (e := buf[p + 2]) < 128:
  n += (e << 7) - 128
  p += 3
 elif tag > 127 and n == 1 and not tag & 5 and (n := buf[p + 2]) < 128: p += 3
 else:
  tag, n, p = read_header(buf, p)"""


def read(source: Source, layout: Layout) -> Any:
    source.may_have_external = False
    with paused_collector():
        return _READERS[layout](source.buffer, 0, len(source.buffer), Level(source, DecodeError))


def _helpers(layout: Layout) -> dict[str, Any]:
    scope: dict[str, Any] = {"unusual": unusual, "DecodeError": DecodeError}
    scope |= {"read_header": wire.read_header, "signed": wire.signed, "skip": wire.skip}
    scope |= {"from_bytes": from_bytes, "unpack": floats.unpack, "packed": packed}
    for field in layout.fields:
        if field.type in short_cuts.BY_MESSAGE:
            scope[f"more{field.number}"] = short_cuts.BY_MESSAGE[field.type]
        if field.type is Scalar.ENUM:
            scope[f"known{field.number}"] = frozenset(map(int, field.codes or ()))
    return scope


def _source(layout: Layout) -> list[str]:
    loop = _LOOP.splitlines()
    keyword = "if"
    for field in layout.by_frequency:
        for tag in sorted(field.tags, key=lambda tag: tag != field.tag):
            loop += [f" {keyword} tag == {tag}:", *indented(_branch(layout, field, tag), 2)]
            keyword = "elif"
    loop += [" else:", *indented(_UNKNOWN, 2), "if p != end: raise IndexError"]
    loop += [line for field in layout.fields for line in _finish(field)]
    repeats = ", ".join(f"{f.number}: {f.variable}" for f in layout.fields if f.repeated)
    return [
        " = ".join([*(field.variable for field in layout.fields), "None"]),
        "unknown = b''",
        "try:",
        *indented(loop),
        "except (DecodeError, IndexError) as error:",
        f" raise unusual.placed(error, layout, buf, start, {{{repeats}}}) from None",
        "if unknown: unknown = bytes(unknown)",
        *_result(layout),
    ]


def _result(layout: Layout) -> list[str]:
    *lines, last = layout.lift_source()
    return [*lines, "return level.source.tensor(obj)" if layout.cls is Tensor else last]


_UNKNOWN = [
    "p = skip(buf, start, end, level.depth)",
    "if not unknown: unknown = bytearray()",
    "unknown += buf[start:p]",
]
_BOUNDED = ["e = p + n", "if e > end: raise IndexError"]


def _store(field: Field, value: str) -> list[str]:
    name = field.variable
    if not field.repeated:
        return [f"{name} = {value}"]
    return [f"if {name} is None: {name} = [{value}]", f"else: {name}.append({value})"]


def _branch(layout: Layout, field: Field, tag: int) -> list[str]:
    """The lines that read one field, whose header has been read."""
    if field.is_message:
        lines = _message(field)
    elif field.wire_type == DELIMITED:
        lines = _string(field)
    elif tag & 7 == DELIMITED:
        lines = _run(field)
    else:
        lines = _number(field)
    if field.oneof:
        lines += [_discard(rival) for rival in layout.fields if rival.oneof and rival is not field]
    if field.wire_name == "data_location":
        lines.append("if n: level.source.may_have_external = True")
    return lines


def _discard(rival: Field) -> str:
    """The line that drops an earlier field of a oneof. The last wins, but all must be valid."""
    name = rival.variable
    if not rival.is_message:
        return f"if {name} is not None: {name} = None"
    check = f"unusual.merged(read{rival.number}, buf, {name}, level)"
    return f"if {name} is not None: {check}; {name} = None"


def _string(field: Field) -> list[str]:
    if field.holds is Blob:
        return [*_BOUNDED, *_store(field, "unusual.blob(buf, p, e, level)"), "p = e"]
    if not field.is_text:
        return [*_BOUNDED, *_store(field, "buf[p:e]"), "p = e"]
    return [
        "e = p + n",
        "try: x = buf[p:e].decode()",
        "except UnicodeDecodeError: x = from_bytes(buf[p:e])",
        *_store(field, "x"),
        "p = e",
    ]


def _number(field: Field) -> list[str]:
    if field.wire_type != VARINT:
        # `read_header` leaves `p` one byte into a value of fixed width.
        width = 4 if field.type is Scalar.FLOAT else 8
        value = "buf[p - 1:e]" if field.repeated else "unpack(buf[p - 1:e])[0]"
        return [f"e = p + {width - 1}", _BOUNDED[1], *_store(field, value), "p = e", *_bulk(field)]
    if field.packed:
        return _store(field, f"packed.fixed_width(n, {STRUCT_CODES[field.type]!r})")
    bits = 64 if field.type is Scalar.INT64 else 32
    lines = [f"if n > {2**29}: n = signed(n, {bits})"]
    if field.type is Scalar.ENUM:  # a closed enum: other values are unknown fields
        known = f"if n in known{field.number}: {field.variable} = n"
        return [*lines, known, "else:", *indented(_UNKNOWN)]
    return [*lines, *_store(field, "n"), *_bulk(field)]


def _bulk(field: Field) -> list[str]:
    """The line that, at every 256th item of a list, reads the rest of it in bulk."""
    if not field.repeated or field.packed:
        return []
    call = f"unusual.rest_of_list({field.variable}, buf, p, end, {field.tag})"
    return [f"if not len({field.variable}) & 255: p = {call}"]


def _run(field: Field) -> list[str]:
    """A packed run. Integers of a plain list become ints; the rest stays as bytes."""
    name, code = field.variable, STRUCT_CODES[field.type]
    if field.wire_type == VARINT and not field.packed:
        lines = [f"if {name} is None: {name} = []", f"{name} += unusual.integers(buf, p, e)"]
    else:
        lines = [f"x = unusual.entries(buf, p, e, {code!r}, level)", *_store(field, "x")]
    return [*_BOUNDED, *lines, "p = e"]


def _message(field: Field) -> list[str]:
    name = field.variable
    if field.repeated:
        lines = [*_bounded(field), *_child(field), *_store(field, "x")]
        if field.type in short_cuts.BY_MESSAGE:
            return [
                *lines,
                f"p = more{field.number}({name}, buf, e, end, {field.tag}, level.inner)",
            ]
        return [*lines, "p = e"]
    # A message given twice is merged, so only note where it is until all parts are known.
    note = [f"if {name} is None: {name} = [start, p, e]", f"else: {name} += p, e"]
    return [*_bounded(field), *note, "p = e"]


def _bounded(field: Field) -> list[str]:
    return ["e = p + n", f"if e > end: unusual.cut_short(read{field.number}, buf, p, end, level)"]


def _child(field: Field) -> list[str]:
    """The lines that decode the message between `p` and `e` into `x`."""
    child = LAYOUTS[field.type]
    call = f"read{field.number}(buf, p, e, level.inner or level.descend())"
    if not child.shared:
        return [f"x = {call}"]
    return [
        f"if e - p < {_SHARE_BELOW}:",
        " key = buf[p:e]",
        f" x = level.{identifier(child)}.get(key)",
        f" if x is None: x = level.{identifier(child)}[key] = {call}",
        f"else: x = {call}",
    ]


def _finish(field: Field) -> list[str]:
    """The lines that complete a field once the whole message has been read."""
    name = field.variable
    if field.packed:
        return [f"if {name}: {name} = unusual.joined({name})"]
    if field.repeated and field.type is Scalar.FLOAT:
        return [f"if {name}: {name} = unpack(b''.join(map(bytes, {name})))"]
    if field.repeated or not field.is_message:
        return []
    return [
        f"if {name}:",
        f" if len({name}) > 3:",
        f"  start = {name}[0]",
        f"  {name} = unusual.merged(read{field.number}, buf, {name}, level)",
        " else:",
        f"  start, p, e = {name}",
        *indented(_child(field), 2),
        f"  {name} = x",
    ]


_READERS = Generated("read", "buf, p, end, level", _source, _helpers)
