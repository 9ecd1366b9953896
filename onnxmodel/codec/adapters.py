"""`lift` and `lower` for the few classes that are shaped differently from their message.

Arguments and results are in order of field number; see `layout`.
"""

from __future__ import annotations

from typing import Any, NamedTuple

from onnxmodel.errors import EncodeError
from onnxmodel.ir import types
from onnxmodel.ir.attribute import Attribute, StrayValue, plain_attribute
from onnxmodel.ir.data_types import DataType
from onnxmodel.ir.devices import SimpleShardedDim
from onnxmodel.ir.elements.attribute_values import BLANKS, SINGULAR
from onnxmodel.ir.enums import AttributeType as Kind
from onnxmodel.ir.internals import FLIPS_SLOT, flips_of, unfrozen_with_flips, with_flips
from onnxmodel.ir.record import NO_FLIPS, Flips, Record, restore
from onnxmodel.ir.tensor import Tensor
from onnxmodel.ir.types import Dim, ValueType

_ATTRIBUTE_TYPES = {int(kind): kind for kind in Kind}
_DATA_TYPES = {int(dtype): dtype for dtype in DataType}
_UnfrozenAttribute, _UnfrozenDim = unfrozen_with_flips(Attribute), unfrozen_with_flips(Dim)


def _blanks(**values: Any) -> Flips:
    """The fields that are written, and hold their default."""
    return frozenset(name for name, value in values.items() if value is not None and not value)


def _written(obj: Record, name: str) -> Any:
    """A field's value, or `None` if the field is left off."""
    value = getattr(obj, name)
    return value if bool(value) != (name in flips_of(obj)) else None


def _either(value: int | str | None) -> tuple[int | None, str | None]:
    """A dimension as its two rival fields, the number and the symbol."""
    return (None, value) if isinstance(value, str) else (value, None)


def refuse_omitted(tensor: Tensor) -> None:
    if tensor.omitted is not None:
        raise EncodeError(
            f"tensor {tensor.name!r} comes from an export without weights, which only the "
            "readable codec can write; start from the whole model"
        )


class AttributeAdapter:
    """Fourteen value fields become one `value`."""

    # For each field, the type that it serves or the name that it has in the class.
    ROLES = (
        *("name", Kind.FLOAT, Kind.INT, Kind.STRING, Kind.TENSOR, Kind.GRAPH, Kind.FLOATS),
        *(Kind.INTS, Kind.STRINGS, Kind.TENSORS, Kind.GRAPHS, "doc_string", Kind.TYPE_PROTO),
        *(Kind.TYPE_PROTOS, "type", "ref_attr_name", Kind.SPARSE_TENSOR, Kind.SPARSE_TENSORS),
    )
    PLACE: dict[Any, int] = {role: place for place, role in enumerate(ROLES)}  # noqa: RUF012
    KINDS = tuple((place, role) for role, place in PLACE.items() if isinstance(role, Kind))
    DOC, TYPE, REF = PLACE["doc_string"], PLACE["type"], PLACE["ref_attr_name"]

    @classmethod
    def lift(cls, *fields: Any) -> Attribute:
        code = fields[cls.TYPE]
        value = fields[cls.PLACE[code]] if code else None
        # Nearly every attribute has a name, a type, a value of that type, and no other field.
        has_just_three = fields.count(None) == len(fields) - 4 and not fields[-1]
        if has_just_three and fields[0] and (value or value == 0):
            value = tuple(value) if value.__class__ is list else value
            return plain_attribute(fields[0], value, _ATTRIBUTE_TYPES[code])
        obj = _UnfrozenAttribute()
        cls._fill_unusual(obj, fields)
        obj.unknown_fields = fields[-1]
        obj.__class__ = Attribute
        return obj  # type: ignore[no-any-return]

    @classmethod
    def _fill_unusual(cls, obj: Any, fields: tuple[Any, ...]) -> None:
        name, doc, code, ref = fields[0], fields[cls.DOC], fields[cls.TYPE], fields[cls.REF]
        found: dict[Kind, Any] = {}  # the values that are there, by type
        for place, kind in cls.KINDS:
            if fields[place] is None:
                continue
            if kind not in SINGULAR:
                found[kind] = fields[place]
            elif fields[place]:  # a list, which counts only if it has items
                found[kind] = tuple(fields[place])
        flips = NO_FLIPS
        if name == "" or doc == "" or code == 0 or ref == "":
            flips = _blanks(name=name, doc_string=doc, type=code, ref_attr_name=ref)
        kind = _ATTRIBUTE_TYPES[code or 0]
        if code is None and len(found) == 1:  # the first IR version had no type field
            (kind,) = found
            flips |= {"type"}
        value = found.pop(kind, None)
        if value is None and not ref and kind in BLANKS:
            value = BLANKS[kind]
            flips |= {"value"}
        obj.name, obj.value, obj.type = name or "", value, kind
        obj.ref_attr_name, obj.doc_string = ref or "", doc or ""
        obj.stray_values = tuple(StrayValue(found[k], k) for k in sorted(found)) if found else ()
        obj.flips = flips

    @classmethod
    def lower(cls, obj: Attribute) -> list[Any]:
        fields: list[Any] = [None] * len(cls.ROLES)
        flips = flips_of(obj)
        if flips or obj.doc_string or obj.ref_attr_name:
            for name in ("name", "doc_string", "type", "ref_attr_name"):
                fields[cls.PLACE[name]] = _written(obj, name)
        else:
            fields[0], fields[cls.TYPE] = obj.name or None, obj.type or None
        if obj.type and "value" not in flips:
            fields[cls.PLACE[obj.type]] = obj.value
        for stray in obj.stray_values:
            fields[cls.PLACE[stray.type]] = stray.value
        fields.append(obj.unknown_fields)
        return fields


class TypeAdapter:
    """A type and the kind inside it become one object."""

    @staticmethod
    def lift(
        tensor: Any,
        sequence: Any,
        map_: Any,
        denotation: str | None,
        opaque: Any,
        sparse: Any,
        optional: Any,
        unknown: bytes,
    ) -> ValueType:
        kind: ValueType = tensor or sequence or map_ or opaque or sparse or optional or ValueType()
        if denotation is None and not unknown:
            return kind
        flips = flips_of(kind) | _blanks(denotation=denotation)
        return with_flips(kind, flips, denotation=denotation or "", unknown_fields=unknown)

    @staticmethod
    def lower(obj: ValueType) -> tuple[Any, ...]:
        return (
            obj if isinstance(obj, types.TensorType) else None,
            obj if isinstance(obj, types.SequenceType) else None,
            obj if isinstance(obj, types.MapType) else None,
            _written(obj, "denotation"),
            obj if isinstance(obj, types.OpaqueType) else None,
            obj if isinstance(obj, types.SparseTensorType) else None,
            obj if isinstance(obj, types.OptionalType) else None,
            obj.unknown_fields,
        )


class _Shape(NamedTuple):
    dims: Any
    unknown: bytes


class ShapeAdapter:
    """A shape has no class. It passes through as a pair, to the type that holds it."""

    lift = _Shape

    @staticmethod
    def lower(shape: _Shape) -> _Shape:
        return shape


class ShapedAdapter:
    """A shape's dimensions become plain values."""

    def __init__(self, cls: type[types.ShapedType]) -> None:
        self.cls = cls
        self.unfrozen = unfrozen_with_flips(cls)

    def lift(self, code: int | None, shape: _Shape | None, unknown: bytes) -> Any:
        obj = self.unfrozen()
        obj.dtype = _DATA_TYPES.get(code or 0) or DataType(code or 0)
        obj.flips = frozenset({"dtype"}) if code == 0 else NO_FLIPS
        obj.shape, obj.shape_unknown_fields = None, b""
        if shape is not None:
            dims, obj.shape_unknown_fields = shape.dims or (), shape.unknown
            # Most shapes have only plain dimensions, and reach the quick `else`.
            for dim in dims:
                if dim.denotation or dim.unknown_fields or flips_of(dim):
                    obj.shape = tuple(map(types.simplest, dims))
                    obj.flips |= types.blank_axes(dims)
                    break
            else:
                obj.shape = tuple([dim.value for dim in dims])
        obj.denotation, obj.unknown_fields, obj.kind_unknown_fields = "", b"", unknown
        obj.__class__ = self.cls
        return obj

    def lower(self, obj: types.ShapedType) -> tuple[Any, ...]:
        dims = obj.shape
        if dims and (flips := flips_of(obj)):
            dims = tuple(Dim(d, "") if i in flips else d for i, d in enumerate(dims))  # type: ignore[arg-type]
        shape = None if dims is None else _Shape(dims, obj.shape_unknown_fields)
        return _written(obj, "dtype"), shape, obj.kind_unknown_fields


class DimAdapter:
    """A number or a symbol becomes one `value`. Lowering takes plain values too."""

    @staticmethod
    def lift(number: int | None, symbol: str | None, denotation: str | None, unknown: bytes) -> Any:
        obj = _UnfrozenDim()
        obj.value = symbol if number is None else number
        obj.denotation, obj.unknown_fields = denotation or "", unknown
        obj.flips = frozenset({"denotation"}) if denotation == "" else NO_FLIPS
        obj.__class__ = Dim
        return obj

    @staticmethod
    def lower(dim: Dim | int | str | None) -> tuple[Any, ...]:
        if isinstance(dim, Dim):
            return *_either(dim.value), _written(dim, "denotation"), dim.unknown_fields
        return *_either(dim), None, b""


class ShardAdapter:
    """A number or a symbol becomes one `dim`."""

    @staticmethod
    def lift(number: int | None, symbol: str | None, shards: int | None, unknown: bytes) -> Any:
        slots = {"dim": symbol if number is None else number, "num_shards": shards or 0}
        extras = {"unknown_fields": unknown, FLIPS_SLOT: _blanks(num_shards=shards)}
        return restore(SimpleShardedDim, {**slots, **extras})

    @staticmethod
    def lower(obj: SimpleShardedDim) -> tuple[Any, ...]:
        return *_either(obj.dim), _written(obj, "num_shards"), obj.unknown_fields
