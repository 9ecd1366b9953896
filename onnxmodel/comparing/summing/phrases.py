"""Values and lists of names as short text."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

from onnxmodel.comparing.wording import contrast
from onnxmodel.ir.attribute import Attribute
from onnxmodel.ir.class_tools.reprs import short_repr
from onnxmodel.ir.data_types import DataType
from onnxmodel.ir.elements import storage
from onnxmodel.ir.graph import Graph, ValueInfo
from onnxmodel.ir.metadata import Entry, OpsetImport
from onnxmodel.ir.tensor import Tensor
from onnxmodel.ir.types import ValueType
from onnxmodel.views import text

_LONGEST = 70  # characters of a name or a value
_MOST_ITEMS = 8  # of a list or a tensor that is written out
_NUMBER = re.compile(r"([0-9]{1,9})")


def sides(a: Any, b: Any) -> tuple[str, str]:
    """Two values that differ, as texts that differ."""
    before, after = _clipped(_value(a)), _clipped(_value(b))
    if before == after:
        before, _, after = contrast(a, b).partition(" != ")
    return before, after


def elements(a: Tensor, b: Tensor) -> tuple[str, str]:
    """The values of two tensors, if they are few enough to be read."""
    if any(x.size > _MOST_ITEMS or storage.value_problem(x) for x in (a, b)):
        return "", ""
    before, after = (_elements(x) for x in (a, b))
    return (before, after) if before != after else ("", "")


def _elements(tensor: Tensor) -> str:
    listed = ", ".join(str(x) for x in tensor.numpy().ravel())
    return _clipped(text.printable(f"[{listed}]" if tensor.shape else listed))


def _value(value: Any) -> str:
    if value is None:
        return "none"
    if isinstance(value, Attribute):
        return f"@{text.name(value.ref_attr_name)}" if value.ref_attr_name else _value(value.value)
    if isinstance(value, Entry):
        return _value(value.value)
    if isinstance(value, OpsetImport):
        return str(value.version)
    if isinstance(value, ValueInfo):
        return text.name(value.name)
    if isinstance(value, ValueType):
        return text.value_type(value)
    if isinstance(value, Tensor):
        return text.tensor_type(value)
    if isinstance(value, Graph):
        return f"graph {text.name(value.name)}"
    if isinstance(value, tuple):
        more = [f"... {len(value):,} in all"] if len(value) > _MOST_ITEMS else []
        return f"[{', '.join([*map(_value, value[:_MOST_ITEMS]), *more])}]"
    if isinstance(value, str):
        return text.quoted(value)
    if isinstance(value, float):
        return text.number(value)
    return str(value) if isinstance(value, int) else text.printable(short_repr(value, 2))


def data_type(number: int) -> str:
    return str(DataType(number) if 0 <= number < 2**31 else number)


def _clipped(words: str) -> str:
    """Cut in the middle, since names tend to start alike."""
    half = _LONGEST // 2
    return words if len(words) <= _LONGEST + 3 else f"{words[:half]}...{words[-half:]}"


def name(given: str) -> str:
    return _clipped(text.name(given))


def family(given: str) -> tuple[str, ...]:
    """What is left of a name without its numbers, which is the same in each layer."""
    return tuple(_NUMBER.split(given)[::2])


def places(names: Sequence[str]) -> str:
    """All the names, as in `layer.{0-5}.bias`, if they differ in one number. Else the first."""
    distinct = list(dict.fromkeys(names))
    if len(distinct) == 1:
        return name(distinct[0])
    if len(set(map(family, distinct))) == 1:
        pieces = [_NUMBER.split(text.name(each)) for each in distinct]
        columns = [list(dict.fromkeys(column)) for column in zip(*pieces, strict=False)]
        varying = [column for column in columns if len(column) > 1]
        if len(varying) == 1 and (numbers := _numbers(varying[0])):
            return _clipped("".join(numbers if len(x) > 1 else x[0] for x in columns))
    return f"{name(distinct[0])} and {len(distinct) - 1:,} more"


def _numbers(written: list[str]) -> str:
    """As `{0-5}` or `{1,4}`, or nothing if that would be long."""
    ordered = sorted(written, key=int)
    first = int(ordered[0])
    if len(ordered) > 2 and ordered == [str(first + i) for i in range(len(ordered))]:
        return f"{{{ordered[0]}-{ordered[-1]}}}"
    listed = ",".join(ordered)
    return f"{{{listed}}}" if len(listed) <= 20 else ""


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"
