"""Arithmetic, comparisons and activations."""

from __future__ import annotations

import math

import numpy as np

from onnxmodel.converting.migrations.registry import EXPERIMENTS_END, down, for_other_types, up
from onnxmodel.converting.moving_node import Draft, NoFormError
from onnxmodel.ir.data_types import DataType, facts_of


def _fold(d: Draft, op_type: str) -> str:
    result = d.inputs[0]
    for key in d.inputs[1:]:
        result = d.op(op_type, result, key)
    return result


@down(8, "Max Min Sum Mean")
def without_broadcasting(d: Draft) -> None:
    shapes = {d.fact(index).shape for index in range(len(d.inputs))}
    if len(d.inputs) == 1 or (len(shapes) == 1 and None not in shapes):
        return
    if d.op_type == "Sum":
        d.become("Identity", _fold(d, "Add"))
    elif d.op_type == "Mean":
        d.become("Div", _fold(d, "Add"), d.like(len(d.inputs)))
    else:
        raise NoFormError("its inputs may differ in shape, and it broadcasts only from opset 8")


@for_other_types("Max Min")
def choose_by_comparing(d: Draft) -> None:
    if not facts_of(d.dtype()).is_integer:  # a comparison would lose a NaN
        return
    compare = "Greater" if d.op_type == "Max" else "Less"
    best = d.inputs[0]
    for key in d.inputs[1:]:
        best = d.op("Where", d.op(compare, best, key), best, key)
    d.become("Identity", best)


@for_other_types("Relu")
def relu_as_max(d: Draft) -> None:
    d.become("Max", d.inputs[0], d.like(0))


@for_other_types("Pow")
def exponent_like_base(d: Draft) -> None:
    exponent = d.fact(1).constant()
    if exponent is not None and exponent.size == 1 and d.dtype() in ("float32", "float64"):
        narrowed = exponent.astype(d.dtype().numpy())
        if narrowed.item() == exponent.item():
            d.feed(1, narrowed)


@up(10, "Dropout")
def mask_as_numbers(d: Draft) -> None:
    if len(d.outputs) > 1 and d.outputs[1]:
        d.then(lambda made, wanted: d.op("Cast", made, to=int(d.dtype()), out=wanted), 1)


@down(10, "Dropout")
def mask_as_booleans(d: Draft) -> None:
    if len(d.outputs) > 1 and d.outputs[1]:
        d.then(lambda made, wanted: d.op("Cast", made, to=int(DataType.BOOL), out=wanted), 1)


def _refuse_mask(d: Draft) -> None:
    if d.is_read(1):
        raise NoFormError("its mask is read, and before opset 12 runtimes differ on what that is")


@up(12, "Dropout")
def ratio_to_input(d: Draft) -> None:
    _refuse_mask(d)
    d.to_input("ratio", 1)


@down(12, "Dropout")
def ratio_to_attribute(d: Draft) -> None:
    _refuse_mask(d)
    if d.has(2) and d.array(2, "training_mode").any():
        raise NoFormError("that opset has no training_mode")
    if (ratio := d.fact(1).constant()) is not None:
        d.set(ratio=float(ratio.item()))
    d.drop("seed")
    del d.inputs[1:]


@down(28, "Mod")
def floored_remainder_of_integers(d: Draft) -> None:
    dtype = d.known_type()
    if (dtype and facts_of(dtype).is_integer) or d.get("fmod"):
        return
    reason = "that opset has no fmod=0 for floats"
    raise NoFormError(reason if dtype else f"{reason}, and the type of input 0 is not known")


@down(11, "Gemm")
def addend_is_required(d: Draft) -> None:
    if not d.has(2):
        d.feed(2, d.like(0))


@down(29, "Gemm")
def matrices_only(d: Draft) -> None:
    if d.rank() != 2:
        raise NoFormError("before opset 29 it takes only matrices")
    if d.has(2) and d.get("beta") == 0:  # not even a NaN in the addend counts
        d.feed(2, "")


@down(12, "GreaterOrEqual LessOrEqual")
def compare_twice(d: Draft) -> None:
    strict = d.op(d.op_type.removesuffix("OrEqual"), *d.inputs)
    d.become("Or", strict, d.op("Equal", *d.inputs))


@down(10, "ThresholdedRelu")
def thresholded_relu(d: Draft) -> None:
    x = d.inputs[0]
    d.become("Where", d.op("Greater", x, d.like(d.get("alpha"))), x, d.like(0))


@down(12, "Celu")
def celu(d: Draft) -> None:
    if d.get("alpha") <= 0:
        raise d.refuse("alpha")
    alpha = d.like(d.get("alpha"))
    d.become("Mul", d.op("Elu", d.op("Div", d.inputs[0], alpha)), alpha)


@down(14, "HardSwish")
def hard_swish(d: Draft) -> None:
    d.become("Mul", d.inputs[0], d.op("HardSigmoid", d.inputs[0], alpha=1 / 6, beta=0.5))


@down(18, "Mish")
def mish(d: Draft) -> None:
    d.become("Mul", d.inputs[0], d.op("Tanh", d.op("Softplus", d.inputs[0])))


@down(20, "Gelu")
def gelu(d: Draft) -> None:
    x = d.inputs[0]
    if d.get("approximate") == "tanh":
        cubic = d.op("Mul", d.op("Mul", d.op("Mul", x, x), x), d.like(0.044715))
        curve = d.op("Tanh", d.op("Mul", d.op("Add", x, cubic), d.like(math.sqrt(2 / math.pi))))
    else:
        curve = d.op("Erf", d.op("Div", x, d.like(math.sqrt(2))))
    d.become("Mul", d.op("Mul", x, d.like(0.5)), d.op("Add", curve, d.like(1)))


@down(24, "Swish")
def swish(d: Draft) -> None:
    x = d.inputs[0]
    d.become("Mul", x, d.op("Sigmoid", d.op("Mul", x, d.like(d.get("alpha")))))


@up(EXPERIMENTS_END, "Affine")
def affine(d: Draft) -> None:
    scaled = d.op("Mul", d.inputs[0], d.like(d.get("alpha", 1.0)))
    d.become("Add", scaled, d.like(d.get("beta", 0.0)))


@up(EXPERIMENTS_END, "Scale")
def scale(d: Draft) -> None:
    d.become("Mul", d.inputs[0], d.like(d.get("scale", 1.0)))


@up(EXPERIMENTS_END, "ScaledTanh ParametricSoftplus")
def scaled_activation(d: Draft) -> None:
    inner = d.op("Mul", d.inputs[0], d.like(d.get("beta", 1.0)))
    curve = d.op("Tanh" if d.op_type == "ScaledTanh" else "Softplus", inner)
    d.become("Mul", curve, d.like(d.get("alpha", 1.0)))


@up(EXPERIMENTS_END, "ImageScaler")
def image_scaler(d: Draft) -> None:
    bias = np.array(d.get("bias", [0]), np.float32).reshape(-1, 1, 1)
    d.become("Add", d.op("Mul", d.inputs[0], d.like(d.get("scale", 1.0))), d.like(d.key(bias)))
