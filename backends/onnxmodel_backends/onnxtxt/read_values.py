"""Reading types and tensors.

Here and in `reader`, `depth` is how many messages are around the one that is being read.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from onnxmodel.errors import with_article
from onnxmodel.ir import types
from onnxmodel.ir.data_types import DataType, facts_of
from onnxmodel.ir.elements.storage import NUMBER_FIELDS
from onnxmodel.ir.enums import DataLocation
from onnxmodel.ir.metadata import Entry
from onnxmodel.ir.tensor import Tensor
from onnxmodel_backends.onnxtxt import numerals, ranges
from onnxmodel_backends.onnxtxt.scanner import Scanner, error_at
from onnxmodel_backends.onnxtxt.words import DATA_TYPES, TYPE_WORDS

V = TypeVar("V")
Shape = list[int | str | None] | None


def value_type(scanner: Scanner, depth: int) -> types.ValueType:
    """Read a type. Once it is known not to be a tensor's, the caller applies `check_depth`."""
    if scanner.token in DATA_TYPES:
        return types.TensorType(_data_type(scanner), _shape(scanner))
    if scanner.token not in TYPE_WORDS:
        raise scanner.unexpected("a type, such as float[N, 3]")
    scanner.check_depth(depth + 1)
    word = scanner.take()
    scanner.expect("(")
    found = _inside_parentheses(scanner, word, depth)
    scanner.expect(")")
    return found


def _inside_parentheses(scanner: Scanner, word: str, depth: int) -> types.ValueType:
    if word == "sparse_tensor":
        return types.SparseTensorType(_data_type(scanner), _shape(scanner))
    if word == "opaque":
        return _opaque(scanner)
    if word == "map":
        key = _data_type(scanner)
        scanner.expect(",")
        return types.MapType(key, _element(scanner, depth))
    holder = types.SequenceType if word == "seq" else types.OptionalType
    return holder(_element(scanner, depth))


def _element(scanner: Scanner, depth: int) -> types.ValueType | None:
    if scanner.token == ")":
        return None
    return check_depth(scanner, value_type(scanner, depth + 2), depth + 2)


def check_depth(scanner: Scanner, found: types.ValueType, depth: int) -> types.ValueType:
    """A tensor type is up to four messages: the type, its kind, a shape and dimensions."""
    shape = found.shape if isinstance(found, types.ShapedType) else None
    has_shape, has_dimensions = shape is not None, bool(shape)
    scanner.check_depth(depth + 1 + has_shape + has_dimensions)
    return found


def _data_type(scanner: Scanner) -> DataType:
    if scanner.token not in DATA_TYPES:
        raise scanner.unexpected("a data type, such as float or int64")
    return DATA_TYPES[scanner.take()]


def _shape(scanner: Scanner) -> Shape:
    """No brackets mean a scalar, and empty ones an unknown rank."""
    if not scanner.accept("["):
        return []
    return [_dimension(scanner) for _ in scanner.items("]")] or None


def _dimension(scanner: Scanner) -> int | str | None:
    if scanner.accept("?"):
        return None
    if scanner.at_name():
        return scanner.name()
    return numerals.read_integer(scanner, expected="a dimension: an integer, a name or '?'")


def _opaque(scanner: Scanner) -> types.OpaqueType:
    first = _dotted_name(scanner)
    if scanner.accept(","):
        return types.OpaqueType(domain=first, name=_dotted_name(scanner))
    return types.OpaqueType(name=first)


def _dotted_name(scanner: Scanner) -> str:
    parts = [] if scanner.token == ")" else [scanner.name()]
    while scanner.accept("."):
        parts.append(scanner.name())
    return ".".join(parts)


def pairs(scanner: Scanner, read_value: Callable[[Scanner], V]) -> Iterator[tuple[str, V]]:
    """Read a list such as `["key": value, "other": value]`."""
    scanner.expect("[")
    for _ in scanner.items("]"):
        key = scanner.string()
        scanner.expect(":")
        yield key, read_value(scanner)


def entries(scanner: Scanner) -> list[Entry]:
    return [Entry(key, value) for key, value in pairs(scanner, Scanner.string)]


def tensor(scanner: Scanner, declared: types.ValueType | None, name: str, depth: int) -> Tensor:
    """Read the values of a tensor whose type and name have been read."""
    scanner.check_depth(depth)
    dtype, shape = _fixed(scanner, declared)
    fields: dict[str, Any] = {"name": name} if name else {}
    if scanner.token == "[":
        scanner.check_depth(depth + 1)
        fields |= {"data_location": DataLocation.EXTERNAL, "external_data": entries(scanner)}
    elif scanner.accept("{"):
        fields |= _data(scanner, dtype, tuple(shape))
    return Tensor(dtype, shape, **fields)


def _fixed(scanner: Scanner, declared: types.ValueType | None) -> tuple[DataType, list[int]]:
    if isinstance(declared, types.TensorType) and declared.shape is not None:
        sizes = [size for size in declared.shape if isinstance(size, int)]
        if len(sizes) == len(declared.shape):
            return declared.dtype, sizes
    reason = "expected a tensor type of fixed shape, such as float[2, 3], before these values"
    raise error_at(scanner.text, scanner.start, reason)


def _data(scanner: Scanner, dtype: DataType, shape: tuple[int, ...]) -> dict[str, Any]:
    facts = facts_of(dtype)
    if dtype is DataType.STRING:
        return {"string_data": [scanner.string() for _ in scanner.items("}")]}
    if not facts.typed_field:
        scanner.expect("}", "'}', since an undefined data type has no values")
        return {}
    expected = (
        f"the bits of {with_article(dtype)} as an integer"
        if facts.kind == "float"
        else "an integer"
    )
    code = NUMBER_FIELDS[facts.typed_field]
    if scanner.lets_wrap:
        return {facts.typed_field: numerals.read_list(scanner, code, "}", expected)}
    start = scanner.start
    numbers = numerals.read_list(scanner, code, "}", expected, ranges.entry_limits(dtype))
    last = ranges.last_entry_limits(dtype, shape, len(numbers))
    if last and not last[0] <= numbers[-1] <= last[1]:
        wanted = f"an integer from {last[0]} to {last[1]} for the last byte of this {dtype} list"
        raise error_at(scanner.text, start, f"expected {wanted}, found {numbers[-1]}")
    return {facts.typed_field: numbers}
