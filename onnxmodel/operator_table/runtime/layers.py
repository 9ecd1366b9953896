"""The fused and the quantized layers of onnxruntime, most of which follow a standard operator."""

from __future__ import annotations

from onnxmodel.inference import data_types
from onnxmodel.inference.data_types import Known
from onnxmodel.inference.definitions import Trait
from onnxmodel.inference.facts import Dims
from onnxmodel.inference.node_site import ShapeError, Site, axis_in, with_dim
from onnxmodel.inference.sizes import new_size
from onnxmodel.ir.data_types import DataType
from onnxmodel.operator_table.family import Family
from onnxmodel.operator_table.standard import convolution, elementwise, linear, normalization
from onnxmodel.operator_table.standard.joining import joined
from onnxmodel.operator_table.standard.recurrent import recurrent_cost, recurrent_outputs
from onnxmodel.operator_table.standard.reduction import reduced
from onnxmodel.ops.opsets import MICROSOFT

family = Family(
    """
    BiasAdd-1 BiasDropout-1 BiasGelu-1 BiasSoftmax-1 BiasSplitGelu-1 DequantizeLinear-1
    DynamicQuantizeLSTM-1 DynamicQuantizeMatMul-1 EmbedLayerNormalization-1 ExpandDims-1
    FastGelu-1 FusedConv-1 FusedGemm-1 FusedMatMul-1 GatherBlockQuantized-1 GatherND-1 Gelu-1
    GroupNorm-1 Inverse-1 MatMulBnb4-1 MatMulIntegerToFloat-1 MatMulNBits-1 MoE-1 NhwcMaxPool-1
    Pad-1 QEmbedLayerNormalization-1 QGemm-1 QLinearAdd-1 QLinearAveragePool-1 QLinearConcat-1
    QLinearConv-1 QLinearGlobalAveragePool-1 QLinearLeakyRelu-1 QLinearMul-1 QLinearReduceMean-1
    QLinearSigmoid-1 QLinearSoftmax-1 QLinearWhere-1 QMoE-1 QuantizeLinear-1 QuickGelu-1 Range-1
    RotaryEmbedding-1 SkipGroupNorm-1 SkipLayerNormalization-1
    SkipSimplifiedLayerNormalization-1 TransposeMatMul-1 Trilu-1 Unique-1
    """,
    MICROSOFT,
)
default_domain = Family("LayerNormalization-1 SimplifiedLayerNormalization-1")
family.mark("BiasDropout", Trait.RANDOM)
family.mark("DequantizeLinear QuantizeLinear", Trait.QUANTIZING)

_FLOAT = DataType.FLOAT

family.rule(
    "BiasGelu FastGelu Gelu Inverse MoE QLinearLeakyRelu QLinearSigmoid QLinearSoftmax QMoE "
    "QuickGelu RotaryEmbedding Trilu"
)(elementwise.same_shape)
family.rule("DequantizeLinear")(elementwise.same_shape)
family.rule("FusedConv")(convolution.convolution)
family.rule("FusedGemm")(linear.gemm)
family.rule("DynamicQuantizeMatMul")(linear.matmul)
family.rule("MatMulIntegerToFloat")(linear.matmul)


def _as_zero_point(site: Site, index: int, otherwise: DataType) -> list[Known]:
    return [site.fact(index).type if site.has(index) else data_types.tensor(otherwise)]


family.types("QuantizeLinear")(lambda site: _as_zero_point(site, 2, DataType.UINT8))
family.rule("QuantizeLinear")(elementwise.same_shape)


# onnxruntime has had both in the standard domain since before opset 17.
default_domain.types("LayerNormalization SimplifiedLayerNormalization")(
    normalization.statistics_type
)
default_domain.rule("LayerNormalization SimplifiedLayerNormalization")(normalization.layer_norm)


@family.rule("SkipLayerNormalization SkipSimplifiedLayerNormalization")
def _skip_norm(site: Site) -> list[Dims]:
    *rows, width = site.shape_from(0, 1)
    shape = *rows, normalization.per_channel(site, width, range(2, 5))
    return [shape, (*rows, 1), (*rows, 1), shape]


@family.rule("EmbedLayerNormalization QEmbedLayerNormalization")
def _embed(site: Site) -> list[Dims]:
    batch, length = site.shape(0, rank=2)
    shape = batch, length, normalization.per_channel(site, site.shape(2, rank=2)[1], (5, 6))
    return [shape, (batch,), shape]


@family.rule("FusedMatMul TransposeMatMul")
def _fused_matmul(site: Site) -> Dims:
    return linear.matrix_product(site, _turned(site, 0, "A"), _turned(site, 1, "B"))


def _turned(site: Site, index: int, letter: str) -> Dims:
    shape = site.shape(index)
    if site.get(f"transBatch{letter}") and len(shape) > 2:
        shape = *shape[1:-1], shape[0], shape[-1]
    return linear.transposed(shape) if site.get(f"trans{letter}") else shape


@family.rule("MatMulNBits")
def _packed_matmul(site: Site) -> Dims:
    return linear.matrix_product(site, site.shape(0), (site.need("K"), site.need("N")))


@family.rule("MatMulBnb4")
def _bnb_matmul(site: Site) -> Dims:
    matrix = site.need("K"), site.need("N")
    weights = matrix if site.get("transB", 1) else linear.transposed(matrix)
    return linear.matrix_product(site, site.shape(0), weights)


family.types("QGemm")(lambda site: _as_zero_point(site, 8, _FLOAT))


@family.rule("QGemm")
def _quantized_gemm(site: Site) -> Dims:
    return linear.gemm(site, b_at=3, c_at=6)


@family.rule("GatherBlockQuantized")
def _gather_blocks(site: Site) -> Dims:
    shape, dtype = site.shape_from(0, 1), site.fact(0).dtype
    if dtype in (DataType.UINT8, None):  # a byte holds several elements of the last axis
        last = shape[-1] * (8 // site.get("bits", 4)) if dtype else new_size()
        shape = *shape[:-1], last
    return with_dim(shape, axis_in(site.get("gather_axis", 0), len(shape)), *site.shape(1))


@family.rule("DynamicQuantizeLSTM")
def _quantized_lstm(site: Site) -> list[Dims]:
    # The weights are transposed, against those of LSTM.
    weights, recurrence = site.shape(1, rank=3), site.shape(2, rank=3)
    site.agree(site.shape(0, rank=3)[2], weights[1], "the input sizes given and expected")
    hidden = site.agree(site.get("hidden_size", recurrence[1]), recurrence[1], "the hidden sizes")
    return recurrent_outputs(site, hidden)


@family.rule("QLinearAdd QLinearMul")
def _quantized_arithmetic(site: Site) -> Dims:
    return elementwise.broadcast_shapes(site.shape(0), site.shape(3))


@family.rule("QLinearWhere")
def _quantized_where(site: Site) -> Dims:
    return elementwise.broadcast_shapes(site.shape(0), site.shape(1), site.shape(4))


@family.rule("QLinearConcat")
def _quantized_concat(site: Site) -> Dims:
    """After the result's scale and zero point, each operand comes with its own."""
    return joined(site, site.facts[2::3])


def _channels_first(site: Site, shape: Dims) -> Dims:
    if len(shape) < 3:
        raise ShapeError("the data needs a batch, channels and at least one more axis")
    return (shape[0], shape[-1], *shape[1:-1]) if site.get("channels_last") else shape


def _as_given(site: Site, shape: Dims) -> Dims:
    """Undoes `_channels_first`."""
    return (shape[0], *shape[2:], shape[1]) if site.get("channels_last") else shape


@family.rule("QLinearGlobalAveragePool")
def _quantized_global_pool(site: Site) -> Dims:
    shape = _channels_first(site, site.shape(0))
    return _as_given(site, reduced(shape, range(2, len(shape)), keeps=True))


@family.rule("QLinearAveragePool")
def _quantized_pool(site: Site) -> Dims:
    shape = _channels_first(site, site.shape(0, rank=len(site.need("kernel_shape")) + 2))
    return _as_given(site, convolution.pooled_shape(site, shape))


family.cost("DynamicQuantizeMatMul FusedGemm FusedMatMul MatMulBnb4")(linear.product_cost)
family.cost("MatMulIntegerToFloat MatMulNBits QGemm TransposeMatMul")(linear.product_cost)
family.cost("FusedConv QLinearConv")(convolution.convolution_cost)
family.cost("DynamicQuantizeLSTM")(recurrent_cost)
family.uncounted("Inverse MoE QMoE")
