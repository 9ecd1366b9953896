"""Data types: how signatures spell them, and checking those of a node's inputs.

Types have no shapes here; shape rules find those. `None` stands for a type that is not known.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from onnxmodel.errors import BuildError
from onnxmodel.ir.data_types import DataType, data_type
from onnxmodel.ir.graph import ValueInfo
from onnxmodel.ir.record import clear, replace
from onnxmodel.ir.traversal import transform
from onnxmodel.ir.types import (
    MapType,
    OptionalType,
    SequenceType,
    ShapedType,
    SparseTensorType,
    TensorType,
    ValueType,
    plain,
)
from onnxmodel.ops.signatures import Signature, at

Known = ValueType | None

_TENSORS = {dtype: TensorType(dtype) for dtype in DataType if dtype}
SPELLINGS = {dtype: f"tensor({dtype.name.lower()})" for dtype in _TENSORS}
TENSOR_DTYPES = {text: dtype for dtype, text in SPELLINGS.items()}
_TENSOR_IDS = frozenset(map(id, _TENSORS.values()))  # these objects live for good
_MOST_REMEMBERED = 3  # inputs, which keeps the combinations few
_remembered: dict[tuple[object, ...], Known] = {}


def tensor(dtype: Any) -> Known:
    return _TENSORS.get(dtype)


def dtype_of(known: Known) -> DataType | None:
    if isinstance(known, ShapedType):
        return known.dtype or None  # `UNDEFINED` is false
    return None


def known_dtype(value: Any) -> DataType:
    try:
        dtype = data_type(value)
    except (TypeError, ValueError) as error:
        raise BuildError(str(error)) from None
    if dtype not in _TENSORS:
        raise BuildError(f"{value!r} is not a data type")
    return dtype


def shapes_clash(a: Known, b: Known) -> bool:
    """Whether two types are known to differ in rank or in a fixed dimension."""
    x, y = getattr(a, "shape", None), getattr(b, "shape", None)
    if x is None or y is None:
        return False
    pairs = zip(map(plain, x), map(plain, y), strict=False)
    return len(x) != len(y) or any(i != j and is_fixed(i) and is_fixed(j) for i, j in pairs)


def is_fixed(extent: object) -> bool:
    """Whether a dimension is a size. Some writers put a negative number for "any"."""
    return isinstance(extent, int) and extent >= 0


def map_dims(info: ValueInfo, change: Callable[[Any], Any]) -> ValueInfo:
    """Pass every dimension in a value's type, at any depth, through `change`."""

    def changed(known: ShapedType) -> ShapedType:
        return replace(known, shape=map(change, known.shape)) if known.shape else known

    return transform(info, ShapedType, changed)


def shapeless(known: Known) -> Known:
    if isinstance(known, TensorType):
        return tensor(known.dtype)
    return known and transform(
        known, ShapedType, lambda t: clear(t, "shape", "shape_unknown_fields")
    )


def spell(known: Known) -> str:
    """A type as the signatures write it; empty if any part of it is unknown."""
    if isinstance(known, TensorType):
        return SPELLINGS.get(known.dtype, "")
    if isinstance(known, SparseTensorType):
        return f"sparse_{SPELLINGS[known.dtype]}" if known.dtype in SPELLINGS else ""
    if isinstance(known, SequenceType | OptionalType) and (inner := spell(known.elem_type)):
        kind = "seq" if isinstance(known, SequenceType) else "optional"
        return f"{kind}({inner})"
    if isinstance(known, MapType) and (inner := spell(known.value_type)):
        value = TENSOR_DTYPES[inner].name.lower() if inner in TENSOR_DTYPES else inner
        return f"map({known.key_type.name.lower()},{value})"
    return ""


def show(spelling: str) -> str:
    return str(TENSOR_DTYPES.get(spelling, spelling))


def clash(a: Known, b: Known) -> tuple[str, str] | None:
    """Both types as messages show them, if both are known and they differ."""
    x, y = spell(a), spell(b)
    return (show(x), show(y)) if x and y and x != y else None


def bind(
    signature: Signature, inputs: Sequence[Known], is_strict: bool = True
) -> dict[str, ValueType]:
    """The type that each variable stands for, given the inputs' types."""
    # Its signature has a variable for the sequence and one for the item, and does not link them.
    inserts = signature.standard_name == "SequenceInsert" and len(inputs) > 1
    if inserts and (pair := clash(inside(inputs[0]), inputs[1])):
        raise BuildError(f"the sequence holds {pair[0]}, not {pair[1]}; add a Cast")
    bound: dict[str, ValueType] = {}
    for index, known in enumerate(inputs):
        if known is None or not (spelling := spell(known)):
            continue
        parameter = at(signature.inputs, index)
        if spelling not in parameter.allowed and parameter.allowed and is_strict:
            allowed = ", ".join(sorted(map(show, parameter.allowed))[:16])
            raise BuildError(
                f"input {parameter.name} cannot be {show(spelling)}; it takes {allowed}"
            )
        if parameter.mark == "**":  # variadic, and each may have a type of its own
            continue
        first = bound.setdefault(parameter.variable, known)
        if first is not known and spell(first) != spelling and is_strict:
            raise BuildError(
                f"input {parameter.name} is {show(spelling)}, but an earlier input of the same "
                f"type is {show(spell(first))}; add a Cast"
            )
    return bound


def remembered(signature: Signature, inputs: Sequence[Known]) -> Known:
    """Most nodes have one output, whose type follows from a few plain tensor types alone."""
    if len(inputs) > _MOST_REMEMBERED or not signature.is_standard:
        return None
    return _remembered.get((signature.name, signature.since, *map(id, inputs)))


def remember(signature: Signature, inputs: Sequence[Known], output: Known) -> None:
    """Keep an output's type for `remembered`, unless an attribute could have chosen it."""
    is_plain = len(inputs) <= _MOST_REMEMBERED and _TENSOR_IDS.issuperset(map(id, inputs))
    variables = (at(signature.inputs, index).variable for index in range(len(inputs)))
    if is_plain and signature.is_standard and signature.outputs[0].variable in variables:
        _remembered[signature.name, signature.since, *map(id, inputs)] = output


def inside(known: Known) -> Known:
    return known.elem_type if isinstance(known, SequenceType | OptionalType) else None
