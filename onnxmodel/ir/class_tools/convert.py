"""Converters: loose input in, one canonical form out, or an error at once."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Mapping, Set
from typing import Any, SupportsIndex, TypeVar

from onnxmodel.errors import with_article

T = TypeVar("T")


def wrong_type(expected: str, value: object) -> TypeError:
    return TypeError(f"expected {expected}, got {type(value).__name__}")


def to_bytes(value: str) -> bytes:
    """The bytes of a text field, including any that are not UTF-8."""
    return value.encode("utf-8", "surrogateescape")


def from_bytes(value: bytes) -> str:
    """The text of a field; bytes that are not UTF-8 become lone surrogates."""
    return value.decode("utf-8", "surrogateescape")


def text(value: str) -> str:
    if value.__class__ is str and value.isascii():
        return value
    if not isinstance(value, str):
        raise wrong_type("a str", value)
    try:
        # Escaped bytes that spell a character would come back from a file as that character.
        return from_bytes(to_bytes(value))
    except UnicodeEncodeError as error:
        raise ValueError(f"the lone surrogate at index {error.start} has no bytes") from None


def binary(value: bytes | bytearray | memoryview) -> bytes:
    if not isinstance(value, bytes | bytearray | memoryview):
        raise wrong_type("bytes", value)
    return bytes(value)


def integer(value: SupportsIndex, bits: int) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise wrong_type("an int", value)
    number = operator.index(value)
    if not -(1 << bits - 1) <= number < 1 << bits - 1:
        raise ValueError(f"the number does not fit in int{bits}")
    return number


def int32(value: SupportsIndex) -> int:
    return integer(value, 32)


def int64(value: SupportsIndex) -> int:
    if value.__class__ is int and -(2**63) <= value < 2**63:
        return value
    return integer(value, 64)


def items(value: Iterable[Any]) -> tuple[Any, ...]:
    """A tuple, from anything that has an order and is not text."""
    if value.__class__ is list or value.__class__ is tuple:
        return tuple(value)
    if isinstance(value, str | bytes | Set | Mapping) or not isinstance(value, Iterable):
        raise wrong_type("a list or tuple", value)
    return tuple(value)


def texts(value: Iterable[str]) -> tuple[str, ...]:
    result = items(value)
    for item in result:
        if item.__class__ is not str or not item.isascii():
            return tuple(map(text, result))
    return result


def texts_or_bytes(value: Iterable[str | bytes]) -> tuple[str, ...]:
    return tuple(from_bytes(x) if isinstance(x, bytes) else text(x) for x in items(value))


def int64s(value: Iterable[SupportsIndex]) -> tuple[int, ...]:
    return tuple(map(int64, items(value)))


def items_of(cls: type[T], value: Iterable[T]) -> tuple[T, ...]:
    """A tuple of one class.

    Each field wraps this in a function of its own, since that is where type checkers read
    what a constructor takes.
    """
    result = items(value)
    for item in result:
        if item.__class__ is not cls and not issubclass(type(item), cls):
            raise TypeError(f"expected {cls.__name__} items, got {type(item).__name__}")
    return result


def optional(cls: type[T], value: T | None) -> T | None:
    if value is None or isinstance(value, cls):
        return value
    raise wrong_type(f"{with_article(cls.__name__)} or None", value)


def unchanged(value: Any) -> Any:
    """For a field that is checked later, or that is a user's own."""
    return value
