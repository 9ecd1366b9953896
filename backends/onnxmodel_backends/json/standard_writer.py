"""Objects as protobuf's JSON mapping, by one generated function for each message.

Each goes from the object straight to its text, with no tree between. An attribute or type that
is one shared object is written once. What the format cannot hold is noticed on the way, so the
model is searched for it only if there is any.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from json.encoder import encode_basestring as quote
from typing import Any

from onnxmodel.codec.generated import DEPTH_CHECK, Generated, for_items, if_present, item_name
from onnxmodel.codec.layout import STRUCT_CODES, Field, Layout, Scalar
from onnxmodel.codec.losses import ESCAPED_BYTE
from onnxmodel.codec.table import LAYOUTS
from onnxmodel.ir.blob import Blob
from onnxmodel.ir.class_tools.convert import to_bytes
from onnxmodel.ir.elements import storage
from onnxmodel_backends.json import scalars
from onnxmodel_backends.json.render import Text, base64

_FEW = 128  # floats; for so few a plain loop beats numpy's fixed costs


class StandardText(Text):
    """The text of an object.

    Attributes:
        may_have_lost: Whether it had unknown fields, a NaN, or text that is not UTF-8.
        done: The text of each shared object, by its id, depth and indentation.
    """

    def __init__(self, obj: Any, layout: Layout) -> None:
        super().__init__()
        self.may_have_lost = False
        self.done: dict[tuple[int, int, str], tuple[str, Any]] = {}
        body, escapes = _WRITERS[layout](obj, 0, "\n", self), 0
        if not body.isascii():
            body, escapes = ESCAPED_BYTE.subn(_spelled_out, body)
        self.may_have_lost |= escapes > 0 or '"NaN"' in body
        self.body = body
        self.done.clear()

    def data(self, blob: Blob) -> str:
        encoded = base64(blob)
        return self.hole(encoded) if isinstance(encoded, Blob) else f'"{encoded}"'


def _spelled_out(stray: re.Match[str]) -> str:
    # Spelling stray bytes out keeps different names different, so the graph still works.
    return rf"\\x{to_bytes(stray[0]).hex()}"


def _number(value: float | str) -> str:
    return f'"{value}"' if isinstance(value, str) else repr(value)


def _floats(values: Sequence[float]) -> str:
    # The sum is small only if no value is a NaN, infinite or near the largest float32.
    if len(values) > _FEW and sum(map(abs, values)) < 1e38:
        from onnxmodel_backends.json import float_lists  # which imports numpy

        return repr(float_lists.shortest(values))
    return f"[{', '.join(map(_SPELLINGS[Scalar.FLOAT], values))}]"


_SPELLINGS: dict[Scalar, Callable[[Any], str]] = {
    Scalar.STRING: quote,
    Scalar.BYTES: lambda data: f'"{base64(data)}"',
    Scalar.INT32: "%d".__mod__,
    Scalar.INT64: '"%d"'.__mod__,
    Scalar.UINT64: '"%d"'.__mod__,
    Scalar.FLOAT: lambda value: _number(scalars.write_float(value)),
    Scalar.DOUBLE: lambda value: _number(scalars.write_double(value)),
    Scalar.ENUM: lambda code: f'"{code.name}"',
}


def _helpers(layout: Layout) -> dict[str, Any]:
    helpers: dict[str, Any] = {"entries": storage.entries, "floats": _floats}
    for field in layout.fields:
        spell = _text_as_bytes if field.holds is str else _SPELLINGS.get(field.type)
        helpers[f"spell{field.number}"] = spell
    return helpers


def _text_as_bytes(text: str) -> str:
    return f'"{base64(to_bytes(text))}"'


def _source(layout: Layout) -> list[str]:
    """`newline` starts the line of the closing brace, and `inner` that of a key."""
    lines = [DEPTH_CHECK, *layout.lower_source(), "if unknown: text.may_have_lost = True"]
    lines += ["out = []", "inner = newline + '  '"]
    for field in layout.fields:
        steps, value = _message(field) if field.is_message else ([], _scalar(field))
        lines += if_present(field, [*steps, f"out.append(f'''\"{field.wire_name}\": {value}''')"])
    whole = "f'''{{{inner}{(',' + inner).join(out)}{newline}}}'''"
    return [*lines, f"return {whole} if out else '{{}}'"]


def _scalar(field: Field) -> str:
    """The field's value, as a part of an f-string."""
    value, spell = field.variable, f"spell{field.number}"
    if field.holds is Blob:
        return f"{{text.data({value})}}"
    if not field.repeated:
        return f"{{{spell}({value})}}"
    if field.packed:
        value = f"entries({value}, {STRUCT_CODES[field.type]!r})"
    if field.type is Scalar.FLOAT:
        return f"{{floats({value})}}"
    return f"[{{', '.join(map({spell}, {value}))}}]"


def _message(field: Field) -> tuple[list[str], str]:
    """The lines that write the inner messages, and then the value as `_scalar` gives it."""
    if not field.repeated:
        return for_items(field, _child(field, "inner")), "{x}"
    steps = ["items = []", "deeper = inner + '  '"]
    steps += for_items(field, [*_child(field, "deeper"), "items.append(x)"])
    return steps, "[{deeper}{(',' + deeper).join(items)}{inner}]"


def _child(field: Field, newline: str) -> list[str]:
    item = item_name(field)
    call = f"spelled{field.number}({item}, depth + 1, {newline}, text)"
    if not LAYOUTS[field.type].shared:
        return [f"x = {call}"]
    # The entry keeps the object alive, so that its id cannot pass to another.
    return [
        f"key = id({item}), depth, {newline}",
        "x = text.done.get(key)",
        f"if x is None: x = text.done[key] = {call}, {item}",
        "x = x[0]",
    ]


_WRITERS = Generated("spelled", "obj, depth, newline, text", _source, _helpers)
