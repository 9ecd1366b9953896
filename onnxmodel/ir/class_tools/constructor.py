"""Constructors, compiled from the fields of a class.

They have the signature that attrs declares, and differ from its constructors in two ways.
They see whether a default was passed, which is how presence is recorded. And they are quick:
an argument that is left out or is plain text costs no call, and the slots are filled with
plain stores, by passing through the class's writable twin.

The source's own names start with an underscore, which attrs strips from every parameter.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import attrs

from onnxmodel.ir.class_tools import convert
from onnxmodel.ir.class_tools.compiling import define, indented
from onnxmodel.ir.class_tools.evolving import evolved
from onnxmodel.ir.class_tools.fields import Slot, defaults, is_ours, normalizer, unfrozen
from onnxmodel.ir.record import NO_FLIPS, Flips, Record, misfit


@functools.cache
def _with(flips: Flips, name: str) -> Flips:
    """Cached, so that objects with the same flips share one set."""
    return flips | {name}


_CONVERT = "{0} = _convert_{0}({0})"
# Tests that spare the call of a converter, for input that is already in its stored form.
_SHORTCUTS: dict[Any, list[str]] = {
    convert.text: ["if {0}.__class__ is not _str or not {0}.isascii(): " + _CONVERT],
    convert.texts: [
        "{0} = _tuple({0}) if {0}.__class__ is _list else _convert_{0}({0})",
        "for _item in {0}:",
        " if _item.__class__ is not _str or not _item.isascii(): " + _CONVERT + "; break",
    ],
}
_SHARED = {
    "_str": str,
    "_tuple": tuple,
    "_list": list,
    "_LEFT_OUT": object(),
    "_NO_FLIPS": NO_FLIPS,
    "_with": _with,
    "_misfit": misfit,
    "_evolved": evolved,
    "_unfrozen": unfrozen,
    # Sets `__class__` past the frozen class's `__setattr__`.
    "_become": vars(object)["__class__"].__set__,
}


def _default(storage: str, default: Any) -> str:
    """The expression for a slot that was not given."""
    if hasattr(default, "factory"):
        return f"_default_{storage}.factory()"
    return "None" if default is attrs.NOTHING else f"_default_{storage}"


def _conversion(cls: type[Record], slot: Slot) -> list[str]:
    """The lines that turn one argument into its stored form. `_at` names it in an error."""
    name = slot.name
    template = _SHORTCUTS.get(slot.converter, [_CONVERT])
    lines = [f"_at = {name!r}", *(line.format(name) for line in template)]
    if slot.default is attrs.NOTHING:
        return lines
    if slot.can_be_blank:
        is_default = f"{name} == _default_{slot.storage}" if slot.default else f"not {name}"
        lines.append(f"if {is_default}: _flips = _with(_flips, {name!r})")
    default = _default(slot.storage, slot.default)
    if not is_ours(cls) and slot.default is not None:  # only ours are known to be in stored form
        default = f"_convert_{name}({default})"
    return [f"if {name} is _LEFT_OUT: {name} = {default}", "else:", *indented(lines)]


def _parameters(slots: list[Slot]) -> str:
    def declare(slot: Slot) -> str:
        return slot.name if slot.default is attrs.NOTHING else f"{slot.name}=_LEFT_OUT"

    keywords = [declare(slot) for slot in slots if slot.kw_only]
    positional = [declare(slot) for slot in slots if not slot.kw_only]
    return ", ".join(["self", *positional, *(["*"] if keywords else []), *keywords])


def _evolve_test(slots: list[Slot]) -> list[str]:
    """The line that hands a call from `attrs.evolve` over to `evolving`."""
    optional = [slot.name for slot in slots if slot.default is not attrs.NOTHING]
    if not optional:
        return []
    marker = "unknown_fields" if "unknown_fields" in optional else optional[-1]
    fields = ", ".join(f"{slot.name!r}: {slot.name}" for slot in slots)
    return [f"if {marker} is not _LEFT_OUT and _evolved(self, {{{fields}}}): return"]


def _last_steps(cls: type[Record]) -> list[str]:
    steps = []
    if cls._settle is not Record._settle:
        steps.append("self._settle(())")
    if cls._has_checks:
        steps.append("self._run_checks()")
    return steps


def compile_init(cls: type[Record]) -> Callable[..., None]:
    """Build `cls.__init__`."""
    slots = list(cls._slots.values())
    scope: dict[str, Any] = {**_SHARED, "_cls": cls, "_Unfrozen": unfrozen(cls)}
    scope |= {f"_convert_{slot.name}": normalizer(cls, slot.name) for slot in slots}
    scope |= {f"_default_{name}": default for name, default in defaults(cls)}
    sources = {name: _default(name, default) for name, default in defaults(cls)}
    sources |= {"_flipped": "_flips"} | {slot.storage: slot.name for slot in slots}
    body = [
        *_evolve_test(slots),
        "_flips = _NO_FLIPS",
        "try:",
        *indented(line for slot in slots for line in _conversion(cls, slot)),
        "except (TypeError, ValueError) as _error:",
        " raise _misfit(_cls, _at, _error) from None",
        "_own = self.__class__",
        "_become(self, _Unfrozen if _own is _cls else _unfrozen(_own))",
        *(f"self.{name} = {source}" for name, source in sources.items()),
        "self.__class__ = _own",
        *_last_steps(cls),
    ]
    return define(f"__init__({_parameters(slots)})", body, scope, cls.__qualname__)
