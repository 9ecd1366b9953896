"""Reprs that stay short however large the object is."""

from __future__ import annotations

import enum
from typing import Any

_ITEMS, _CHARACTERS, _TOTAL = 6, 60, 600


def short_repr(value: Any, depth: int = 3) -> str:
    """Show `value` down to `depth` objects, leaving out defaults and long runs."""
    if hasattr(value, "_slots"):
        return _record(value, depth)
    if isinstance(value, tuple):
        return _tuple(value, depth)
    if isinstance(value, enum.Enum):
        return repr(str(value))
    if isinstance(value, str | bytes) and len(value) > _CHARACTERS:
        return f"{value[:_CHARACTERS]!r}..."
    return repr(value)


def _record(obj: Any, depth: int) -> str:
    if depth == 0:
        return f"{type(obj).__name__}(...)"
    parts = []
    for slot in obj._slots.values():
        value = getattr(obj, slot.storage)
        if value != slot.default:
            parts.append(f"{slot.name}={short_repr(value, depth - 1)}")
    shown = f"{type(obj).__name__}({', '.join(parts)})"
    if len(shown) > _TOTAL and depth > 1:
        return _record(obj, depth - 1)
    return shown


def _tuple(values: tuple[Any, ...], depth: int) -> str:
    if values and hasattr(values[0], "_slots") and (depth == 0 or len(values) > 3):
        return f"<{len(values)} {type(values[0]).__name__}>"
    parts = [short_repr(value, depth) for value in values[:_ITEMS]]
    if len(values) > _ITEMS:
        parts.append(f"... {len(values) - _ITEMS} more")
    return f"({', '.join(parts)}{',' if len(values) == 1 else ''})"
