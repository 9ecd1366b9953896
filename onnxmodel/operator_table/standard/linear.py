"""Products of matrices."""

from __future__ import annotations

import math

import numpy as np

from onnxmodel.inference import sizes
from onnxmodel.inference.definitions import Trait
from onnxmodel.inference.facts import Array, Dims
from onnxmodel.inference.kernels import Call
from onnxmodel.inference.node_site import ShapeError, Site, UnknownError
from onnxmodel.inference.sizes import Size
from onnxmodel.operator_table.family import Family
from onnxmodel.operator_table.standard.elementwise import broadcast_shapes, check_fits

family = Family(
    """
    Det-22 Einsum-28 Gemm-29 GroupedMatMul-29 MatMul-13 MatMulInteger-10 QLinearMatMul-21
    """,
)
family.mark("Gemm MatMul", Trait.MIXES)
family.scalars("Gemm", 2)
family.scalars("MatMulInteger", 2, 3)
family.scalars("QLinearMatMul", 1, 2, 4, 5, 6, 7)

_ELLIPSIS = "..."


def matrix_product(site: Site, a: Dims, b: Dims) -> Dims:
    if not a or not b:
        raise ShapeError("a scalar is not a matrix")
    columns: Dims
    if len(b) > 1:
        inner, columns = b[-2], b[-1:]
    else:  # a vector leaves no axis in the result
        inner, columns = b[0], ()
    site.agree(a[-1], inner, "the inner sizes")
    return *broadcast_shapes(a[:-2], b[:-2]), *a[-2:-1], *columns


def transposed(shape: Dims) -> Dims:
    """The shape with its last two axes swapped."""
    return *shape[:-2], *reversed(shape[-2:])


@family.rule("MatMul MatMulInteger")
def matmul(site: Site) -> Dims:
    return matrix_product(site, site.shape(0), site.shape(1))


@family.rule("QLinearMatMul")
def _quantized_matmul(site: Site) -> Dims:
    return matrix_product(site, site.shape(0), site.shape(3))


@family.rule("Gemm")
def gemm(site: Site, b_at: int = 1, c_at: int = 2) -> Dims:
    if site.since >= 29:
        a = site.shape_from(0, 1)
    elif len(site.fact(0).shape or ()) == 1:  # onnxruntime takes a vector for one row
        a = (*site.shape(0), 1) if site.get("transA") else (1, *site.shape(0))
    else:
        a = site.shape(0, rank=2)
    b = site.shape(b_at, rank=2)
    if site.get("transA"):
        a = transposed(a)
    result = matrix_product(site, a, transposed(b) if site.get("transB") else b)
    check_fits(site, c_at, result)
    return result


@family.rule("GroupedMatMul")
def _grouped_matmul(site: Site) -> Dims:
    tokens, weights, picks = site.shape(0, rank=2), site.shape(1, rank=3), site.shape(2, rank=2)
    matrix = transposed(weights[1:]) if site.get("transB") else weights[1:]
    rows, columns = matrix_product(site, tokens, matrix)
    return site.agree(rows, picks[0], "the numbers of tokens"), picks[1], columns


@family.rule("Det")
def _determinant(site: Site) -> Dims:
    *batch, rows, columns = site.shape_from(0, 2)
    site.agree(rows, columns, "the rows and the columns")
    return tuple(batch)


@family.rule("Einsum")
def _einsum(site: Site) -> Dims:
    left, arrow, right = site.need("equation").replace(" ", "").partition("->")
    terms = left.split(",")
    if len(terms) != len(site.facts):
        raise ShapeError(f"the equation has {len(terms)} operands")
    axes: dict[str, Dims] = {}  # a letter has one size, and the ellipsis any number
    for index, term in enumerate(terms):
        for label, dims in _labelled(site, index, term):
            axes[label] = broadcast_shapes(axes.get(label, ()), dims)
    if not arrow:  # the result then has the letters that stand once, in alphabetical order
        right = _ELLIPSIS + "".join(sorted(x for x in axes if x.isalpha() and left.count(x) == 1))
    before, ellipsis, after = right.partition(_ELLIPSIS)
    if unknown := set(before + after) - axes.keys():
        raise ShapeError(f"no operand has the axis {min(unknown)!r}")
    return tuple(size for label in (*before, ellipsis, *after) for size in axes.get(label, ()))


def _labelled(site: Site, index: int, term: str) -> list[tuple[str, Dims]]:
    before, ellipsis, after = term.partition(_ELLIPSIS)
    letters = len(before + after)
    shape = site.shape_from(index, letters) if ellipsis else site.shape(index, rank=letters)
    end = len(shape) - len(after)
    named = zip(before + after, shape[: len(before)] + shape[end:], strict=True)
    return [(_ELLIPSIS, shape[len(before) : end]), *((label, (size,)) for label, size in named)]


_MOST_PRODUCTS = 2**30


def _product(call: Call, a: Array, b: Array) -> Array:
    if math.prod(call.shapes[0]) * a.shape[-1] > _MOST_PRODUCTS:
        raise UnknownError
    return np.asarray(a @ b)


@family.rounding("MatMul")
def _compute_matmul(call: Call) -> Array:
    return _product(call, *call.arrays)


@family.rounding("Gemm")
def _compute_gemm(call: Call) -> Array:
    site, (a, b, *rest) = call.site, call.arrays
    if a.ndim < 2:
        raise UnknownError
    a = np.swapaxes(a, -1, -2) if site.get("transA") else a
    product = _product(call, a, b.T if site.get("transB") else b)
    bias = site.get("beta") * rest[0] if site.has(2) else 0
    return np.asarray(site.get("alpha") * product + bias)


@family.cost("Gemm MatMul MatMulInteger QLinearMatMul")
def product_cost(site: Site) -> Size:
    """Each element of the result is a sum along the inner axis of the first operand."""
    shape = site.shape(0)
    rows_at = 0 if site.get("transBatchA") else -2
    is_turned = site.get("transA") and len(shape) > 1
    return math.prod(site.result()) * shape[rows_at if is_turned else -1]


@family.cost("Einsum")
def _einsum_cost(site: Site) -> Size:
    terms = site.need("equation").replace(" ", "").partition("->")[0].split(",")
    if len(terms) == 1:
        return 0
    if len(terms) > 2:  # it depends on the order that a runtime chooses
        raise UnknownError
    extents: dict[object, Size] = {}
    for place, term in enumerate(terms):
        shape, (before, _, after) = site.shape(place), term.partition("...")
        # The axes under an ellipsis go by their place from its end, as they broadcast.
        labels = [*before, *range(len(before) + len(after) - len(shape), 0), *after]
        for label, size in zip(labels, shape, strict=True):
            extents[label] = sizes.broadcast(extents.get(label, 1), size)
    return math.prod(extents.values())


family.uncounted("Det GroupedMatMul")
