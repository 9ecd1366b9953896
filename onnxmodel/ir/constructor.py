"""Constructors, compiled from the fields of a class.

They have the signature that attrs declares, and differ from its constructors in two ways:
they see whether a default was passed, which is how presence is recorded, and they run no
converter for an argument that was left out.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import attrs

from onnxmodel.ir.record import NO_FLIPS, Flips, Record, Slot, defaults, misfit, normalizer


@functools.cache
def _with(flips: Flips, name: str) -> Flips:
    return flips | {name}


def _conversion(slot: Slot) -> list[str]:
    name = slot.name
    lines = [f"at = {name!r}", f"{name} = convert_{name}({name})"]
    if slot.default is attrs.NOTHING:
        return lines
    if slot.can_be_blank:
        lines.append(f"if {name} == default_{name}: flips = with_flip(flips, {name!r})")
    return [f"if {name} is LEFT_OUT: {name} = default_{name}", "else:", *(f" {x}" for x in lines)]


def _parameters(slots: list[Slot]) -> str:
    def declare(slot: Slot) -> str:
        return slot.name if slot.default is attrs.NOTHING else f"{slot.name}=LEFT_OUT"

    keywords = [declare(slot) for slot in slots if slot.kw_only]
    positional = [declare(slot) for slot in slots if not slot.kw_only]
    return ", ".join(["self", *positional, *(["*"] if keywords else []), *keywords])


def compile_init(cls: type[Record]) -> Callable[..., None]:
    """Build `cls.__init__`."""
    slots = list(cls._slots.values())
    scope: dict[str, Any] = {"LEFT_OUT": object(), "NO_FLIPS": NO_FLIPS, "with_flip": _with}
    scope |= {"misfit": misfit, "cls": cls}
    scope |= {f"convert_{slot.name}": normalizer(cls, slot.name) for slot in slots}
    scope |= {f"default_{slot.name}": slot.default for slot in slots}
    scope |= {f"set_{name}": getattr(cls, name).__set__ for name, _ in defaults(cls)}
    sources = {"_flipped": "flips"} | {slot.storage: slot.name for slot in slots}
    lines = [
        f"def __init__({_parameters(slots)}):",
        " flips = NO_FLIPS",
        " try:",
        *(f"  {line}" for slot in slots for line in _conversion(slot)),
        " except (TypeError, ValueError) as error:",
        "  raise misfit(cls, at, error) from None",
        *(f" set_{name}(self, {sources.get(name)})" for name, _ in defaults(cls)),
        " self._settle(())" if cls._settle is not Record._settle else "",
    ]
    exec(compile("\n".join(lines), f"<{cls.__name__} constructor>", "exec"), scope)
    init: Callable[..., None] = scope["__init__"]
    return init
