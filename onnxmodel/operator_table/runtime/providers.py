"""What execution providers put in a model: compiled parts, copies, and TensorRT's plug-ins."""

from __future__ import annotations

from onnxmodel.inference.definitions import Trait
from onnxmodel.inference.facts import Dims
from onnxmodel.inference.node_site import Site
from onnxmodel.operator_table.family import Family
from onnxmodel.operator_table.standard.elementwise import same_shape
from onnxmodel.ops.opsets import MICROSOFT

family = Family(
    """
    DisentangledAttention_TRT-1 EfficientNMS_TRT-1 MemcpyFromHost-1 MemcpyToHost-1
    MultilevelCropAndResize_TRT-1 PyramidROIAlign_TRT-1
    """,
)
family.mark("MemcpyFromHost MemcpyToHost", Trait.EFFECTS)  # they move data between devices
family.mark("DisentangledAttention_TRT", Trait.MODEST)

compiled = Family("EPContext-1 Snpe-1", MICROSOFT)
compiled.mark("EPContext Snpe", Trait.EFFECTS)
compiled.uncounted("EPContext Snpe")

family.rule("DisentangledAttention_TRT MemcpyFromHost MemcpyToHost")(same_shape)


@family.rule("EfficientNMS_TRT")
def _detections(site: Site) -> list[Dims]:
    batch, most = site.shape_from(0, 1)[0], site.need("max_output_boxes")
    return [(batch, 1), (batch, most, 4), (batch, most), (batch, most)]


@family.rule("MultilevelCropAndResize_TRT PyramidROIAlign_TRT")
def _patches(site: Site) -> Dims:
    (batch, boxes, _), side = site.shape(0, rank=3), site.need("pooled_size")
    return batch, boxes, site.shape(1, rank=4)[1], side, side
