"""Operators that work element by element, and broadcasting."""

from __future__ import annotations

import itertools

from onnxmodel.inference import sizes
from onnxmodel.inference.facts import Dims, Fact
from onnxmodel.inference.node_site import ShapeError, Site, axis_in
from onnxmodel.inference.sizes import Size
from onnxmodel.operator_table.standard.registry import rule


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


@rule(
    "Abs Acos Acosh Asin Asinh Atan Atanh Bernoulli BitCast BitwiseNot Cast CastLike Ceil Celu "
    "Clip Cos Cosh CumProd CumSum Elu Erf Exp Expm1 Floor Gelu HardSigmoid HardSwish IsInf IsNaN "
    "LRN LeakyRelu Log Log1p LogCumSumExp LpNormalization MeanVarianceNormalization Mish Neg Not "
    "RandomNormalLike RandomUniformLike Reciprocal RegexFullMatch Relu ReverseSequence Round Selu "
    "Shrink Sigmoid Sign Sin Sinh Softplus Softsign Sqrt Swish Tan Tanh TensorScatter "
    "ThresholdedRelu Trilu"
)
def same_shape(site: Site) -> Dims | None:
    return site.fact(0).shape


@rule("Softmax LogSoftmax Hardmax")
def _along_an_axis(site: Site) -> Dims:
    if site.since >= 13 and not any(a.ref_attr_name for a in site.node.attributes):
        axis_in(site.get("axis"), len(site.shape(0)))
    return site.shape(0)


@rule("Identity")
def _identity(site: Site) -> Fact:
    return site.fact(0)


@rule("Dropout")
def _dropout(site: Site) -> list[Dims]:
    return [site.shape(0)] * 2


@rule(
    "Add And BitShift BitwiseAnd BitwiseOr BitwiseXor Div Equal Greater GreaterOrEqual Less "
    "LessOrEqual Max Mean Min Mod Mul Or Pow StringConcat Sub Sum Where Xor"
)
def broadcasting(site: Site) -> Dims:
    if site.signature and "broadcast" in site.signature.attributes:
        return site.shape(0)  # before opset 7, only the second operand could be stretched
    return broadcast_shapes(*map(site.shape, range(len(site.facts))))


@rule("PRelu")
def _prelu(site: Site) -> Dims:
    # onnxruntime also stretches the data to fit the slope.
    return broadcast_shapes(site.shape(0), site.shape(1) if site.since >= 7 else ())


@rule("SwiGLU GeGLU")
def _gated(site: Site) -> Dims | None:
    gate, value = site.fact(0).shape, site.fact(1).shape
    if gate is None or value is None:
        return value if gate is None else gate
    return site.agree_all(gate, value, "the gate and the value")


@rule("QuantizeLinear DequantizeLinear")
def _quantizing(site: Site) -> Dims:
    shape, scales = site.shape(0), site.fact(1).shape
    is_per_axis = scales is not None and len(scales) == 1 and sizes.differs(scales[0], 1)
    if scales and is_per_axis and site.since >= 13 and not site.get("block_size"):
        site.agree(
            shape[axis_in(site.get("axis"), len(shape))], scales[0], "the axis and its scales"
        )
    return shape


@rule("DynamicQuantizeLinear")
def _dynamic_quantize(site: Site) -> list[Dims | None]:
    return [site.fact(0).shape, (), ()]
