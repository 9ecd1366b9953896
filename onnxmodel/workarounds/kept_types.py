"""Where a signature allows float16 or int32, and onnxruntime's CPU still cannot load the model.

`convert_dtype` keeps the old type there. The CPU has so few kernels for float64 and bfloat16 that
a model in those is meant for another runtime, and so their gaps are not listed.
"""

from __future__ import annotations

from collections.abc import Sequence

from onnxmodel.inference.facts import Fact, known_values
from onnxmodel.ir.data_types import DataType
from onnxmodel.ir.graph import Node
from onnxmodel.ops.signatures import Parameter, Signature
from onnxmodel.ops.special import names

# Most have no kernel. The shape rules of `Pad` and `Range`, and the function body of
# `CenterCropPad`, take their sizes to be int64.
_OPERATORS = {
    DataType.FLOAT16: names(
        "Bernoulli BlackmanWindow EyeLike HammingWindow HannWindow MelWeightMatrix OneHot "
        "RandomNormal RandomUniform"
    ),
    DataType.INT32: names("CenterCropPad Multinomial OneHot Range Trilu Unique"),
}
_INPUTS = {("Pad", "axes"), ("Resize", "roi")}


def fails_in(signature: Signature, parameter: Parameter, dtype: DataType) -> bool:
    if dtype not in _OPERATORS:
        return False
    is_listed = signature.name in _OPERATORS[dtype] or (signature.name, parameter.name) in _INPUTS
    return is_listed or signature.domain == "ai.onnx.ml"


def goes_wrong_in_float16(
    operator: str, node: Node, operands: Sequence[Fact], old: DataType
) -> bool:
    """Whether this form of an operator fails in float16, or does something else.

    The scatters have no reductions in that type. Random numbers are drawn in it only if the
    input is converted too, and so is of the `old` type. A `Dropout` that trains drops nothing once
    it is optimized.
    """
    if operator in ("ScatterElements", "ScatterND"):
        return bool(node.get("reduction", "none") != "none")
    if operator in ("RandomNormalLike", "RandomUniformLike"):
        return not operands or operands[0].dtype is not old
    if operator == "Dropout" and len(node.inputs) > 2 and node.inputs[2]:
        training = known_values(operands[2])
        return training is None or bool(training.any())
    return False


def crashes_in_float16(transpose: Node, factors: Sequence[Fact]) -> bool:
    """Whether a `Transpose` must not be float16 if it leads to a `MatMul` of these factors.

    The optimizer starts to fuse one that moves the batch axis, gives up if the ranks differ, and
    leaves the graph in a state that ends the process.
    """
    perm = transpose.get("perm", ())
    ranks = {None if fact.shape is None else len(fact.shape) for fact in factors}
    return len(perm) > 2 and perm[0] == 1 and ranks != {len(perm)}
