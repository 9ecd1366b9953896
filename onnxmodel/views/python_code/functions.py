"""A model's functions as Python functions under `@g.function`."""

from __future__ import annotations

import collections
import inspect
from collections.abc import Sequence
from typing import Any

from onnxmodel.errors import BuildError
from onnxmodel.ir.attribute import Attribute
from onnxmodel.ir.enums import AttributeType
from onnxmodel.ir.graph import Node
from onnxmodel.ir.model import Function, Model
from onnxmodel.ir.tensor import Tensor
from onnxmodel.ir.traversal import walk
from onnxmodel.views.python_code.expressions import Code, literal
from onnxmodel.views.python_code.statements import Script, Statements, with_parameters
from onnxmodel.views.python_code.variables import Variables, as_word, is_identifier

_ANNOTATIONS = {
    AttributeType.FLOAT: Code(float, "float"),
    AttributeType.INT: Code(int, "int"),
    AttributeType.STRING: Code(str, "str"),
    AttributeType.TENSOR: Code(Tensor, "om.Tensor"),
    AttributeType.FLOATS: Code(list[float], "list[float]"),
    AttributeType.INTS: Code(list[int], "list[int]"),
    AttributeType.STRINGS: Code(list[str], "list[str]"),
    AttributeType.TENSORS: Code(list[Tensor], "list[om.Tensor]"),
}
_KEYWORD = inspect.Parameter.KEYWORD_ONLY


def write_functions(script: Script, model: Model, variables: Variables) -> None:
    calls = collections.defaultdict(list)
    for node in walk(model, Node):
        calls[node.domain, node.op_type].append(node)
    for function in model.functions:
        _write(script, function, calls[function.domain, function.name], variables)


def _write(script: Script, function: Function, calls: Sequence[Node], outer: Variables) -> None:
    variable = outer.new(function.name if is_identifier(function.name) else as_word(function.name))
    variables = Variables(outer)
    keywords = _keywords(script, function, calls)
    for parameter, _ in keywords:
        if not variables.is_free(parameter.name):
            raise BuildError(f"the attribute {parameter.name!r} cannot be a parameter")
        variables.take(parameter.name)
    inputs = [
        variables.take(name) if variables.is_free(name) else variables.new(as_word(name))
        for name in function.inputs
    ]
    options = {} if variable == function.name else {"name": literal(function.name)}
    options["domain"] = literal(function.domain)
    if inputs != list(function.inputs):
        options["inputs"] = literal([*function.inputs])
    decorator = script.g.member("function").call(**options)

    def body(*values: Any, **references: Any) -> Any:
        statements = Statements(script, function, variables)
        codes = [*map(Code, values, inputs)]
        statements.values.update(zip(function.inputs, codes, strict=True))
        statements.references = {name: Code(x, name) for name, x in references.items()}
        if keywords:
            codes += [Code(None, "*"), *(code for _, code in keywords)]
        with script.block(Code(None, f"def {variable}(", codes, ")")):
            statements.nodes(function.nodes)
            return statements.returned(function.outputs)

    body.__name__ = variable
    script.lines.append("")
    script.write(decorator.after("@"))
    made = decorator.value(with_parameters(body, inputs, [x for x, _ in keywords]))
    script.functions[function.domain, function.name] = Code(made, variable)
    script.lines.append("")


def _keywords(
    script: Script, function: Function, calls: Sequence[Node]
) -> list[tuple[inspect.Parameter, Code]]:
    """The attributes as parameters. One with no default has the type that its uses show."""
    passed = [attribute for call in calls for attribute in call.attributes]
    counts = collections.Counter(attribute.name for attribute in passed)
    kinds = {attribute.name: attribute.type for attribute in passed}
    kinds |= {x.ref_attr_name: x.type for x in walk(function, Attribute) if x.ref_attr_name}
    keywords = []
    for name in function.attribute_names:
        default = literal(None) if counts[name] < len(calls) else None
        keywords.append(_keyword(name, kinds.get(name, AttributeType.INT), default))
    for attribute in function.attribute_defaults:
        default = script.plain.code(attribute.value)
        keywords.append(_keyword(attribute.name, attribute.type, default))
    return keywords


def _keyword(
    name: str, kind: AttributeType, default: Code | None
) -> tuple[inspect.Parameter, Code]:
    if kind not in _ANNOTATIONS:
        raise BuildError(f"a Python function has no attribute of type {kind}")
    hint = _ANNOTATIONS[kind]
    if default is None:
        return inspect.Parameter(name, _KEYWORD, annotation=hint.value), hint.after(f"{name}: ")
    parameter = inspect.Parameter(name, _KEYWORD, annotation=hint.value, default=default.value)
    optional = " | None" if default.value is None else ""
    return parameter, default.after(f"{name}: {hint}{optional} = ")
