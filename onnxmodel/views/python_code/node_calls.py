"""One node as a call of the builder."""

from __future__ import annotations

import contextlib
import operator
from collections.abc import Mapping, Sequence

from onnxmodel.errors import BuildError
from onnxmodel.ir.attribute import Attribute
from onnxmodel.ir.data_types import DataType
from onnxmodel.ir.enums import AttributeType
from onnxmodel.ir.graph import Node
from onnxmodel.ir.tensor import Tensor
from onnxmodel.ops import signatures
from onnxmodel.ops.opsets import MICROSOFT, STANDARD_DOMAINS, canonical_domain
from onnxmodel.ops.special import DTYPE_ATTRIBUTES
from onnxmodel.views.python_code.expressions import WIDTH, Code, literal, mapping
from onnxmodel.views.python_code.plain_classes import PlainClasses, is_bare
from onnxmodel.views.python_code.variables import is_identifier

_SIGNS = {
    "Add": ("+", operator.add),
    "Sub": ("-", operator.sub),
    "Mul": ("*", operator.mul),
    "Div": ("/", operator.truediv),
    "Pow": ("**", operator.pow),
    "MatMul": ("@", operator.matmul),
}
_OWN_KEYWORDS = frozenset(
    {"self", "domain", "version", "name", "outputs", "output_types", "attributes", "metadata_props"}
)


def is_standard(node: Node) -> bool:
    domain = canonical_domain(node.domain)
    return domain in STANDARD_DOMAINS and signatures.exists(domain, node.op_type)


def attribute_value(plain: PlainClasses, node: Node, attribute: Attribute) -> Code:
    """What to pass for an attribute that is not a subgraph's function or a reference."""
    value = attribute.value
    if not is_bare(attribute):
        return plain.code(attribute)
    if is_standard(node):
        if isinstance(value, Tensor) and not value.name:
            return plain.operand(value)
        is_dtype = attribute.name in DTYPE_ATTRIBUTES and attribute.type is AttributeType.INT
        if is_dtype and value in range(1, len(DataType)):
            return plain.code(DataType(value))
    return plain.code(value)


def call(
    g: Code,
    functions: Mapping[tuple[str, str], Code],
    node: Node,
    inputs: Sequence[Code],
    attributes: Mapping[str, Code],
    names: Mapping[str, Code],
) -> Code:
    """Add a node in the shortest way that the builder has. `names` holds `name=` and its kin."""
    domain = canonical_domain(node.domain)
    if any(key in _OWN_KEYWORDS or not is_identifier(key) for key in attributes):
        keywords = {"attributes": mapping(attributes.items()), **names}
        return _by_name(g, node, inputs, keywords)
    keywords = {**attributes, **names}
    if function := functions.get((domain, node.op_type)):
        return function.call(*inputs, **keywords)
    if is_standard(node):
        is_short = len(inputs) == 2 and sum(x.width for x in inputs) < WIDTH * 2 // 3
        if node.op_type in _SIGNS and is_short and not keywords:
            (sign, apply), (left, right) = _SIGNS[node.op_type], inputs
            return Code(apply(left.value, right.value), f"{left} {sign} {right}")
        return g.member("op").member(node.op_type).call(*inputs, **keywords)
    is_of_runtime = domain in ("", MICROSOFT) and node.op_type in signatures.operator_names(
        domain, is_standard=False
    )
    if is_of_runtime and not any(callable(code.value) for code in attributes.values()):
        with contextlib.suppress(BuildError):  # `g.call` also takes what a later release allows
            return g.member("ort").member(node.op_type).call(*inputs, **keywords)
    return _by_name(g, node, inputs, keywords)


def _by_name(g: Code, node: Node, inputs: Sequence[Code], keywords: Mapping[str, Code]) -> Code:
    domain = {"domain": literal(node.domain)} if node.domain else {}
    return g.member("call").call(literal(node.op_type), *inputs, **domain, **keywords)
