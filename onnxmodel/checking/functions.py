"""Rules for local functions: each by itself, among the others, and where it is called."""

from __future__ import annotations

from collections.abc import Mapping

from onnxmodel.analysis.functions import FunctionKey, callees_first, function_key, functions_of
from onnxmodel.checking.graphs import BodyChecker
from onnxmodel.checking.problem import Findings, repeats, under
from onnxmodel.errors import BuildError
from onnxmodel.inference.definitions import OperatorTable
from onnxmodel.ir.attribute import Attribute
from onnxmodel.ir.enums import AttributeType
from onnxmodel.ir.graph import Graph, Node
from onnxmodel.ir.model import Function, Model
from onnxmodel.ir.record import has
from onnxmodel.ir.traversal import locate, survey, walk
from onnxmodel.ops import signatures
from onnxmodel.ops.opsets import canonical_domain, opsets_of

Functions = Mapping[FunctionKey, Function]
Readings = Mapping[str, set[AttributeType]]
"""For each attribute of a function, the types that its body refers to it as."""


def check_functions(model: Model, ir_version: int, table: OperatorTable) -> Findings:
    functions = functions_of(model)
    # A domain that the model does not import takes its version from the first function that does.
    imports = {domain: (version, "the model's") for domain, version in opsets_of(model).items()}
    yield from repeats("functions", map(function_key, model.functions), "function")
    for index, function in enumerate(model.functions):
        path = f"functions[{index}]"
        yield from under(path, check_function(function, ir_version, functions, table))
        yield from under(path, _same_operators(function, imports))
        for domain, version in opsets_of(function).items():
            imports.setdefault(domain, (version, f"{path}'s"))
    yield from _recursion(functions)
    yield from _calls(model, functions)


def check_function(
    function: Function, ir_version: int, functions: Functions, table: OperatorTable
) -> Findings:
    if not function.name:
        yield "name", "the function has no name"
    if not has(function, "domain"):
        yield "domain", f"the function {function.name!r} has no domain"
    yield from repeats("inputs", function.inputs, "input")
    yield from repeats("outputs", function.outputs, "output")
    yield from repeats("attribute_names", function.attribute_names, "attribute")
    yield from _defaults(function)
    names = {*function.attribute_names, *(a.name for a in function.attribute_defaults)}
    checker = BodyChecker(table, opsets_of(function), ir_version, functions, names)
    yield from checker.body(function)
    # A default may be used by the first node, so its graphs can read only the inputs.
    checker.visible.update(function.inputs)
    for index, default in enumerate(function.attribute_defaults):
        for path, graph in locate(default, Graph, nested=False):
            yield from under(
                f"attribute_defaults[{index}].{path}", checker.graph(graph, is_main=False)
            )


def _defaults(function: Function) -> Findings:
    defaults = function.attribute_defaults
    if not defaults:
        return
    yield from repeats("attribute_defaults", (default.name for default in defaults), "attribute")
    without_default, readings = set(function.attribute_names), _readings(function)
    for index, default in enumerate(defaults):
        path = f"attribute_defaults[{index}]"
        if default.name in without_default:
            yield path, f"the attribute {default.name!r} is in attribute_names too"
        if default.ref_attr_name:
            yield path, f"the default of {default.name!r} must be a value, not a reference"
        if problem := _type_problem(default, function, readings):
            yield path, problem


def _readings(function: Function) -> Readings:
    readings: dict[str, set[AttributeType]] = {}
    for attribute in walk(function, Attribute):
        if attribute.ref_attr_name and attribute.type:
            readings.setdefault(attribute.ref_attr_name, set()).add(attribute.type)
    return readings


def _type_problem(given: Attribute, function: Function, readings: Readings) -> str:
    others = readings.get(given.name, set()) - {given.type}
    if not others:
        return ""
    return f"{function.name} needs {given.name!r} as {min(others)}, not {given.type}"


def _calls(model: Model, functions: Functions) -> Findings:
    readings = {key: found for key, each in functions.items() if (found := _readings(each))}

    def call(node: Node) -> Findings:
        key = function_key(node)
        for index, attribute in enumerate(node.attributes if key in readings else ()):
            if problem := _type_problem(attribute, functions[key], readings[key]):
                yield f"attributes[{index}]", problem

    if readings:
        yield from survey(model, Node, call)


def _same_operators(function: Function, imports: Mapping[str, tuple[int, str]]) -> Findings:
    """A function may import other opsets than the rest, if its operators are the same in both."""
    own = opsets_of(function)
    for index, node in enumerate(function.nodes):
        domain = canonical_domain(node.domain)
        if domain in own and domain in imports:
            other, whose = imports[domain]
            a, b = (signatures.find(domain, node.op_type, x) for x in (own[domain], other))
            if (a and a.since) != (b and b.since):
                versions = f"the function's opset {own[domain]} and {whose} {other}"
                yield f"nodes[{index}]", f"{node.op_type} differs between {versions}"


def _recursion(functions: Functions) -> Findings:
    try:
        callees_first(functions)
    except BuildError as error:
        yield "functions", str(error)
