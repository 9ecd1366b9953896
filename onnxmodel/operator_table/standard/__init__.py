"""The shape rules, one file for each family of operators.

A rule may count on the run succeeding, and so on whatever its operator demands of its inputs.
Where onnxruntime accepts more than the specification does, the rule accepts it too, and where
the two give different sizes it gives a new symbol.
"""

from __future__ import annotations

from onnxmodel.inference.data_types import Known
from onnxmodel.inference.node_site import Site
from onnxmodel.operator_table.runtime import attention as _  # noqa: F401
from onnxmodel.operator_table.runtime import layers
from onnxmodel.operator_table.standard import (  # noqa: F401  (importing one registers its rules)
    attention,
    classical,
    constants,
    convolution,
    elementwise,
    images,
    indexing,
    joining,
    linear,
    normalization,
    recurrent,
    reduction,
    reshaping,
    sequences,
    signals,
    slicing,
    text,
    training,
)
from onnxmodel.operator_table.standard.registry import CONTRIBUTED, STANDARD, Outcome, Rule
from onnxmodel.ops.opsets import canonical_domain

__all__ = ["Outcome", "contributed_types", "find"]


def find(site: Site) -> Rule | None:
    key = canonical_domain(site.node.domain), site.node.op_type
    if site.signature:
        return STANDARD.get(key)
    return CONTRIBUTED[key][0] if key in CONTRIBUTED else None


def contributed_types(site: Site) -> list[Known]:
    """The types of the outputs of an operator that has no signature."""
    count = len(site.node.outputs)
    found = CONTRIBUTED.get((canonical_domain(site.node.domain), site.node.op_type))
    return [*(found[1](site) if found else ()), *[None] * count][:count]
