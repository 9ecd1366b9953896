"""What particular operators mean that their signatures do not say."""

from __future__ import annotations

from collections.abc import Sized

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

OPEN_TO_ATTRIBUTES = frozenset(
    ("com.microsoft", name)
    for name in names(
        "BiasDropout BitmaskBiasDropout BitmaskDropout EPContext QOrderedLayerNormalization Snpe"
    )
)
"""onnxruntime lets these have attributes that their schemas do not list."""

ONE_OR_ALL_OUTPUTS = names("BatchNormalization")

DTYPE_ATTRIBUTES = ("to", "dtype", "output_dtype", "output_datatype", "output_type")
"""Integer attributes that hold the data type of an output."""

FLAGS = names(
    "allowzero ceil_mode exclusive fmod inverse keepdims new_axis noop_with_empty_axes onesided "
    "reverse"
)
"""Attributes that are 0 or 1. Runtimes differ on what another number means."""

_VECTOR_NAMES = names(
    "axes starts ends steps shape pads repeats scales sizes roi image_shape block_shape K"
)
_OTHER_VECTORS = {("Split", "split"), ("ConstantOfShape", "input"), ("Compress", "condition")}
_NOT_VECTORS = {("Attention", "K"), ("FlexAttention", "K")}

_RUNTIME_VECTORS = {
    "CropAndResize": names("batch_indices"),
    "DynamicSlice": names("starts ends axes"),
    "GroupQueryAttention": names("seqlens_k"),
    "SparseAttention": names("key_total_sequence_lengths"),
    **dict.fromkeys(
        names("BeamSearch GreedySearch Sampling WhisperBeamSearch"),
        names(
            "length_penalty logits_processor max_length min_length num_beams num_return_sequences "
            "repetition_penalty seed temperature"
        ),
    ),
}

_NAMING_ATTRIBUTES = {("ai.onnx.preview.training", "Gradient"): ("xs", "y", "zs")}


def is_vector_input(op_type: str, name: str) -> bool:
    """Whether a standard operator's input must have rank 1, even when it holds one number."""
    if name in _VECTOR_NAMES:
        return (op_type, name) not in _NOT_VECTORS
    return (op_type, name) in _OTHER_VECTORS


def is_runtime_vector_input(domain: str, op_type: str, name: str) -> bool:
    """As `is_vector_input`, for onnxruntime's own operators."""
    return domain in ("", "com.microsoft") and name in _RUNTIME_VECTORS.get(op_type, ())


def naming_attributes(node: Node) -> tuple[str, ...]:
    """The attributes whose strings are the names of values that the node reads."""
    return _NAMING_ATTRIBUTES.get((node.domain, node.op_type), ())


def constant_problem(attributes: Sized) -> str:
    """What is wrong with a `Constant` that has these attributes, if anything is."""
    if len(attributes) == 1:
        return ""
    return f"takes exactly one value attribute, but has {len(attributes)}"
