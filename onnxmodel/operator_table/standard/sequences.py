"""Operators on sequences and optionals."""

from __future__ import annotations

import numpy as np

from onnxmodel.inference import data_types, declared, facts
from onnxmodel.inference.data_types import Known
from onnxmodel.inference.definitions import Outcome, Trait
from onnxmodel.inference.facts import MOST_ITEMS, VARIED, Dims, Fact
from onnxmodel.inference.node_site import ShapeError, Site, UnknownError, as_size, axis_in, with_dim
from onnxmodel.inference.sizes import Expr, Size, ceil_divide, new_size
from onnxmodel.ir.data_types import DataType
from onnxmodel.ir.types import OptionalType, SequenceType
from onnxmodel.operator_table.family import Family
from onnxmodel.operator_table.output_types import chosen_type

family = Family(
    """
    ConcatFromSequence-11 Optional-28 OptionalGetElement-28 OptionalHasElement-28 SequenceAt-11
    SequenceConstruct-11 SequenceEmpty-11 SequenceErase-11 SequenceInsert-11 SequenceLength-11
    SplitToSequence-24
    """,
)
family.mark(
    "ConcatFromSequence Optional OptionalGetElement SequenceAt SequenceConstruct SequenceErase "
    "SequenceInsert SplitToSequence",
    Trait.MOVES | Trait.PACKS,
)
family.mark("SequenceEmpty", Trait.FILLS)
family.mark("OptionalHasElement SequenceLength", Trait.MEASURES)


@family.rule("SequenceEmpty SequenceConstruct")
def _construct(site: Site) -> Fact:
    return facts.sequence_of(site.facts)


def _place(site: Site, index: int, count: int, otherwise: int) -> int | None:
    """A position among `count` items, from the front, if it is known."""
    place = site.scalar(index) if site.has(index) else otherwise
    if not isinstance(place, int):
        return None
    return place + count if place < 0 else place


def _longer(sequence: Fact, by: int) -> Size | None:
    return None if sequence.length is None else sequence.length + by


@family.rule("SequenceInsert")
def _insert(site: Site) -> Fact:
    sequence, item = site.fact(0), site.fact(1)
    if (items := sequence.items) is not None:
        place = _place(site, 2, len(items), len(items))
        if place is not None and 0 <= place <= len(items):
            return facts.sequence_of([*items[:place], item, *items[place:]])
    shapes = [item.shape] if sequence.length == 0 else [sequence.shape, item.shape]
    return Fact(None, facts.common_shape(shapes, lambda: VARIED), length=_longer(sequence, 1))


@family.rule("SequenceErase")
def _erase(site: Site) -> Fact:
    sequence = site.fact(0)
    if items := sequence.items:
        place = _place(site, 1, len(items), -1)
        if place is not None and 0 <= place < len(items):
            return facts.sequence_of([*items[:place], *items[place + 1 :]])
    return Fact(None, sequence.shape, length=_longer(sequence, -1))


@family.rule("SequenceAt")
def _at(site: Site) -> Fact:
    items = site.fact(0).items
    if items is None or (place := _place(site, 1, len(items), 0)) is None:
        return facts.item_of(site.fact(0))
    if not 0 <= place < len(items):
        raise ShapeError(f"there is no item {site.scalar(1)} among {len(items)}")
    return items[place]


@family.rule("SequenceLength")
def _length(site: Site) -> Outcome:
    length = site.fact(0).length
    if length is None:
        return ()
    return Fact(None, (), np.array(length, np.int64 if isinstance(length, int) else object))


@family.rule("SplitToSequence")
def _split(site: Site) -> Fact:
    shape = site.shape(0)
    axis = axis_in(site.get("axis"), len(shape))
    size, split = shape[axis], site.fact(1)
    if not site.has(1):
        item = with_dim(shape, axis, 1) if site.get("keepdims") else with_dim(shape, axis)
        return Fact(None, item, length=size)
    if not site.get("keepdims") and split.shape in (None, ()):
        raise UnknownError  # the specification ignores keepdims then, but onnxruntime does not
    if split.has_values and split.shape:
        return facts.sequence_of([Fact(None, with_dim(shape, axis, n)) for n in site.sizes(1)])
    part = site.scalar(1)
    if not isinstance(part, int | Expr):
        return Fact(None, with_dim(shape, axis, VARIED))
    count = ceil_divide(size, part)
    if size % part == 0:
        return Fact(None, with_dim(shape, axis, part), length=count)
    if isinstance(count, Expr) or count > MOST_ITEMS:
        return Fact(None, with_dim(shape, axis, VARIED), length=count)
    parts = [*[part] * (count - 1), size % part]
    return facts.sequence_of([Fact(None, with_dim(shape, axis, n)) for n in parts])


@family.rule("ConcatFromSequence")
def _concat(site: Site) -> Dims:
    sequence, shape = site.fact(0), facts.item_of(site.fact(0)).shape
    if shape is None:
        raise UnknownError
    count = as_size(sequence.length)
    if site.get("new_axis"):
        axis = axis_in(site.need("axis"), len(shape) + 1)
        return *shape[:axis], count, *shape[axis:]
    axis = axis_in(site.need("axis"), len(shape))
    if sequence.items:
        return with_dim(shape, axis, sum(x.shape[axis] for x in sequence.items if x.shape))
    is_even = sequence.length is not None and site.shape(0)[axis] != VARIED
    return with_dim(shape, axis, count * shape[axis] if is_even else new_size())


@family.rule("Optional")
def _optional(site: Site) -> Outcome:
    if site.has(0):
        return site.fact(0).shape
    return declared.stated(site.get("type")).shape


@family.rule("OptionalGetElement")
def _get_element(site: Site) -> Dims | None:
    return site.fact(0).shape


@family.rule("OptionalHasElement")
def _has_element(site: Site) -> Dims:
    return ()


def _sequence_of(known: Known) -> Known:
    return known and SequenceType(known)


family.types("SequenceEmpty")(lambda site: _sequence_of(chosen_type(site, DataType.FLOAT)))
family.types("SequenceConstruct SplitToSequence")(lambda site: _sequence_of(site.fact(0).type))
family.types("SequenceAt ConcatFromSequence")(lambda site: data_types.inside(site.fact(0).type))


@family.types("Optional")
def _optional_type(site: Site) -> Known:
    content = site.fact(0).type or data_types.shapeless(site.get("type"))
    return content and OptionalType(content)


@family.types("OptionalGetElement")
def _element_type(site: Site) -> Known:
    known = site.fact(0).type
    return data_types.inside(known) if isinstance(known, OptionalType) else known
