"""What every class of the model shares: construction, equality, presence and copying.

A class declares its fields with attrs, and everything else follows from that declaration.
Presence is kept as the exceptions to one rule: a field is written exactly when it differs
from its default. `_flipped` names the fields of an object that break the rule.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Collection
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar

import attrs
from attrs import field, frozen

from onnxmodel.ir.class_tools import convert
from onnxmodel.ir.class_tools.compiling import define
from onnxmodel.ir.class_tools.fields import (
    CLASSES,
    Slot,
    defaults,
    is_ours,
    normalizer,
    per_class,
    unfrozen,
)
from onnxmodel.ir.class_tools.reprs import short_repr

R = TypeVar("R", bound="Record")

Flips = frozenset[str | int]
NO_FLIPS: Flips = frozenset()

put = object.__setattr__


@frozen(eq=False, repr=False, getstate_setstate=False)
class Record:
    """The base of the model's classes."""

    _flipped: Flips = field(default=NO_FLIPS, init=False, eq=False)

    if TYPE_CHECKING:
        _slots: ClassVar[dict[str, Slot]]
        _contents: ClassVar[Callable[[Any], Any]]
        _has_checks: ClassVar[bool]

    @classmethod
    def __attrs_init_subclass__(cls) -> None:
        public = [f for f in attrs.fields(cls) if f.init]
        if is_ours(cls):
            CLASSES[cls.__name__] = cls
            # A class's own fields come first, and `unknown_fields` last.
            public.sort(key=lambda f: f.inherited)
        else:
            _admit_subclass(cls)
        cls._slots = {
            f.alias: Slot(f.alias, f.name, f.default, f.converter, f.kw_only) for f in public
        }
        cls._contents = operator.attrgetter(*(f.name for f in public))
        has_validators = any(f.validator for f in attrs.fields(cls))
        cls._has_checks = has_validators or hasattr(cls, "__attrs_post_init__")
        if vars(cls).get("__replace__") is attrs.evolve:  # attrs adds it, for `copy.replace`
            delattr(cls, "__replace__")
        _defer_init(cls)

    def _run_checks(self) -> None:
        """Run what a user's subclass asked attrs to run on each new object."""
        attrs.validate(self)
        if post_init := getattr(self, "__attrs_post_init__", None):
            post_init()

    def _settle(self, given: Collection[str]) -> None:
        """Bring fields that depend on each other into their one form.

        `given` names the fields that `replace` changed, and is empty in a constructor.
        """

    def _key(self) -> Any:
        """What equality and the hash go by. Presence is no part of it."""
        return type(self)._contents(self)

    def __eq__(self, other: object) -> bool:
        if self is other:
            return True
        if not isinstance(other, Record) or type(other) is not type(self):
            return NotImplemented
        return bool(self._key() == other._key())

    def __hash__(self) -> int:
        return hash(self._key())

    def __repr__(self) -> str:
        return short_repr(self)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        # IPython and Hypothesis would otherwise print every slot of an attrs class.
        printer.text(repr(self))

    def __reduce__(self) -> tuple[Any, ...]:
        # By name, so that a pickle still opens after a class gains a field.
        slots = {}
        for name, default in defaults(type(self)):
            value = getattr(self, name)
            if value is not default:
                slots[name] = value
        return restore, (type(self), slots)

    def __replace__(self, /, **changes: Any) -> Self:
        return replace(self, **changes)

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: object) -> Self:
        return self


def _admit_subclass(cls: type[Record]) -> None:
    """Refuse what our constructors would ignore, and make added fields part of equality."""
    if hasattr(cls, "__attrs_pre_init__"):
        raise TypeError(f"{cls.__name__}: __attrs_pre_init__ is not supported; write an __init__")
    for f in attrs.fields(cls):
        if getattr(f.default, "takes_self", False) or isinstance(f.converter, attrs.Converter):
            raise TypeError(
                f"{cls.__name__}.{f.alias}: a factory that takes self, or an attrs.Converter, is "
                "not supported; use a plain function, or __attrs_post_init__"
            )
    inherited = cls._key
    added = [f.name for f in attrs.fields(cls) if f.eq and not f.inherited]
    if added and inherited is not Record._key:
        contents = operator.attrgetter(*added)
        cls._key = lambda self: (inherited(self), contents(self))  # type: ignore[method-assign]


def _defer_init(cls: type[Record]) -> None:
    """Compile the constructor at its first call: a program that only loads needs none."""
    # attrs uses this other name when a subclass has an `__init__` of its own.
    name = "__attrs_init__" if "__attrs_init__" in vars(cls) else "__init__"
    declared = getattr(cls, name)

    @functools.wraps(declared)
    def first_call(self: Record, *args: Any, **kwargs: Any) -> None:
        from onnxmodel.ir.class_tools.constructor import compile_init

        init = functools.wraps(declared)(compile_init(cls))
        setattr(cls, name, init)
        init(self, *args, **kwargs)

    setattr(cls, name, first_call)


@frozen(eq=False, repr=False, getstate_setstate=False)
class Message(Record):
    """The base of every object that a codec can write on its own.

    Objects never change: `replace` gives a changed copy. They compare by content, and can be hashed
    and pickled. A constructor takes each field by its name, turns lists into tuples, and raises
    `TypeError` or `ValueError` for a value that does not fit.

    Attributes:
        unknown_fields: Fields that this version of the IR has no place for, in the
            binary encoding. They are written back, and are part of equality.

    Examples:
        >>> node = om.Node("Relu", ["x"], ["y"])
        >>> isinstance(node, om.Message), node == om.Node("Relu", ("x",), ("y",))
        (True, True)
    """

    unknown_fields: bytes = field(default=b"", converter=convert.binary, kw_only=True)


def restore(cls: type[R], slots: dict[str, Any]) -> R:
    """Make an object from canonical slot values. Pickles name this function."""
    obj = unfrozen(cls)()
    for name, default in defaults(cls):
        setattr(obj, name, slots.get(name, default))
    obj.__class__ = cls
    return obj  # type: ignore[no-any-return]


@per_class
def _copier(cls: type[Record]) -> Callable[[Any], Any]:
    """A function that gives an unfrozen copy of an object. Edits call it for every node."""
    stores = [f"copy.{name} = obj.{name}" for name, _ in defaults(cls)]
    lines = ["copy = Unfrozen()", *stores, "return copy"]
    return define("copy(obj)", lines, {"Unfrozen": unfrozen(cls)}, cls.__qualname__)


def patch(obj: R, **slots: Any) -> R:
    """Copy an object with canonical values in some slots, checking nothing."""
    cls = type(obj)
    copy = _copier(cls)(obj)
    for name, value in slots.items():
        setattr(copy, name, value)
    copy.__class__ = cls
    return copy  # type: ignore[no-any-return]


def clear(obj: R, *names: str) -> R:
    """Copy an object with some fields at their defaults, and left off."""
    slots = {obj._slots[name].storage: obj._slots[name].default for name in names}
    return patch(obj, _flipped=obj._flipped.difference(names), **slots)


def flip(obj: Record, name: str, flipped: bool) -> None:
    """Set one presence exception of an object that nobody else has seen yet."""
    if flipped != (name in obj._flipped):
        put(obj, "_flipped", obj._flipped ^ {name})


def misfit(cls: type, name: str, error: TypeError | ValueError) -> Exception:
    """A converter's complaint, with the class and field in front."""
    kind = TypeError if isinstance(error, TypeError) else ValueError
    return kind(f"{cls.__name__}.{name}: {error}")


def _slot(obj: Record, name: str) -> Slot:
    if not isinstance(obj, Record):
        raise TypeError(f"expected an object of the model, got {type(obj).__name__}")
    if name not in obj._slots:
        known = ", ".join(obj._slots)
        raise TypeError(f"{type(obj).__name__} has no field {name!r}; its fields are {known}")
    return obj._slots[name]


def replace(obj: R, /, **changes: Any) -> R:
    """Return a copy with some fields changed; the rest is shared.

    Args:
        obj: Any object of the model.
        **changes: New values by field name. They are checked and converted as the constructor
            would.

    Returns:
        An object of the same class.

    Raises:
        TypeError: There is no such field, or a value has the wrong type.
        ValueError: A value is out of the field's range.

    Examples:
        >>> node = om.Node("Relu", ["x"], ["y"])
        >>> om.replace(node, op_type="Tanh").op_type, node.op_type
        ('Tanh', 'Relu')
    """
    if not changes:
        return obj
    slots, blank = {}, []
    for name, value in changes.items():
        slot = _slot(obj, name)
        try:
            slots[slot.storage] = value = normalizer(type(obj), name)(value)
        except (TypeError, ValueError) as error:
            raise misfit(type(obj), name, error) from None
        if slot.can_be_blank and value == slot.default:
            blank.append(name)
    # As in a constructor, a default that was passed is written out.
    if blank or obj._flipped:
        slots["_flipped"] = obj._flipped.difference(changes).union(blank)
    copy = patch(obj, **slots)
    copy._settle(changes)
    if copy._has_checks:
        copy._run_checks()
    return copy


def has(obj: Record, name: str) -> bool:
    """Tell whether a field is written out, even if it holds its default.

    A default that was passed to a constructor, or that stood in the file, is written out.
    A repeated field counts when it has items.

    Args:
        obj: Any object of the model.
        name: One of its fields.

    Returns:
        Whether a binary file would hold the field.

    Raises:
        TypeError: There is no such field.

    Examples:
        >>> om.has(om.Node("Relu"), "name"), om.has(om.Node("Relu", name=""), "name")
        (False, True)
    """
    slot = _slot(obj, name)
    value = getattr(obj, slot.storage)
    differs = value is not None if slot.default is None else value != slot.default
    return bool(differs) != (name in obj._flipped)
