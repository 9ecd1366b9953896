"""Constructors, compiled from the fields of a class.

They have the signature that attrs declares, and differ from its constructors in two ways.
They see whether a default was passed, which is how presence is recorded. And they are quick:
an argument that is left out or is plain text costs no call, and the slots are filled with
plain stores, by passing through the class's writable twin.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import attrs

from onnxmodel.collector import untracker
from onnxmodel.ir import convert
from onnxmodel.ir.record import NO_FLIPS, Flips, Record, Slot, defaults, draft, misfit, normalizer


@functools.cache
def _with(flips: Flips, name: str) -> Flips:
    return flips | {name}


# Tests that spare the call of a converter, for input that is already in its stored form.
_SHORTCUTS: dict[Any, list[str]] = {
    convert.text: ["if {0}.__class__ is not str or not {0}.isascii(): {0} = convert_{0}({0})"],
    convert.texts: [
        "{0} = tuple({0}) if {0}.__class__ is list else convert_{0}({0})",
        "for item in {0}:",
        " if item.__class__ is not str or not item.isascii(): {0} = convert_{0}({0}); break",
    ],
}


def _conversion(slot: Slot) -> list[str]:
    name = slot.name
    template = _SHORTCUTS.get(slot.converter, ["{0} = convert_{0}({0})"])
    lines = [f"at = {name!r}", *(line.format(name) for line in template)]
    if slot.default is attrs.NOTHING:
        return lines
    if slot.can_be_blank:
        lines.append(f"if not {name}: flips = with_flip(flips, {name!r})")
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
    scope |= {"misfit": misfit, "cls": cls, "untrack": untracker()}
    scope |= {f"convert_{slot.name}": normalizer(cls, slot.name) for slot in slots}
    scope |= {f"default_{slot.name}": slot.default for slot in slots}
    scope |= {"become": vars(object)["__class__"].__set__, "Draft": draft(cls), "draft": draft}
    sources = {"_flipped": "flips"} | {slot.storage: slot.name for slot in slots}
    lines = [
        f"def __init__({_parameters(slots)}):",
        " flips = NO_FLIPS",
        " try:",
        *(f"  {line}" for slot in slots for line in _conversion(slot)),
        " except (TypeError, ValueError) as error:",
        "  raise misfit(cls, at, error) from None",
        " own = self.__class__",
        " become(self, Draft if own is cls else draft(own))",
        *(f" self.{name} = {sources.get(name)}" for name, _ in defaults(cls)),
        " self.__class__ = own",
        " if own is cls: untrack(self)",  # a user's subclass may have state that can change
        " self._settle(())" if cls._settle is not Record._settle else "",
    ]
    exec(compile("\n".join(lines), f"<{cls.__name__} constructor>", "exec"), scope)
    init: Callable[..., None] = scope["__init__"]
    return init
