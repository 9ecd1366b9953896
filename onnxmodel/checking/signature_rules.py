"""Rules that an operator's signature sets for a node."""

from __future__ import annotations

from onnxmodel.checking.problem import Findings
from onnxmodel.inference.definitions import OperatorTable
from onnxmodel.ir.graph import Node
from onnxmodel.ops import signatures, special
from onnxmodel.ops.signatures import INTERNAL_PREFIX, Parameter, Signature


def check_signature(node: Node, signature: Signature) -> Findings:
    op_type = node.op_type
    if problem := signatures.input_count_problem(signature, len(node.inputs)):
        yield "inputs", f"{op_type} {problem}"
    if problem := signatures.output_count_problem(signature, len(node.outputs)):
        yield "outputs", f"{op_type} {problem}"
    if "" in node.inputs or "" in node.outputs:
        yield from _blanks(node, "inputs", signature.inputs)
        yield from _blanks(node, "outputs", signature.outputs)
    yield from _attributes(node, signature)
    if signature.standard_name == "Constant" and not signature.required:
        yield from _constant(node)
    for name in signature.required:
        if not any(attribute.name == name for attribute in node.attributes):
            yield "attributes", f"{op_type} requires the attribute {name!r}"


def _attributes(node: Node, signature: Signature) -> Findings:
    is_open = (signature.domain, signature.name) in special.OPEN_TO_ATTRIBUTES
    for index, attribute in enumerate(node.attributes):
        path, name = f"attributes[{index}]", attribute.name
        kind = signature.attributes.get(name)
        if kind is None and not is_open and not name.startswith(INTERNAL_PREFIX):
            hint = signatures.nearest(name, signature.attributes)
            yield path, f"{node.op_type} has no attribute {name!r}{hint}"
        elif kind is not None and attribute.type is not kind:
            yield path, f"{node.op_type} needs {name!r} as {kind}, not {attribute.type}"


def _blanks(node: Node, field: str, parameters: tuple[Parameter, ...]) -> Findings:
    for index, (name, parameter) in enumerate(zip(getattr(node, field), parameters, strict=False)):
        if not name and not parameter.mark:
            yield f"{field}[{index}]", f"{node.op_type} requires {parameter.name}"


def _constant(node: Node) -> Findings:
    values = [
        attribute for attribute in node.attributes if not attribute.name.startswith(INTERNAL_PREFIX)
    ]
    # A reference drops out where a call leaves its attribute off, so several may stand for one.
    certain = [attribute for attribute in values if not attribute.ref_attr_name]
    if problem := special.constant_problem(certain or values[:1]):
        yield "attributes", f"Constant {problem}"


def misspelling(table: OperatorTable, domain: str, op_type: str, opset: int) -> str:
    """What is wrong with a node that the table lacks, if it looks meant for one that it has.

    Any other name is let pass, since a runtime may have more operators than the table.
    """
    names = table.names(domain)
    if op_type in names and (newest := table.newest(domain, op_type)):
        return f"{op_type} is not in opset {opset} of {domain}; it needs {newest.signature.since}"
    if hint := signatures.near_miss(op_type, names):
        return f"there is no operator {op_type!r} in {domain}{hint}"
    return ""
