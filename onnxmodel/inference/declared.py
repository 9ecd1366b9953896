"""Between public types, whose dimensions are names, and facts, whose dimensions are sizes."""

from __future__ import annotations

from collections.abc import Sequence

from onnxmodel.inference import data_types, sizes
from onnxmodel.inference.context import Context, World
from onnxmodel.inference.data_types import Known
from onnxmodel.inference.facts import VARIED, Fact, is_sequence
from onnxmodel.inference.sizes import Size, Speller
from onnxmodel.ir.graph import ValueInfo
from onnxmodel.ir.record import replace
from onnxmodel.ir.types import (
    Dim,
    MapType,
    OptionalType,
    SequenceType,
    ShapedType,
    TensorType,
    plain,
)

Extent = int | str | None

# What exporters write for an unknown size. Two axes that have one need not be equal.
_PLACEHOLDERS = ("", "?", "-1", "None")


def innermost(known: Known) -> ShapedType | None:
    """The tensor type inside any sequences, optionals and maps."""
    while isinstance(known, SequenceType | OptionalType | MapType):
        known = known.value_type if isinstance(known, MapType) else known.elem_type
    return known if isinstance(known, ShapedType) else None


def with_innermost(known: Known, inner: ShapedType) -> Known:
    if isinstance(known, MapType):
        return replace(known, value_type=with_innermost(known.value_type, inner))
    if isinstance(known, SequenceType | OptionalType):
        return replace(known, elem_type=with_innermost(known.elem_type, inner))
    return inner if isinstance(known, ShapedType) else known


def extents(known: Known) -> list[Extent] | None:
    """A declared shape. A negative number and a placeholder such as `?` stand for any size."""
    inner = innermost(known)
    if inner is None or inner.shape is None:
        return None
    dims = map(plain, inner.shape)
    return [None if d in _PLACEHOLDERS or (isinstance(d, int) and d < 0) else d for d in dims]


def with_extent(dim: Extent | Dim, extent: Extent) -> Extent | Dim:
    """A dimension with another size. It keeps its denotation."""
    if plain(dim) == extent:
        return dim
    return replace(dim, value=extent) if isinstance(dim, Dim) else extent


def stated(known: Known) -> Fact:
    """What a declaration says, taken on trust."""
    fact, shape = Fact(data_types.shapeless(known)), extents(known)
    if shape is None:
        return fact
    is_many = is_sequence(fact)

    def size(extent: Extent) -> Size:
        if is_many and not isinstance(extent, int):
            return VARIED  # writers use one symbol for items that differ
        if extent is None:
            return sizes.new_size(is_blank=True)
        return sizes.new_size(extent) if isinstance(extent, str) else extent

    return Fact(fact.type, tuple(map(size, shape)))


def of_input(world: World, known: Known) -> Fact:
    """The fact of a main graph's input, whose symbols all other sizes are expressed in."""
    names = [extent for extent in extents(known) or () if isinstance(extent, str)]
    world.speller.given.update(names)
    world.speller.reserve(names)
    return stated(known)


def filled_in(context: Context, fact: Fact, info: ValueInfo, mark: int) -> Fact:
    """Complete a fact from its declaration. A symbol made since `mark` takes its declared name."""
    known = fact.type if data_types.spell(fact.type) else data_types.shapeless(info.type)
    shape, declared = fact.shape, extents(info.type)
    # A function's value info cannot know the sizes of each call.
    if declared is not None and context.world.trusts_declared and not context.in_function:
        if shape is None:
            shape = stated(info.type).shape
        elif len(shape) == len(declared):
            pairs = zip(shape, declared, strict=True)
            shape = tuple(_filled_size(context.world, s, extent, info, mark) for s, extent in pairs)
    if known is fact.type and shape == fact.shape:
        return fact
    return Fact(known or fact.type, shape, items=fact.items, length=fact.length)


def _filled_size(world: World, size: Size, extent: Extent, info: ValueInfo, mark: int) -> Size:
    """A declaration counts only for a size that does not follow from those of the inputs."""
    if extent is None or not isinstance(size, sizes.Expr):
        return size
    if not any(symbol.name is None and not symbol.is_blank for symbol in size.symbols):
        return size
    if isinstance(extent, int):
        return extent
    if extent in world.speller.given:
        return sizes.new_size(extent)
    if (symbol := sizes.symbol_of(size)) and symbol.serial > mark:
        world.speller.adopt(symbol, extent, info)
    return size


def spelled_shape(
    fact: Fact, speller: Speller, before: Sequence[Extent] | None = None
) -> tuple[Extent, ...] | None:
    """`before` is the shape that was declared, whose names serve for new symbols."""
    if fact.shape is None:
        return None
    if before is None or len(before) != len(fact.shape):
        return tuple([speller.spell(size) for size in fact.shape])
    return tuple(map(speller.spell, fact.shape, before))


def with_shape(known: Known, shape: Sequence[Extent] | None) -> Known:
    if shape is None or (inner := innermost(known)) is None:
        return known
    if type(known) is TensorType and known is data_types.tensor(known.dtype):
        return TensorType(known.dtype, shape)
    return with_innermost(known, replace(inner, shape=shape))


def describe(fact: Fact, speller: Speller) -> str:
    """A fact as messages show it, such as `float32[batch, 4]`."""
    text = data_types.show(data_types.spell(fact.type)) or "unknown"
    shape = spelled_shape(fact, speller)
    if shape is None:
        return text
    return f"{text}[{', '.join('?' if extent is None else str(extent) for extent in shape)}]"


def contradicts(fact: Fact, known: Known) -> bool:
    """Whether a declared rank or number cannot be true."""
    shape, declared = fact.shape, extents(known)
    if shape is None or declared is None:
        return False
    if len(shape) != len(declared):
        return True
    pairs = zip(shape, declared, strict=True)
    return any(isinstance(a, int) and isinstance(b, int) and a != b for a, b in pairs)
