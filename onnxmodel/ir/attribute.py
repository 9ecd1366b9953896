"""Attributes.

A file gives an attribute one field for each type of value. Here there is one `value`, and `type`
says what it is. Three things that files do need more than that:

- The value is left off. It then reads as 0, `""` or `()`, and "value" is flipped (see `record`).
- The type is left off, as in the first IR version. It is inferred, and "type" is flipped.
- There are values of several types. Those that `type` does not call for are `stray_values`.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from typing import TYPE_CHECKING, Any, TypeAlias

from attrs import field, frozen

from onnxmodel.ir.class_tools import convert
from onnxmodel.ir.class_tools.fields import unfrozen
from onnxmodel.ir.class_tools.hints import opaque
from onnxmodel.ir.elements import attribute_values as values
from onnxmodel.ir.enums import AttributeType
from onnxmodel.ir.record import NO_FLIPS, Message, Record, flip, put

if TYPE_CHECKING:
    AttributeValue: TypeAlias = Any  # a union would make every use of a value need a cast
else:
    AttributeValue = opaque(
        "float | int | str | Tensor | SparseTensor | Graph | ValueType | tuple | None"
    )

_UNDEFINED = AttributeType.UNDEFINED
_TYPED = frozenset({"value", "type", "stray_values"})
_TENSOR_TYPES = frozenset(kind for kind in AttributeType if "TENSOR" in kind.name)


def _type(value: AttributeType | str | int) -> AttributeType:
    return AttributeType._convert(value)


def _stray_value_tuple(value: Iterable[StrayValue]) -> tuple[StrayValue, ...]:
    return convert.items_of(StrayValue, value)


@frozen(eq=False, repr=False, getstate_setstate=False)
class StrayValue(Record):
    """A value that a file gives an attribute beside the one that its type calls for.

    Only faulty files have these. They are kept so that saving such a file loses nothing.

    Attributes:
        value: The extra value.
        type: Its type, which is not the attribute's.

    Examples:
        >>> axis = om.Attribute("axis", 1, stray_values=[om.StrayValue(0.5, "float")])
        >>> om.loads(om.dumps(axis), type=om.Attribute).stray_values[0].value
        0.5
    """

    value: AttributeValue = field(converter=convert.unchanged)
    type: AttributeType = field(converter=_type)

    def _settle(self, given: Collection[str]) -> None:
        put(self, "value", values.coerce(self.value, self.type))
        if self.value == ():
            raise ValueError("a stray value cannot be an empty list")

    def _key(self) -> Any:
        return self.type, values.comparable(self.value, self.type)


@frozen(eq=False, repr=False, getstate_setstate=False)
class Attribute(Message):
    """A named constant of a node: `Attribute("alpha", 0.1)`.

    Attributes:
        name: The attribute's name.
        value: A `float`, `int`, `str`, `Tensor`, `SparseTensor`, `Graph` or type, or a tuple of one
            of them. Arrays become tensors, and floats are rounded to float32.
        type: Follows from the value unless it is given. An empty list needs it.
        ref_attr_name: In a function, the function's attribute that supplies the value. `value` is
            then `None`.
        doc_string: Free text for people to read.
        stray_values: Values of other types that a faulty file holds as well.

    Examples:
        >>> perm = om.Attribute("perm", [1, 0])
        >>> perm.value, perm.type.name
        ((1, 0), 'INTS')
    """

    name: str = field(default="", converter=convert.text)
    # Checked in `_settle`, once its type is known.
    value: AttributeValue = field(default=None, converter=convert.unchanged)
    type: AttributeType = field(default=_UNDEFINED, converter=_type)
    ref_attr_name: str = field(default="", converter=convert.text, kw_only=True)
    doc_string: str = field(default="", converter=convert.text, kw_only=True)
    stray_values: tuple[StrayValue, ...] = field(
        default=(), converter=_stray_value_tuple, kw_only=True
    )

    def _settle(self, given: Collection[str]) -> None:
        # A new name or doc string leaves the value as it was settled before.
        if given and _TYPED.isdisjoint(given) and "ref_attr_name" not in given:
            return
        if self.type and not _TYPED.isdisjoint(given):
            flip(self, "type", False)
        try:
            self._settle_value(may_retype="value" in given and "type" not in given)
        except (TypeError, ValueError) as error:
            raise error.__class__(f"attribute {self.name!r}: {error}") from None
        if self.stray_values:
            self._settle_strays()

    def _settle_value(self, may_retype: bool) -> None:
        # A flipped value only stands in for one that was left off.
        value = None if "value" in self._flipped else self.value
        kind = self.type
        if value is not None and kind:
            try:
                value = values.coerce(value, kind)
            except TypeError:
                if not may_retype:
                    raise
                kind = _UNDEFINED
        if value is not None and not kind:
            kind, value = values.infer(value)
            flip(self, "type", False)
        # A file cannot tell an empty list from no list.
        left_off = value is None or (value.__class__ is tuple and not value)
        if left_off:
            value = None if self.ref_attr_name else values.BLANKS.get(kind)
        flip(self, "value", left_off and value is not None)
        put(self, "value", value)
        put(self, "type", kind)

    def _settle_strays(self) -> None:
        kinds = [self.type, *(stray.type for stray in self.stray_values)]
        if len(set(kinds)) < len(kinds):
            raise ValueError(f"attribute {self.name!r} has two values of one type")
        put(self, "stray_values", tuple(sorted(self.stray_values, key=lambda stray: stray.type)))
        if not self.type and len(self.stray_values) == 1:
            flip(self, "type", True)  # a reader would take a lone value's type for the attribute's

    def _telling_value(self) -> Any:
        """The value, unless it is a default that a writer put beside a reference."""
        return None if self.ref_attr_name and values.is_blank(self.value, self.type) else self.value

    def _telling_strays(self) -> tuple[StrayValue, ...]:
        """The stray values, but for defaults that were merely written out."""
        return tuple(s for s in self.stray_values if not values.is_blank(s.value, s.type))

    def _key(self) -> Any:
        value = values.comparable(self._telling_value(), self.type)
        strays = self.stray_values and self._telling_strays()
        return (
            self.name,
            self.type,
            value,
            self.ref_attr_name,
            self.doc_string,
            strays,
            self.unknown_fields,
        )

    def _outline(self) -> object:
        """What stands for it in the hash of a graph or a function, which reads no tensor."""
        if self.type not in _TENSOR_TYPES:
            return self._key()
        held = self.value if isinstance(self.value, tuple) else (self.value,)
        return self.name, tuple(tensor.shape for tensor in held if tensor is not None)


_Unfrozen = unfrozen(Attribute)
_LISTS = list, tuple


def plain_attribute(name: str, value: Any, kind: AttributeType) -> Attribute:
    """An attribute with no other field, from values that are in their stored form."""
    made = _Unfrozen()
    made.name, made.value, made.type = name, value, kind
    made.ref_attr_name = made.doc_string = ""
    made.stray_values, made.unknown_fields, made._flipped = (), b"", NO_FLIPS
    made.__class__ = Attribute
    return made  # type: ignore[no-any-return]


def inferred_attribute(name: str, given: Any) -> Attribute:
    """`Attribute(name, given)`, made quickly for the usual case."""
    try:
        stored_name = name if name.__class__ is str and name.isascii() else convert.text(name)
        kind, value = values.infer(given)
    except (TypeError, ValueError):
        if given is None:
            raise TypeError(f"attribute {name!r} is None; leave it out instead") from None
        return Attribute(name, given)  # which says what is wrong
    return plain_attribute(stored_name, value, kind)


def attributes(value: Mapping[str, Any] | Iterable[Attribute]) -> tuple[Attribute, ...]:
    """The converter of a field of attributes. It also takes a dict from names to values."""
    # Asking an abstract class is slow, so the usual classes are asked first.
    if isinstance(value, dict) or (not isinstance(value, _LISTS) and isinstance(value, Mapping)):
        return tuple(map(inferred_attribute, value, value.values()))
    return convert.items_of(Attribute, value)
