"""Which of a model's words are those of ONNX or onnxruntime, and so tell nothing of its owner."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Container, Mapping

from onnxmodel.analysis.functions import FunctionKey, function_key
from onnxmodel.ir.graph import Node
from onnxmodel.ir.model import Function
from onnxmodel.ir.traversal import walk
from onnxmodel.ops import opsets, signatures, special
from onnxmodel.ops.generated_data import table

Parameter = tuple[FunctionKey, str]
"""An attribute of a local function."""

SETTINGS = special.names(
    "activation activation_type activations aggregate_function approximate attention_mode auto_pad "
    "auxiliary_cache_layout beta_activation case_change_action cast_to "
    "coordinate_transformation_mode direction equation format gate_activation "
    "indexshare_state_policy k_cache_dtype k_quant_type keep_aspect_ratio_policy kernel_type "
    "kv_cache_layout locale map_form metric mode nearest_mode nodes_modes norm padding_mode "
    "pixel_format policy_mode post_transform quant_type reduction round_mode selected_kv_source to "
    "update_rule v_cache_dtype v_quant_type"
)
"""Attributes whose text chooses how an operator works. That of any other is the user's data."""

_DOMAINS = (*opsets.CLOSED_DOMAINS, *opsets.PREVIEW_DOMAINS, opsets.MICROSOFT)


def is_domain(domain: str) -> bool:
    return opsets.canonical_domain(domain) in _DOMAINS


@functools.lru_cache(maxsize=4096)
def attributes_of(domain: str, name: str) -> frozenset[str] | None:
    """The attributes that an operator has in any version, or `None` if it is not a public one."""
    domain = opsets.canonical_domain(domain)
    versions = [
        signatures.find(domain, name, row[0], is_standard)
        for is_standard in (True, False)
        for row in table(is_standard)["operators"].get(f"{domain}:{name}", ())
    ]
    if not versions:
        return None
    return frozenset(key for version in versions if version for key in version.attributes)


def has_attribute(owner: Node | Function, name: str) -> bool:
    domain, operator, _ = function_key(owner)
    return name in (attributes_of(domain, operator) or ())


def is_setting(owner: Node | Function, name: str, passed_on: Container[Parameter] = ()) -> bool:
    is_own = name in SETTINGS and has_attribute(owner, name)
    return is_own or (function_key(owner), name) in passed_on


def function_settings(functions: Mapping[FunctionKey, Function]) -> set[Parameter]:
    """The attributes of functions that end up as a setting, through any number of calls."""
    pending: list[Parameter] = []
    sources: dict[Parameter, list[Parameter]] = defaultdict(list)
    for key, function in functions.items():
        for node in walk(function, Node):
            for attribute in (x for x in node.attributes if x.ref_attr_name):
                own = key, attribute.ref_attr_name
                if is_setting(node, attribute.name):
                    pending.append(own)
                else:  # it is a setting if the attribute that it is passed to turns out to be one
                    sources[function_key(node), attribute.name].append(own)
    found = set()
    while pending:
        found.add(parameter := pending.pop())
        pending += sources.pop(parameter, ())
    return found
