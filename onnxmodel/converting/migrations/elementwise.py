"""Arithmetic, comparisons and activations."""

from __future__ import annotations

import math

import numpy as np

from onnxmodel.converting.migrations.registry import down, for_other_types, up
from onnxmodel.converting.moving_node import MovingNode, NoFormError
from onnxmodel.ir.data_types import DataType, facts_of


def _fold(m: MovingNode, op_type: str) -> str:
    result = m.inputs[0]
    for key in m.inputs[1:]:
        result = m.op(op_type, result, key)
    return result


@down(8, "Max Min Sum Mean")
def without_broadcasting(m: MovingNode) -> None:
    shapes = {m.fact(index).shape for index in range(len(m.inputs))}
    if len(m.inputs) == 1 or (len(shapes) == 1 and None not in shapes):
        return
    if m.op_type == "Sum":
        m.become("Identity", _fold(m, "Add"))
    elif m.op_type == "Mean":
        m.become("Div", _fold(m, "Add"), m.like(len(m.inputs)))
    else:
        raise NoFormError("its inputs may differ in shape, and it broadcasts only from opset 8")


@for_other_types("Max Min")
def choose_by_comparing(m: MovingNode) -> None:
    if not facts_of(m.dtype()).is_integer:  # a comparison would lose a NaN
        return
    compare = "Greater" if m.op_type == "Max" else "Less"
    best = m.inputs[0]
    for key in m.inputs[1:]:
        best = m.op("Where", m.op(compare, best, key), best, key)
    m.become("Identity", best)


@for_other_types("Relu")
def relu_as_max(m: MovingNode) -> None:
    m.become("Max", m.inputs[0], m.like(0))


@for_other_types("Where")
def choose_as_float32(m: MovingNode) -> None:
    if m.fact(1).dtype is DataType.BFLOAT16:
        wide = (m.cast(key, DataType.FLOAT) for key in m.inputs[1:])
        m.become("Cast", m.op("Where", m.inputs[0], *wide), to=int(DataType.BFLOAT16))


@for_other_types("Pow")
def exponent_like_base(m: MovingNode) -> None:
    exponent = m.fact(1).constant()
    if exponent is not None and exponent.size == 1 and m.dtype() in ("float32", "float64"):
        narrowed = exponent.astype(m.dtype().numpy())
        if narrowed.item() == exponent.item():
            m.feed(1, narrowed)


@up(10, "Dropout")
def mask_as_numbers(m: MovingNode) -> None:
    if len(m.outputs) > 1 and m.outputs[1]:
        m.then(lambda made, wanted: m.op("Cast", made, to=int(m.dtype()), out=wanted), 1)


@down(10, "Dropout")
def mask_as_booleans(m: MovingNode) -> None:
    if len(m.outputs) > 1 and m.outputs[1]:
        m.then(lambda made, wanted: m.op("Cast", made, to=int(DataType.BOOL), out=wanted), 1)


def _refuse_mask(m: MovingNode) -> None:
    if m.is_read(1):
        raise NoFormError("its mask is read, and before opset 12 runtimes differ on what that is")


@up(12, "Dropout")
def ratio_to_input(m: MovingNode) -> None:
    _refuse_mask(m)
    m.to_input("ratio", 1)


@down(12, "Dropout")
def ratio_to_attribute(m: MovingNode) -> None:
    _refuse_mask(m)
    if m.has(2) and m.array(2, "training_mode").any():
        raise NoFormError("that opset has no training_mode")
    if (ratio := m.fact(1).constant()) is not None:
        m.set(ratio=float(ratio.item()))
    m.drop("seed")
    del m.inputs[1:]


@down(28, "Mod")
def floored_remainder_of_integers(m: MovingNode) -> None:
    dtype = m.known_type()
    if (dtype and facts_of(dtype).is_integer) or m.get("fmod"):
        return
    reason = "that opset has no fmod=0 for floats"
    raise NoFormError(reason if dtype else f"{reason}, and the type of input 0 is not known")


@down(11, "Gemm")
def addend_is_required(m: MovingNode) -> None:
    if not m.has(2):
        m.feed(2, m.like(0))


@down(29, "Gemm")
def matrices_only(m: MovingNode) -> None:
    """The first input had to be a matrix, so its leading axes are flattened and then restored."""
    if m.has(2) and m.get("beta") == 0:  # not even a NaN in the addend counts
        m.feed(2, "")
    if m.rank() == 2:
        return
    x, last = m.inputs[0], m.rank() - 1
    if m.get("transA") and last:
        x = m.op("Transpose", x, perm=[*range(last - 1), last, last - 1])
    m.drop("transA")
    columns = m.size(0 if m.get("transB") else 1, 1)
    shape = m.vector(*(m.size_of(x, axis) for axis in range(last)), columns)
    m.feed(0, m.op("Flatten", x, axis=last))
    if m.has(2) and m.rank(2) > 1:
        m.feed(2, m.op("Flatten", m.op("Expand", m.inputs[2], shape), axis=last))
    m.reshape_after(shape)


@down(12, "GreaterOrEqual LessOrEqual")
def compare_twice(m: MovingNode) -> None:
    strict = m.op(m.op_type.removesuffix("OrEqual"), *m.inputs)
    m.become("Or", strict, m.op("Equal", *m.inputs))


@down(10, "ThresholdedRelu")
def thresholded_relu(m: MovingNode) -> None:
    x = m.inputs[0]
    m.become("Where", m.op("Greater", x, m.like(m.get("alpha"))), x, m.like(0))


@for_other_types("Celu")
@down(12, "Celu")
def celu(m: MovingNode) -> None:
    if m.get("alpha") <= 0:
        raise m.refuse("alpha")
    dtype = m.wide_type() if m.fact(0).dtype else DataType.FLOAT  # its only type before opset 28
    alpha, x = np.array(m.get("alpha"), dtype.numpy()), m.cast(m.inputs[0], dtype)
    result = m.op("Mul", m.op("Elu", m.op("Div", x, alpha)), alpha)
    m.end_with(m.cast(result, m.fact(0).dtype or dtype))


@down(14, "HardSwish")
def hard_swish(m: MovingNode) -> None:
    m.become("Mul", m.inputs[0], m.op("HardSigmoid", m.inputs[0], alpha=1 / 6, beta=0.5))


@down(18, "Mish")
def mish(m: MovingNode) -> None:
    m.become("Mul", m.inputs[0], m.op("Tanh", m.op("Softplus", m.inputs[0])))


@down(20, "Gelu")
def gelu(m: MovingNode) -> None:
    x = m.inputs[0]
    if m.get("approximate") == "tanh":
        cubic = m.op("Mul", m.op("Mul", m.op("Mul", x, x), x), m.like(0.044715))
        curve = m.op("Tanh", m.op("Mul", m.op("Add", x, cubic), m.like(math.sqrt(2 / math.pi))))
    else:
        curve = m.op("Erf", m.op("Div", x, m.like(math.sqrt(2))))
    m.become("Mul", m.op("Mul", x, m.like(0.5)), m.op("Add", curve, m.like(1)))


@down(24, "Swish")
def swish(m: MovingNode) -> None:
    x = m.inputs[0]
    m.become("Mul", x, m.op("Sigmoid", m.op("Mul", x, m.like(m.get("alpha")))))


@down(28, "SwiGLU")
def swish_gate(m: MovingNode) -> None:
    m.become("Mul", m.op("Swish", m.inputs[0], alpha=m.get("alpha")), m.inputs[1])


@down(29, "GeGLU")
def gelu_gate(m: MovingNode) -> None:
    gate, value = (m.cast(key, m.wide_type()) for key in m.inputs)
    curve = m.op("Gelu", gate, approximate=m.choice("approximate", "none", "tanh"))
    m.end_with(m.cast_like(m.op("Mul", curve, value)))
