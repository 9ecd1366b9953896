"""Key-value entries and opset imports: pairs that a dict can stand for."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from attrs import field, frozen

from onnxmodel.ir.class_tools import convert
from onnxmodel.ir.class_tools.hints import NumberPair, TextPair
from onnxmodel.ir.record import Message


@frozen(eq=False, repr=False, getstate_setstate=False)
class Entry(Message, TextPair):
    """A key and its value. It unpacks as a pair, so `dict(model.metadata_props)` works.

    Attributes:
        key: What the entry is about.
        value: Its text.

    Examples:
        >>> dict(om.Model(metadata_props=[om.Entry("author", "Ada")]).metadata_props)
        {'author': 'Ada'}
    """

    key: str = field(default="", converter=convert.text)
    value: str = field(default="", converter=convert.text)

    def __iter__(self) -> Iterator[Any]:
        return iter((self.key, self.value))


@frozen(eq=False, repr=False, getstate_setstate=False)
class OpsetImport(Message, NumberPair):
    """A domain and its version. It unpacks as a pair, so `dict(model.opset_imports)` works.

    Attributes:
        domain: A family of operators. The standard one is `""` or `"ai.onnx"`.
        version: The version of that family, which ONNX calls its opset.

    Examples:
        >>> dict([om.OpsetImport("", 21), om.OpsetImport("ai.onnx.ml", 3)])
        {'': 21, 'ai.onnx.ml': 3}
    """

    domain: str = field(default="", converter=convert.text)
    version: int = field(default=0, converter=convert.int64)

    def __iter__(self) -> Iterator[Any]:
        return iter((self.domain, self.version))


def canonical_domain(domain: str) -> str:
    """The standard domain has two spellings; this gives the empty one."""
    return "" if domain == "ai.onnx" else domain


def entries(value: Mapping[str, str] | Iterable[Entry]) -> tuple[Entry, ...]:
    if isinstance(value, Mapping):
        return tuple(Entry(*pair) for pair in value.items())
    return convert.items_of(Entry, value)


def opset_imports(value: Mapping[str, int] | Iterable[OpsetImport]) -> tuple[OpsetImport, ...]:
    if isinstance(value, Mapping):
        return tuple(OpsetImport(*pair) for pair in value.items())
    return convert.items_of(OpsetImport, value)
