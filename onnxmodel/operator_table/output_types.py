"""What settles an output's data type, where an operator's signature leaves it open."""

from __future__ import annotations

from onnxmodel.inference.data_types import Known, tensor
from onnxmodel.inference.node_site import Site
from onnxmodel.ir.data_types import DataType
from onnxmodel.ops.special import DTYPE_ATTRIBUTES

_PLAIN = {"float": DataType.FLOAT, "int": DataType.INT64, "string": DataType.STRING}


def chosen_type(site: Site, otherwise: DataType | None = None) -> Known:
    """The one that an attribute such as `to` or `dtype` names."""
    for name in DTYPE_ATTRIBUTES:
        if chosen := site.get(name):
            return tensor(chosen)
    return tensor(otherwise)


def chosen_or_same_type(site: Site) -> Known:
    return chosen_type(site) or site.fact(0).type


def attribute_type(site: Site, prefix: str, otherwise: DataType | None = None) -> Known:
    """The type of the attribute that holds an operator's possible results."""
    for attribute in site.node.attributes:
        if attribute.name.removeprefix("sparse_").startswith(prefix):
            plain = _PLAIN.get(str(attribute.type).removesuffix("s"))
            return tensor(plain or getattr(site.need(attribute.name), "dtype", None))
    return tensor(otherwise)
