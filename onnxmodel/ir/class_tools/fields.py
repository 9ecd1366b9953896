"""What a class's attrs declaration says of its fields, worked out once for each class."""

from __future__ import annotations

import functools
import typing
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import attrs

from onnxmodel.ir.class_tools import convert
from onnxmodel.ir.class_tools.hints import Opaque

if TYPE_CHECKING:
    from onnxmodel.ir.record import Record

R = TypeVar("R", bound="Record")
F = TypeVar("F", bound=Callable[..., Any])

CLASSES: dict[str, type[Record]] = {}
"""The classes of the model by name. Annotations are resolved against it."""


def per_class(fn: F) -> F:
    """`functools.cache`, keeping the signature: mypy takes our classes for unhashable."""
    return typing.cast(F, functools.cache(fn))


class Slot(NamedTuple):
    """One public field of a class."""

    name: str
    storage: str  # the attribute that holds it, as `_raw_data` does for `raw_data`
    default: Any
    converter: Callable[[Any], Any] | None
    kw_only: bool

    @property
    def can_be_blank(self) -> bool:
        """Whether writing the default out differs from leaving it off."""
        return isinstance(self.default, str | int)


def is_ours(cls: type) -> bool:
    """Whether it is a class of the model, and not a user's subclass of one."""
    return cls.__module__.startswith("onnxmodel.ir.")


@per_class
def our_base(cls: type[R]) -> type[R]:
    """The class of the model that `cls` is, or that a user derived it from."""
    return next(base for base in cls.__mro__ if is_ours(base))


@per_class
def defaults(cls: type[Record]) -> tuple[tuple[str, Any], ...]:
    """Every slot of a class, private ones too, with its default."""
    return tuple((f.name, f.default) for f in attrs.fields(cls))


@per_class
def hints(cls: type[Record]) -> dict[str, Any]:
    """The resolved annotation of each public field."""
    try:
        resolved = typing.get_type_hints(cls, localns=CLASSES)
    except NameError:  # a user's subclass may name what only a type checker can see
        resolved = typing.get_type_hints(our_base(cls), localns=CLASSES)
    return {slot.name: _declared(resolved.get(slot.storage, Any)) for slot in cls._slots.values()}


def _declared(hint: Any) -> Any:
    if isinstance(hint, type) and issubclass(hint, Opaque):
        return eval(hint.declared, dict(CLASSES))
    return hint


def _leaves(hint: Any) -> Iterator[Any]:
    for part in typing.get_args(hint):
        yield from _leaves(part)
    yield hint


@per_class
def held(cls: type[Record], name: str) -> tuple[type[Record], ...]:
    """The classes of the model that a field can hold."""
    classes = CLASSES.values()
    return tuple(dict.fromkeys(leaf for leaf in _leaves(hints(cls)[name]) if leaf in classes))


@per_class
def normalizer(cls: type[Record], name: str) -> Callable[[Any], Any]:
    """The function that checks a field's input and gives its stored form."""
    converter = cls._slots[name].converter
    if not is_ours(cls):
        base = our_base(cls)
        if name not in base._slots:
            return converter or convert.unchanged
        # Codecs rely on the stored form, whatever a subclass that declares the field again does.
        ours = normalizer(base, name)
        if converter in (None, ours):
            return ours
        return lambda value: ours(converter(value))
    # A field with no converter holds one object of the model, or `None`.
    return converter or functools.partial(convert.optional, *held(cls, name))


@per_class
def unfrozen(cls: type[Record]) -> Any:
    """A writable twin of `cls` with no constructor, for input that is already canonical.

    Fill every slot of `unfrozen(cls)()`, then assign `cls` to its `__class__`. Plain stores
    are several times faster than going around a frozen class's `__setattr__`.
    """
    plain = {name: getattr(object, name) for name in ("__init__", "__setattr__", "__delattr__")}
    return type(f"{cls.__name__}Unfrozen", (cls,), {"__slots__": (), **plain})
