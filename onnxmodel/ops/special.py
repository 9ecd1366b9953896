"""What particular operators mean that their signatures do not say."""

from __future__ import annotations

from collections.abc import Sized

from onnxmodel.ir.enums import AttributeType
from onnxmodel.ir.graph import Node


def names(text: str) -> frozenset[str]:
    return frozenset(text.split())


PAST_THE_END, BEFORE_THE_START = 2**63 - 1, -(2**63)
"""The ends that take a `Slice` all the way, forward and backward."""

EXPERIMENTAL = names(
    "ATen Affine ConstantFill Crop DynamicSlice GRUUnit GivenTensorFill ImageScaler "
    "ParametricSoftplus Scale ScaledTanh"
)
"""Old exporters wrote these into the standard domain, and `onnx.checker` lets them pass."""

ONE_OR_ALL_OUTPUTS = names("BatchNormalization")

MEANING_BY_OUTPUTS = names("BatchNormalization Split")
"""What the first output is depends on how many there are."""

COMMUTATIVE = names("Add Mul And Or Xor Equal BitwiseAnd BitwiseOr BitwiseXor")

RANDOM = names(
    "Bernoulli Dropout Multinomial RandomNormal RandomNormalLike RandomUniform RandomUniformLike"
)

QUANTIZING = names("DequantizeLinear DequantizePacked DynamicQuantizeLinear QuantizeLinear")
"""Runtimes look for these around each operator, to run that on integers."""

DTYPE_ATTRIBUTES = ("to", "dtype", "output_dtype", "output_datatype", "output_type")
"""Integer attributes that hold the data type of an output."""

FLAGS = names(
    "allowzero ceil_mode exclusive fmod inverse keepdims new_axis noop_with_empty_axes onesided "
    "reverse"
)
"""Attributes that are 0 or 1. Runtimes differ on what another number means."""

_RUNTIME_INTEGERS = names(
    "K N axis bits ceil_mode channels_last gather_axis group hidden_size kv_cache_bit_width "
    "kv_num_heads num_heads past_present_share_buffer sliding_window_cache stash_type transA "
    "transB transBatchA transBatchB"
)
_RUNTIME_LISTS = names("dilations kernel_shape pads qkv_hidden_sizes strides")
RUNTIME_ATTRIBUTES = {
    **dict.fromkeys(_RUNTIME_INTEGERS, AttributeType.INT),
    **dict.fromkeys(_RUNTIME_LISTS, AttributeType.INTS),
    **dict.fromkeys(("auto_pad", "direction"), AttributeType.STRING),
}
"""The attributes that bear on shapes in onnxruntime's operators, which have no signatures."""

_VECTOR_NAMES = names(
    "axes starts ends steps shape pads repeats scales sizes roi image_shape block_shape K"
)
_OTHER_VECTORS = {("Split", "split"), ("ConstantOfShape", "input"), ("Compress", "condition")}
_NOT_VECTORS = {("Attention", "K"), ("FlexAttention", "K")}

_NAMING_ATTRIBUTES = {("ai.onnx.preview.training", "Gradient"): ("xs", "y", "zs")}


def is_vector_input(op_type: str, name: str) -> bool:
    """Whether an input must have rank 1, even when it holds one number."""
    if name in _VECTOR_NAMES:
        return (op_type, name) not in _NOT_VECTORS
    return (op_type, name) in _OTHER_VECTORS


def naming_attributes(node: Node) -> tuple[str, ...]:
    """The attributes whose strings are the names of values that the node reads."""
    return _NAMING_ATTRIBUTES.get((node.domain, node.op_type), ())


def constant_problem(attributes: Sized) -> str:
    """What is wrong with a `Constant` that has these attributes, if anything is."""
    if len(attributes) == 1:
        return ""
    return f"takes exactly one value attribute, but has {len(attributes)}"
