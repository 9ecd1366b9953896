"""Operators that work element by element, and broadcasting."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable

import numpy as np

from onnxmodel.inference import sizes
from onnxmodel.inference.definitions import Trait
from onnxmodel.inference.facts import Array, Dims, Fact
from onnxmodel.inference.kernels import ALL, Call, exact
from onnxmodel.inference.node_site import ShapeError, Site, UnknownError
from onnxmodel.inference.sizes import Size
from onnxmodel.operator_table.family import Family

_UNARY = """
    Abs Acos Acosh Asin Asinh Atan Atanh BitwiseNot Ceil Celu Clip Cos Cosh Elu Erf Exp Expm1
    Floor Gelu HardSigmoid HardSwish IsInf IsNaN LeakyRelu Log Log1p Mish Neg Not Reciprocal
    RegexFullMatch Relu Round Selu Shrink Sigmoid Sign Sin Sinh Softplus Softsign Sqrt Swish Tan
    Tanh ThresholdedRelu
    """
_BROADCASTING = """
    Add And BitShift BitwiseAnd BitwiseOr BitwiseXor Div Equal Greater GreaterOrEqual Less
    LessOrEqual Max Mean Min Mod Mul Or Pow StringConcat Sub Sum Where Xor
    """

family = Family(
    """
    Abs-13 Acos-22 Acosh-22 Add-14 And-7 Asin-22 Asinh-22 Atan-22 Atanh-22 BitShift-28
    BitwiseAnd-18 BitwiseNot-18 BitwiseOr-18 BitwiseXor-18 Ceil-13 Celu-28 Clip-13 Cos-22
    Cosh-22 Div-14 Elu-22 Equal-19 Erf-13 Exp-13 Expm1-29 Floor-13 GeGLU-29 Gelu-20 Greater-13
    GreaterOrEqual-16 HardSigmoid-22 HardSwish-22 Identity-25 IsInf-20 IsNaN-20 LeakyRelu-16
    Less-13 LessOrEqual-16 Log-13 Log1p-29 Max-13 Mean-13 Min-13 Mish-22 Mod-28 Mul-14 Neg-13
    Not-1 Or-7 PRelu-16 Pow-15 Reciprocal-13 RegexFullMatch-20 Relu-14 Round-22 Selu-22 Shrink-9
    Sigmoid-13 Sign-13 Sin-22 Sinh-22 Softplus-22 Softsign-22 Sqrt-13 StringConcat-20 Sub-14
    Sum-13 SwiGLU-28 Swish-24 Tan-22 Tanh-13 ThresholdedRelu-22 Where-16 Xor-7
    """,
)
family.mark(f"{_UNARY} Identity", Trait.ELEMENTWISE)
family.mark(f"{_BROADCASTING} PRelu", Trait.ELEMENTWISE | Trait.BROADCASTS)
family.mark("Add And BitwiseAnd BitwiseOr BitwiseXor Equal Mul Or Xor", Trait.COMMUTATIVE)
family.mark("Max Mean Min Sum", Trait.NEARLY_COMMUTATIVE)
family.mark("Abs Ceil Floor Relu Round Sign", Trait.IDEMPOTENT)
family.mark("Neg Not", Trait.SELF_INVERSE)
family.mark("Ceil Equal Floor Greater GreaterOrEqual Less LessOrEqual Mod Round Sign", Trait.JUMPS)
family.mark("Identity Where", Trait.MOVES)
family.mark("Add Sub Sum", Trait.ADDS)
family.mark("Abs Add Clip Max Min Neg Relu Sub Sum", Trait.KEEPS_SCALE)
family.mark("Ceil Div Exp Floor Log Mod Mul Pow Reciprocal Round Sqrt", Trait.ARITHMETIC)
family.mark("Cos Sin Tan", Trait.PERIODIC)
family.mark("Atan Cos Erf Exp HardSigmoid Log Sigmoid Sign Sin Softsign Tan Tanh", Trait.MODEST)
family.scalars("Clip", 1, 2)


def broadcast_shapes(*shapes: Dims) -> Dims:
    result = shapes[0]
    for shape in shapes[1:]:
        if shape != result and shape:
            pairs = itertools.zip_longest(result[::-1], shape[::-1], fillvalue=1)
            result = tuple(itertools.starmap(_broadcast, pairs))[::-1]
    return result


def _broadcast(a: Size, b: Size) -> Size:
    if isinstance(a, int) and isinstance(b, int) and a != b and 1 not in (a, b):
        raise ShapeError(f"the sizes {a} and {b} do not broadcast")
    return sizes.broadcast(a, b)


def check_fits(site: Site, index: int, target: Dims) -> None:
    """An input, if it is there, must broadcast to a shape without changing it."""
    shape = site.fact(index).shape or ()
    for size, wanted in zip(shape[::-1], target[::-1], strict=False):
        if size != 1:
            site.agree(size, wanted, f"the sizes of input {index} and of what it applies to")


@family.rule(_UNARY)
def same_shape(site: Site) -> Dims | None:
    return site.fact(0).shape


@family.rule("Identity")
def _identity(site: Site) -> Fact:
    return site.fact(0)


@family.rule(_BROADCASTING)
def broadcasting(site: Site) -> Dims:
    if site.signature and "broadcast" in site.signature.attributes:
        return site.shape(0)  # before opset 7, only the second operand could be stretched
    return broadcast_shapes(*map(site.shape, range(len(site.facts))))


@family.rule("PRelu")
def _prelu(site: Site) -> Dims | None:
    data, slope = site.shape(0), site.shape(1) if site.since >= 7 else ()
    # onnxruntime stretches the data to fit the slope too, but foresees the data's own rank.
    return broadcast_shapes(data, slope) if len(slope) <= len(data) else None


@family.rule("SwiGLU GeGLU")
def _gated(site: Site) -> Dims | None:
    gate, value = site.fact(0).shape, site.fact(1).shape
    if gate is None or value is None:
        return value if gate is None else gate
    return site.agree_all(gate, value, "the gate and the value")


def _divide(a: Array, b: Array) -> Array:
    if exact.is_float(a):
        return np.asarray(a / b)
    return np.asarray((a - _remainder(a, b)) // b)  # toward zero, where numpy rounds down


def _remainder(a: Array, b: Array) -> Array:
    if not exact.is_float(a) and not b.all():
        raise UnknownError
    return np.asarray(np.fmod(a, b))


def _power(base: Array, exponent: Array) -> Array:
    """Only whole results, which any `pow` gets right."""
    result = np.power(base.astype(np.float64), exponent.astype(np.float64))
    operands = np.concatenate([x.astype(np.float64).reshape(-1) for x in (base, exponent, result)])
    if not ((operands == np.round(operands)) & (np.abs(operands) <= 2**24)).all():
        raise UnknownError
    return np.asarray(result)


def _extreme(pick: Callable[[Array, Array], Array]) -> Callable[..., Array]:
    def of_all(*arrays: Array) -> Array:
        if any((array != array).any() for array in arrays):  # runtimes differ on NaN
            raise UnknownError
        return functools.reduce(pick, arrays)

    return of_all


_EXACT: dict[str, Callable[..., Array]] = {
    "Abs": np.abs,
    "Add": np.add,
    "And": np.logical_and,
    "BitwiseAnd": np.bitwise_and,
    "BitwiseNot": np.invert,
    "BitwiseOr": np.bitwise_or,
    "BitwiseXor": np.bitwise_xor,
    "Ceil": np.ceil,
    "Div": _divide,
    "Equal": np.equal,
    "Floor": np.floor,
    "Greater": np.greater,
    "GreaterOrEqual": np.greater_equal,
    "Less": np.less,
    "LessOrEqual": np.less_equal,
    "Max": _extreme(np.maximum),
    "Min": _extreme(np.minimum),
    "Mul": np.multiply,
    "Neg": np.negative,
    "Not": np.logical_not,
    "Or": np.logical_or,
    "Pow": _power,
    "Reciprocal": np.reciprocal,
    "Relu": lambda x: _extreme(np.maximum)(x, np.zeros_like(x)),
    "Round": np.rint,
    "Sign": np.sign,
    "Sqrt": np.sqrt,
    "Sub": np.subtract,
    "Sum": lambda *arrays: functools.reduce(np.add, arrays),
    "Xor": np.logical_xor,
}


@family.kernel(" ".join(_EXACT))
def _exactly(call: Call) -> Array:
    exact.require_type(call.arrays[0])
    if call.site.get("axis") is not None:  # the broadcasting of opsets before 7
        raise UnknownError
    return _EXACT[call.site.node.op_type](*call.arrays)


@family.kernel("Mod")
def _mod(call: Call) -> Array:
    a, b = call.arrays
    truncated = _remainder(a, b)  # first, since it also gives up on a division by 0
    if not call.site.get("fmod"):
        return np.asarray(np.mod(a, b))
    largest = max(np.abs(x.astype(np.float64)).max(initial=0) for x in (a, b))
    if not exact.is_float(a) and largest >= 2**53:
        raise UnknownError  # onnxruntime takes these through float64
    return truncated


@family.kernel("Clip")
def _clip(call: Call) -> Array:
    data = call.arrays[0]
    least, most = (*call.arrays[1:], None, None)[:2]  # either may be left out
    # A bound that is left out is the limit of the type, which still clips an infinity.
    limits = np.finfo(data.dtype) if exact.is_float(data) else np.iinfo(data.dtype)
    for bound, name, pick in ((least, "min", np.maximum), (most, "max", np.minimum)):
        limit = call.site.get(name, getattr(limits, name)) if bound is None else bound.reshape(())
        data = _extreme(pick)(data, np.asarray(limit, data.dtype))
    return np.asarray(data)


_ROUNDED: dict[str, Callable[..., Array]] = {
    "Acos": np.arccos,
    "Acosh": np.arccosh,
    "Add": np.add,
    "Asin": np.arcsin,
    "Asinh": np.arcsinh,
    "Atan": np.arctan,
    "Atanh": np.arctanh,
    "Cos": np.cos,
    "Cosh": np.cosh,
    "Div": np.divide,
    "Exp": np.exp,
    "Log": np.log,
    "Mean": lambda *arrays: functools.reduce(np.add, arrays) / len(arrays),
    "Mul": np.multiply,
    "Neg": np.negative,
    "Pow": np.power,
    "Reciprocal": np.reciprocal,
    "Sigmoid": lambda x: np.exp(-np.logaddexp(0, -x)),
    "Sin": np.sin,
    "Sinh": np.sinh,
    "Softplus": lambda x: np.logaddexp(0, x),
    "Softsign": lambda x: x / (1 + np.abs(x)),
    "Sqrt": np.sqrt,
    "Sub": np.subtract,
    "Tan": np.tan,
    "Tanh": np.tanh,
}


@family.rounding(" ".join(_ROUNDED))
def _roughly(call: Call) -> Array:
    if call.site.get("axis") is not None:  # the broadcasting of opsets before 7
        raise UnknownError
    return _ROUNDED[call.site.node.op_type](*call.arrays)


_MOST_ONE_BY_ONE = 2**20  # numpy has no `erf`, so each element takes a call


@family.rounding("Erf")
def _erf(call: Call) -> Array:
    if call.arrays[0].size > _MOST_ONE_BY_ONE:
        raise UnknownError
    return np.array([*map(math.erf, call.arrays[0].flat)])


@family.kernel("Where", ALL, slice(1, 3))
def _where(call: Call) -> Array:
    return np.where(*call.arrays)  # type: ignore[no-any-return]
