"""Going to and from quantized numbers, and the plain arithmetic on them."""

from __future__ import annotations

from onnxmodel.inference import data_types
from onnxmodel.inference.definitions import Trait
from onnxmodel.inference.facts import Dims, new_dims
from onnxmodel.inference.node_site import Site, UnknownError, axis_in, with_dim
from onnxmodel.inference.sizes import new_size
from onnxmodel.ir.data_types import DataType
from onnxmodel.operator_table.family import Family
from onnxmodel.operator_table.output_types import chosen_type
from onnxmodel.operator_table.runtime.borrowing import zero_point_type
from onnxmodel.operator_table.standard.elementwise import broadcast_shapes, same_shape
from onnxmodel.operator_table.standard.joining import joined
from onnxmodel.operator_table.standard.reduction import reduced
from onnxmodel.ops.opsets import MICROSOFT

family = Family(
    """
    DequantizeBFP-1 DequantizeLinear-1 DequantizeWithOrder-1 GatherBlockQuantized-1 GatherPacked-1
    MulInteger-1 QLinearAdd-1 QLinearConcat-1 QLinearLeakyRelu-1 QLinearMul-1 QLinearReduceMean-1
    QLinearSigmoid-1 QLinearSoftmax-1 QLinearWhere-1 QOrderedGelu-1 QuantizeBFP-1 QuantizeLinear-1
    QuantizeWithOrder-1 ReduceSumInteger-1
    """,
    MICROSOFT,
)
family.mark("DequantizeBFP DequantizeLinear DequantizeWithOrder", Trait.QUANTIZING)
family.mark("QuantizeBFP QuantizeLinear QuantizeWithOrder", Trait.QUANTIZING)

family.rule("DequantizeLinear DequantizeWithOrder QuantizeLinear QuantizeWithOrder")(same_shape)
family.rule("QLinearLeakyRelu QLinearSigmoid QLinearSoftmax QOrderedGelu")(same_shape)
family.rule("DequantizeBFP")(lambda site: site.sizes(1))
family.types("DequantizeBFP DequantizeWithOrder GatherPacked")(chosen_type)
family.types("QuantizeLinear")(lambda site: zero_point_type(site, 2, DataType.UINT8))

_SUM_TYPES: dict[DataType | None, DataType] = {
    DataType.INT8: DataType.INT32,
    DataType.UINT8: DataType.UINT32,
}
family.types("ReduceSumInteger")(lambda site: data_types.tensor(_SUM_TYPES.get(site.fact(0).dtype)))


@family.rule("QuantizeBFP")
def _to_blocks(site: Site) -> list[Dims]:
    """The bytes, and the shape and the strides of the input."""
    rank = len(site.shape(0))
    return [new_dims(1), (rank,), (rank,)]


@family.rule("GatherBlockQuantized")
def _gather_blocks(site: Site) -> Dims:
    shape, dtype = site.shape_from(0, 1), site.fact(0).dtype
    if dtype in (DataType.UINT8, None):  # a byte holds several elements of the last axis
        last = shape[-1] * (8 // site.get("bits", 4)) if dtype else new_size()
        shape = *shape[:-1], last
    return with_dim(shape, axis_in(site.get("gather_axis", 0), len(shape)), *site.shape(1))


@family.rule("QLinearAdd QLinearMul")
def _quantized_arithmetic(site: Site) -> Dims:
    # Each quantized operand is followed by its scale and its zero point.
    return broadcast_shapes(site.shape(0), site.shape(3))


@family.rule("QLinearWhere")
def _quantized_where(site: Site) -> Dims:
    return broadcast_shapes(site.shape(0), site.shape(1), site.shape(4))


@family.rule("QLinearConcat")
def _quantized_concat(site: Site) -> Dims:
    """After the result's scale and zero point, each operand comes with its own."""
    return joined(site, site.facts[2::3])


@family.rule("GatherPacked")
def _gather_packed(site: Site) -> Dims:
    return *site.shape(1), site.need("K")


@family.rule("MulInteger")
def _integer_product(site: Site) -> Dims:
    return broadcast_shapes(site.shape(0), site.shape(2))


@family.rule("QLinearReduceMean ReduceSumInteger")
def _reduce(site: Site) -> Dims:
    if not (axes := site.need("axes")):  # the schemas do not say what that means
        raise UnknownError
    return reduced(site.shape(0), axes, site.need("keepdims"))
