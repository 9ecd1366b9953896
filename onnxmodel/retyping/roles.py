"""What the standard's operators do to the size and the precision of their operands."""

from __future__ import annotations

from onnxmodel.ops.special import names

CONTAINERS = names(
    "ConcatFromSequence Optional OptionalGetElement SequenceAt SequenceConstruct SequenceErase "
    "SequenceInsert SplitToSequence"
)
"""They put tensors into a sequence or an optional, or take them out."""

MOVES = CONTAINERS | names(
    "Cast CastLike CenterCropPad Compress Concat DepthToSpace Expand Flatten Gather GatherElements "
    "GatherND Identity Pad Reshape ReverseSequence Slice SpaceToDepth Split Squeeze Tile Transpose "
    "Trilu Unsqueeze Where"
)
"""They choose and arrange elements, and compute none."""

FILLS = names("ConstantOfShape EyeLike SequenceEmpty")

MEASURES = names("OptionalHasElement SequenceLength Shape Size")
"""They look at no element."""

TAKES_ANY_TYPE = MEASURES | names("Cast CastLike")
"""Their first input may have any type, whatever the other ports have."""

ADDITIONS = names("Add Sub Sum")

SUMS = names("CumSum GlobalAveragePool ReduceL1 ReduceMean ReduceSum")

KEEPS_THE_SCALE = MOVES | names("Abs Add Clip Max Min Neg ReduceMax ReduceMin Relu Resize Sub Sum")
"""A result is about as large, or as small, as an operand."""

ARITHMETIC = (
    KEEPS_THE_SCALE
    | SUMS
    | names("Ceil Div Exp Floor Log Mod Mul Pow Range Reciprocal ReduceProd Round Sqrt")
)
"""What sizes, positions and angles are worked out with."""

SOFTMAXES = names("LogSoftmax Softmax")

PERIODIC = names("Cos Sin Tan")

_SQUASHING = names("Atan Erf Exp HardSigmoid Hardmax Log Sigmoid Sign Softmax Softsign Tanh")


def has_modest_results(op_type: str) -> bool:
    """Whether results are of an everyday size, even for huge operands. Runtimes' count too."""
    return op_type in _SQUASHING | PERIODIC or "Norm" in op_type or "Attention" in op_type
