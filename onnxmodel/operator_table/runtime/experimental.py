"""The experimental operators of early ONNX, which onnxruntime keeps for old models."""

from __future__ import annotations

from onnxmodel.inference.definitions import Trait
from onnxmodel.inference.facts import Dims
from onnxmodel.inference.node_site import Site
from onnxmodel.operator_table.family import Family
from onnxmodel.operator_table.runtime.borrowing import rule_of
from onnxmodel.operator_table.standard import slicing
from onnxmodel.operator_table.standard.elementwise import same_shape

family = Family(
    """
    Affine-1 Crop-1 DynamicSlice-1 GRUUnit-1 GivenTensorFill-1 ImageScaler-1
    MeanVarianceNormalization-1 ParametricSoftplus-1 Scale-1 ScaledTanh-1 ThresholdedRelu-1
    """,
)
family.mark("MeanVarianceNormalization", Trait.MODEST)
family.uncounted("GRUUnit")

family.rule("Affine ImageScaler MeanVarianceNormalization ParametricSoftplus")(same_shape)
family.rule("Scale ScaledTanh ThresholdedRelu")(same_shape)
family.rule("DynamicSlice")(rule_of(slicing.family, "Slice"))


@family.rule("Crop")
def _crop(site: Site) -> Dims:
    """`scale` is the size of the result, whatever the right and the bottom borders are."""
    batch, channels, height, width = site.shape(0, rank=4)
    left, top, right, bottom = site.need("border")
    height, width = site.get("scale") or (height - top - bottom, width - left - right)
    return batch, channels, height, width
