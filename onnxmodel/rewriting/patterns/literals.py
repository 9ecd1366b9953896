"""Comparing a pattern's numbers and attributes with a model's.

Each function takes the keyword-only parameters that are bound so far, and gives them back with any
new ones, or gives `None` if there is no match.
"""

from __future__ import annotations

import math
from collections.abc import Hashable
from typing import Any, TypeAlias

import numpy as np

from onnxmodel.builder.tracing.references import OTHER_ATTRIBUTES, AttributeRef
from onnxmodel.inference.definitions import Trait
from onnxmodel.inference.facts import MOST_VALUES, Array, Fact
from onnxmodel.inference.node_site import Site
from onnxmodel.ir.attribute import Attribute
from onnxmodel.ir.data_types import DataType, facts_of
from onnxmodel.ir.graph import Node
from onnxmodel.ops import signatures, special

Bound: TypeAlias = dict[str, Any]
_FOR_EACH_AXIS = {"strides": 1, "dilations": 1, "pads": 0, "output_padding": 0}


def bound(known: Bound, name: str, value: Any) -> Bound | None:
    if name not in known:
        return known | {name: value}
    return known if _comparable(known[name]) == _comparable(value) else None


def digest(value: Any) -> Hashable:
    """Something that is the same for any two values that `bound` takes to be equal."""
    return tuple(map(digest, value)) if isinstance(value, list) else _comparable(value)


def _comparable(value: Any) -> Any:
    """A reference refuses to be compared, so its name stands for it."""
    if isinstance(value, dict):
        return frozenset((name, _comparable(item)) for name, item in value.items())
    return ("@", value.name) if isinstance(value, AttributeRef) else value


def match_attributes(wanted: Node, site: Site, known: Bound) -> Bound | None:
    own = {attribute.name: attribute for attribute in site.node.attributes}
    asked = {attribute.name: attribute for attribute in wanted.attributes}
    if others := asked.pop(OTHER_ATTRIBUTES, None):
        rest = {name: _passed_on(site, own.pop(name)) for name in [*own] if name not in asked}
        if (extended := bound(known, others.ref_attr_name, rest)) is None:
            return None
        known = extended
    for name in asked | own:
        found = _value(site, name, own.get(name))
        if name in asked and asked[name].ref_attr_name:
            extended = bound(known, asked[name].ref_attr_name, found)
            if extended is None:
                return None
            known = extended
        elif not _is_same(site, name, _value(site, name, asked.get(name)), found):
            return None
    return known


def _passed_on(site: Site, attribute: Attribute) -> Any:
    """Its value, unless that alone would not tell its type."""
    return attribute if attribute.value == () else _value(site, attribute.name, attribute)


def _value(site: Site, name: str, attribute: Attribute | None) -> Any:
    if attribute is None:
        # An attribute that is written out has been rounded to float32, so a default is too.
        default = site.signature.defaults.get(name) if site.signature else None
        return float(np.float32(default)) if isinstance(default, float) else default
    if attribute.ref_attr_name:
        return AttributeRef(attribute.ref_attr_name, attribute.type)
    return attribute.value


def _is_same(site: Site, name: str, wanted: Any, found: Any) -> bool:
    if isinstance(found, AttributeRef):
        return False
    if wanted is None or found is None:
        given = found if wanted is None else wanted
        return given is None or _is_implied(site, name, given)
    return bool(wanted == found) or _are_same_axes(site, name, wanted, found)


def _is_implied(site: Site, name: str, given: Any) -> bool:
    """Whether a window's attribute says what leaving it out would. No signature lists these."""
    has_a_window = site.signature is not None and "kernel_shape" in site.signature.attributes
    if not (has_a_window and site.is_standard):
        return False
    if name == "kernel_shape":
        weight = site.fact(1).shape
        return weight is not None and weight[2:] == given
    return name in _FOR_EACH_AXIS and set(given) <= {_FOR_EACH_AXIS[name]}


def _are_same_axes(site: Site, name: str, wanted: Any, found: Any) -> bool:
    """Whether two lists of axes differ only in counting from the front or from the back."""
    if name not in ("axis", "axes") or not site.is_standard:
        return False
    op_type = site.node.op_type
    is_of_output = op_type in ("Unsqueeze", "OneHot", "ConcatFromSequence")
    shape = (site.context.fact(site.node.outputs[0]) if is_of_output else site.fact(0)).shape
    a, b = np.asarray(wanted), np.asarray(found)
    if shape is None or a.shape != b.shape or not a.dtype.kind == b.dtype.kind == "i":
        return False
    rank = len(shape)
    return np.array_equal(np.where(a < 0, a + rank, a), np.where(b < 0, b + rank, b))


def match_operand(literal: Any, fact: Fact, site: Site, place: int, known: Bound) -> Bound | None:
    if isinstance(literal, AttributeRef):
        values = fact.values
        if values is None or values.dtype == object:
            return None
        if math.prod(size or 1 for size in values.shape) > MOST_VALUES:  # as of empty lists
            return None
        plain = values.tolist()
        return bound(known, literal.name, tuple(plain) if values.ndim == 1 else plain)
    wanted = np.asarray(literal)
    has_the_shape = fact.shape == wanted.shape or _acts_as_scalar(wanted, fact, site, place)
    found = fact.constant() if has_the_shape else None
    if found is None:
        return None
    name = ""
    if site.signature and site.is_standard:
        name = signatures.at(site.signature.inputs, place).name
    is_equal = _is_equal(wanted, found.reshape(wanted.shape))
    return known if is_equal or _are_same_axes(site, name, wanted, found) else None


def _acts_as_scalar(wanted: Array, fact: Fact, site: Site, place: int) -> bool:
    """Whether a constant of one element gives the result that a scalar would."""
    shape, definition = fact.shape or (), site.definition
    if wanted.ndim or set(shape) != {1} or definition is None or not site.is_standard:
        return False
    if site.has_trait(Trait.BROADCASTS):
        others = (other.shape or () for index, other in enumerate(site.facts) if index != place)
        return len(shape) <= max(map(len, others), default=0)
    name = signatures.at(definition.signature.inputs, place).name
    # For a list, the builder takes a lone number.
    is_list = special.is_vector_input(site.node.op_type, name)
    return place in definition.scalars or (is_list and len(shape) == 1)


def _is_equal(wanted: Array, found: Array) -> bool:
    if facts_of(DataType(found.dtype)).kind != "float" or wanted.dtype.kind not in "biuf":
        return bool(wanted.tolist() == found.tolist())
    with np.errstate(all="ignore"):
        # Exporters often round through float32.
        ways = [wanted, wanted.astype(np.float32)] if found.itemsize < 4 else [wanted]
        rounded = (way.astype(found.dtype).astype(np.float64) for way in ways)
        return any(np.array_equal(x, found.astype(np.float64), equal_nan=True) for x in rounded)
