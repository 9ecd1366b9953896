"""Copying only what an edit changed, so that the result shares the rest."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from onnxmodel.ir.record import R, patch

T = TypeVar("T")


def changed(obj: R, **slots: Any) -> R:
    """`patch`, or `obj` itself if it holds these very values."""
    new = {name: value for name, value in slots.items() if value is not getattr(obj, name)}
    return patch(obj, **new) if new else obj


def shared(old: tuple[T, ...], items: Iterable[T]) -> tuple[T, ...]:
    """The items as a tuple, or `old` itself if it holds these very objects."""
    new = tuple(items)
    return old if len(new) == len(old) and all(map(operator.is_, new, old)) else new


def each(items: tuple[T, ...], fn: Callable[[T], T]) -> tuple[T, ...]:
    """The items passed through `fn`, or `items` itself if it changed none."""
    return shared(items, map(fn, items))
