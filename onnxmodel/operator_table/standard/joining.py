"""`Concat`.

The specification has the operands agree in all axes but one. onnxruntime does not compare an
empty operand. It takes those sizes from the first operand that has elements, or else from the
very first.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from onnxmodel.inference import sizes
from onnxmodel.inference.definitions import Trait
from onnxmodel.inference.facts import Array, Dims, Fact
from onnxmodel.inference.kernels import ALL, Call
from onnxmodel.inference.node_site import ShapeError, Site, UnknownError, axis_in, with_dim
from onnxmodel.inference.sizes import Size
from onnxmodel.operator_table.family import Family

family = Family("Concat-13")
family.mark("Concat", Trait.MOVES)


@family.rule("Concat")
def _concat(site: Site) -> Dims:
    return joined(site, site.facts)


def joined(site: Site, operands: Sequence[Fact]) -> Dims:
    shapes = [fact.shape for fact in operands if fact.shape is not None]
    is_whole = len(shapes) == len(operands)
    deciding = [shape for shape in shapes if _has_elements(shape)]
    if not deciding and not is_whole:
        raise UnknownError
    axis = axis_in(site.get("axis", 1), len((deciding or shapes)[0]))
    _agreed(site, [shape for shape in shapes if 0 not in shape], axis)  # only to find a clash
    rest = _agreed(site, deciding, axis) if deciding else _of_any_that_may_decide(shapes, axis)
    total = sum(shape[axis] for shape in shapes) if is_whole else sizes.new_size()
    return *rest[:axis], total, *rest[axis:]


def _has_elements(shape: Dims) -> bool:
    return all(sizes.low(size) > 0 for size in shape)


def _agreed(site: Site, shapes: Sequence[Dims], axis: int) -> Dims:
    """The sizes of the other axes, given that they are the same in all these shapes."""
    rest = with_dim(shapes[0], axis) if shapes else ()
    for shape in shapes[1:]:
        if len(shape) != len(shapes[0]):
            raise ShapeError(f"the ranks are {len(shapes[0])} and {len(shape)}")
        rest = site.agree_all(rest, with_dim(shape, axis), "another axis")
    return rest


def _of_any_that_may_decide(shapes: Sequence[Dims], axis: int) -> Dims:
    """The sizes of the other axes, when each operand may be empty."""
    first = shapes[0]
    rest = with_dim(first, axis)
    if all(with_dim(shape, axis) == rest for shape in shapes):
        return rest
    fullness = _fullness(first)  # of the operands so far
    for shape in shapes[1:]:
        if _is_empty_with(first, shape):
            continue
        if len(shape) != len(first):
            raise UnknownError
        own = _fullness(shape)
        pairs = zip(rest, with_dim(shape, axis), strict=True)
        rest = tuple(_deciding(a, fullness, b, own) for a, b in pairs)
        fullness += own
    return rest


def _fullness(shape: Dims) -> Size:
    """A size that is 0 in just those runs in which a tensor of this shape is empty."""
    return math.prod({size for size in shape if sizes.low(size) <= 0})


def _is_empty_with(first: Dims, other: Dims) -> bool:
    """Whether `other` is empty in each run in which `first` is."""
    may_be_zero = [size for size in first if sizes.low(size) <= 0]
    return all(any(sizes.is_at_most(own, size) for own in other) for size in may_be_zero)


def _deciding(a: Size, fullness_of_a: Size, b: Size, fullness_of_b: Size) -> Size:
    """`b` if its operand is the first that has elements, and otherwise `a`."""
    if a == b:
        return a
    if (a, b) == (fullness_of_a, fullness_of_b):  # they are equal unless one is 0
        return sizes.maximum(a, b)
    # This is 1 if only `b` has elements, and otherwise 0.
    takes_b = sizes.minimum(fullness_of_b, 1) // (fullness_of_a + 1)
    size = a + (b - a) * takes_b
    # So long an expression is of use only if the inputs' sizes are enough to evaluate it.
    symbols = size.symbols if isinstance(size, sizes.Expr) else ()
    return size if all(x.name or x.is_blank for x in symbols) else sizes.new_size()


@family.kernel("Concat", ALL, ALL)
def _compute_concat(call: Call) -> Array:
    return np.concatenate(call.arrays, call.site.get("axis", 1))
