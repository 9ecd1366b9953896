"""Reusing a standard operator's rule for one of onnxruntime's, and rules that families share."""

from __future__ import annotations

from onnxmodel.inference import data_types
from onnxmodel.inference.data_types import Known
from onnxmodel.inference.definitions import Rule
from onnxmodel.inference.facts import Dims, Fact
from onnxmodel.inference.node_site import Site
from onnxmodel.ir.data_types import DataType
from onnxmodel.operator_table.family import Family


def rule_of(family: Family, name: str) -> Rule:
    rule: Rule = family.parts[name]["rule"]
    return rule


def with_facts(site: Site, facts: list[Fact]) -> Site:
    return Site(site.context, site.node, site.definition, facts)


def with_shape(site: Site, index: int, shape: Dims) -> Site:
    """The site, as if one input had another shape."""
    facts = list(site.facts)
    facts[index] = Fact(facts[index].type, shape)
    return with_facts(site, facts)


def first_type(site: Site) -> Known:
    return site.fact(0).type


def zero_point_type(site: Site, index: int, otherwise: DataType) -> Known:
    return site.fact(index).type if site.has(index) else data_types.tensor(otherwise)
