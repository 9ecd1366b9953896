"""The IR's small enumerations. Each is made from its code or its name in any letter case."""

from __future__ import annotations

import enum
from typing import Any, Self

from onnxmodel.errors import with_article
from onnxmodel.ir.class_tools import convert


class NamedCode(enum.IntEnum):
    """An enumeration that prints as its name."""

    @classmethod
    def _missing_(cls, value: object) -> Self | None:
        return cls.__members__.get(value.upper()) if isinstance(value, str) else None

    @classmethod
    def _convert(cls, value: Any) -> Self:
        if isinstance(value, bool | float) or value is None:
            raise convert.wrong_type(f"{with_article(cls.__name__)}, its name or its code", value)
        return cls(value)

    def __str__(self) -> str:
        return self.name.lower()

    def __format__(self, spec: str) -> str:
        return format(str(self), spec)

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        return type(self), (int(self),)


class OpenCode(NamedCode):
    """An enumeration that keeps codes it does not know. Such a value is named by its digits."""

    @classmethod
    def _missing_(cls, value: Any) -> Self | None:
        if isinstance(value, str) or not isinstance(value, int):
            return super()._missing_(value)
        unknown = int.__new__(cls, convert.int32(value))
        unknown._name_, unknown._value_ = str(value), value
        return unknown

    @property
    def known(self) -> bool:
        """Whether this version of the IR defines the code."""
        return self.name in type(self).__members__


class AttributeType(NamedCode):
    """The kind of value that an attribute holds.

    Attributes:
        UNDEFINED: No type is stated.
        FLOAT: A float32.
        INT: An int64.
        STRING: Text.
        TENSOR: A `Tensor`.
        GRAPH: A `Graph`, such as a branch of `If`.
        FLOATS: A tuple of floats.
        INTS: A tuple of integers.
        STRINGS: A tuple of texts.
        TENSORS: A tuple of tensors.
        GRAPHS: A tuple of graphs.
        SPARSE_TENSOR: A `SparseTensor`.
        SPARSE_TENSORS: A tuple of sparse tensors.
        TYPE_PROTO: A `ValueType`.
        TYPE_PROTOS: A tuple of types.

    Examples:
        >>> om.Attribute("axes", [], "ints").type is om.AttributeType.INTS
        True
    """

    UNDEFINED = 0
    FLOAT = 1
    INT = 2
    STRING = 3
    TENSOR = 4
    GRAPH = 5
    FLOATS = 6
    INTS = 7
    STRINGS = 8
    TENSORS = 9
    GRAPHS = 10
    SPARSE_TENSOR = 11
    SPARSE_TENSORS = 12
    TYPE_PROTO = 13
    TYPE_PROTOS = 14


class DataLocation(NamedCode):
    """Whether a tensor's values are in the model or in another file.

    Attributes:
        DEFAULT: In the model.
        EXTERNAL: In the file that the tensor's `external_data` names.

    Examples:
        >>> om.Tensor.from_numpy([1.0]).data_location is om.DataLocation.DEFAULT
        True
    """

    DEFAULT = 0
    EXTERNAL = 1


class ValueKind(OpenCode):
    """What a `SequenceValue` or an `OptionalValue` holds.

    Attributes:
        UNDEFINED: No kind is stated.
        TENSOR: A `Tensor`.
        SPARSE_TENSOR: A `SparseTensor`.
        SEQUENCE: A `SequenceValue`.
        MAP: A `MapValue`.
        OPTIONAL: An `OptionalValue`.

    Examples:
        >>> om.SequenceValue.from_python([np.ones(2)]).elem_type is om.ValueKind.TENSOR
        True
    """

    UNDEFINED = 0
    TENSOR = 1
    SPARSE_TENSOR = 2
    SEQUENCE = 3
    MAP = 4
    OPTIONAL = 5


def data_location(value: DataLocation | str | int) -> DataLocation:
    return DataLocation._convert(value)


def value_kind(value: ValueKind | str | int) -> ValueKind:
    return ValueKind._convert(value)
