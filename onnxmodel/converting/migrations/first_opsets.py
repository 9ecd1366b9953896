"""The changes up to opset 7. Runtimes begin there, so these have a way up and none down."""

from __future__ import annotations

import numpy as np

from onnxmodel.converting.migrations.registry import up
from onnxmodel.converting.moving_node import MovingNode, NoFormError
from onnxmodel.inference import sizes
from onnxmodel.ir.data_types import DataType


@up(6, "Abs Add BatchNormalization Ceil Clip Div Dropout Elu Exp Floor HardSigmoid")
@up(6, "InstanceNormalization LeakyRelu Log Max Mean Min Mul Neg PRelu Reciprocal Relu")
@up(6, "Sigmoid Sqrt Sub Sum Tanh")
def no_hint_on_memory(m: MovingNode) -> None:
    m.drop("consumed_inputs")


@up(6, "Selu")
def rounded_coefficients(m: MovingNode) -> None:
    """The defaults had fewer digits."""
    m.set(alpha=m.get("alpha"), gamma=m.get("gamma"))
    no_hint_on_memory(m)


@up(2, "GlobalLpPool LpPool")
def whole_power(m: MovingNode) -> None:
    if not float(m.get("p")).is_integer():
        raise m.refuse("p")
    if m.op_type == "LpPool" and not m.get("kernel_shape"):
        raise NoFormError("it lacks the attribute 'kernel_shape'")
    m.set(p=int(m.get("p")))


@up(2, "Pad")
def paddings_renamed(m: MovingNode) -> None:
    m.set(pads=m.get("paddings"))
    m.drop("paddings")


@up(2, "Split")
def lengths_only_as_attribute(m: MovingNode) -> None:
    if m.has(1):
        m.set(split=m.array(1, "split").astype(np.int64).reshape(-1).tolist())
    m.feed(1, "")


@up(3, "GRU")
def direction_respelled(m: MovingNode) -> None:
    if m.get("direction") == "foward":  # as the first specification had it
        m.drop("direction")


@up(4, "Concat")
def axis_is_required(m: MovingNode) -> None:
    m.set(axis=m.get("axis", 1))


@up(5, "Reshape")
def shape_to_input(m: MovingNode) -> None:
    if "shape" not in m.attributes:
        raise NoFormError("it lacks the attribute 'shape'")
    m.to_input("shape", 1)
    no_hint_on_memory(m)


@up(6, "Cast")
def type_by_number(m: MovingNode) -> None:
    if m.get("to") not in DataType.__members__:
        raise m.refuse("to")
    m.set(to=int(DataType[m.get("to")]))


@up(6, "Tile")
def repeats_for_every_axis(m: MovingNode) -> None:
    times, axis = m.array(1, "tiles"), m.array(2, "axis")
    if times.size != 1 or axis.size != 1 or not -m.rank() <= axis.item() < m.rank():
        raise NoFormError("it needs one number of tiles, and one axis of its input")
    repeats = [1] * m.rank()
    repeats[int(axis.item())] = int(times.item())
    m.inputs = [m.inputs[0], m.key(repeats, "repeats")]


def _align(m: MovingNode, axis: int) -> None:
    """Have the second input, whose axes begin at this axis of the first, broadcast as in numpy."""
    if (shape := m.fact(1).shape) is not None and all(size == 1 for size in shape):
        return
    rank = m.rank(1)
    if axis < 0 or axis + rank > m.rank():
        raise NoFormError(f"its second input does not fit the first from axis {axis} on")
    if added := list(range(rank, m.rank() - axis)):
        m.feed(1, m.op("Unsqueeze", m.inputs[1], added))


@up(7, "Add And Div Equal Greater Less Mul Or Pow Sub Xor")
def broadcast_as_numpy_does(m: MovingNode) -> None:
    if m.get("broadcast") and m.get("axis") is not None:
        _align(m, m.get("axis"))
    m.drop("axis", "broadcast")


@up(7, "PRelu")
def slope_for_each_channel(m: MovingNode) -> None:
    """A vector of slopes went along the channels, where now it goes along the last axis."""
    slopes, shape = m.fact(1).shape, m.fact(0).shape
    if m.rank(1) != 1 or slopes == (1,) or m.rank() <= 2:
        return
    if slopes and shape and not sizes.differs(slopes[0], shape[1]):
        _align(m, 1)


@up(7, "Gemm")
def addend_always_broadcasts(m: MovingNode) -> None:
    m.drop("broadcast")


@up(7, "GRU LSTM RNN")
def sequence_by_outputs(m: MovingNode) -> None:
    m.drop("output_sequence")


def _asks_for_training(m: MovingNode) -> bool:
    """Exporters left `is_test` out of models for inference, so only a stated 0 counts."""
    return "is_test" in m.attributes and not m.get("is_test")


@up(7, "Dropout")
def never_training(m: MovingNode) -> None:
    if _asks_for_training(m):
        raise m.refuse("is_test")
    m.drop("is_test")


@up(7, "BatchNormalization")
def mode_by_outputs(m: MovingNode) -> None:
    if m.get("is_test"):
        if any(map(m.is_read, range(1, len(m.outputs)))):
            raise NoFormError("its statistics are read, and with is_test it gives none")
        del m.outputs[1:]
    if not any(m.outputs[1:]):
        if _asks_for_training(m):
            raise m.refuse("is_test")
        if not m.get("spatial") and m.rank(1) == 1:  # it said only how statistics were gathered
            m.drop("spatial")
    m.drop("is_test")


@up(7, "Upsample")
def scales_for_every_axis(m: MovingNode) -> None:
    m.set(scales=[1.0, 1.0, m.get("height_scale"), m.get("width_scale")])
    m.drop("height_scale", "width_scale")
    if m.get("mode") == "bilinear":
        m.set(mode="linear")
