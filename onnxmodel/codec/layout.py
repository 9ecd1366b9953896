"""The vocabulary of the field table, and the step between a message's fields and an object.

`lift` makes an object from one value for each field, in order of field number, and then the
unknown fields. `lower` gives those values back. An absent field is `None` (or, if repeated,
empty), and a packed field is a `Blob` of fixed-width entries. Backends only ever see these
values, so none of them knows how the classes differ from the messages.
"""

from __future__ import annotations

import enum
import functools
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from onnxmodel.errors import PlacedError, join_path
from onnxmodel.ir.class_tools.compiling import define
from onnxmodel.ir.class_tools.fields import defaults, unfrozen
from onnxmodel.ir.internals import FLIPS_SLOT, slots_of
from onnxmodel.ir.record import Flips, Record

E = TypeVar("E", bound=PlacedError)


class Scalar(enum.Enum):
    """A field's type when it is not a message. The value is its protobuf type number."""

    DOUBLE = 1
    FLOAT = 2
    INT64 = 3
    UINT64 = 4
    INT32 = 5
    STRING = 9
    BYTES = 12
    ENUM = 14


VARINT, FIXED64, DELIMITED, START_GROUP, END_GROUP, FIXED32 = range(6)
_WIRE_TYPES = {Scalar.DOUBLE: FIXED64, Scalar.FLOAT: FIXED32}
_WIRE_TYPES |= dict.fromkeys((Scalar.INT64, Scalar.UINT64, Scalar.INT32, Scalar.ENUM), VARINT)
STRUCT_CODES = {
    Scalar.DOUBLE: "d",
    Scalar.FLOAT: "f",
    Scalar.INT64: "q",
    Scalar.UINT64: "Q",
    Scalar.INT32: "i",
}
RANGES = {
    Scalar.INT32: (-(2**31), 2**31 - 1),
    Scalar.INT64: (-(2**63), 2**63 - 1),
    Scalar.UINT64: (0, 2**64 - 1),
}


class Field(NamedTuple):
    """One field of a message."""

    number: int
    wire_name: str
    type: Any  # a Scalar, or the name of a message
    name: str  # in the class, and so in paths; empty where the class has no such level
    repeated: bool = False
    packed: bool = False
    oneof: bool = False  # no message has more than one such group
    codes: type[enum.IntEnum] | None = None
    holds: type | None = None  # what the class makes of BYTES: str or Blob

    @property
    def is_message(self) -> bool:
        return isinstance(self.type, str)

    @property
    def is_text(self) -> bool:
        return self.type is Scalar.STRING or self.holds is str

    @property
    def wire_type(self) -> int:
        """The wire type of one item."""
        return _WIRE_TYPES.get(self.type, DELIMITED)

    @property
    def tag(self) -> int:
        """The tag that the official runtime writes."""
        return self.number << 3 | (DELIMITED if self.packed else self.wire_type)

    @property
    def tags(self) -> set[int]:
        """The tags that it reads: a repeated number may come packed or not."""
        item = self.number << 3 | self.wire_type
        return {item, self.number << 3 | DELIMITED} if self.repeated else {item}

    @property
    def variable(self) -> str:
        """The name of the field's value in generated code."""
        return f"v{self.number}"

    def step(self, index: int | None = None) -> str:
        """This field's part of a path."""
        return f"{self.name}[{index}]" if self.repeated and index is not None else self.name


def under_part(error: E, step: str) -> E:
    """Put a step in front of an error's path. Good input pays nothing for paths built this way."""
    error.path = join_path(step, error.path)
    return error


def one(number: int, wire_name: str, type: Any, name: str | None = None, **rest: Any) -> Field:
    return Field(number, wire_name, type, wire_name if name is None else name, **rest)


def many(number: int, wire_name: str, type: Any, name: str | None = None, **rest: Any) -> Field:
    return one(number, wire_name, type, name, repeated=True, **rest)


class Lookup(dict[Any, Any]):
    """A dict that computes what it lacks, and remembers a bounded amount of it."""

    def __init__(self, compute: Callable[[Any], Any], limit: int = 4096) -> None:
        self.compute = compute
        self.limit = limit

    def __missing__(self, key: Any) -> Any:
        value = self.compute(key)
        if len(self) < self.limit:
            self[key] = value
        return value


class Layout:
    """One message of the ONNX schema, and the class that stands for it.

    `adapter` holds a hand-written `lift` and `lower`, for a class that is shaped differently
    from its message. `shared` marks messages that a model repeats many times over.
    """

    def __init__(
        self,
        name: str,
        cls: type[Record] | None,
        *fields: Field,
        adapter: Any = None,
        unknown: str = "unknown_fields",
        guard: Callable[[Any], None] | None = None,
        shared: bool = False,
    ) -> None:
        self.name = name
        self.cls: Any = cls
        # The table's order, in which a decoder tries them.
        self.by_frequency = fields
        self.fields = tuple(sorted(fields, key=lambda field: field.number))
        self.adapter = adapter
        self.unknown = unknown
        self.guard = guard
        self.shared = shared
        self.variables = ", ".join([*(field.variable for field in self.fields), "unknown"])

    @functools.cached_property
    def by_tag(self) -> dict[int, Field]:
        return {tag: field for field in self.fields for tag in field.tags}

    @functools.cached_property
    def lift(self) -> Callable[..., Any]:
        if self.adapter:
            return self.adapter.lift  # type: ignore[no-any-return]
        signature = f"lift({self.variables})"
        return define(signature, self.lift_source(), self.scope(), self.name)

    @functools.cached_property
    def lower(self) -> Callable[[Any], tuple[Any, ...]]:
        if self.adapter:
            return self.adapter.lower  # type: ignore[no-any-return]
        body = [*self.lower_source(), f"return {self.variables}"]
        return define("lower(obj)", body, self.scope(), self.name)

    def scope(self) -> dict[str, Any]:
        """The globals that `lift_source` and `lower_source` need."""
        if self.adapter:
            return {"lift": self.adapter.lift, "lower": self.adapter.lower}
        scope = {"cls": self.cls, "Unfrozen": unfrozen(self.cls), "guard": self.guard}
        scope |= {f"default_{name}": default for name, default in defaults(self.cls)}
        scope |= {f"codes{f.number}": Lookup(f.codes) for f in self.fields if f.codes}
        return scope | {"FLIPS": Lookup(self._flips)}

    def _flips(self, mask: int) -> Flips:
        return frozenset(field.name for i, field in enumerate(self.fields) if mask >> i & 1)

    def lift_source(self) -> list[str]:
        """Lines that return the object, given `variables`. A backend may inline them."""
        if self.adapter:
            return [f"return lift({self.variables})"]
        # `blank` gains a bit for each field that is written with its default. `FLIPS` turns those
        # bits into a set of names, which objects then share.
        lines = ["obj = Unfrozen()", "blank = 0"]
        rest = {name for name, _ in defaults(self.cls)} - {FLIPS_SLOT, self.unknown}
        for index, field in enumerate(self.fields):
            slot, value = slots_of(self.cls)[field.name], field.variable
            target = f"obj.{slot.storage}"
            rest.remove(slot.storage)
            if slot.can_be_blank:
                lines += [
                    f"if {value} is None: {target} = default_{slot.storage}",
                    "else:",
                    f" {target} = " + (f"codes{field.number}[{value}]" if field.codes else value),
                    f" if not {value}: blank |= {1 << index}",
                ]
            elif field.repeated and not field.packed:
                lines.append(f"{target} = tuple({value}) if {value} else ()")
            else:
                lines.append(f"{target} = {value}")
        lines += [f"obj.{name} = default_{name}" for name in sorted(rest)]
        lines += [f"obj.{self.unknown} = unknown", f"obj.{FLIPS_SLOT} = FLIPS[blank]"]
        return [*lines, "obj.__class__ = cls", "return obj"]

    def lower_source(self) -> list[str]:
        """Lines that set `variables`, given `obj`."""
        if self.adapter:
            return [f"{self.variables} = lower(obj)"]
        lines = ["guard(obj)"] if self.guard else []
        lines += [f"flips = obj.{FLIPS_SLOT}", f"unknown = obj.{self.unknown}"]
        for field in self.fields:
            slot, value = slots_of(self.cls)[field.name], field.variable
            lines.append(f"{value} = obj.{slot.storage}")
            if slot.can_be_blank:
                lines.append(f"if not {value} and {field.name!r} not in flips: {value} = None")
        return lines
