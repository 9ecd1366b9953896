"""The fused and the quantized layers of onnxruntime, most of which follow a standard operator."""

from __future__ import annotations

from onnxmodel.inference import data_types
from onnxmodel.inference.data_types import Known
from onnxmodel.inference.facts import Dims
from onnxmodel.inference.node_site import ShapeError, Site, axis_in, with_dim
from onnxmodel.inference.sizes import new_size
from onnxmodel.ir.data_types import DataType
from onnxmodel.operator_table.standard import convolution, elementwise, linear, normalization
from onnxmodel.operator_table.standard.joining import joined
from onnxmodel.operator_table.standard.recurrent import recurrent_outputs
from onnxmodel.operator_table.standard.reduction import reduced
from onnxmodel.operator_table.standard.registry import contributed, typed_as

_FLOAT, _INT32 = DataType.FLOAT, DataType.INT32

contributed(
    "BiasGelu FastGelu Gelu Inverse MoE QLinearLeakyRelu QLinearSigmoid QLinearSoftmax QMoE "
    "QuickGelu RotaryEmbedding Trilu",
    typed_as(0),
)(elementwise.same_shape)
contributed("DequantizeLinear", typed_as(1))(elementwise.same_shape)
contributed("FusedConv", typed_as(0))(convolution.convolution)
contributed("FusedGemm", typed_as(0))(linear.gemm)
contributed("DynamicQuantizeMatMul", typed_as(0))(linear.matmul)
contributed("MatMulIntegerToFloat", typed_as(2))(linear.matmul)


def _as_zero_point(site: Site, index: int, otherwise: DataType) -> list[Known]:
    return [site.fact(index).type if site.has(index) else data_types.tensor(otherwise)]


contributed("QuantizeLinear", lambda site: _as_zero_point(site, 2, DataType.UINT8))(
    elementwise.same_shape
)


def _norm_types(site: Site) -> list[Known]:
    statistics = data_types.tensor(site.get("stash_type", _FLOAT))
    return [site.fact(1).type, statistics, statistics]


# onnxruntime has had both in the standard domain since before opset 17.
contributed("LayerNormalization SimplifiedLayerNormalization", _norm_types, domain="")(
    normalization.layer_norm
)


@contributed(
    "SkipLayerNormalization SkipSimplifiedLayerNormalization", typed_as(0, _FLOAT, _FLOAT, 0)
)
def _skip_norm(site: Site) -> list[Dims]:
    *rows, width = site.shape_from(0, 1)
    shape = *rows, normalization.per_channel(site, width, range(2, 5))
    return [shape, (*rows, 1), (*rows, 1), shape]


@contributed("QEmbedLayerNormalization", typed_as(_FLOAT, _INT32))
@contributed("EmbedLayerNormalization", typed_as(2, _INT32, 2))
def _embed(site: Site) -> list[Dims]:
    batch, length = site.shape(0, rank=2)
    shape = batch, length, normalization.per_channel(site, site.shape(2, rank=2)[1], (5, 6))
    return [shape, (batch,), shape]


@contributed("FusedMatMul TransposeMatMul", typed_as(0))
def _fused_matmul(site: Site) -> Dims:
    return linear.matrix_product(site, _turned(site, 0, "A"), _turned(site, 1, "B"))


def _turned(site: Site, index: int, letter: str) -> Dims:
    shape = site.shape(index)
    if site.get(f"transBatch{letter}") and len(shape) > 2:
        shape = *shape[1:-1], shape[0], shape[-1]
    return linear.transposed(shape) if site.get(f"trans{letter}") else shape


@contributed("MatMulNBits", typed_as(0))
def _packed_matmul(site: Site) -> Dims:
    return linear.matrix_product(site, site.shape(0), (site.need("K"), site.need("N")))


@contributed("MatMulBnb4", typed_as(0))
def _bnb_matmul(site: Site) -> Dims:
    matrix = site.need("K"), site.need("N")
    weights = matrix if site.get("transB", 1) else linear.transposed(matrix)
    return linear.matrix_product(site, site.shape(0), weights)


@contributed("QGemm", lambda site: _as_zero_point(site, 8, _FLOAT))
def _quantized_gemm(site: Site) -> Dims:
    return linear.gemm(site, b_at=3, c_at=6)


@contributed("GatherBlockQuantized", typed_as(2))
def _gather_blocks(site: Site) -> Dims:
    shape, dtype = site.shape_from(0, 1), site.fact(0).dtype
    if dtype in (DataType.UINT8, None):  # a byte holds several elements of the last axis
        last = shape[-1] * (8 // site.get("bits", 4)) if dtype else new_size()
        shape = *shape[:-1], last
    return with_dim(shape, axis_in(site.get("gather_axis", 0), len(shape)), *site.shape(1))


@contributed("DynamicQuantizeLSTM", typed_as(0, 0, 0))
def _quantized_lstm(site: Site) -> list[Dims]:
    # The weights are transposed, against those of LSTM.
    weights, recurrence = site.shape(1, rank=3), site.shape(2, rank=3)
    site.agree(site.shape(0, rank=3)[2], weights[1], "the input sizes given and expected")
    hidden = site.agree(site.get("hidden_size", recurrence[1]), recurrence[1], "the hidden sizes")
    return recurrent_outputs(site, hidden)


@contributed("QLinearAdd QLinearMul", typed_as(0))
def _quantized_arithmetic(site: Site) -> Dims:
    return elementwise.broadcast_shapes(site.shape(0), site.shape(3))


@contributed("QLinearWhere", typed_as(1))
def _quantized_where(site: Site) -> Dims:
    return elementwise.broadcast_shapes(site.shape(0), site.shape(1), site.shape(4))


@contributed("QLinearConcat", typed_as(1))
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


@contributed("QLinearGlobalAveragePool", typed_as(0))
def _quantized_global_pool(site: Site) -> Dims:
    shape = _channels_first(site, site.shape(0))
    return _as_given(site, reduced(shape, range(2, len(shape)), keeps=True))


@contributed("QLinearAveragePool", typed_as(0))
def _quantized_pool(site: Site) -> Dims:
    shape = _channels_first(site, site.shape(0, rank=len(site.need("kernel_shape")) + 2))
    return _as_given(site, convolution.pooled_shape(site, shape))
