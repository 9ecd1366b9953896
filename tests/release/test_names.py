"""What is public stays: add to these lists, and never remove from them."""

import re
import typing

import onnxmodel as om
import onnxmodel.testing.strategies
from tests import oracle

NAMES = """
Attribute AttributeType BuildError Codec DataLocation DataType DecodeError DeviceConfiguration
DeviceGroup DiffSummary Difference Dim EncodeError Entry ExternalData ExternalDataError Finding
Function Graph
GraphBuilder GraphIndex LossWarning MapType MapValue Message Model Node NodeDeviceConfiguration
Omitted OnnxModelError OpaqueType Operator OpsetImport OptionalType OptionalValue Problem RunError
Segment SequenceType SequenceValue ShapeWarning ShardedDim ShardingSpec SimpleShardedDim
SparseTensor SparseTensorType StrayValue Summary Tensor TensorAnnotation TensorError TensorType
TrainingInfo
Value ValueInfo ValueKind ValueType Verification anonymize
check codec_names configure_converter convert_dtype
convert_opset
diff diff_summary
draw dumps extract find from_dict from_proto get_codec get_operator has infer_shapes
inline_functions load load_tensors loads merge minimize operator prune random_feeds register_codec
register_operator rename replace restore_weights rewrite run save set_dims set_weights simplify sort
split strip_weights summary to_dict to_proto
to_python
transform use_codec use_operators verify walk weights
"""
TEST_KIT = [
    "CodecConformance",
    "any_codec",
    "assert_equal",
    "assert_same_results",
    "binary_codec",
    "golden",
]
STRATEGIES = ["messages", "models", "runnable_models", "tensors"]


def test_the_public_names_are_these():
    assert sorted(om.__all__) == NAMES.split()
    assert all(getattr(om, name).__doc__ for name in om.__all__)
    assert (om.testing.__all__, om.testing.strategies.__all__) == (TEST_KIT, STRATEGIES)


def test_no_name_shadows_one_from_typing():
    assert not set(om.__all__) & set(typing.__all__)


def test_the_reference_lists_every_name():
    listed = re.findall(r"^::: .*\.(\w+)$", (oracle.ROOT / "docs/api.md").read_text("utf-8"), re.M)
    assert sorted(listed) == sorted([*om.__all__, *TEST_KIT, *STRATEGIES])
