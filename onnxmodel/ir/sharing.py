"""Copying only what an edit changed, so that the result shares the rest."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from onnxmodel.ir.record import R, patch


def changed(obj: R, **slots: Any) -> R:
    """`patch`, or `obj` itself if it holds these very values."""
    new = {name: value for name, value in slots.items() if value is not getattr(obj, name)}
    return patch(obj, **new) if new else obj


def each(items: tuple[Any, ...], fn: Callable[[Any], Any]) -> tuple[Any, ...]:
    """The items passed through `fn`, or `items` itself if it changed none."""
    new = tuple(map(fn, items))
    return items if all(a is b for a, b in zip(new, items, strict=True)) else new
