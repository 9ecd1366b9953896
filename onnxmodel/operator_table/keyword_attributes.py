"""A Python function's keyword-only parameters as attributes, for operators and local functions."""

from __future__ import annotations

import inspect
import typing
from collections.abc import Callable
from typing import Any, NamedTuple

from onnxmodel.errors import BuildError
from onnxmodel.ir.attribute import Attribute
from onnxmodel.ir.elements.attribute_values import PLURAL
from onnxmodel.ir.enums import AttributeType
from onnxmodel.ir.tensor import Tensor

_ANNOTATIONS = {
    float: AttributeType.FLOAT,
    int: AttributeType.INT,
    bool: AttributeType.INT,
    str: AttributeType.STRING,
    Tensor: AttributeType.TENSOR,
}


class KeywordAttributes(NamedTuple):
    """One whose default is `None` is neither required nor among the defaults."""

    kinds: dict[str, AttributeType]
    required: tuple[str, ...]
    defaults: dict[str, Attribute]


def _plain_attribute(name: str, value: Any, kind: AttributeType | None) -> Attribute:
    try:
        return Attribute(name, value, kind) if kind else Attribute(name, value)
    except (TypeError, ValueError) as error:
        raise BuildError(str(error)) from None


def keyword_attributes(
    fn: Callable[..., Any],
    make: Callable[[str, Any, AttributeType | None], Attribute] = _plain_attribute,
) -> KeywordAttributes:
    """`make` turns a default into an attribute."""
    keywords = [p for p in inspect.signature(fn).parameters.values() if p.kind is p.KEYWORD_ONLY]
    given = {p.name: p.default for p in keywords if p.default is not p.empty}
    kinds = {}
    for parameter in keywords:
        name, kind = parameter.name, _annotated_type(fn, parameter.annotation)
        if name in ("name", "outputs"):
            raise BuildError(f"an attribute cannot be called {name!r}, which is the node's")
        if kind is None and given.get(name) is None:
            raise BuildError(f"annotate the attribute {name!r}, as in float or list[int]")
        kinds[name] = kind or make(name, given[name], None).type
    defaults = {key: make(key, x, kinds[key]) for key, x in given.items() if x is not None}
    return KeywordAttributes(kinds, tuple(key for key in kinds if key not in given), defaults)


def _annotated_type(fn: Callable[..., Any], hint: Any) -> AttributeType | None:
    if isinstance(hint, str):
        hint = eval(hint, getattr(fn, "__globals__", {}))  # a postponed annotation
    parts = typing.get_args(hint)
    if type(None) in parts:  # as in `int | None`
        return _annotated_type(fn, next(part for part in parts if part is not type(None)))
    if parts and parts[0] in _ANNOTATIONS:  # as in `list[int]`
        return PLURAL[_ANNOTATIONS[parts[0]]]
    return _ANNOTATIONS.get(hint)
