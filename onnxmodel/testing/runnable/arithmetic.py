"""Recipes that compute element by element, or reduce."""

from __future__ import annotations

import math

from onnxmodel.testing.runnable.sketch import Held, Sketch, recipe, recipe_for_each


@recipe_for_each("Relu Neg Abs Identity Floor Ceil Round Sign LeakyRelu Elu Selu Celu Softplus")
@recipe_for_each("ThresholdedRelu HardSwish Gelu Mish Shrink Dropout")
def _keeps_magnitude(s: Sketch, name: str) -> Held:
    x = s.pick()
    alpha = {"alpha": s.rng.choice([None, 0.5])} if name in ("LeakyRelu", "Elu", "Celu") else {}
    return Held(s.call(name, x.value, **alpha), x.bound + 1)


@recipe_for_each("Sigmoid Tanh Sin Cos Atan Erf Softsign HardSigmoid")
def _squashes(s: Sketch, name: str) -> Held:
    return Held(s.call(name, s.pick().value))


@recipe_for_each("Exp Cosh")
def _grows(s: Sketch, name: str) -> Held:
    x = s.pick(suits=lambda held: held.bound <= 3)
    return Held(s.call(name, x.value), math.exp(x.bound), is_positive=True)


@recipe_for_each("Log Sqrt Reciprocal")
def _of_positive(s: Sketch, name: str) -> Held:
    x = s.positive(lambda _: True)
    return Held(s.call(name, x.value), max(x.bound, 20), name == "Sqrt")


@recipe_for_each("Add Sub Mul", weight=4)
def _binary(s: Sketch, name: str) -> Held:
    dtype = s.rng.choice(["float32"] * 5 + ["int64"])
    a = s.pick(dtype)
    pair = [a, s.beside(a, dtype)]
    s.rng.shuffle(pair)
    bound = math.prod(x.bound for x in pair) if name == "Mul" else sum(x.bound for x in pair)
    return Held(s.call(name, *(x.value for x in pair)), bound)


@recipe_for_each("Max Min Sum Mean", since=8)
def _variadic(s: Sketch, name: str) -> Held:
    first = s.pick()
    # onnxruntime's Mean does not broadcast.
    others = [first if name == "Mean" else s.beside(first) for _ in range(s.rng.randrange(3))]
    operands = [first, *others]
    return Held(s.call(name, *(x.value for x in operands)), sum(x.bound for x in operands))


@recipe("Div", weight=2)
def _divide(s: Sketch) -> Held:
    if s.rng.random() < 0.3:
        x = s.pick("int64")
        return Held(x.value / s.rng.choice([1, 2, -2]), x.bound)
    x = s.pick()
    return Held(x.value / s.beside(x, is_positive=True).value, 20 * x.bound)


@recipe("Mod")
def _remainder(s: Sketch) -> Held:
    return Held(s.op.Mod(s.pick("int64").value, s.rng.choice([2, -3]), fmod=s.flag()), 3)


@recipe("Pow")
def _power(s: Sketch) -> Held:
    x, exponent = s.pick(), s.rng.choice([2.0, 1.0, 3.0])
    return Held(x.value**exponent, x.bound**exponent)


@recipe("PRelu")
def _parametric(s: Sketch) -> Held:
    x = s.pick()
    return Held(s.op.PRelu(x.value, s.constant("float32", x.shape[-1:]).value), 2 * x.bound)


@recipe("Clip")
def _clip(s: Sketch) -> Held:
    x, least, most = s.pick(), s.rng.choice([None, -1.0, 0.5]), s.rng.choice([None, 1.0, 6.0])
    return Held(s.op.Clip(x.value, min=least, max=most), x.bound, least == 0.5)


@recipe_for_each("Less Greater LessOrEqual GreaterOrEqual Equal")
def _compare(s: Sketch, name: str) -> Held:
    dtype = "int64" if name == "Equal" else "float32"
    x = s.pick(dtype)
    return Held(s.call(name, x.value, s.beside(x, dtype).value))


@recipe_for_each("And Or Xor Not")
def _logic(s: Sketch, name: str) -> Held:
    x = s.pick("bool")
    others = [] if name == "Not" else [s.beside(x, "bool").value]
    return Held(s.call(name, x.value, *others))


@recipe("Where", weight=2)
def _where(s: Sketch) -> Held:
    a = s.pick()
    b = s.beside(a)
    return Held(s.op.Where(s.beside(a, "bool").value, a.value, b.value), a.bound + b.bound)


@recipe("Cast", weight=5)
def _cast(s: Sketch) -> Held:
    usual = ["float32", "float32", "int64", "bool"]
    x = s.pick(s.rng.choice(usual))
    value = x.value.astype(s.rng.choice([*usual, "float64", "int32"])) if s.flag() else x.value
    return Held(value.astype(s.rng.choice(usual)), x.bound)


@recipe("CastLike")
def _cast_like(s: Sketch) -> Held:
    x = s.pick("int64")
    return Held(s.op.CastLike(x.value, s.pick().value), x.bound)


@recipe_for_each("ReduceSum ReduceMean ReduceMax ReduceMin ReduceL1 ReduceL2 ReduceLogSumExp")
def _reduce(s: Sketch, name: str) -> Held:
    x = s.ranked(1)
    axes = s.rng.choice([[s.axis(x)], [s.axis(x)], None])
    return Held(s.call(name, x.value, axes=axes, keepdims=s.flag()), 4 * x.bound)


@recipe_for_each("ArgMax ArgMin")
def _position(s: Sketch, name: str) -> Held:
    x = s.ranked(1)
    return Held(s.call(name, x.value, axis=s.axis(x), keepdims=s.flag()), 10)


@recipe_for_each("Softmax LogSoftmax Hardmax")
def _softmax(s: Sketch, name: str) -> Held:
    x = s.ranked(2)
    return Held(s.call(name, x.value, axis=s.rng.choice([None, s.axis(x)])), 2 * x.bound + 5)


@recipe("CumSum")
def _running_sum(s: Sketch) -> Held:
    x = s.ranked(1)
    return Held(s.op.CumSum(x.value, s.axis(x), exclusive=s.flag(), reverse=s.flag()), 4 * x.bound)
