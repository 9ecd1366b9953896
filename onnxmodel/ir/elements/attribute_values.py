"""Python values as attribute values: finding their type, and giving them their one form."""

from __future__ import annotations

import numbers
from collections.abc import Callable, Iterable, Mapping, Set
from typing import Any

from onnxmodel.errors import with_article
from onnxmodel.ir.class_tools import convert
from onnxmodel.ir.class_tools.fields import CLASSES
from onnxmodel.ir.elements import floats
from onnxmodel.ir.enums import AttributeType as Kind
from onnxmodel.ir.tensor import Tensor

PLURAL = {
    Kind.FLOAT: Kind.FLOATS,
    Kind.INT: Kind.INTS,
    Kind.STRING: Kind.STRINGS,
    Kind.TENSOR: Kind.TENSORS,
    Kind.GRAPH: Kind.GRAPHS,
    Kind.SPARSE_TENSOR: Kind.SPARSE_TENSORS,
    Kind.TYPE_PROTO: Kind.TYPE_PROTOS,
}
SINGULAR = {many: one for one, many in PLURAL.items()}
PLAIN_KINDS = frozenset({Kind.FLOAT, Kind.INT, Kind.STRING, Kind.FLOATS, Kind.INTS, Kind.STRINGS})
"""The types whose values are numbers or text, and not objects of the model."""
CLASS_NAMES = {
    Kind.TENSOR: "Tensor",
    Kind.GRAPH: "Graph",
    Kind.SPARSE_TENSOR: "SparseTensor",
    Kind.TYPE_PROTO: "ValueType",
}
BLANKS: dict[Kind, Any] = {Kind.FLOAT: 0.0, Kind.INT: 0, Kind.STRING: ""}
"""What a value reads as when a writer left it off."""
BLANKS |= dict.fromkeys(SINGULAR, ())
PLAIN_CLASSES: dict[type, Kind] = {
    float: Kind.FLOAT,
    int: Kind.INT,
    bool: Kind.INT,
    str: Kind.STRING,
}

_USUAL: dict[type, tuple[Kind, Callable[[Any], Any]]] = {
    float: (Kind.FLOAT, floats.round32),
    int: (Kind.INT, convert.int64),
    str: (Kind.STRING, convert.text),
}


def _is_array(value: Any) -> bool:
    has_values = hasattr(value, "__array__") or hasattr(value, "__dlpack__")
    return has_values and not hasattr(value, "_slots") and not _is_scalar(value)


def _is_scalar(value: Any) -> bool:
    """Whether it is a numpy scalar, which unlike an array of rank 0 has no length method."""
    return hasattr(value, "dtype") and hasattr(value, "item") and not hasattr(value, "__len__")


def _kind_of_one(value: Any) -> Kind | None:
    if kind := PLAIN_CLASSES.get(type(value)):
        return kind
    if isinstance(value, str | bytes):
        return Kind.STRING
    if _is_scalar(value):
        return PLAIN_CLASSES.get(type(value.item()))
    if isinstance(value, numbers.Real):
        return Kind.INT if isinstance(value, numbers.Integral) else Kind.FLOAT
    for kind, name in CLASS_NAMES.items():
        if isinstance(value, CLASSES[name]):
            return kind
    return Kind.TENSOR if _is_array(value) else None


def _listed(value: Any) -> tuple[Any, ...]:
    if isinstance(value, Set | Mapping) or not isinstance(value, Iterable):
        raise convert.wrong_type("a number, text, an array, a graph, a type or a list", value)
    return tuple(value)


def infer(value: Any) -> tuple[Kind, Any]:
    """The type that a value implies, and the value in that type's form."""
    # The first two cases are short cuts, for what nearly every node has.
    if usual := _USUAL.get(value.__class__):
        return usual[0], usual[1](value)
    if value.__class__ is list and set(map(type, value)) == {int}:
        return Kind.INTS, convert.int64s(value)
    if kind := _kind_of_one(value):
        return kind, _ONE[kind](value)
    values = _listed(value)
    if not values:
        raise ValueError("an empty list has no type; give one, as in Attribute(name, [], 'ints')")
    one_of_each_class = {type(item): item for item in values}.values()
    kinds = set(map(_kind_of_one, one_of_each_class))
    if kinds == {Kind.FLOAT, Kind.INT}:
        kinds = {Kind.FLOAT}
    kind = kinds.pop() if len(kinds) == 1 else None
    if kind is None:
        found = ", ".join(sorted({type(item).__name__ for item in values}))
        raise TypeError(f"expected a list of one kind of value, got {found}")
    return PLURAL[kind], coerce(values, PLURAL[kind])


def coerce(value: Any, kind: Kind) -> Any:
    """The value in the form of the given type."""
    if kind in _ONE:
        return _ONE[kind](value)
    if kind not in SINGULAR:
        raise TypeError("an attribute of undefined type has no value")
    if _is_array(value) and kind in PLAIN_KINDS:
        value = value.tolist()
    values = convert.items(value)
    if kind is Kind.FLOATS and set(map(type, values)) == {float}:
        # Rounds them all to float32 at once.
        return floats.unpack(floats.pack(values))
    return tuple(map(_ONE[SINGULAR[kind]], values))


def _float(value: Any) -> float:
    if value.__class__ is not float and _kind_of_one(value) not in (Kind.FLOAT, Kind.INT):
        raise convert.wrong_type("a float", value)
    try:
        return floats.round32(float(value))
    except OverflowError:
        raise ValueError("the number is too large for a float") from None


def _int(value: Any) -> int:
    if value.__class__ is not int and _kind_of_one(value) is not Kind.INT:
        raise convert.wrong_type("an int", value)
    return convert.int64(int(value))


def _string(value: Any) -> str:
    return convert.from_bytes(value) if isinstance(value, bytes) else convert.text(value)


def _message(name: str) -> Callable[[Any], Any]:
    def converter(value: Any) -> Any:
        if isinstance(value, CLASSES[name]):
            return value
        if name == "Tensor" and (_is_array(value) or _is_scalar(value)):
            return Tensor.from_numpy(value)
        raise convert.wrong_type(with_article(name), value)

    return converter


_ONE: dict[Kind, Callable[[Any], Any]] = {Kind.FLOAT: _float, Kind.INT: _int, Kind.STRING: _string}
_ONE |= {kind: _message(name) for kind, name in CLASS_NAMES.items()}


def comparable(value: Any, kind: Kind) -> Any:
    """A stand-in for the value in which floats compare by their bits."""
    if value is None or (kind is not Kind.FLOAT and kind is not Kind.FLOATS):
        return value
    if kind is Kind.FLOAT:
        # `==` is wrong only for the two zeros and for NaNs, so the rest are spared being packed.
        return value if value and value == value else floats.pack((value,))
    return floats.pack(value)


def is_blank(value: Any, kind: Kind) -> bool:
    """Whether leaving the value off would read the same."""
    return kind in BLANKS and bool(comparable(value, kind) == comparable(BLANKS[kind], kind))
