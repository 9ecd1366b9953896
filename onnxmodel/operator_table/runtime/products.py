"""Products of matrices: fused, quantized, and shared among experts."""

from __future__ import annotations

import math

from onnxmodel.inference import data_types
from onnxmodel.inference.data_types import Known
from onnxmodel.inference.facts import Dims
from onnxmodel.inference.node_site import Site
from onnxmodel.ir.data_types import DataType
from onnxmodel.operator_table.family import Family
from onnxmodel.operator_table.output_types import chosen_type
from onnxmodel.operator_table.runtime.borrowing import zero_point_type
from onnxmodel.operator_table.standard import linear
from onnxmodel.operator_table.standard.elementwise import same_shape
from onnxmodel.ops.opsets import MICROSOFT

family = Family(
    """
    CDist-1 DynamicQuantizeMatMul-1 FusedGemm-1 FusedMatMul-1 FusedMatMulActivation-1
    GemmFastGelu-1 GemmFloat8-1 Inverse-1 MatMulBlockQuantizedFp4Weight-1
    MatMulBlockQuantizedFp8Weight-1 MatMulBnb4-1 MatMulFpQ4-1 MatMulInteger16-1
    MatMulIntegerToFloat-1 MatMulNBits-1 MatMulNBitsMlp-1 MatMulNBitsQLoRA-1 MatMulNBitsQkv-1
    MatMulPacked-1 MoE-1 MoEGroupRouter-1 MoEPacked-1 QGemm-1 QMoE-1 QOrderedMatMul-1
    RouterGateUpProj-1 SparseToDenseMatMul-1 TransposeMatMul-1
    """,
    MICROSOFT,
)
family.cost(
    """
    DynamicQuantizeMatMul FusedGemm FusedMatMul FusedMatMulActivation GemmFastGelu GemmFloat8
    MatMulBlockQuantizedFp4Weight MatMulBlockQuantizedFp8Weight MatMulBnb4 MatMulFpQ4
    MatMulInteger16 MatMulIntegerToFloat MatMulNBits MatMulPacked QGemm QOrderedMatMul
    TransposeMatMul
    """
)(linear.product_cost)
family.uncounted("CDist Inverse MatMulNBitsMlp MatMulNBitsQLoRA MatMulNBitsQkv MoE MoEGroupRouter")
family.uncounted("MoEPacked QMoE RouterGateUpProj SparseToDenseMatMul")

family.rule("Inverse MoE MoEPacked QMoE")(same_shape)
family.rule("DynamicQuantizeMatMul GemmFastGelu MatMulInteger16 MatMulIntegerToFloat")(
    linear.matmul
)
family.rule("FusedGemm GemmFloat8")(linear.gemm)
family.types("GemmFloat8")(chosen_type)
family.types("QGemm")(lambda site: zero_point_type(site, 8, DataType.FLOAT))


@family.rule("QGemm")
def _quantized_gemm(site: Site) -> Dims:
    return linear.gemm(site, b_at=3, c_at=6)


@family.rule("FusedMatMul FusedMatMulActivation SparseToDenseMatMul TransposeMatMul")
def _fused_matmul(site: Site) -> Dims:
    return linear.matrix_product(site, _turned(site, 0, "A"), _turned(site, 1, "B"))


def _turned(site: Site, index: int, letter: str) -> Dims:
    shape = site.shape(index)
    if site.get(f"transBatch{letter}") and len(shape) > 2:
        shape = *shape[1:-1], shape[0], shape[-1]
    return linear.transposed(shape) if site.get(f"trans{letter}") else shape


@family.rule("MatMulNBits MatMulNBitsQLoRA MatMulPacked")
def _packed_matmul(site: Site) -> Dims:
    return linear.matrix_product(site, site.shape(0), (site.need("K"), site.need("N")))


@family.rule("MatMulBnb4")
def _bnb_matmul(site: Site) -> Dims:
    matrix = site.need("K"), site.need("N")
    weights = matrix if site.get("transB", 1) else linear.transposed(matrix)
    return linear.matrix_product(site, site.shape(0), weights)


@family.types("MatMulInteger16")
def _wide_integer_type(site: Site) -> Known:
    given = {site.fact(0).dtype, site.fact(1).dtype}
    if DataType.INT16 in given:
        return data_types.tensor(DataType.INT32)
    return None if None in given else data_types.tensor(DataType.UINT32)


@family.rule("MatMulNBitsMlp")
def _packed_mlp(site: Site) -> list[Dims]:
    return [_packed_matmul(site), site.shape(0)]


@family.rule("MatMulNBitsQkv")
def _packed_projections(site: Site) -> list[Dims]:
    shape, depth = site.shape(0), site.need("K")
    widths = map(site.need, ("Nq", "Nkv", "Nkv"))
    return [*(linear.matrix_product(site, shape, (depth, width)) for width in widths), shape]


@family.rule("MatMulBlockQuantizedFp4Weight MatMulBlockQuantizedFp8Weight")
def _block_matmul(site: Site) -> Dims:
    """The weights have a row for each column of the result."""
    return *site.shape_from(0, 1)[:-1], site.shape(1, rank=2)[0]


@family.rule("MatMulFpQ4")
def _blob_matmul(site: Site) -> Dims:
    return linear.matrix_product(site, site.shape(0), site.sizes(2))


@family.rule("QOrderedMatMul")
def _ordered_matmul(site: Site) -> Dims:
    return linear.matrix_product(site, site.shape(0), site.shape(2))


@family.rule("CDist")
def _distances(site: Site) -> Dims:
    return linear.matrix_product(site, site.shape(0, rank=2), site.shape(1, rank=2)[::-1])


@family.rule("MoEGroupRouter")
def _router(site: Site) -> list[Dims]:
    tokens = math.prod(site.shape_from(0, 1)[:-1])
    return [(tokens, math.prod(site.shape(1)))] * 3


@family.rule("RouterGateUpProj")
def _router_and_gate(site: Site) -> list[Dims]:
    *rows, packed = linear.matrix_product(site, site.shape(0), site.shape(1, rank=2))
    experts = site.need("router_size")
    return [(*rows, experts), (*rows, (packed - experts) // 2)]
