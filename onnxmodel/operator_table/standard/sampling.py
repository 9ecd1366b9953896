"""Operators that draw random numbers."""

from __future__ import annotations

from onnxmodel.inference.definitions import Trait
from onnxmodel.inference.facts import Dims
from onnxmodel.inference.node_site import Site
from onnxmodel.ir.data_types import DataType
from onnxmodel.operator_table.family import Family
from onnxmodel.operator_table.output_types import chosen_or_same_type, chosen_type
from onnxmodel.operator_table.standard.elementwise import same_shape

family = Family(
    """
    Bernoulli-22 Dropout-22 Multinomial-22 RandomNormal-22 RandomNormalLike-22 RandomUniform-22
    RandomUniformLike-22
    """,
)
family.mark(
    """
    Bernoulli Dropout Multinomial RandomNormal RandomNormalLike RandomUniform RandomUniformLike
    """,
    Trait.RANDOM,
)
family.scalars("Dropout", 1, 2)

family.rule("Bernoulli RandomNormalLike RandomUniformLike")(same_shape)


@family.rule("Dropout")
def _dropout(site: Site) -> list[Dims]:
    return [site.shape(0)] * 2


@family.rule("Multinomial")
def _multinomial(site: Site) -> Dims:
    return site.shape(0, rank=2)[0], site.get("sample_size")


@family.rule("RandomNormal RandomUniform")
def _stated(site: Site) -> Dims:
    return tuple(site.need("shape"))


family.types("Bernoulli RandomNormalLike RandomUniformLike")(chosen_or_same_type)
family.types("RandomNormal RandomUniform")(lambda site: chosen_type(site, DataType.FLOAT))
family.types("Multinomial")(lambda site: chosen_type(site, DataType.INT32))
