"""The data types, and the one table of facts about them."""

from __future__ import annotations

import functools
import sys
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self, TypeAlias

from onnxmodel.ir.enums import OpenCode

if TYPE_CHECKING:
    import numpy as np
    import numpy.typing as npt

DataTypeLike: TypeAlias = "DataType | str | int | npt.DTypeLike"


class Facts(NamedTuple):
    numpy_name: str = ""
    kind: Literal["", "bool", "int", "uint", "float", "complex", "string"] = ""
    bits: int = 0
    typed_field: str = ""
    since_ir: int = 1
    in_numpy: bool = True  # or else in ml_dtypes

    @property
    def is_integer(self) -> bool:
        return self.kind in ("int", "uint")


class DataType(OpenCode):
    """A tensor's element type.

    Call it with a code, an ONNX name, a numpy name, or a dtype of numpy or torch: `DataType(1)`,
    `DataType("FLOAT")`, `DataType("float32")` and `DataType(np.float32)` are the same.
    Back come `int(t)`, `t.name`, `str(t)` and `t.numpy()`. Unknown codes are kept.

    As in numpy, a data type equals each of those spellings. It hashes as its code.

    Attributes:
        UNDEFINED: No type is stated.
        FLOAT: `float32`.
        UINT8: An unsigned integer of 8 bits.
        INT8: A signed integer of 8 bits.
        UINT16: An unsigned integer of 16 bits.
        INT16: A signed integer of 16 bits.
        INT32: A signed integer of 32 bits.
        INT64: A signed integer of 64 bits, as shapes and most indices are.
        STRING: Text.
        BOOL: True or false.
        FLOAT16: A float of 16 bits, up to 65504.
        DOUBLE: `float64`.
        UINT32: An unsigned integer of 32 bits.
        UINT64: An unsigned integer of 64 bits.
        COMPLEX64: A complex number of two float32.
        COMPLEX128: A complex number of two float64.
        BFLOAT16: A float of 16 bits with the range of float32.
        FLOAT8E4M3FN: A float of 8 bits, 4 of them the exponent, with no infinity.
        FLOAT8E4M3FNUZ: The same with no negative zero.
        FLOAT8E5M2: A float of 8 bits, 5 of them the exponent.
        FLOAT8E5M2FNUZ: The same with no infinity and no negative zero.
        UINT4: An unsigned integer of 4 bits.
        INT4: A signed integer of 4 bits.
        FLOAT4E2M1: A float of 4 bits.
        FLOAT8E8M0: A power of two in 8 bits, for scales.
        UINT2: An unsigned integer of 2 bits.
        INT2: A signed integer of 2 bits.
        FLOAT6E2M3: A float of 6 bits, 2 of them the exponent.
        FLOAT6E3M2: A float of 6 bits, 3 of them the exponent.

    Examples:
        >>> dtype = om.DataType("float32")
        >>> int(dtype), dtype.name, str(dtype), dtype == np.float32
        (1, 'FLOAT', 'float32', True)
    """

    _facts: Facts

    def __new__(cls, code: Any, *facts: Any) -> Self:
        member = int.__new__(cls, code)
        member._value_, member._facts = code, Facts(*facts)
        return member

    UNDEFINED = 0
    FLOAT = 1, "float32", "float", 32, "float_data"
    UINT8 = 2, "uint8", "uint", 8, "int32_data"
    INT8 = 3, "int8", "int", 8, "int32_data"
    UINT16 = 4, "uint16", "uint", 16, "int32_data"
    INT16 = 5, "int16", "int", 16, "int32_data"
    INT32 = 6, "int32", "int", 32, "int32_data"
    INT64 = 7, "int64", "int", 64, "int64_data"
    STRING = 8, "object", "string", 0, "string_data"
    BOOL = 9, "bool", "bool", 8, "int32_data"
    FLOAT16 = 10, "float16", "float", 16, "int32_data"
    DOUBLE = 11, "float64", "float", 64, "double_data"
    UINT32 = 12, "uint32", "uint", 32, "uint64_data"
    UINT64 = 13, "uint64", "uint", 64, "uint64_data"
    COMPLEX64 = 14, "complex64", "complex", 64, "float_data"
    COMPLEX128 = 15, "complex128", "complex", 128, "double_data"
    BFLOAT16 = 16, "bfloat16", "float", 16, "int32_data", 4, False
    FLOAT8E4M3FN = 17, "float8_e4m3fn", "float", 8, "int32_data", 9, False
    FLOAT8E4M3FNUZ = 18, "float8_e4m3fnuz", "float", 8, "int32_data", 9, False
    FLOAT8E5M2 = 19, "float8_e5m2", "float", 8, "int32_data", 9, False
    FLOAT8E5M2FNUZ = 20, "float8_e5m2fnuz", "float", 8, "int32_data", 9, False
    UINT4 = 21, "uint4", "uint", 4, "int32_data", 10, False
    INT4 = 22, "int4", "int", 4, "int32_data", 10, False
    FLOAT4E2M1 = 23, "float4_e2m1fn", "float", 4, "int32_data", 11, False
    FLOAT8E8M0 = 24, "float8_e8m0fnu", "float", 8, "int32_data", 12, False
    UINT2 = 25, "uint2", "uint", 2, "int32_data", 13, False
    INT2 = 26, "int2", "int", 2, "int32_data", 13, False
    FLOAT6E2M3 = 27, "float6_e2m3fn", "float", 6, "int32_data", 14, False
    FLOAT6E3M2 = 28, "float6_e3m2fn", "float", 6, "int32_data", 14, False

    @classmethod
    def _missing_(cls, value: Any) -> Any:
        if isinstance(value, str):
            found = _BY_NUMPY_NAME.get(value) or super()._missing_(value)
            if found is None:
                raise ValueError(f"{value!r} is not a data type; try a name such as 'float32'")
            return found
        if _is_torch_dtype(value):
            if (found := _BY_NUMPY_NAME.get(str(value).removeprefix("torch."))) is None:
                raise TypeError(f"ONNX has no data type for {value}")
            return found
        if not isinstance(value, int):
            return _from_numpy(value)
        unknown: Any = super()._missing_(value)
        unknown._facts = Facts()
        return unknown

    @property
    def bits(self) -> int:
        """The width of one element; 0 for strings and for undefined or unknown types."""
        return self._facts.bits

    def numpy(self) -> np.dtype[Any]:
        """Give the same type as numpy spells it.

        Returns:
            The dtype: `object` for strings, and one of `ml_dtypes` where numpy has none.

        Raises:
            ValueError: The type is undefined or unknown.

        Examples:
            >>> om.DataType.DOUBLE.numpy()
            dtype('float64')
        """
        if not self._facts.numpy_name:
            raise ValueError(f"the data type {self} has no numpy dtype")
        return _to_numpy(self)

    def __eq__(self, other: object) -> bool:
        if isinstance(other, int):
            return int.__eq__(self, other)
        if not _spells_a_type(other):
            return NotImplemented
        try:
            return self is DataType(other)
        except (TypeError, ValueError):
            return False

    def __ne__(self, other: object) -> bool:
        equal = self.__eq__(other)
        return equal if equal is NotImplemented else not equal

    __hash__ = int.__hash__

    def __str__(self) -> str:
        return self._facts.numpy_name if self.bits else self.name.lower()


def _is_torch_dtype(value: object) -> bool:
    return (type(value).__module__, type(value).__name__) == ("torch", "dtype")


def _spells_a_type(value: object) -> bool:
    if isinstance(value, str) or _is_torch_dtype(value):
        return True
    # numpy reads any other class as `object`, which would equal STRING.
    if any(value is plain for plain in (bool, int, float, complex, str, bytes, object)):
        return True
    numpy = sys.modules.get("numpy")  # if it is not imported, the value is not one of its own
    if numpy is None:
        return False
    if isinstance(value, type):
        return issubclass(value, numpy.generic)
    return isinstance(value, numpy.dtype)


def facts_of(dtype: DataType) -> Facts:
    """A data type's row of the table."""
    return dtype._facts


_BY_NUMPY_NAME = {member._facts.numpy_name: member for member in DataType if member}


@functools.cache
def _to_numpy(dtype: DataType) -> np.dtype[Any]:
    import numpy as np

    if dtype._facts.in_numpy:
        return np.dtype(dtype._facts.numpy_name)
    import ml_dtypes

    return np.dtype(getattr(ml_dtypes, dtype._facts.numpy_name))  # type: ignore[no-any-return]


# Old numpy takes each of these for one of its members.
_FAMILIES = (
    "generic", "number", "integer", "signedinteger", "unsignedinteger",
    "inexact", "floating", "complexfloating", "flexible", "character",
)  # fmt: skip


def _from_numpy(value: Any) -> DataType:
    import numpy as np

    if isinstance(value, np.integer):
        return DataType(int(value))
    if not isinstance(value, np.dtype | type):
        raise TypeError(f"expected a data type, its name or its code, got {type(value).__name__}")
    if isinstance(value, type) and value.__name__ in _FAMILIES and issubclass(value, np.generic):
        raise TypeError(f"numpy's {value.__name__} is a family of types; name one of them")
    return of_numpy_dtype(np.dtype(value))


@functools.lru_cache(64)  # numpy takes microseconds to spell a name
def of_numpy_dtype(dtype: np.dtype[Any]) -> DataType:
    found = DataType.STRING if dtype.kind in "OSUT" else _BY_NUMPY_NAME.get(dtype.name)
    if found is None:
        raise TypeError(f"ONNX has no data type for numpy's {dtype}")
    return found


def data_type(value: DataTypeLike) -> DataType:
    return value if value.__class__ is DataType else DataType._convert(value)
